//! Making a read: once, over a list, page after page, or until it succeeds.

use std::sync::Arc;

use super::http::block_page_fault;
use super::{ActionContext, ActionOutcome, Prepared};
use crate::engine::{Fault, FaultKind, Reason};
use crate::expr::{ContextVar, EvalError, Scope, StageSet};
use crate::html;
use crate::net::{AdmitError, HostFailure, HostFailureKind};
use crate::scheduler::Stopping;
use crate::task::{RepeatBy, Stage};
use crate::value::Value;

/// After this many in a row, a host's slowness or rate limit is held against the item after all.
const MAX_FREE_RETRIES: u32 = 4;
/// A session may well expire again and again while one item waits for a permit.
const MAX_RENEWALS: u32 = 50;

/// Counts the failures in a row that were the host's, and so cost the item no attempt.
#[derive(Default)]
pub struct FreeRetries {
    slow: u32,
    expired: u32,
}

impl FreeRetries {
    /// Whether the failure costs no attempt. If the host is down, this waits for it.
    pub async fn grant(
        &mut self,
        host_failure: Option<&HostFailure>,
        context: &mut ActionContext<'_>,
    ) -> Result<bool, Stopping> {
        let Some(host_failure) = host_failure else {
            *self = Self::default();
            return Ok(false);
        };
        let (count, limit) = match host_failure.kind {
            HostFailureKind::NoConnection => (&mut 0, u32::MAX),
            HostFailureKind::SessionExpired => (&mut self.expired, MAX_RENEWALS),
            _ => (&mut self.slow, MAX_FREE_RETRIES),
        };
        let is_free =
            *count < limit && context.env.network.is_free_retry(host_failure, context.slot).await?;
        *count += u32::from(is_free);
        Ok(is_free)
    }
}

/// The stage's read, as many times as it repeats. A fault is in what is returned.
pub async fn read(context: &mut ActionContext<'_>) -> Result<ActionOutcome, AdmitError> {
    let (stage, scope) = (context.stage, context.scope);
    let Some(repeat) = &stage.repeat else { return once(context, scope).await };
    let elements = match &repeat.by {
        RepeatBy::Each(list) => match list.eval(scope, &mut StageSet::new()) {
            Ok(Value::List(elements)) if elements.len() > repeat.limit => {
                return Ok(over_limit(repeat.limit).into());
            }
            Ok(Value::List(elements)) => Some(elements),
            Ok(other) => {
                let cause = EvalError(format!("`each` gave {}, not a list", other.excerpt()));
                return Ok(Fault::unclear("each", cause).into());
            }
            Err(cause) => return Ok(Fault::unclear("each", cause).into()),
        },
        RepeatBy::Next(_) | RepeatBy::Cursor(_) => None,
    };
    let mut all = ActionOutcome { claim: Some(true), ..ActionOutcome::default() };
    let (mut position, mut first_page) = (None, None);
    let mut made = 0;
    let mut free_retries = FreeRetries::default();
    while made < elements.as_ref().map_or(repeat.limit, |elements| elements.len()) {
        let one = match &elements {
            Some(elements) => {
                once(context, &scope.with(ContextVar::Element, elements[made].clone())).await?
            }
            None => page(context, position.as_deref()).await?,
        };
        if free_retries.grant(one.host_failure.as_ref(), context).await? {
            continue;
        } else if one.fault.is_some() {
            return Ok(ActionOutcome { host_failure: None, ..one });
        }
        let reply = super::result_of(&stage.action, &one.blobs).unwrap_or_default();
        all.session = all.session.or(one.session);
        all.claim = all.claim.min(one.claim);
        all.blobs.extend(one.blobs);
        made += 1;
        if elements.is_none() {
            let first = first_page.get_or_insert_with(|| reply.clone());
            let json = |page: &Value| page.get("json").cloned().unwrap_or_default();
            if is_error_page(&json(first), &json(&reply))
                && reply.get("status") != Some(&Value::Int(204))
            {
                let detail =
                    format!("Page {made} looks like an error, and not like the first page.");
                let fault = Fault::new(FaultKind::Refuted, "broken page", detail);
                return Ok(ActionOutcome { fault: Some(fault), ..all });
            }
        }
        match following(stage, scope, &reply) {
            Ok(None) if elements.is_none() => {
                // A list of questions about captchas is no bot check.
                let is_unlike_the_first = |_: &Fault| {
                    was_redirected(&reply) || first_page.as_ref().map(title) != Some(title(&reply))
                };
                let fault =
                    (made > 1).then(|| blocked(&reply)).flatten().filter(is_unlike_the_first);
                return Ok(ActionOutcome { fault, ..all });
            }
            Ok(next) => position = next,
            Err(fault) => return Ok(ActionOutcome { fault: Some(fault), ..all }),
        }
    }
    Ok(ActionOutcome { fault: elements.is_none().then(|| over_limit(repeat.limit)), ..all })
}

/// An error that comes with the status 200 has no next page, and would pass for the list's end.
fn is_error_page(first: &Value, later: &Value) -> bool {
    match (first, later) {
        (Value::Map(_) | Value::List(_), Value::Map(fields)) => {
            let fits = |(name, value): (&Arc<str>, &Value)| {
                first.get(name).is_some() || matches!(value, Value::List(_))
            };
            reports_error(later) && !reports_error(first)
                || !fields.is_empty() && !fields.iter().any(fits)
        }
        (Value::Map(_) | Value::List(_), later) => !matches!(later, Value::List(_)),
        _ => false,
    }
}

