//! What a cluster keeps on the shelf, beside evidence. Histories hold only the hashes of these.

use serde::{Deserialize, Serialize};

use super::protocol::{HostName, ShardRules};
use crate::engine::ledger::LedgerUpdate;
use crate::engine::{ItemNo, ItemState, Record, StoredValue};
use crate::executor::RunSettings;
use crate::hash::Hash;
use crate::store::{Item, LedgerKey, RunHeader};
use crate::task::Definition;

/// Raised when a worker of the last release could misread a newer starter's papers.
pub const FORMAT: u32 = 2;

/// What workers are told of a run. Its hash names the shipment.
#[derive(Serialize, Deserialize)]
pub struct RunSpec {
    pub format: u32,
    /// Makes each shipment's name its own.
    pub nonce: u64,
    pub header: RunHeader,
    pub definition: Definition,
    #[serde(rename = "terms")]
    pub settings: RunSettings,
    pub rules: ShardRules,
}

/// All that there is to know of one item so far.
#[derive(Clone, Serialize, Deserialize)]
pub struct ItemCheckpoint {
    #[serde(rename = "brief")]
    pub run_spec: Hash,
    pub number: ItemNo,
    pub item: Item,
    /// The host that it goes to first.
    pub host: Option<HostName>,
    pub previous: Option<StoredValue>,
    pub journal: Vec<Record>,
    pub state: ItemState,
    /// What the ledger is to be told, once this chapter is in a history.
    #[serde(rename = "owed")]
    pub pending_updates: Vec<PendingLedgerUpdate>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct PendingLedgerUpdate {
    pub key: LedgerKey,
    pub change: LedgerUpdate,
    /// The ledger makes a change once, however often it is told.
    pub token: u64,
}

/// A batch of items to work on, one item's progress, or a page of results.
#[derive(Serialize, Deserialize)]
pub struct ItemBatch {
    #[serde(rename = "chapters")]
    pub checkpoints: Vec<ItemCheckpoint>,
    /// The shard's next batch.
    pub next: Option<Hash>,
}

impl ItemBatch {
    pub fn of(checkpoints: Vec<ItemCheckpoint>) -> Self {
        Self { checkpoints, next: None }
    }
}
