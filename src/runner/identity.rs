//! The ledger knows a write by its task's name, its stage's name and its item's key. A run is
//! refused if an edit to one of those would hide recorded writes from it.

use super::Runner;
use crate::error::Error;
use crate::store::{RunHeader, Snapshot};
use crate::task::{Definition, Effect, Task};

impl Runner {
    pub(super) fn ensure_writes_stay_known(&self, task: &Task) -> Result<(), Error> {
        if !task.writes() || self.options.new_writes || self.options.repeat_once {
            return Ok(());
        }
        let snapshot = self.store.snapshot()?;
        let Some((run, definition)) = last_run(&snapshot, task)? else {
            return ensure_none_renamed(&snapshot, task, None);
        };
        let earlier = Task::from_definition(definition)?;
        let on_cluster = snapshot.ledger_location(&earlier.name)?.is_some();
        for stage in earlier.writing_stages() {
            let Some((change, remedy)) = change_since(&earlier, &stage.name, task) else {
                continue;
            };
            let may_have_writes = on_cluster && stage.effect == Some(Effect::Once);
            if may_have_writes || snapshot.has_writes(&earlier.name, &stage.name)? {
                return Err(refusal(&format!("{change} since the run {}", run.id), &remedy));
            }
        }
        ensure_none_renamed(&snapshot, task, Some(&earlier))
    }
}

/// The stage that a new `once` stage replaces may have left the task before its last run, or that
/// run may be lost.
fn ensure_none_renamed(snapshot: &Snapshot, task: &Task, last: Option<&Task>) -> Result<(), Error> {
    let known = snapshot.stages_in_ledger(&task.name)?;
    let Some(new) = task.writing_stages().find(|stage| {
        stage.effect == Some(Effect::Once)
            && !known.contains(&stage.name)
            && !last.is_some_and(|last| has_stage(last, &stage.name))
    }) else {
        return Ok(());
    };
    for old in known.iter().filter(|name| !has_stage(task, name)) {
        if snapshot.has_writes(&task.name, old)? {
            let change = format!("the stage {} is new, and {old} is gone", new.name);
            return Err(refusal(&change, &format!("call it {old}")));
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
        if !run.stages.iter().eq(task.stages.iter().map(|stage| &stage.name)) {
            continue;
        }
        let definition = snapshot.manifest(run.number)?.definition;
        let old_file = definition.file();
        let was_moved = !old_file.exists() && old_file.extension() == file.extension();
        if (old_file == file || was_moved) && definition.is_finally == task.definition.is_finally {
            return Ok(Some((run, definition)));
        }
    }
    Ok(None)
}
