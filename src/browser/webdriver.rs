//! DevTools commands and events for one page, carried by a WebDriver session.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use thirtyfour::common::command::FormatRequestData;
use thirtyfour::error::WebDriverError;
use thirtyfour::{RequestData, SessionId, WebDriver};
use tokio::sync::Mutex;

use super::chromium;
use super::error::{PageError, Result};
use super::events::CdpEvent;
use super::state::Tracker;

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

/// A session on a remote WebDriver server.
pub struct Session {
    driver: WebDriver,
    /// Keeps events in order when two callers fetch them.
    reading_log: Mutex<()>,
}

impl Session {
    pub fn new(driver: WebDriver) -> Self {
        Self { driver, reading_log: Mutex::new(()) }
    }
    pub async fn call<T: DeserializeOwned>(&self, method: &str, params: Value) -> Result<T> {
        let command = Passthrough(json!({ "cmd": method, "params": params }));
        self.driver.cmd(command).await.and_then(|reply| reply.value()).map_err(failure)
    }

    pub async fn fetch_events(&self, tracker: &Tracker) -> Result<()> {
        let _lock = self.reading_log.lock().await;
        let log = self.driver.get_log("performance").await.map_err(failure)?;
        tracker.send_modify(|state| {
            for line in log {
                if let Ok(LogEntry { message, webview }) = serde_json::from_str(&line.message)
                    && webview == state.main_frame
                    && let Some(event) = CdpEvent::parse(&message.method, &message.params)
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
