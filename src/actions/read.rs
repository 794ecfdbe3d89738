//! Making a read: once, over a list, page after page, or until it succeeds.

use url::Url;

use super::{Context, Observed, Prepared};
use crate::engine::{Fault, FaultKind, Reason};
use crate::expr::{Scope, Special, StageSet, Unclear};
use crate::net::{Setback, Trouble, TroubleKind};
use crate::pace::Stopping;
use crate::spec::{RepeatBy, Stage};
use crate::value::Value;

/// After this many in a row, a host's slowness or rate limit is held against the item after all.
const MOST_EXCUSES: u32 = 4;
/// A session may well expire again and again while one item waits its turn.
const MOST_RENEWALS: u32 = 50;

/// Failures in a row that were put down to the host.
#[derive(Default)]
pub struct Excuses {
    slow: u32,
    expired: u32,
}

impl Excuses {
    /// Whether the trouble costs no attempt. If the host is down, this waits for it.
    pub async fn grant(
        &mut self,
        trouble: Option<&Trouble>,
        context: &mut Context<'_>,
    ) -> Result<bool, Stopping> {
        let Some(trouble) = trouble else {
            *self = Self::default();
            return Ok(false);
        };
        let (count, most) = match trouble.kind {
            TroubleKind::NoConnection => (&mut 0, u32::MAX),
            TroubleKind::SessionExpired => (&mut self.expired, MOST_RENEWALS),
            _ => (&mut self.slow, MOST_EXCUSES),
        };
        let excused = *count < most && context.world.network.excuses(trouble, context.slot).await?;
        *count += u32::from(excused);
        Ok(excused)
    }
}

/// The stage's read, as many times as it repeats. A fault is in what is returned.
pub async fn read(context: &mut Context<'_>) -> Result<Observed, Setback> {
    let (stage, scope) = (context.stage, context.scope);
    let Some(repeat) = &stage.repeat else { return once(context, scope).await };
    let (mut all, mut position) = (Observed { claim: Some(true), ..Observed::default() }, None);
    let elements = match &repeat.by {
        RepeatBy::Each(list) => match list.eval(scope, &mut StageSet::new()) {
            Ok(Value::List(elements)) if elements.len() > repeat.limit => {
                return Ok(over_limit(repeat.limit).into());
            }
            Ok(Value::List(elements)) => Some(elements),
            Ok(other) => {
                return Ok(Fault::unclear(
                    "each",
                    Unclear(format!("`each` gave {}, not a list", other.excerpt())),
                )
                .into());
            }
            Err(cause) => return Ok(Fault::unclear("each", cause).into()),
        },
        RepeatBy::Next(_) | RepeatBy::Cursor(_) => None,
    };
    let (mut made, mut excuses) = (0, Excuses::default());
    while made < elements.as_ref().map_or(repeat.limit, |elements| elements.len()) {
        let one = match &elements {
            Some(elements) => {
                once(context, &scope.with(Special::Element, elements[made].clone())).await?
            }
            None => page(context, position.as_deref()).await?,
        };
        if excuses.grant(one.trouble.as_ref(), context).await? {
            continue;
        } else if one.fault.is_some() {
            return Ok(Observed { trouble: None, ..one });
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
            Err(fault) => return Ok(Observed { fault: Some(fault), ..all }),
        }
    }
    Ok(Observed { fault: elements.is_none().then(|| over_limit(repeat.limit)), ..all })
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
        Fault::unclear("next page", Unclear(format!("Cannot tell what page comes next: {cause}")))
    };
    let next = expr
        .eval(&scope.with(Special::Reply, reply.clone()), &mut StageSet::new())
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
pub async fn persist(
    context: &mut Context<'_>,
    position: Option<&str>,
) -> Result<Observed, Setback> {
    let (escalation, mut excuses, mut failures) =
        (&context.world.task.escalation, Excuses::default(), 0);
    loop {
        let observed = page(context, position).await?;
        if excuses.grant(observed.trouble.as_ref(), context).await? {
            continue;
        }
        failures += 1;
        if observed.fault.as_ref().is_none_or(|fault| fault.final_reason().is_some())
            || failures >= escalation.attempts
        {
            return Ok(observed);
        }
        context.slot.hold(tokio::time::sleep(escalation.wait(failures - 1, 0.0))).await?;
    }
}

async fn page(context: &mut Context<'_>, position: Option<&str>) -> Result<Observed, Setback> {
    let by_link =
        matches!(context.stage.repeat.as_ref().map(|repeat| &repeat.by), Some(RepeatBy::Next(_)));
    context.link = position.filter(|_| by_link).map(String::from);
    once(context, &context.scope.with(Special::Cursor, position.unwrap_or_default().into())).await
}

async fn once(context: &mut Context<'_>, scope: &Scope) -> Result<Observed, Setback> {
    let mut prepared = match Prepared::new(context.stage, scope, context.world, context.session) {
        Ok(prepared) => prepared,
        Err(fault) => return Ok(fault.into()),
    };
    match prepared.clear(context).await {
        Ok(()) => Ok(prepared.perform(context).await),
        Err(Setback::Fault(fault, trouble)) => Ok(Observed { trouble, ..fault.into() }),
        Err(other) => Err(other),
    }
}
