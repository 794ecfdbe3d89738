//! Who may ask for what, and the headers that keep a browser from doing more than it should.
//!
//! A browser sends a cookie to every port of a host, so the cookie can only read. A change needs
//! the token itself, which the page keeps for its own origin and sends as a header.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::{self, HeaderName};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode};
use axum::middleware::Next;
use axum::response::Response;

use super::error::HttpError;
use crate::error::Error;

const LOCAL_NAMES: [&str; 3] = ["127.0.0.1", "localhost", "[::1]"];

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; frame-src 'self'; form-action 'self'; base-uri 'none'; \
    frame-ancestors 'none'";

const HEADERS: [(&str, &str); 7] = [
    ("content-security-policy", POLICY),
    ("cache-control", "no-store"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("x-dns-prefetch-control", "off"),
];

/// The secrets of one `serve`. They are in memory only, and end with it.
pub struct AccessTokens {
    pub token: String,
    cookie_name: String,
    cookie: String,
    /// For a scraper, which needs one that survives a restart.
    read_token: Option<String>,
}

impl AccessTokens {
    pub fn new(port: u16, read_token: Option<String>) -> Result<Self, Error> {
        let cookie_name = format!("counterfoil-{port}");
        Ok(Self { token: secret()?, cookie_name, cookie: secret()?, read_token })
    }

    fn admit(&self, request: &Request) -> Result<(), HttpError> {
        let (headers, path) = (request.headers(), request.uri().path());
        let forbid = |why: &str| Err(HttpError::new(StatusCode::FORBIDDEN, why));
        let Some(host) = text(headers, header::HOST).filter(|host| is_local(host)) else {
            return forbid("this server answers only as 127.0.0.1 or localhost");
        };
        if headers.get(header::ORIGIN).is_some_and(|origin| *origin != format!("http://{host}")) {
            return forbid("this server answers only its own page");
        }
        let bearer = text(headers, header::AUTHORIZATION).and_then(|it| it.strip_prefix("Bearer "));
        if bearer.is_some_and(|given| same(given, &self.token)) {
            return Ok(());
        }
        let may_read = path.starts_with("/assets/")
            || self.has_token_in_url(request)
            || self.has_cookie(headers)
            || bearer.zip(self.read_token.as_deref()).is_some_and(|(given, it)| same(given, it));
        if may_read && [Method::GET, Method::HEAD].contains(request.method()) {
            return Ok(());
        }
        let why = "open the link that `counterfoil serve` showed when it started; each start has a new one";
        Err(HttpError::new(StatusCode::UNAUTHORIZED, why))
    }

    fn has_token_in_url(&self, request: &Request) -> bool {
        let mut pairs = request.uri().query().unwrap_or_default().split('&');
        pairs.any(|pair| pair.strip_prefix("token=").is_some_and(|given| same(given, &self.token)))
    }

    fn has_cookie(&self, headers: &HeaderMap) -> bool {
        // Another program on this host may have set a cookie that is not ASCII.
        let lines = headers.get_all(header::COOKIE).iter();
        lines.map(|line| String::from_utf8_lossy(line.as_bytes())).any(|line| {
            let mut pairs = line.split(';').filter_map(|pair| pair.trim().split_once('='));
            pairs.any(|(name, value)| name == self.cookie_name && same(value, &self.cookie))
        })
    }
}

/// The middleware in front of every route.
pub async fn guard(
    State(access): State<Arc<AccessTokens>>,
    request: Request,
    next: Next,
) -> Response {
    let path = request.uri().path();
    let for_program = path.starts_with("/api/") || path == "/metrics";
    let admitted = access.admit(&request);
    let signs_in = admitted.is_ok() && access.has_token_in_url(&request);
    let mut response = match admitted {
        Ok(()) => HttpError::add_body(next.run(request).await, for_program),
        Err(error) => error.render_for(for_program),
    };
    let headers = response.headers_mut();
    for (name, value) in HEADERS {
        headers.entry(name).or_insert(HeaderValue::from_static(value));
    }
    let cookie =
        format!("{}={}; HttpOnly; SameSite=Lax; Path=/", access.cookie_name, access.cookie);
    if signs_in && let Ok(cookie) = cookie.parse() {
        headers.insert(header::SET_COOKIE, cookie);
    }
    response
}

fn text(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

/// The port may be any, as it is at the near end of an SSH tunnel.
fn is_local(host: &str) -> bool {
    let with_port = host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok());
    let name = with_port.map_or(host, |(name, _)| name);
    LOCAL_NAMES.iter().any(|local| local.eq_ignore_ascii_case(name))
}

fn secret() -> Result<String, Error> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(Error::failed)?;
    Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
}

/// BLAKE3's hashes compare in constant time.
fn same(given: &str, secret: &str) -> bool {
    blake3::hash(given.as_bytes()) == blake3::hash(secret.as_bytes())
}
