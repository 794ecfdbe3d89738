//! Doing a stage's action, with the protocol for writes.

use std::time::Duration;

use super::work::{Halt, Work, recall};
use crate::Error;
use crate::actions::{self, Context, Observed, Perform};
use crate::engine::ledger::{self, Advice, Change, Done};
use crate::engine::{
    Blob, Decision, Event, EvidenceKind, Fault, FaultKind, Gathered, Hash, Held, Intent, Reason,
};
use crate::expr::StageId;
use crate::net::{Setback, TroubleKind};
use crate::spec::{ActionSpec, Effect};
use crate::store::Committed;

/// After this many, a host's slowness or rate limit is held against the item after all.
const MOST_EXCUSES: u32 = 3;
const LEDGER_POLL: Duration = Duration::from_millis(200);

impl Work {
    pub async fn act(&mut self, stage: StageId) -> Result<(), Halt> {
        let Some(observed) = self.observe(stage).await? else { return Ok(()) };
        let trouble = observed.trouble.clone();
        self.record_observed(stage, observed)?;
        if self.task.stages[stage].writes() {
            self.save().await?;
        }
        let Some(trouble) = trouble.filter(|_| !self.state.may_have_written_once(&self.task))
        else {
            return Ok(());
        };
        if trouble.kind != TroubleKind::NoConnection && self.excuses >= MOST_EXCUSES {
            return Ok(());
        }
        // Nothing is saved while this is in doubt, so neither a crash nor a stop costs an attempt.
        let excused = self.shared.world.network.excuses(&trouble, &mut self.slot).await;
        if !matches!(excused, Ok(false)) {
            self.excuses += u32::from(trouble.kind != TroubleKind::NoConnection);
            self.record(Decision::Excuse)?;
        }
        Ok(excused.map(drop)?)
    }

    /// Makes a read again for its cookies or page. Its evidence stays as it was.
    pub async fn replay(&mut self, stage: StageId) -> Result<(), Halt> {
        match self.observe(stage).await?.and_then(|observed| observed.fault) {
            None => self.record(Decision::Replayed { stage })?,
            Some(fault) => {
                let detail = format!(
                    "Could not rebuild the session of the stage {}: {}",
                    self.task.stages[stage].name, fault.detail
                );
                let fault =
                    Fault::new(FaultKind::Halted(Reason::SessionLost), "session lost", detail);
                self.record(Event::Fault { stage: self.state.stages.len(), fault })?;
            }
        }
        Ok(())
    }

    /// `None` if there is nothing new to record, and the engine is to be asked again.
    async fn observe(&mut self, stage: StageId) -> Result<Option<Observed>, Halt> {
        let task = self.task.clone();
        match &task.stages[stage].action {
            ActionSpec::Http(http) => self.reach(stage, &**http).await,
            ActionSpec::Command(command) => self.reach(stage, &**command).await,
            ActionSpec::Browser(browser) => self.reach(stage, &**browser).await,
            ActionSpec::Custom(custom) => self.reach(stage, custom).await,
            ActionSpec::Set(values) => Ok(Some(actions::set(values, &self.scope))),
            ActionSpec::Extract { .. } => Ok(Some(self.extract(stage).await)),
        }
    }

    /// Off the runtime's threads, so that a huge page cannot make another item's request time out.
    async fn extract(&self, stage: StageId) -> Observed {
        let (task, results) = (self.task.clone(), self.scope.stages.clone());
        let _processor = self.shared.processors.acquire().await;
        let read = tokio::task::spawn_blocking(move || match &task.stages[stage].action {
            ActionSpec::Extract { from, reader } => {
                actions::extract(&task, *from, reader, &results[*from])
            }
            _ => Observed::default(),
        });
        read.await.unwrap_or_else(|panic| {
            Fault::new(
                FaultKind::Halted(Reason::Crashed),
                "reader crashed",
                format!("The reader crashed: {panic}"),
            )
            .into()
        })
    }

    async fn reach<A: Perform>(
        &mut self,
        stage: StageId,
        action: &A,
    ) -> Result<Option<Observed>, Halt> {
        // What earlier stages gathered is safe before anything more is done.
        if !self.unsaved.blobs.is_empty() || self.task.stages[stage].writes() {
            self.save().await?;
        }
        let request = match action.prepare(&self.scope) {
            Ok(request) => request,
            Err(cause) => {
                return Ok(Some(Fault::unclear("cannot fill in the request", cause).into()));
            }
        };
        let mut write = None;
        if self.task.stages[stage].writes() {
            match self.consult_ledger(stage, Blob::json(EvidenceKind::Request, &request)).await? {
                Some(planned) => write = Some(planned),
                None => return Ok(None),
            }
        }
        let clearance = match action.clear(&request, &mut self.context(stage)).await {
            Ok(clearance) => clearance,
            Err(Setback::Broken(cause)) => return Err(Error::Failed(cause).into()),
            Err(Setback::Postponed) => return Err(Halt::Postponed),
            Err(Setback::Fault(fault, trouble)) => {
                return Ok(Some(Observed { trouble, ..fault.into() }));
            }
        };
        if let Some(write) = write
            && self.commit_intent(write).await? == Committed::Outrun
        {
            return Ok(None);
        }
        Ok(Some(action.perform(&request, clearance, &mut self.context(stage)).await))
    }

