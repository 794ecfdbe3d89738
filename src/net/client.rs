//! The HTTP clients, and the parts of a reply that every caller reads in the same way.

use std::cmp::Reverse;
use std::error::Error;
use std::sync::OnceLock;
use std::time::{Duration, SystemTime};

use cookie_store::CookieStore;
use hyper_util::client::proxy::matcher::Matcher;
use percent_encoding::{CONTROLS, percent_encode};
use reqwest::{Client, Proxy, Response, header};
use url::Url;

use super::idle::{IdleBudget, IdlePool};
use super::private::{PublicResolver, is_private};
use super::reach::Access;
use crate::task::Constraints;

/// Whether a request may use a connection that an earlier one left open.
#[derive(Clone, Copy, PartialEq)]
pub enum Connection {
    /// If there are open files for it.
    Kept,
    /// A kept one that has gone stale fails in a way that cannot be told from a lost reply.
    Fresh,
}

/// Two clients, built when first needed, for the two kinds of [`Connection`].
#[derive(Default)]
struct Pair {
    kept: OnceLock<Result<Client, String>>,
    fresh: OnceLock<Result<Client, String>>,
}

/// The HTTP clients of a run, one for each kind of connection and address.
pub struct Clients {
    pub user_agent: String,
    proxy: Option<Url>,
    idle: IdlePool,
    proxies: Matcher,
    anywhere: Pair,
    /// These connect directly, and to no private address.
    public: Pair,
}

impl Clients {
    pub fn new(constraints: &Constraints) -> Self {
        let contact =
            constraints.contact.as_ref().map(|contact| format!(" ({contact})")).unwrap_or_default();
        let product = concat!(env!("CARGO_PKG_NAME"), "/", env!("CARGO_PKG_VERSION"));
        Self {
            user_agent: format!("{product}{contact}"),
            proxy: constraints.proxy.clone(),
            idle: IdlePool::new(IdleBudget::Ample),
            proxies: proxies(constraints.proxy.as_ref()),
            anywhere: Pair::default(),
            public: Pair::default(),
        }
    }

    pub fn with_idle_budget(self, budget: IdleBudget) -> Self {
        Self { idle: IdlePool::new(budget), ..self }
    }

    /// Keeps its connections, so it is for the few servers that a task itself names.
    pub fn reading(&self) -> Result<&Client, String> {
        self.client(Connection::Kept, Access::Any)
    }

    pub fn writing(&self) -> Result<&Client, String> {
        self.client(Connection::Fresh, Access::Any)
    }

    /// The client for a request that has been admitted with this `access`.
    pub fn to(&self, url: &Url, wanted: Connection, access: Access) -> Result<&Client, String> {
        let is_kept = wanted == Connection::Kept && self.idle.admit(url);
        let connection = if is_kept { Connection::Kept } else { Connection::Fresh };
        // The proxy's own address may well be private.
        if !access.allows_private() && self.is_proxied(url) {
            return self.client(connection, Access::Any);
        }
        self.client(connection, access)
    }

    pub(super) fn is_proxied(&self, url: &Url) -> bool {
        let origin = url.origin().ascii_serialization().parse();
        origin.is_ok_and(|origin| self.proxies.intercept(&origin).is_some())
    }

    fn client(&self, connection: Connection, access: Access) -> Result<&Client, String> {
        let pair = if access.allows_private() { &self.anywhere } else { &self.public };
        let client = match connection {
            Connection::Kept => {
                pair.kept.get_or_init(|| self.build(self.idle.max_per_origin(), access))
            }
            Connection::Fresh => pair.fresh.get_or_init(|| self.build(0, access)),
        };
        client.as_ref().map_err(Clone::clone)
    }

    fn build(&self, kept_connections: usize, access: Access) -> Result<Client, String> {
        // Redirects and repeats are the runner's to decide.
        let mut builder = Client::builder()
            .user_agent(&self.user_agent)
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            .pool_max_idle_per_host(kept_connections)
            .pool_idle_timeout(Duration::from_secs(4));
        if !access.allows_private() {
            builder = builder.no_proxy().dns_resolver(PublicResolver);
        } else if let Some(proxy) = &self.proxy {
            builder = builder.proxy(Proxy::all(proxy.clone()).map_err(|error| describe(&error))?);
        }
        builder.build().map_err(|error| describe(&error))
    }
}

/// Which requests go through a proxy: all if one is given, or else as the environment says.
pub fn proxies(given: Option<&Url>) -> Matcher {
    match given {
        Some(proxy) => Matcher::builder().all(proxy.as_str()).build(),
        None => Matcher::from_system(),
    }
}

/// Whether the reply is known to have come from a public address. A proxy hides that.
pub fn is_from_public(response: &Response) -> bool {
    response.remote_addr().is_some_and(|address| !is_private(address.ip()))
}

/// The innermost cause, which is the one that says what happened.
pub fn describe(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}

/// The body after decompression, up to `limit` bytes, and whether that was all of it.
pub async fn read_body(mut response: Response, limit: usize) -> reqwest::Result<(Vec<u8>, bool)> {
    // The declared length cannot be trusted.
    let mut body = Vec::with_capacity(response.content_length().unwrap_or(0).min(1 << 20) as usize);
    while let Some(chunk) = response.chunk().await? {
        body.extend_from_slice(&chunk);
        if body.len() > limit {
            body.truncate(limit);
            return Ok((body, false));
        }
    }
    Ok((body, true))
}

pub fn redirect_target(response: &Response) -> Option<Url> {
    let location = response.headers().get(header::LOCATION)?;
    // The server expects its own bytes back, whichever encoding they are in.
    let location = percent_encode(location.as_bytes(), CONTROLS).to_string();
    let target = response.url().join(&location).ok()?;
    let redirects = matches!(response.status().as_u16(), 301 | 302 | 303 | 307 | 308);
    (redirects && matches!(target.scheme(), "http" | "https")).then_some(target)
}

/// The names and values to send. RFC 6265 sends all of one name, those with longer paths first.
pub fn cookies_for(jar: &CookieStore, url: &Url) -> Vec<(String, String)> {
    let mut cookies = jar.matches(url);
    cookies.sort_by_key(|cookie| (Reverse(cookie.path.len()), cookie.name()));
    cookies.iter().map(|cookie| (cookie.name().to_owned(), cookie.value().to_owned())).collect()
}

pub fn retry_after_header(response: &Response) -> Option<&str> {
    response.headers().get(header::RETRY_AFTER)?.to_str().ok()
}

/// `Retry-After`, as seconds or as a date.
pub fn retry_after(text: &str) -> Option<Duration> {
    let date = || httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).ok();
    text.trim().parse().ok().map(Duration::from_secs).or_else(date)
}
