//! Sends a request and follows its redirects, each of which is admitted like the first.

use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;
use reqwest::header::{CONTENT_LENGTH, COOKIE, RETRY_AFTER, SET_COOKIE};
use reqwest::{Method, Response};
use tokio::time::Instant;
use url::Url;

use super::Clearance;
use super::reply::{Exchange, refine_for_write};
use super::request::Request;
use crate::actions::login::Credentials;
use crate::actions::{Context, Observed};
use crate::engine::{Blob, EvidenceKind, Fault, FaultKind, Reason, SessionPart};
use crate::net::{
    Access, Barred, Connection, Errand, Moved, Setback, Trouble, TroubleKind, barred, describe,
    is_from_public, read_body, redirect_target,
};
use crate::pace::Turn;
use crate::time::spell;

const MOST_REDIRECTS: usize = 10;
const LONGEST_REPLY: usize = 32 << 20;

pub async fn follow(clearance: Clearance, fetches: bool, context: &mut Context<'_>) -> Observed {
    let Clearance { mut request, turn, access, credentials } = clearance;
    if let Some(key) = &context.idempotency_key {
        request.default_header("idempotency-key", &format!("\"{key}\""));
    }
    let credentials = credentials.map(|credentials| credentials.freshest(context.world));
    let mut journey = Journey {
        time_left: context.timeout(),
        context,
        credentials,
        access,
        redirects: Vec::new(),
        set_cookies: false,
    };
    let observed = match journey.travel(request, turn, fetches).await {
        Ok(observed) => observed,
        Err(setback) => journey.failed(setback),
    };
    Observed { session: journey.set_cookies.then_some(SessionPart::Cookies), ..observed }
}

struct Journey<'a, 'b> {
    context: &'a mut Context<'b>,
    /// Dropped at the first redirect to another origin.
    credentials: Option<Arc<Credentials>>,
    /// The addresses that the next request may go to.
    access: Access,
    /// Waiting for a turn does not use this up.
    time_left: Duration,
    redirects: Vec<String>,
    set_cookies: bool,
}

impl Journey<'_, '_> {
    async fn travel(
        &mut self,
        mut request: Request,
        mut turn: Turn,
        fetches: bool,
    ) -> Result<Observed, Setback> {
        let world = self.context.world;
        loop {
            let since = turn.depart();
            let response = self.send(&request, since).await?;
            let status = response.status().as_u16();
            let retry_after =
                response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok());
            let trouble = world.network.heard(&request.url, status, retry_after, since);
            self.credentials
                .iter()
                .try_for_each(|credentials| credentials.heard(world, &request.url, status))?;
            let expected = self.context.stage.expect.contains(&status.into());
            let Some(target) = redirect_target(&response).filter(|_| !expected) else {
                let observed = self.arrive(&request, response, expected, since).await?;
                return Ok(Observed {
                    trouble: observed.trouble.or(trouble.filter(|_| !expected)),
                    ..observed
                });
            };
            if let Some(observed) = self.moved_write(&request, &response, &target) {
                return Ok(observed);
            }
            self.time_left = self.time_left.saturating_sub(since.elapsed());
            self.redirect(&mut request, &response, target)?;
            drop((response, turn));
            self.access = self.context.access(&request.url).await;
            let crawls = fetches && self.context.crawls(&request.url);
            let errand = Errand { crawls, under_way: true, access: self.access };
            turn = world.network.admit(&request.url, errand, self.context.slot).await?;
        }
    }

    async fn arrive(
        &mut self,
        request: &Request,
        response: Response,
        expected: bool,
        since: Instant,
    ) -> Result<Observed, Setback> {
        let (exchange, status) =
            (Exchange::new(request, &self.redirects, &response), response.status().as_u16());
        let body = read_body(response, LONGEST_REPLY).await;
        let (body, whole) = body.map_err(|error| self.lost(&request.url, &error, since))?;
        if !whole {
            return Err(broken_limit(
                "reply too large",
                format!("The reply from {} is over the limit of 32 MiB.", request.url),
            ));
        }
        let body = self.context.redactable(body, |body| exchange.decode(body));
        let mut observed = exchange.observed(body, expected, self.context.feeds_product_reader());
        if let Some(fault) = observed.fault.as_mut().filter(|_| self.context.stage.writes()) {
            refine_for_write(fault, status);
            observed.trouble = (status == 409 && self.context.stage.read_back.is_none())
                .then(|| self.context.world.network.still_in_progress(&request.url, since));
        }
        Ok(observed)
    }

    /// What came of a write whose redirect would turn it into a GET without its being made.
    fn moved_write(&self, request: &Request, response: &Response, to: &Url) -> Option<Observed> {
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
        Some(Observed {
            claim: Some(false),
            blobs: vec![Blob::json(EvidenceKind::Exchange, &exchange)],
            ..Fault::new(kind, "write redirected", detail).into()
        })
    }

    fn redirect(
        &mut self,
        request: &mut Request,
        response: &Response,
        target: Url,
    ) -> Result<(), Setback> {
        self.redirects.push(request.url.to_string());
        if self.redirects.len() > MOST_REDIRECTS {
            let detail = format!(
                "{} leads through more than the limit of {MOST_REDIRECTS} redirects.",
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

    async fn send(&mut self, request: &Request, since: Instant) -> Result<Response, Setback> {
        let clients = &self.context.world.network.clients;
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

    fn lost(&self, url: &Url, error: &reqwest::Error, since: Instant) -> Setback {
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
            let limit = spell(self.context.timeout());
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
        let trouble =
            if error.is_connect() { TroubleKind::NoConnection } else { TroubleKind::NoAnswer };
        Setback::Fault(Fault::new(kind, label, detail), Some(Trouble::new(url, trouble, since)))
    }

    /// After a redirect, the first request has been sent whatever became of the next.
    fn failed(&self, setback: Setback) -> Observed {
        let (mut fault, trouble) = match setback {
            Setback::Fault(fault, trouble) => (fault, trouble),
            Setback::Postponed | Setback::Broken(_) => (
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
        Observed { trouble, ..fault.into() }
    }
}

/// RFC 9110 asks for a length where the method expects a body, and many servers insist on it.
fn needs_empty_length(request: &Request) -> bool {
    let expects_body = matches!(request.method, Method::POST | Method::PUT | Method::PATCH);
    expects_body && request.headers.iter().all(|(name, _)| name != CONTENT_LENGTH.as_str())
}

fn broken_limit(label: &str, detail: String) -> Setback {
    Fault::new(FaultKind::Permanent(Reason::Constraint), label, detail).into()
}
