//! A run that is on a cluster: handing its items over, following them, and stopping them.

use std::sync::atomic::Ordering;

use super::{PendingItems, Runner, shared_writes};
use crate::cluster::{self, Starter};
use crate::engine::ledger::LedgerEntry;
use crate::error::{Error, StoreError};
use crate::executor::{Ending, RunContext};
use crate::store::{Cluster, RunHeader};
use crate::task::Task;
use crate::time::Timestamp;

impl Runner {
    /// Refuses a new run that could not begin where it is to go, and gives its cluster.
    pub(super) async fn check_cluster(&self, task: &Task) -> Result<Option<Cluster>, Error> {
        match &self.options.cluster {
            Some(cluster) => cluster::check(&self.store, task, cluster).await.map(Some),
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
        self.stopper.follows.store(true, Ordering::Relaxed);
        let starter = self.starter(context, pending)?;
        let ending = self.stopper.gently.run_until_cancelled(starter.run(&cluster, pending));
        ending.await.unwrap_or(Ok(Some(Ending::Detached)))
    }

    /// Stops a run on its cluster. If no starter follows it, this collects its results, so that
    /// they can be reviewed or undone before any more work is sent.
    pub(crate) async fn stop_on_cluster(&self, run: &RunHeader, now: bool) -> Result<(), Error> {
        let part = cluster::stop(&self.store, run, now).await?;
        let collect = async {
            let mut locked = self.lock_run(&part.id)?;
            let context = self.build_context(&mut locked, &[], None)?;
            self.starter(&context, &[])?.collect().await
        };
        match collect.await {
            Ok(()) | Err(Error::Store(StoreError::Locked(_))) => {}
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
        let (started, now) = (snapshot.whole(run.clone())?.started, Timestamp::now());
        let own: Vec<String> = snapshot.runs()?.iter().map(RunHeader::cluster_name).collect();
        let keys = snapshot.keys(run.number, run.total)?;
        drop(snapshot);
        let later = |entry: &LedgerEntry| {
            entry.newer_than(started, now).map(|it| it.run.clone()).filter(|it| !own.contains(it))
        };
        match cluster::search_ledger(&self.store, task, cluster, &keys, later).await? {
            Some((key, later)) => Err(shared_writes::overtaken(&run.id, &later, key)),
            None => Ok(()),
        }
    }

    fn starter<'a>(
        &'a self,
        context: &'a RunContext,
        pending: &PendingItems,
    ) -> Result<Starter<'a>, Error> {
        Ok(Starter {
            backend: context.local_backend()?,
            settings: self.settings(&context.header, &context.env.task, pending)?,
            limit: self.options.limit,
            deadline: self.options.deadline,
            observer: &*self.observer,
        })
    }
}
