//! The process that starts a run on a cluster and follows it. The run does not need it to live.

mod copy;
mod shards;
mod split;
mod stop;
mod upload;

use std::collections::HashSet;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join_all;

use self::shards::{ending, must_resubmit, start, wait_for_shards, workflow_ids};
pub use self::stop::stop;
use super::connect::open_ledger;
use super::ledger::{ClusterLedger, deliver_next};
use super::payloads::RunSpec;
use super::protocol::ShardEnd;
use super::service::{TemporalService, is_running};
use crate::engine::{ItemNo, Lane};
use crate::error::Error;
use crate::executor::{Backend, Ending, LocalBackend, Progress, RunSettings};
use crate::store::{Cluster, Placement, Submission};
use crate::time::Timestamp;

const RESULT_POLL_INTERVAL: Duration = Duration::from_millis(250);

/// Submits a run's items to a cluster, and copies their results into the store.
pub struct Starter<'a> {
    pub backend: &'a Arc<LocalBackend>,
    pub settings: RunSettings,
    pub limit: Option<usize>,
    pub deadline: Option<Duration>,
    pub observer: &'a (dyn Fn(Progress<'_>) + Send + Sync),
}

impl Starter<'_> {
    /// Follows the work that the cluster has, and then gives it what is still pending.
    /// It gives an ending if the cluster stopped short.
    pub async fn run(
        &self,
        cluster: &Cluster,
        pending: &[(ItemNo, Lane)],
    ) -> Result<Option<Ending>, Error> {
        let (store, run) = (&self.backend.store, self.backend.header());
        let placement = store.snapshot()?.placement(run.number)?;
        let earlier = placement.and_then(|it| Some((it.cluster, it.submission?)));
        let service = TemporalService::connect(cluster).await?;
        let cluster = &service.pin(cluster);
        if let Some((placed, submission)) = &earlier {
            self.ensure_same_cluster(placed, submission, cluster, &service)?;
        }
        let ledger = open_ledger(store, self.backend.task(), &service, cluster).await?;
        let deadline = self.deadline.map(|time| Timestamp::now().plus(time));
        let mut pending = pending.to_vec();
        if let Some((_, submission)) = earlier {
            self.deliver_decisions(&ledger).await?;
            let ids = workflow_ids(run, &submission);
            let running = ids.iter().map(|id| is_running(&service.client, id));
            let was_live = !submission.started || try_join_all(running).await?.contains(&true);
            let ends = self.follow(&service, &ledger, cluster, submission).await?;
            if !must_resubmit(&ends)
                && let Some(ending) = ending(ends)
                && (was_live || matches!(ending, Ending::Halted(_)))
            {
                return Ok(Some(ending));
            }
            pending = store.snapshot()?.pending(run.number)?;
        }
        pending.truncate(self.limit.unwrap_or(usize::MAX));
        loop {
            self.deliver_decisions(&ledger).await?;
            if pending.is_empty() {
                return Ok(None);
            }
            let submission = self.upload(&service, &ledger.blob_store, &pending, deadline).await?;
            let ends = self.follow(&service, &ledger, cluster, submission).await?;
            if !must_resubmit(&ends) {
                return Ok(ending(ends));
            }
            let left: HashSet<_> = store.snapshot()?.pending(run.number)?.into_iter().collect();
            pending.retain(|item| left.contains(item));
        }
    }

    /// Copies the results of a submission that has ended, and submits nothing.
    pub async fn collect(&self) -> Result<(), Error> {
        let (store, run) = (&self.backend.store, self.backend.header());
        let placement = store.snapshot()?.placement(run.number)?;
        let Some(Placement { cluster, submission: Some(submission) }) = placement else {
            return Ok(());
        };
        let service = TemporalService::connect(&cluster).await?;
        let ledger = open_ledger(store, self.backend.task(), &service, &cluster).await?;
        self.deliver_decisions(&ledger).await?;
        self.follow(&service, &ledger, &cluster, submission).await.map(drop)
    }

    /// Elsewhere, a submission's shards and results would not be found, and would seem to be over.
    fn ensure_same_cluster(
        &self,
        placed: &Cluster,
        submission: &Submission,
        given: &Cluster,
        service: &TemporalService,
    ) -> Result<(), Error> {
        let id = &self.backend.header().id;
        // A service may move, and one that is set up anew in the same place has no shard left.
        let is_same_service = (&placed.address, &placed.namespace)
            == (&given.address, &given.namespace)
            || submission
                .namespace_id
                .as_ref()
                .is_none_or(|it| *it == service.location.namespace_id);
        let (there, here) = if placed.evidence != given.evidence {
            (format!("has results waiting at {}", placed.evidence), &given.evidence)
        } else if !is_same_service {
            let [namespace, address] =
                [&placed.namespace, &placed.address].map(|it| it.as_deref().unwrap_or_default());
            let there = format!("is in the namespace {namespace} of Temporal at {address}");
            (there, &service.location.description)
        } else {
            return Ok(());
        };
        Err(Error::Usage(format!(
            "the run {id} {there}, and the flags name {here}. To follow it where it is: counterfoil resume -r {id}"
        )))
    }

    /// The decisions that could not be delivered when they were made.
    async fn deliver_decisions(&self, ledger: &ClusterLedger) -> Result<(), Error> {
        let (store, task) = (&self.backend.store, &self.backend.task().name);
        let mut refusals = Vec::new();
        while deliver_next(ledger, store, task, &mut refusals).await? {
            refusals.drain(..).for_each(|refusal| tracing::warn!("{refusal}"));
        }
        Ok(())
    }

    /// Returns when every shard has ended, and all of its results are in the store.
    async fn follow(
        &self,
        service: &TemporalService,
        ledger: &ClusterLedger,
        cluster: &Cluster,
        mut submission: Submission,
    ) -> Result<Vec<ShardEnd>, Error> {
        let (store, run, task) = (&self.backend.store, self.backend.header(), self.backend.task());
        let record = |submission: Option<&Submission>| {
            let placement = Placement { cluster: cluster.clone(), submission: submission.cloned() };
            store.record_placement(run.number, &placement)
        };
        let run_spec: RunSpec = ledger.blob_store.get(submission.run_spec).await?;
        let blob_store = &ledger.blob_store.holding(submission.run_spec);
        record(Some(&submission))?;
        if !submission.started {
            start(service, &cluster.task_queue, &run_spec, &submission).await?;
            submission.started = true;
            record(Some(&submission))?;
        }
        let ids = workflow_ids(run, &submission);
        let mut ends = pin!(wait_for_shards(service, &cluster.task_queue, &ids));
        let mut found = false;
        let ends = loop {
            let pause = if found { Duration::ZERO } else { RESULT_POLL_INTERVAL };
            if let Ok(ends) = tokio::time::timeout(pause, &mut ends).await {
                break ends?;
            }
            found = self.copy(blob_store, &mut submission).await?;
            if found {
                record(Some(&submission))?;
            }
        };
        while self.copy(blob_store, &mut submission).await?
            || self.wait_for_page(blob_store, &submission, &ends).await?
        {
            record(Some(&submission))?;
        }
        if ends.iter().any(|end| end.was_reset) {
            tracing::warn!("a shard of the run was reset; any write that it had begun is in doubt");
        }
        if task.writes() && ends.iter().any(|end| end.pages.is_none()) {
            let ledger = ClusterLedger { blob_store: blob_store.clone(), ..ledger.clone() };
            self.copy_from_ledger(&ledger).await?;
        }
        record(None)?;
        if task.writes() {
            // By now a worker has bound the task to its blob store, and the store can note that.
            ledger.check_location(store, &task.name).await?;
        }
        Ok(ends)
    }
}
