//! Pages in somebody else's browser, reached through WebDriver alone.
//!
//! Each page is a session of its own. Commands go through the driver's DevTools passthrough, and
//! events come from its performance log, so they are seen only after the fact.

use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use thirtyfour::common::command::{Command, FormatRequestData};
use thirtyfour::error::WebDriverError;
use thirtyfour::{RequestData, SessionId, WebDriver};
use tokio::runtime::Handle;
use tokio::sync::{Mutex, watch};
use tokio::time::timeout;
use url::Url;

use super::channel::{Channel, Transport};
use super::chromium;
use super::error::{PageError, StartError};
use super::events::{Event, Frame};
use super::page::Lease;
use super::state::{PageState, Tracker};

/// The constraints that do not hold with a remote WebDriver, each with what can happen instead.
pub const UNENFORCED_REMOTELY: &[(&str, &str)] = &[
    ("domains", "a page can reach any host; one that ends up outside is refused only afterwards"),
    ("assets", "asset hosts can be navigated to and written to"),
    ("read-only", "a page's scripts can send writes and submit forms during a read stage"),
];

const REQUEST_TIMEOUT: Duration = Duration::from_secs(120);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Remote {
    server: Url,
    /// Has a receiver for each session that is being closed.
    closing: watch::Sender<()>,
}

impl Remote {
    /// Tries a session, so that a server that is of no use is found out before any item.
    pub async fn reach(server: &Url) -> Result<Self, StartError> {
        let mut server = server.clone();
        // Commands are resolved against this URL, which would drop the `hub` of `/wd/hub`.
        if !server.path().ends_with('/') {
            server.set_path(&format!("{}/", server.path()));
        }
        let remote = Self { server, closing: watch::Sender::default() };
        let trial = remote.lease("").await.map(drop);
        remote.await_closing().await;
        trial.map(|()| remote).map_err(StartError::failed)
    }

    pub async fn lease(&self, user_agent_suffix: &str) -> Result<Lease, PageError> {
        let mut capabilities = chromium::capabilities(&[]);
        capabilities["goog:loggingPrefs"] = json!({ "performance": "ALL" });
        let client = reqwest::Client::builder().timeout(REQUEST_TIMEOUT);
        let driver =
            chromium::new_session(self.server.as_str(), capabilities, client).await.map_err(
                |why| PageError::Failed(format!("the WebDriver server gave no session: {why}")),
            )?;
        let session = Arc::new(Session { driver: driver.clone(), reading_log: Mutex::new(()) });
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

#[derive(Deserialize)]
struct LogEntry {
    message: LoggedEvent,
    /// The tab in which it happened.
    webview: String,
}

#[derive(Deserialize)]
struct LoggedEvent {
    method: String,
    params: Box<RawValue>,
}

/// thirtyfour's own passthrough loses the server's base path, such as `/wd/hub`.
#[derive(Debug)]
struct Passthrough(Value);

impl FormatRequestData for Passthrough {
    fn format_request(&self, session: &SessionId) -> RequestData {
        let path = format!("session/{session}/goog/cdp/execute");
        RequestData::new(reqwest::Method::POST, path).add_body(self.0.clone())
    }
}

pub struct Session {
    driver: WebDriver,
    /// Keeps events in order when two callers fetch them.
    reading_log: Mutex<()>,
}

impl Session {
    pub async fn call<T: DeserializeOwned>(
        &self,
        method: &str,
        params: Value,
    ) -> Result<T, PageError> {
        let command = Passthrough(json!({ "cmd": method, "params": params }));
        self.driver.cmd(command).await.and_then(|reply| reply.value()).map_err(failure)
    }

    pub async fn fetch_events(&self, tracker: &Tracker) -> Result<(), PageError> {
        let _turn = self.reading_log.lock().await;
        let log = self.driver.get_log("performance").await.map_err(failure)?;
        tracker.send_modify(|state| {
            for line in log {
                if let Ok(LogEntry { message, webview }) = serde_json::from_str(&line.message)
                    && webview == state.main_frame
                    && let Some(event) = Event::parse(&message.method, &message.params)
                {
                    state.apply(event);
                }
            }
        });
        Ok(())
    }
}

fn failure(error: WebDriverError) -> PageError {
    PageError::Failed(format!("the WebDriver server failed: {}", chromium::without_trace(&error)))
}
