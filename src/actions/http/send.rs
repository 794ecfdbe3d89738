//! Sends a request and follows its redirects, each of which is admitted like the first.

use std::mem;
use std::sync::Arc;
use std::time::Duration;

use reqwest::header::{CONTENT_LENGTH, COOKIE, SET_COOKIE};
use reqwest::{Method, Response, StatusCode};
use tokio::time::Instant;
use url::Url;

use super::Admission;
use super::reply::{Exchange, refine_for_write};
use super::request::HttpRequest;
use crate::actions::login::Credentials;
use crate::actions::{ActionContext, ActionOutcome};
use crate::engine::{Blob, EvidenceKind, Fault, FaultKind, Reason, SessionPart};
use crate::net::{
    Access, AdmitError, Connection, HostFailure, Moved, RequestPolicy, cookies_for, describe,
    is_from_public, read_body, redirect_target, refusal, retry_after_header,
};
use crate::scheduler::HostPermit;
use crate::task::ActionSpec;
use crate::time::format_duration;

const MAX_REDIRECTS: usize = 10;
const MAX_REPLY_BYTES: usize = 32 << 20;

pub async fn perform(
    admission: Admission,
    fetches: bool,
    context: &mut ActionContext<'_>,
) -> ActionOutcome {
    let Admission { mut request, permit, access, credentials } = admission;
    if let Some(key) = &context.idempotency_key {
        request.default_header("idempotency-key", &format!("\"{key}\""));
    }
    if context.stage.max_age.is_some() {
        request.default_header("cache-control", "no-cache");
    }
    let credentials = credentials.map(|credentials| credentials.freshest(context.env));
    let is_apart = matches!(&context.stage.action, ActionSpec::Http(http) if !http.cookies);
    let set_aside = is_apart.then(|| mem::take(&mut context.session.cookies));
    let mut chain = RedirectChain {
        time_left: context.timeout(),
        context,
        credentials,
        access,
        redirects: Vec::new(),
        set_cookies: false,
    };
    let outcome =
        chain.follow(request, permit, fetches).await.unwrap_or_else(|error| chain.failed(error));
    if let Some(cookies) = set_aside {
        chain.context.session.cookies = cookies;
        return outcome;
    }
    ActionOutcome { session: chain.set_cookies.then_some(SessionPart::Cookies), ..outcome }
}

struct RedirectChain<'a, 'b> {
    context: &'a mut ActionContext<'b>,
    /// Dropped at the first redirect to another origin.
    credentials: Option<Arc<Credentials>>,
    /// The addresses that the next request may go to.
    access: Access,
    /// Waiting for a permit does not use this up.
    time_left: Duration,
    redirects: Vec<String>,
    set_cookies: bool,
}

impl RedirectChain<'_, '_> {
    async fn follow(
        &mut self,
        mut request: HttpRequest,
        mut permit: HostPermit,
        fetches: bool,
    ) -> Result<ActionOutcome, AdmitError> {
        let env = self.context.env;
        loop {
            let since = permit.start();
            let response = self.send(&request, since).await?;
            let status = response.status().as_u16();
            let retry_after = retry_after_header(&response);
            let host_failure = env.network.note_reply(&request.url, status, retry_after, since);
            if let Some(credentials) = &self.credentials {
                credentials.note_reply(env, &request.url, status)?;
            }
            let expected = self.context.stage.expect.contains(&status.into());
            let (kind, target) = match redirect_target(&response).filter(|_| !expected) {
                Some(target) => {
                    if let Some(outcome) = self.moved_write(&request, &response, &target) {
                        return Ok(outcome);
                    }
                    let kind = response.status();
                    drop(response);
                    (kind, target)
                }
                None => {
                    let exchange = Exchange::new(&request, &self.redirects, &response, &env.task);
                    let body = self.read_body(&request.url, response, since).await?;
                    let is_page = fetches && self.context.feeds_product_reader();
                    match is_page.then(|| exchange.refresh_target(&body)).flatten() {
                        Some(target) => (StatusCode::SEE_OTHER, target),
                        None => {
                            let mut outcome = self.outcome(&request.url, exchange, body, since);
                            if !expected {
                                outcome.host_failure = outcome.host_failure.or(host_failure);
                            }
                            return Ok(outcome);
                        }
                    }
                }
            };
            self.time_left = self.time_left.saturating_sub(since.elapsed());
            self.redirect(&mut request, kind, target)?;
            drop(permit);
            self.access = self.context.access(&request.url).await;
            let crawls = fetches && self.context.crawls(&request.url);
            let policy = RequestPolicy { crawls, under_way: true, access: self.access };
            permit = env.network.admit(&request.url, policy, self.context.slot).await?;
        }
    }

