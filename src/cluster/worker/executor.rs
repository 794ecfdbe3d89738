//! A cluster's worker and one run: the same work on items, with no store of its own.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use crate::actions::{self, ActionEnv, HaltSignal};
use crate::engine::worker_change::{self, Arrival};
use crate::engine::{ItemNo, ItemState};
use crate::error::Error;
use crate::executor::{Backend, Interrupted, ItemExecutor, ItemJournal, RunContext, RunSettings};
use crate::scheduler::{Scheduler, Slot};
use crate::secrets::Secrets;
use crate::store::{Item, RunHeader};
use crate::task::{ActionSpec, Stage, Task};

pub struct WorkerExecutor {
    run_context: Arc<RunContext>,
    schedule: Arc<Scheduler>,
}

impl WorkerExecutor {
    /// Refuses a run that needs something which this machine lacks.
    pub fn open(header: RunHeader, task: Task, settings: &RunSettings) -> Result<Self, Error> {
        actions::ensure_usable(&task, settings.webdriver()?.as_ref(), settings.allow_unenforced)?;
        let (mut all, folder) =
            (task.stages.iter().flat_map(Stage::actions), &task.definition.folder);
        if all.any(|action| matches!(action, ActionSpec::Command(_))) && !folder.is_dir() {
            return Err(Error::Usage(format!(
                "the task's commands run in {}, which this machine does not have",
                folder.display()
            )));
        }
        drop(all);
        let (secrets, stop) = (Secrets::load(&task)?, CancellationToken::new());
        let run_context = RunContext::new(
            header,
            &Arc::new(task),
            settings,
            secrets,
            HaltSignal::new(stop.clone()),
        )?;
        Ok(Self {
            schedule: Scheduler::new(&[], run_context.concurrency, stop),
            run_context: Arc::new(run_context),
        })
    }

    pub fn header(&self) -> &RunHeader {
        &self.run_context.header
    }

    pub fn env(&self) -> &ActionEnv {
        &self.run_context.env
    }

    /// Waits for room to work. `None` once the brake has been pulled.
    pub async fn slot(&self) -> Option<Slot> {
        self.schedule.slot().await
    }

    /// Takes an item as far as it can go.
    pub async fn work(
        &self,
        backend: Arc<dyn Backend>,
        (number, item, state): (ItemNo, Item, ItemState),
        arrival: Arrival,
        slot: Slot,
    ) -> Result<(), Error> {
        let mut work = ItemExecutor::new(
            self.run_context.clone(),
            ItemJournal::new(backend, number, item, state),
            slot,
        )?;
        for event in worker_change::arrive(&work.task, &work.journal.state, arrival) {
            work.journal.record(event)?;
        }
        match work.advance().await {
            Ok(()) | Err(Interrupted::Postponed) => Ok(work.journal.commit().await.map(drop)?),
            Err(Interrupted::Failed(error)) => Err(error),
        }
    }
}
