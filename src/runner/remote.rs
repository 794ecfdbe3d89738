//! Which runs go to a cluster, and which may not.

use super::{PendingItems, Runner, inputs};
use crate::error::Error;
use crate::executor::{Ending, RunContext, wrong_backend};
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
        _: &RunContext,
        _: &PendingItems,
    ) -> Result<Option<Ending>, Error> {
        Err(Error::usage(NO_TEMPORAL))
    }
}

#[cfg(feature = "temporal")]
impl Runner {
    /// Refuses a new run that could not begin where it is to go, and gives its cluster.
    pub(super) async fn check_cluster(&self, task: &Task) -> Result<Option<Cluster>, Error> {
        match &self.options.cluster {
            Some(cluster) => crate::cluster::check(&self.store, task, cluster).await.map(Some),
            None => self.ensure_one_ledger(task).map(|()| None),
        }
    }

    /// Hands the items to the run's cluster, unless it has some already, and follows the work.
    pub(super) async fn run_on_cluster(
        &self,
        context: &RunContext,
        pending: &PendingItems,
    ) -> Result<Option<Ending>, Error> {
        let Some(cluster) = self.cluster(&context.header)? else { return Ok(None) };
        self.stopper.follows.store(true, std::sync::atomic::Ordering::Relaxed);
        let starter = self.starter(context, pending)?;
        let ending = self.stopper.gently.run_until_cancelled(starter.run(&cluster, pending));
        ending.await.unwrap_or(Ok(Some(Ending::Detached)))
    }

    /// Stops a run on its cluster. If no starter follows it, this collects its results, so that
    /// they can be reviewed or undone before any more work is sent.
    pub(crate) async fn stop_on_cluster(&self, run: &RunHeader, now: bool) -> Result<(), Error> {
        let part = crate::cluster::stop(&self.store, run, now).await?;
        let collect = async {
            let mut locked = self.lock_run(&part.id)?;
            let context = self.build_context(&mut locked, &[], None)?;
            self.starter(&context, &[])?.collect().await
        };
        match collect.await {
            Ok(()) | Err(Error::Store(crate::error::StoreError::Locked(_))) => {}
            Err(cause) => tracing::warn!("its results are left for `resume` to collect: {cause}"),
        }
        Ok(())
    }

    /// As `shared_writes::ensure_is_latest`, for the runs of other stores that share the ledger.
    pub(super) async fn ensure_is_latest_on_cluster(
        &self,
        run: &RunHeader,
        task: &Task,
    ) -> Result<(), Error> {
        let Some(cluster) = self.options.cluster.as_ref().filter(|_| task.writes()) else {
            return Ok(());
        };
        let snapshot = self.store.snapshot()?;
        let (started, now) = (snapshot.whole(run.clone())?.started, crate::time::Timestamp::now());
        let own: Vec<String> = snapshot.runs()?.iter().map(RunHeader::cluster_name).collect();
        let keys = snapshot.keys(run.number, run.total)?;
        drop(snapshot);
        let later = |entry: &crate::engine::ledger::LedgerEntry| {
            entry.newer_than(started, now).map(|it| it.run.clone()).filter(|it| !own.contains(it))
        };
        match crate::cluster::search_ledger(&self.store, task, cluster, &keys, later).await? {
            Some((key, later)) => Err(super::shared_writes::overtaken(&run.id, &later, key)),
            None => Ok(()),
        }
    }

    fn starter<'a>(
        &'a self,
        context: &'a RunContext,
        pending: &PendingItems,
    ) -> Result<crate::cluster::Starter<'a>, Error> {
        Ok(crate::cluster::Starter {
            backend: context.local_backend()?,
            settings: self.settings(&context.header, &context.env.task, pending)?,
            limit: self.options.limit,
            deadline: self.options.deadline,
            observer: &*self.observer,
        })
    }
}