    async fn read_body(
        &mut self,
        url: &Url,
        response: Response,
        since: Instant,
    ) -> Result<Vec<u8>, AdmitError> {
        let body = read_body(response, MAX_REPLY_BYTES).await;
        let (body, whole) = body.map_err(|error| self.transport_error(url, &error, since))?;
        if !whole {
            let detail = format!("The reply from {url} is over the limit of 32 MiB.");
            return Err(violation("reply too large", detail));
        }
        Ok(body)
    }

    fn outcome(
        &mut self,
        url: &Url,
        exchange: Exchange,
        body: Vec<u8>,
        since: Instant,
    ) -> ActionOutcome {
        let status = exchange.status;
        let expected = self.context.stage.expect.contains(&status.into());
        let body = self.context.redactable(body, |body| exchange.decode(body));
        let stale = self.context.stage.max_age.and_then(|max_age| exchange.staleness(max_age));
        let mut outcome = exchange.outcome(body, expected, self.context.feeds_product_reader());
        outcome.fault = outcome.fault.or(stale);
        if self.context.stage.writes()
            && let Some(fault) = &mut outcome.fault
        {
            refine_for_write(fault, status);
            outcome.host_failure = (status == 409 && self.context.stage.read_back.is_none())
                .then(|| self.context.env.network.still_in_progress(url, since));
        }
        outcome
    }

    /// The outcome of a write whose redirect would turn it into a GET without its being made.
    fn moved_write(
        &self,
        request: &HttpRequest,
        response: &Response,
        to: &Url,
    ) -> Option<ActionOutcome> {
        if !self.context.stage.writes() {
            return None;
        }
        let status = response.status().as_u16();
        let from = &request.url;
        let (kind, meaning) = match Moved::of(request.method.as_str(), status, from, to)? {
            Moved::Certainly => (
                FaultKind::Halted(Reason::Constraint),
                "The address has moved, so the write made nothing. If the new address is right, \
                 put it in the task.",
            ),
            Moved::Possibly => (
                FaultKind::Permanent(Reason::Unclear),
                "Either the write was made, or the address has moved and it made nothing.",
            ),
        };
        let detail = format!("{from} answered {status}, with a redirect to {to}. {meaning}");
        let exchange = Exchange::new(request, &self.redirects, response, &self.context.env.task);
        Some(ActionOutcome {
            claim: Some(false),
            blobs: vec![Blob::json(EvidenceKind::Exchange, &exchange)],
            ..Fault::new(kind, "write redirected", detail).into()
        })
    }

    fn redirect(
        &mut self,
        request: &mut HttpRequest,
        status: StatusCode,
        mut target: Url,
    ) -> Result<(), AdmitError> {
        self.redirects.push(request.url.to_string());
        if self.redirects.len() > MAX_REDIRECTS {
            let first = &self.redirects[0];
            let detail =
                format!("{first} leads through more than the limit of {MAX_REDIRECTS} redirects.");
            return Err(violation("too many redirects", detail));
        }
        let changes_origin = target.origin() != request.url.origin();
        // RFC 9110 keeps the fragment, which may name a variant.
        if target.fragment().is_none() {
            target.set_fragment(request.url.fragment());
        }
        request.redirect(status, target);
        if changes_origin {
            self.credentials = None;
        }
        if changes_origin && request.parts().any(|part| self.context.holds_secret(part)) {
            let detail = format!(
                "The reply redirects to {}, another origin, and the request holds a secret.",
                request.url
            );
            return Err(violation("secret redirected", detail));
        }
        Ok(())
    }

