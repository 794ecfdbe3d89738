//! What a worker keeps for each shipment that it has a hand in.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use temporalio_client::Client;
use tokio::sync::Mutex;

use super::executor::WorkerExecutor;
use crate::cluster::blob_store::BlobStore;
use crate::cluster::ledger::ClusterLedger;
use crate::cluster::payloads::{FORMAT, ItemBatch, ItemCheckpoint, RunSpec};
use crate::cluster::protocol::Step;
use crate::error::Error;
use crate::hash::Hash;
use crate::task::Task;

const IDLE: Duration = Duration::from_secs(300);
const BATCHES_KEPT: usize = 128;

pub struct WorkerRun {
    pub executor: WorkerExecutor,
    pub blob_store: BlobStore,
    pub ledger: ClusterLedger,
    /// The latest first.
    batches: Mutex<VecDeque<(Hash, ItemBatch)>>,
}

impl WorkerRun {
    pub async fn checkpoint(&self, step: &Step) -> Result<ItemCheckpoint, Error> {
        let find = |bundle: &ItemBatch| {
            let checkpoint =
                bundle.checkpoints.iter().find(|checkpoint| checkpoint.number == step.item);
            checkpoint
                .cloned()
                .ok_or_else(|| Error::failed("a bundle lacks the item that it is for"))
        };
        let mut batches = self.batches.lock().await;
        if let Some((_, batch)) = batches.iter().find(|(hash, _)| *hash == step.bundle) {
            return find(batch);
        }
        let bundle: ItemBatch = self.blob_store.get(step.bundle).await?;
        let checkpoint = find(&bundle);
        if bundle.checkpoints.len() > 1 {
            batches.push_front((step.bundle, bundle));
            batches.truncate(BATCHES_KEPT);
        }
        checkpoint
    }
}

pub struct RunCache {
    client: Client,
    blob_store: BlobStore,
    concurrency: usize,
    /// By brief, each with the time of its last use.
    open: Mutex<HashMap<Hash, (Arc<WorkerRun>, Instant)>>,
}

impl RunCache {
    pub fn new(client: Client, blob_store: BlobStore, concurrency: usize) -> Self {
        Self { client, blob_store, concurrency, open: Mutex::default() }
    }

    pub async fn get(&self, run_spec: Hash) -> Result<Arc<WorkerRun>, Error> {
        let mut open = self.open.lock().await;
        let worker_run = match open.get(&run_spec) {
            Some((worker_run, _)) => worker_run.clone(),
            None => Arc::new(self.set_up(run_spec).await?),
        };
        open.insert(run_spec, (worker_run.clone(), Instant::now()));
        Ok(worker_run)
    }

    async fn set_up(&self, run_spec: Hash) -> Result<WorkerRun, Error> {
        let RunSpec { format, header, definition, mut settings, .. } =
            self.blob_store.get(run_spec).await?;
        if format > FORMAT {
            return Err(Error::usage(
                "the run was started by a newer counterfoil; upgrade the workers",
            ));
        }
        settings.concurrency = settings.concurrency.min(self.concurrency);
        tracing::info!("working on the run {}", header.id);
        Ok(WorkerRun {
            ledger: ClusterLedger { client: self.client.clone(), run: header.cluster_name() },
            executor: WorkerExecutor::open(header, Task::from_definition(definition)?, &settings)?,
            blob_store: self.blob_store.clone(),
            batches: Mutex::default(),
        })
    }

    pub async fn close_idle(&self) {
        self.close(|worker_run, used| Arc::strong_count(worker_run) == 1 && used.elapsed() > IDLE)
            .await;
    }

    pub async fn close_all(&self) {
        self.close(|_, _| true).await;
    }

    async fn close(&self, is_done: impl Fn(&Arc<WorkerRun>, Instant) -> bool) {
        let done: Vec<_> = self
            .open
            .lock()
            .await
            .extract_if(|_, (worker_run, used)| is_done(worker_run, *used))
            .collect();
        for (_, (worker_run, _)) in done {
            worker_run.executor.env().browsers.shut_down().await;
        }
    }
}
