//! What an item needs next.

use std::time::Duration;

use super::review::reviewed::outdated_row;
use super::state::{Phase, StageResult};
use super::{Decision, Escalation, Fault, FaultKind, ItemState, Reason, SessionPart, Status};
use crate::expr::{StageId, StageSet};
use crate::task::{ActionSpec, Rung, Task};
use crate::time::Timestamp;

const MAX_LONE_CRASHES: u32 = 3;

/// The time and a random number, which the engine may not find out for itself.
#[derive(Clone, Copy, Debug)]
pub struct Tick {
    pub now: Timestamp,
    /// A random number from 0 to 1, for jitter.
    pub chance: f64,
}

/// The next step for an item, which the executor carries out.
#[derive(Clone, Debug, PartialEq)]
pub enum Next {
    /// Find the item's last verified output.
    LookUpPrevious,
    /// Evaluate with [`super::enter`].
    Enter(StageId),
    /// Do the stage's action. For a write, first make its intent durable.
    Act(StageId),
    /// Take the stage's result from an earlier run, if that is for the same request.
    Reuse(StageId),
    /// Read the record that the stage writes to, after this pause.
    ReadBack(StageId, Duration),
    /// Make a read again, only to rebuild the session.
    Replay(StageId),
    /// Evaluate with [`super::check_stage`].
    Check,
    /// Evaluate with [`super::conclude`].
    Conclude,
    /// Check an agent's workspace a last time, and put its work on a branch.
    Seal {
        stage: StageId,
        verified: bool,
    },
    Decide(Decision),
    Wait(Duration),
    Finished,
}

pub fn next(task: &Task, state: &ItemState, tick: Tick) -> Next {
    match (next_step(task, state, tick), state.unsealed()) {
        (Next::Decide(Decision::Retry { .. }), _) if state.is_being_carried() => {
            let why = state.fault.as_ref().map(|fault| sentence(&fault.detail));
            Next::Decide(Decision::Rework { why: why.unwrap_or_default() })
        }
        (Next::Decide(Decision::Escalate(it)), _) if state.is_being_carried() => {
            Next::Decide(Decision::Rework { why: it.detail })
        }
        (Next::Decide(Decision::Verify | Decision::AcceptUnproven), Some(stage)) => {
            Next::Seal { stage, verified: true }
        }
        (Next::Decide(Decision::Escalate(_) | Decision::AcceptVouched), Some(stage)) => {
            Next::Seal { stage, verified: false }
        }
        (next, _) => next,
    }
}

fn next_step(task: &Task, state: &ItemState, tick: Tick) -> Next {
    if state.status != Status::Pending {
        return Next::Finished;
    }
    // Acting is one step from intent to evidence, so an intent that is open here has no outcome.
    if state.may_have_written_once(task) {
        // What an agent was seen to do says more than that it cannot be repeated.
        let by_agent = task.stages.get(state.stages.len()).is_some_and(|it| it.agent().is_some());
        if by_agent
            && let Some(fault) = &state.fault
            && let Some(reason) = fault.final_reason()
        {
            return escalate(task, state, reason, &fault.label, &fault.detail);
        }
        let stopped = "the runner stopped before it saw the answer";
        let cause = state.fault.as_ref().map_or(stopped, |fault| &fault.detail);
        let detail = format!(
            "This write may or may not have happened, and it will not be repeated: {} Look in the system that it writes to, and then use `review settle`.",
            sentence(cause)
        );
        return escalate(task, state, Reason::EffectUnknown, "outcome unknown", &detail);
    }
    if state.reviewed.is_outdated && state.intent.is_none() && state.tool_call().is_none() {
        return Next::Decide(Decision::Escalate(outdated_row()));
    }
    // A write that a person vouched for has no result for the outputs to read.
    if state.flags.vouched && state.fault.is_some() && state.output.is_some() {
        return Next::Decide(Decision::AcceptVouched);
    }
    if let Some(fault) = &state.fault {
        return after_fault(task, state, fault, tick);
    }
    if let Some(backoff) = state.backoff.filter(|backoff| tick.now < backoff.until) {
        // A clock that was set back must not stretch the wait.
        let left = tick.now.until(backoff.until);
        if left <= Duration::from_millis(backoff.wait_ms) {
            return Next::Wait(left);
        }
    }
    let stage = state.stages.len();
    let phase = state.current_phase(task);
    if let Some(deferral) = &state.deferral {
        let would_write = matches!(phase, Phase::Acting { .. }) && task.stages[stage].writes();
        if would_write || matches!(phase, Phase::Concluded(_)) {
            return Next::Decide(Decision::Escalate(deferral.escalation.clone()));
        }
    }
    match phase {
        Phase::New => Next::LookUpPrevious,
        Phase::Screening | Phase::Checking { .. } => Next::Check,
        Phase::Entering => Next::Enter(stage),
        Phase::Acting { .. } if state.kept(task, stage).is_some() => Next::Reuse(stage),
        Phase::Acting { .. } if state.is_being_carried() && task.stages[stage].effect.is_some() => {
            let why = format!("The stage {} has no saved result.", task.stages[stage].name);
            Next::Decide(Decision::Rework { why })
        }
        Phase::Acting { .. } => rebuild_session(task, state).unwrap_or(match &state.write {
            Some(write) if !write.may_send => Next::ReadBack(stage, write.pause(task, stage)),
            None if task.stages[stage].read_back.is_some() => Next::ReadBack(stage, Duration::ZERO),
            _ => Next::Act(stage),
        }),
        Phase::Concluding => Next::Conclude,
        Phase::Concluded(rung) if rung >= task.done_when.rung => Next::Decide(Decision::Verify),
        Phase::Concluded(_) if state.flags.vouched => Next::Decide(Decision::AcceptVouched),
        Phase::Concluded(_) if task.done_when.accepts_unproven => {
            Next::Decide(Decision::AcceptUnproven)
        }
        Phase::Concluded(rung) => {
            escalate(task, state, Reason::Unproven, "no check passed", &unproven(task, rung))
        }
    }
}

