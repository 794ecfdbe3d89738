//! A reply as evidence, and as the result that expressions see.

use std::collections::BTreeMap;
use std::time::Duration;

use reqwest::header::SET_COOKIE;
use reqwest::{Response, StatusCode};
use serde::{Deserialize, Serialize};
use url::{Position, Url};

use super::request::HttpRequest;
use crate::actions::{ActionOutcome, find, product_fault, redact};
use crate::credentials;
use crate::engine::{Blob, EvidenceKind, Fault, FaultKind, Reason};
use crate::expr::{LOSSY_TEXT, UNDECODABLE};
use crate::html::{self, Decoded};
use crate::product;
use crate::task::Task;
use crate::time;
use crate::value::{Value, json};

/// Pages longer than this are not looked at for a bot check.
const MAX_BLOCK_PAGE_BYTES: usize = 256 << 10;

/// A reply's status and headers. Kept apart from the body, so that an unchanged page is stored once.
#[derive(Serialize, Deserialize)]
pub struct Exchange {
    method: String,
    url: String,
    pub status: u16,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    redirected_from: Vec<String>,
    headers: BTreeMap<String, String>,
}

impl Exchange {
    pub fn new(
        request: &HttpRequest,
        redirects: &[String],
        response: &Response,
        task: &Task,
    ) -> Self {
        let mut headers: BTreeMap<String, String> = BTreeMap::new();
        for (name, value) in response.headers() {
            let mut value = String::from_utf8_lossy(value.as_bytes());
            let is_unread_credential = credentials::is_distinct_credential(name.as_str(), &value)
                && !task.mentions(name.as_str());
            if name == SET_COOKIE || is_unread_credential {
                value = redact::NOT_STORED.into();
            }
            let joined = headers.entry(name.to_string()).and_modify(|values| values.push_str(", "));
            joined.or_default().push_str(&value);
        }
        Self {
            method: request.method.to_string(),
            url: request.url.to_string(),
            status: response.status().as_u16(),
            redirected_from: redirects.to_vec(),
            headers,
        }
    }

    /// The fault of a reply that a cache has held for longer than `max_age`.
    pub fn staleness(&self, max_age: Duration) -> Option<Fault> {
        let age: u64 = self.headers.get("age")?.trim().parse().ok()?;
        // The header is in whole seconds, and may have been rounded up.
        (age > max_age.as_secs().saturating_add(1)).then(|| {
            let detail = format!(
                "{} came from a cache and is {age} seconds old, which is more than `settle` allows.",
                self.url
            );
            Fault::new(FaultKind::ActionError, "cached reply", detail)
        })
    }

    pub fn outcome(self, body: Vec<u8>, expected: bool, wants_product: bool) -> ActionOutcome {
        let text =
            || if body.len() > MAX_BLOCK_PAGE_BYTES { String::new() } else { self.decode(&body) };
        let mut fault = if expected { None } else { status_fault(&self.url, self.status, text) };
        // A redirect to a login is named as that, before a check calls it another page.
        if fault.is_none() && wants_product && !self.redirected_from.is_empty() {
            fault = block_page_fault(&self.url, &text());
        }
        let claim = Some((200..300).contains(&self.status));
        let exchange = Blob::json(EvidenceKind::Exchange, &self);
        let blobs = vec![exchange, Blob::new(EvidenceKind::Response, body)];
        ActionOutcome { claim, blobs, fault, ..ActionOutcome::default() }
    }

    pub fn decode(&self, body: &[u8]) -> String {
        html::decode(body, self.content_type()).text.into_owned()
    }

    /// Where a page sends a browser at once, by a `Refresh` header or a `meta` tag.
    pub fn refresh_target(&self, body: &[u8]) -> Option<Url> {
        let url = Url::parse(&self.url).ok().filter(|_| self.status == 200)?;
        let header = self.headers.get("refresh").and_then(|it| html::refresh_target(it, &url));
        let target = header.or_else(|| html::meta_refresh(body, self.content_type(), &url))?;
        (target[..Position::AfterQuery] != url[..Position::AfterQuery]).then_some(target)
    }

    fn content_type(&self) -> Option<&str> {
        self.headers.get("content-type").map(String::as_str)
    }

