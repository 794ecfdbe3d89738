//! Doing a stage's action, and recording what came of it.

use super::work::{Halt, Work};
use crate::Error;
use crate::actions::{self, Context, Observed};
use crate::engine::{Decision, Event, Fault, FaultKind, Gathered, Held, Reason};
use crate::expr::StageId;
use crate::net::Trouble;
use crate::pace::{Leg, Stopping, Wish};
use crate::spec::{ActionSpec, Reader};

impl Work {
    pub async fn act(&mut self, stage: StageId) -> Result<(), Halt> {
        let task = self.task.clone();
        let (spec, writes) = (&task.stages[stage], task.stages[stage].writes());
        let observed = match &spec.action {
            ActionSpec::Agent(agent) => self.give_to_agent(stage, agent).await?,
            ActionSpec::Judge(judge) => Some(self.judge_stage(stage, judge).await?),
            _ if writes => self.write(stage).await?,
            _ => Some(self.observe(stage).await?),
        };
        let Some(observed) = observed else { return Ok(()) };
        let trouble = observed.trouble.clone();
        self.record_observed(stage, observed)?;
        if writes || spec.judge().is_some() {
            self.sheet.save().await?;
            self.slot.ask(|| Wish::Settle).await?;
        }
        if self.sheet.state.may_have_written_once(&self.task) {
            return Ok(());
        }
        // A stop while this is in doubt costs no attempt either.
        let excused = self.is_excused(stage, trouble.as_ref()).await;
        if !matches!(excused, Ok(false)) {
            self.sheet.record(Decision::Excuse)?;
        }
        Ok(excused.map(drop)?)
    }

    pub async fn is_excused(
        &mut self,
        stage: StageId,
        trouble: Option<&Trouble>,
    ) -> Result<bool, Stopping> {
        let mut context = Context::new(
            &self.shared.world,
            &self.task.stages[stage],
            &self.sheet.scope,
            &mut self.session,
            &mut self.slot,
        );
        self.excuses.grant(trouble, &mut context).await
    }

    /// Makes a read again for its cookies, page or secrets. Its evidence stays as it was.
    pub async fn replay(&mut self, stage: StageId) -> Result<(), Halt> {
        let observed = self.observe(stage).await?;
        match observed.fault {
            None => self.sheet.record(Decision::Replayed { stage })?,
            Some(_) if self.is_excused(stage, observed.trouble.as_ref()).await? => {}
            Some(fault) => {
                let detail = format!(
                    "Could not rebuild the session of the stage {}: {}",
                    self.task.stages[stage].name, fault.detail
                );
                let fault =
                    Fault::new(FaultKind::Halted(Reason::SessionLost), "session lost", detail);
                self.sheet.record(Event::Fault { stage: self.sheet.state.stages.len(), fault })?;
            }
        }
        Ok(())
    }

    pub async fn observe(&mut self, stage: StageId) -> Result<Observed, Halt> {
        match &self.task.stages[stage].action {
            ActionSpec::Set(values) => Ok(actions::set(values, &self.sheet.scope)),
            ActionSpec::Extract { from, reader } => Ok(self.extract(stage, *from, reader).await),
            _ => {
                // What earlier stages gathered is safe before anything more is done.
                if !self.sheet.blobs.is_empty() {
                    self.sheet.save().await?;
                }
                self.begin_leg(Leg::Read, &self.task.clone().stages[stage]).await?;
                Ok(actions::read::read(&mut self.context(stage)).await?)
            }
        }
    }

    /// Long work leaves the runtime's threads, so that it cannot make another request time out.
    async fn extract(&self, stage: StageId, from: StageId, reader: &Reader) -> Observed {
        let source = &self.sheet.scope.stages[from];
        if actions::is_quick(reader, source) {
            return actions::extract(&self.task, from, reader, source);
        }
        let (task, source) = (self.task.clone(), source.clone());
        // Another thread cannot borrow the reader, and so takes it from the task.
        let read = move || match &task.stages[stage].action {
            ActionSpec::Extract { reader, .. } => actions::extract(&task, from, reader, &source),
            _ => Observed::default(),
        };
        let _processor = self.shared.processors.acquire().await;
        let observed = tokio::task::spawn_blocking(read).await;
        observed.unwrap_or_else(|cause| actions::reader_crashed(&cause.to_string()))
    }

    pub fn context(&mut self, stage: StageId) -> Context<'_> {
        let (state, task) = (&self.sheet.state, &self.task);
        let mut context = Context::new(
            &self.shared.world,
            &task.stages[stage],
            &self.sheet.scope,
            &mut self.session,
            &mut self.slot,
        );
        (context.is_tool, context.workspace) =
            (self.sheet.is_in_call(), self.sheet.callers_workspace());
        context.id = Some(stage).filter(|_| !context.is_tool);
        context.idempotency_key = state
            .intent
            .as_ref()
            .filter(|intent| intent.stage == stage)
            .map(|intent| intent.key.clone());
        context.exit_counts = state.exit_counts(task, stage);
        context
    }

    fn record_observed(&mut self, stage: StageId, observed: Observed) -> Result<(), Error> {
        let (Observed { claim, blobs, fault, session, values, .. }, sheet) =
            (observed, &mut self.sheet);
        let pieces = blobs.iter().map(|blob| blob.piece.clone()).collect();
        let mut gathered = Gathered { stage, pieces, session, ..Gathered::default() };
        let result = match values {
            _ if fault.is_some() => None,
            Some((values, sources)) => {
                let (held, blob) = Held::new(values.clone());
                (gathered.values, gathered.sources) = (Some(held), sources);
                sheet.blobs.extend(blob);
                Some(values)
            }
            None => Some(actions::result(&self.task.stages[stage], &blobs).unwrap_or_default()),
        };
        sheet.blobs.extend(blobs);
        claim.map(|success| sheet.record(Event::Claim { stage, success })).transpose()?;
        fault.map(|fault| sheet.record(Event::Fault { stage, fault })).transpose()?;
        if result.is_some() || !gathered.pieces.is_empty() {
            sheet.record(Event::Evidence(gathered))?;
        }
        // A write that is read back has no result yet.
        if let Some((result, place)) = result.zip(sheet.scope.stages.get_mut(stage)) {
            *place = result;
        }
        Ok(())
    }
}
