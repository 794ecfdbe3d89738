//! A judge stage: make the review package, and put it to the verifier.

use super::{Interrupted, ItemExecutor, ItemJournal};
use crate::actions::agent::Claim;
use crate::actions::judge::{
    Declared, JudgeContext, JudgeError, JudgeVerdict, Package, Reference, blind_reading,
};
use crate::actions::{ActionEnv, ActionOutcome};
use crate::engine::{
    Blob, Event, EvidenceKind, EvidenceRef, Fault, FaultKind, Reason, ReviewRequest, StageEvidence,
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
        let package_blob = Blob::json(EvidenceKind::Package, &package);
        let outcome = match &judge.verifier {
            Verifier::Person => self.request_review(id, package_blob)?,
            _ if package.artifacts.is_empty() => {
                let missing = package.lacking.join(" and ");
                let cause = format!("The judge has nothing to look at: {missing} is missing");
                let fault = Fault::unclear("judge", EvalError(cause));
                ActionOutcome { blobs: vec![package_blob], ..fault.into() }
            }
            _ if let Some(verdict) = self.earlier_verdict(id, &package)? => {
                ActionOutcome { blobs: vec![package_blob, verdict], ..ActionOutcome::default() }
            }
            Verifier::Model(_) if let Some(fault) = self.spent_budget()? => fault.into(),
            _ => self.ask_verifier(id, judge, &package, package_blob).await?,
        };
        let context = self.context(id);
        let redact = |it: Blob| Blob::new(it.piece.kind, context.redact(&it.bytes).into_owned());
        let blobs = outcome.blobs.into_iter().map(redact).collect();
        let fault = outcome.fault.map(|fault| context.redact_fault(fault));
        Ok(ActionOutcome { blobs, fault, ..outcome })
    }

    async fn ask_verifier(
        &mut self,
        id: StageId,
        judge: &JudgeSpec,
        package: &Package,
        package_blob: Blob,
    ) -> Result<ActionOutcome, Interrupted> {
        self.journal.commit().await?;
        self.begin_activity(ActivityKind::Read, &self.task.clone().stages[id]).await?;
        let task = self.task.clone();
        let run_context = self.run_context.clone();
        let ActionEnv { network, watchdog, halt_signal, .. } = &run_context.env;
        let client = network.clients.reading().map_err(Error::Failed)?;
        let mut verifier =
            JudgeContext::new(&task, &task.stages[id], judge, client, watchdog, &halt_signal.stop);
        let mut blobs = Vec::new();
        let found = match blind_reading(judge).zip(package.screenshot.as_ref()) {
            Some((what, image)) => {
                let read = verifier.transcribe(what, image).await;
                read.map(|read| (Blob::json(EvidenceKind::Verdict, &read), None))
            }
            None => {
                blobs.push(package_blob);
                let scope = self.journal.scope.clone();
                let verdict = verifier.verify(package, &scope).await;
                verdict.map(|it| (Blob::json(EvidenceKind::Verdict, &it), it.fault()))
            }
        };
        self.record_usage(id, verifier.spend)?;
        blobs.extend(verifier.replies);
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

    /// A verdict on the very same artifacts stands, until a person retries the item. Asked often
    /// enough, any model says yes.
    fn earlier_verdict(&self, id: StageId, package: &Package) -> Result<Option<Blob>, Error> {
        let state = &self.journal.state;
        if state.attempts < 2 && !state.flags.escalated {
            return Ok(None);
        }
        let loader = self.journal.loader();
        let journal = self.journal.backend.journal(self.journal.number)?;
        let events = journal.into_iter().rev().map(|record| record.event);
        for event in events.take_while(|event| !matches!(event, Event::Review(it) if it.is_retry()))
        {
            let Event::Evidence(StageEvidence { stage, pieces, .. }) = event else { continue };
            if stage != id {
                continue;
            }
            let saved = |kind| loader.blob_of_kind(&pieces, kind);
            let earlier =
                saved(EvidenceKind::Package)?.and_then(|blob| blob.read_json::<Package>());
            if earlier.is_some_and(|earlier| earlier.artifacts == package.artifacts) {
                let is_clear =
                    |it: &Blob| it.read_json().is_some_and(|it: JudgeVerdict| it.fault().is_none());
                return Ok(saved(EvidenceKind::Verdict)?.filter(is_clear));
            }
        }
        Ok(None)
    }

    fn package(&self, id: StageId, judge: &JudgeSpec) -> Result<Result<Package, EvalError>, Error> {
        let Self { journal, task, .. } = self;
        let ItemJournal { item, state, scope, .. } = journal;
        let pieces = |stage: StageId| {
            let gathered = state.stages.get(stage).and_then(|it| it.gathered.as_ref());
            gathered.map_or(&[][..], |it| &it.pieces)
        };
        let saved = |stage, kind| journal.loader().blob_of_kind(pieces(stage), kind);
        let screenshot = match judge.screenshot {
            Some(stage) => saved(stage, EvidenceKind::Screenshot)?.map(|it| it.bytes),
            None => None,
        };
        let texts = Package::exhibits(judge, scope);
        let mut package = match Package::new(task, judge, &item.key, scope, texts, screenshot) {
            Ok(package) => package,
            unclear => return Ok(unclear),
        };
        for source in state.origins_of(task, &task.stages[id].action.reads().stages) {
            let stage = &task.stages[source];
            for &EvidenceRef { kind, hash, .. } in pieces(source) {
                // Of an agent's evidence, all but the diff is its own claim.
                if stage.agent().is_none() || kind == EvidenceKind::Diff {
                    package.evidence.push(Reference { stage: stage.name.clone(), kind, hash });
                }
            }
        }
        for stage in 0..id {
            let claim = saved(stage, EvidenceKind::Claim)?.and_then(|blob| blob.read_json());
            if let Some(Claim { summary, limits, .. }) = claim {
                let stage = task.stages[stage].name.clone();
                package.claims.push(Declared { stage, summary, limits });
            }
        }
        Ok(Ok(package))
    }

    /// A person's findings hold only for the very package that they were given.
    fn request_review(&mut self, stage: StageId, package: Blob) -> Result<ActionOutcome, Error> {
        let request =
            self.journal.state.review_request.as_ref().filter(|it| it.package == package.piece);
        if let Some(piece) = request.and_then(|request| request.verdict.clone()) {
            let blobs = vec![package, self.journal.loader().blob(&piece)?];
            return Ok(ActionOutcome { blobs, ..ActionOutcome::default() });
        }
        let request = ReviewRequest { stage, package: package.piece.clone(), verdict: None };
        self.journal.record(Event::ReviewRequested(request))?;
        self.journal.blobs.push(package);
        let detail =
            "A review package waits for a person's findings. `counterfoil verify KEY` prints it.";
        Ok(Fault::new(FaultKind::Rule(Reason::HandedOver), "verifier", detail).into())
    }
}
