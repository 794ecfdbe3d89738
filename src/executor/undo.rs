//! Taking one write back, and proving it by reading back.

use std::time::Duration;

use tokio::time::Instant;

use super::reviewer::Reviewer;
use super::{Interrupted, ItemExecutor};
use crate::actions::{self, ActionContext, ActionOutcome, Prepared};
use crate::engine::read_back::{self, RecordReading};
use crate::engine::undo::{self, RecordState, UndoTarget};
use crate::engine::{
    Escalation, Event, EvidenceRef, Fault, FaultKind, ReadBackResult, Reason, ReviewDecision,
    poll_pause,
};
use crate::expr::{ContextVar, Scope};
use crate::hash::Hash;
use crate::net::AdmitError;
use crate::task::{ReadBackSpec, Stage};
use crate::value::Value;

const WRITE_MAY_LAND: &str =
    "it got no answer and does not show, but it may still land. Run `undo` again later.";
const UNDO_MAY_LAND: &str = "the undo got no answer and does not show, but it may still land. \
    If you know that it will not, run `undo --resend`.";

/// What came of trying to take one write back.
pub enum UndoResult {
    Undone,
    /// For a dry run: what would be done.
    Planned(String),
    Refused(String),
}

/// One write that is being taken back.
struct UndoAttempt<'a> {
    made: &'a UndoTarget,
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
    /// Whether the wait for the last undo was seen through, and it had not landed.
    waited_out: bool,
}

impl ItemExecutor {
    pub async fn undo(
        &mut self,
        made: &UndoTarget,
        options: &UndoOptions<'_>,
    ) -> Result<UndoResult, Interrupted> {
        let task = self.task.clone();
        let stage = &task.stages[made.stage];
        let Some((read_back, undo)) =
            stage.read_back.as_deref().and_then(|it| Some((it, it.undo.as_ref()?)))
        else {
            return Ok(UndoResult::Refused("its stage has no `undo`".to_owned()));
        };
        let loader = self.journal.loader();
        let before = loader.result(&read_back.read, &made.before)?;
        let left = made.after.as_ref().map(|after| loader.result(&read_back.read, after));
        let left = left.transpose()?;
        let mut unanswered = None;
        if read_back.resend_after.is_none() && !options.resend {
            unanswered = self.unanswered_undo(made)?;
        }
        let mut undoing = UndoAttempt {
            made,
            stage,
            read_back,
            undo,
            before,
            left,
            seen: Vec::new(),
            unanswered,
            waited_out: false,
        };
        let result = match self.why_not_ready(made).await? {
            Some(why) => UndoResult::Refused(why),
            None if options.dry_run => self.plan_undo(&mut undoing).await?,
            None => self.restore(&mut undoing, options.reviewer).await?,
        };
        // The item keeps its open question, so that a person can still settle it.
        let is_undecided = matches!(&result, UndoResult::Refused(why) if why == WRITE_MAY_LAND);
        if !options.dry_run && !is_undecided {
            options.reviewer.sign(&mut self.journal, ruling(undoing, &result))?;
            self.journal.commit().await?;
        }
        Ok(result)
    }

    /// The request that an earlier `undo` sent for this write, if it may still land.
    fn unanswered_undo(&self, made: &UndoTarget) -> Result<Option<Hash>, Interrupted> {
        let undoing = &self.journal.state.undoing;
        if undoing.open != Some(made.stage) || undoing.settled {
            return Ok(None);
        }
        let journal = self.journal.backend.journal(self.journal.number)?;
        Ok(journal.iter().rev().find_map(|record| match &record.event {
            Event::Review(ReviewDecision::Undo { request, .. }) => Some(request.hash),
            _ => None,
        }))
    }

    /// Sees that the write is still this run's to answer for, and rebuilds the item's session.
    async fn why_not_ready(&mut self, made: &UndoTarget) -> Result<Option<String>, Interrupted> {
        let snapshot = self.run_context.local_backend()?.store.snapshot()?;
        let key = self.journal.ledger_key(made.stage);
        let open = snapshot.ledger(&key)?.open;
        let ours = open.is_some_and(|open| open.owner() == self.journal.backend.name());
        if made.after.is_none() && snapshot.ledger_location(&key.task)?.is_some() {
            return Ok(Some(
                "it was never seen to land, and its ledger is in Temporal.".to_owned(),
            ));
        }
        drop(snapshot);
        if made.after.is_none() && !ours && self.journal.state.undoing.open.is_none() {
            return Ok(Some(
                "it was never seen to land, and a later run or a person has settled it since."
                    .to_owned(),
            ));
        }
        for stage in 0..made.stage {
            if self.journal.state.stages[stage].session().is_some()
                && !self.task.stages[stage].writes()
                && let Some(fault) = self.run_read(stage).await?.fault
            {
                return Ok(Some(format!("its session cannot be rebuilt: {}", fault.detail)));
            }
        }
        Ok(None)
    }

