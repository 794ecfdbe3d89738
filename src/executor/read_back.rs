//! Reading back the record that a stage writes to.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::backend::{IntentOwner, missing_owner};
use super::once::earlier_write_fault;
use super::{Interrupted, ItemExecutor};
use crate::actions::{self, ActionContext, Prepared};
use crate::engine::ledger::LedgerEntry;
use crate::engine::read_back::{self, RecordReading};
use crate::engine::{
    Blob, Decision, Event, Fault, FaultKind, Finding, Intent, ReadBackEvent, ReadBackResult,
    Reason, StageEvidence,
};
use crate::error::{Error, StoreError};
use crate::expr::{ContextVar, Scope, StageId};
use crate::store::CommitResult;
use crate::task::{Effect, Stage, Task};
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
        if let Some(fault) = self.undo_under_way(id) {
            return Ok(self.journal.record(Event::Fault { stage: id, fault })?);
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
            Some(run) => match self.as_seen_by(&run, id).await {
                Err(Error::Store(StoreError::Damaged(_))) => {
                    let detail = format!(
                        "The run {run} began this write, and what it had read was lost to damage in the store. Look at the record, and then use `review settle`."
                    );
                    let fault = earlier_write_fault(Reason::EffectUnknown, detail);
                    return Ok(self.journal.record(Event::Fault { stage: id, fault })?);
                }
                foreign => Some(foreign?),
            },
            None => None,
        };
        let task = self.task.clone();
        let (owner_task, scope) = match &foreign {
            Some(foreign) => (&*foreign.task, foreign.scope.clone()),
            None => (&*task, self.journal.scope.clone()),
        };
        let name = &task.stages[id].name;
        let owner_id = owner_task.stages.iter().position(|it| it.name == *name).unwrap_or(id);
        let damaged = || StoreError::Damaged("an open intent's stage has no read-back".to_owned());
        let stage = owner_task.stages.get(owner_id).ok_or_else(damaged)?;
        let read_back = stage.read_back.as_ref().ok_or_else(damaged)?;

        let (waited, read_at) = (self.in_doubt_since.elapsed(), Timestamp::now());
        let Self { run_context, session, slot, .. } = self;
        let mut context =
            ActionContext::new(&run_context.env, &read_back.read, &scope, session, slot);
        context.workspace = self.journal.callers_workspace();
        let outcome = actions::read::read(&mut context).await?;
        let host_failure = outcome.host_failure.as_ref();
        if host_failure.is_some() && self.is_free_retry(id, host_failure).await? {
            return Ok(());
        }
        let now = actions::result(&read_back.read, &outcome.blobs);
        let reply = foreign.as_ref().and_then(|it| it.reply.as_ref());
        let (reading, findings) = match (outcome.fault, &now) {
            (Some(fault), _) => (ReadBackResult::Unread(fault), Vec::new()),
            (None, None) => {
                let fault = Fault::new(FaultKind::ActionError, "no result", "It gave no result");
                (ReadBackResult::Unread(fault), Vec::new())
            }
            (None, Some(value)) => {
                let record = RecordReading { read_back, value };
                self.judge_reading(stage, owner_id, &scope, &record, reply)?
            }
        };
        if let Some(fault) = self.changed_since_landing(id, &entry, &reading, waited) {
            return Ok(self.journal.record(Event::Fault { stage: id, fault })?);
        }
        // The reading may be from before another run's write of something else.
        if let (ReadBackResult::Applied, None, Some((at, basis))) =
            (&reading, &self.journal.state.intent, entry.last_made)
            && basis != Some(self.basis(id))
            && let Some(lag) = read_back.lag_left(at, read_at)
        {
            return self.pause(lag).await;
        }
        let mut repeat = None;
        if let (ReadBackResult::Applied, Some(now)) = (&reading, &now) {
            let was_in_place = self.journal.state.intent.is_none();
            let is_once = stage.effect == Some(Effect::Once);
            if was_in_place {
                self.note_no_write_needed(id);
            }
            if was_in_place && is_once && !self.once_is_in_place(id, now, entry).await? {
                return Ok(());
            }
            repeat = self.would_repeat_foreign_write(id, now).await?;
        }
        let write = self.journal.state.write.as_ref();
        let may_land = write.is_some_and(|write| write.can_still_land(&task, id));
        let pieces = Blob::pieces(&outcome.blobs);
        self.journal.blobs.extend(outcome.blobs);
        let (at, waited_ms) = (Timestamp::now(), waited.as_millis().try_into().unwrap_or(u64::MAX));
        let event = ReadBackEvent { stage: id, pieces, waited_ms, may_land, reading, findings, at };
        self.journal.record(Event::ReadBack(event))?;
        if let Some(fault) = repeat {
            self.journal.record(Event::Fault { stage: id, fault })?;
        }
        self.journal.load_stage(id)?;
        if self.journal.state.stages.len() > id {
            self.journal.commit().await?;
        }
        Ok(())
    }

    /// No first reading can be trusted while another run's undo may change the record after it.
    fn undo_under_way(&self, id: StageId) -> Option<Fault> {
        let (stage, run) = self.run_context.undone.under_way.get(&self.journal.number)?;
        (*stage == self.task.stages[id].name && self.journal.state.intent.is_none()).then(|| {
            let detail = format!(
                "An undo in the run {run} may still change this record. Finish it with `undo -r {run}`, or reject the item there if it never will, and then retry."
            );
            earlier_write_fault(Reason::Conflict, detail)
        })
    }

    /// Another run has seen this run's write land, and the record no longer shows it. That is no
    /// false success, and a person who took it for one would make the write again.
    fn changed_since_landing(
        &self,
        id: StageId,
        entry: &LedgerEntry,
        reading: &ReadBackResult,
        waited: Duration,
    ) -> Option<Fault> {
        let (ReadBackResult::AsBefore(seen) | ReadBackResult::Different(seen)) = reading else {
            return None;
        };
        let write = self.journal.state.write.as_ref().filter(|write| write.is_accepted())?;
        let has_landed = entry.settled_for(self.journal.backend.name()) == Some(true);
        (has_landed && waited >= write.window(&self.task, id)).then(|| {
            let detail = format!(
                "Another run or a person found that this write was made, but the record has changed since, so this run cannot prove it: {seen}. Use `review accept` or `review settle --done`."
            );
            Fault::halted(Reason::EffectUnknown, "changed since it landed", detail)
        })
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
        let lacks_change = record.lacks_change(stage, id, &self.journal.scope);
        if stage.effect != Some(Effect::CheckFirst) || !lacks_change {
            return Ok(None);
        }
        let before =
            self.journal.loader().result(&read_back.read, &intent.before).unwrap_or_default();
        let scope = self.journal.scope.with(ContextVar::Before, before);
        let Ok(request) = Prepared::new(stage, &scope, &self.run_context.env, &self.session) else {
            return Ok(None);
        };
        let identity = request.identity(&self.journal.backend.key().await?);
        if !intent.is_request(request.evidence().piece.hash, identity) {
            return Ok(None);
        }
        let detail = format!(
            "The run {run} left this write in doubt, and it has landed. Nothing was sent. Accept the item if that write is enough, or retry it to make another."
        );
        Ok(Some(earlier_write_fault(Reason::Conflict, detail)))
    }

    fn judge_reading(
        &self,
        stage: &Stage,
        id: StageId,
        scope: &Scope,
        after: &RecordReading,
        foreign_reply: Option<&StageEvidence>,
    ) -> Result<(ReadBackResult, Vec<Finding>), Error> {
        let loader = self.journal.loader();
        let state = &self.journal.state;
        let read_back = after.read_back;
        let write = if state.intent.is_some() { state.write.as_ref() } else { None };
        let before = write.map(|it| loader.result(&read_back.read, &it.before)).transpose()?;
        let reply = write.and_then(|write| write.reply.as_ref()).or(foreign_reply);
        let reply = reply.map(|reply| loader.result(stage, &reply.pieces)).transpose()?;
        let before = before.as_ref().map(|value| RecordReading { read_back, value });
        Ok(read_back::judge(stage, id, scope, before.as_ref(), after, reply))
    }

    /// Whether the record may be read now. If another run left an intent open, this takes it over.
    async fn acquire_ledger_entry(
        &mut self,
        stage: StageId,
        entry: &LedgerEntry,
    ) -> Result<bool, Interrupted> {
        // A person, or a third run, has settled the intent that this run took over.
        if self.journal.state.has_foreign_intent() && entry.open.is_none() {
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
            let fault = earlier_write_fault(Reason::EffectUnknown, detail);
            self.journal.record(Event::Fault { stage, fault })?;
            return Ok(false);
        }
        let origin = Some(open.owner().to_owned()).filter(|run| run != self.journal.backend.name());
        let intent = Intent { stage, origin, ..open.intent.clone() };
        let committed = self.claim(Decision::TakeOver, intent, entry.version, None).await?;
        if committed == CommitResult::Committed {
            self.in_doubt_since = Instant::now();
        }
        Ok(false)
    }

    async fn as_seen_by(&mut self, run: &str, stage: StageId) -> Result<ForeignIntent, Error> {
        let backend = self.journal.backend.clone();
        let key = self.journal.ledger_key(stage);
        let IntentOwner { header, task, item, state, may_still_send } =
            backend.intent_owner(&key, run).await?;
        let write = self.journal.state.write.as_ref();
        if may_still_send && write.is_some_and(|write| !write.sender_lost) {
            self.journal.record(Decision::WorkerLost)?;
        }
        let loader = self.journal.loader();
        let scope = loader.scope(&task, &header, &item, &state)?;
        let (task, scope, state) = match state.tool_call() {
            Some(call) if self.journal.is_in_call() => {
                let tool = task.tool(call.stage, &call.tool).ok_or_else(|| missing_owner(run))?;
                (tool.task.clone(), loader.call_scope(&tool.task, call, &scope)?, &call.state)
            }
            _ => (Arc::new(task), scope, &state),
        };
        let reply = state.write.as_ref().and_then(|write| write.reply.clone());
        if let Some(write) = &state.write {
            loader.ensure_readable(write)?;
        }
        Ok(ForeignIntent { task, scope, reply })
    }
}
