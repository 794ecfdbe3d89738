//! A worker's cache of open runs.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use temporalio_client::Client;
use tokio::sync::Mutex;
use tokio::task::JoinSet;

use super::executor::WorkerExecutor;
use crate::cluster::blob_store::BlobStore;
use crate::cluster::ledger::ClusterLedger;
use crate::cluster::payloads::{FORMAT, ItemBatch, ItemCheckpoint, RunSpec};
use crate::cluster::protocol::Step;
use crate::error::Error;
use crate::hash::Hash;
use crate::lesson::Lesson;
use crate::task::Task;

const MAX_IDLE_TIME: Duration = Duration::from_secs(300);
const MAX_CACHED_BATCHES: usize = 128;

/// What the items of one submission share on a worker.
pub struct WorkerRun {
    pub executor: WorkerExecutor,
    pub blob_store: BlobStore,
    pub ledger: ClusterLedger,
    /// The run's name in the ledger.
    pub name: String,
    /// Imports the task's ledger workflows, until it is done or dropped.
    _import: JoinSet<()>,
    /// As they were when the items were submitted.
    pub lessons: Vec<Lesson>,
    /// The latest first.
    batches: Mutex<VecDeque<(Hash, ItemBatch)>>,
}

impl WorkerRun {
    pub async fn checkpoint(&self, step: &Step) -> Result<ItemCheckpoint, Error> {
        let find = |batch: &ItemBatch| {
            let found = batch.checkpoints.iter().find(|it| it.number == step.item);
            found.cloned().ok_or_else(|| Error::failed("a batch lacks the item that it is for"))
        };
        let mut batches = self.batches.lock().await;
        if let Some((_, batch)) = batches.iter().find(|(hash, _)| *hash == step.batch) {
            return find(batch);
        }
        let batch: ItemBatch = self.blob_store.get(step.batch).await?;
        let checkpoint = find(&batch);
        if batch.checkpoints.len() > 1 {
            batches.push_front((step.batch, batch));
            batches.truncate(MAX_CACHED_BATCHES);
        }
        checkpoint
    }
}

/// The submissions that a worker has lately worked on.
pub struct RunCache {
    client: Client,
    blob_store: BlobStore,
    concurrency: usize,
    /// By the hash of the `RunSpec`, each with the time of its last use.
    open: Mutex<HashMap<Hash, (Arc<WorkerRun>, Instant)>>,
}

impl RunCache {
    pub fn new(client: Client, blob_store: BlobStore, concurrency: usize) -> Self {
        Self { client, blob_store, concurrency, open: Mutex::default() }
    }

    pub async fn get(&self, run_spec: Hash) -> Result<Arc<WorkerRun>, Error> {
        let mut open = self.open.lock().await;
        let run = match open.get(&run_spec) {
            Some((run, _)) => run.clone(),
            None => Arc::new(self.set_up(run_spec).await?),
        };
        open.insert(run_spec, (run.clone(), Instant::now()));
        Ok(run)
    }

    async fn set_up(&self, run_spec: Hash) -> Result<WorkerRun, Error> {
        let RunSpec { format, header, definition, mut settings, lessons, .. } =
            self.blob_store.get(run_spec).await?;
        if format > FORMAT {
            let message = "the run was started by a newer counterfoil; upgrade the workers";
            return Err(Error::usage(message));
        }
        settings.concurrency = settings.concurrency.min(self.concurrency);
        tracing::info!("working on the run {}", header.id);
        let blob_store = self.blob_store.holding(run_spec);
        let ledger = ClusterLedger { client: self.client.clone(), blob_store: blob_store.clone() };
        let (task, mut import) = (Task::from_definition(definition)?, JoinSet::new());
        if task.writes() {
            ledger.bind_location(&task.name).await?;
        }
        // Older workers may be at work on a run of format 1, and still need its workflows.
        if task.writes() && format == FORMAT {
            let (ledger, task) = (ledger.clone(), task.name.clone());
            import.spawn(async move {
                if let Err(error) = ledger.import_all(&task).await {
                    tracing::warn!("older ledger workflows of {task} stay open for now: {error}");
                }
            });
        }
        Ok(WorkerRun {
            name: header.cluster_name(),
            executor: WorkerExecutor::open(header, task, &settings)?,
            blob_store,
            ledger,
            _import: import,
            lessons,
            batches: Mutex::default(),
        })
    }

    pub async fn close_idle(&self) {
        self.close(|run, used| Arc::strong_count(run) == 1 && used.elapsed() > MAX_IDLE_TIME).await;
    }

    pub async fn close_all(&self) {
        self.close(|_, _| true).await;
    }

    async fn close(&self, is_done: impl Fn(&Arc<WorkerRun>, Instant) -> bool) {
        let mut open = self.open.lock().await;
        let done: Vec<_> = open.extract_if(|_, (run, used)| is_done(run, *used)).collect();
        drop(open);
        for (_, (run, _)) in done {
            run.executor.context.env.browsers.shut_down().await;
        }
    }
}