    /// Reads the record once, and says what `restore` would do.
    async fn plan_undo(
        &mut self,
        undoing: &mut UndoAttempt<'_>,
    ) -> Result<UndoResult, Interrupted> {
        let now = match self.read_record(undoing).await? {
            Ok(now) => now,
            Err(why) => return Ok(UndoResult::Refused(why)),
        };
        Ok(match self.standing(undoing, &now) {
            RecordState::Overwritten(how) => overwritten(&how),
            RecordState::InPart(rest) => in_part(&rest),
            RecordState::Restored if self.write_may_land(undoing) => {
                UndoResult::Refused(WRITE_MAY_LAND.to_owned())
            }
            RecordState::Restored => {
                UndoResult::Planned("nothing to send: the record is as it was before".to_owned())
            }
            RecordState::AsLeft => match self.prepare_undo(undoing, &self.undo_scope(undoing, now))
            {
                Ok(request) => {
                    let context = self.context(undoing.made.stage);
                    UndoResult::Planned(context.redact_text(&request.describe()))
                }
                Err(fault) => UndoResult::Refused(fault.detail),
            },
        })
    }

    async fn restore(
        &mut self,
        undoing: &mut UndoAttempt<'_>,
        reviewer: &Reviewer,
    ) -> Result<UndoResult, Interrupted> {
        let read_back = undoing.read_back;
        let id = undoing.made.stage;
        let timeout = undoing.undo.timeout.unwrap_or(self.task.constraints.timeout);
        let in_flight = read_back.wait_without_answer(timeout);
        let state = &self.journal.state;
        // Nothing is concluded while the write itself, or an earlier undo, may be on its way.
        let mut window = Duration::ZERO;
        if state.undoing.open == Some(id) && !state.undoing.settled {
            window = in_flight;
        }
        let write_window = state.write.as_ref().map(|write| write.window(&self.task, id));
        let mut since = Instant::now();
        let mut sends_left = self.task.escalation.attempts;
        let mut failure = String::new();
        loop {
            let waited = since.elapsed();
            let now = match self.read_record(undoing).await? {
                Ok(now) => now,
                Err(why) => return Ok(UndoResult::Refused(why)),
            };
            let standing = self.standing(undoing, &now);
            let wait = match undoing.left {
                Some(_) => window,
                None => window.max(write_window.unwrap_or_default()),
            };
            match standing {
                RecordState::Overwritten(how) => return Ok(overwritten(&how)),
                RecordState::Restored if undoing.left.is_some() => return Ok(UndoResult::Undone),
                _ if waited < wait => {
                    self.slot.hold(tokio::time::sleep(poll_pause(waited, wait))).await?;
                    continue;
                }
                RecordState::Restored if self.write_may_land(undoing) => {
                    return Ok(UndoResult::Refused(WRITE_MAY_LAND.to_owned()));
                }
                RecordState::Restored => return Ok(UndoResult::Undone),
                RecordState::InPart(rest) => return Ok(in_part(&rest)),
                RecordState::AsLeft if sends_left > 0 => {}
                RecordState::AsLeft if undoing.unanswered.is_some() => {
                    return Ok(UndoResult::Refused(UNDO_MAY_LAND.to_owned()));
                }
                RecordState::AsLeft => {
                    undoing.waited_out = true;
                    return Ok(UndoResult::Refused(failure));
                }
            }

            let (sent, request) = self.send_undo(undoing, now, reviewer).await?;
            let is_free = self.is_free_retry(id, sent.host_failure.as_ref()).await?;
            let fault = sent.fault.as_ref();
            let in_doubt = fault.is_some_and(|fault| fault.kind == FaultKind::InDoubt);
            if fault.is_some_and(Fault::nothing_was_sent) {
                window = Duration::ZERO;
            } else if sent.claim.is_some() && !in_doubt {
                window = read_back.settle;
            } else {
                window = in_flight;
                if read_back.resend_after.is_none() {
                    undoing.unanswered = request;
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

    /// How the record stands. A write that shows for the first time is noted as it is now.
    fn standing(&self, undoing: &mut UndoAttempt<'_>, now: &Value) -> RecordState {
        let read_back = undoing.read_back;
        let before = RecordReading { read_back, value: &undoing.before };
        let after = RecordReading { read_back, value: now };
        if undoing.left.is_none() {
            let (stage, id) = (undoing.stage, undoing.made.stage);
            let (reading, _) =
                read_back::judge(stage, id, &self.journal.scope, Some(&before), &after, None);
            if matches!(reading, ReadBackResult::Applied | ReadBackResult::Wrong(_)) {
                undoing.left = Some(now.clone());
            }
        }
        let left =
            RecordReading { read_back, value: undoing.left.as_ref().unwrap_or(&undoing.before) };
        undo::record_state(&before, &left, &after)
    }

    fn write_may_land(&self, undoing: &UndoAttempt<'_>) -> bool {
        let write = self.journal.state.write.as_ref();
        undoing.left.is_none()
            && write.is_some_and(|write| write.can_still_land(&self.task, undoing.made.stage))
    }

    async fn read_record(
        &mut self,
        undoing: &mut UndoAttempt<'_>,
    ) -> Result<Result<Value, String>, Interrupted> {
        let look = &undoing.read_back.read;
        let mut context = ActionContext::new(
            &self.run_context.env,
            look,
            &self.journal.scope,
            &mut self.session,
            &mut self.slot,
        );
        let ActionOutcome { blobs, fault, .. } =
            actions::read::read_with_retries(&mut context, None).await?;
        let now = actions::result(look, &blobs).unwrap_or_default();
        undoing.seen = blobs.iter().map(|blob| blob.piece.clone()).collect();
        self.journal.blobs = blobs;
        Ok(fault
            .map_or(Ok(now), |fault| Err(format!("the record cannot be read: {}", fault.detail))))
    }

    fn undo_scope(&self, undoing: &UndoAttempt<'_>, now: Value) -> Scope {
        self.journal
            .scope
            .with(ContextVar::Before, undoing.before.clone())
            .with(ContextVar::After, now)
    }

    /// After an undo that may still land, only the same conditional request may be sent.
    fn prepare_undo<'a>(
        &mut self,
        undoing: &UndoAttempt<'a>,
        scope: &Scope,
    ) -> Result<Prepared<'a>, Fault> {
        let prepared = Prepared::new(undoing.undo, scope, &self.run_context.env, &self.session)?;
        let request = self.context(undoing.made.stage).redact_request(prepared.evidence());
        match undoing.unanswered {
            Some(earlier) if earlier != request.piece.hash || prepared.condition().is_none() => {
                Err(Fault::new(FaultKind::Halted(Reason::NotUndone), "undo", UNDO_MAY_LAND))
            }
            _ => Ok(prepared),
        }
    }

    /// Gives what came of it, and the hash of the request if one was sent.
    async fn send_undo(
        &mut self,
        undoing: &UndoAttempt<'_>,
        now: Value,
        reviewer: &Reviewer,
    ) -> Result<(ActionOutcome, Option<Hash>), Interrupted> {
        let scope = self.undo_scope(undoing, now);
        let mut prepared = match self.prepare_undo(undoing, &scope) {
            Ok(prepared) => prepared,
            Err(fault) => return Ok((fault.into(), None)),
        };
        let request = self.context(undoing.made.stage).redact_request(prepared.evidence());
        let hash = request.piece.hash;
        let key = self.idempotency_key(&self.undo_purpose(undoing)?, hash);
        let mut context = ActionContext::new(
            &self.run_context.env,
            undoing.undo,
            &scope,
            &mut self.session,
            &mut self.slot,
        );
        context.idempotency_key = Some(key);
        match prepared.admit(&mut context).await {
            Err(AdmitError::Fault(fault, host_failure)) => {
                return Ok((ActionOutcome { host_failure, ..fault.into() }, None));
            }
            cleared => cleared?,
        }
        let escalation = note(
            undoing.stage,
            Reason::NotUndone,
            "Taking its write back was begun and not finished; run `undo` again.",
        );
        let ruling = ReviewDecision::Undo {
            stage: undoing.made.stage,
            seen: undoing.seen.clone(),
            request: request.piece.clone(),
            escalation,
        };
        reviewer.sign(&mut self.journal, ruling)?;
        self.journal.blobs.push(request);
        self.journal.commit().await?;
        Ok((prepared.perform(&mut context).await, Some(hash)))
    }

    /// A service keeps its answer to a key, so an undo that failed for certain gets a new one.
    fn undo_purpose(&self, undoing: &UndoAttempt<'_>) -> Result<String, Interrupted> {
        let journal = self.journal.backend.journal(self.journal.number)?;
        let failures = journal.iter().filter(|record| {
            matches!(record.event, Event::Review(ReviewDecision::NotUndone { settled: true, .. }))
        });
        Ok(match failures.count() {
            0 => format!("undo {}", undoing.stage.name),
            renewals => format!("undo {} renewal {renewals}", undoing.stage.name),
        })
    }
}

fn overwritten(how: &str) -> UndoResult {
    UndoResult::Refused(format!("somebody else has changed the record since: {how}."))
}

fn in_part(rest: &str) -> UndoResult {
    UndoResult::Refused(format!("only part of it is as before: {rest}."))
}

fn ruling(undoing: UndoAttempt<'_>, result: &UndoResult) -> ReviewDecision {
    let stage = undoing.made.stage;
    let seen = undoing.seen;
    let UndoResult::Refused(why) = result else {
        let escalation = note(undoing.stage, Reason::Undone, "Its write was taken back.");
        return ReviewDecision::Undone { stage, seen, escalation };
    };
    let detail = format!("Its write was not taken back: {why}");
    let escalation = note(undoing.stage, Reason::NotUndone, &detail);
    ReviewDecision::NotUndone { stage, seen, escalation, settled: undoing.waited_out }
}

fn note(stage: &Stage, reason: Reason, detail: &str) -> Escalation {
    Escalation::new(reason, Some(stage.name.clone()), "undo", detail.to_owned())
}

/// What a person asks of `undo`.
pub struct UndoOptions<'a> {
    /// The items whose writes are taken back, or with none given, all.
    pub keys: &'a [String],
    pub reviewer: &'a Reviewer,
    /// Read the records, and send nothing.
    pub dry_run: bool,
    /// The person's word that no earlier undo is still on its way.
    pub resend: bool,
}
