//! Reading back the record that a stage writes to.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::backend::{IntentOwner, missing_owner};
use super::{Interrupted, ItemExecutor};
use crate::actions::{self, ActionContext, Prepared};
use crate::engine::ledger::LedgerEntry;
use crate::engine::read_back::{self, RecordReading};
use crate::engine::{
    Decision, Event, Fault, FaultKind, Finding, Intent, ReadBackEvent, ReadBackResult, Reason,
    StageEvidence,
};
use crate::error::{Error, StoreError};
use crate::expr::{ContextVar, Scope, StageId};
use crate::store::CommitResult;
use crate::task::{Effect, ReadBackSpec, Stage, Task};
use crate::time::Timestamp;
use crate::value::Value;

/// This item, as the run that left its intent open had it.
struct ForeignIntent {
    task: Arc<Task>,
    scope: Scope,
    reply: Option<StageEvidence>,
}

impl ItemExecutor {
    pub async fn read_back(&mut self, id: StageId, pause: Duration) -> Result<(), Interrupted> {
        if !pause.is_zero() {
            self.pause(pause).await?;
        }
        if let Some(read_back) = &self.task.clone().stages[id].read_back {
            self.begin_activity(self.next_read_kind(), &read_back.read).await?;
        }
        let Some(entry) = self.wait_for_ledger_entry(id).await? else { return Ok(()) };
        if !self.acquire_ledger_entry(id, &entry).await? {
            return Ok(());
        }
        // Another run's write is read and judged as that run would have.
        let origin = self.journal.state.intent.as_ref().and_then(|intent| intent.origin.clone());
        let foreign = match origin {
            Some(run) => Some(self.as_seen_by(&run, id).await?),
            None => None,
        };
        let (task, run_context) = (self.task.clone(), self.run_context.clone());
        let (judging, scope) = foreign
            .as_ref()
            .map_or((&*task, self.journal.scope.clone()), |it| (&*it.task, it.scope.clone()));
        let place = judging
            .stages
            .iter()
            .position(|stage| stage.name == task.stages[id].name)
            .unwrap_or(id);
        let Some((stage, read_back)) =
            judging.stages.get(place).and_then(|stage| Some((stage, stage.read_back.as_ref()?)))
        else {
            return Err(
                StoreError::Damaged("an open intent's stage has no read-back".to_owned()).into()
            );
        };

        let waited_ms = self.in_doubt_since.elapsed().as_millis().try_into().unwrap_or(u64::MAX);
        let mut context = ActionContext::new(
            &run_context.env,
            &read_back.read,
            &scope,
            &mut self.session,
            &mut self.slot,
        );
        context.workspace = self.journal.callers_workspace();
        let outcome = actions::read::read(&mut context).await?;
        if outcome.host_failure.is_some()
            && self.is_free_retry(id, outcome.host_failure.as_ref()).await?
        {
            return Ok(());
        }
        let now = actions::result(&read_back.read, &outcome.blobs);
        let (reading, findings) = match (outcome.fault, &now) {
            (None, Some(now)) => self.judge_reading(
                stage,
                read_back,
                place,
                &scope,
                now,
                foreign.as_ref().and_then(|it| it.reply.as_ref()),
            )?,
            (fault, _) => (
                ReadBackResult::Unread(fault.unwrap_or_else(|| {
                    Fault::new(FaultKind::ActionError, "no result", "It gave no result")
                })),
                Vec::new(),
            ),
        };
        let was_in_place =
            reading == ReadBackResult::Applied && self.journal.state.intent.is_none();
        if let Some(now) = &now
            && was_in_place
            && stage.effect == Some(Effect::Once)
            && !self.once_is_in_place(id, now, entry).await?
        {
            return Ok(());
        }
        let repeat = match (&reading, &now) {
            (ReadBackResult::Applied, Some(now)) => {
                self.would_repeat_foreign_write(id, now).await?
            }
            _ => None,
        };
        let write = self.journal.state.write.as_ref();
        let may_land = write.is_some_and(|write| write.can_still_land(&task, id));
        let pieces = outcome.blobs.iter().map(|blob| blob.piece.clone()).collect();
        self.journal.blobs.extend(outcome.blobs);
        self.journal.record(Event::ReadBack(ReadBackEvent {
            stage: id,
            pieces,
            waited_ms,
            may_land,
            reading,
            findings,
            at: Timestamp::now(),
        }))?;
        if let Some(fault) = repeat {
            self.journal.record(Event::Fault { stage: id, fault })?;
        }
        self.journal.load_stage(id)?;
        if self.journal.state.stages.len() > id {
            self.journal.commit().await?;
        }
        Ok(())
    }

