//! Doing a stage's action, and recording what came of it.

use super::{Interrupted, ItemExecutor};
use crate::actions::{self, ActionContext, ActionOutcome};
use crate::engine::{Blob, Decision, Event, Fault, Reason, StageEvidence, StoredValue};
use crate::error::{Error, StoreError};
use crate::expr::StageId;
use crate::html::OverLimit;
use crate::net::HostFailure;
use crate::scheduler::{ActivityKind, PermitRequest, Stopping};
use crate::task::{ActionSpec, ExtractReader};

impl ItemExecutor {
    pub async fn act(&mut self, stage: StageId) -> Result<(), Interrupted> {
        let task = self.task.clone();
        let spec = &task.stages[stage];
        let writes = spec.writes();
        if !self.check_files(stage).await? {
            return Ok(());
        }
        if let Some(fault) = self.claim_files(stage)? {
            return Ok(self.journal.record(Event::Fault { stage, fault })?);
        }
        let outcome = match &spec.action {
            ActionSpec::Agent(agent) => self.give_to_agent(stage, agent).await?,
            ActionSpec::Judge(judge) => Some(self.judge_stage(stage, judge).await?),
            ActionSpec::Llm(llm) => Some(self.ask_model(stage, llm).await?),
            ActionSpec::Tests(tests) => Some(self.test_work(stage, tests).await?),
            _ if writes => self.write(stage).await?,
            _ => match (self.run_read(stage).await?, &spec.poll) {
                (read, Some(poll)) if read.fault.is_none() => self.poll(stage, poll, read).await?,
                (read, _) => Some(read),
            },
        };
        let Some(outcome) = outcome else { return Ok(()) };
        let host_failure = outcome.host_failure.clone();
        self.record_outcome(stage, outcome)?;
        if writes || spec.judge().is_some() || spec.llm().is_some() {
            self.journal.commit().await?;
            self.slot.request_permit(|| PermitRequest::Settle).await?;
        }
        if self.journal.state.may_have_written_once(&self.task) {
            return Ok(());
        }
        // A stop while this is in doubt costs no attempt either.
        let is_free = self.is_free_retry(stage, host_failure.as_ref()).await;
        if !matches!(is_free, Ok(false)) {
            self.journal.record(Decision::FreeRetry)?;
        }
        Ok(is_free.map(drop)?)
    }

    pub async fn is_free_retry(
        &mut self,
        stage: StageId,
        host_failure: Option<&HostFailure>,
    ) -> Result<bool, Stopping> {
        let Self { run_context, task, journal, session, slot, .. } = self;
        let spec = &task.stages[stage];
        let mut context = ActionContext::new(&run_context.env, spec, &journal.scope, session, slot);
        self.free_retries.grant(host_failure, &mut context).await
    }

    /// Makes a read again for its cookies, page or secrets. Its evidence stays as it was.
    pub async fn replay(&mut self, stage: StageId) -> Result<(), Interrupted> {
        let outcome = self.run_read(stage).await?;
        match outcome.fault {
            None => self.journal.record(Decision::Replayed { stage })?,
            Some(_) if self.is_free_retry(stage, outcome.host_failure.as_ref()).await? => {}
            Some(fault) => {
                let name = &self.task.stages[stage].name;
                let detail =
                    format!("Could not rebuild the session of the stage {name}: {}", fault.detail);
                let fault = Fault::halted(Reason::SessionLost, "session lost", detail);
                let stage = self.journal.state.stages.len();
                self.journal.record(Event::Fault { stage, fault })?;
            }
        }
        Ok(())
    }

    pub async fn run_read(&mut self, stage: StageId) -> Result<ActionOutcome, Interrupted> {
        match &self.task.stages[stage].action {
            ActionSpec::Set(values) => Ok(actions::set(values, &self.journal.scope)),
            ActionSpec::Extract { from, reader } => Ok(self.extract(stage, *from, reader).await?),
            _ => {
                // What earlier stages gathered is safe before anything more is done.
                if !self.journal.blobs.is_empty() {
                    self.journal.commit().await?;
                }
                self.begin_activity(ActivityKind::Read, &self.task.clone().stages[stage]).await?;
                Ok(actions::read::read(&mut self.context(stage)).await?)
            }
        }
    }

    /// Long work leaves the runtime's threads, so that it cannot make another request time out.
    async fn extract(
        &self,
        id: StageId,
        from: StageId,
        reader: &ExtractReader,
    ) -> Result<ActionOutcome, StoreError> {
        let source = &self.journal.scope.stages[from];
        let lessons = match reader {
            ExtractReader::Product => self.lessons_for(std::slice::from_ref(source))?,
            ExtractReader::Fields(_) => Vec::new(),
        };
        let timeout = self.task.stages[id].timeout_in(&self.task);
        if actions::is_quick(reader, source) {
            return Ok(actions::extract(&self.task, from, reader, source, &lessons, timeout));
        }
        let task = self.task.clone();
        let source = source.clone();
        // Another thread cannot borrow the reader, and so takes it from the task.
        let read = move || match &task.stages[id].action {
            ActionSpec::Extract { reader, .. } => {
                actions::extract(&task, from, reader, &source, &lessons, timeout)
            }
            _ => ActionOutcome::default(),
        };
        let _processor = self.run_context.processors.acquire().await;
        let Ok(outcome) = tokio::time::timeout(timeout, tokio::task::spawn_blocking(read)).await
        else {
            return Ok(actions::over_limit(OverLimit::Time).into());
        };
        Ok(outcome.unwrap_or_else(|cause| actions::reader_crashed(&cause.to_string())))
    }

    pub fn context(&mut self, stage: StageId) -> ActionContext<'_> {
        let Self { run_context, task, journal, session, slot, .. } = self;
        let spec = &task.stages[stage];
        let mut context = ActionContext::new(&run_context.env, spec, &journal.scope, session, slot);
        context.is_tool = journal.is_in_call();
        context.workspace = journal.callers_workspace();
        context.id = (!context.is_tool).then_some(stage);
        let intent = journal.state.intent.as_ref().filter(|intent| intent.stage == stage);
        context.idempotency_key = intent.map(|intent| intent.key.clone());
        context.exit_counts = journal.state.exit_counts(task, stage);
        context
    }

    fn record_outcome(&mut self, stage: StageId, outcome: ActionOutcome) -> Result<(), Error> {
        let ActionOutcome { claim, blobs, fault, session, values, lessons, .. } = outcome;
        let journal = &mut self.journal;
        let pieces = Blob::pieces(&blobs);
        let mut gathered =
            StageEvidence { stage, pieces, session, lessons, ..StageEvidence::default() };
        let result = match values {
            _ if fault.is_some() => None,
            Some((values, sources)) => {
                let (stored, blob) = StoredValue::new(values.clone());
                gathered.values = Some(stored);
                gathered.sources = sources;
                journal.blobs.extend(blob);
                Some(values)
            }
            None => Some(
                actions::result_for_own_task(&self.task.stages[stage], &blobs).unwrap_or_default(),
            ),
        };
        journal.blobs.extend(blobs);
        if let Some(success) = claim {
            journal.record(Event::Claim { stage, success })?;
        }
        if let Some(fault) = fault {
            journal.record(Event::Fault { stage, fault })?;
        }
        if result.is_some() || !gathered.pieces.is_empty() {
            journal.record(Event::Evidence(gathered))?;
        }
        // A write that is read back has no result yet.
        if let Some((result, in_scope)) = result.zip(journal.scope.stages.get_mut(stage)) {
            *in_scope = result;
        }
        Ok(())
    }
}
