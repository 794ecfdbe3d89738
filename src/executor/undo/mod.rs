//! Taking one write back, and proving it by reading back.

mod ownership;
mod send;

use std::time::Duration;

use tokio::time::Instant;

use self::UndoResult::{Planned, Refused, Undone};
use super::reviewer::Reviewer;
use super::{Interrupted, ItemExecutor};
use crate::actions::{self, ActionContext, ActionOutcome};
use crate::engine::ledger::LedgerUpdate;
use crate::engine::read_back::{self, RecordReading};
use crate::engine::undo::RecordState::{AsLeft, InPart, Overwritten, Restored};
use crate::engine::undo::{self, RecordState, UndoTarget};
use crate::engine::{
    Blob, Escalation, EvidenceRef, Fault, FaultKind, ReadBackResult, Reason, ReviewDecision,
    poll_pause,
};
use crate::hash::Hash;
use crate::task::{ReadBackSpec, Stage};
use crate::time::Timestamp;
use crate::value::Value;

const UNSEEN_ON_CLUSTER: &str = "it was never seen to land, and its ledger is on a cluster. \
    `resume` or `retry` the run, which reads it back, and then `undo` again.";
const WRITE_MAY_LAND: &str = "it does not show, but it may still land. Run `undo` again later.";
const UNDO_MAY_LAND: &str = "the undo was sent, and reading back does not show it, but it may still land. \
    If you know that it will not, run `undo --resend`.";

/// What came of trying to take one write back.
pub enum UndoResult {
    Undone,
    /// For a dry run: what would be done.
    Planned(String),
    Refused(String),
}

/// One write that is being taken back.
struct Attempt<'a> {
    target: &'a UndoTarget,
    stage: &'a Stage,
    read_back: &'a ReadBackSpec,
    undo: &'a Stage,
    before: Value,
    /// The record as the write left it, once that has been seen.
    left: Option<Value>,
    /// The latest reading.
    seen: Vec<EvidenceRef>,
    /// The request of an undo that got no answer, and can land at any time.
    unanswered: Option<Hash>,
    /// Whether the wait for the last undo ran to its end, and it had not landed.
    waited_out: bool,
}

impl ItemExecutor {
    pub async fn undo(
        &mut self,
        target: &UndoTarget,
        options: &UndoOptions<'_>,
    ) -> Result<UndoResult, Interrupted> {
        let task = self.task.clone();
        let stage = &task.stages[target.stage];
        let read_back = stage.read_back.as_deref();
        let Some(read_back @ ReadBackSpec { undo: Some(undo), .. }) = read_back else {
            return Ok(Refused("its stage has no `undo`".to_owned()));
        };
        let loader = self.journal.loader();
        let before = loader.result(&read_back.read, &target.before)?;
        let left = target.after.as_ref().map(|after| loader.result(&read_back.read, after));
        let left = left.transpose()?;
        let mut unanswered = None;
        if read_back.resend_after.is_none() && !options.resend {
            unanswered = self.unanswered_undo(target)?;
        }
        let mut attempt = Attempt {
            target,
            stage,
            read_back,
            undo,
            before,
            left,
            seen: Vec::new(),
            unanswered,
            waited_out: false,
        };
        let result = match self.why_not_ready(target).await? {
            Some(why) => Refused(why),
            None if options.dry_run => self.plan_undo(&mut attempt).await?,
            None => self.restore(&mut attempt, options.reviewer).await?,
        };
        // The item keeps its open question, so that a person can still settle it.
        let is_undecided = matches!(&result, Refused(why) if [WRITE_MAY_LAND, UNSEEN_ON_CLUSTER].contains(&why.as_str()));
        if !options.dry_run && !is_undecided {
            if matches!(result, Undone) {
                let key = self.journal.ledger_key(target.stage);
                self.journal.ledger.push((key, LedgerUpdate::Undone(Timestamp::now())));
            }
            options.reviewer.sign(&mut self.journal, final_decision(attempt, &result))?;
            self.journal.commit().await?;
        }
        Ok(result)
    }

