//! Sends a request and follows its redirects, each of which is admitted like the first.

use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;
use reqwest::header::{CONTENT_LENGTH, COOKIE, RETRY_AFTER, SET_COOKIE};
use reqwest::{Method, Response};
use tokio::time::Instant;
use url::Url;

use super::Admission;
use super::reply::{Exchange, refine_for_write};
use super::request::HttpRequest;
use crate::actions::login::Credentials;
use crate::actions::{ActionContext, ActionOutcome};
use crate::engine::{Blob, EvidenceKind, Fault, FaultKind, Reason, SessionPart};
use crate::net::{
    Access, AdmitError, Barred, Connection, HostFailure, HostFailureKind, Moved, RequestPolicy,
    barred, describe, is_from_public, read_body, redirect_target,
};
use crate::scheduler::HostPermit;
use crate::time::format_duration;

const MAX_REDIRECTS: usize = 10;
const MAX_REPLY_BYTES: usize = 32 << 20;

pub async fn follow(
    admission: Admission,
    fetches: bool,
    context: &mut ActionContext<'_>,
) -> ActionOutcome {
    let Admission { mut request, turn, access, credentials } = admission;
    if let Some(key) = &context.idempotency_key {
        request.default_header("idempotency-key", &format!("\"{key}\""));
    }
    let credentials = credentials.map(|credentials| credentials.freshest(context.env));
    let mut chain = RedirectChain {
        time_left: context.timeout(),
        context,
        credentials,
        access,
        redirects: Vec::new(),
        set_cookies: false,
    };
    let outcome = match chain.travel(request, turn, fetches).await {
        Ok(outcome) => outcome,
        Err(error) => chain.failed(error),
    };
    ActionOutcome { session: chain.set_cookies.then_some(SessionPart::Cookies), ..outcome }
}

struct RedirectChain<'a, 'b> {
    context: &'a mut ActionContext<'b>,
    /// Dropped at the first redirect to another origin.
    credentials: Option<Arc<Credentials>>,
    /// The addresses that the next request may go to.
    access: Access,
    /// Waiting for a turn does not use this up.
    time_left: Duration,
    redirects: Vec<String>,
    set_cookies: bool,
}

