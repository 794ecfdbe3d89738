//! `sandbox`: a practice API with paging, a rate limit and tokens that expire, a small site and
//! some shops.
//!
//! It keeps everything in memory and does not deduplicate, so a repeated write shows in `writes`.

mod records;
mod shops;
mod site;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use axum::Router;
use axum::extract::State;
use axum::http::{HeaderMap, Method, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use serde_json::{Value as Json, json};
use tokio::net::TcpListener;

use self::records::Records;
use self::site::Site;
pub use self::site::{FIRST_BUILD, PASSWORD};

pub const API_KEY: &str = "practice-key-0000";

struct Service {
    collections: HashMap<&'static str, Records>,
    site: Site,
    resets: u64,
    tokens: HashMap<String, Instant>,
    token_life: Duration,
    rate: u32,
    /// When the current second began, and the requests in it.
    second: (Instant, u32),
}

struct Request<'a> {
    method: &'a str,
    uri: &'a Uri,
    path: Vec<&'a str>,
    token: Option<&'a str>,
    if_match: Option<&'a str>,
    body: &'a Json,
}

type Reply = (StatusCode, Json);

pub async fn serve(listener: TcpListener, token_life: Duration, rate: u32) -> std::io::Result<()> {
    let service = Service {
        collections: collections(),
        site: Site::new(),
        resets: 0,
        tokens: HashMap::new(),
        token_life,
        rate,
        second: (Instant::now(), 0),
    };
    let routes = Router::new()
        .route("/catalogue.xlsx", get(shops::workbook))
        .route("/shops/{shop}/products/{product}", get(shops::page))
        .fallback(answer)
        .with_state(Arc::new(Mutex::new(service)));
    axum::serve(listener, routes).await
}

fn collections() -> HashMap<&'static str, Records> {
    [("listings", Records::listings()), ("requests", Records::requests())].into()
}

async fn answer(
    State(service): State<Arc<Mutex<Service>>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: String,
) -> Response {
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
    let request = Request {
        method: method.as_str(),
        uri: &uri,
        path: uri.path().trim_matches('/').split('/').collect(),
        token: header(header::AUTHORIZATION).and_then(|value| value.strip_prefix("Bearer ")),
        if_match: header(header::IF_MATCH),
        body: &serde_json::from_str(&body).unwrap_or_default(),
    };
    let mut service = service.lock().unwrap_or_else(PoisonError::into_inner);
    service.site.answer(&request).unwrap_or_else(|| respond(service.answer(&request)))
}

fn respond((status, json): Reply) -> Response {
    let etag = json.get("version").map(|version| [(header::ETAG, format!("\"{version}\""))]);
    let pause = (status == StatusCode::TOO_MANY_REQUESTS).then_some([(header::RETRY_AFTER, "1")]);
    (status, etag, pause, [(header::CONTENT_TYPE, "application/json")], json.to_string())
        .into_response()
}

impl Service {
    fn answer(&mut self, request: &Request) -> Reply {
        if self.second.0.elapsed() >= Duration::from_secs(1) {
            self.second = (Instant::now(), 0);
        }
        self.second.1 = self.second.1.saturating_add(1);
        self.tokens.retain(|_, issued| issued.elapsed() < self.token_life);
        let Request { method, uri, path, token, if_match, body } = request;
        let records = self.collections.get_mut(path.first().copied().unwrap_or_default());
        match (*method, path.as_slice(), records) {
            ("POST", ["reset"], _) => {
                self.collections = collections();
                self.site = Site::new();
                self.resets += 1;
                (StatusCode::OK, json!({ "resets": self.resets }))
            }
            ("GET", ["resets"], _) => (StatusCode::OK, json!({ "resets": self.resets })),
            _ if self.second.1 > self.rate => error(StatusCode::TOO_MANY_REQUESTS, "slow down"),
            ("POST", ["token"], _) if body["api_key"] == API_KEY => {
                let token = new_token();
                self.tokens.insert(token.clone(), Instant::now());
                let seconds = self.token_life.as_secs();
                (StatusCode::OK, json!({ "access_token": token, "expires_in": seconds }))
            }
            ("POST", ["token"], _) => error(StatusCode::UNAUTHORIZED, "wrong api_key"),
            (_, _, None) => error(StatusCode::NOT_FOUND, "try /, /token, /listings or /requests"),
            _ if token.is_none_or(|token| !self.tokens.contains_key(token)) => {
                error(StatusCode::UNAUTHORIZED, "the token is missing or has expired")
            }
            ("GET", [_], Some(records)) => records.page(uri),
            ("GET", [_, id], Some(records)) => records.get(id),
            ("POST" | "PATCH", [_, id], Some(records)) => records.update(id, *if_match, body),
            _ => error(StatusCode::METHOD_NOT_ALLOWED, "records can be listed, read and updated"),
        }
    }
}

fn new_token() -> String {
    format!("token-{:032x}", fastrand::u128(..))
}

fn error(status: StatusCode, why: &str) -> Reply {
    (status, json!({ "error": why }))
}
