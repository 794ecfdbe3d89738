//! The line to one page, whether its browser is ours or somebody else's.

use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};

use super::cdp::CdpClient;
use super::error::PageError;
use super::isolated_world;
use super::remote::Session;
use super::state::{PageState, Tracker, update};

/// WebDriver does not push events, so they have to be fetched.
const REMOTE_POLL: Duration = Duration::from_millis(40);

#[derive(Clone)]
pub enum Transport {
    Socket { socket: CdpClient, session: String },
    WebDriver(Arc<Session>),
}

#[derive(Clone)]
pub struct Channel {
    pub transport: Transport,
    pub tracker: Tracker,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Version {
    user_agent: String,
}

impl Channel {
    pub fn is_guarded(&self) -> bool {
        matches!(self.transport, Transport::Socket { .. })
    }

    pub async fn call<T: DeserializeOwned>(
        &self,
        method: &str,
        params: Value,
    ) -> Result<T, PageError> {
        match &self.transport {
            Transport::Socket { socket, session } => {
                socket.call(Some(session), method, params).await
            }
            Transport::WebDriver(session) => {
                let result = session.call(method, params).await;
                session.fetch_events(&self.tracker).await?;
                result
            }
        }
    }

    pub async fn run(&self, method: &str, params: Value) -> Result<(), PageError> {
        self.call::<IgnoredAny>(method, params).await.map(drop)
    }

    pub async fn until(&self, holds: impl Fn(&PageState) -> bool) -> Result<(), PageError> {
        if let Transport::WebDriver(session) = &self.transport {
            while !holds(&self.tracker.borrow()) {
                tokio::time::sleep(REMOTE_POLL).await;
                session.fetch_events(&self.tracker).await?;
            }
            return Ok(());
        }
        self.tracker.subscribe().wait_for(holds).await.map(drop).map_err(PageError::failed)
    }

    /// Sets up a new tab.
    pub async fn prepare(&self, user_agent_suffix: &str) -> Result<(), PageError> {
        let Version { user_agent } = self.call("Browser.getVersion", json!({})).await?;
        let user_agent = format!("{user_agent} {user_agent_suffix}");
        let scripts = json!({ "source": isolated_world::SCRIPTS, "worldName": isolated_world::NAME, "runImmediately": true });
        // Bodies are never asked for, so the browser need not keep them.
        let no_bodies = json!({ "maxTotalBufferSize": 1, "maxResourceBufferSize": 1 });
        for (method, params) in [
            ("Page.enable", json!({})),
            ("Inspector.enable", json!({})),
            ("Network.enable", no_bodies),
            // A status has to come from the server, and not from a cache or the page's own worker.
            ("Network.setCacheDisabled", json!({ "cacheDisabled": true })),
            ("Network.setBypassServiceWorker", json!({ "bypass": true })),
            ("Emulation.setUserAgentOverride", json!({ "userAgent": user_agent.trim_end() })),
            ("Emulation.setFocusEmulationEnabled", json!({ "enabled": true })),
            ("Page.addScriptToEvaluateOnNewDocument", scripts),
        ] {
            self.run(method, params).await?;
        }
        Ok(())
    }

    /// Takes whatever is on screen off it, and leaves the record of the last reply alone.
    pub async fn show_blank(&self) -> Result<(), PageError> {
        let before = update(&self.tracker, |state| {
            state.blanking = true;
            state.generation
        });
        self.run("Page.navigate", json!({ "url": "about:blank" })).await?;
        self.until(|state| state.generation > before && !state.blanking && !state.loading).await
    }
}
