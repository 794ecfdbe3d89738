//! Pages in somebody else's browser, reached through WebDriver alone.
//!
//! Each page is a session of its own. Commands go through the driver's DevTools passthrough, and
//! events come from its performance log, so they are seen only after the fact.

use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde_json::json;
use thirtyfour::common::command::Command;
use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio::time::timeout;
use url::Url;

use super::channel::{Channel, Transport};
use super::chromium;
use super::error::{PageError, StartError};
use super::events::Frame;
use super::page::Lease;
use super::state::{PageState, Tracker};
use super::webdriver::Session;

/// The constraints that do not hold with a remote WebDriver, each with what can happen instead.
pub const UNENFORCED_REMOTELY: &[(&str, &str)] = &[
    ("domains", "a page can reach any host; one that ends up outside is refused only afterwards"),
    ("assets", "asset hosts can be navigated to and written to"),
    ("read-only", "a page's scripts can send writes and submit forms during a read stage"),
];

const REQUEST_TIMEOUT: Duration = Duration::from_secs(120);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(10);

/// A WebDriver server that somebody else runs.
pub struct Remote {
    server: Url,
    /// Has a receiver for each session that is being closed.
    closing: watch::Sender<()>,
}

impl Remote {
    /// Tries a session, so that a server that is of no use is found out before any item.
    pub async fn connect(server: &Url) -> Result<Self, StartError> {
        let mut server = server.clone();
        // Commands are resolved against this URL, which would drop the `hub` of `/wd/hub`.
        if !server.path().ends_with('/') {
            server.set_path(&format!("{}/", server.path()));
        }
        let remote = Self { server, closing: watch::Sender::default() };
        let probe = remote.lease("").await.map(drop);
        remote.await_closing().await;
        probe.map(|()| remote).map_err(StartError::failed)
    }

    pub async fn lease(&self, user_agent_suffix: &str) -> Result<Lease, PageError> {
        let mut capabilities = chromium::capabilities(&[]);
        capabilities["goog:loggingPrefs"] = json!({ "performance": "ALL" });
        let client = reqwest::Client::builder().timeout(REQUEST_TIMEOUT);
        let driver = chromium::new_session(self.server.as_str(), capabilities, client).await;
        let driver = driver.map_err(|why| {
            PageError::Failed(format!("the WebDriver server gave no session: {why}"))
        })?;
        let session = Arc::new(Session::new(driver.clone()));
        let channel =
            Channel { transport: Transport::WebDriver(session), tracker: Tracker::default() };

        let (runtime, closing) = (Handle::current(), self.closing.clone());
        let lease = Lease::new(channel.clone(), move || {
            let in_progress = closing.subscribe();
            runtime.spawn(async move {
                let _ = timeout(CLOSE_TIMEOUT, driver.cmd(Command::DeleteSession)).await;
                drop(in_progress);
            });
        });

        channel.prepare(user_agent_suffix).await?;
        let no_dialogs = json!({ "source": include_str!("scripts/dialogs.js") });
        channel.run("Page.addScriptToEvaluateOnNewDocument", no_dialogs).await?;
        let frames: Frames = channel.call("Page.getFrameTree", json!({})).await?;
        channel.tracker.send_replace(PageState::new(frames.frame_tree.frame.id));
        Ok(lease)
    }

    pub async fn await_closing(&self) {
        self.closing.closed().await;
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Frames {
    frame_tree: FrameTree,
}

#[derive(Deserialize)]
struct FrameTree {
    frame: Frame,
}
