//! Runs items on a worker, with the usual executor and no store.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use crate::actions::{self, HaltSignal};
use crate::engine::worker_change::{self, Arrival};
use crate::error::Error;
use crate::executor::{Interrupted, ItemExecutor, ItemJournal, RunContext, RunSettings};
use crate::scheduler::{Scheduler, Slot};
use crate::secrets::Secrets;
use crate::store::RunHeader;
use crate::task::{ActionSpec, Stage, Task};

/// A worker's executor for one run.
pub struct WorkerExecutor {
    pub context: Arc<RunContext>,
    scheduler: Arc<Scheduler>,
}

impl WorkerExecutor {
    /// Refuses a run that needs something which this machine lacks.
    pub fn open(header: RunHeader, task: Task, settings: &RunSettings) -> Result<Self, Error> {
        actions::ensure_usable(&task, settings.webdriver()?.as_ref(), settings.allow_unenforced)?;
        let folder = &task.definition.folder;
        let is_command = |action: &ActionSpec| matches!(action, ActionSpec::Command(_));
        if task.stages.iter().flat_map(Stage::actions).any(is_command) && !folder.is_dir() {
            return Err(Error::Usage(format!(
                "the task's commands run in {}, which this machine does not have",
                folder.display()
            )));
        }
        let (secrets, stop) = (Secrets::load(&task)?, CancellationToken::new());
        let halt = HaltSignal::new(stop.clone());
        let context = Arc::new(RunContext::new(header, &Arc::new(task), settings, secrets, halt)?);
        Ok(Self { scheduler: Scheduler::new(&[], context.concurrency, stop), context })
    }

    /// Waits for room to work. `None` once the run has halted.
    pub async fn slot(&self) -> Option<Slot> {
        self.scheduler.slot().await
    }

    /// Takes an item as far as it can go.
    pub async fn work(
        &self,
        journal: ItemJournal,
        arrival: Arrival,
        slot: Slot,
    ) -> Result<(), Error> {
        let mut work = ItemExecutor::new(self.context.clone(), journal, slot)?;
        for event in worker_change::arrive(&work.task, &work.journal.state, arrival) {
            work.journal.record(event)?;
        }
        work.recover()?;
        match work.advance().await {
            Ok(()) | Err(Interrupted::Postponed) => Ok(work.journal.commit().await.map(drop)?),
            Err(Interrupted::Failed(error)) => Err(error),
        }
    }
}