    /// Reads the record once, and says what `restore` would do.
    async fn plan_undo(&mut self, attempt: &mut Attempt<'_>) -> Result<UndoResult, Interrupted> {
        let now = match self.read_record(attempt).await? {
            Ok(now) => now,
            Err(why) => return Ok(Refused(why)),
        };
        let id = attempt.target.stage;
        Ok(match self.record_state(attempt, &now) {
            Overwritten(how) => overwritten(&how),
            InPart(rest) => in_part(&rest),
            Restored if self.write_may_land(attempt) => Refused(WRITE_MAY_LAND.to_owned()),
            Restored => Planned("nothing to send: the record is as it was before".to_owned()),
            AsLeft if let Some(refusal) = self.written_again(attempt.target)? => refusal,
            AsLeft => match self.prepare_undo(attempt, &self.undo_scope(attempt, now)) {
                Ok(request) => Planned(self.context(id).redact_text(&request.describe())),
                Err(fault) => Refused(fault.detail),
            },
        })
    }

    async fn restore(
        &mut self,
        attempt: &mut Attempt<'_>,
        reviewer: &Reviewer,
    ) -> Result<UndoResult, Interrupted> {
        let read_back = attempt.read_back;
        let id = attempt.target.stage;
        let timeout = attempt.undo.timeout_in(&self.task);
        let in_flight = read_back.wait_without_answer(timeout);
        let state = &self.journal.state;
        // Nothing is concluded while the write itself, or an earlier undo, may be on its way.
        let is_open = state.undoing.open == Some(id) && !state.undoing.settled;
        let mut window = if is_open { in_flight } else { Duration::ZERO };
        let write_window = state.write.as_ref().map(|write| write.window(&self.task, id));
        let mut since = Instant::now();
        let mut sends_left = self.task.escalation.attempts;
        let mut failure = String::new();
        loop {
            let waited = since.elapsed();
            let lag = attempt.target.at.and_then(|at| read_back.lag_left(at, Timestamp::now()));
            let now = match self.read_record(attempt).await? {
                Ok(now) => now,
                Err(why) => return Ok(Refused(why)),
            };
            let record = self.record_state(attempt, &now);
            let wait = match attempt.left {
                Some(_) => window,
                None => window.max(write_window.unwrap_or_default()),
            };
            match record {
                Overwritten(how) if self.journal.state.undoing.open == Some(id) => {
                    return Ok(Refused(format!(
                        "the undo was sent, and the record is not as it was before: {how}."
                    )));
                }
                Overwritten(how) => return Ok(overwritten(&how)),
                // With no undo sent, the reading may be from before the write.
                Restored
                    if let Some(lag) =
                        lag.filter(|_| self.journal.state.undoing.open.is_none()) =>
                {
                    self.slot.hold(tokio::time::sleep(lag)).await?;
                    continue;
                }
                Restored if attempt.left.is_some() => return Ok(Undone),
                _ if waited < wait => {
                    self.slot.hold(tokio::time::sleep(poll_pause(waited, wait))).await?;
                    continue;
                }
                Restored if self.write_may_land(attempt) => {
                    return Ok(Refused(WRITE_MAY_LAND.to_owned()));
                }
                Restored => return Ok(Undone),
                InPart(rest) => return Ok(in_part(&rest)),
                AsLeft if let Some(refusal) = self.written_again(attempt.target)? => {
                    return Ok(refusal);
                }
                AsLeft if sends_left > 0 => {}
                AsLeft if attempt.unanswered.is_some() => return Ok(Refused(UNDO_MAY_LAND.into())),
                AsLeft => {
                    attempt.waited_out = true;
                    return Ok(Refused(failure));
                }
            }

            let (sent, request) = self.send_undo(attempt, now, reviewer).await?;
            let is_free = self.is_free_retry(id, sent.host_failure.as_ref()).await?;
            let fault = sent.fault.as_ref();
            let in_doubt = fault.is_some_and(|fault| fault.kind == FaultKind::InDoubt);
            if fault.is_some_and(Fault::nothing_was_sent) {
                window = Duration::ZERO;
            } else if fault.is_some() && sent.claim.is_some() && !in_doubt {
                window = read_back.settle;
            } else if fault.is_none() && read_back.resend_after.is_none() {
                // It was accepted, and may wait in a queue.
                window = read_back.settle;
                attempt.unanswered = request;
            } else {
                window = in_flight;
                if read_back.resend_after.is_none() {
                    attempt.unanswered = request;
                }
            }
            if fault.is_none_or(|fault| fault.final_reason().is_some()) {
                sends_left = 0;
            } else if !is_free {
                sends_left -= 1;
            }
            since = Instant::now();
            failure = match sent.fault {
                Some(fault) => fault.detail,
                None => "the undo was accepted, but reading back does not show it.".to_owned(),
            };
        }
    }