impl RedirectChain<'_, '_> {
    async fn travel(
        &mut self,
        mut request: HttpRequest,
        mut turn: HostPermit,
        fetches: bool,
    ) -> Result<ActionOutcome, AdmitError> {
        let env = self.context.env;
        loop {
            let since = turn.start();
            let response = self.send(&request, since).await?;
            let status = response.status().as_u16();
            let retry_after =
                response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok());
            let host_failure = env.network.note_reply(&request.url, status, retry_after, since);
            self.credentials
                .iter()
                .try_for_each(|credentials| credentials.heard(env, &request.url, status))?;
            let expected = self.context.stage.expect.contains(&status.into());
            let Some(target) = redirect_target(&response).filter(|_| !expected) else {
                let outcome = self.arrive(&request, response, expected, since).await?;
                return Ok(ActionOutcome {
                    host_failure: outcome.host_failure.or(host_failure.filter(|_| !expected)),
                    ..outcome
                });
            };
            if let Some(outcome) = self.moved_write(&request, &response, &target) {
                return Ok(outcome);
            }
            self.time_left = self.time_left.saturating_sub(since.elapsed());
            self.redirect(&mut request, &response, target)?;
            drop((response, turn));
            self.access = self.context.access(&request.url).await;
            let crawls = fetches && self.context.crawls(&request.url);
            let policy = RequestPolicy { crawls, under_way: true, access: self.access };
            turn = env.network.admit(&request.url, policy, self.context.slot).await?;
        }
    }

    async fn arrive(
        &mut self,
        request: &HttpRequest,
        response: Response,
        expected: bool,
        since: Instant,
    ) -> Result<ActionOutcome, AdmitError> {
        let (exchange, status) =
            (Exchange::new(request, &self.redirects, &response), response.status().as_u16());
        let body = read_body(response, MAX_REPLY_BYTES).await;
        let (body, whole) = body.map_err(|error| self.lost(&request.url, &error, since))?;
        if !whole {
            return Err(broken_limit(
                "reply too large",
                format!("The reply from {} is over the limit of 32 MiB.", request.url),
            ));
        }
        let body = self.context.redactable(body, |body| exchange.decode(body));
        let mut outcome = exchange.outcome(body, expected, self.context.feeds_product_reader());
        if let Some(fault) = outcome.fault.as_mut().filter(|_| self.context.stage.writes()) {
            refine_for_write(fault, status);
            outcome.host_failure = (status == 409 && self.context.stage.read_back.is_none())
                .then(|| self.context.env.network.still_in_progress(&request.url, since));
        }
        Ok(outcome)
    }

    /// What came of a write whose redirect would turn it into a GET without its being made.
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
        let exchange = Exchange::new(request, &self.redirects, response);
        Some(ActionOutcome {
            claim: Some(false),
            blobs: vec![Blob::json(EvidenceKind::Exchange, &exchange)],
            ..Fault::new(kind, "write redirected", detail).into()
        })
    }

    fn redirect(
        &mut self,
        request: &mut HttpRequest,
        response: &Response,
        target: Url,
    ) -> Result<(), AdmitError> {
        self.redirects.push(request.url.to_string());
        if self.redirects.len() > MAX_REDIRECTS {
            let detail = format!(
                "{} leads through more than the limit of {MAX_REDIRECTS} redirects.",
                self.redirects[0]
            );
            return Err(broken_limit("too many redirects", detail));
        }
        let leaves = target.origin() != request.url.origin();
        request.redirect(response.status(), target);
        self.credentials.take_if(|_| leaves);
        if leaves && request.parts().any(|part| self.context.holds_secret(part)) {
            let detail = format!(
                "The reply redirects to {}, another origin, and the request holds a secret.",
                request.url
            );
            return Err(broken_limit("secret redirected", detail));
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
        let jar = self.context.session.cookies.get_request_values(&request.url);
        let mut jar: IndexMap<String, String> =
            jar.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        jar.extend(
            self.credentials.iter().flat_map(|credentials| credentials.cookies_for(&request.url)),
        );
        let mut cookies: Vec<String> =
            jar.iter().map(|(name, value)| format!("{name}={value}")).collect();
        let supplied = self.credentials.iter().flat_map(|credentials| &credentials.headers);
        let supplied =
            supplied.filter(|(name, _)| request.headers.iter().all(|(own, _)| own != name));
        for (name, value) in request.headers.iter().chain(supplied) {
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
        let response =
            builder.send().await.map_err(|error| self.lost(&request.url, &error, since))?;
        self.context.session.visited.note(&request.url, is_from_public(&response));
        for cookie in
            response.headers().get_all(SET_COOKIE).iter().filter_map(|value| value.to_str().ok())
        {
            self.set_cookies |= self.context.session.cookies.parse(cookie, &request.url).is_ok();
        }
        Ok(response)
    }

    fn lost(&self, url: &Url, error: &reqwest::Error, since: Instant) -> AdmitError {
        if let Some(why) = Barred::behind(error) {
            return barred(url, why).into();
        }
        let (kind, label, detail) = if error.is_connect() {
            (
                FaultKind::NotSent,
                "no connection",
                format!("Could not connect to {url}: {}", describe(error)),
            )
        } else if error.is_timeout() {
            let limit = format_duration(self.context.timeout());
            (
                FaultKind::ActionError,
                "timeout",
                format!("{url} did not answer in full within the timeout of {limit}."),
            )
        } else {
            (
                FaultKind::ActionError,
                "broken reply",
                format!("The reply from {url} broke off: {}", describe(error)),
            )
        };
        let host_failure = if error.is_connect() {
            HostFailureKind::NoConnection
        } else {
            HostFailureKind::NoAnswer
        };
        AdmitError::Fault(
            Fault::new(kind, label, detail),
            Some(HostFailure::new(url, host_failure, since)),
        )
    }

    /// After a redirect, the first request has been sent whatever became of the next.
    fn failed(&self, error: AdmitError) -> ActionOutcome {
        let (mut fault, host_failure) = match error {
            AdmitError::Fault(fault, host_failure) => (fault, host_failure),
            AdmitError::Postponed | AdmitError::Broken(_) => (
                Fault::new(
                    FaultKind::ActionError,
                    "no connection",
                    "The reply redirects to a host that is down.",
                ),
                None,
            ),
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

fn broken_limit(label: &str, detail: String) -> AdmitError {
    Fault::new(FaultKind::Permanent(Reason::Constraint), label, detail).into()
}
