//! What a cluster keeps in the blob store, beside evidence. Histories hold only the hashes of these.

use serde::{Deserialize, Serialize};

use super::protocol::{HostName, ShardRules};
use crate::engine::ledger::LedgerUpdate;
use crate::engine::{ItemMemory, ItemNo, ItemState, Record};
use crate::executor::RunSettings;
use crate::hash::Hash;
use crate::lesson::Lesson;
use crate::store::{Item, LedgerKey, RunHeader};
use crate::task::Definition;

/// Raised when a worker of the last release could misread a newer starter's payloads.
pub const FORMAT: u32 = 2;

/// Describes a run to workers. Its hash names the submission.
#[derive(Serialize, Deserialize)]
pub struct RunSpec {
    pub format: u32,
    /// Gives each submission a different hash.
    pub nonce: u64,
    pub header: RunHeader,
    pub definition: Definition,
    #[serde(rename = "terms")]
    pub settings: RunSettings,
    pub rules: ShardRules,
    #[serde(default)]
    pub lessons: Vec<Lesson>,
}

/// All that a worker needs to go on with one item.
#[derive(Clone, Serialize, Deserialize)]
pub struct ItemCheckpoint {
    #[serde(rename = "brief")]
    pub run_spec: Hash,
    pub number: ItemNo,
    pub item: Item,
    /// The host that it goes to first.
    pub host: Option<HostName>,
    #[serde(default)]
    pub memory: ItemMemory,
    pub journal: Vec<Record>,
    pub state: ItemState,
    /// What a worker of format 1 had yet to send to the ledger.
    #[serde(rename = "owed")]
    pub pending_updates: Vec<PendingLedgerUpdate>,
}

/// A change that has yet to reach the ledger.
#[derive(Clone, Serialize, Deserialize)]
pub struct PendingLedgerUpdate {
    pub key: LedgerKey,
    pub change: LedgerUpdate,
    /// An idempotency key: the ledger applies the change once, however often it is sent.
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
