//! Uploading a run's pending items to the blob store, with all that a worker needs for them.

use super::Starter;
use super::split::split;
use crate::cluster::blob_store::BlobStore;
use crate::cluster::payloads::{FORMAT, ItemBatch, ItemCheckpoint, RunSpec};
use crate::cluster::protocol::{HostName, ShardRules};
use crate::cluster::service::TemporalService;
use crate::engine::{Blob, ItemNo, Lane};
use crate::error::Error;
use crate::executor::Backend;
use crate::hash::Hash;
use crate::store::{EvidenceSource, ShardCursor, Submission, encode};
use crate::time::Timestamp;

/// Far below the 2,000 activities that a workflow may have pending.
const MAX_WINDOW: usize = 250;
const MAX_BATCH_ITEMS: usize = 250;
const MAX_BATCH_BYTES: usize = 1 << 20;

impl Starter<'_> {
    pub(super) async fn upload(
        &self,
        service: &TemporalService,
        blob_store: &BlobStore,
        pending: &[(ItemNo, Lane)],
        deadline: Option<Timestamp>,
    ) -> Result<Submission, Error> {
        let (header, task) = (self.backend.header(), self.backend.task());
        let manifest = self.backend.store.snapshot()?.manifest(header.number)?;
        let written = self.backend.store.snapshot()?.tally(header.number)?.written;
        let stop_after = task.escalation.stop_after;
        let concurrency = self.settings.concurrency.clamp(1, MAX_WINDOW);
        let rules = ShardRules {
            // No more writes are unproved at once than on one machine.
            window: if stop_after.is_some() { concurrency } else { MAX_WINDOW },
            deadline,
            canaries: u64::from(task.escalation.canary).saturating_sub(written),
            stop_after,
        };
        let run_spec = RunSpec {
            format: FORMAT,
            nonce: fastrand::u64(..),
            header: header.clone(),
            definition: manifest.definition.clone(),
            settings: self.settings.clone(),
            rules,
            lessons: self.backend.store.snapshot()?.lessons(Some(&header.task))?,
        };
        let run_spec = blob_store.put(&run_spec).await?;
        let blob_store = &blob_store.holding(run_spec);
        let mut shards = Vec::new();
        for items in split(task, &manifest, pending) {
            let first = self.put_batches(blob_store, run_spec, &manifest.lanes, &items).await?;
            shards.extend(first.map(|first_batch| ShardCursor { first_batch, copied: 0 }));
        }
        let namespace_id = Some(service.location.namespace_id.clone());
        Ok(Submission { run_spec, shards, started: false, namespace_id })
    }

    /// From the last batch to the first, since each names the next.
    async fn put_batches(
        &self,
        blob_store: &BlobStore,
        run_spec: Hash,
        lanes: &[String],
        items: &[ItemNo],
    ) -> Result<Option<Hash>, Error> {
        let (mut items, mut next) = (items.iter().rev().peekable(), None);
        while items.peek().is_some() {
            let (mut checkpoints, mut size) = (Vec::new(), 0);
            while let Some(&number) =
                items.next_if(|_| checkpoints.len() < MAX_BATCH_ITEMS && size < MAX_BATCH_BYTES)
            {
                let (item, state, memory) = self.backend.load(number)?;
                let host = lanes.get(item.lane as usize).filter(|host| !host.is_empty());
                let checkpoint = ItemCheckpoint {
                    run_spec,
                    number,
                    host: host.map(|host| HostName::new(host)),
                    memory,
                    journal: self.backend.journal(number)?,
                    item,
                    state,
                    pending_updates: Vec::new(),
                };
                blob_store.put_blobs(self.evidence(&checkpoint)?).await?;
                size += encode(&checkpoint)?.len();
                checkpoints.push(checkpoint);
            }
            checkpoints.reverse();
            next = Some(blob_store.put(&ItemBatch { checkpoints, next }).await?);
        }
        Ok(next)
    }

    fn evidence(&self, checkpoint: &ItemCheckpoint) -> Result<Vec<Blob>, Error> {
        let pieces = checkpoint.journal.iter().flat_map(|record| record.event.pieces());
        let pieces = pieces.chain(checkpoint.memory.value_pieces());
        Ok(pieces.map(|piece| self.backend.blob(piece)).collect::<Result<_, _>>()?)
    }
}
