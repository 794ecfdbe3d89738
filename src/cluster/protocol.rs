//! What shards and workers say to each other. All of it goes into histories, so it is small, and
//! a change here must still read what an earlier release wrote. So must a change to a shard's
//! `Plan`, or to the ledger's `Folio` and `Posting`.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::engine::ItemNo;
use crate::engine::worker_change::Arrival;
use crate::hash::Hash;
use crate::scheduler::ActivityKind;
use crate::store::RunId;
use crate::time::Timestamp;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ShardName {
    #[serde(rename = "brief")]
    pub run_spec: Hash,
    pub number: u32,
}

impl ShardName {
    pub fn workflow_id(self, run: &RunId) -> String {
        format!("counterfoil/{run}/{:.12}/{}", self.run_spec, self.number)
    }
}

/// The queue that any worker takes an item's first step from.
pub fn steps_queue(task_queue: &str) -> String {
    format!("{task_queue}/steps")
}

/// A host and its port. No name that resolves is cut short.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct HostName(String);

impl HostName {
    pub fn new(name: &str) -> Self {
        Self(name.chars().take(260).collect())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct ShardRules {
    /// How many of a shard's items may be under way.
    pub window: usize,
    pub deadline: Option<Timestamp>,
    /// How many more writes must be proved, one at a time, before the rest begin.
    pub canaries: u64,
    pub stop_after: Option<u32>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BatchRef {
    /// The items, by the host that they go to first.
    pub lanes: Vec<(Option<HostName>, Vec<ItemNo>)>,
    pub next: Option<Hash>,
}

/// Where an item waits for its next step, with its session in memory.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StickyRoute {
    /// The queue of that worker alone.
    pub queue: String,
    pub number: u64,
}

/// Leave for one outside action.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    #[serde(rename = "brief")]
    pub run_spec: Hash,
    pub item: ItemNo,
    /// The bundle with the item's latest chapter.
    pub bundle: Hash,
    /// Without one, the item is taken up from its chapter.
    pub ticket: Option<u64>,
    pub arrival: Arrival,
    /// The host at which a place is kept for it.
    pub host: Option<HostName>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StepReport {
    /// The item's new chapter, if it has one.
    pub bundle: Option<Hash>,
    /// How many requests the step's host takes at once. None at all if it stayed down.
    pub places: Option<usize>,
    pub then: StepOutcome,
}

impl From<StepOutcome> for StepReport {
    fn from(then: StepOutcome) -> Self {
        Self { bundle: None, places: None, then }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StepOutcome {
    Finished(WriteOutcome),
    /// It stays pending, because its host is down.
    Postponed,
    Halted(HaltReason),
    /// There is no ticket if the worker is leaving.
    Next(Option<StickyRoute>, NextStep),
    /// The action is a long one, and needs another step of the same kind.
    GoingOn(StickyRoute),
    /// Nothing was written: the worker no longer has the item, has no room for it, or is leaving.
    Declined,
}

/// What came of a finished item's writes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WriteOutcome {
    None,
    Proved,
    Failed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NextStep {
    #[serde(rename = "leg")]
    pub kind: ActivityKind,
    pub host: Option<HostName>,
    pub after: Duration,
    /// Whether a write has its intent, and is not sent before this is granted.
    pub unsent: bool,
}

impl NextStep {
    pub fn new(kind: ActivityKind, host: Option<HostName>) -> Self {
        Self { kind, host, after: Duration::ZERO, unsent: false }
    }
}

/// Why going on is of no use.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HaltReason(pub String);

impl HaltReason {
    pub fn new(why: impl ToString) -> Self {
        Self(why.to_string().chars().take(1000).collect())
    }
}

/// Results to put on a numbered page.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Publication {
    pub shard: ShardName,
    pub page: u32,
    pub bundles: Vec<Hash>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StopRequest {
    /// Writes that are in flight are seen through.
    Asked,
    Now,
    Deadline,
    Halted(HaltReason),
}

/// How a shard ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ShardEnd {
    pub stop: Option<StopRequest>,
    pub down: Vec<HostName>,
}
