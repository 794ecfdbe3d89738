//! A judge stage: make the review package, and put it to the verifier.

mod person;

use super::work::{Halt, Work};
use crate::Error;
use crate::actions::Observed;
use crate::actions::agent::Claim;
use crate::actions::judge::{Bench, Declared, Package, Reference, Silence, Verdict, blind_reading};
use crate::engine::{Blob, Event, EvidenceKind, Fault, Gathered, Ruling};
use crate::expr::{StageId, Unclear};
use crate::pace::Leg;
use crate::spec::{JudgeSpec, Verifier};

impl Work {
    pub async fn judge_stage(&mut self, id: StageId, judge: &JudgeSpec) -> Result<Observed, Halt> {
        let package = match self.package(id, judge)? {
            Ok(package) => package,
            Err(cause) => return Ok(Fault::unclear("judge", cause).into()),
        };
        let sealed = Blob::json(EvidenceKind::Package, &package);
        let observed = match &judge.verifier {
            Verifier::Person => self.refer(id, sealed)?,
            _ if package.artifacts.is_empty() => {
                let cause = format!(
                    "The judge has nothing to look at: {} is missing",
                    package.lacking.join(" and ")
                );
                Observed { blobs: vec![sealed], ..Fault::unclear("judge", Unclear(cause)).into() }
            }
            _ if let Some(verdict) = self.earlier_verdict(id, &package)? => {
                Observed { blobs: vec![sealed, verdict], ..Observed::default() }
            }
            Verifier::Model(_) if let Some(fault) = self.spent_budget()? => fault.into(),
            _ => self.consult(id, judge, &package, sealed).await?,
        };
        let context = self.context(id);
        let redact =
            |blob: Blob| Blob::new(blob.piece.kind, context.redact(&blob.bytes).into_owned());
        Ok(Observed {
            blobs: observed.blobs.into_iter().map(redact).collect(),
            fault: observed.fault.map(|fault| context.redact_fault(fault)),
            ..observed
        })
    }

    async fn consult(
        &mut self,
        id: StageId,
        judge: &JudgeSpec,
        package: &Package,
        sealed: Blob,
    ) -> Result<Observed, Halt> {
        self.sheet.save().await?;
        self.begin_leg(Leg::Read, &self.task.clone().stages[id]).await?;
        let (task, shared) = (self.task.clone(), self.shared.clone());
        let (world, mut blobs) = (&shared.world, Vec::new());
        let client = world.network.clients.reading().map_err(Error::Failed)?;
        let mut bench =
            Bench::new(&task, &task.stages[id], judge, client, &world.watchdog, &world.brake.stop);
        let found = match blind_reading(judge).zip(package.screenshot.as_ref()) {
            Some((what, picture)) => {
                let read = bench.transcribe(what, picture).await;
                read.map(|read| (Blob::json(EvidenceKind::Verdict, &read), None))
            }
            None => {
                blobs.push(sealed);
                let scope = self.sheet.scope.clone();
                bench
                    .verify(package, &scope)
                    .await
                    .map(|it| (Blob::json(EvidenceKind::Verdict, &it), it.fault()))
            }
        };
        self.pay(id, bench.spend)?;
        blobs.extend(bench.replies);
        let fault = match found {
            Ok((verdict, fault)) => {
                blobs.push(verdict);
                fault
            }
            Err(Silence::Unclear(why)) => Some(Fault::unclear("judge", Unclear(why))),
            Err(Silence::Account(why)) => return Err(self.stop_run(why)),
            Err(Silence::Stopped) => return Err(Halt::Postponed),
        };
        Ok(Observed { blobs, fault, ..Observed::default() })
    }

    /// A verdict on the very same artifacts stands, until a person reopens the item. Asked often
    /// enough, any model says yes.
    fn earlier_verdict(&self, id: StageId, package: &Package) -> Result<Option<Blob>, Error> {
        if self.sheet.state.attempts < 2 {
            return Ok(None);
        }
        let recall = self.sheet.recall();
        let journal = self.sheet.keeper.journal(self.sheet.number)?;
        let events = journal.into_iter().rev().map(|record| record.event);
        for event in events.take_while(|event| *event != Event::Ruling(Ruling::Reopen)) {
            let Event::Evidence(Gathered { stage, pieces, .. }) = event else { continue };
            let saved = |kind| {
                pieces
                    .iter()
                    .find(|it| stage == id && it.kind == kind)
                    .map(|it| recall.blob(it))
                    .transpose()
            };
            let earlier =
                saved(EvidenceKind::Package)?.and_then(|blob| blob.read_json::<Package>());
            if earlier.is_some_and(|earlier| earlier.artifacts == package.artifacts) {
                let is_clear =
                    |blob: &Blob| blob.read_json().is_some_and(|it: Verdict| it.fault().is_none());
                return Ok(saved(EvidenceKind::Verdict)?.filter(is_clear));
            }
        }
        Ok(None)
    }

    fn package(&self, id: StageId, judge: &JudgeSpec) -> Result<Result<Package, Unclear>, Error> {
        let (sheet, task, recall) = (&self.sheet, &self.task, self.sheet.recall());
        let pieces = |stage: StageId| {
            sheet
                .state
                .stages
                .get(stage)
                .and_then(|it| it.gathered.as_ref())
                .into_iter()
                .flat_map(|it| &it.pieces)
        };
        let saved = |stage, kind| {
            pieces(stage).find(|it| it.kind == kind).map(|it| recall.blob(it)).transpose()
        };
        let screenshot = judge
            .screenshot
            .map(|stage| saved(stage, EvidenceKind::Screenshot))
            .transpose()?
            .flatten();
        let texts = Package::exhibits(judge, &sheet.scope);
        let mut package = match Package::new(
            task,
            judge,
            &sheet.item.key,
            &sheet.scope,
            texts,
            screenshot.map(|it| it.bytes),
        ) {
            Ok(package) => package,
            unclear => return Ok(unclear),
        };
        for stage in sheet.state.origins_of(task, &task.stages[id].action.reads().stages) {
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
