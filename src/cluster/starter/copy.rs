//! Copying what workers recorded into the starter's journal.

use futures_util::{StreamExt, TryStreamExt, stream};

use super::Starter;
use crate::cluster::blob_store::BlobStore;
use crate::cluster::payloads::{ItemBatch, ItemCheckpoint};
use crate::cluster::protocol::ShardName;
use crate::engine::Status;
use crate::error::Error;
use crate::executor::{Backend, Progress};
use crate::store::{Append, Item, Submission};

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

    /// The state is rebuilt from the records. Those that were copied before are skipped.
    async fn copy_item(&self, source: &BlobStore, checkpoint: ItemCheckpoint) -> Result<(), Error> {
        let (Item { key, lane, .. }, mut state, _) = self.backend.load(checkpoint.number)?;
        let records = checkpoint.journal.get(state.seq as usize..).unwrap_or_default();
        if records.is_empty() {
            return Ok(());
        }
        records.iter().try_for_each(|record| state.apply(self.backend.task(), &record.event))?;
        let mut pieces: Vec<_> = records.iter().flat_map(|it| it.event.pieces()).cloned().collect();
        pieces.sort_unstable_by_key(|piece| piece.hash.0);
        pieces.dedup_by_key(|piece| piece.hash);
        let blobs = &source.blobs(pieces).await?;
        let (item, state) = (checkpoint.number, &state);
        let append = Append { item, key: &key, lane, records, state, blobs, ledger: Vec::new() };
        self.backend.journal.append(append)?.durable().await?;
        if state.status != Status::Pending {
            let (key, status, reason) = (&key, state.status, state.reason());
            (self.observer)(Progress::Finished { key, status, reason });
        }
        Ok(())
    }
}
