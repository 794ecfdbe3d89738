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

pub const HEARTBEAT: Duration = Duration::from_secs(2);
const CHAPTERS_AT_ONCE: usize = 16;

/// The three kinds differ in what the shard may conclude when one is lost.
pub struct ItemActivities(pub Arc<ItemCache>);

#[activities]
impl ItemActivities {
    #[activity(name = "counterfoil.read")]
    pub async fn read(
        self: Arc<Self>,
        ctx: ActivityContext,
        step: Step,
    ) -> Result<StepReport, ActivityError> {
        take(&self.0, &ctx, &step).await
    }

    #[activity(name = "counterfoil.act")]
    pub async fn act(
        self: Arc<Self>,
        ctx: ActivityContext,
        step: Step,
    ) -> Result<StepReport, ActivityError> {
        take(&self.0, &ctx, &step).await
    }

    #[activity(name = "counterfoil.read_back")]
    pub async fn read_back(
        self: Arc<Self>,
        ctx: ActivityContext,
        step: Step,
    ) -> Result<StepReport, ActivityError> {
        take(&self.0, &ctx, &step).await
    }
}

async fn take(
    item_cache: &ItemCache,
    ctx: &ActivityContext,
    step: &Step,
) -> Result<StepReport, ActivityError> {
    let (shard, cancel) =
        (ctx.info().workflow_id.clone().unwrap_or_default(), CancellationToken::new());
    let pass_on = async {
        ctx.cancelled().await;
        cancel.cancel();
        std::future::pending().await
    };
    tokio::select! {
        report = beating(ctx, item_cache.step(&shard, step, &cancel)) => report.ok_or_else(ActivityError::cancelled),
        never = pass_on => never,
    }
}

/// Does for a shard what needs the shelf.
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
        bundle: Hash,
    ) -> Result<Result<BatchRef, HaltReason>, ActivityError> {
        let bundle = beating(&ctx, self.blob_store.get(bundle)).await;
        Ok(bundle.map(batch).map_err(|error| HaltReason::new(format!("a worker says: {error}"))))
    }

    #[activity(name = "counterfoil.publish")]
    pub async fn publish(
        self: Arc<Self>,
        ctx: ActivityContext,
        page: Publication,
    ) -> Result<(), ActivityError> {
        let written = beating(&ctx, write_page(&self, page)).await;
        Ok(written.inspect_err(|error| tracing::warn!("results are not published yet: {error}"))?)
    }
}

fn batch(bundle: ItemBatch) -> BatchRef {
    let mut lanes: IndexMap<_, Vec<_>> = IndexMap::new();
    for checkpoint in bundle.checkpoints {
        lanes.entry(checkpoint.host).or_default().push(checkpoint.number);
    }
    BatchRef { lanes: lanes.into_iter().collect(), next: bundle.next }
}

/// The ledger has all that these items owe it before anybody sees their results.
async fn write_page(
    StorageActivities { blob_store, client }: &StorageActivities,
    page: Publication,
) -> Result<(), Error> {
    let run_spec: RunSpec = blob_store.get(page.shard.run_spec).await?;
    let ledger = &ClusterLedger { client: client.clone(), run: run_spec.header.cluster_name() };
    let settled = stream::iter(page.bundles).map(|hash| async move {
        let ItemBatch { checkpoints, .. } = blob_store.get(hash).await?;
        for checkpoint in &checkpoints {
            ledger.send_updates(&checkpoint.pending_updates, Some(hash)).await?;
        }
        Ok::<Vec<ItemCheckpoint>, Error>(checkpoints)
    });
    let checkpoints = settled.buffered(CHAPTERS_AT_ONCE).try_concat().await?;
    let content = blob_store.put(&ItemBatch::of(checkpoints)).await?;
    Ok(blob_store.put_page(page.shard, page.page, content).await?)
}

async fn beating<T>(ctx: &ActivityContext, work: impl Future<Output = T>) -> T {
    let beats = async {
        loop {
            tokio::time::sleep(HEARTBEAT).await;
            // Only its details could fail to convert, and it has none.
            let _ = ctx.record_heartbeat(()).await;
        }
    };
    tokio::select! {
        done = work => done,
        never = beats => never,
    }
}
