//! Which of a page's requests may change its price, and what has become of them.

use std::collections::{BTreeMap, HashMap};

use url::Url;

use super::endpoint::{Endpoint, has_word, queries_a_price};
use super::error::{PageError, Result};
use super::events::Request;
use super::state::{MAX_REMEMBERED, MAX_URL_CHARS};
use crate::domains::site;

/// The fetches of a page, and the scripts that it loads from its own site.
#[derive(Default)]
pub struct PriceRequests {
    /// By their IDs.
    open: HashMap<String, OpenRequest>,
    /// How they failed, by their addresses without the query. A later request there replaces it.
    failed: BTreeMap<String, String>,
    /// What the first request that was blocked means, and what to do about it.
    blocked: Option<String>,
    /// Whether the page has opened an event stream about prices, whose first message may be a greeting.
    pub has_stream: bool,
}

struct OpenRequest {
    url: String,
    endpoint: Endpoint,
    is_own_site: bool,
}

impl PriceRequests {
    pub fn begin(&mut self, id: String, request: &Request, page: Option<&Url>) {
        if is_prefetch(request) {
            return;
        }
        let url: String = request.url.chars().take(MAX_URL_CHARS).collect();
        self.failed.remove(without_query(&url));
        if self.open.len() < MAX_REMEMBERED {
            let is_own_site = page.is_some_and(|page| is_same_site(page, &request.url));
            let endpoint = Endpoint::of(request, page);
            // A request that is redirected is still for what it first asked.
            self.open.entry(id).or_insert(OpenRequest { url, endpoint, is_own_site });
        }
    }

    pub fn receive(&mut self, id: &str, status: u16) {
        let Some(OpenRequest { endpoint, .. }) = self.open.get(id) else { return };
        let has_failed = match status {
            408 | 429 | 500.. => true,
            403 if endpoint.names_a_price() => true,
            // Elsewhere, a status such as 401 or 404 is an answer, which any visitor may get.
            400.. => endpoint.is_for_the_public_price(),
            _ => false,
        };
        if has_failed {
            self.fail(id, format!("answered {status}"));
        }
    }

    /// Elsewhere, a login is what any guest gets.
    pub fn receive_block_page(&mut self, id: &str) {
        if self.open.get(id).is_some_and(|it| it.endpoint.may_bring_the_offer()) {
            self.fail(id, "was answered by a bot check or a login".to_owned());
        }
    }

    pub fn end(&mut self, id: &str, error: Option<&str>) {
        match error {
            // Pages call off many requests, but one for a price may have taken too long.
            Some("net::ERR_ABORTED") if !self.is_last_for_a_price(id) => {}
            Some(error) => self.fail(id, format!("failed with {error}")),
            None => {}
        }
        self.open.remove(id);
    }

    fn is_last_for_a_price(&self, id: &str) -> bool {
        let Some(OpenRequest { url, endpoint, .. }) = self.open.get(id) else { return false };
        let same =
            self.open.values().filter(|other| without_query(&other.url) == without_query(url));
        endpoint.is_for_a_price() && same.count() == 1
    }

    fn fail(&mut self, id: &str, how: String) {
        let Some(OpenRequest { url, endpoint, is_own_site }) = self.open.remove(id) else { return };
        let matters = endpoint.is_for_a_price()
            || is_own_site && !endpoint.is_background() && !endpoint.is_other_part();
        if matters && self.failed.len() < MAX_REMEMBERED {
            self.failed.insert(without_query(&url).to_owned(), how);
        }
    }

    pub fn block(&mut self, request: &Request, page: Option<&Url>) {
        let endpoint = Endpoint::of(request, page);
        let is_own_site = page.is_some_and(|page| is_same_site(page, &request.url));
        let what = match request.method.as_str() {
            "POST" if endpoint.names_a_price() || endpoint.is_for_product() => "price",
            "POST" if queries_a_price(request) => "price",
            "POST" if is_own_site && endpoint.is_for_stock() => "stock",
            _ => return,
        };
        self.blocked.get_or_insert(format!(
            "a POST to {:.MAX_URL_CHARS$} may change the {what}, and was blocked. \
             If it only reads, add its path to `read_posts`",
            request.url
        ));
    }

    pub fn block_socket(&mut self, url: &str, page: Option<&Url>) {
        if Endpoint::at(url, "", page).is_for_the_public_price() {
            self.blocked.get_or_insert(format!(
                "the WebSocket {:.MAX_URL_CHARS$} may change the price, \
                 and a stage that only reads cannot open one",
                without_query(url)
            ));
        }
    }

    pub fn is_idle(&self) -> bool {
        self.open.is_empty()
    }

    /// The address of a request that is open and may change the price.
    pub fn awaited(&self) -> Option<&str> {
        self.open.values().find(|it| !it.endpoint.is_background()).map(|it| it.url.as_str())
    }

    /// Fails if a request was blocked, or has failed. Only the second is worth another attempt.
    pub fn ensure_answered(&self) -> Result<()> {
        if let Some(why) = &self.blocked {
            return Err(PageError::Unsettled(why.clone()));
        }
        match self.failed.first_key_value() {
            Some((url, how)) => {
                Err(PageError::Failed(format!("{url} may change the price, and {how}")))
            }
            None => Ok(()),
        }
    }
}

pub fn is_same_site(page: &Url, url: &str) -> bool {
    Url::parse(url).is_ok_and(|url| url.host_str().map(site) == page.host_str().map(site))
}

/// Such a request is for a page that a link leads to.
fn is_prefetch(request: &Request) -> bool {
    request.headers.iter().any(|(name, value)| has_word(name, &["prefetch"]) || value == "prefetch")
}

fn without_query(url: &str) -> &str {
    url.split('?').next().unwrap_or_default()
}
