//! `counterfoil worker`: the task queues that it polls, and how it shuts down.

pub mod activities;
mod backend;
mod executor;
mod item_cache;
mod item_ledger;
mod live_item;
mod run_cache;

use std::sync::Arc;
use std::time::Duration;

use temporalio_common::worker::WorkerDeploymentOptions;
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use temporalio_sdk::{Runtime, Worker, WorkerOptions};
use tokio_util::sync::CancellationToken;

use self::activities::{HEARTBEAT_INTERVAL, ItemActivities, StorageActivities};
use self::item_cache::ItemCache;
use self::run_cache::RunCache;
use super::blob_store::BlobStore;
use super::ledger::location::LocationWorkflow;
use super::ledger::{self, LedgerWorkflow};
use super::protocol::steps_queue;
use super::service::{TemporalService, refused};
use super::shard::Shard;
use crate::error::Error;
use crate::store::Cluster;

const SWEEP_INTERVAL: Duration = Duration::from_secs(5);
/// How long a workflow waits for the worker that has it in memory, before another replays it.
const STICKY_TIMEOUT: Duration = Duration::from_secs(3);
/// How long a worker that is shutting down waits for the items that it holds.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(5);
/// In effect no limit: a worker holds few enough items, which must never wait behind each other.
const MAX_ACTIVITIES: usize = 4096;
const MAX_WORKFLOW_TASKS: usize = 64;

/// Works until `shutdown`, and then passes its items to other workers.
pub async fn serve(
    cluster: &Cluster,
    concurrency: usize,
    shutdown: &CancellationToken,
) -> Result<(), Error> {
    let runtime = Runtime::from_current_tokio(Default::default()).map_err(Error::failed)?;
    let service = TemporalService::connect(cluster).await?;
    let blob_store = BlobStore::open(&cluster.evidence).await?;
    let (client, queue) = (&service.client, &cluster.task_queue);
    let own_queue = format!("{queue}/{:016x}", fastrand::u64(..));
    let run_cache = RunCache::new(client.clone(), blob_store.clone(), concurrency);
    let item_cache = Arc::new(ItemCache::new(run_cache, own_queue.clone(), shutdown.clone()));

    let options = |queue: &str, activities| {
        let slots = FixedSizeSlotSupplier::new;
        let tuner = TunerHolder::builder()
            .workflow_task_slot_supplier(slots(MAX_WORKFLOW_TASKS))
            .activity_task_slot_supplier(slots(activities))
            .local_activity_task_slot_supplier(slots(1))
            .nexus_task_slot_supplier(slots(1));
        let build = concat!(env!("CARGO_PKG_NAME"), "-", env!("CARGO_PKG_VERSION"));
        WorkerOptions::new(queue)
            .tuner(tuner.build())
            .deployment_options(WorkerDeploymentOptions::from_build_id(build.to_owned()))
            .max_heartbeat_throttle_interval(HEARTBEAT_INTERVAL)
            .sticky_queue_schedule_to_start_timeout(STICKY_TIMEOUT)
    };
    let storage = StorageActivities { blob_store, client: client.clone() };
    let shards =
        options(queue, MAX_ACTIVITIES).register_activities(storage).register_workflow::<Shard>();
    let ledger = options(ledger::QUEUE, 1).register_workflow::<LedgerWorkflow>();
    let ledger = ledger.and_then(|options| options.register_workflow::<LocationWorkflow>());
    let steps = || ItemActivities(item_cache.clone());
    let first_steps = options(&steps_queue(queue), concurrency).register_activities(steps());
    let later_steps = options(&own_queue, MAX_ACTIVITIES).register_activities(steps());

    let poll = async |options: WorkerOptions, until: &CancellationToken| {
        let mut worker = Worker::new(&runtime, client.clone(), options).map_err(refused)?;
        let shut_down = worker.shutdown_handle();
        let stopping = async {
            until.cancelled().await;
            shut_down();
            std::future::pending().await
        };
        tokio::select! {
            ran = worker.run() => ran.map_err(refused),
            never = stopping => never,
        }
    };
    // The queues stop in this order, since each is needed by the ones before it.
    let (drained, finished) = (CancellationToken::new(), CancellationToken::new());
    let taking = async {
        poll(first_steps.build(), shutdown).await?;
        drain(&item_cache).await;
        drained.cancel();
        Ok(())
    };
    let finishing = async { poll(later_steps.build(), &drained).await.map(|()| finished.cancel()) };
    let shards = poll(shards.map_err(Error::failed)?.build(), &finished);
    let ledger = poll(ledger.map_err(Error::failed)?.build(), &finished);
    let sweeping = async {
        loop {
            tokio::time::sleep(SWEEP_INTERVAL).await;
            item_cache.sweep().await;
        }
    };
    let namespace = &service.location.description;
    tracing::info!("ready for work from the task queue {queue} in {namespace}");
    let served = tokio::select! {
        served = async { tokio::try_join!(taking, finishing, shards, ledger) } => served.map(drop),
        never = sweeping => never,
    };
    item_cache.close().await;
    served
}

/// Waits until no write is in flight, and for a while for the items that only read.
async fn drain(item_cache: &ItemCache) {
    let began = tokio::time::Instant::now();
    while item_cache.is_writing()
        || item_cache.has_parked_items() && began.elapsed() < SHUTDOWN_GRACE
    {
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}
