//! `recheck`: a run's checks, run again on its saved evidence.

use serde::Serialize;

use super::replay::Replayed;
use super::run_view::RunView;
use super::transaction::ReviewTransaction;
use super::{NewCriteria, TaskVersions};
use crate::engine::recheck::RecheckOutcome;
use crate::engine::{
    Blob, Escalation, ItemNo, ItemState, Reason, Recheck, Rechecked, ReviewDecision, Status,
};
use crate::error::{Error, StoreError};
use crate::executor::Reviewer;
use crate::store::{CriteriaAmendment, RunHeader, RunId, RunManifest, Store, TaskRevision};
use crate::task::Task;
use crate::time::Timestamp;
use crate::value::Value;

/// What a recheck changed, or would change.
#[derive(Serialize)]
pub struct RecheckReport {
    pub run_id: RunId,
    /// How the criteria differ from the run's, in words.
    pub changes: Vec<String>,
    pub checked: u64,
    /// Items that are pending, were decided by a person, or wait for more than their checks.
    pub not_checked: u64,
    /// Verified until now.
    pub failed: Vec<RecheckedItem>,
    /// Verified only now.
    pub passed: Vec<RecheckedItem>,
    /// Still verified, with other outputs.
    pub altered: Vec<RecheckedItem>,
}

/// An item whose result a recheck changed.
#[derive(Serialize)]
pub struct RecheckedItem {
    pub key: String,
    pub detail: String,
}

pub fn recheck(
    store: &Store,
    run: Option<&RunId>,
    criteria: &NewCriteria,
    dry_run: bool,
    reviewer: &Reviewer,
) -> Result<RecheckReport, Error> {
    let view = RunView::open(store, run)?;
    let mut transaction = ReviewTransaction::open(&view, reviewer)?;
    let versions = TaskVersions::of(&view.snapshot, view.run.number)?;
    let new = criteria.applied_to(&view.task)?;
    let amendment = match &new {
        // The lock keeps out a runner, which would go on with the criteria that it began with.
        Some(new) if !dry_run => {
            Some((view.amendment(new, reviewer)?, store.lock_run(view.run.id.as_str())?))
        }
        _ => None,
    };
    let mut report = RecheckReport {
        run_id: view.run.id.clone(),
        changes: new.iter().flat_map(|new| view.task.changes_in(new)).collect(),
        checked: 0,
        not_checked: 0,
        failed: Vec::new(),
        passed: Vec::new(),
        altered: Vec::new(),
    };
    let task = new.as_ref().unwrap_or(&view.task);
    for number in 0..view.run.total {
        let state = view.state(number)?;
        let replayed = view.replay(&versions, task, number, &state)?;
        let (outcome, is_changed) = report.count(&view, number, &state, replayed.as_ref())?;
        if !dry_run && (is_changed || new.is_some()) {
            let (findings, blobs) = replayed.map(|it| (it.findings, it.blobs)).unwrap_or_default();
            let seen = Blob::pieces(&blobs);
            let recheck = Recheck { new_criteria: new.is_some(), findings, seen, outcome };
            transaction.add(number, state, [ReviewDecision::Recheck(Box::new(recheck))], &blobs)?;
        }
    }
    transaction.commit(amendment.as_ref().map(|(amendment, _lock)| amendment))?;
    Ok(report)
}

impl RunView {
    fn amendment(&self, new: &Task, reviewer: &Reviewer) -> Result<CriteriaAmendment, Error> {
        let (run, changes) = (&self.run, self.task.changes_in(new));
        let Some(why) = reviewer.why.clone() else {
            return Err(Error::Usage(format!(
                "the criteria differ from those of the run {}:\n  {}\nSay why with --reason TEXT, which goes on record, or try them with --dry-run.",
                run.id,
                changes.join("\n  ")
            )));
        };
        if !self.snapshot.is_finished(run)? {
            return Err(Error::Usage(format!(
                "the run {} has pending items; its criteria can change once it is finished",
                run.id
            )));
        }
        let outputs = new.done_when.output.iter().map(|(name, _)| name.clone()).collect();
        let manifest = self.snapshot.manifest(run.number)?;
        Ok(CriteriaAmendment {
            header: RunHeader { outputs, ..run.clone() },
            manifest: RunManifest { definition: new.definition.clone(), ..manifest },
            number: self.snapshot.task_revisions(run.number)?.len() as u32,
            revision: TaskRevision {
                definition: self.task.definition.clone(),
                at: Timestamp::now(),
                by: reviewer.by.clone(),
                why,
                changes,
            },
        })
    }

