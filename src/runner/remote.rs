//! Which runs go to a cluster, and which may not.

use super::{Runner, inputs};
use crate::error::Error;
use crate::executor::wrong_backend;
use crate::store::{Cluster, RunHeader};
use crate::task::{Limits, Task};

pub const NO_TEMPORAL: &str = "this counterfoil was built without Temporal. To get it, run this in \
    its source folder: cargo install --path . --locked --features temporal";

impl Runner {
    /// The cluster that the run is on, or is to go to.
    pub(super) fn cluster(&self, run: &RunHeader) -> Result<Option<Cluster>, Error> {
        let placed = self.store.snapshot()?.placement(run.number)?;
        Ok(self.options.cluster.clone().or(placed.map(|placement| placement.cluster)))
    }

    pub(super) fn ensure_fit_for_cluster(
        &self,
        task: &Task,
        budget: &[String],
    ) -> Result<(), Error> {
        if !cfg!(feature = "temporal") {
            return Err(Error::usage(NO_TEMPORAL));
        }
        let Limits { turns, tokens, usd, time } = task.constraints.budget.run;
        let has_budget = turns.or(tokens).is_some() || usd.is_some() || time.is_some();
        let why = if let Some(stage) = task.stages.iter().find(|stage| stage.agent().is_some()) {
            let name = &stage.name;
            format!("the stage {name} has an agent, whose workspace and custody are on one machine")
        } else if inputs::ensure_actions_exist(task, |_| false).is_err() {
            "it has a custom action, which workers do not have".to_owned()
        } else if has_budget || !budget.is_empty() {
            "a budget for the whole run cannot be kept across workers; use one for each item"
                .to_owned()
        } else {
            return Ok(());
        };
        Err(Error::Usage(format!("the task {} cannot run on Temporal: {why}", task.name)))
    }

    /// A second ledger would know nothing of the first one's writes.
    pub(super) fn ensure_one_ledger(&self, task: &Task) -> Result<(), Error> {
        match self.store.snapshot()?.ledger_location(&task.name)? {
            Some(location) if task.writes() => Err(wrong_backend(task, &location.description)),
            _ => Ok(()),
        }
    }
}

#[cfg(not(feature = "temporal"))]
impl Runner {
    pub(super) async fn check_cluster(&self, task: &Task) -> Result<Option<Cluster>, Error> {
        self.ensure_one_ledger(task).map(|()| None)
    }

    pub(super) async fn run_on_cluster(
        &self,
        _: &crate::executor::RunContext,
        _: &super::PendingItems,
    ) -> Result<Option<crate::executor::Ending>, Error> {
        Err(Error::usage(NO_TEMPORAL))
    }
}
