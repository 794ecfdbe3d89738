//! The process that starts a run on a cluster and follows it. The run does not need it to live.

mod copy;
mod split;
mod upload;

use std::borrow::Cow;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join_all;
use temporalio_client::errors::{
    WorkflowGetResultError, WorkflowInteractionError, WorkflowStartError,
};
use temporalio_client::{WorkflowIdReusePolicy, WorkflowStartOptions};

use super::blob_store::BlobStore;
use super::ledger::ClusterLedger;
use super::payloads::{PendingLedgerUpdate, RunSpec};
use super::protocol::{HaltReason, ShardEnd, ShardName, StopRequest};
use super::service::{TemporalService, connect_ledger, is_running, refused, with_retries};
use super::shard::{Shard, ShardState, WORKER_TIMEOUT};
use crate::engine::{ItemNo, Lane};
use crate::error::Error;
use crate::executor::{Backend, Ending, LocalBackend, Progress, RunSettings};
use crate::store::{Cluster, OutboxEntry, Placement, RunHeader, Store, Submission};

const RESULT_POLL_INTERVAL: Duration = Duration::from_millis(250);
const WORKER_POLL_INTERVAL: Duration = Duration::from_secs(2);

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
        let earlier = placement.and_then(|it| Some((it.cluster.evidence, it.submission?)));
        if let Some((evidence, _)) = earlier.as_ref().filter(|it| it.0 != cluster.evidence) {
            let id = &run.id;
            return Err(Error::Usage(format!("the run {id} has results waiting at {evidence}")));
        }
        let (service, blob_store) = connect_ledger(store, self.backend.task(), cluster).await?;
        self.flush_outbox(&service).await?;
        let mut pending = Cow::Borrowed(pending);
        if let Some((_, submission)) = earlier {
            let ids = workflow_ids(run, &submission);
            let running = ids.iter().map(|id| is_running(&service.client, id));
            let was_live = !submission.started || try_join_all(running).await?.contains(&true);
            match self.follow(&service, &blob_store, cluster, submission).await? {
                Some(ending) if was_live || matches!(ending, Ending::Halted(_)) => {
                    return Ok(Some(ending));
                }
                _ => pending = store.snapshot()?.pending(run.number)?.into(),
            }
        }
        let pending = &pending[..pending.len().min(self.limit.unwrap_or(usize::MAX))];
        if pending.is_empty() {
            return Ok(None);
        }
        let submission = self.upload(&blob_store, pending).await?;
        self.follow(&service, &blob_store, cluster, submission).await
    }

    /// Sends the ledger what people have decided about writes since a starter last connected.
    async fn flush_outbox(&self, service: &TemporalService) -> Result<(), Error> {
        let (store, task) = (&self.backend.store, &self.backend.task().name);
        for (token, OutboxEntry { run, key, change }) in store.outbox(task)? {
            let ledger = ClusterLedger { client: service.client.clone(), run };
            ledger.send_updates(&[PendingLedgerUpdate { key, change, token }], None).await?;
            store.clear_outbox(task, token)?;
        }
        Ok(())
    }

    async fn follow(
        &self,
        service: &TemporalService,
        blob_store: &BlobStore,
        cluster: &Cluster,
        mut submission: Submission,
    ) -> Result<Option<Ending>, Error> {
        let run = self.backend.header();
        let record = |submission: Option<&Submission>| {
            let placement = Placement { cluster: cluster.clone(), submission: submission.cloned() };
            self.backend.store.record_placement(run.number, &placement)
        };
        record(Some(&submission))?;
        if !submission.started {
            let run_spec = blob_store.get(submission.run_spec).await?;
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
        while self.copy(blob_store, &mut submission).await? {
            record(Some(&submission))?;
        }
        record(None)?;
        Ok(ending(ends))
    }
}