    async fn send(
        &mut self,
        request: &HttpRequest,
        since: Instant,
    ) -> Result<Response, AdmitError> {
        let clients = &self.context.env.network.clients;
        let connection =
            if self.context.stage.writes() { Connection::Fresh } else { Connection::Kept };
        let client = clients.to(&request.url, connection, self.access);
        let client = client.map_err(|cause| Fault::new(FaultKind::NotSent, "no client", cause))?;
        let mut builder =
            client.request(request.method.clone(), request.url.clone()).timeout(self.time_left);
        let mut cookies = self.cookies_for(&request.url);
        let rules = self.context.env.task.constraints.rules_for(&request.url);
        let for_host = rules.map_or(&[][..], |rules| &rules.headers);
        let supplied = self.credentials.iter().flat_map(|credentials| &credentials.headers);
        let supplied =
            supplied.filter(|(name, _)| request.headers.iter().all(|(own, _)| own != name));
        let general = request.headers.iter().chain(supplied);
        let general = general.filter(|(name, _)| for_host.iter().all(|(own, _)| own != name));
        for (name, value) in general.chain(for_host) {
            if name == COOKIE.as_str() {
                cookies.push(value.clone());
            } else {
                builder = builder.header(name, value.as_bytes());
            }
        }
        if !cookies.is_empty() {
            builder = builder.header(COOKIE, cookies.join("; ").as_bytes());
        }
        if let Some(body) = &request.body {
            builder = builder.body(body.clone());
        } else if needs_empty_length(request) {
            builder = builder.header(CONTENT_LENGTH, 0);
        }
        let response = builder
            .send()
            .await
            .map_err(|error| self.transport_error(&request.url, &error, since))?;
        self.context.session.visited.note(&request.url, is_from_public(&response));
        for cookie in response.headers().get_all(SET_COOKIE).iter() {
            let Ok(cookie) = str::from_utf8(cookie.as_bytes()) else { continue };
            self.set_cookies |= self.context.session.cookies.parse(cookie, &request.url).is_ok();
        }
        Ok(response)
    }

    /// The item's own cookies, the session's and the host's. Later ones replace those of one name.
    fn cookies_for(&self, url: &Url) -> Vec<String> {
        let session = self.credentials.iter().flat_map(|it| it.cookies_for(url)).collect();
        let rules = self.context.env.task.constraints.rules_for(url);
        let mut cookies = cookies_for(&self.context.session.cookies, url);
        for given in [session, rules.map(|rules| rules.cookies.clone()).unwrap_or_default()] {
            cookies.retain(|(name, _)| given.iter().all(|(other, _): &(String, _)| other != name));
            cookies.extend(given);
        }
        cookies.into_iter().map(|(name, value)| format!("{name}={value}")).collect()
    }

    fn transport_error(&self, url: &Url, error: &reqwest::Error, since: Instant) -> AdmitError {
        if let Some(fault) = refusal(url, error) {
            return fault.into();
        }
        let fault = if error.is_connect() {
            let detail = format!("Could not connect to {url}: {}", describe(error));
            Fault::new(FaultKind::NotSent, "no connection", detail)
        } else if error.is_timeout() {
            let limit = format_duration(self.context.timeout());
            let detail = format!("{url} did not answer in full within the timeout of {limit}.");
            Fault::new(FaultKind::ActionError, "timeout", detail)
        } else {
            let detail = format!("The reply from {url} broke off: {}", describe(error));
            Fault::new(FaultKind::ActionError, "broken reply", detail)
        };
        AdmitError::Fault(fault, Some(HostFailure::of(url, error, since)))
    }

    /// After a redirect, the first request has been sent whatever became of the next.
    fn failed(&self, error: AdmitError) -> ActionOutcome {
        let (mut fault, host_failure) = match error {
            AdmitError::Fault(fault, host_failure) => (fault, host_failure),
            AdmitError::Postponed | AdmitError::Broken(_) => {
                let detail = "The reply redirects to a host that is down.";
                (Fault::new(FaultKind::ActionError, "no connection", detail), None)
            }
        };
        if !self.redirects.is_empty() {
            fault.kind = match fault.kind {
                FaultKind::NotSent => FaultKind::ActionError,
                FaultKind::Halted(reason) => FaultKind::Permanent(reason),
                kind => kind,
            };
        }
        ActionOutcome { host_failure, ..fault.into() }
    }
}

/// RFC 9110 asks for a length where the method expects a body, and many servers insist on it.
fn needs_empty_length(request: &HttpRequest) -> bool {
    let expects_body = matches!(request.method, Method::POST | Method::PUT | Method::PATCH);
    expects_body && request.headers.iter().all(|(name, _)| name != CONTENT_LENGTH.as_str())
}

fn violation(label: &str, detail: String) -> AdmitError {
    Fault::new(FaultKind::Permanent(Reason::Constraint), label, detail).into()
}
