//! A cluster's worker and one run: the same work on items, with no store of its own.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

pub use super::away::keeps_to_one_backend;
pub use super::keeper::{Author, Book, Keeper, Saving, no_author};
use super::shared::Shared;
pub use super::shared::{CANARY_FAILED, too_many_failures};
use super::sheet::Sheet;
pub use super::terms::Terms;
use super::work::{Halt, Work};
use crate::Error;
use crate::actions::{self, Brake, World};
use crate::engine::ItemState;
use crate::engine::handover::{self, Arrival};
use crate::pace::{Schedule, Slot};
use crate::secrets::Secrets;
use crate::spec::{ActionSpec, Stage, Task};
use crate::store::{Item, ItemNo, RunHeader};

pub struct Outpost {
    shared: Arc<Shared>,
    schedule: Arc<Schedule>,
}

impl Outpost {
    /// Refuses a run that needs something which this machine lacks.
    pub fn open(header: RunHeader, task: Task, terms: &Terms) -> Result<Self, Error> {
        actions::refuse_unusable(&task, terms.webdriver()?.as_ref(), terms.allow_unenforced)?;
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
        let shared =
            Shared::new(header, &Arc::new(task), terms, secrets, Brake::new(stop.clone()))?;
        Ok(Self {
            schedule: Schedule::new(&[], shared.concurrency, stop),
            shared: Arc::new(shared),
        })
    }

    pub fn header(&self) -> &RunHeader {
        &self.shared.header
    }

    pub fn world(&self) -> &World {
        &self.shared.world
    }

    /// Waits for room to work. `None` once the brake has been pulled.
    pub async fn slot(&self) -> Option<Slot> {
        self.schedule.slot().await
    }

    /// Takes an item as far as it can go.
    pub async fn work(
        &self,
        keeper: Arc<dyn Keeper>,
        (number, item, state): (ItemNo, Item, ItemState),
        arrival: Arrival,
        slot: Slot,
    ) -> Result<(), Error> {
        let mut work =
            Work::new(self.shared.clone(), Sheet::new(keeper, number, item, state), slot)?;
        for event in handover::arrive(&work.task, &work.sheet.state, arrival) {
            work.sheet.record(event)?;
        }
        match work.advance().await {
            Ok(()) | Err(Halt::Postponed) => Ok(work.sheet.save().await.map(drop)?),
            Err(Halt::Failed(error)) => Err(error),
        }
    }
}
