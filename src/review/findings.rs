//! A person as verifier: the package waits for them, and their findings are journalled.

use serde::{Deserialize, Serialize};

use super::ReviewError;
use super::run_view::RunView;
use super::transaction::ReviewTransaction;
use crate::actions::judge::{JudgeFindings, JudgeVerdict, Package};
use crate::engine::{Blob, Event, EvidenceKind, ReviewRequest};
use crate::error::Error;
use crate::executor::Reviewer;
use crate::store::{EvidenceSource, RunId, Store};

/// What a person fills in.
#[derive(Serialize, Deserialize)]
pub struct FindingsForm {
    #[serde(flatten)]
    pub findings: JudgeFindings,
    /// What the findings are about. A file may have the findings alone.
    pub package: Option<Package>,
}

/// The review package that waits for a person's findings on an item.
pub fn awaited_package(store: &Store, run: Option<&RunId>, key: &str) -> Result<Package, Error> {
    let (run, snapshot) = (store.find_run(run)?, store.snapshot()?);
    let state = snapshot.state(run.number, snapshot.named_item(&run, key)?)?;
    let request = state.awaited_review_request().ok_or_else(|| no_package(key))?;
    let package = snapshot.blob(&request.package)?.read_json();
    package.ok_or_else(|| Error::failed("the package cannot be read"))
}

/// Journals a person's findings. Those that settle nothing are refused.
pub fn give_findings(
    store: &Store,
    run: Option<&RunId>,
    key: &str,
    form: FindingsForm,
    reviewer: &Reviewer,
) -> Result<JudgeVerdict, ReviewError> {
    let view = RunView::open(store, run)?;
    let mut transaction = ReviewTransaction::open(&view, reviewer)?;
    let number = view.find(key)?;
    let state = view.state(number)?;
    let request = state.awaited_review_request().cloned().ok_or_else(|| no_package(key))?;
    let package = awaited_package(store, Some(&view.run.id), key)?;
    if form.package.is_some_and(|filled| !filled.asks_the_same(&package)) {
        let why =
            format!("the form is for another item, question or artifact than {key} waits with");
        return Err(Error::Usage(format!("{why}; nothing was recorded")).into());
    }
    let verdict = JudgeVerdict::from_findings(reviewer.by.clone(), form.findings, &package);
    if let Some(fault) = verdict.fault() {
        return Err(Error::Usage(format!("{}; nothing was recorded", fault.detail)).into());
    }
    let blob = Blob::json(EvidenceKind::Verdict, &verdict);
    let answer = ReviewRequest { verdict: Some(blob.piece.clone()), ..request };
    transaction.add(number, state, [Event::ReviewRequested(answer)], &[blob])?;
    transaction.commit(None)?;
    Ok(verdict)
}

fn no_package(key: &str) -> Error {
    Error::Usage(format!("no review package waits for a person's findings on {key}"))
}
