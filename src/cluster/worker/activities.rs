//! A worker's activities, as Temporal knows them.

use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use indexmap::IndexMap;
use temporalio_client::Client;
use temporalio_macros::activities;
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use tokio_util::sync::CancellationToken;

use super::item_cache::ItemCache;
use crate::cluster::blob_store::BlobStore;
use crate::cluster::ledger::ClusterLedger;
use crate::cluster::payloads::{ItemBatch, ItemCheckpoint, RunSpec};
use crate::cluster::protocol::{BatchRef, HaltReason, Publication, Step, StepReport};
use crate::error::Error;
use crate::hash::Hash;

pub const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(2);
const MAX_CONCURRENT_CHECKPOINTS: usize = 16;

/// `#[activities]` finds an activity's output by the name `Result`.
type Result<T, E = ActivityError> = std::result::Result<T, E>;

/// The steps of items. The three differ only in their names, which show in a history.
pub struct ItemActivities(pub Arc<ItemCache>);

#[activities]
impl ItemActivities {
    #[activity(name = "counterfoil.read")]
    pub async fn read(self: Arc<Self>, ctx: ActivityContext, step: Step) -> Result<StepReport> {
        run_step(&self.0, &ctx, &step).await
    }

    #[activity(name = "counterfoil.act")]
    pub async fn act(self: Arc<Self>, ctx: ActivityContext, step: Step) -> Result<StepReport> {
        run_step(&self.0, &ctx, &step).await
    }

    #[activity(name = "counterfoil.read_back")]
    pub async fn read_back(
        self: Arc<Self>,
        ctx: ActivityContext,
        step: Step,
    ) -> Result<StepReport> {
        run_step(&self.0, &ctx, &step).await
    }
}

async fn run_step(items: &ItemCache, ctx: &ActivityContext, step: &Step) -> Result<StepReport> {
    let shard = ctx.info().workflow_id.clone().unwrap_or_default();
    let cancel = CancellationToken::new();
    let work = with_heartbeats(ctx, items.step(&shard, step, &cancel));
    let forward_cancel = async {
        ctx.cancelled().await;
        cancel.cancel();
        std::future::pending().await
    };
    tokio::select! {
        report = work => report.ok_or_else(ActivityError::cancelled),
        never = forward_cancel => never,
    }
}

/// Reads and writes the blob store for a shard, since a workflow can do no I/O.
pub struct StorageActivities {
    pub blob_store: BlobStore,
    pub client: Client,
}

#[activities]
impl StorageActivities {
    #[activity(name = "counterfoil.fetch")]
    pub async fn fetch(
        self: Arc<Self>,
        ctx: ActivityContext,
        hash: Hash,
    ) -> Result<Result<BatchRef, HaltReason>> {
        let batch = with_heartbeats(&ctx, self.blob_store.get(hash)).await;
        Ok(batch.map(batch_ref).map_err(|error| HaltReason::new(format!("a worker says: {error}"))))
    }

    #[activity(name = "counterfoil.publish")]
    pub async fn publish(self: Arc<Self>, ctx: ActivityContext, page: Publication) -> Result<()> {
        let written = with_heartbeats(&ctx, write_page(&self, page)).await;
        Ok(written.inspect_err(|error| tracing::warn!("results are not published yet: {error}"))?)
    }
}

fn batch_ref(batch: ItemBatch) -> BatchRef {
    let mut lanes: IndexMap<_, Vec<_>> = IndexMap::new();
    for checkpoint in batch.checkpoints {
        lanes.entry(checkpoint.host).or_default().push(checkpoint.number);
    }
    BatchRef { lanes: lanes.into_iter().collect(), next: batch.next }
}

/// The items' pending updates reach the ledger before anybody sees their results.
async fn write_page(storage: &StorageActivities, page: Publication) -> Result<(), Error> {
    let StorageActivities { blob_store, client } = storage;
    let run_spec: RunSpec = blob_store.get(page.shard.run_spec).await?;
    let blob_store = &blob_store.holding(page.shard.run_spec);
    let ledger = &ClusterLedger { client: client.clone(), blob_store: blob_store.clone() };
    let run = &run_spec.header.cluster_name();
    let settled = stream::iter(page.batches).map(|hash| async move {
        let ItemBatch { checkpoints, .. } = blob_store.get(hash).await?;
        for update in checkpoints.iter().flat_map(|checkpoint| &checkpoint.pending_updates) {
            ledger.deliver(run, update).await?;
        }
        Ok::<Vec<ItemCheckpoint>, Error>(checkpoints)
    });
    let checkpoints = settled.buffered(MAX_CONCURRENT_CHECKPOINTS).try_concat().await?;
    let content = blob_store.put(&ItemBatch::of(checkpoints)).await?;
    Ok(blob_store.put_page(page.shard, page.page, content).await?)
}

async fn with_heartbeats<T>(ctx: &ActivityContext, work: impl Future<Output = T>) -> T {
    let beats = async {
        loop {
            tokio::time::sleep(HEARTBEAT_INTERVAL).await;
            // Only its details could fail to convert, and it has none.
            let _ = ctx.record_heartbeat(()).await;
        }
    };
    tokio::select! {
        done = work => done,
        never = beats => never,
    }
}