/// Stops a run on its cluster, and returns when it has stopped.
pub async fn stop(store: &Store, run: &RunHeader, now: bool) -> Result<(), Error> {
    let placement = store.snapshot()?.placement(run.number)?;
    let Some(Placement { cluster, submission: Some(submission) }) = placement else {
        return Err(Error::Usage(format!("no cluster is working on the run {}", run.id)));
    };
    let service = TemporalService::connect(&cluster).await?;
    let stop = if now { StopRequest::Now } else { StopRequest::Asked };
    let ids = workflow_ids(run, &submission);
    for id in &ids {
        let shard = service.client.get_workflow_handle::<Shard>(id);
        match with_retries(|| shard.signal(Shard::stop, stop.clone(), Default::default())).await {
            Ok(()) | Err(WorkflowInteractionError::NotFound(_)) => {}
            Err(error) => return Err(refused(error)),
        }
    }
    wait_for_shards(&service, &cluster.task_queue, &ids).await.map(drop)
}

fn workflow_ids(run: &RunHeader, submission: &Submission) -> Vec<String> {
    let names = (0..).map(|number| ShardName { run_spec: submission.run_spec, number });
    names.take(submission.shards.len()).map(|name| name.workflow_id(&run.id)).collect()
}

/// Safe to repeat, since Temporal rejects a workflow ID that was used before.
async fn start(
    service: &TemporalService,
    queue: &str,
    run_spec: &RunSpec,
    submission: &Submission,
) -> Result<(), Error> {
    for (number, cursor) in (0..).zip(&submission.shards) {
        let name = ShardName { run_spec: submission.run_spec, number };
        let started = with_retries(|| {
            let options = WorkflowStartOptions::new(queue, name.workflow_id(&run_spec.header.id))
                .id_reuse_policy(WorkflowIdReusePolicy::RejectDuplicate)
                .task_timeout(WORKER_TIMEOUT);
            let state = ShardState::new(name, run_spec.rules, cursor.first_batch);
            service.client.start_workflow(Shard::run, state, options.build())
        });
        match started.await {
            Ok(_) | Err(WorkflowStartError::AlreadyStarted { .. }) => {}
            Err(error) => return Err(refused(error)),
        }
    }
    Ok(())
}

async fn wait_for_shards(
    service: &TemporalService,
    queue: &str,
    ids: &[String],
) -> Result<Vec<ShardEnd>, Error> {
    tokio::select! {
        ends = try_join_all(ids.iter().map(|id| shard_result(service, id))) => ends,
        never = watch_workers(service, queue) => never,
    }
}

async fn shard_result(service: &TemporalService, id: &str) -> Result<ShardEnd, Error> {
    let shard = service.client.get_workflow_handle::<Shard>(id);
    match with_retries(|| shard.get_result(Default::default())).await {
        Ok(end) => Ok(end),
        // It is past Temporal's retention period. Its results are still in the blob store.
        Err(WorkflowGetResultError::NotFound(_)) => Ok(ShardEnd::default()),
        Err(error @ WorkflowGetResultError::Rpc(_)) => Err(refused(error)),
        Err(error) => {
            let why = HaltReason(format!("its workflow {id} was ended from outside ({error})"));
            Ok(ShardEnd { stop: Some(StopRequest::Halted(why)), down: Vec::new() })
        }
    }
}

/// Warns whenever the run has to wait for a worker.
async fn watch_workers<Never>(service: &TemporalService, queue: &str) -> Never {
    let mut had_worker = true;
    loop {
        tokio::time::sleep(WORKER_POLL_INTERVAL).await;
        let has_worker = service.has_worker(queue).await.unwrap_or(had_worker);
        match (std::mem::replace(&mut had_worker, has_worker), has_worker) {
            (true, false) => tracing::warn!(
                "waiting for a worker on the task queue {queue}; start one with `counterfoil worker`"
            ),
            (false, true) => tracing::info!("a worker has joined"),
            _ => {}
        }
    }
}

fn ending(ends: Vec<ShardEnd>) -> Option<Ending> {
    let down = ends.iter().flat_map(|end| &end.down);
    let mut down: Vec<String> = down.map(|host| host.as_str().to_owned()).collect();
    down.sort();
    let stops = ends.into_iter().filter_map(|end| end.stop);
    match stops.max_by_key(|stop| matches!(stop, StopRequest::Halted(_))) {
        Some(StopRequest::Halted(HaltReason(why))) => Some(Ending::Halted(why)),
        Some(StopRequest::Deadline) => Some(Ending::Deadline),
        Some(StopRequest::Asked | StopRequest::Now) => Some(Ending::Stopped),
        None => (!down.is_empty()).then_some(Ending::HostsDown(down)),
    }
}