/// The fault of a login or a bot check, which has no next page either.
pub fn blocked(reply: &Value) -> Option<Fault> {
    let text = |name| reply.get(name).and_then(Value::as_str);
    let page = text("text").filter(|text| text.trim_start().starts_with('<'))?;
    block_page_fault(text("url")?, page)
}

pub fn was_redirected(reply: &Value) -> bool {
    !reply.list_at("via").is_empty()
}

/// Without its numbers, so that it is the same on each page of a list.
fn title(reply: &Value) -> Option<String> {
    let page = html::parse(reply.get("text")?.as_str()?).ok()?;
    Some(page.select("title").text().replace(char::is_numeric, ""))
}

/// Whether a JSON reply says that it is an error, whatever its status.
pub fn reports_error(json: &Value) -> bool {
    let fields = |names: &'static [&str]| names.iter().filter_map(|name| json.get(name));
    json.get("status").and_then(Value::as_str) == Some("error")
        || fields(&["error", "errors"]).any(is_error)
        || fields(&["ok", "success"]).any(|flag| *flag == Value::Bool(false))
        || fields(&["status", "code"]).any(|code| matches!(code, Value::Int(400..600)))
}

/// Some services fill the field when all is well, too.
fn is_error(value: &Value) -> bool {
    let is_fine = |value: &Value| {
        ["", "0", "200", "ok", "none", "success"].contains(&&*value.to_string().to_lowercase())
    };
    match value {
        Value::Text(_) => !is_fine(value),
        Value::List(values) => !values.is_empty(),
        Value::Map(fields) => {
            !fields.is_empty()
                && !value.get("code").is_some_and(|code| *code != Value::Null && is_fine(code))
        }
        other => *other == Value::Bool(true),
    }
}

pub fn over_limit(limit: usize) -> Fault {
    let detail = format!("There is more to read than the `limit` of {limit} allows.");
    Fault::halted(Reason::Constraint, "over the limit", detail)
}

/// The address or cursor of the page after this one.
pub fn following(stage: &Stage, scope: &Scope, reply: &Value) -> Result<Option<String>, Fault> {
    let by = stage.repeat.as_ref().map(|repeat| &repeat.by);
    let Some(RepeatBy::Next(expr) | RepeatBy::Cursor(expr)) = by else { return Ok(None) };
    let unclear = |cause: String| {
        Fault::unclear("next page", EvalError(format!("Cannot tell what page comes next: {cause}")))
    };
    let scope = scope.with(ContextVar::Reply, reply.clone());
    let next = expr.eval(&scope, &mut StageSet::new()).map_err(|cause| unclear(cause.0))?;
    // `css()` gives a list, and a page may show its link twice.
    let next = match next {
        Value::List(links) if links.iter().any(|link| *link != links[0]) => {
            return Err(unclear(format!("it could be any of {}", Value::List(links).excerpt())));
        }
        Value::List(links) => links.first().cloned().unwrap_or_default(),
        one => one,
    };
    let text = next.to_string();
    if text.is_empty() || next == Value::Bool(false) {
        return Ok(None);
    } else if matches!(by, Some(RepeatBy::Cursor(_))) {
        return Ok(Some(text));
    }
    let url = super::url_of(reply).and_then(|base| base.join(&text).ok());
    url.map(|url| Some(url.into())).ok_or_else(|| unclear(format!("{text} is not an address")))
}

/// One page, tried as often as the task allows, for a read that is no item's stage.
pub async fn read_with_retries(
    context: &mut ActionContext<'_>,
    position: Option<&str>,
) -> Result<ActionOutcome, AdmitError> {
    let escalation = &context.env.task.escalation;
    let mut free_retries = FreeRetries::default();
    let mut failures = 0;
    loop {
        let outcome = page(context, position).await?;
        if free_retries.grant(outcome.host_failure.as_ref(), context).await? {
            continue;
        }
        failures += 1;
        if outcome.fault.as_ref().is_none_or(|fault| fault.final_reason().is_some())
            || failures >= escalation.attempts
        {
            return Ok(outcome);
        }
        context.slot.hold(tokio::time::sleep(escalation.wait(failures - 1, 0.0))).await?;
    }
}

async fn page(
    context: &mut ActionContext<'_>,
    position: Option<&str>,
) -> Result<ActionOutcome, AdmitError> {
    let by_link =
        matches!(context.stage.repeat.as_ref().map(|repeat| &repeat.by), Some(RepeatBy::Next(_)));
    context.link = if by_link { position.map(String::from) } else { None };
    let scope = context.scope.with(ContextVar::Cursor, position.unwrap_or_default().into());
    once(context, &scope).await
}

async fn once(context: &mut ActionContext<'_>, scope: &Scope) -> Result<ActionOutcome, AdmitError> {
    let mut prepared = match Prepared::new(context.stage, scope, context.env, context.session) {
        Ok(prepared) => prepared,
        Err(fault) => return Ok(fault.into()),
    };
    match prepared.admit(context).await {
        Ok(()) => Ok(prepared.perform(context).await),
        Err(AdmitError::Fault(fault, host_failure)) => {
            Ok(ActionOutcome { host_failure, ..fault.into() })
        }
        Err(other) => Err(other),
    }
}