/// What to record when a process loads an item that another may have begun.
pub fn on_recovery(state: &ItemState) -> Vec<Decision> {
    let mut decisions = Vec::new();
    if state.status == Status::Pending {
        decisions.extend(state.has_session().then_some(Decision::SessionLost));
        decisions.extend(state.write.is_some().then_some(Decision::ReadAgain));
    }
    decisions
}

/// What to record before an item runs with no other, when the runner keeps dying.
pub fn start_alone(task: &Task, state: &ItemState) -> Decision {
    if state.lone_starts < MAX_LONE_CRASHES || state.may_have_written_once(task) {
        return Decision::StartAlone;
    }
    let detail =
        format!("The runner died {MAX_LONE_CRASHES} times while it worked on this item alone.");
    escalation(task, state, Reason::Crashed, "crashes the runner", &detail)
}

fn after_fault(task: &Task, state: &ItemState, fault: &Fault, tick: Tick) -> Next {
    let falls_back = state.is_optional() && fault.allows_fallback();
    if falls_back && let Some(stage) = state.current_stage() {
        return Next::Decide(Decision::FallBack { stage });
    }
    let give_up = |reason, detail: &str| escalate(task, state, reason, &fault.label, detail);
    if let Some(reason) = fault.final_reason() {
        return give_up(reason, &fault.detail);
    }
    let Some(from) = retry_stage(task, state, fault) else {
        let detail =
            format!("{} Trying again would bring no new evidence.", sentence(&fault.detail));
        return give_up(Reason::AttemptsExhausted, &detail);
    };
    if let Some((then, now)) = state.repeated_failure(task, from) {
        let detail = format!(
            "Attempts {} and {} failed in the same way, on the same work. The agent said: {:?}. The checks found: {}",
            then.attempt, now.attempt, now.result.summary, fault.detail
        );
        return give_up(Reason::NoProgress, &detail);
    }
    match state.failures + 1 {
        1 if task.escalation.attempts == 1 => give_up(Reason::AttemptsExhausted, &fault.detail),
        tried if tried >= task.escalation.attempts => {
            let detail = format!("{} Tried {tried} times.", sentence(&fault.detail));
            give_up(Reason::AttemptsExhausted, &detail)
        }
        _ => {
            let wait = task.escalation.wait(state.failures, tick.chance);
            let wait_ms = wait.as_millis().try_into().unwrap_or(u64::MAX);
            Next::Decide(Decision::Retry { from, at: tick.now.plus(wait), wait_ms })
        }
    }
}

