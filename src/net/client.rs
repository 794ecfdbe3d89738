//! The HTTP clients, and the parts of a reply that every caller reads in the same way.

use std::error::Error;
use std::sync::OnceLock;
use std::time::{Duration, SystemTime};

use reqwest::{Client, Proxy, Response, header};
use url::Url;

use super::idle::{IdlePlaces, IdleRoom};
use crate::spec::Constraints;

pub struct Clients {
    pub user_agent: String,
    proxy: Option<Url>,
    idle: IdlePlaces,
    reading: OnceLock<Result<Client, String>>,
    writing: OnceLock<Result<Client, String>>,
}

impl Clients {
    pub fn new(constraints: &Constraints) -> Self {
        let contact =
            constraints.contact.as_ref().map(|contact| format!(" ({contact})")).unwrap_or_default();
        Self {
            user_agent: format!(
                "{}/{}{contact}",
                env!("CARGO_PKG_NAME"),
                env!("CARGO_PKG_VERSION")
            ),
            proxy: constraints.proxy.clone(),
            idle: IdlePlaces::new(IdleRoom::Ample),
            reading: OnceLock::new(),
            writing: OnceLock::new(),
        }
    }

    pub fn keeping_connections(self, room: IdleRoom) -> Self {
        Self { idle: IdlePlaces::new(room), ..self }
    }

    /// Keeps its connections, so it is for the few servers that a task itself names.
    pub fn reading(&self) -> Result<&Client, String> {
        let build = || self.build(self.idle.for_each_origin());
        self.reading.get_or_init(build).as_ref().map_err(Clone::clone)
    }

    /// Keeps the connection only if there are files for it.
    pub fn reading_from(&self, url: &Url) -> Result<&Client, String> {
        if self.idle.admit(url) { self.reading() } else { self.writing() }
    }

    /// Connects afresh each time: a kept connection that has gone stale fails in a way that
    /// cannot be told from a lost reply.
    pub fn writing(&self) -> Result<&Client, String> {
        self.writing.get_or_init(|| self.build(0)).as_ref().map_err(Clone::clone)
    }

    fn build(&self, kept_connections: usize) -> Result<Client, String> {
        // Redirects and repeats are the runner's to decide.
        let mut builder = Client::builder()
            .user_agent(&self.user_agent)
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            .pool_max_idle_per_host(kept_connections)
            .pool_idle_timeout(Duration::from_secs(4));
        if let Some(proxy) = &self.proxy {
            builder = builder.proxy(Proxy::all(proxy.clone()).map_err(|error| describe(&error))?);
        }
        builder.build().map_err(|error| describe(&error))
    }
}

/// The innermost cause, which is the one that says what happened.
pub fn describe(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}

/// The body after decompression, up to `limit` bytes, and whether that was all of it.
pub async fn read_body(mut response: Response, limit: usize) -> reqwest::Result<(Vec<u8>, bool)> {
    // The length is only the server's word.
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
    let target = response.url().join(&String::from_utf8_lossy(location.as_bytes())).ok()?;
    let redirects = matches!(response.status().as_u16(), 301 | 302 | 303 | 307 | 308);
    (redirects && matches!(target.scheme(), "http" | "https")).then_some(target)
}

/// `Retry-After`, as seconds or as a date.
pub fn retry_after(text: &str) -> Option<Duration> {
    let date = || httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).ok();
    text.trim().parse().ok().map(Duration::from_secs).or_else(date)
}
