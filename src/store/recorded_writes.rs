//! What a store knows of a task's writes. A cluster's ledger is not in the store, so for such a task
//! this goes by its runs.

use std::collections::HashSet;

use redb::ReadableTable;

use super::schema::{self, decode};
use super::{RunHeader, Snapshot, StoreResult};
use crate::engine::{ItemNo, Status, ledger};
use crate::expr::{StageId, StageSet};
use crate::task::{Effect, Stage, Task};

/// A run that is the last to have one or more of its stages that write.
pub struct LastWriter {
    pub run: RunHeader,
    pub task: Task,
    names: Vec<String>,
}

impl LastWriter {
    /// The stages that write, and that no later run has.
    pub fn stages(&self) -> impl Iterator<Item = &Stage> {
        self.task.writing_stages().filter(|stage| self.names.contains(&stage.name))
    }
}

impl Snapshot {
    /// For each stage that has written in a task's runs, the last run with it. The latest is first.
    pub fn last_writers(&self, task: &str) -> StoreResult<Vec<LastWriter>> {
        let (mut writers, mut texts, mut seen) = (Vec::new(), HashSet::new(), HashSet::new());
        for run in self.runs()?.into_iter().rev().filter(|run| run.task == task) {
            let definition = self.manifest(run.number)?.definition;
            // Loading a task takes long, and most nights run the same one.
            if !texts.insert(definition.text.clone()) {
                continue;
            }
            let Ok(task) = Task::from_definition(definition) else { continue };
            let names = task.writing_stages().map(|stage| stage.name.clone());
            let names: Vec<String> = names.filter(|name| seen.insert(name.clone())).collect();
            if !names.is_empty() {
                writers.push(LastWriter { run, task, names });
            }
        }
        Ok(writers)
    }

    /// As [`Self::has_writes`], but also true where only a cluster could tell.
    pub fn may_have_writes(&self, task: &str, stage: &Stage) -> StoreResult<bool> {
        if self.ledger_location(task)?.is_none() {
            return self.has_writes(task, &stage.name);
        }
        if stage.effect == Some(Effect::Once) {
            return Ok(true);
        }
        for run in self.runs()?.iter().filter(|run| run.task == task) {
            let open = self.stages_with_intents(run)?;
            if open.iter().any(|id| run.stages.get(*id) == Some(&stage.name)) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether the ledger has a finished `once` write or an open intent of this stage.
    pub fn has_writes(&self, task: &str, stage: &str) -> StoreResult<bool> {
        let table = self.transaction.open_table(schema::LEDGER)?;
        for found in table.range((task, stage, "")..)? {
            let (key, entry) = found?;
            let (of_task, of_stage, _) = key.value();
            if (of_task, of_stage) != (task, stage) {
                break;
            }
            let entry: ledger::LedgerEntry = decode(entry.value())?;
            if entry.open.is_some() || !entry.done.is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The names of a task's stages that the ledger has entries for.
    pub fn stages_in_ledger(&self, task: &str) -> StoreResult<Vec<String>> {
        let table = self.transaction.open_table(schema::LEDGER)?;
        let (mut stages, mut from) = (Vec::new(), String::new());
        while let Some(found) = table.range((task, from.as_str(), "")..)?.next() {
            let key = found?.0;
            let (of_task, stage, _) = key.value();
            if of_task != task {
                break;
            }
            stages.push(stage.to_owned());
            from = format!("{stage}\0");
        }
        Ok(stages)
    }

    /// Whether the run began or took over a write that is not settled.
    pub(super) fn has_open_intent(&self, run: &RunHeader) -> StoreResult<bool> {
        if self.ledger_location(&run.task)?.is_some() {
            return Ok(!self.stages_with_intents(run)?.is_empty());
        }
        let table = self.transaction.open_table(schema::LEDGER)?;
        for found in table.range((run.task.as_str(), "", "")..)? {
            let (key, entry) = found?;
            if key.value().0 != run.task {
                break;
            }
            let Some(open) = decode::<ledger::LedgerEntry>(entry.value())?.open else { continue };
            if open.intent.origin.iter().chain([&open.run]).any(|owner| owner == run.id.as_str()) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The stages in which the run's own items have an intent that is not settled.
    fn stages_with_intents(&self, run: &RunHeader) -> StoreResult<StageSet> {
        let unverified =
            self.status_index_where(run.number, usize::MAX, |it| it.status != Status::Verified)?;
        let pending = self.pending(run.number)?.into_iter().map(|(item, _)| item);
        let mut later_runs = self.runs()?;
        later_runs.retain(|it| it.task == run.task && it.number > run.number);
        let mut stages = StageSet::new();
        for item in unverified.into_iter().chain(pending) {
            let state = self.state(run.number, item)?;
            let Some(intent) = &state.intent else { continue };
            // A rejection settles a write that cannot land any more.
            let is_open = state.status != Status::Rejected
                || state.write_may_land()
                || state.write_may_be_queued();
            if is_open && !self.is_verified_later(run, item, intent.stage, &later_runs)? {
                stages.insert(intent.stage);
            }
        }
        Ok(stages)
    }

    /// A later run settles an open intent before it goes past its stage.
    fn is_verified_later(
        &self,
        run: &RunHeader,
        item: ItemNo,
        stage: StageId,
        later_runs: &[RunHeader],
    ) -> StoreResult<bool> {
        let (key, name) = (self.item(run.number, item)?.key, run.stages.get(stage));
        for later in
            later_runs.iter().filter(|it| name.is_some_and(|name| it.stages.contains(name)))
        {
            if self.find_state(later.number, &key)?.is_some_and(|it| it.status == Status::Verified)
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
