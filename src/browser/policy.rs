//! What a page may send, and where.

use std::sync::Arc;

use serde::Serialize;
use url::Url;

use super::target::Target;
use crate::net::Barred;

/// Says whether a URL is allowed.
pub type UrlTest = Arc<dyn Fn(&Url) -> bool + Send + Sync>;

/// Gives the names and values of the headers for a URL.
pub type HeadersFor = Arc<dyn Fn(&Url) -> Vec<(String, String)> + Send + Sync>;

/// What a page may send, and where.
///
/// `domains` and `assets` are asked about `http` and `https` URLs only, often with no path.
#[derive(Clone)]
pub struct Policy {
    /// Where a page may go, and in [`Mode::Write`] write.
    pub domains: UrlTest,
    /// Where else it may fetch scripts, styles, images and data from.
    pub assets: UrlTest,
    /// The endpoints within `domains` at which a POST only reads.
    pub read_posts: UrlTest,
    /// Elements that are never activated.
    pub forbid: Vec<Target>,
    /// The headers that replace a request's own, by where it goes.
    pub headers: HeadersFor,
    /// Whether a connection within `domains` serves only one request. Chromium repeats any request,
    /// with no event to show it, if a connection that had been open before ends with no reply.
    pub closes_connections: bool,
}

/// Whether a page may only read, or may write too.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    #[default]
    Read,
    Write,
}

/// A request that was not sent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Blocked {
    pub url: String,
    pub method: String,
    pub why: String,
}

/// What a request is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Purpose {
    Navigation,
    /// A navigation that is a form's, or cannot be told from one.
    Form,
    /// A beacon, a ping or a report.
    Beacon,
    /// The question that the browser asks before some reads from another origin.
    Preflight,
    Resource,
}

/// Why a request was not sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum BlockReason {
    #[error("it is outside the allowed domains")]
    Outside,
    #[error("an asset host may only be read from")]
    AssetHost,
    #[error("an asset host may not have a private address")]
    PrivateAsset,
    #[error(transparent)]
    Barred(Barred),
    #[error("a read stage submits no form")]
    Form,
    #[error("a read stage sends no write")]
    Write,
    #[error("a read stage opens no socket")]
    Socket,
}

impl Policy {
    pub(super) fn judge(
        &self,
        mode: Mode,
        method: &str,
        url: &Url,
        purpose: Purpose,
    ) -> Result<(), BlockReason> {
        if !matches!(url.scheme(), "http" | "https") {
            return Err(BlockReason::Outside);
        }
        if !(self.domains)(url) {
            return match (purpose, method) {
                _ if !(self.assets)(url) => Err(BlockReason::Outside),
                (Purpose::Navigation | Purpose::Form, _) => Err(BlockReason::Outside),
                (Purpose::Resource, "GET" | "HEAD") | (Purpose::Preflight, _) => Ok(()),
                _ => Err(BlockReason::AssetHost),
            };
        }
        match (purpose, method) {
            _ if mode == Mode::Write => Ok(()),
            (Purpose::Beacon, _) => Err(BlockReason::Write),
            (_, "POST") if (self.read_posts)(url) => Ok(()),
            (Purpose::Form, _) => Err(BlockReason::Form),
            (_, "GET" | "HEAD" | "OPTIONS") => Ok(()),
            _ => Err(BlockReason::Write),
        }
    }

    pub(super) fn judge_socket(&self, mode: Mode, url: &Url) -> Result<(), BlockReason> {
        match mode {
            _ if !(self.domains)(url) => Err(BlockReason::Outside),
            Mode::Read => Err(BlockReason::Socket),
            Mode::Write => Ok(()),
        }
    }
}
