//! Copying what workers recorded into the starter's journal.

use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::time::Instant;

use super::shards::workflow_ids;
use super::{RESULT_POLL_INTERVAL, Starter};
use crate::cluster::blob_store::{BlobStore, MAX_HIDDEN_TIME};
use crate::cluster::ledger::{ClusterLedger, ledger_keys};
use crate::cluster::payloads::{ItemBatch, ItemCheckpoint};
use crate::cluster::protocol::{ShardEnd, ShardName};
use crate::engine::Status;
use crate::error::Error;
use crate::executor::{Backend, Progress};
use crate::store::{Append, Item, Submission, Urgency};

const MAX_CONCURRENT_ITEMS: usize = 16;

impl Starter<'_> {
    /// Copies each shard's next page of results, and says whether there was one.
    pub(super) async fn copy(
        &self,
        blob_store: &BlobStore,
        submission: &mut Submission,
    ) -> Result<bool, Error> {
        let mut found = false;
        for (number, cursor) in (0..).zip(&mut submission.shards) {
            let shard = ShardName { run_spec: submission.run_spec, number };
            let Some(page) = blob_store.page(shard, cursor.copied).await? else { continue };
            let ItemBatch { checkpoints, .. } = blob_store.get(page).await?;
            let copies = stream::iter(checkpoints).map(|item| self.copy_item(blob_store, item));
            copies.buffer_unordered(MAX_CONCURRENT_ITEMS).try_collect::<()>().await?;
            cursor.copied += 1;
            found = true;
        }
        Ok(found)
    }

    /// Waits for a page that a shard's end counts and that is not copied, if there is one.
    pub(super) async fn wait_for_page(
        &self,
        blob_store: &BlobStore,
        submission: &Submission,
        ends: &[ShardEnd],
    ) -> Result<bool, Error> {
        let mut shards = submission.shards.iter().zip(ends);
        let Some(index) = shards.position(|(cursor, end)| Some(cursor.copied) < end.pages) else {
            return Ok(false);
        };
        let shard = ShardName { run_spec: submission.run_spec, number: index as u32 };
        let (page, began) = (submission.shards[index].copied, Instant::now());
        let place = blob_store.page_url(shard, page);
        let mut has_warned = false;
        while blob_store.page(shard, page).await?.is_none() {
            if began.elapsed() > MAX_HIDDEN_TIME {
                let run = self.backend.header();
                return Err(Error::Failed(format!(
                    "a worker saved results as {place}, which this machine cannot see. When it can: counterfoil resume -r {}\n\
                     If they are lost for good, first delete the workflow {} from Temporal. Their items are then worked again, and no write is repeated.",
                    run.id,
                    workflow_ids(run, submission)[index]
                )));
            } else if !std::mem::replace(&mut has_warned, true) {
                tracing::warn!("waiting for the page of results {place} to become visible");
            }
            tokio::time::sleep(RESULT_POLL_INTERVAL).await;
        }
        Ok(true)
    }

    /// Copies what pending items had reached at their last writes, which a shard that did not come
    /// to its own end may never have published.
    pub(super) async fn copy_from_ledger(&self, ledger: &ClusterLedger) -> Result<(), Error> {
        let (header, task) = (self.backend.header(), self.backend.task());
        let run = &header.cluster_name();
        let pending = self.backend.store.snapshot()?.pending(header.number)?;
        let copies = stream::iter(pending).map(|(number, _)| async move {
            let item = self.backend.store.snapshot()?.item(header.number, number)?;
            for (_, key) in ledger_keys(task, &item.key) {
                let record = ledger.read_records(&key).await?.record;
                if let Some(hash) = record.progress(run).and_then(|it| it.checkpoint) {
                    let checkpoint = ledger.blob_store.checkpoint(hash).await?;
                    self.copy_item(&ledger.blob_store, checkpoint).await?;
                }
            }
            Ok(())
        });
        copies.buffer_unordered(MAX_CONCURRENT_ITEMS).try_collect().await
    }

    /// The state is rebuilt from the records. Those that were copied before are skipped.
    async fn copy_item(&self, source: &BlobStore, checkpoint: ItemCheckpoint) -> Result<(), Error> {
        let (Item { key, lane, .. }, mut state, _) = self.backend.load(checkpoint.number)?;
        let records = checkpoint.journal.get(state.seq as usize..).unwrap_or_default();
        if records.is_empty() {
            return Ok(());
        }
        if state.seq > 0
            && !checkpoint.journal.starts_with(&self.backend.journal(checkpoint.number)?)
        {
            tracing::warn!(
                "{key}: a worker's records do not follow this store's, and are left out"
            );
            return Ok(());
        }
        records.iter().try_for_each(|record| state.apply(self.backend.task(), &record.event))?;
        let mut pieces: Vec<_> = records.iter().flat_map(|it| it.event.pieces()).cloned().collect();
        pieces.sort_unstable_by_key(|piece| piece.hash.0);
        pieces.dedup_by_key(|piece| piece.hash);
        let blobs = &source.blobs(pieces).await?;
        let (item, state) = (checkpoint.number, &state);
        let append = Append { item, key: &key, lane, records, state, blobs, ledger: Vec::new() };
        self.backend.journal.append(Urgency::Now, append)?.durable().await?;
        if state.status != Status::Pending {
            let (key, status, reason) = (&key, state.status, state.reason());
            (self.observer)(Progress::Finished { key, status, reason });
        }
        Ok(())
    }
}