    fn context(&mut self, stage: StageId) -> Context<'_> {
        let intent = self.state.intent.as_ref().filter(|intent| intent.stage == stage);
        Context {
            world: &self.shared.world,
            id: stage,
            stage: &self.task.stages[stage],
            scope: &self.scope,
            idempotency_key: intent.map(|intent| intent.key.clone()),
            exit_counts: self.state.exit_counts(&self.task, stage),
            session: &mut self.session,
            slot: &mut self.slot,
        }
    }

    /// The write to make, or `None` if another run's work settles or delays it.
    async fn consult_ledger(
        &mut self,
        stage: StageId,
        request: Blob,
    ) -> Result<Option<Write>, Halt> {
        let (shared, content) = (self.shared.clone(), request.piece.hash);
        let seen = shared.store.snapshot()?.ledger(&self.ledger_key(stage))?;
        let effect = self.task.stages[stage].effect.unwrap_or(Effect::Once);
        match seen
            .advise(shared.header.id.as_str(), effect, content, |run| shared.store.is_running(run))
        {
            Advice::Write(key) => {
                let key = key.map_or_else(|| self.idempotency_key(stage, content), String::from);
                let intent = Intent { stage, key, request: request.piece.clone() };
                return Ok(Some(Write { intent, request, seen }));
            }
            Advice::Wait => self.slot.stand_aside(tokio::time::sleep(LEDGER_POLL)).await?,
            Advice::AlreadyDone(done) => self.adopt(stage, done)?,
            Advice::Unknown(open) => {
                let detail = format!(
                    "The run {} began this write and never saw the answer, so it will not be made again. Look in the system that it writes to.",
                    open.run
                );
                let fault =
                    Fault::new(FaultKind::Halted(Reason::EffectUnknown), "outcome unknown", detail);
                self.record(Event::Fault { stage, fault })?;
            }
        }
        Ok(None)
    }

    /// Shaped like a UUID, which some services insist on.
    fn idempotency_key(&self, stage: StageId, content: Hash) -> String {
        let hex = Hash::of(
            format!("{} {stage} {content} {}", self.shared.header.salt, self.item.key).as_bytes(),
        )
        .to_string();
        format!(
            "{}-{}-4{}-8{}-{}",
            &hex[..8],
            &hex[8..12],
            &hex[12..15],
            &hex[15..18],
            &hex[18..30]
        )
    }

    async fn commit_intent(
        &mut self,
        Write { intent, request, seen }: Write,
    ) -> Result<Committed, Error> {
        let (before, key) = (self.state.clone(), self.ledger_key(intent.stage));
        self.record(Decision::Intend(intent.clone()))?;
        self.unsaved.blobs.push(request);
        self.unsaved.ledger.push((key, Change::Claim { intent, seen }));
        let committed = self.save().await?;
        if committed == Committed::Outrun {
            self.state = before;
        }
        Ok(committed)
    }

    /// Takes an earlier run's evidence of a `once` write as this run's.
    fn adopt(&mut self, stage: StageId, done: &Done) -> Result<(), Error> {
        let gathered = Gathered { stage, pieces: done.evidence.clone(), ..Gathered::default() };
        let result = recall(&self.shared.store.snapshot()?, &self.task, &gathered)?;
        self.record(Decision::AlreadyDone { stage, run: done.run.clone() })?;
        self.record(Event::Claim { stage, success: done.success })?;
        self.record(Event::Evidence(gathered))?;
        self.scope.stages[stage] = result;
        Ok(())
    }

    fn record_observed(&mut self, stage: StageId, observed: Observed) -> Result<(), Error> {
        let Observed { claim, blobs, fault, session, values, .. } = observed;
        let pieces = blobs.iter().map(|blob| blob.piece.clone()).collect();
        let mut gathered = Gathered { stage, pieces, session, ..Gathered::default() };
        let result = match values {
            _ if fault.is_some() => None,
            Some((values, sources)) => {
                let (held, blob) = Held::new(values.clone());
                (gathered.values, gathered.sources) = (Some(held), sources);
                self.unsaved.blobs.extend(blob);
                Some(values)
            }
            None => {
                Some(actions::result(&self.task.stages[stage].action, &blobs).unwrap_or_default())
            }
        };
        self.unsaved.blobs.extend(blobs);
        claim.map(|success| self.record(Event::Claim { stage, success })).transpose()?;
        fault.map(|fault| self.record(Event::Fault { stage, fault })).transpose()?;
        if result.is_some() || !gathered.pieces.is_empty() {
            self.record(Event::Evidence(gathered))?;
        }
        if let Some(result) = result {
            self.scope.stages[stage] = result;
        }
        Ok(())
    }
}

/// A write that the ledger allows, as long as it stays as it was seen.
struct Write {
    intent: Intent,
    request: Blob,
    seen: ledger::Entry,
}