    /// `None` for an item that is not for a recheck to judge.
    fn replay(
        &self,
        versions: &TaskVersions,
        task: &Task,
        number: ItemNo,
        state: &ItemState,
    ) -> Result<Option<Replayed>, Error> {
        if !state.is_open_to_recheck() {
            return Ok(None);
        }
        let history = self.history(versions, number)?;
        if history.broke_a_constraint && state.status != Status::Verified {
            return Ok(None);
        }
        match self.attempt(number, &history.last) {
            Err(Error::Store(StoreError::Damaged(what))) => {
                let detail = format!("Its proof is gone: {what}.");
                let lack = Escalation::new(Reason::Unproven, None, "damaged evidence", detail);
                Ok(Some(Replayed {
                    outcome: RecheckOutcome::Lacking(lack),
                    output: Value::Null,
                    findings: Vec::new(),
                    false_success: false,
                    blobs: Vec::new(),
                }))
            }
            attempt => Ok(Some(attempt?.replay(task)?)),
        }
    }
}

impl RecheckReport {
    /// Says what becomes of an item, and whether that changes it.
    fn count(
        &mut self,
        view: &RunView,
        number: ItemNo,
        state: &ItemState,
        replayed: Option<&Replayed>,
    ) -> Result<(Rechecked, bool), Error> {
        let verified = state.status == Status::Verified;
        let Some(Replayed { outcome, output, false_success, .. }) =
            replayed.filter(|it| verified || !matches!(it.outcome, RecheckOutcome::Lacking(_)))
        else {
            self.not_checked += 1;
            return Ok((Rechecked::Unchanged, false));
        };
        self.checked += 1;
        let changed =
            |detail| view.item(number).map(|item| RecheckedItem { key: item.key, detail });
        match outcome {
            RecheckOutcome::Passed(stored) => {
                let is_changed = state.output.as_ref() != Some(stored);
                if !verified {
                    let was = state.escalation.as_ref().map_or("", |it| &it.detail);
                    self.passed.push(changed(format!("Until now: {was}"))?);
                } else if is_changed {
                    self.altered
                        .push(changed(differences(&view.proposed(number, state)?, output))?);
                }
                Ok((Rechecked::Passed(stored.clone()), is_changed))
            }
            RecheckOutcome::Failed(escalation) | RecheckOutcome::Lacking(escalation) => {
                let mut escalation = escalation.clone();
                if verified || state.reason() == Some(Reason::FailedRecheck) {
                    escalation.cause.reason = Reason::FailedRecheck;
                }
                if verified {
                    self.failed.push(changed(escalation.detail.clone())?);
                }
                let check = |it: &Escalation| (it.cause.stage.clone(), it.cause.label.clone());
                if state.escalation.as_ref().map(check) == Some(check(&escalation)) {
                    return Ok((Rechecked::Unchanged, false));
                }
                Ok((Rechecked::Failed { escalation, false_success: *false_success }, true))
            }
        }
    }
}

fn differences(old: &Value, new: &Value) -> String {
    let (Value::Map(was), Value::Map(now)) = (old, new) else { return String::new() };
    let names = now.keys().chain(was.keys().filter(|name| !now.contains_key(*name)));
    let show = |value: Option<&Value>| value.map_or("no output".to_owned(), Value::excerpt);
    let changed = names.filter(|name| was.get(*name) != now.get(*name));
    let describe = |name| format!("{name}: {} -> {}", show(was.get(name)), show(now.get(name)));
    changed.map(describe).collect::<Vec<_>>().join("; ")
}
