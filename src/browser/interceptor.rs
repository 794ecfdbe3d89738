//! Checks every request of the browser before it is sent, and routes events to their pages.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde_json::json;
use tokio::sync::watch;
use tokio::time::Instant;
use url::{Origin, Url};

use super::cdp::CdpClient;
use super::events::{CdpEvent, Paused, Resource, TargetInfo};
use super::held_reply;
use super::policy::{BlockReason, Policy, Purpose};
use super::state::{PageState, Tracker, update};

/// Nobody reads a pop-up, and a dialog in one would stall its opener.
const POP_UP_LIFE: Duration = Duration::from_secs(3);
/// The browser often connects a moment before it announces the request.
const APPROVAL_WAIT: Duration = Duration::from_secs(2);
const APPROVAL_LIFE: Duration = Duration::from_secs(300);

struct WatchedTab {
    context: String,
    session: String,
    tracker: Tracker,
}

/// Allows or blocks each request of every tab, by the policy.
pub struct Interceptor {
    pub policy: Policy,
    pub cdp: CdpClient,
    tabs: Mutex<Vec<WatchedTab>>,
    /// When a request to each origin was last let through.
    approvals: watch::Sender<HashMap<Origin, Instant>>,
}

impl Interceptor {
    pub fn new(policy: Policy, cdp: CdpClient) -> Self {
        Self { policy, cdp, tabs: Mutex::default(), approvals: watch::Sender::default() }
    }

    pub fn watch(&self, context: String, session: String, tracker: Tracker) {
        self.tabs().push(WatchedTab { context, session, tracker });
    }

    pub fn forget(&self, context: &str) {
        self.tabs().retain(|tab| tab.context != context);
    }

    /// Cuts every page off, because requests are no longer being intercepted.
    pub fn disconnect_all(&self) {
        for tab in self.tabs().iter() {
            tab.tracker.send_modify(|state| state.mark_broken("the browser stopped"));
        }
    }

    /// Whether a request that was let through explains a connection to `url`.
    pub async fn expects_connection(&self, url: &Url) -> bool {
        let origin = url.origin();
        let mut approvals = self.approvals.subscribe();
        let approved = approvals
            .wait_for(|all| all.get(&origin).is_some_and(|at| at.elapsed() < APPROVAL_LIFE));
        tokio::time::timeout(APPROVAL_WAIT, approved).await.is_ok()
    }

    pub fn handle(&self, session: Option<&str>, event: CdpEvent) {
        match event {
            CdpEvent::RequestPaused(paused)
                if paused.response_headers.is_some() || paused.response_error_reason.is_some() =>
            {
                let owner = self.owner_of(&paused);
                tokio::spawn(held_reply::release(self.cdp.clone(), paused, owner));
            }
            CdpEvent::RequestPaused(paused) => self.decide(&paused),
            CdpEvent::TargetCreated(created) => self.adopt(created.target_info),
            CdpEvent::DialogOpened(dialog) => {
                // To dismiss "Leave this page?" would be to stay on it.
                let answer = json!({ "accept": dialog.kind == "beforeunload" });
                self.cdp.post(session, "Page.handleJavaScriptDialog", answer);
            }
            event => {
                if let Some(tracker) = self.tracker(|tab| Some(&*tab.session) == session) {
                    tracker.send_modify(|state| state.apply(event));
                }
            }
        }
    }

    fn adopt(&self, target: TargetInfo) {
        let TargetInfo { target_id, kind, browser_context_id } = target;
        let owner = self.tracker(|tab| Some(&tab.context) == browser_context_id.as_ref());
        let Some(owner) = owner.filter(|owner| owner.borrow().main_frame != target_id) else {
            return;
        };
        if kind == "page" {
            let (cdp, target) = (self.cdp.clone(), json!({ "targetId": target_id }));
            tokio::spawn(async move {
                tokio::time::sleep(POP_UP_LIFE).await;
                cdp.post(None, "Target.closeTarget", target);
            });
        }
        if kind != "browser_ui" {
            owner.send_modify(|state| state.adopt(target_id, kind == "page"));
        }
    }

    fn owner_of(&self, paused: &Paused) -> Option<Tracker> {
        self.tracker(|tab| tab.tracker.borrow().parts.contains(&paused.frame_id))
    }

