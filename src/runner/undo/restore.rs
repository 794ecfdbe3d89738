//! Taking one write back, and proving it by reading back.

use std::time::Duration;

use tokio::time::Instant;

use crate::actions::{self, Context, Observed, Prepared};
use crate::engine::record::{self, Reading};
use crate::engine::undo::{self, Made, Standing};
use crate::engine::{Escalation, FaultKind, Piece, Reason, Ruling, Sight, poll_pause};
use crate::expr::Special;
use crate::net::Setback;
use crate::runner::Signature;
use crate::runner::work::{Halt, Work};
use crate::spec::{ReadBack, Stage};
use crate::value::Value;

/// Why a write stays, if it does.
type Verdict = Result<(), String>;

struct Undoing<'a> {
    made: &'a Made,
    stage: &'a Stage,
    read_back: &'a ReadBack,
    undo: &'a Stage,
    before: Value,
    /// The latest reading.
    seen: Vec<Piece>,
}

impl Work {
    pub(super) async fn undo(
        &mut self,
        made: &Made,
        signature: &Signature,
    ) -> Result<Verdict, Halt> {
        let task = self.task.clone();
        let stage = &task.stages[made.stage];
        let Some((read_back, undo)) =
            stage.read_back.as_deref().and_then(|it| Some((it, it.undo.as_ref()?)))
        else {
            return Ok(Err("its stage has no `undo`".to_owned()));
        };
        let before = self.sheet.recall().result(&read_back.look, &made.before)?;
        let mut undoing = Undoing { made, stage, read_back, undo, before, seen: Vec::new() };
        let verdict = match self.make_ready(made).await? {
            Ok(()) => self.restore(&mut undoing, signature).await?,
            refusal => refusal,
        };
        let (id, seen) = (made.stage, undoing.seen);
        let ruling = match &verdict {
            Ok(()) => Ruling::Undone {
                stage: id,
                seen,
                escalation: note(stage, Reason::Undone, "Its write was taken back."),
            },
            Err(why) => Ruling::NotUndone {
                stage: id,
                seen,
                escalation: note(
                    stage,
                    Reason::NotUndone,
                    &format!("Its write was not taken back: {why}"),
                ),
            },
        };
        signature.sign(&mut self.sheet, ruling)?;
        self.sheet.save().await?;
        Ok(verdict)
    }

    /// Sees that the write is still this run's to answer for, and rebuilds the item's session.
    async fn make_ready(&mut self, made: &Made) -> Result<Verdict, Halt> {
        let (snapshot, key) =
            (self.shared.book()?.store.snapshot()?, self.sheet.ledger_key(made.stage));
        let (open, run) = (snapshot.ledger(&key)?.open, self.sheet.keeper.name());
        let ours = open.is_some_and(|open| open.author() == run);
        if made.after.is_none() && snapshot.backend(&key.task)?.is_some() {
            return Ok(Err("it was never seen to land, and its ledger is in Temporal.".to_owned()));
        }
        drop(snapshot);
        if made.after.is_none() && !ours && self.sheet.state.undoing.open.is_none() {
            return Ok(Err(
                "it was never seen to land, and a later run or a person has settled it since."
                    .to_owned(),
            ));
        }
        for stage in 0..made.stage {
            if self.sheet.state.stages[stage].session().is_some()
                && !self.task.stages[stage].writes()
                && let Some(fault) = self.observe(stage).await?.fault
            {
                return Ok(Err(format!("its session cannot be rebuilt: {}", fault.detail)));
            }
        }
        Ok(Ok(()))
    }

