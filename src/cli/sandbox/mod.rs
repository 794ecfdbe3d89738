//! `sandbox`: a practice API with paging, a rate limit and tokens that expire.
//!
//! It keeps everything in memory and does not deduplicate, so a repeated write shows in `writes`.

mod records;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use axum::Router;
use axum::extract::State;
use axum::http::{HeaderMap, Method, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use serde_json::{Value as Json, json};
use tokio::net::TcpListener;

use self::records::Records;
use super::{Exit, Failure, console};
use crate::Error;

const API_KEY: &str = "practice-key-0000";

struct Service {
    collections: HashMap<&'static str, Records>,
    tokens: HashMap<String, Instant>,
    token_life: Duration,
    rate: u32,
    /// When the present second began, and the requests in it.
    second: (Instant, u32),
}

type Reply = (StatusCode, Json);

pub async fn serve(port: u16, token_life: Duration, rate: u32) -> Result<Exit, Failure> {
    let listener = TcpListener::bind(("127.0.0.1", port)).await;
    let listener = listener.map_err(|cause| {
        Error::Usage(format!("cannot listen on port {port}: {cause}; choose another with --port"))
    })?;
    let api = format!("http://{}", listener.local_addr()?);
    console::print(&format!(
        "The sandbox is at {api}, until Ctrl-C. In another terminal:\n  \
         export API_KEY={API_KEY}\n  \
         counterfoil run intake --var api={api}\n  \
         printf 'sku,price\\nSKU-001,19.90\\nSKU-002,24.50\\n' | counterfoil run reprice --input - --var api={api}"
    ))?;
    let collections = [("listings", Records::listings()), ("requests", Records::requests())].into();
    let service = Service {
        collections,
        tokens: HashMap::new(),
        token_life,
        rate,
        second: (Instant::now(), 0),
    };
    axum::serve(listener, Router::new().fallback(answer).with_state(Arc::new(Mutex::new(service))))
        .await?;
    Ok(Exit::Success)
}

async fn answer(
    State(service): State<Arc<Mutex<Service>>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: String,
) -> Response {
    let body = serde_json::from_str(&body).unwrap_or_default();
    let (status, json) = service
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .answer(&method, &uri, &headers, &body);
    let etag = json.get("version").map(|version| [(header::ETAG, format!("\"{version}\""))]);
    let pause = (status == StatusCode::TOO_MANY_REQUESTS).then_some([(header::RETRY_AFTER, "1")]);
    (status, etag, pause, [(header::CONTENT_TYPE, "application/json")], json.to_string())
        .into_response()
}

impl Service {
    fn answer(&mut self, method: &Method, uri: &Uri, headers: &HeaderMap, body: &Json) -> Reply {
        if self.second.0.elapsed() >= Duration::from_secs(1) {
            self.second = (Instant::now(), 0);
        }
        self.second.1 = self.second.1.saturating_add(1);
        self.tokens.retain(|_, issued| issued.elapsed() < self.token_life);
        let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
        let token = header(header::AUTHORIZATION).and_then(|value| value.strip_prefix("Bearer "));
        let path: Vec<&str> = uri.path().trim_matches('/').split('/').collect();
        let records = self.collections.get_mut(path.first().copied().unwrap_or_default());
        match (method.as_str(), path.as_slice(), records) {
            _ if self.second.1 > self.rate => refusal(StatusCode::TOO_MANY_REQUESTS, "slow down"),
            ("POST", ["token"], _) if body["api_key"] == API_KEY => {
                let token = format!("token-{:032x}", fastrand::u128(..));
                self.tokens.insert(token.clone(), Instant::now());
                (
                    StatusCode::OK,
                    json!({ "access_token": token, "expires_in": self.token_life.as_secs() }),
                )
            }
            ("POST", ["token"], _) => refusal(StatusCode::UNAUTHORIZED, "wrong api_key"),
            (_, _, None) => refusal(StatusCode::NOT_FOUND, "try /token, /listings or /requests"),
            _ if token.is_none_or(|token| !self.tokens.contains_key(token)) => {
                refusal(StatusCode::UNAUTHORIZED, "the token is missing or has expired")
            }
            ("GET", [_], Some(records)) => records.page(uri),
            ("GET", [_, id], Some(records)) => records.get(id),
            ("POST" | "PATCH", [_, id], Some(records)) => {
                records.update(id, header(header::IF_MATCH), body)
            }
            _ => refusal(StatusCode::METHOD_NOT_ALLOWED, "records can be listed, read and updated"),
        }
    }
}

fn refusal(status: StatusCode, why: &str) -> Reply {
    (status, json!({ "error": why }))
}
