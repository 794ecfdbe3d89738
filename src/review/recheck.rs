//! `recheck`: a run's checks, run again on its saved evidence.

use serde::Serialize;

use super::NewCriteria;
use super::criteria::changed_task;
use super::item_recheck::{ItemRecheck, Outcome};
use super::run_view::RunView;
use super::transaction::ReviewTransaction;
use crate::engine::{ItemNo, ItemState};
use crate::error::Error;
use crate::executor::Reviewer;
use crate::store::{CriteriaAmendment, RunHeader, RunId, RunManifest, Store, TaskRevision};
use crate::task::{Definition, Task};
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
    let given = criteria.load(&view.task)?;
    let new = changed_task(&view.task, &given)?;
    if criteria.task.is_some() {
        view.ensure_parent_unedited(&given)?;
    }
    let amendment = match &new {
        // The lock keeps out a runner, which would go on with the criteria that it began with.
        Some(new) if !dry_run => {
            Some((view.criteria_amendment(new, reviewer)?, store.lock_run(view.run.id.as_str())?))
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
        let item = view.recheck_item(task, &view.lessons, number, &state)?;
        report.count(&view, number, &state, item.as_ref())?;
        let item = item.unwrap_or_default();
        if !dry_run && (item.is_changed || new.is_some()) {
            let (decisions, blobs) = item.into_records(new.is_some());
            transaction.add(number, state, decisions, &blobs)?;
        }
    }
    if !dry_run {
        transaction.commit(amendment.as_ref().map(|(amendment, _lock)| amendment))?;
    }
    Ok(report)
}

impl RunView {
    /// The parent's items are in a run of their own, which this recheck does not reach.
    fn ensure_parent_unedited(&self, task: &Definition) -> Result<(), Error> {
        let Some(run) = self.snapshot.parent(&self.run)? else { return Ok(()) };
        let Some(given) = &task.parent else { return Ok(()) };
        let stored = self.snapshot.manifest(run.number)?.definition;
        if stored.document() == given.document() && stored.files == given.files {
            return Ok(());
        }
        let (file, id) = (&given.label, &run.id);
        Err(Error::Usage(format!(
            "{file} was edited, and its items are in the run {id}; first recheck that run with that task"
        )))
    }

    fn criteria_amendment(
        &self,
        new: &Task,
        reviewer: &Reviewer,
    ) -> Result<CriteriaAmendment, Error> {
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
}

impl RecheckReport {
    fn count(
        &mut self,
        view: &RunView,
        number: ItemNo,
        state: &ItemState,
        item: Option<&ItemRecheck>,
    ) -> Result<(), Error> {
        let (list, detail) = match item.map(|item| &item.outcome) {
            None | Some(Outcome::NeedsLaterStages | Outcome::CannotSay) => {
                self.not_checked += 1;
                return Ok(());
            }
            Some(Outcome::Same) => (None, String::new()),
            Some(Outcome::Passed(_)) => {
                let was = state.escalation.as_ref().map_or("", |it| &it.detail);
                (Some(&mut self.passed), format!("Until now: {was}"))
            }
            Some(Outcome::Altered(output)) => {
                let old = view.last_output(state)?.unwrap_or_default();
                (Some(&mut self.altered), differences(&old, output))
            }
            Some(Outcome::Failed(detail)) => (Some(&mut self.failed), detail.clone()),
        };
        if let Some(list) = list {
            list.push(RecheckedItem { key: view.item(number)?.key, detail });
        }
        self.checked += 1;
        Ok(())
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
