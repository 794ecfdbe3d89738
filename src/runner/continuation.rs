//! `run --from`: which runs a task may go on from, and the links that say that it does.

use super::identity::change_since;
use super::{Runner, shared_writes};
use crate::error::Error;
use crate::store::{Links, RunHeader, RunId, Snapshot, Store, StoreResult};
use crate::task::Task;

impl Runner {
    /// The task with the earlier run's variables, and that run.
    pub(super) fn continue_from(
        &self,
        from: &RunId,
        task: Task,
    ) -> Result<(Task, RunHeader), Error> {
        let run = self.store.find_run(Some(from))?;
        drop(self.store.lock_run(from.as_str())?);
        let snapshot = self.store.snapshot()?;
        if snapshot.is_submitted(run.number)? {
            return Err(Error::Usage(format!(
                "the run {from} is still with its cluster; `counterfoil resume -r {from}` brings its results here"
            )));
        }
        let earlier = Task::from_definition(snapshot.manifest(run.number)?.definition)?;
        let given = task.definition.vars.clone();
        let task = task.with_vars_of(&earlier.definition)?;
        for (name, value) in task.definition.vars.iter().filter(|it| !given.contains_key(it.0)) {
            tracing::info!("the variable {name} stays {value:?}, as in the run {from}");
        }
        ensure_same_identity(&earlier, &task, from)?;
        shared_writes::ensure_is_latest(&snapshot, &run, &earlier)?;
        if let Some((parent, parent_task)) = snapshot.parent(&run)?.zip(earlier.parent()?) {
            shared_writes::ensure_is_latest(&snapshot, &parent, &parent_task)?;
        }
        Ok((task, run))
    }
}

/// Items are matched by their task's name and key, and writes by their stage's name too.
fn ensure_same_identity(earlier: &Task, task: &Task, from: &RunId) -> Result<(), Error> {
    let writes = earlier.writing_stages().find_map(|it| change_since(earlier, &it.name, task));
    let change = match &earlier.inputs.key {
        _ if earlier.name != task.name => {
            Some(("the task's name has changed", format!("set name = {:?}", earlier.name)))
        }
        key if *key != task.inputs.key => {
            Some(("`inputs.key` has changed", "keep the key".to_owned()))
        }
        _ => writes,
    };
    if let Some((change, remedy)) = change {
        return Err(Error::Usage(format!(
            "cannot go on from the run {from}, because {change}. To go on from it, {remedy}."
        )));
    }
    let parts =
        [earlier.parent()?.zip(task.parent()?), earlier.finally_task()?.zip(task.finally_task()?)];
    parts.iter().flatten().try_for_each(|(earlier, task)| ensure_same_identity(earlier, task, from))
}

/// The links and the salt of a run that goes on from `earlier`, if there is one. With the same
/// salt, a write that is sent again has the same idempotency key.
pub fn links_after(earlier: Option<&RunHeader>) -> (Links, u64) {
    let Some(earlier) = earlier else { return (Links::default(), fastrand::u64(..)) };
    let mut continues = earlier.links.continues.clone();
    continues.push((earlier.id.clone(), earlier.salt));
    let links =
        Links { origin: Some(earlier.origin()), continues, inherited: Some(0), ..Links::default() };
    (links, earlier.salt)
}

/// The latest such part among the runs that `run` goes on from.
pub fn earlier_part(
    store: &Store,
    run: &RunHeader,
    part_of: fn(&Snapshot, &RunHeader) -> StoreResult<Option<RunHeader>>,
) -> StoreResult<Option<RunHeader>> {
    let snapshot = store.snapshot()?;
    for (id, _) in run.links.continues.iter().rev() {
        if let Some(earlier) = snapshot.run(id.as_str())?
            && let Some(part) = part_of(&snapshot, &earlier)?
        {
            return Ok(Some(part));
        }
    }
    Ok(None)
}
