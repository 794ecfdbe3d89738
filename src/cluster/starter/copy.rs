//! Copying what workers recorded into the starter's journal.

use futures_util::{StreamExt, TryStreamExt, stream};

use super::Starter;
use crate::cluster::blob_store::BlobStore;
use crate::cluster::payloads::{ItemBatch, ItemCheckpoint};
use crate::cluster::protocol::ShardName;
use crate::engine::Status;
use crate::error::Error;
use crate::executor::{Backend, Progress};
use crate::store::{Append, Submission};

const ITEMS_AT_ONCE: usize = 16;

impl Starter<'_> {
    /// Copies each shard's next page of results, and says whether there was one.
    pub(super) async fn copy(
        &self,
        blob_store: &BlobStore,
        submission: &mut Submission,
    ) -> Result<bool, Error> {
        let mut found = false;
        for (number, mark) in (0..).zip(&mut submission.shards) {
            let shard = ShardName { run_spec: submission.run_spec, number };
            let Some(page) = blob_store.page(shard, mark.copied).await? else { continue };
            let ItemBatch { checkpoints, .. } = blob_store.get(page).await?;
            let copies =
                stream::iter(checkpoints).map(|checkpoint| self.copy_item(blob_store, checkpoint));
            copies.buffer_unordered(ITEMS_AT_ONCE).try_collect::<()>().await?;
            (mark.copied, found) = (mark.copied + 1, true);
        }
        Ok(found)
    }

    /// The state is worked out afresh from the records. What was copied before is passed over.
    async fn copy_item(
        &self,
        blob_store: &BlobStore,
        checkpoint: ItemCheckpoint,
    ) -> Result<(), Error> {
        let (item, mut state) = self.backend.load(checkpoint.number)?;
        let records = checkpoint.journal.get(state.seq as usize..).unwrap_or_default();
        if records.is_empty() {
            return Ok(());
        }
        records.iter().try_for_each(|record| state.apply(self.backend.task(), &record.event))?;
        let mut pieces: Vec<_> = records.iter().flat_map(|it| it.event.pieces()).cloned().collect();
        pieces.sort_unstable_by_key(|piece| piece.hash.0);
        pieces.dedup_by_key(|piece| piece.hash);
        let blobs = &blob_store.blobs(pieces).await?;
        let (number, lane, ledger) = (checkpoint.number, item.lane, Vec::new());
        let append = Append { item: number, lane, records, state: &state, blobs, ledger };
        self.backend.journal.append(append)?.durable().await?;
        if state.status != Status::Pending {
            let (key, status, reason) = (&item.key, state.status, state.reason());
            (self.observer)(Progress::Finished { key, status, reason });
        }
        Ok(())
    }
}
