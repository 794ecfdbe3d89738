//! `stop`: telling a run's shards to end, and seeing that they have.

use std::time::Duration;

use temporalio_client::errors::WorkflowInteractionError;

use super::shards::{must_resubmit, wait_for_shards, workflow_ids};
use crate::cluster::protocol::StopRequest;
use crate::cluster::service::{TemporalService, refused, status_of, with_retries};
use crate::cluster::shard::Shard;
use crate::error::Error;
use crate::store::{Cluster, Placement, RunHeader, Store, Submission};

const RESUBMISSION_POLL_INTERVAL: Duration = Duration::from_millis(250);

/// Stops a run on its cluster, or the part of it that is there, and gives that part once it has
/// stopped.
pub async fn stop(store: &Store, run: &RunHeader, now: bool) -> Result<RunHeader, Error> {
    let Some(mut found) = submitted_part(store, run)? else {
        return Err(Error::Usage(format!("no cluster is working on the run {}", run.id)));
    };
    let request = if now { StopRequest::Now } else { StopRequest::Asked };
    // A starter that follows a shard which was reset submits its items again.
    while stop_shards(&found, &request).await? {
        found = loop {
            tokio::time::sleep(RESUBMISSION_POLL_INTERVAL).await;
            let is_followed = store.is_running(found.0.id.as_str());
            match submitted_part(store, run)? {
                Some(next) if next.2.started && next.2.run_spec != found.2.run_spec => break next,
                _ if is_followed => {}
                _ => return Ok(found.0),
            }
        };
    }
    Ok(found.0)
}

type Submitted = (RunHeader, Cluster, Submission);

fn submitted_part(store: &Store, run: &RunHeader) -> Result<Option<Submitted>, Error> {
    let snapshot = store.snapshot()?;
    let whole = snapshot.whole(run.clone())?;
    for part in snapshot.runs()? {
        if let Some(Placement { cluster, submission: Some(submission) }) =
            snapshot.placement(part.number)?
            && snapshot.whole(part.clone())?.number == whole.number
        {
            return Ok(Some((part, cluster, submission)));
        }
    }
    Ok(None)
}

/// Says whether a starter would go on after the ends that the shards came to.
async fn stop_shards(
    (run, cluster, submission): &Submitted,
    request: &StopRequest,
) -> Result<bool, Error> {
    let service = TemporalService::connect(cluster).await?;
    let (ids, mut missing) = (workflow_ids(run, submission), None);
    for id in &ids {
        let shard = service.client.get_workflow_handle::<Shard>(id);
        let signal = || shard.signal(Shard::stop, request.clone(), Default::default());
        match with_retries(signal).await {
            Ok(()) => {}
            // Temporal says the same of a workflow that has ended.
            Err(WorkflowInteractionError::NotFound(_)) => {
                if status_of(&service.client, id).await?.is_none() {
                    missing = Some(id);
                }
            }
            Err(error) => return Err(refused(error)),
        }
    }
    if let Some(id) = missing {
        let (run, place) = (&run.id, &service.location.description);
        let advice = if submission.started {
            "If the run is elsewhere, it goes on there. If it ended long ago, `resume` collects its results"
        } else {
            "The run is still being submitted, or its starter died while it was. Stop it again once `run` or `resume` follows it"
        };
        return Err(Error::Usage(format!(
            "the run {run} is not known to have stopped: {place} has no workflow {id}. {advice}."
        )));
    }
    Ok(must_resubmit(&wait_for_shards(&service, &cluster.task_queue, &ids).await?))
}
