//! What a page's request is for, by the words in its address.

use std::borrow::Cow;

use serde_json::Value as Json;
use url::{Url, form_urlencoded};

use super::events::Request;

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
const STOCK_WORDS: [&str; 2] = ["stock", "inventory"];
/// Words in the address of a request about stock that does not say whether one can order now.
const OTHER_STOCK_WORDS: [&str; 5] = ["alert", "notif", "back", "pickup", "stockist"];
/// The operations by which WooCommerce and PrestaShop give the price of a variant.
const VARIANT_OPERATIONS: [&str; 2] = ["get_variation", "product/refresh"];
/// The last word in the address of a request for a product's data, as in `/api/products/7`.
const PRODUCT_WORDS: [&str; 2] = ["product", "products"];
const DATA_WORDS: [&str; 3] = ["product", "variant", "graphql"];
/// On another site, these are more likely an advertiser's.
const OFFER_WORDS: [&str; 3] = ["offer", "promo", "discount"];

/// The parameters that name an operation, where one address serves many.
const OPERATION_PARAMETERS: [&str; 5] =
    ["action", "wc-ajax", "operationName", "route", "controller"];

/// The parts of a request that say what it is for.
#[derive(Default)]
pub struct Endpoint {
    host: String,
    path: String,
    /// The rest of the query may hold the address of the page itself.
    operation: String,
}

impl Endpoint {
    pub fn of(request: &Request, page: Option<&Url>) -> Self {
        Self::at(&request.url, request.post_data.as_deref().unwrap_or_default(), page)
    }

    pub fn at(url: &str, body: &str, page: Option<&Url>) -> Self {
        let Ok(url) = Url::parse(url) else { return Self::default() };
        // The page's own name says nothing: a garden cart is not the cart.
        let name = page.and_then(|page| page.path_segments()?.rfind(|it| it.contains('-')));
        let name = name.and_then(|name| name.split('.').next()).unwrap_or_default();
        let form = form_urlencoded::parse(body.as_bytes()).chain(multipart_fields(body));
        let parameters = url.query_pairs().chain(form);
        let names = parameters.filter(|(name, _)| OPERATION_PARAMETERS.contains(&&**name));
        Self {
            host: url.host_str().unwrap_or_default().to_owned(),
            path: url.path().replace(name, ""),
            operation: names.map(|(_, value)| value).collect::<Vec<_>>().join("/"),
        }
    }

    pub fn is_background(&self) -> bool {
        self.words().any(|word| BACKGROUND_WORDS.contains(&word)) && !self.names_a_price()
    }

    pub fn is_other_part(&self) -> bool {
        self.words().any(|word| OTHER_PART_WORDS.contains(&word))
    }

    pub fn is_for_product(&self) -> bool {
        !self.is_background() && self.words().last().is_some_and(|it| PRODUCT_WORDS.contains(&it))
    }

    pub fn is_for_a_price(&self) -> bool {
        has_word(&self.path, &PRICE_WORDS)
            || has_word(&self.operation, &PRICE_WORDS)
            || has_word(&self.operation, &VARIANT_OPERATIONS)
    }

    pub fn is_for_the_public_price(&self) -> bool {
        (self.is_for_a_price() || self.is_for_product()) && self.is_for_any_visitor()
    }

    /// Wider than [`Self::is_for_the_public_price`]: anything that may bring the product's data.
    pub fn may_bring_the_offer(&self) -> bool {
        (self.names_a_price() || has_word(&self.path, &DATA_WORDS)) && self.is_for_any_visitor()
    }

    fn is_for_any_visitor(&self) -> bool {
        !self.is_other_part()
            && !has_word(&self.path, &OPTIONAL_WORDS)
            && !has_word(&self.operation, &OPTIONAL_WORDS)
    }

    pub fn is_for_stock(&self) -> bool {
        let has = |words: &[&str]| has_word(&self.path, words) || has_word(&self.operation, words);
        (has(&STOCK_WORDS) || has(&["availability"]) && !has(&["delivery", "shipping"]))
            && !has(&OTHER_STOCK_WORDS)
            && !self.is_background()
            && !self.is_other_part()
    }

    pub fn names_a_price(&self) -> bool {
        self.is_for_a_price() || has_word(&self.path, &OFFER_WORDS)
    }

    fn words(&self) -> impl Iterator<Item = &str> {
        let parts = [&self.host, &self.path].into_iter();
        let words = parts.flat_map(|part| part.split(|c: char| !c.is_ascii_alphabetic()));
        words.filter(|word| !word.is_empty())
    }
}

/// The names and first lines of the fields, as a browser writes them.
fn multipart_fields(body: &str) -> impl Iterator<Item = (Cow<'_, str>, Cow<'_, str>)> {
    body.split("form-data; name=\"").skip(1).filter_map(|part| {
        let (name, value) = part.split_once("\"\r\n\r\n")?;
        Some((name.into(), value.lines().next()?.into()))
    })
}

/// Whether the body is a GraphQL query about prices, or a batch with one.
pub fn queries_a_price(request: &Request) -> bool {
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

pub fn has_word(text: &str, words: &[&str]) -> bool {
    let text = text.to_ascii_lowercase();
    words.iter().any(|word| text.contains(word))
}
