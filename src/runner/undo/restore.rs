//! Taking one write back, and proving it by reading back.

use std::time::Duration;

use tokio::time::Instant;

use super::UndoOptions;
use crate::actions::{self, Context, Observed, Prepared};
use crate::engine::record::{self, Reading};
use crate::engine::undo::{self, Made, Standing};
use crate::engine::{
    Escalation, Event, Fault, FaultKind, Hash, Piece, Reason, Ruling, Sight, poll_pause,
};
use crate::expr::{Scope, Special};
use crate::net::Setback;
use crate::runner::Signature;
use crate::runner::work::{Halt, Work};
use crate::spec::{ReadBack, Stage};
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
struct Undoing<'a> {
    made: &'a Made,
    stage: &'a Stage,
    read_back: &'a ReadBack,
    undo: &'a Stage,
    before: Value,
    /// The record as the write left it, once that has been seen.
    left: Option<Value>,
    /// The latest reading.
    seen: Vec<Piece>,
    /// The request of an undo that got no answer, and can land at any time.
    unanswered: Option<Hash>,
    /// Whether the wait for the last undo was seen through, and it had not landed.
    waited_out: bool,
}

impl Work {
    pub(super) async fn undo(
        &mut self,
        made: &Made,
        options: &UndoOptions<'_>,
    ) -> Result<UndoResult, Halt> {
        let task = self.task.clone();
        let stage = &task.stages[made.stage];
        let Some((read_back, undo)) =
            stage.read_back.as_deref().and_then(|it| Some((it, it.undo.as_ref()?)))
        else {
            return Ok(UndoResult::Refused("its stage has no `undo`".to_owned()));
        };
        let recall = self.sheet.recall();
        let before = recall.result(&read_back.look, &made.before)?;
        let left = made.after.as_ref().map(|after| recall.result(&read_back.look, after));
        let left = left.transpose()?;
        let mut unanswered = None;
        if read_back.resend_after.is_none() && !options.resend {
            unanswered = self.unanswered_undo(made)?;
        }
        let mut undoing = Undoing {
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
            None => self.restore(&mut undoing, options.signature).await?,
        };
        // The item keeps its open question, so that a person can still settle it.
        let is_undecided = matches!(&result, UndoResult::Refused(why) if why == WRITE_MAY_LAND);
        if !options.dry_run && !is_undecided {
            options.signature.sign(&mut self.sheet, ruling(undoing, &result))?;
            self.sheet.save().await?;
        }
        Ok(result)
    }

    /// The request that an earlier `undo` sent for this write, if it may still land.
    fn unanswered_undo(&self, made: &Made) -> Result<Option<Hash>, Halt> {
        let undoing = &self.sheet.state.undoing;
        if undoing.open != Some(made.stage) || undoing.settled {
            return Ok(None);
        }
        let journal = self.sheet.keeper.journal(self.sheet.number)?;
        Ok(journal.iter().rev().find_map(|record| match &record.event {
            Event::Ruling(Ruling::Undo { request, .. }) => Some(request.hash),
            _ => None,
        }))
    }

    /// Sees that the write is still this run's to answer for, and rebuilds the item's session.
    async fn why_not_ready(&mut self, made: &Made) -> Result<Option<String>, Halt> {
        let snapshot = self.shared.book()?.store.snapshot()?;
        let key = self.sheet.ledger_key(made.stage);
        let open = snapshot.ledger(&key)?.open;
        let ours = open.is_some_and(|open| open.author() == self.sheet.keeper.name());
        if made.after.is_none() && snapshot.backend(&key.task)?.is_some() {
            return Ok(Some(
                "it was never seen to land, and its ledger is in Temporal.".to_owned(),
            ));
        }
        drop(snapshot);
        if made.after.is_none() && !ours && self.sheet.state.undoing.open.is_none() {
            return Ok(Some(
                "it was never seen to land, and a later run or a person has settled it since."
                    .to_owned(),
            ));
        }
        for stage in 0..made.stage {
            if self.sheet.state.stages[stage].session().is_some()
                && !self.task.stages[stage].writes()
                && let Some(fault) = self.observe(stage).await?.fault
            {
                return Ok(Some(format!("its session cannot be rebuilt: {}", fault.detail)));
            }
        }
        Ok(None)
    }

