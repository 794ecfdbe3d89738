//! What is known of one page, from the browser's events and never from the page's scripts.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use url::{Origin, Url};

use super::endpoint::Endpoint;
use super::error::PageError;
use super::events::{CdpEvent, Frame, Paused, RequestSent, Resource, ResponseReceived};
use super::policy::{BlockReason, Blocked, Mode};
use super::price_requests::{PriceRequests, is_same_site};
use crate::net::{Barred, Moved, Reach};

const MAX_BLOCKED: usize = 200;
const MAX_VIA: usize = 20;
pub const MAX_URL_CHARS: usize = 500;
/// The most frames, forms or requests that are remembered for one page.
pub const MAX_REMEMBERED: usize = 10_000;

/// The reply that the main frame last got.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Loaded {
    pub status: u16,
    /// Where the reply came from, after redirects.
    pub url: Url,
    /// What the address bar shows. It differs from `url` once a script has routed elsewhere.
    pub address: Url,
    /// The addresses that redirected to it.
    pub via: Vec<Url>,
    pub retry_after: Option<String>,
}

/// A request for a main document that has neither been shown nor failed.
pub struct Navigation {
    id: String,
    method: String,
    url: Option<Url>,
    /// Nothing had been sent for the page before this request.
    is_first: bool,
    via: Vec<Url>,
    reply: Option<Loaded>,
}

/// Holds a page's state, and wakes whoever waits for it to change.
pub type Tracker = watch::Sender<PageState>;

/// What the browser's events have shown of one page.
#[derive(Default)]
pub struct PageState {
    pub main_frame: String,
    pub mode: Mode,
    pub broken: Option<&'static str>,

    pub document: Option<Loaded>,
    /// The request that brought what is on screen.
    shown_request: String,
    /// Counts changes of document, so that a read can tell whether it was overtaken.
    pub generation: u64,
    /// The context of our scripts, and the generation in which it was learnt.
    pub world: Option<(i64, u64)>,
    /// What is on screen is not `document`: it is an earlier one, or the browser's error page.
    pub stale: bool,
    /// The next document is our own blank one, which does not replace `document`.
    pub blanking: bool,
    pub navigation: Option<Navigation>,
    pub load_error: Option<PageError>,
    pub parsed: bool,
    pub loading: bool,
    pub requests: PriceRequests,

    /// The frames, pop-ups and workers whose requests are this page's.
    pub parts: HashSet<String>,
    pub pop_ups: HashSet<String>,
    /// The origins whose storage the page could write to.
    pub origins: HashSet<String>,
    /// The page may have left something that clearing would miss.
    pub dirty: bool,
    /// Frames that are about to navigate for a reason other than a form.
    pub following_link: HashSet<String>,
    form_urls: HashSet<String>,
    link_request: Option<String>,

    pub blocked: Vec<Blocked>,
    /// A refused attempt to take the main frame out of the domains, not yet reported.
    pub escape: Option<String>,
    /// The first refusal, since this was last cleared, that a step could have caused.
    pub blocked_step: Option<String>,
    /// A form that was posted to an address that has moved, not yet reported.
    pub moved_form: Option<String>,
    pub has_secret_field: bool,
    /// An option has been chosen, and nothing has been clicked or pressed since.
    pub has_choice: bool,

    /// Cuts the page off from the network.
    pub connections: CancellationToken,
    pub sockets: CancellationToken,
    pub connect_error: Option<String>,
    /// Whether every one of the page's own hosts has had a private address.
    pub domains_are_private: Option<bool>,
    /// With none, any address of the domains may be reached.
    pub reach: Option<Arc<Reach>>,
    /// The origins that `reach` has kept the page from.
    pub barred: HashMap<Origin, Barred>,
}

impl PageState {
    pub fn new(main_frame: String) -> Self {
        Self { parts: HashSet::from([main_frame.clone()]), main_frame, ..Self::default() }
    }

    pub fn known_world(&self) -> Option<i64> {
        self.world.filter(|(_, learnt)| *learnt == self.generation).map(|(context, _)| context)
    }