    fn decide(&self, paused: &Paused) {
        let owner = self.owner_of(paused);
        let allowed = match &owner {
            Some(owner) => update(owner, |state| self.allows(paused, state)),
            // A request that no page owns gets the rights of a page that only reads.
            None => self.allows(paused, &mut PageState::default()),
        };
        let id = &paused.request_id;
        if allowed {
            let mut continuation = self.continuation(paused);
            if owner.is_some_and(|owner| held_reply::is_wanted(paused, &owner.borrow())) {
                continuation["interceptResponse"] = true.into();
            }
            self.cdp.post(None, "Fetch.continueRequest", continuation);
        } else {
            tracing::debug!(method = paused.request.method, "blocked a request of the browser");
            // Any other reason would replace the document with an error page.
            let failure = json!({ "requestId": id, "errorReason": "Aborted" });
            self.cdp.post(None, "Fetch.failRequest", failure);
        }
    }

    /// The browser pauses a redirect again, so a host's headers go to no other.
    fn continuation(&self, paused: &Paused) -> serde_json::Value {
        let mut continuation = json!({ "requestId": paused.request_id });
        let Ok(url) = Url::parse(&paused.request.url) else { return continuation };
        let mut given = (self.policy.headers)(&url);
        if self.policy.closes_connections && (self.policy.domains)(&url) {
            given.push(("Connection".to_owned(), "close".to_owned()));
        }
        if !given.is_empty() {
            let is_kept = |name: &str| given.iter().all(|(own, _)| !own.eq_ignore_ascii_case(name));
            let kept = paused.request.headers.iter().filter(|(name, _)| is_kept(name));
            let all = kept.chain(given.iter().map(|(name, value)| (name, value)));
            continuation["headers"] =
                all.map(|(name, value)| json!({ "name": name, "value": value })).collect();
        }
        continuation
    }

    fn allows(&self, paused: &Paused, state: &mut PageState) -> bool {
        let request = &paused.request;
        let Ok(url) = Url::parse(&request.url) else {
            state.block(&request.method, &request.url, BlockReason::Outside);
            return false;
        };
        let purpose = purpose(paused, &url, state);
        let Err(reason) = self.policy.judge(state.mode, &request.method, &url, purpose) else {
            // The browser remembers a password that it has seen in a URL.
            state.dirty |= !url.username().is_empty() || url.password().is_some();
            self.approve(&url);
            return !state.connections.is_cancelled();
        };

        let sentence = state.block(&request.method, &request.url, reason);
        state.requests.block(request, state.document.as_ref().map(|page| &page.url));
        let in_main_frame = paused.frame_id == state.main_frame;
        let could_be_a_step = match purpose {
            Purpose::Navigation => in_main_frame || state.pop_ups.contains(&paused.frame_id),
            Purpose::Form => true,
            // Writes to other hosts are somebody's analytics, and not what a step is for.
            Purpose::Resource => reason == BlockReason::Write,
            Purpose::Beacon | Purpose::Preflight => false,
        };
        if in_main_frame && purpose == Purpose::Navigation && reason == BlockReason::Outside {
            state.escape = Some(sentence);
        } else if could_be_a_step {
            state.blocked_step.get_or_insert(sentence);
        }
        false
    }

    fn approve(&self, url: &Url) {
        self.approvals.send_modify(|approvals| {
            if approvals.insert(url.origin(), Instant::now()).is_none() {
                approvals.retain(|_, at| at.elapsed() < APPROVAL_LIFE);
            }
        });
    }

    fn tracker(&self, wanted: impl Fn(&WatchedTab) -> bool) -> Option<Tracker> {
        self.tabs().iter().find(|tab| wanted(tab)).map(|tab| tab.tracker.clone())
    }

    fn tabs(&self) -> MutexGuard<'_, Vec<WatchedTab>> {
        self.tabs.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn purpose(paused: &Paused, url: &Url, state: &mut PageState) -> Purpose {
    let request = &paused.request;
    // Scripts cannot set this header.
    let asks_to_read =
        || matches!(request.headers.get("access-control-request-method"), Some("GET" | "HEAD"));
    match paused.resource_type {
        Resource::Document if request.method != "GET" => Purpose::Form,
        // A GET form looks like any link with a query, so such a link has to be confirmed.
        Resource::Document => {
            let redirected = paused.redirected_request_id.is_some();
            if redirected || state.is_link_request(paused) || url.query().is_none() {
                Purpose::Navigation
            } else {
                Purpose::Form
            }
        }
        Resource::Ping => Purpose::Beacon,
        _ if request.method == "OPTIONS" && asks_to_read() => Purpose::Preflight,
        _ => Purpose::Resource,
    }
}