    /// Another run's write in doubt has landed. If this run would now send the same request, it is
    /// unclear whether it was started to finish that write or to make a second one.
    async fn would_repeat_foreign_write(
        &self,
        id: StageId,
        now: &Value,
    ) -> Result<Option<Fault>, Error> {
        let stage = &self.task.stages[id];
        let (Some(intent), Some(read_back)) = (&self.journal.state.intent, &stage.read_back) else {
            return Ok(None);
        };
        let Some(run) = &intent.origin else { return Ok(None) };
        let record = RecordReading { read_back, value: now };
        let (reading, _) = read_back::judge(stage, id, &self.journal.scope, None, &record, None);
        if stage.effect != Some(Effect::CheckFirst)
            || !matches!(reading, ReadBackResult::AsBefore(_))
        {
            return Ok(None);
        }
        let before =
            self.journal.loader().result(&read_back.read, &intent.before).unwrap_or_default();
        let scope = self.journal.scope.with(ContextVar::Before, before);
        let Ok(request) = Prepared::new(stage, &scope, &self.run_context.env, &self.session) else {
            return Ok(None);
        };
        let identity = request.identity(&self.journal.backend.key().await?);
        if intent.identity != Some(identity) && intent.content() != request.evidence().piece.hash {
            return Ok(None);
        }
        let detail = format!(
            "The run {run} left this write in doubt, and it has landed. Nothing was sent. Accept the item if that write is enough, or retry it to make another."
        );
        Ok(Some(Fault::new(FaultKind::Halted(Reason::Conflict), "an earlier run's write", detail)))
    }

    fn judge_reading(
        &self,
        stage: &Stage,
        read_back: &ReadBackSpec,
        id: StageId,
        scope: &Scope,
        now: &Value,
        foreign_reply: Option<&StageEvidence>,
    ) -> Result<(ReadBackResult, Vec<Finding>), Error> {
        let (loader, state) = (self.journal.loader(), &self.journal.state);
        let write = state.write.as_ref().filter(|_| state.intent.is_some());
        let before =
            write.map(|write| loader.result(&read_back.read, &write.before)).transpose()?;
        let reply = write
            .and_then(|write| write.reply.as_ref())
            .or(foreign_reply)
            .map(|reply| loader.result(stage, &reply.pieces))
            .transpose()?;
        let before = before.as_ref().map(|value| RecordReading { read_back, value });
        let after = RecordReading { read_back, value: now };
        Ok(read_back::judge(stage, id, scope, before.as_ref(), &after, reply))
    }

    /// Whether the record may be read now. If another run left an intent open, this takes it over.
    async fn acquire_ledger_entry(
        &mut self,
        stage: StageId,
        entry: &LedgerEntry,
    ) -> Result<bool, Interrupted> {
        // A person, or a third run, has settled the intent that this run took over.
        if self.has_foreign_intent() && entry.open.is_none() {
            self.journal.record(Decision::SettledElsewhere { made: false })?;
            return Ok(false);
        }
        let state = &self.journal.state;
        if let Some(made) = entry.settled_for(self.journal.backend.name())
            && state.intent.as_ref().is_some_and(|intent| intent.origin.is_none())
        {
            // A write that was made is only read back, so it needs no claim on the ledger.
            let known = made && state.write.as_ref().is_some_and(|write| write.is_accepted());
            if !known {
                self.journal.record(Decision::SettledElsewhere { made })?;
            }
            return Ok(known);
        }
        let Some(open) = entry.foreign(self.journal.backend.name()) else {
            self.ledger_seen = Some(entry.version);
            return Ok(true);
        };
        if open.intent.before.is_empty() {
            let detail = format!(
                "The run {} began this write with no read-back, and never saw the answer.",
                open.run
            );
            let fault = Fault::new(
                FaultKind::Halted(Reason::EffectUnknown),
                "an earlier run's write",
                detail,
            );
            return Ok(self.journal.record(Event::Fault { stage, fault }).map(|()| false)?);
        }
        let origin = Some(open.owner().to_owned()).filter(|run| run != self.journal.backend.name());
        let intent = Intent { stage, origin, ..open.intent.clone() };
        if self.claim(Decision::TakeOver(Box::new(intent.clone())), intent, entry.version).await?
            == CommitResult::Committed
        {
            self.in_doubt_since = Instant::now();
        }
        Ok(false)
    }

    async fn as_seen_by(&mut self, run: &str, stage: StageId) -> Result<ForeignIntent, Error> {
        let (backend, key) = (self.journal.backend.clone(), self.journal.ledger_key(stage));
        let IntentOwner { header, task, item, state, may_still_send } =
            backend.intent_owner(&key, run).await?;
        if may_still_send
            && self.journal.state.write.as_ref().is_some_and(|write| !write.sender_lost)
        {
            self.journal.record(Decision::WorkerLost)?;
        }
        let (loader, lost) = (self.journal.loader(), || missing_owner(run));
        let scope = loader.scope(&task, &header, &item, &state)?;
        let (task, scope, state) = match state.tool_call().filter(|_| self.journal.is_in_call()) {
            Some(call) => {
                let tool = task.tool(call.stage, &call.tool).ok_or_else(lost)?.task.clone();
                (tool.clone(), loader.call_scope(&tool, call, &scope)?, &call.state)
            }
            None => (Arc::new(task), scope, &state),
        };
        Ok(ForeignIntent {
            task,
            scope,
            reply: state.write.as_ref().and_then(|write| write.reply.clone()),
        })
    }
}