    /// Reads the record once, and says what `restore` would do.
    async fn plan_undo(&mut self, undoing: &mut Undoing<'_>) -> Result<UndoResult, Halt> {
        let now = match self.read_record(undoing).await? {
            Ok(now) => now,
            Err(why) => return Ok(UndoResult::Refused(why)),
        };
        Ok(match self.standing(undoing, &now) {
            Standing::Overwritten(how) => overwritten(&how),
            Standing::InPart(rest) => in_part(&rest),
            Standing::Restored if self.write_may_land(undoing) => {
                UndoResult::Refused(WRITE_MAY_LAND.to_owned())
            }
            Standing::Restored => {
                UndoResult::Planned("nothing to send: the record is as it was before".to_owned())
            }
            Standing::AsLeft => match self.prepare_undo(undoing, &self.undo_scope(undoing, now)) {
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
        undoing: &mut Undoing<'_>,
        signature: &Signature,
    ) -> Result<UndoResult, Halt> {
        let read_back = undoing.read_back;
        let id = undoing.made.stage;
        let timeout = undoing.undo.timeout.unwrap_or(self.task.constraints.timeout);
        let in_flight = read_back.wait_without_answer(timeout);
        let state = &self.sheet.state;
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
                Standing::Overwritten(how) => return Ok(overwritten(&how)),
                Standing::Restored if undoing.left.is_some() => return Ok(UndoResult::Undone),
                _ if waited < wait => {
                    self.slot.hold(tokio::time::sleep(poll_pause(waited, wait))).await?;
                    continue;
                }
                Standing::Restored if self.write_may_land(undoing) => {
                    return Ok(UndoResult::Refused(WRITE_MAY_LAND.to_owned()));
                }
                Standing::Restored => return Ok(UndoResult::Undone),
                Standing::InPart(rest) => return Ok(in_part(&rest)),
                Standing::AsLeft if sends_left > 0 => {}
                Standing::AsLeft if undoing.unanswered.is_some() => {
                    return Ok(UndoResult::Refused(UNDO_MAY_LAND.to_owned()));
                }
                Standing::AsLeft => {
                    undoing.waited_out = true;
                    return Ok(UndoResult::Refused(failure));
                }
            }

            let (sent, request) = self.send_undo(undoing, now, signature).await?;
            let excused = self.is_excused(id, sent.trouble.as_ref()).await?;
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
            } else if !excused {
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
    fn standing(&self, undoing: &mut Undoing<'_>, now: &Value) -> Standing {
        let read_back = undoing.read_back;
        let before = Reading { read_back, value: &undoing.before };
        let after = Reading { read_back, value: now };
        if undoing.left.is_none() {
            let (stage, id) = (undoing.stage, undoing.made.stage);
            let (sight, _) =
                record::judge(stage, id, &self.sheet.scope, Some(&before), &after, None);
            if matches!(sight, Sight::Applied | Sight::Wrong(_)) {
                undoing.left = Some(now.clone());
            }
        }
        let left = Reading { read_back, value: undoing.left.as_ref().unwrap_or(&undoing.before) };
        undo::standing(&before, &left, &after)
    }

    fn write_may_land(&self, undoing: &Undoing<'_>) -> bool {
        let write = self.sheet.state.write.as_ref();
        undoing.left.is_none()
            && write.is_some_and(|write| write.can_still_land(&self.task, undoing.made.stage))
    }

    async fn read_record(
        &mut self,
        undoing: &mut Undoing<'_>,
    ) -> Result<Result<Value, String>, Halt> {
        let look = &undoing.read_back.look;
        let mut context = Context::new(
            &self.shared.world,
            look,
            &self.sheet.scope,
            &mut self.session,
            &mut self.slot,
        );
        let Observed { blobs, fault, .. } = actions::read::persist(&mut context, None).await?;
        let now = actions::result(look, &blobs).unwrap_or_default();
        undoing.seen = blobs.iter().map(|blob| blob.piece.clone()).collect();
        self.sheet.blobs = blobs;
        Ok(fault
            .map_or(Ok(now), |fault| Err(format!("the record cannot be read: {}", fault.detail))))
    }

    fn undo_scope(&self, undoing: &Undoing<'_>, now: Value) -> Scope {
        self.sheet.scope.with(Special::Before, undoing.before.clone()).with(Special::After, now)
    }

    /// After an undo that may still land, only the same conditional request may be sent.
    fn prepare_undo<'a>(
        &mut self,
        undoing: &Undoing<'a>,
        scope: &Scope,
    ) -> Result<Prepared<'a>, Fault> {
        let prepared = Prepared::new(undoing.undo, scope, &self.shared.world, &self.session)?;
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
        undoing: &Undoing<'_>,
        now: Value,
        signature: &Signature,
    ) -> Result<(Observed, Option<Hash>), Halt> {
        let scope = self.undo_scope(undoing, now);
        let mut prepared = match self.prepare_undo(undoing, &scope) {
            Ok(prepared) => prepared,
            Err(fault) => return Ok((fault.into(), None)),
        };
        let request = self.context(undoing.made.stage).redact_request(prepared.evidence());
        let hash = request.piece.hash;
        let key = self.idempotency_key(&self.undo_purpose(undoing)?, hash);
        let mut context = Context::new(
            &self.shared.world,
            undoing.undo,
            &scope,
            &mut self.session,
            &mut self.slot,
        );
        context.idempotency_key = Some(key);
        match prepared.clear(&mut context).await {
            Err(Setback::Fault(fault, trouble)) => {
                return Ok((Observed { trouble, ..fault.into() }, None));
            }
            cleared => cleared?,
        }
        let escalation = note(
            undoing.stage,
            Reason::NotUndone,
            "Taking its write back was begun and not finished; run `undo` again.",
        );
        let ruling = Ruling::Undo {
            stage: undoing.made.stage,
            seen: undoing.seen.clone(),
            request: request.piece.clone(),
            escalation,
        };
        signature.sign(&mut self.sheet, ruling)?;
        self.sheet.blobs.push(request);
        self.sheet.save().await?;
        Ok((prepared.perform(&mut context).await, Some(hash)))
    }

    /// A service keeps its answer to a key, so an undo that failed for certain gets a new one.
    fn undo_purpose(&self, undoing: &Undoing<'_>) -> Result<String, Halt> {
        let journal = self.sheet.keeper.journal(self.sheet.number)?;
        let failures = journal.iter().filter(|record| {
            matches!(record.event, Event::Ruling(Ruling::NotUndone { settled: true, .. }))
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

fn ruling(undoing: Undoing<'_>, result: &UndoResult) -> Ruling {
    let stage = undoing.made.stage;
    let seen = undoing.seen;
    let UndoResult::Refused(why) = result else {
        let escalation = note(undoing.stage, Reason::Undone, "Its write was taken back.");
        return Ruling::Undone { stage, seen, escalation };
    };
    let detail = format!("Its write was not taken back: {why}");
    let escalation = note(undoing.stage, Reason::NotUndone, &detail);
    Ruling::NotUndone { stage, seen, escalation, settled: undoing.waited_out }
}

fn note(stage: &Stage, reason: Reason, detail: &str) -> Escalation {
    Escalation::new(reason, Some(stage.name.clone()), "undo", detail.to_owned())
}