    pub fn apply(&mut self, event: CdpEvent) {
        match event {
            CdpEvent::Crashed => self.mark_broken("the page crashed"),
            CdpEvent::RequestSent(sent) => match sent.resource {
                Resource::Document if sent.frame_id.as_ref() == Some(&self.main_frame) => {
                    self.navigate(sent);
                }
                Resource::Fetch | Resource::Script | Resource::EventSource => {
                    self.begin_request(sent)
                }
                _ => {}
            },
            CdpEvent::SocketCreated(socket) if self.mode == Mode::Read => {
                let page = self.document.as_ref().map(|page| &page.url);
                self.requests.block_socket(&socket.url, page);
            }
            CdpEvent::ResponseReceived(received) => self.receive(received),
            CdpEvent::RequestEnded(ended) => {
                self.requests.end(&ended.request_id, ended.error_text.as_deref());
                if let Some(error) = ended.error_text {
                    self.fail(&ended.request_id, &error);
                }
            }
            CdpEvent::FrameAttached(frame) => remember(&mut self.parts, frame.frame_id),
            CdpEvent::NavigationRequested(requested) => {
                let url = requested.url.split('#').next().unwrap_or_default();
                if requested.reason.starts_with("formSubmission") {
                    self.following_link.remove(&requested.frame_id);
                    remember(&mut self.form_urls, url.to_owned());
                } else {
                    self.form_urls.remove(url);
                    remember(&mut self.following_link, requested.frame_id);
                }
            }
            CdpEvent::NavigationStarted(started)
                if started.navigation_type.starts_with("history") =>
            {
                remember(&mut self.following_link, started.frame_id);
            }
            CdpEvent::Committed(to) if to.frame.id == self.main_frame => self.commit(&to.frame),
            CdpEvent::AddressChanged(to) if to.frame_id == self.main_frame => {
                if let (Some(document), Ok(url)) = (&mut self.document, Url::parse(&to.url)) {
                    document.address = url;
                }
            }
            CdpEvent::Parsed => self.parsed = true,
            CdpEvent::StartedLoading(frame) if frame.frame_id == self.main_frame => {
                self.loading = true;
            }
            CdpEvent::StoppedLoading(frame) if frame.frame_id == self.main_frame => {
                self.loading = false;
                self.parsed = true;
            }
            _ => {}
        }
    }

    fn begin_request(&mut self, sent: RequestSent) {
        let url = &sent.request.url;
        let page = self.document.as_ref().map(|page| &page.url);
        let may_change_price = match sent.resource {
            Resource::Script => {
                page.is_some_and(|page| is_same_site(page, url)) && !sent.loader_id.is_empty()
            }
            Resource::EventSource => Endpoint::of(&sent.request, page).is_for_the_public_price(),
            _ => true,
        };
        if may_change_price {
            self.requests.has_stream |= sent.resource == Resource::EventSource;
            self.requests.begin(sent.request_id, &sent.request, page);
        }
    }

    fn navigate(&mut self, sent: RequestSent) {
        let url = Url::parse(&sent.request.url).ok();
        if let Some(Navigation { method, url: Some(from), .. }) = &self.navigation
            && let (Some(redirect), Some(to)) = (&sent.redirect_response, &url)
            && Moved::of(method, redirect.status, from, to) == Some(Moved::Certainly)
        {
            self.moved_form = Some(format!(
                "A form was posted to {from}, which answered {}, with a redirect to {to}. \
                 The address has moved, so the form was not taken.",
                redirect.status
            ));
        }
        // A refresh or a script leads on from the page on screen, as a redirect does from its request.
        let earlier = match (self.navigation.take(), &self.document) {
            (Some(earlier), _) if sent.redirect_response.is_some() => {
                Some((earlier.via, earlier.url))
            }
            (_, Some(shown)) => Some((shown.via.clone(), Some(shown.address.clone()))),
            _ => None,
        };
        let via = earlier.into_iter().flat_map(|(via, last)| via.into_iter().chain(last));
        self.navigation = Some(Navigation {
            via: via.take(MAX_VIA).collect(),
            id: sent.request_id,
            method: sent.request.method,
            url,
            is_first: sent.redirect_response.is_none() && self.document.is_none(),
            reply: None,
        });
    }

    fn receive(&mut self, received: ResponseReceived) {
        let ResponseReceived { request_id, resource, response } = received;
        self.requests.receive(&request_id, response.status);
        let (Resource::Document, Ok(url)) = (resource, Url::parse(&response.url)) else { return };
        if !matches!(url.scheme(), "http" | "https") {
            return;
        }
        remember(&mut self.origins, url.origin().ascii_serialization());
        if let Some(navigation) = self.navigation.as_mut().filter(|it| it.id == request_id) {
            let retry_after = response.headers.get("retry-after").map(str::to_owned);
            navigation.reply = Some(Loaded {
                status: response.status,
                address: url.clone(),
                url,
                via: navigation.via.clone(),
                retry_after,
            });
        }
    }

