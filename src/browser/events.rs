//! The DevTools events that matter here, with only the fields that are used.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::value::RawValue;

/// A DevTools event.
pub enum CdpEvent {
    RequestPaused(Paused),
    TargetCreated(TargetCreated),
    DialogOpened(Dialog),
    Crashed,
    RequestSent(RequestSent),
    ResponseReceived(ResponseReceived),
    RequestEnded(RequestEnded),
    SocketCreated(SocketCreated),
    FrameAttached(InFrame),
    NavigationRequested(NavigationRequested),
    NavigationStarted(NavigationStarted),
    Committed(Committed),
    AddressChanged(AddressChanged),
    Parsed,
    StartedLoading(InFrame),
    StoppedLoading(InFrame),
}

impl CdpEvent {
    pub fn parse(method: &str, params: &RawValue) -> Option<Self> {
        use serde_json::from_str;
        let params = params.get();
        let event = match method {
            "Fetch.requestPaused" => from_str(params).map(Self::RequestPaused),
            "Target.targetCreated" => from_str(params).map(Self::TargetCreated),
            "Page.javascriptDialogOpening" => from_str(params).map(Self::DialogOpened),
            "Inspector.targetCrashed" | "Inspector.detached" => Ok(Self::Crashed),
            "Network.requestWillBeSent" => from_str(params).map(Self::RequestSent),
            "Network.responseReceived" => from_str(params).map(Self::ResponseReceived),
            // A stream stays open, so its first message is its answer.
            "Network.loadingFinished"
            | "Network.loadingFailed"
            | "Network.eventSourceMessageReceived" => from_str(params).map(Self::RequestEnded),
            "Network.webSocketCreated" => from_str(params).map(Self::SocketCreated),
            "Page.frameAttached" => from_str(params).map(Self::FrameAttached),
            "Page.frameRequestedNavigation" => from_str(params).map(Self::NavigationRequested),
            "Page.frameStartedNavigating" => from_str(params).map(Self::NavigationStarted),
            "Page.frameNavigated" => from_str(params).map(Self::Committed),
            "Page.navigatedWithinDocument" => from_str(params).map(Self::AddressChanged),
            "Page.domContentEventFired" => Ok(Self::Parsed),
            "Page.frameStartedLoading" => from_str(params).map(Self::StartedLoading),
            "Page.frameStoppedLoading" => from_str(params).map(Self::StoppedLoading),
            _ => return None,
        };
        event.inspect_err(|error| tracing::warn!(method, %error, "unreadable browser event")).ok()
    }
}

/// What a request is for, as the browser classes it.
#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
pub enum Resource {
    Document,
    #[serde(alias = "XHR")]
    Fetch,
    Script,
    EventSource,
    #[serde(alias = "CSPViolationReport")]
    Ping,
    #[default]
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
pub struct Headers(HashMap<String, String>);

impl Headers {
    pub fn iter(&self) -> impl Iterator<Item = (&String, &String)> {
        self.0.iter()
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| &**value)
    }
}

/// A request that the browser holds until it is allowed or blocked.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Paused {
    pub request_id: String,
    pub request: Request,
    /// For a shared or a service worker, the ID of its target.
    #[serde(default)]
    pub frame_id: String,
    pub resource_type: Resource,
    pub network_id: Option<String>,
    pub redirected_request_id: Option<String>,
    /// Present if it has been answered, and the reply is what is held.
    pub response_headers: Option<Vec<HeaderEntry>>,
    /// Present if it was to be held at its reply, and got none.
    pub response_error_reason: Option<String>,
}

#[derive(Deserialize)]
pub struct HeaderEntry {
    pub name: String,
    pub value: String,
}

#[derive(Deserialize)]
pub struct SocketCreated {
    pub url: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Request {
    pub url: String,
    pub method: String,
    pub headers: Headers,
    pub post_data: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TargetCreated {
    pub target_info: TargetInfo,
}

/// A new tab, pop-up or worker.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TargetInfo {
    pub target_id: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub browser_context_id: Option<String>,
}

#[derive(Deserialize)]
pub struct Dialog {
    #[serde(rename = "type")]
    pub kind: String,
}

/// A request that a page has started.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RequestSent {
    pub request_id: String,
    pub frame_id: Option<String>,
    /// Empty for a worker's script, whose end the page is not told of.
    pub loader_id: String,
    #[serde(default, rename = "type")]
    pub resource: Resource,
    pub request: Request,
    pub redirect_response: Option<Response>,
}

/// The status and headers of a reply.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ResponseReceived {
    pub request_id: String,
    #[serde(rename = "type")]
    pub resource: Resource,
    pub response: Response,
}

#[derive(Deserialize)]
pub struct Response {
    pub url: String,
    pub status: u16,
    pub headers: Headers,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RequestEnded {
    pub request_id: String,
    pub error_text: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct InFrame {
    pub frame_id: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NavigationRequested {
    pub frame_id: String,
    pub reason: String,
    pub url: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NavigationStarted {
    pub frame_id: String,
    pub navigation_type: String,
}

#[derive(Deserialize)]
pub struct Committed {
    pub frame: Frame,
}

/// A frame, and the request that loaded its document.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Frame {
    pub id: String,
    pub loader_id: String,
    pub url_fragment: Option<String>,
    /// Present on the browser's own error pages.
    pub unreachable_url: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AddressChanged {
    pub frame_id: String,
    pub url: String,
}
