//! Runs that a cluster works on, and the rule that a task which writes has only one ledger.

use redb::{ReadableTable, WriteTransaction};
use serde::{Deserialize, Serialize};

use super::schema::{self, decode, encode, get, put};
use super::{LedgerKey, Snapshot, Store, StoreResult};
use crate::engine::{RunNo, ledger};
use crate::hash::Hash;
use crate::time::Timestamp;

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
        let task_queue = env!("CARGO_PKG_NAME").to_owned();
        Self { address: None, namespace: None, task_queue, evidence: evidence.to_owned() }
    }
}

/// The cluster that a run is on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Placement {
    pub cluster: Cluster,
    /// Present from before the first workflow starts until the last result is copied.
    #[serde(rename = "shipment")]
    pub submission: Option<Submission>,
}

/// Items that were sent to a cluster together.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Submission {
    /// The hash of the `RunSpec` that describes the run to workers.
    #[serde(rename = "brief")]
    pub run_spec: Hash,
    pub shards: Vec<ShardCursor>,
    /// Whether every shard's workflow has been started.
    pub started: bool,
    /// The ID of the namespace that they are in. Format 1 has none.
    #[serde(default)]
    pub namespace_id: Option<String>,
}

/// Where a shard's items begin, and how far its results have been copied.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ShardCursor {
    pub first_batch: Hash,
    /// How many pages of its results are in the journal.
    pub copied: u32,
}

/// The cluster that holds a task's ledger.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LedgerLocation {
    pub namespace_id: String,
    /// The namespace and its address, for messages.
    pub description: String,
    /// Known once a worker has worked on the task.
    #[serde(default)]
    pub bucket: Option<LedgerBucket>,
}

/// The bucket or shared folder that holds a task's ledger.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LedgerBucket {
    /// Where it was first used, for messages.
    pub url: String,
    /// The hash of its object `key`, which identifies it wherever it is.
    pub key_hash: Hash,
}

/// A change that a person's decision makes to a ledger on a cluster, until it is delivered.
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
    /// From now on the run is resumed on this cluster, even if it has submitted nothing yet.
    pub(crate) fn place(&self, run: RunNo, cluster: Cluster) -> StoreResult<()> {
        self.record_placement(run, &Placement { cluster, submission: None })
    }

    pub(crate) fn record_placement(&self, run: RunNo, placement: &Placement) -> StoreResult<()> {
        self.write(|transaction| put(transaction, schema::PLACEMENTS, run, placement))
    }

    /// Puts a task's ledger at `wanted` unless it has one. Says where it is; `None` is this store.
    pub(crate) fn bind_ledger(
        &self,
        task: &str,
        wanted: LedgerLocation,
    ) -> StoreResult<Option<LedgerLocation>> {
        self.write(|transaction| {
            let mut locations = transaction.open_table(schema::LEDGER_LOCATIONS)?;
            if let Some(location) = get(&locations, task)? {
                return Ok(Some(location));
            }
            let ledger = transaction.open_table(schema::LEDGER)?;
            let first = ledger.range((task, "", "")..)?.next().transpose()?;
            if first.is_some_and(|(key, _)| key.value().0 == task) {
                return Ok(None);
            }
            locations.insert(task, &*encode(&wanted)?)?;
            Ok(Some(wanted))
        })
    }

    pub(crate) fn record_ledger_bucket(&self, task: &str, bucket: LedgerBucket) -> StoreResult<()> {
        self.write(|transaction| {
            let mut locations = transaction.open_table(schema::LEDGER_LOCATIONS)?;
            if let Some(location) = get::<_, LedgerLocation>(&locations, task)? {
                let location = LedgerLocation { bucket: Some(bucket), ..location };
                locations.insert(task, &*encode(&location)?)?;
            }
            Ok(())
        })
    }

    /// The task's oldest undelivered ledger update, with its number.
    pub(crate) fn first_in_outbox(&self, task: &str) -> StoreResult<Option<(u64, OutboxEntry)>> {
        let snapshot = self.snapshot()?;
        let outbox = snapshot.transaction.open_table(schema::OUTBOX)?;
        let first = outbox.range((task, 0)..=(task, u64::MAX))?.next().transpose()?;
        first.map(|(key, value)| Ok((key.value().1, decode(value.value())?))).transpose()
    }

    pub(crate) fn clear_outbox(&self, task: &str, up_to: u64) -> StoreResult<()> {
        self.write(|transaction| {
            schema::clear(transaction, schema::OUTBOX, (task, 0)..=(task, up_to))
        })
    }
}

/// Numbers rise with the clock, so that none is used again once the outbox has been emptied.
pub fn add_to_outbox(transaction: &WriteTransaction, entry: &OutboxEntry) -> StoreResult<()> {
    let task = entry.key.task.as_str();
    let mut outbox = transaction.open_table(schema::OUTBOX)?;
    let last = outbox.range((task, 0)..=(task, u64::MAX))?.next_back().transpose()?;
    let next = last.map_or(0, |(key, _)| key.value().1 + 1);
    let now = Timestamp::now().0.unsigned_abs() << 16;
    outbox.insert((task, next.max(now)), &*encode(entry)?)?;
    Ok(())
}