/// The nearest stage that could give a different answer.
fn retry_stage(task: &Task, state: &ItemState, fault: &Fault) -> Option<StageId> {
    if fault.refutes()
        && let Some(agent) = state.repairer(task)
    {
        return Some(agent);
    }
    let failed_action = matches!(state.phase, Phase::Acting { .. })
        && (fault.kind != FaultKind::Refuted || task.stages[state.stages.len()].effect.is_some());
    if failed_action {
        return Some(state.stages.len());
    }
    let nearest = nearest_origin(task, state, &fault.sources);
    // A check may also fail because an optional read gave nothing, which reading again can fix.
    let is_empty = |id: &StageId| state.stages.get(*id).is_some_and(|it| it.gathered.is_none());
    let gave_nothing = fault.sources.iter().copied().rfind(is_empty);
    let behind_nothing = gave_nothing.and_then(|stage| nearest_read_behind(task, stage));
    let is_open = |stage: &StageId| {
        *stage >= state.earliest_retry_stage() && state.kept(task, *stage).is_none()
    };
    nearest.or(behind_nothing).filter(|stage| is_open(stage) || state.is_being_carried())
}

/// A judge is not asked until it agrees: what it was shown is gathered again.
fn nearest_origin(task: &Task, state: &ItemState, sources: &StageSet) -> Option<StageId> {
    let origins = state.origins_of(task, sources).into_iter();
    let behind = origins.filter_map(|id| match task.stages[id].judge() {
        Some(_) => nearest_origin(task, state, &task.stages[id].action.reads().stages),
        None => Some(id),
    });
    behind.max()
}

fn nearest_read_behind(task: &Task, mut stage: StageId) -> Option<StageId> {
    while task.stages[stage].effect.is_none() {
        stage = *task.stages[stage].action.reads().stages.last()?;
    }
    Some(stage)
}

/// What must happen first, if the next action needs cookies or a page that are gone.
fn rebuild_session(task: &Task, state: &ItemState) -> Option<Next> {
    let stage = Some(&task.stages[state.stages.len()]).filter(|stage| stage.effect.is_some())?;
    let needs = |part| match part {
        SessionPart::Cookies => stage.actions().any(|action| matches!(action, ActionSpec::Http(_))),
        SessionPart::Page => stage.actions().any(|action| matches!(action, ActionSpec::Browser(_))),
        SessionPart::Secrets => true,
    };
    let is_lost = |it: &StageResult| it.session_lost && it.session().is_some_and(needs);
    let first = state.stages.iter().position(is_lost)?;
    Some(if state.stages.iter().any(|result| is_lost(result) && result.wrote) {
        let detail = "The cookies, secrets or page that this stage needs are gone, and only repeating a write could bring them back.";
        escalate(task, state, Reason::SessionLost, "session lost", detail)
    } else if first >= state.earliest_retry_stage() && state.kept(task, first).is_none() {
        Next::Decide(Decision::Rewind { to: first })
    } else {
        Next::Replay(first)
    })
}

fn unproven(task: &Task, reached: Rung) -> String {
    let reached = match reached {
        Rung::None => "no check that counts was run for this item".to_owned(),
        rung => format!("its strongest check was only at the rung {rung}"),
    };
    format!("Nothing failed, but {reached}. The task asks for {}.", task.done_when.rung)
}

fn escalate(task: &Task, state: &ItemState, reason: Reason, label: &str, detail: &str) -> Next {
    Next::Decide(escalation(task, state, reason, label, detail))
}

pub(super) fn escalation(
    task: &Task,
    state: &ItemState,
    reason: Reason,
    label: &str,
    detail: &str,
) -> Decision {
    let stage = state.current_stage_name(task);
    // Whatever else went wrong, a person must first settle a send that may still land.
    let unseen = state.write.as_ref().is_some_and(|write| write.may_land && !write.landed);
    if unseen && !matches!(reason, Reason::EffectUnknown | Reason::Approval) {
        let detail = format!("{} A send that got no answer may still land.", sentence(detail));
        return Decision::Escalate(Escalation::new(Reason::EffectUnknown, stage, label, detail));
    }
    Decision::Escalate(Escalation::new(reason, stage, label, sentence(detail)))
}

fn sentence(text: &str) -> String {
    let text = text.trim();
    if text.ends_with(['.', '!', '?']) { text.to_owned() } else { format!("{text}.") }
}
