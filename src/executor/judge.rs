//! A judge stage: make the review package, and put it to the verifier.

use super::{Interrupted, ItemExecutor};
use crate::actions::ActionOutcome;
use crate::actions::agent::Claim;
use crate::actions::judge::{
    Declared, JudgeContext, JudgeError, JudgeVerdict, Package, Reference, blind_reading,
};
use crate::engine::{
    Blob, Event, EvidenceKind, Fault, FaultKind, Reason, ReviewDecision, ReviewRequest,
    StageEvidence,
};
use crate::error::Error;
use crate::expr::{EvalError, StageId};
use crate::scheduler::ActivityKind;
use crate::task::{JudgeSpec, Verifier};

impl ItemExecutor {
    pub async fn judge_stage(
        &mut self,
        id: StageId,
        judge: &JudgeSpec,
    ) -> Result<ActionOutcome, Interrupted> {
        let package = match self.package(id, judge)? {
            Ok(package) => package,
            Err(cause) => return Ok(Fault::unclear("judge", cause).into()),
        };
        let sealed = Blob::json(EvidenceKind::Package, &package);
        let outcome = match &judge.verifier {
            Verifier::Person => self.refer(id, sealed)?,
            _ if package.artifacts.is_empty() => {
                let cause = format!(
                    "The judge has nothing to look at: {} is missing",
                    package.lacking.join(" and ")
                );
                ActionOutcome {
                    blobs: vec![sealed],
                    ..Fault::unclear("judge", EvalError(cause)).into()
                }
            }
            _ if let Some(verdict) = self.earlier_verdict(id, &package)? => {
                ActionOutcome { blobs: vec![sealed, verdict], ..ActionOutcome::default() }
            }
            Verifier::Model(_) if let Some(fault) = self.spent_budget()? => fault.into(),
            _ => self.consult(id, judge, &package, sealed).await?,
        };
        let context = self.context(id);
        let redact =
            |blob: Blob| Blob::new(blob.piece.kind, context.redact(&blob.bytes).into_owned());
        Ok(ActionOutcome {
            blobs: outcome.blobs.into_iter().map(redact).collect(),
            fault: outcome.fault.map(|fault| context.redact_fault(fault)),
            ..outcome
        })
    }

    async fn consult(
        &mut self,
        id: StageId,
        judge: &JudgeSpec,
        package: &Package,
        sealed: Blob,
    ) -> Result<ActionOutcome, Interrupted> {
        self.journal.commit().await?;
        self.begin_activity(ActivityKind::Read, &self.task.clone().stages[id]).await?;
        let (task, run_context) = (self.task.clone(), self.run_context.clone());
        let (env, mut blobs) = (&run_context.env, Vec::new());
        let client = env.network.clients.reading().map_err(Error::Failed)?;
        let mut bench = JudgeContext::new(
            &task,
            &task.stages[id],
            judge,
            client,
            &env.watchdog,
            &env.halt_signal.stop,
        );
        let found = match blind_reading(judge).zip(package.screenshot.as_ref()) {
            Some((what, picture)) => {
                let read = bench.transcribe(what, picture).await;
                read.map(|read| (Blob::json(EvidenceKind::Verdict, &read), None))
            }
            None => {
                blobs.push(sealed);
                let scope = self.journal.scope.clone();
                bench
                    .verify(package, &scope)
                    .await
                    .map(|it| (Blob::json(EvidenceKind::Verdict, &it), it.fault()))
            }
        };
        self.record_usage(id, bench.spend)?;
        blobs.extend(bench.replies);
        let fault = match found {
            Ok((verdict, fault)) => {
                blobs.push(verdict);
                fault
            }
            Err(JudgeError::Unclear(why)) => Some(Fault::unclear("judge", EvalError(why))),
            Err(JudgeError::Account(why)) => return Err(self.stop_run(why)),
            Err(JudgeError::Stopped) => return Err(Interrupted::Postponed),
        };
        Ok(ActionOutcome { blobs, fault, ..ActionOutcome::default() })
    }