    async fn restore(
        &mut self,
        undoing: &mut Undoing<'_>,
        signature: &Signature,
    ) -> Result<Verdict, Halt> {
        let (read_back, id) = (undoing.read_back, undoing.made.stage);
        let in_flight =
            read_back.settle + undoing.undo.timeout.unwrap_or(self.task.constraints.timeout);
        let mut left = undoing
            .made
            .after
            .as_ref()
            .map(|after| self.sheet.recall().result(&read_back.look, after))
            .transpose()?;
        // Nothing is concluded while the write itself, or an earlier undo, may be on its way.
        let mut window = match &self.sheet.state.write {
            _ if self.sheet.state.undoing.open == Some(id) => in_flight,
            Some(write) if left.is_none() => write.window(&self.task, id),
            _ => Duration::ZERO,
        };
        let (mut since, mut sends, mut failure) = (Instant::now(), 0, String::new());
        loop {
            let waited = since.elapsed();
            let now = match self.read_record(undoing).await? {
                Ok(now) => now,
                Err(why) => return Ok(Err(why)),
            };
            let reading = |value| Reading { read_back, value };
            let (before, after) = (reading(&undoing.before), reading(&now));
            if left.is_none()
                && matches!(
                    record::judge(undoing.stage, id, &self.sheet.scope, &before, &after, None).0,
                    Sight::Applied | Sight::Wrong(_)
                )
            {
                left = Some(now.clone());
                window =
                    if self.sheet.state.undoing.open == Some(id) { window } else { Duration::ZERO };
            }
            match undo::standing(
                &before,
                &Reading { read_back, value: left.as_ref().unwrap_or(&undoing.before) },
                &after,
            ) {
                Standing::Overwritten(how) => {
                    return Ok(Err(format!("somebody else has changed the record since: {how}.")));
                }
                Standing::Restored if left.is_some() || waited >= window => return Ok(Ok(())),
                _ if waited < window => {
                    self.slot.hold(tokio::time::sleep(poll_pause(waited, window))).await?
                }
                Standing::InPart(rest) => {
                    return Ok(Err(format!("only part of it is as before: {rest}.")));
                }
                _ if sends >= self.task.escalation.attempts => return Ok(Err(failure)),
                _ => {
                    let sent = self.send_undo(undoing, now, signature).await?;
                    let excused = self.is_excused(id, sent.trouble.as_ref()).await?;
                    let answered = sent.claim.is_some()
                        && sent.fault.as_ref().is_none_or(|fault| fault.kind != FaultKind::InDoubt);
                    let unsent = sent.fault.as_ref().is_some_and(|fault| fault.nothing_was_sent());
                    let is_final =
                        sent.fault.as_ref().is_none_or(|fault| fault.final_reason().is_some());
                    window = if unsent {
                        Duration::ZERO
                    } else if answered {
                        read_back.settle
                    } else {
                        in_flight
                    };
                    (since, sends) = (
                        Instant::now(),
                        if is_final { u32::MAX } else { sends + u32::from(!excused) },
                    );
                    failure = sent.fault.map_or(
                        "the undo was accepted, but reading back does not show it.".to_owned(),
                        |fault| fault.detail,
                    );
                }
            }
        }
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

    async fn send_undo(
        &mut self,
        undoing: &Undoing<'_>,
        now: Value,
        signature: &Signature,
    ) -> Result<Observed, Halt> {
        let scope = self
            .sheet
            .scope
            .with(Special::Before, undoing.before.clone())
            .with(Special::After, now);
        let mut prepared =
            match Prepared::new(undoing.undo, &scope, &self.shared.world, &self.session) {
                Ok(prepared) => prepared,
                Err(fault) => return Ok(fault.into()),
            };
        let request = prepared.evidence();
        let key = self.idempotency_key(&format!("undo {}", undoing.stage.name), request.piece.hash);
        let mut context = Context::new(
            &self.shared.world,
            undoing.undo,
            &scope,
            &mut self.session,
            &mut self.slot,
        );
        context.idempotency_key = Some(key);
        match prepared.clear(&mut context).await {
            Err(Setback::Fault(fault, trouble)) => return Ok(Observed { trouble, ..fault.into() }),
            cleared => cleared?,
        }
        let escalation = note(
            undoing.stage,
            Reason::NotUndone,
            "Taking its write back was begun and not finished; run `undo` again.",
        );
        let (stage, seen) = (undoing.made.stage, undoing.seen.clone());
        signature.sign(
            &mut self.sheet,
            Ruling::Undo { stage, seen, request: request.piece.clone(), escalation },
        )?;
        self.sheet.blobs.push(request);
        self.sheet.save().await?;
        Ok(prepared.perform(&mut context).await)
    }
}

fn note(stage: &Stage, reason: Reason, detail: &str) -> Escalation {
    Escalation::new(reason, Some(stage.name.clone()), "undo", detail.to_owned())
}
