//! The process that starts a run on a cluster and follows it. The run does not need it to live.

mod copy;
mod ship;
mod split;

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join_all;
use temporalio_client::errors::{
    WorkflowGetResultError, WorkflowInteractionError, WorkflowStartError,
};
use temporalio_client::{WorkflowIdReusePolicy, WorkflowStartOptions};

use super::ledger::Ledger;
use super::papers::{Brief, Owed};
use super::protocol::{End, ShardName, Stop, Why};
use super::service::{Service, engage, insist, is_running, refused};
use super::shard::{Plan, SILENCE, Shard};
use super::shelf::Shelf;
use crate::runner::outpost::{Book, Keeper, Terms};
use crate::store::{Cluster, ItemNo, Lane, Letter, Placement, RunHeader, Shipment, Store};
use crate::{Ending, Error, Progress};

const BETWEEN_LOOKS: Duration = Duration::from_millis(250);
const BETWEEN_ROLL_CALLS: Duration = Duration::from_secs(2);

pub struct Starter<'a> {
    pub book: &'a Arc<Book>,
    pub terms: Terms,
    pub limit: Option<usize>,
    pub deadline: Option<Duration>,
    pub observer: &'a (dyn Fn(Progress<'_>) + Send + Sync),
}

impl Starter<'_> {
    /// Follows the work that the cluster has, and then gives it what is still pending.
    /// It gives an ending if the cluster stopped short.
    pub async fn attend(
        &self,
        cluster: &Cluster,
        pending: &[(ItemNo, Lane)],
    ) -> Result<Option<Ending>, Error> {
        let (store, run) = (&self.book.store, self.book.header());
        let placed = store.snapshot()?.placement(run.number)?;
        let earlier = placed.and_then(|it| Some((it.cluster.evidence, it.shipment?)));
        if let Some((evidence, _)) = earlier.as_ref().filter(|it| it.0 != cluster.evidence) {
            return Err(Error::Usage(format!(
                "the run {} has results waiting at {evidence}",
                run.id
            )));
        }
        let (service, shelf) = engage(store, self.book.task(), cluster).await?;
        self.deliver_letters(&service).await?;
        let mut pending = std::borrow::Cow::Borrowed(pending);
        if let Some((_, shipment)) = earlier {
            let was_live = !shipment.started || is_live(&service, run, &shipment).await?;
            match self.follow(&service, &shelf, cluster, shipment).await? {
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
        let shipment = self.ship(&shelf, pending).await?;
        self.follow(&service, &shelf, cluster, shipment).await
    }

    /// What people have decided about writes, since a starter last reached the ledger.
    async fn deliver_letters(&self, service: &Service) -> Result<(), Error> {
        let (store, task) = (&self.book.store, &self.book.task().name);
        for (token, Letter { run, key, change }) in store.letters(task)? {
            let ledger = Ledger { client: service.client.clone(), run };
            ledger.tell(&[Owed { key, change, token }], None).await?;
            store.forget_letters(task, token)?;
        }
        Ok(())
    }

    async fn follow(
        &self,
        service: &Service,
        shelf: &Shelf,
        cluster: &Cluster,
        mut shipment: Shipment,
    ) -> Result<Option<Ending>, Error> {
        let run = self.book.header();
        let record = |shipment: Option<&Shipment>| {
            let placement = Placement { cluster: cluster.clone(), shipment: shipment.cloned() };
            self.book.store.record_placement(run.number, &placement)
        };
        record(Some(&shipment))?;
        if !shipment.started {
            start(service, &cluster.task_queue, &shelf.get(shipment.brief).await?, &shipment)
                .await?;
            shipment.started = true;
            record(Some(&shipment))?;
        }
        let ends =
            try_join_all(workflow_ids(run, &shipment).into_iter().map(|id| end(service, id)));
        let mut ends = pin!(async {
            tokio::select! {
                ends = ends => ends,
                never = call_the_roll(service, &cluster.task_queue) => never,
            }
        });
        let mut found = false;
        let ends = loop {
            let pause = if found { Duration::ZERO } else { BETWEEN_LOOKS };
            if let Ok(ends) = tokio::time::timeout(pause, &mut ends).await {
                break ends?;
            }
            found = self.copy(shelf, &mut shipment).await?;
            if found {
                record(Some(&shipment))?;
            }
        };
        while self.copy(shelf, &mut shipment).await? {
            record(Some(&shipment))?;
        }
        record(None)?;
        Ok(ending(ends))
    }
}

/// Stops a run on its cluster, and returns when it has stopped.
pub async fn stop(store: &Store, run: &RunHeader, now: bool) -> Result<(), Error> {
    let placed = store.snapshot()?.placement(run.number)?;
    let Some(Placement { cluster, shipment: Some(shipment) }) = placed else {
        return Err(Error::Usage(format!("no cluster is working on the run {}", run.id)));
    };
    let service = Service::connect(&cluster).await?;
    let (stop, ids) = (if now { Stop::Now } else { Stop::Asked }, workflow_ids(run, &shipment));
    for id in &ids {
        let shard = service.client.get_workflow_handle::<Shard>(id);
        match insist(|| shard.signal(Shard::stop, stop.clone(), Default::default())).await {
            Ok(()) | Err(WorkflowInteractionError::NotFound(_)) => {}
            Err(error) => return Err(refused(error)),
        }
    }
    tokio::select! {
        ends = try_join_all(ids.into_iter().map(|id| end(&service, id))) => ends.map(drop),
        never = call_the_roll(&service, &cluster.task_queue) => never,
    }
}

fn workflow_ids(run: &RunHeader, shipment: &Shipment) -> Vec<String> {
    let names = (0..).map(|number| ShardName { brief: shipment.brief, number });
    names.take(shipment.shards.len()).map(|name| name.workflow_id(&run.id)).collect()
}

/// It may be done again, since no shard is ever started twice.
async fn start(
    service: &Service,
    queue: &str,
    brief: &Brief,
    shipment: &Shipment,
) -> Result<(), Error> {
    for (number, mark) in (0..).zip(&shipment.shards) {
        let name = ShardName { brief: shipment.brief, number };
        let started = insist(|| {
            let options = WorkflowStartOptions::new(queue, name.workflow_id(&brief.header.id))
                .id_reuse_policy(WorkflowIdReusePolicy::RejectDuplicate)
                .task_timeout(SILENCE);
            let plan = Plan::new(name, brief.rules, mark.first_batch);
            service.client.start_workflow(Shard::run, plan, options.build())
        });
        match started.await {
            Ok(_) | Err(WorkflowStartError::AlreadyStarted { .. }) => {}
            Err(error) => return Err(refused(error)),
        }
    }
    Ok(())
}

async fn is_live(service: &Service, run: &RunHeader, shipment: &Shipment) -> Result<bool, Error> {
    let ids = workflow_ids(run, shipment);
    Ok(try_join_all(ids.iter().map(|id| is_running(&service.client, id))).await?.contains(&true))
}

async fn end(service: &Service, id: String) -> Result<End, Error> {
    let shard = service.client.get_workflow_handle::<Shard>(&id);
    match insist(|| shard.get_result(Default::default())).await {
        Ok(end) => Ok(end),
        // It ended so long ago that Temporal has forgotten it. Its results are still on the shelf.
        Err(WorkflowGetResultError::NotFound(_)) => Ok(End::default()),
        Err(error @ WorkflowGetResultError::Rpc(_)) => Err(refused(error)),
        Err(error) => {
            let why = Why(format!("its workflow {id} was ended from outside ({error})"));
            Ok(End { stop: Some(Stop::Halted(why)), down: Vec::new() })
        }
    }
}

/// Says so whenever the run has to wait for a worker.
async fn call_the_roll<Never>(service: &Service, queue: &str) -> Never {
    let mut had_worker = true;
    loop {
        tokio::time::sleep(BETWEEN_ROLL_CALLS).await;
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

fn ending(ends: Vec<End>) -> Option<Ending> {
    let down = ends.iter().flat_map(|end| &end.down);
    let mut down: Vec<String> = down.map(|host| host.as_str().to_owned()).collect();
    down.sort();
    let stops = ends.into_iter().filter_map(|end| end.stop);
    match stops.max_by_key(|stop| matches!(stop, Stop::Halted(_))) {
        Some(Stop::Halted(Why(why))) => Some(Ending::Halted(why)),
        Some(Stop::Deadline) => Some(Ending::Deadline),
        Some(Stop::Asked | Stop::Now) => Some(Ending::Stopped),
        None => (!down.is_empty()).then_some(Ending::HostsDown(down)),
    }
}
