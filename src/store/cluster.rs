//! Runs that a cluster works on, and the rule that a task which writes keeps to one ledger.

use redb::ReadableTable;
use serde::{Deserialize, Serialize};

use super::schema::{self, encode, get};
use super::{LedgerKey, Snapshot, Store, StoreResult};
use crate::engine::{RunNo, ledger};
use crate::hash::Hash;

/// A Temporal service, and the evidence store that its workers share.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Cluster {
    /// `HOST:PORT`. By default, what Temporal's environment variables or profile say.
    pub address: Option<String>,
    /// By default, what Temporal's environment variables or profile say.
    pub namespace: Option<String>,
    /// The task queue that the workers poll.
    pub task_queue: String,
    /// A `file://` or `s3://` URL.
    pub evidence: String,
}

impl Cluster {
    /// The usual service and task queue, with evidence kept at this URL.
    pub fn new(evidence: &str) -> Self {
        let (task_queue, evidence) = (env!("CARGO_PKG_NAME").to_owned(), evidence.to_owned());
        Self { address: None, namespace: None, task_queue, evidence }
    }
}

/// Where a run is worked on, if not here.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Placement {
    pub cluster: Cluster,
    /// There from before the first workflow starts until the last result is copied.
    #[serde(rename = "shipment")]
    pub submission: Option<Submission>,
}

/// Items that were handed to a cluster together.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Submission {
    /// What workers are told of the run.
    #[serde(rename = "brief")]
    pub run_spec: Hash,
    pub shards: Vec<ShardCursor>,
    /// Whether every shard's workflow has been started.
    pub started: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ShardCursor {
    pub first_batch: Hash,
    /// How many pages of its results are in the journal.
    pub copied: u32,
}

/// The Temporal namespace that holds a task's ledger.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LedgerLocation {
    pub namespace_id: String,
    /// For people.
    pub description: String,
}

/// A change that a person's decision makes to a ledger in Temporal, until it is delivered.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OutboxEntry {
    pub run: String,
    pub key: LedgerKey,
    pub change: ledger::LedgerUpdate,
}

impl Snapshot {
    pub fn placement(&self, run: RunNo) -> StoreResult<Option<Placement>> {
        get(&self.transaction.open_table(schema::PLACEMENTS)?, run)
    }

    /// Whether workers may be at work on the run, or have results that are not copied yet.
    pub fn is_submitted(&self, run: RunNo) -> StoreResult<bool> {
        Ok(self.placement(run)?.is_some_and(|placement| placement.submission.is_some()))
    }

    pub fn ledger_location(&self, task: &str) -> StoreResult<Option<LedgerLocation>> {
        get(&self.transaction.open_table(schema::LEDGER_LOCATIONS)?, task)
    }
}

#[cfg_attr(not(feature = "temporal"), allow(dead_code))]
impl Store {
    pub(crate) fn record_placement(&self, run: RunNo, placement: &Placement) -> StoreResult<()> {
        let transaction = self.begin_write()?;
        transaction.open_table(schema::PLACEMENTS)?.insert(run, &*encode(placement)?)?;
        Ok(transaction.commit()?)
    }

    /// Ties a task to `wanted`, unless it has a backend, which this gives. `None` is this store.
    pub(crate) fn bind_ledger(
        &self,
        task: &str,
        wanted: LedgerLocation,
    ) -> StoreResult<Option<LedgerLocation>> {
        let transaction = self.begin_write()?;
        let backend = {
            let (ledger, mut backends) = (
                transaction.open_table(schema::LEDGER)?,
                transaction.open_table(schema::LEDGER_LOCATIONS)?,
            );
            let first = ledger.range((task, "", "")..)?.next().transpose()?;
            match get(&backends, task)? {
                Some(backend) => Some(backend),
                None if first.is_some_and(|(key, _)| key.value().0 == task) => None,
                None => backends.insert(task, &*encode(&wanted)?).map(|_| Some(wanted))?,
            }
        };
        transaction.commit()?;
        Ok(backend)
    }

    /// The task's undelivered letters, the oldest first, each with its number.
    pub(crate) fn outbox(&self, task: &str) -> StoreResult<Vec<(u64, OutboxEntry)>> {
        let snapshot = self.snapshot()?;
        let outbox = snapshot.transaction.open_table(schema::OUTBOX)?;
        let entries = outbox.range((task, 0)..=(task, u64::MAX))?.map(|entry| {
            let (place, outbox_entry) = entry?;
            Ok((place.value().1, schema::decode(outbox_entry.value())?))
        });
        entries.collect()
    }

    pub(crate) fn clear_outbox(&self, task: &str, up_to: u64) -> StoreResult<()> {
        let transaction = self.begin_write()?;
        transaction
            .open_table(schema::OUTBOX)?
            .retain_in((task, 0)..=(task, up_to), |_, _| false)?;
        Ok(transaction.commit()?)
    }
}

/// Numbers rise with the clock, so that none is used again once the outbox has been emptied.
pub(super) fn add_to_outbox(
    transaction: &redb::WriteTransaction,
    outbox_entry: &OutboxEntry,
) -> StoreResult<()> {
    let (task, mut outbox) =
        (outbox_entry.key.task.as_str(), transaction.open_table(schema::OUTBOX)?);
    let last = outbox.range((task, 0)..=(task, u64::MAX))?.next_back().transpose()?;
    let next = last.map_or(0, |(place, _)| place.value().1 + 1);
    let now = crate::time::Timestamp::now().0.unsigned_abs() << 16;
    outbox.insert((task, next.max(now)), &*encode(outbox_entry)?)?;
    Ok(())
}
