//! The ledger of writes on a cluster. Each entry is a numbered series of records in the blob store,
//! and the last one holds. A record is created only if its number is free, so of two changes to one
//! state only one is made, and a reader that missed the latest record cannot act on an older one.

mod decisions;
mod import;
pub mod location;
mod record;
#[cfg(test)]
mod tests;
mod workflow;

use std::ops::ControlFlow;

use futures_util::{StreamExt, TryStreamExt, stream};
use temporalio_client::{Client, NamespacedClient};

pub use self::decisions::deliver_next;
pub use self::record::{JournalKnows, LedgerRecord, Objection, WriteStep};
pub use self::workflow::{ClaimHolder, LedgerWorkflow};
use super::blob_store::BlobStore;
use super::payloads::PendingLedgerUpdate;
use crate::engine::ledger::{CompletedWrite, LedgerEntry};
use crate::error::Error;
use crate::expr::StageId;
use crate::hash::Hash;
use crate::store::{LedgerKey, StoreResult};
use crate::task::Task;

/// The same for every task queue, since the ledger outlives the workers that began it.
pub const QUEUE: &str = "counterfoil-ledger";
/// This many finished writes leave the record, so that its size does not grow with their number.
const ARCHIVE_WRITES: usize = 32;
const MAX_TRANSFERS: usize = 16;

/// Reads and changes entries.
#[derive(Clone)]
pub struct ClusterLedger {
    pub client: Client,
    pub blob_store: BlobStore,
}

/// Names an entry. An item's key can be of any length, and is not for all who may list objects.
#[derive(Clone)]
pub struct EntryId {
    /// The workflow in which format 1 kept the entry. Its last part names the entry's records.
    workflow: String,
}

impl EntryId {
    pub fn of(LedgerKey { task, stage, item, .. }: &LedgerKey) -> Self {
        let hash = Hash::of(format!("{task}\0{stage}\0{item}").as_bytes());
        Self { workflow: format!("{}{stage:.60}/{hash:.32}", workflow_prefix(task)) }
    }
}

/// The entries of an item, one for each stage that writes.
pub fn ledger_keys(task: &Task, item: &str) -> Vec<(StageId, LedgerKey)> {
    let writing = (0..task.stages.len()).filter(|id| task.stages[*id].writes());
    writing.map(|id| (id, LedgerKey::new(task, id, item))).collect()
}

fn workflow_prefix(task: &str) -> String {
    format!("counterfoil-ledger/{task:.60}/")
}

/// The latest record of an entry that its reader knows of.
#[derive(Clone)]
pub struct EntryCursor {
    id: EntryId,
    /// How many records the entry has.
    count: u64,
    pub record: LedgerRecord,
}

impl EntryCursor {
    fn new(id: EntryId) -> Self {
        Self { id, count: 0, record: LedgerRecord::default() }
    }
}

impl ClusterLedger {
    pub async fn read(&self, key: &LedgerKey) -> Result<EntryCursor, Error> {
        let mut cursor = self.read_records(key).await?;
        if cursor.count == 0 {
            self.import(&mut cursor).await?;
        }
        Ok(cursor)
    }

    /// Leaves out what format 1 has in a workflow, and so needs no worker.
    pub async fn read_records(&self, key: &LedgerKey) -> StoreResult<EntryCursor> {
        let mut cursor = EntryCursor::new(EntryId::of(key));
        self.refresh(&mut cursor).await.map(|()| cursor)
    }

    /// Finds the last record by doubling and then halving the distance, and lists nothing.
    pub async fn refresh(&self, cursor: &mut EntryCursor) -> StoreResult<()> {
        let name = &self.name_of(&cursor.id);
        let (mut count, mut distance) = (cursor.count, 1);
        while self.blob_store.has_ledger_record(name, count + distance - 1).await? {
            count += distance;
            distance *= 2;
        }
        while distance > 1 {
            distance /= 2;
            if self.blob_store.has_ledger_record(name, count + distance - 1).await? {
                count += distance;
            }
        }
        if count > cursor.count {
            cursor.record = self.blob_store.ledger_record(name, count - 1).await?;
            cursor.count = count;
        }
        Ok(())
    }

    /// Saves what `change` makes of the latest record, unless it breaks. It is called again
    /// whenever another change came first.
    pub async fn update<B, C>(
        &self,
        cursor: &mut EntryCursor,
        change: impl Fn(&mut LedgerRecord) -> ControlFlow<B, C>,
    ) -> StoreResult<ControlFlow<B, C>> {
        loop {
            let mut record = cursor.record.clone();
            let outcome = change(&mut record);
            if outcome.is_break() || self.append(cursor, record).await? {
                return Ok(outcome);
            }
        }
    }

    /// Makes a change that cannot wait for an item's worker, once however often it is delivered.
    pub async fn deliver(
        &self,
        run: &str,
        PendingLedgerUpdate { key, change, token }: &PendingLedgerUpdate,
    ) -> Result<Option<Objection>, Error> {
        let deliver = |record: &mut LedgerRecord| {
            ControlFlow::<(), _>::Continue(record.deliver(run, key.effect, change, *token))
        };
        let outcome = self.update(&mut self.read(key).await?, deliver).await?;
        Ok(outcome.continue_value().flatten())
    }

    /// The entry with all of its finished writes.
    pub async fn whole_entry(&self, record: &LedgerRecord) -> StoreResult<LedgerEntry> {
        let archives = stream::iter(record.archives.clone());
        let archives = archives.map(|hash| self.blob_store.get::<Vec<CompletedWrite>>(hash));
        let mut entry = record.entry.clone();
        entry.done.splice(..0, archives.buffered(MAX_TRANSFERS).try_concat().await?);
        Ok(entry)
    }

    /// Each namespace has a ledger of its own, even if they share a blob store.
    fn name_of(&self, id: &EntryId) -> String {
        let hash = id.workflow.rsplit('/').next().unwrap_or_default();
        format!("{}/{hash:.3}/{hash}", self.client.namespace())
    }

    /// Says whether the record is the entry's next. Either way, the cursor moves on.
    async fn append(
        &self,
        cursor: &mut EntryCursor,
        mut record: LedgerRecord,
    ) -> StoreResult<bool> {
        if record.entry.done.len() >= ARCHIVE_WRITES {
            let archive = self.blob_store.put(&std::mem::take(&mut record.entry.done)).await?;
            record.archives.push(archive);
        }
        let name = self.name_of(&cursor.id);
        let other = self.blob_store.add_ledger_record(&name, cursor.count, &record).await?;
        let is_added = other.is_none();
        cursor.record = other.unwrap_or(record);
        cursor.count += 1;
        if !is_added {
            self.refresh(cursor).await?;
        }
        Ok(is_added)
    }
}