    fn commit(&mut self, frame: &Frame) {
        let navigation = self.navigation.take_if(|navigation| navigation.id == frame.loader_id);
        self.generation += 1;
        self.shown_request.clone_from(&frame.loader_id);
        self.parsed = false;
        self.requests = PriceRequests::default();
        self.stale = frame.unreachable_url.is_some();
        if navigation.is_some() || !(self.stale || std::mem::take(&mut self.blanking)) {
            self.document = navigation.and_then(|navigation| navigation.reply);
            if let (Some(document), Some(fragment)) = (&mut self.document, &frame.url_fragment) {
                document.address.set_fragment(fragment.strip_prefix('#'));
            }
        }
    }

    fn fail(&mut self, request: &str, error: &str) {
        let aborted = error == "net::ERR_ABORTED";
        // Half a page can show half a price.
        if request == self.shown_request && !aborted && !self.stale {
            self.load_error = Some(PageError::Failed(format!("the page was cut short: {error}")));
            self.disown_document();
            self.generation += 1;
        }
        let Some(navigation) = self.navigation.take_if(|navigation| navigation.id == request)
        else {
            return;
        };
        let barred = navigation.url.as_ref().and_then(|url| {
            let why = self.barred.get(&url.origin())?;
            Some(format!("{} {url} was blocked: {why}", navigation.method))
        });
        self.document = match navigation.reply {
            // The reply had nothing to show: no content, a download, or an error with no body.
            Some(reply) if aborted || reply.status >= 400 => Some(reply),
            // The navigation was refused or called off, and the document stays.
            None if aborted => return,
            None if let Some(why) = barred => {
                self.load_error = Some(PageError::Forbidden(why));
                None
            }
            _ => {
                self.load_error = Some(match self.connect_error.take() {
                    Some(why) if error.contains("SOCKS") && navigation.is_first => {
                        PageError::Unreachable(why)
                    }
                    Some(why) if error.contains("SOCKS") => PageError::Failed(why),
                    _ if error.contains("ERR_CERT_") && navigation.is_first => {
                        PageError::BadCertificate(error.to_owned())
                    }
                    _ => PageError::Failed(format!("the page did not load: {error}")),
                });
                None
            }
        };
        self.generation += 1;
        self.stale = true;
    }

    /// Whether a request for a document is known not to be the submission of a form.
    pub fn is_link_request(&mut self, paused: &Paused) -> bool {
        if self.form_urls.contains(&paused.request.url) {
            return false;
        }
        // The browser may start the same request again, for instance to add client hints.
        let repeated = paused.network_id.is_some() && paused.network_id == self.link_request;
        let is_link = self.following_link.remove(&paused.frame_id) || repeated;
        if is_link && paused.frame_id == self.main_frame {
            self.link_request.clone_from(&paused.network_id);
        }
        is_link
    }

    pub fn adopt(&mut self, part: String, is_pop_up: bool) {
        self.dirty = true;
        if is_pop_up {
            remember(&mut self.pop_ups, part.clone());
        }
        remember(&mut self.parts, part);
    }

    /// Records a refusal, and returns a sentence about it.
    pub fn block(&mut self, method: &str, url: &str, why: BlockReason) -> String {
        let url: String = url.chars().take(MAX_URL_CHARS).collect();
        let sentence = format!("{method} {url} was blocked: {why}");
        let blocked = Blocked { url, method: method.to_owned(), why: why.to_string() };
        if self.blocked.len() < MAX_BLOCKED && !self.blocked.contains(&blocked) {
            self.blocked.push(blocked);
        }
        sentence
    }

    /// What is on screen is no longer to be read.
    pub fn disown_document(&mut self) {
        self.document = None;
        self.stale = true;
    }

    pub fn disconnect(&self) {
        self.connections.cancel();
        self.sockets.cancel();
    }

    pub fn mark_broken(&mut self, why: &'static str) {
        self.disconnect();
        self.dirty = true;
        self.broken.get_or_insert(why);
    }
}

fn remember(set: &mut HashSet<String>, value: String) {
    if set.len() < MAX_REMEMBERED {
        set.insert(value);
    }
}

/// Changes the state and returns something learnt in doing so.
pub fn update<T: Default>(tracker: &Tracker, change: impl FnOnce(&mut PageState) -> T) -> T {
    let mut result = T::default();
    tracker.send_modify(|state| result = change(state));
    result
}