    /// How the record is now. A write that shows for the first time is noted as it is now.
    fn record_state(&self, attempt: &mut Attempt<'_>, now: &Value) -> RecordState {
        let read_back = attempt.read_back;
        let before = RecordReading { read_back, value: &attempt.before };
        let after = RecordReading { read_back, value: now };
        if attempt.left.is_none() {
            let id = attempt.target.stage;
            let scope = &self.journal.scope;
            let (reading, _) =
                read_back::judge(attempt.stage, id, scope, Some(&before), &after, None);
            if matches!(reading, ReadBackResult::Applied | ReadBackResult::Wrong(_)) {
                attempt.left = Some(now.clone());
            }
        }
        let left =
            RecordReading { read_back, value: attempt.left.as_ref().unwrap_or(&attempt.before) };
        undo::record_state(&before, &left, &after)
    }

    fn write_may_land(&self, attempt: &Attempt<'_>) -> bool {
        let write = self.journal.state.write.as_ref();
        let is_unanswered =
            write.is_some_and(|write| write.can_still_land(&self.task, attempt.target.stage));
        attempt.left.is_none() && (is_unanswered || self.journal.state.write_may_be_queued())
    }

    async fn read_record(
        &mut self,
        attempt: &mut Attempt<'_>,
    ) -> Result<Result<Value, String>, Interrupted> {
        let read = &attempt.read_back.read;
        let Self { run_context, journal, session, slot, .. } = self;
        let mut context = ActionContext::new(&run_context.env, read, &journal.scope, session, slot);
        let ActionOutcome { blobs, fault, .. } =
            actions::read::read_with_retries(&mut context, None).await?;
        let now = actions::result(read, &blobs).unwrap_or_default();
        attempt.seen = Blob::pieces(&blobs);
        self.journal.blobs = blobs;
        Ok(fault.map_or(Ok(now), |it| Err(format!("the record cannot be read: {}", it.detail))))
    }
}

fn overwritten(how: &str) -> UndoResult {
    Refused(format!("somebody else has changed the record since: {how}."))
}

fn in_part(rest: &str) -> UndoResult {
    Refused(format!("only part of it is as before: {rest}."))
}

fn final_decision(attempt: Attempt<'_>, result: &UndoResult) -> ReviewDecision {
    let stage = attempt.target.stage;
    let seen = attempt.seen;
    let Refused(why) = result else {
        let escalation =
            undo_escalation(attempt.stage, Reason::Undone, "Its write was taken back.");
        return ReviewDecision::Undone { stage, seen, escalation };
    };
    let detail = format!("Its write was not taken back: {why}");
    let escalation = undo_escalation(attempt.stage, Reason::NotUndone, &detail);
    ReviewDecision::NotUndone { stage, seen, escalation, settled: attempt.waited_out }
}

pub fn undo_escalation(stage: &Stage, reason: Reason, detail: &str) -> Escalation {
    Escalation::new(reason, Some(stage.name.clone()), "undo", detail.to_owned())
}

/// What a person asks of `undo`.
pub struct UndoOptions<'a> {
    /// The items whose writes are taken back, or with none given, all.
    pub keys: &'a [String],
    pub reviewer: &'a Reviewer,
    /// Read the records, and send nothing.
    pub dry_run: bool,
    /// The person says that no earlier undo is still on its way.
    pub resend: bool,
}
