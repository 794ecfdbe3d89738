//! Starting a submission's shards, and waiting for their ends.

use std::time::Duration;

use futures_util::future::try_join_all;
use temporalio_client::errors::{WorkflowGetResultError, WorkflowStartError};
use temporalio_client::{WorkflowExecutionStatus, WorkflowIdReusePolicy, WorkflowStartOptions};

use crate::cluster::payloads::RunSpec;
use crate::cluster::protocol::{HaltReason, ShardEnd, ShardName, StopRequest};
use crate::cluster::service::{TemporalService, refused, status_of, with_retries};
use crate::cluster::shard::{Shard, ShardState, WORKER_TIMEOUT};
use crate::error::Error;
use crate::executor::Ending;
use crate::store::{RunHeader, Submission};

const WORKER_POLL_INTERVAL: Duration = Duration::from_secs(2);

pub fn workflow_ids(run: &RunHeader, submission: &Submission) -> Vec<String> {
    let names = (0..).map(|number| ShardName { run_spec: submission.run_spec, number });
    names.take(submission.shards.len()).map(|name| name.workflow_id(&run.id)).collect()
}

/// Safe to repeat, since Temporal rejects a workflow ID that was used before.
pub async fn start(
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

pub async fn wait_for_shards(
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
    loop {
        let error = match with_retries(|| shard.get_result(Default::default())).await {
            Ok(end) => return Ok(end),
            // It was deleted, or is past retention. Its results are still in the blob store.
            Err(WorkflowGetResultError::NotFound(_)) => return Ok(ShardEnd::default()),
            Err(error @ WorkflowGetResultError::Rpc(_)) => return Err(refused(error)),
            Err(error) => error,
        };
        // A reset terminates the workflow, and starts another under the same ID.
        let is_replaced = matches!(error, WorkflowGetResultError::Terminated { .. })
            && status_of(&service.client, id).await? != Some(WorkflowExecutionStatus::Terminated);
        if !is_replaced {
            let why = HaltReason(format!("its workflow {id} was ended from outside ({error})"));
            return Ok(ShardEnd { stop: Some(StopRequest::Halted(why)), ..ShardEnd::default() });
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

/// Whether a shard has left its items because it was reset, and nothing has stopped the run.
pub fn must_resubmit(ends: &[ShardEnd]) -> bool {
    ends.iter().any(|end| end.was_reset) && ends.iter().all(|end| end.stop.is_none())
}

pub fn ending(ends: Vec<ShardEnd>) -> Option<Ending> {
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
