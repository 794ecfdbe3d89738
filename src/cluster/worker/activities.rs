//! A worker's activities, as Temporal knows them.

use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use indexmap::IndexMap;
use temporalio_client::Client;
use temporalio_macros::activities;
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use tokio_util::sync::CancellationToken;

use super::lodge::Lodge;
use crate::Error;
use crate::cluster::ledger::Ledger;
use crate::cluster::papers::{Brief, Bundle, Chapter};
use crate::cluster::protocol::{Batch, Publication, Report, Step, Why};
use crate::cluster::shelf::Shelf;
use crate::engine::Hash;

pub const HEARTBEAT: Duration = Duration::from_secs(2);
const CHAPTERS_AT_ONCE: usize = 16;

/// The three kinds differ in what the shard may conclude when one is lost.
pub struct Steps(pub Arc<Lodge>);

#[activities]
impl Steps {
    #[activity(name = "counterfoil.read")]
    pub async fn read(
        self: Arc<Self>,
        ctx: ActivityContext,
        step: Step,
    ) -> Result<Report, ActivityError> {
        take(&self.0, &ctx, &step).await
    }

    #[activity(name = "counterfoil.act")]
    pub async fn act(
        self: Arc<Self>,
        ctx: ActivityContext,
        step: Step,
    ) -> Result<Report, ActivityError> {
        take(&self.0, &ctx, &step).await
    }

    #[activity(name = "counterfoil.read_back")]
    pub async fn read_back(
        self: Arc<Self>,
        ctx: ActivityContext,
        step: Step,
    ) -> Result<Report, ActivityError> {
        take(&self.0, &ctx, &step).await
    }
}

async fn take(lodge: &Lodge, ctx: &ActivityContext, step: &Step) -> Result<Report, ActivityError> {
    let (shard, cancel) =
        (ctx.info().workflow_id.clone().unwrap_or_default(), CancellationToken::new());
    let pass_on = async {
        ctx.cancelled().await;
        cancel.cancel();
        std::future::pending().await
    };
    tokio::select! {
        report = beating(ctx, lodge.step(&shard, step, &cancel)) => report.ok_or_else(ActivityError::cancelled),
        never = pass_on => never,
    }
}

/// Does for a shard what needs the shelf.
pub struct Clerk {
    pub shelf: Shelf,
    pub client: Client,
}

#[activities]
impl Clerk {
    #[activity(name = "counterfoil.fetch")]
    pub async fn fetch(
        self: Arc<Self>,
        ctx: ActivityContext,
        bundle: Hash,
    ) -> Result<Result<Batch, Why>, ActivityError> {
        let bundle = beating(&ctx, self.shelf.get(bundle)).await;
        Ok(bundle.map(batch).map_err(|error| Why::new(format!("a worker says: {error}"))))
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

fn batch(bundle: Bundle) -> Batch {
    let mut lanes: IndexMap<_, Vec<_>> = IndexMap::new();
    for chapter in bundle.chapters {
        lanes.entry(chapter.host).or_default().push(chapter.number);
    }
    Batch { lanes: lanes.into_iter().collect(), next: bundle.next }
}

/// The ledger has all that these items owe it before anybody sees their results.
async fn write_page(Clerk { shelf, client }: &Clerk, page: Publication) -> Result<(), Error> {
    let brief: Brief = shelf.get(page.shard.brief).await?;
    let ledger = &Ledger { client: client.clone(), run: brief.header.cluster_name() };
    let settled = stream::iter(page.bundles).map(|hash| async move {
        let Bundle { chapters, .. } = shelf.get(hash).await?;
        for chapter in &chapters {
            ledger.tell(&chapter.owed, Some(hash)).await?;
        }
        Ok::<Vec<Chapter>, Error>(chapters)
    });
    let chapters = settled.buffered(CHAPTERS_AT_ONCE).try_concat().await?;
    let content = shelf.put(&Bundle::of(chapters)).await?;
    Ok(shelf.put_page(page.shard, page.page, content).await?)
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
