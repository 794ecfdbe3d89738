//! The ledger knows a write by its stage's name, so a renamed `once` stage would send it again.

use super::Runner;
use crate::error::Error;
use crate::task::Task;

impl Runner {
    /// Refuses a task in which one `once` stage has replaced another that has written.
    pub(super) fn ensure_no_stage_renamed(&self, task: &Task) -> Result<(), Error> {
        let stages = task.once_stages();
        if stages.is_empty() || self.options.repeat_once {
            return Ok(());
        }
        let snapshot = self.store.snapshot()?;
        let Some(last) = snapshot.runs()?.into_iter().rfind(|run| run.task == task.name) else {
            return Ok(());
        };
        let last_task = Task::from_definition(snapshot.manifest(last.number)?.definition)?;
        let last_stages = last_task.once_stages();
        let Some(new) = stages.iter().find(|name| !last_stages.contains(name)) else {
            return Ok(());
        };
        let on_cluster = snapshot.ledger_location(&task.name)?.is_some();
        for old in last_stages.iter().filter(|name| !stages.contains(name)) {
            if on_cluster || snapshot.has_writes(&task.name, old)? {
                return Err(Error::Usage(format!(
                    "the run {} had a `once` stage called {old}, and the task now has {new} in its \
                     place, which would make those writes again.\n\
                     If it is the same stage, call it {old}. If its writes are new ones, run once with --repeat-once.",
                    last.id
                )));
            }
        }
        Ok(())
    }
}
