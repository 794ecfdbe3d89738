//! Putting a run's pending items on the shelf, with all that a worker needs to go on with them.

use super::Starter;
use super::split::split;
use crate::Error;
use crate::cluster::papers::{Brief, Bundle, Chapter, FORMAT};
use crate::cluster::protocol::{HostName, Rules};
use crate::cluster::shelf::Shelf;
use crate::engine::{Blob, Hash, Held};
use crate::runner::outpost::Keeper;
use crate::store::{Evidence, ItemNo, Lane, ShardMark, Shipment, encode};
use crate::time::Timestamp;

/// Far below the 2,000 activities that a workflow may have pending.
const WINDOW: usize = 250;
const BATCH_ITEMS: usize = 250;
const BATCH_BYTES: usize = 1 << 20;

impl Starter<'_> {
    pub(super) async fn ship(
        &self,
        shelf: &Shelf,
        pending: &[(ItemNo, Lane)],
    ) -> Result<Shipment, Error> {
        let (header, task, store) = (self.book.header(), self.book.task(), &self.book.store);
        let frozen = store.snapshot()?.frozen(header.number)?;
        let written = store.snapshot()?.tally(header.number)?.written;
        let stop_after = task.escalation.stop_after;
        let rules = Rules {
            // No more writes are unproved at once than on one machine.
            window: stop_after.map_or(WINDOW, |_| self.terms.concurrency.clamp(1, WINDOW)),
            deadline: self.deadline.map(|time| Timestamp::now().plus(time)),
            canaries: u64::from(task.escalation.canary).saturating_sub(written),
            stop_after,
        };
        let brief = Brief {
            format: FORMAT,
            nonce: fastrand::u64(..),
            header: header.clone(),
            definition: frozen.definition.clone(),
            terms: self.terms.clone(),
            rules,
        };
        let (brief, mut shards) = (shelf.put(&brief).await?, Vec::new());
        for items in split(task, &frozen, pending) {
            let first = self.shelve(shelf, brief, &frozen.lanes, &items).await?;
            shards.extend(first.map(|first_batch| ShardMark { first_batch, copied: 0 }));
        }
        Ok(Shipment { brief, shards, started: false })
    }

    /// From the last batch to the first, since each names the next.
    async fn shelve(
        &self,
        shelf: &Shelf,
        brief: Hash,
        lanes: &[String],
        items: &[ItemNo],
    ) -> Result<Option<Hash>, Error> {
        let (mut items, mut next) = (items.iter().rev().peekable(), None);
        while items.peek().is_some() {
            let (mut chapters, mut size) = (Vec::new(), 0);
            while let Some(item) =
                items.next_if(|_| chapters.len() < BATCH_ITEMS && size < BATCH_BYTES)
            {
                let chapter = self.chapter(brief, lanes, *item)?;
                shelf.put_blobs(self.evidence(&chapter)?).await?;
                size += encode(&chapter)?.len();
                chapters.push(chapter);
            }
            chapters.reverse();
            next = Some(shelf.put(&Bundle { chapters, next }).await?);
        }
        Ok(next)
    }

    fn chapter(&self, brief: Hash, lanes: &[String], number: ItemNo) -> Result<Chapter, Error> {
        let (item, state) = self.book.load(number)?;
        let host = lanes.get(item.lane as usize).filter(|host| !host.is_empty());
        Ok(Chapter {
            brief,
            number,
            host: host.map(|host| HostName::new(host)),
            previous: self.book.previous(&item.key)?,
            journal: self.book.journal(number)?,
            item,
            state,
            owed: Vec::new(),
        })
    }

    fn evidence(&self, chapter: &Chapter) -> Result<Vec<Blob>, Error> {
        let pieces = chapter.journal.iter().flat_map(|record| record.event.pieces());
        let pieces = pieces.chain(chapter.previous.iter().filter_map(Held::piece));
        Ok(pieces.map(|piece| self.book.blob(piece)).collect::<Result<_, _>>()?)
    }
}