    /// A verdict on the very same artifacts stands, until a person reopens the item. Asked often
    /// enough, any model says yes.
    fn earlier_verdict(&self, id: StageId, package: &Package) -> Result<Option<Blob>, Error> {
        if self.journal.state.attempts < 2 {
            return Ok(None);
        }
        let loader = self.journal.loader();
        let journal = self.journal.backend.journal(self.journal.number)?;
        let events = journal.into_iter().rev().map(|record| record.event);
        for event in events.take_while(|event| *event != Event::Review(ReviewDecision::Reopen)) {
            let Event::Evidence(StageEvidence { stage, pieces, .. }) = event else { continue };
            let saved = |kind| {
                pieces
                    .iter()
                    .find(|it| stage == id && it.kind == kind)
                    .map(|it| loader.blob(it))
                    .transpose()
            };
            let earlier =
                saved(EvidenceKind::Package)?.and_then(|blob| blob.read_json::<Package>());
            if earlier.is_some_and(|earlier| earlier.artifacts == package.artifacts) {
                let is_clear = |blob: &Blob| {
                    blob.read_json().is_some_and(|it: JudgeVerdict| it.fault().is_none())
                };
                return Ok(saved(EvidenceKind::Verdict)?.filter(is_clear));
            }
        }
        Ok(None)
    }

    fn package(&self, id: StageId, judge: &JudgeSpec) -> Result<Result<Package, EvalError>, Error> {
        let (journal, task, loader) = (&self.journal, &self.task, self.journal.loader());
        let pieces = |stage: StageId| {
            journal
                .state
                .stages
                .get(stage)
                .and_then(|it| it.gathered.as_ref())
                .into_iter()
                .flat_map(|it| &it.pieces)
        };
        let saved = |stage, kind| {
            pieces(stage).find(|it| it.kind == kind).map(|it| loader.blob(it)).transpose()
        };
        let screenshot = judge
            .screenshot
            .map(|stage| saved(stage, EvidenceKind::Screenshot))
            .transpose()?
            .flatten();
        let texts = Package::exhibits(judge, &journal.scope);
        let mut package = match Package::new(
            task,
            judge,
            &journal.item.key,
            &journal.scope,
            texts,
            screenshot.map(|it| it.bytes),
        ) {
            Ok(package) => package,
            unclear => return Ok(unclear),
        };
        for stage in journal.state.origins_of(task, &task.stages[id].action.reads().stages) {
            // Of an agent's evidence, all but the diff is its own account.
            let raw = pieces(stage)
                .filter(|it| task.stages[stage].agent().is_none() || it.kind == EvidenceKind::Diff);
            package.evidence.extend(raw.map(|it| Reference {
                stage: task.stages[stage].name.clone(),
                kind: it.kind,
                hash: it.hash,
            }));
        }
        for stage in 0..id {
            let claim = saved(stage, EvidenceKind::Claim)?.and_then(|blob| blob.read_json());
            package.claims.extend(claim.map(|Claim { summary, limits, .. }| Declared {
                stage: task.stages[stage].name.clone(),
                summary,
                limits,
            }));
        }
        Ok(Ok(package))
    }
}

impl ItemExecutor {
    /// A person's findings hold only for the very package that they were given.
    pub(super) fn refer(&mut self, stage: StageId, package: Blob) -> Result<ActionOutcome, Error> {
        let referral =
            self.journal.state.referral.as_ref().filter(|it| it.package == package.piece);
        if let Some(piece) = referral.and_then(|referral| referral.verdict.clone()) {
            return Ok(ActionOutcome {
                blobs: vec![package, self.journal.loader().blob(&piece)?],
                ..ActionOutcome::default()
            });
        }
        self.journal.record(Event::ReviewRequested(ReviewRequest {
            stage,
            package: package.piece.clone(),
            verdict: None,
        }))?;
        self.journal.blobs.push(package);
        let detail =
            "A review package waits for a person's findings. `counterfoil verify KEY` prints it.";
        Ok(Fault::new(FaultKind::Rule(Reason::HandedOver), "verifier", detail).into())
    }
}
