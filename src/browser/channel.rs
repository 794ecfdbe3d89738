//! The connection to one page, whether its browser is ours or somebody else's.

use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};

use super::cdp::CdpClient;
use super::error::{PageError, Result};
use super::state::{PageState, Tracker, update};
use super::webdriver::Session;

/// The name of the isolated world that `SCRIPTS` run in.
pub const WORLD_NAME: &str = "counterfoil";

const SCRIPTS: &str = concat!(
    include_str!("scripts/dom.js"),
    include_str!("scripts/names.js"),
    include_str!("scripts/roles.js"),
    include_str!("scripts/product.js"),
    include_str!("scripts/wait.js"),
    include_str!("scripts/forbid.js"),
    include_str!("scripts/act.js"),
    include_str!("scripts/mask.js"),
    include_str!("scripts/consent.js"),
    include_str!("scripts/serialize.js"),
);

/// WebDriver does not push events, so they have to be fetched.
const REMOTE_POLL: Duration = Duration::from_millis(40);

/// How commands reach a page.
#[derive(Clone)]
pub enum Transport {
    Cdp { cdp: CdpClient, session: String },
    WebDriver(Arc<Session>),
}

/// Sends commands to one page, and holds its state.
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
    pub fn is_intercepted(&self) -> bool {
        matches!(self.transport, Transport::Cdp { .. })
    }

    pub async fn call<T: DeserializeOwned>(&self, method: &str, params: Value) -> Result<T> {
        match &self.transport {
            Transport::Cdp { cdp, session } => cdp.call(Some(session), method, params).await,
            Transport::WebDriver(session) => {
                let result = session.call(method, params).await;
                session.fetch_events(&self.tracker).await?;
                result
            }
        }
    }

    pub async fn run(&self, method: &str, params: Value) -> Result<()> {
        self.call::<IgnoredAny>(method, params).await.map(drop)
    }

    pub async fn until(&self, holds: impl Fn(&PageState) -> bool) -> Result<()> {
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
    pub async fn prepare(&self, user_agent_suffix: &str) -> Result<()> {
        let Version { user_agent } = self.call("Browser.getVersion", json!({})).await?;
        let user_agent = format!("{user_agent} {user_agent_suffix}");
        let scripts = json!({ "source": SCRIPTS, "worldName": WORLD_NAME, "runImmediately": true });
        let timers = json!({ "source": include_str!("scripts/timers.js") });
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
            ("Page.addScriptToEvaluateOnNewDocument", timers),
        ] {
            self.run(method, params).await?;
        }
        Ok(())
    }

    /// Takes whatever is on screen off it, and leaves the record of the last reply alone.
    pub async fn show_blank(&self) -> Result<()> {
        let before = update(&self.tracker, |state| {
            state.blanking = true;
            state.generation
        });
        self.run("Page.navigate", json!({ "url": "about:blank" })).await?;
        self.until(|state| state.generation > before && !state.blanking && !state.loading).await
    }
}
