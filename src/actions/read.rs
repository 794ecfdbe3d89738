//! Making a read: once, over a list, page after page, or until it succeeds.

use url::Url;

use super::{ActionContext, ActionOutcome, Prepared};
use crate::engine::{Fault, FaultKind, Reason};
use crate::expr::{ContextVar, EvalError, Scope, StageSet};
use crate::net::{AdmitError, HostFailure, HostFailureKind};
use crate::scheduler::Stopping;
use crate::task::{RepeatBy, Stage};
use crate::value::Value;

/// After this many in a row, a host's slowness or rate limit is held against the item after all.
const MAX_FREE_RETRIES: u32 = 4;
/// A session may well expire again and again while one item waits its turn.
const MAX_RENEWALS: u32 = 50;

/// Failures in a row that were put down to the host.
#[derive(Default)]
pub struct FreeRetries {
    slow: u32,
    expired: u32,
}

impl FreeRetries {
    /// Whether the trouble costs no attempt. If the host is down, this waits for it.
    pub async fn grant(
        &mut self,
        host_failure: Option<&HostFailure>,
        context: &mut ActionContext<'_>,
    ) -> Result<bool, Stopping> {
        let Some(host_failure) = host_failure else {
            *self = Self::default();
            return Ok(false);
        };
        let (count, most) = match host_failure.kind {
            HostFailureKind::NoConnection => (&mut 0, u32::MAX),
            HostFailureKind::SessionExpired => (&mut self.expired, MAX_RENEWALS),
            _ => (&mut self.slow, MAX_FREE_RETRIES),
        };
        let is_free =
            *count < most && context.env.network.is_free_retry(host_failure, context.slot).await?;
        *count += u32::from(is_free);
        Ok(is_free)
    }
}

/// The stage's read, as many times as it repeats. A fault is in what is returned.
pub async fn read(context: &mut ActionContext<'_>) -> Result<ActionOutcome, AdmitError> {
    let (stage, scope) = (context.stage, context.scope);
    let Some(repeat) = &stage.repeat else { return once(context, scope).await };
    let (mut all, mut position) =
        (ActionOutcome { claim: Some(true), ..ActionOutcome::default() }, None);
    let elements = match &repeat.by {
        RepeatBy::Each(list) => match list.eval(scope, &mut StageSet::new()) {
            Ok(Value::List(elements)) if elements.len() > repeat.limit => {
                return Ok(over_limit(repeat.limit).into());
            }
            Ok(Value::List(elements)) => Some(elements),
            Ok(other) => {
                return Ok(Fault::unclear(
                    "each",
                    EvalError(format!("`each` gave {}, not a list", other.excerpt())),
                )
                .into());
            }
            Err(cause) => return Ok(Fault::unclear("each", cause).into()),
        },
        RepeatBy::Next(_) | RepeatBy::Cursor(_) => None,
    };
    let (mut made, mut free_retries) = (0, FreeRetries::default());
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
        let following = following(
            stage,
            scope,
            &super::result_of(&stage.action, &one.blobs).unwrap_or_default(),
        );
        (all.session, all.claim, made) =
            (all.session.or(one.session), all.claim.min(one.claim), made + 1);
        all.blobs.extend(one.blobs);
        match following {
            Ok(None) if elements.is_none() => return Ok(all),
            Ok(next) => position = next,
            Err(fault) => return Ok(ActionOutcome { fault: Some(fault), ..all }),
        }
    }
    Ok(ActionOutcome { fault: elements.is_none().then(|| over_limit(repeat.limit)), ..all })
}

pub fn over_limit(limit: usize) -> Fault {
    Fault::new(
        FaultKind::Halted(Reason::Constraint),
        "over the limit",
        format!("There is more to read than the `limit` of {limit} allows."),
    )
}

/// The address or cursor of the page after this one.
pub fn following(stage: &Stage, scope: &Scope, reply: &Value) -> Result<Option<String>, Fault> {
    let Some(by @ (RepeatBy::Next(expr) | RepeatBy::Cursor(expr))) =
        stage.repeat.as_ref().map(|repeat| &repeat.by)
    else {
        return Ok(None);
    };
    let unclear = |cause: String| {
        Fault::unclear("next page", EvalError(format!("Cannot tell what page comes next: {cause}")))
    };
    let next = expr
        .eval(&scope.with(ContextVar::Reply, reply.clone()), &mut StageSet::new())
        .map_err(|cause| unclear(cause.0))?;
    match (next.to_string(), by) {
        (text, _) if text.is_empty() || next == Value::Bool(false) => Ok(None),
        (text, RepeatBy::Next(_)) => {
            let base =
                reply.get("url").and_then(Value::as_str).and_then(|url| Url::parse(url).ok());
            base.and_then(|base| base.join(&text).ok())
                .map(|url| Some(url.into()))
                .ok_or_else(|| unclear(format!("{text} is not an address")))
        }
        (text, _) => Ok(Some(text)),
    }
}

/// One page, tried as often as the task allows, for a read that no item answers for.
pub async fn read_with_retries(
    context: &mut ActionContext<'_>,
    position: Option<&str>,
) -> Result<ActionOutcome, AdmitError> {
    let (escalation, mut free_retries, mut failures) =
        (&context.env.task.escalation, FreeRetries::default(), 0);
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
    context.link = position.filter(|_| by_link).map(String::from);
    once(context, &context.scope.with(ContextVar::Cursor, position.unwrap_or_default().into()))
        .await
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
