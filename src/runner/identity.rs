//! The ledger knows a write by its task's name, its stage's name and its item's key. A run is
//! refused if an edit to one of those would hide recorded writes from it.

use super::Runner;
use crate::error::Error;
use crate::store::{LastWriter, RunHeader, Snapshot};
use crate::task::{Definition, Effect, Stage, Task};

impl Runner {
    pub(super) fn ensure_writes_stay_known(&self, task: &Task) -> Result<(), Error> {
        if !task.writes() || self.options.new_writes || self.options.repeat_once {
            return Ok(());
        }
        let snapshot = self.store.snapshot()?;
        let last = last_run(&snapshot, task)?;
        let last =
            last.map(|(run, it)| Task::from_definition(it).map(|it| (run, it))).transpose()?;
        if let Some((run, earlier)) = &last {
            ensure_no_change(&snapshot, run, earlier, earlier.writing_stages(), task)?;
        }
        // A stage may have been out of the task for some nights.
        let name = last.as_ref().map_or(&task.name, |(run, _)| &run.task);
        let writers = snapshot.last_writers(name)?;
        for writer in &writers {
            let kept = writer.stages().filter(|stage| has_stage(task, &stage.name));
            ensure_no_change(&snapshot, &writer.run, &writer.task, kept, task)?;
        }
        ensure_none_renamed(&snapshot, task, &writers)
    }
}

fn ensure_no_change<'t>(
    snapshot: &Snapshot,
    run: &RunHeader,
    earlier: &Task,
    stages: impl Iterator<Item = &'t Stage>,
    task: &Task,
) -> Result<(), Error> {
    for stage in stages {
        if let Some((change, remedy)) = change_since(earlier, &stage.name, task)
            && snapshot.may_have_writes(&earlier.name, stage)?
        {
            return Err(refusal(&format!("{change} since the run {}", run.id), &remedy));
        }
    }
    Ok(())
}

/// The stage that a new `once` stage replaces may have left the task before its last run, or that
/// run may be lost.
fn ensure_none_renamed(
    snapshot: &Snapshot,
    task: &Task,
    writers: &[LastWriter],
) -> Result<(), Error> {
    let in_ledger = snapshot.stages_in_ledger(&task.name)?;
    let in_runs = || writers.iter().flat_map(LastWriter::stages);
    let Some(new) = task.writing_stages().find(|stage| {
        stage.effect == Some(Effect::Once)
            && !in_ledger.contains(&stage.name)
            && in_runs().all(|old| old.name != stage.name)
    }) else {
        return Ok(());
    };
    let renamed = |old: &str| {
        let change = format!("the stage {} is new, and {old} is gone", new.name);
        Err(refusal(&change, &format!("call it {old}")))
    };
    for old in in_ledger.iter().filter(|name| !has_stage(task, name)) {
        if snapshot.has_writes(&task.name, old)? {
            return renamed(old);
        }
    }
    for old in in_runs().filter(|old| !has_stage(task, &old.name)) {
        if snapshot.may_have_writes(&task.name, old)? {
            return renamed(&old.name);
        }
    }
    Ok(())
}

fn refusal(change: &str, remedy: &str) -> Error {
    Error::Usage(format!(
        "{change}, so the writes that the ledger holds would be made again.\n\
         If they are the same writes, {remedy}. If they are new ones, run once with --new-writes."
    ))
}

fn has_stage(task: &Task, name: &str) -> bool {
    task.writing_stages().any(|stage| stage.name == name)
}

/// What would hide the writes of one of `earlier`'s stages from `task`, and how to change it back.
pub(super) fn change_since(
    earlier: &Task,
    stage: &str,
    task: &Task,
) -> Option<(&'static str, String)> {
    if earlier.name != task.name {
        return Some(("the task's name has changed", format!("set name = {:?}", earlier.name)));
    }
    if !has_stage(task, stage) {
        let is_replaced = task.writing_stages().any(|new| !has_stage(earlier, &new.name));
        return is_replaced
            .then(|| ("a stage that writes has been renamed", format!("call it {stage}")));
    }
    let key = earlier.inputs.key.as_ref()?;
    let is_changed = Some(key) != task.inputs.key.as_ref();
    is_changed.then(|| ("`inputs.key` has changed", format!("keep the key {key:?}")))
}

/// The task's last run: under its name, or else from the same file, which may have been moved.
fn last_run(snapshot: &Snapshot, task: &Task) -> Result<Option<(RunHeader, Definition)>, Error> {
    let runs = snapshot.runs()?;
    if let Some(run) = runs.iter().rfind(|run| run.task == task.name) {
        return Ok(Some((run.clone(), snapshot.manifest(run.number)?.definition)));
    }
    let file = task.definition.file();
    if !file.is_file() {
        return Ok(None);
    }
    for run in runs.into_iter().rev() {
        let has_same_stages = run.stages.iter().eq(task.stages.iter().map(|stage| &stage.name));
        if !has_same_stages && !run.stages.iter().any(|name| has_stage(task, name)) {
            continue;
        }
        let definition = snapshot.manifest(run.number)?.definition;
        let old_file = definition.file();
        let was_moved =
            has_same_stages && !old_file.exists() && old_file.extension() == file.extension();
        if (old_file == file || was_moved) && definition.is_finally == task.definition.is_finally {
            return Ok(Some((run, definition)));
        }
    }
    Ok(None)
}
