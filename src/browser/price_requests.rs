//! Which of a page's requests may change its price, and what has become of them.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value as Json;
use url::Url;

use super::error::{PageError, Result};
use super::events::Request;
use super::state::{MAX_REMEMBERED, MAX_URL_CHARS};
use crate::domains::site;

/// Words in the address of a request that only reports, or that stays open by design.
const BACKGROUND_WORDS: [&str; 22] = [
    "analytics",
    "collect",
    "beacon",
    "track",
    "tracking",
    "telemetry",
    "metrics",
    "pixel",
    "log",
    "logs",
    "events",
    "stream",
    "poll",
    "longpoll",
    "polling",
    "socket",
    "chat",
    "heartbeat",
    "ping",
    "sentry",
    "doubleclick",
    "ads",
];
/// Words in the address of a request for another part of the page, which may fail.
const OTHER_PART_WORDS: [&str; 10] = [
    "review",
    "reviews",
    "ratings",
    "recommendations",
    "related",
    "wishlist",
    "newsletter",
    "cart",
    "basket",
    "consent",
];
/// Words in the address of a request for what not every visitor or product has.
const OPTIONAL_WORDS: [&str; 7] =
    ["member", "customer", "account", "user", "loyalty", "history", "alert"];
const PRICE_WORDS: [&str; 3] = ["price", "pricing", "preis"];
/// The last word in the address of a request for a product's data, as in `/api/products/7`.
const PRODUCT_WORDS: [&str; 2] = ["product", "products"];
/// On another site, these are more likely an advertiser's.
const OFFER_WORDS: [&str; 3] = ["offer", "promo", "discount"];

/// The fetches of a page, and the scripts that it loads from its own site.
#[derive(Default)]
pub struct PriceRequests {
    /// By their IDs.
    open: HashMap<String, OpenRequest>,
    /// How they failed, by their addresses without the query. A later request there replaces it.
    failed: BTreeMap<String, String>,
    blocked: Option<String>,
}

struct OpenRequest {
    url: String,
    is_own_site: bool,
}

impl PriceRequests {
    pub fn begin(&mut self, id: String, request: &Request, is_own_site: bool) {
        if is_prefetch(request) {
            return;
        }
        let url: String = request.url.chars().take(MAX_URL_CHARS).collect();
        self.failed.remove(without_query(&url));
        if self.open.len() < MAX_REMEMBERED {
            self.open.insert(id, OpenRequest { url, is_own_site });
        }
    }

    pub fn receive(&mut self, id: &str, status: u16) {
        let Some(OpenRequest { url, .. }) = self.open.get(id) else { return };
        let has_failed = match status {
            408 | 429 | 500.. => true,
            403 if names_a_price(url) => true,
            // Elsewhere, a status such as 401 or 404 is an answer, which any visitor may get.
            400.. => is_for_the_public_price(url),
            _ => false,
        };
        if has_failed {
            self.fail(id, format!("answered {status}"));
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
        let Some(OpenRequest { url, .. }) = self.open.get(id) else { return false };
        let same =
            self.open.values().filter(|other| without_query(&other.url) == without_query(url));
        has_word(path(url), &PRICE_WORDS) && same.count() == 1
    }

    fn fail(&mut self, id: &str, how: String) {
        let Some(OpenRequest { url, is_own_site }) = self.open.remove(id) else { return };
        let matters = has_word(path(&url), &PRICE_WORDS)
            || is_own_site && !is_background(&url) && !is_other_part(&url);
        if matters && self.failed.len() < MAX_REMEMBERED {
            self.failed.insert(without_query(&url).to_owned(), how);
        }
    }

    pub fn block(&mut self, request: &Request) {
        let url = &request.url;
        if request.method == "POST"
            && (names_a_price(url) || is_for_product(url) || queries_a_price(request))
        {
            self.blocked.get_or_insert_with(|| request.url.chars().take(MAX_URL_CHARS).collect());
        }
    }

    pub fn is_idle(&self) -> bool {
        self.open.is_empty()
    }

    /// The address of a request that is open and may change the price.
    pub fn awaited(&self) -> Option<&str> {
        self.open.values().map(|request| request.url.as_str()).find(|url| !is_background(url))
    }

    /// Fails if a request was blocked, or has failed. Only the second is worth another attempt.
    pub fn ensure_answered(&self) -> Result<()> {
        if let Some(url) = &self.blocked {
            return Err(PageError::Unsettled(format!(
                "a POST to {url} may change the price, and was blocked. \
                 If it only reads, add its path to `read_posts`"
            )));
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

fn is_background(url: &str) -> bool {
    words(url).any(|word| BACKGROUND_WORDS.contains(&word)) && !names_a_price(url)
}

fn is_other_part(url: &str) -> bool {
    words(url).any(|word| OTHER_PART_WORDS.contains(&word))
}

fn is_for_product(url: &str) -> bool {
    !is_background(url) && words(url).last().is_some_and(|it| PRODUCT_WORDS.contains(&it))
}

fn is_for_the_public_price(url: &str) -> bool {
    (has_word(path(url), &PRICE_WORDS) || is_for_product(url))
        && !is_other_part(url)
        && !has_word(path(url), &OPTIONAL_WORDS)
}

fn names_a_price(url: &str) -> bool {
    has_word(path(url), &PRICE_WORDS) || has_word(path(url), &OFFER_WORDS)
}

/// Whether the body is a GraphQL query about prices, or a batch with one.
fn queries_a_price(request: &Request) -> bool {
    let body = request.post_data.as_deref().and_then(|body| serde_json::from_str(body).ok());
    let operations = match body {
        Some(Json::Array(batch)) => batch,
        single => single.into_iter().collect(),
    };
    let texts = operations.iter().flat_map(|it| [&it["query"], &it["operationName"]]);
    let mut texts = texts.filter_map(Json::as_str);
    texts.any(|text| {
        has_word(text, &PRICE_WORDS) && !has_word(text, &["mutation", "cart", "basket"])
    })
}

fn has_word(text: &str, words: &[&str]) -> bool {
    let text = text.to_ascii_lowercase();
    words.iter().any(|word| text.contains(word))
}

fn words(url: &str) -> impl Iterator<Item = &str> {
    without_query(url).split(|c: char| !c.is_ascii_alphabetic()).filter(|word| !word.is_empty())
}

/// Without the query, which may hold the address of the page itself.
fn path(url: &str) -> &str {
    without_query(url).splitn(4, '/').nth(3).unwrap_or_default()
}

fn without_query(url: &str) -> &str {
    url.split('?').next().unwrap_or_default()
}
