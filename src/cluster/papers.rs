//! What a cluster keeps on the shelf, beside evidence. Histories hold only the hashes of these.

use serde::{Deserialize, Serialize};

use super::protocol::{HostName, Rules};
use crate::engine::ledger::Change;
use crate::engine::{Hash, Held, ItemState, Record};
use crate::runner::outpost::Terms;
use crate::spec::Definition;
use crate::store::{Item, ItemNo, LedgerKey, RunHeader};

/// Raised when a worker of the last release could misread a newer starter's papers.
pub const FORMAT: u32 = 2;

/// What workers are told of a run. Its hash names the shipment.
#[derive(Serialize, Deserialize)]
pub struct Brief {
    pub format: u32,
    /// Makes each shipment's name its own.
    pub nonce: u64,
    pub header: RunHeader,
    pub definition: Definition,
    pub terms: Terms,
    pub rules: Rules,
}

/// All that there is to know of one item so far.
#[derive(Clone, Serialize, Deserialize)]
pub struct Chapter {
    pub brief: Hash,
    pub number: ItemNo,
    pub item: Item,
    /// The host that it goes to first.
    pub host: Option<HostName>,
    pub previous: Option<Held>,
    pub journal: Vec<Record>,
    pub state: ItemState,
    /// What the ledger is to be told, once this chapter is in a history.
    pub owed: Vec<Owed>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Owed {
    pub key: LedgerKey,
    pub change: Change,
    /// The ledger makes a change once, however often it is told.
    pub token: u64,
}

/// A batch of items to work on, one item's progress, or a page of results.
#[derive(Serialize, Deserialize)]
pub struct Bundle {
    pub chapters: Vec<Chapter>,
    /// The shard's next batch.
    pub next: Option<Hash>,
}

impl Bundle {
    pub fn of(chapters: Vec<Chapter>) -> Self {
        Self { chapters, next: None }
    }
}