    /// Whether the body is declared to be no text, so that invalid bytes are to be expected.
    fn is_binary(&self) -> bool {
        const BINARY: &str = "image/ audio/ video/ font/ \
                              application/pdf application/zip application/gzip application/wasm";
        let content_type = self.content_type().unwrap_or_default().to_ascii_lowercase();
        BINARY.split(' ').any(|start| content_type.starts_with(start))
            && !content_type.contains("+xml")
    }
}

/// What is wrong with a status outside 2xx.
pub fn status_fault(url: &str, status: u16, html: impl Fn() -> String) -> Option<Fault> {
    let (kind, advice) = match status {
        200..300 => return None,
        404 | 410 => (
            FaultKind::Permanent(Reason::Gone),
            " It seems to be gone: check the address, or take it off the list.",
        ),
        451 => (FaultKind::Permanent(Reason::Blocked), ""),
        401 | 403 if block_page_fault(url, &html()).is_some() => (
            FaultKind::Permanent(Reason::Blocked),
            " It shows a login or a bot check: open it in your own browser.",
        ),
        _ => (FaultKind::ActionError, ""),
    };
    let name = StatusCode::from_u16(status).ok().and_then(|status| status.canonical_reason());
    let name = name.map(|name| format!(" ({name})")).unwrap_or_default();
    let detail = format!("{url} answered {status}{name}.{advice}");
    Some(Fault::new(kind, format!("HTTP {status}"), detail))
}

/// The fault of a page that is a login or a bot check.
pub fn block_page_fault(url: &str, html: &str) -> Option<Fault> {
    let wall = product_fault(&product::block_page(html, &Url::parse(url).ok()?, time::today())?);
    Some(Fault { kind: FaultKind::Permanent(Reason::Blocked), ..wall })
}

/// What a status means for a write, by RFC 9110 and the draft on idempotency keys.
pub fn refine_for_write(fault: &mut Fault, status: u16) {
    let (kind, advice) = match status {
        412 => (FaultKind::Declined, " Somebody else changed the record after it was read."),
        422 => (
            FaultKind::Permanent(Reason::Conflict),
            " It refuses this content, or has seen this idempotency key with other content.",
        ),
        // The same write is still in progress, or a gateway gave up on a write that may yet land.
        408 | 409 | 502 | 504 | 520..=524 => (FaultKind::InDoubt, ""),
        _ => return,
    };
    fault.kind = kind;
    fault.detail.push_str(advice);
}

pub fn result(blobs: &[Blob]) -> Option<Value> {
    result_with(blobs, |text| Some(json::read(text)))
}

/// The field `json` is left out, and is not null, so that it cannot be taken for an answer.
pub fn result_without_json(blobs: &[Blob]) -> Option<Value> {
    result_with(blobs, |_| None)
}

/// Text with invalid bytes is withheld from expressions: a check could pass on the garbled words.
fn result_with(blobs: &[Blob], read_json: fn(&str) -> Option<Value>) -> Option<Value> {
    let exchange: Exchange = find(blobs, EvidenceKind::Exchange)?.read_json()?;
    let body = &find(blobs, EvidenceKind::Response)?.bytes;
    let Decoded { text, mut malformed } = html::decode(body, exchange.content_type());
    // A reply with a secret in it is stored as it was decoded, after a byte order mark.
    if body.starts_with("\u{feff}".as_bytes()) && text.contains(char::REPLACEMENT_CHARACTER) {
        malformed = Some("text");
    }
    let content = match malformed {
        Some(encoding) if !exchange.is_binary() => {
            let cause = format!("the reply has bytes that are not valid {encoding}");
            [Some((UNDECODABLE, cause.into())), Some((LOSSY_TEXT, Value::from(&*text)))]
        }
        _ => [read_json(&text).map(|json| ("json", json)), Some(("text", Value::from(&*text)))],
    };
    let headers = exchange.headers.into_iter().map(|(name, value)| (name, value.into()));
    let about = [
        ("status", Value::Int(exchange.status.into())),
        ("url", exchange.url.into()),
        ("via", exchange.redirected_from.into()),
        ("headers", Value::map(headers)),
    ];
    Some(Value::map(about.into_iter().chain(content.into_iter().flatten())))
}
