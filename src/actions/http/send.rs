//! Sends a request and follows its redirects, each of which is admitted like the first.

use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;
use reqwest::Response;
use reqwest::header::{COOKIE, RETRY_AFTER, SET_COOKIE};
use tokio::time::Instant;
use url::Url;

use super::Clearance;
use super::reply::{Exchange, refine_for_write};
use super::request::Request;
use crate::actions::login::Credentials;
use crate::actions::{Context, Observed};
use crate::engine::{Fault, FaultKind, Reason, SessionPart};
use crate::net::{Errand, Setback, Trouble, TroubleKind, describe, read_body, redirect_target};
use crate::pace::Turn;
use crate::time::spell;

const MOST_REDIRECTS: usize = 10;
const LONGEST_REPLY: usize = 32 << 20;

pub async fn follow(clearance: Clearance, fetches: bool, context: &mut Context<'_>) -> Observed {
    let Clearance { mut request, turn, credentials } = clearance;
    if let Some(key) = &context.idempotency_key {
        request.default_header("idempotency-key", &format!("\"{key}\""));
    }
    let credentials = credentials.map(|credentials| credentials.freshest(context.world));
    let mut journey = Journey {
        time_left: context.timeout(),
        context,
        credentials,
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
            self.time_left = self.time_left.saturating_sub(since.elapsed());
            self.redirect(&mut request, &response, target)?;
            drop((response, turn));
            let errand =
                Errand { crawls: fetches && self.context.crawls(&request.url), under_way: true };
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
        if leaves
            && request.parts().any(|part| *self.context.redact(part.as_bytes()) != *part.as_bytes())
        {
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
        let client = if self.context.stage.writes() {
            clients.writing()
        } else {
            clients.reading_from(&request.url)
        };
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
        }
        let response =
            builder.send().await.map_err(|error| self.lost(&request.url, &error, since))?;
        for cookie in
            response.headers().get_all(SET_COOKIE).iter().filter_map(|value| value.to_str().ok())
        {
            self.set_cookies |= self.context.session.cookies.parse(cookie, &request.url).is_ok();
        }
        Ok(response)
    }

    fn lost(&self, url: &Url, error: &reqwest::Error, since: Instant) -> Setback {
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

fn broken_limit(label: &str, detail: String) -> Setback {
    Fault::new(FaultKind::Permanent(Reason::Constraint), label, detail).into()
}
