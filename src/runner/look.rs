//! Reading back the record that a stage writes to.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::keeper::{Author, no_author};
use super::work::{Halt, Work};
use crate::Error;
use crate::actions::{self, Context};
use crate::engine::ledger::Entry;
use crate::engine::record::{self, Reading};
use crate::engine::{
    Decision, Event, Fault, FaultKind, Finding, Gathered, Intent, Look, Reason, Sight,
};
use crate::expr::{Scope, StageId};
use crate::spec::{Effect, ReadBack, Stage, Task};
use crate::store::{Committed, StoreError};
use crate::time::Timestamp;
use crate::value::Value;

/// This item, as the run that left its intent open had it.
struct Foreign {
    task: Arc<Task>,
    scope: Scope,
    reply: Option<Gathered>,
}

impl Work {
    pub async fn look(&mut self, id: StageId, pause: Duration) -> Result<(), Halt> {
        if !pause.is_zero() {
            self.pause(pause).await?;
        }
        if let Some(read_back) = &self.task.clone().stages[id].read_back {
            self.begin_leg(self.next_leg(), &read_back.look).await?;
        }
        let Some(entry) = self.free_entry(id).await? else { return Ok(()) };
        if !self.own_the_record(id, &entry).await? {
            return Ok(());
        }
        // Another run's write is read and judged as that run would have.
        let origin = self.sheet.state.intent.as_ref().and_then(|intent| intent.origin.clone());
        let foreign = match origin {
            Some(run) => Some(self.as_seen_by(&run, id).await?),
            None => None,
        };
        let (task, shared) = (self.task.clone(), self.shared.clone());
        let (judging, scope) = foreign
            .as_ref()
            .map_or((&*task, self.sheet.scope.clone()), |it| (&*it.task, it.scope.clone()));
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
        let mut context =
            Context::new(&shared.world, &read_back.look, &scope, &mut self.session, &mut self.slot);
        context.workspace = self.sheet.callers_workspace();
        let observed = actions::read::read(&mut context).await?;
        if observed.trouble.is_some() && self.is_excused(id, observed.trouble.as_ref()).await? {
            return Ok(());
        }
        let now = actions::result(&read_back.look, &observed.blobs);
        let (sight, findings) = match (observed.fault, &now) {
            (None, Some(now)) => self.judge_reading(
                stage,
                read_back,
                place,
                &scope,
                now,
                foreign.as_ref().and_then(|it| it.reply.as_ref()),
            )?,
            (fault, _) => (
                Sight::Unread(fault.unwrap_or_else(|| {
                    Fault::new(FaultKind::ActionError, "no result", "It gave no result")
                })),
                Vec::new(),
            ),
        };
        let was_in_place = sight == Sight::Applied && self.sheet.state.intent.is_none();
        if let Some(now) = &now
            && was_in_place
            && stage.effect == Some(Effect::Once)
            && !self.once_is_in_place(id, now, entry).await?
        {
            return Ok(());
        }
        let write = self.sheet.state.write.as_ref();
        let may_land = write.is_some_and(|write| write.can_still_land(&task, id));
        let pieces = observed.blobs.iter().map(|blob| blob.piece.clone()).collect();
        self.sheet.blobs.extend(observed.blobs);
        self.sheet.record(Event::Looked(Look {
            stage: id,
            pieces,
            waited_ms,
            may_land,
            sight,
            findings,
            at: Timestamp::now(),
        }))?;
        self.sheet.recall_stage(id)?;
        if self.sheet.state.stages.len() > id {
            self.sheet.save().await?;
        }
        Ok(())
    }

    fn judge_reading(
        &self,
        stage: &Stage,
        read_back: &ReadBack,
        id: StageId,
        scope: &Scope,
        now: &Value,
        foreign_reply: Option<&Gathered>,
    ) -> Result<(Sight, Vec<Finding>), Error> {
        let (recall, state) = (self.sheet.recall(), &self.sheet.state);
        let write = state.write.as_ref().filter(|_| state.intent.is_some());
        let before =
            write.map(|write| recall.result(&read_back.look, &write.before)).transpose()?;
        let reply = write
            .and_then(|write| write.reply.as_ref())
            .or(foreign_reply)
            .map(|reply| recall.result(stage, &reply.pieces))
            .transpose()?;
        let before = before.as_ref().map(|value| Reading { read_back, value });
        let after = Reading { read_back, value: now };
        Ok(record::judge(stage, id, scope, before.as_ref(), &after, reply))
    }

    /// Whether the record may be read now. If another run left an intent open, this takes it over.
    async fn own_the_record(&mut self, stage: StageId, entry: &Entry) -> Result<bool, Halt> {
        // A person, or a third run, has settled the intent that this run took over.
        if self.has_foreign_intent() && entry.open.is_none() {
            self.sheet.record(Decision::SettledElsewhere { made: false })?;
            return Ok(false);
        }
        let state = &self.sheet.state;
        if let Some(made) = entry.settled_for(self.sheet.keeper.name())
            && state.intent.as_ref().is_some_and(|intent| intent.origin.is_none())
        {
            // A write that was made is only read back, so it needs no claim on the ledger.
            let known = made && state.write.as_ref().is_some_and(|write| write.is_accepted());
            if !known {
                self.sheet.record(Decision::SettledElsewhere { made })?;
            }
            return Ok(known);
        }
        let Some(open) = entry.foreign(self.sheet.keeper.name()) else {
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
            return Ok(self.sheet.record(Event::Fault { stage, fault }).map(|()| false)?);
        }
        let origin = Some(open.author().to_owned()).filter(|run| run != self.sheet.keeper.name());
        let intent = Intent { stage, origin, ..open.intent.clone() };
        if self.claim(Decision::TakeOver(Box::new(intent.clone())), intent, entry.version).await?
            == Committed::Yes
        {
            self.in_doubt_since = Instant::now();
        }
        Ok(false)
    }

    async fn as_seen_by(&mut self, run: &str, stage: StageId) -> Result<Foreign, Error> {
        let (keeper, key) = (self.sheet.keeper.clone(), self.sheet.ledger_key(stage));
        let Author { header, task, item, state, may_still_send } = keeper.author(&key, run).await?;
        if may_still_send && self.sheet.state.write.as_ref().is_some_and(|write| !write.stray) {
            self.sheet.record(Decision::WorkerLost)?;
        }
        let (recall, lost) = (self.sheet.recall(), || no_author(run));
        let scope = recall.scope(&task, &header, &item, &state)?;
        let (task, scope, state) = match state.tool_call().filter(|_| self.sheet.is_in_call()) {
            Some(call) => {
                let tool = task.tool(call.stage, &call.tool).ok_or_else(lost)?.task.clone();
                (tool.clone(), recall.call_scope(&tool, call, &scope)?, &call.state)
            }
            None => (Arc::new(task), scope, &state),
        };
        Ok(Foreign {
            task,
            scope,
            reply: state.write.as_ref().and_then(|write| write.reply.clone()),
        })
    }
}
