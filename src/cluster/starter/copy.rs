//! Copying what workers recorded into the starter's journal.

use futures_util::{StreamExt, TryStreamExt, stream};

use super::Starter;
use crate::cluster::papers::{Bundle, Chapter};
use crate::cluster::protocol::ShardName;
use crate::cluster::shelf::Shelf;
use crate::engine::Status;
use crate::runner::outpost::Keeper;
use crate::store::{Append, Shipment};
use crate::{Error, Progress};

const ITEMS_AT_ONCE: usize = 16;

impl Starter<'_> {
    /// Copies each shard's next page of results, and says whether there was one.
    pub(super) async fn copy(&self, shelf: &Shelf, shipment: &mut Shipment) -> Result<bool, Error> {
        let mut found = false;
        for (number, mark) in (0..).zip(&mut shipment.shards) {
            let shard = ShardName { brief: shipment.brief, number };
            let Some(page) = shelf.page(shard, mark.copied).await? else { continue };
            let Bundle { chapters, .. } = shelf.get(page).await?;
            let copies = stream::iter(chapters).map(|chapter| self.copy_item(shelf, chapter));
            copies.buffer_unordered(ITEMS_AT_ONCE).try_collect::<()>().await?;
            (mark.copied, found) = (mark.copied + 1, true);
        }
        Ok(found)
    }

    /// The state is worked out afresh from the records. What was copied before is passed over.
    async fn copy_item(&self, shelf: &Shelf, chapter: Chapter) -> Result<(), Error> {
        let (item, mut state) = self.book.load(chapter.number)?;
        let records = chapter.journal.get(state.seq as usize..).unwrap_or_default();
        if records.is_empty() {
            return Ok(());
        }
        records.iter().try_for_each(|record| state.apply(self.book.task(), &record.event))?;
        let mut pieces: Vec<_> = records.iter().flat_map(|it| it.event.pieces()).cloned().collect();
        pieces.sort_unstable_by_key(|piece| piece.hash.0);
        pieces.dedup_by_key(|piece| piece.hash);
        let blobs = &shelf.blobs(pieces).await?;
        let (number, lane, ledger) = (chapter.number, item.lane, Vec::new());
        let append = Append { item: number, lane, records, state: &state, blobs, ledger };
        self.book.journal.append(append)?.durable().await?;
        if state.status != Status::Pending {
            let (key, status, reason) = (&item.key, state.status, state.reason());
            (self.observer)(Progress::Finished { key, status, reason });
        }
        Ok(())
    }
}
