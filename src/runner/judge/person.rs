//! A person as verifier: the package waits for them, and their findings are journalled.

use std::sync::Arc;

use crate::Error;
use crate::actions::Observed;
use crate::actions::judge::{Findings, Package, Verdict};
use crate::engine::{Blob, Event, EvidenceKind, Fault, FaultKind, Reason, Referral};
use crate::expr::StageId;
use crate::runner::keeper::Book;
use crate::runner::review::Signature;
use crate::runner::sheet::Sheet;
use crate::runner::work::Work;
use crate::spec::Task;
use crate::store::{Evidence, RunId, Store};

impl Work {
    /// A person's findings hold only for the very package that they were given.
    pub(super) fn refer(&mut self, stage: StageId, package: Blob) -> Result<Observed, Error> {
        let referral = self.sheet.state.referral.as_ref().filter(|it| it.package == package.piece);
        if let Some(piece) = referral.and_then(|referral| referral.verdict.clone()) {
            return Ok(Observed {
                blobs: vec![package, self.sheet.recall().blob(&piece)?],
                ..Observed::default()
            });
        }
        self.sheet.record(Event::Referred(Referral {
            stage,
            package: package.piece.clone(),
            verdict: None,
        }))?;
        self.sheet.blobs.push(package);
        let detail =
            "A review package waits for a person's findings. `counterfoil verify KEY` prints it.";
        Ok(Fault::new(FaultKind::Rule(Reason::HandedOver), "verifier", detail).into())
    }
}

impl Store {
    /// The review package that waits for a person's findings on an item.
    pub(crate) fn awaited_package(&self, run: Option<&RunId>, key: &str) -> Result<Package, Error> {
        let (run, snapshot) = (self.find_run(run)?, self.snapshot()?);
        let state = snapshot.state(run.number, snapshot.named_item(&run, key)?)?;
        let referral = state.awaited_referral().ok_or_else(|| no_package(key))?;
        snapshot
            .blob(&referral.package)?
            .read_json()
            .ok_or_else(|| Error::failed("the package cannot be read"))
    }

    /// Journals a person's findings. Those that settle nothing are refused.
    pub(crate) async fn give_findings(
        &self,
        run: Option<&RunId>,
        key: &str,
        findings: Findings,
        signature: &Signature,
    ) -> Result<Verdict, Error> {
        signature.require_a_person()?;
        let run = self.find_run(run)?;
        let task = Task::thaw(self.snapshot()?.frozen(run.number)?.definition)?;
        let mut sheet = Sheet::load(
            Book::open(self, &run, Arc::new(task))?,
            self.snapshot()?.named_item(&run, key)?,
        )?;
        let referral = sheet.state.awaited_referral().cloned().ok_or_else(|| no_package(key))?;
        let verdict = Verdict::weigh(
            signature.by.clone(),
            findings,
            &self.awaited_package(Some(&run.id), key)?,
        );
        verdict.fault().map_or(Ok(()), |fault| {
            Err(Error::Usage(format!("{}; nothing was recorded", fault.detail)))
        })?;
        let blob = Blob::json(EvidenceKind::Verdict, &verdict);
        let answer = Event::Referred(Referral { verdict: Some(blob.piece.clone()), ..referral });
        sheet.record_by(&signature.by, signature.why.as_deref(), answer)?;
        sheet.blobs.push(blob);
        sheet.save().await?;
        Ok(verdict)
    }
}

fn no_package(key: &str) -> Error {
    Error::Usage(format!("no review package waits for a person's findings on {key}"))
}
