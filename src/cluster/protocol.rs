//! The inputs and results of workflows and activities. All of it goes into histories, so it is
//! small, and a change here must still read what an earlier release wrote. So must a change to
//! `ShardState`, `LedgerState` or `LedgerCommand`.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::engine::ItemNo;
use crate::engine::worker_change::Arrival;
use crate::hash::Hash;
use crate::scheduler::ActivityKind;
use crate::store::RunId;
use crate::time::Timestamp;

/// Names one shard of one submission.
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

/// The task queue that any worker takes an item's first step from.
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

/// The limits that a shard enforces.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct ShardRules {
    /// How many of a shard's items may be under way.
    pub window: usize,
    pub deadline: Option<Timestamp>,
    /// How many more writes must be proved, one at a time, before the rest begin.
    pub canaries: u64,
    pub stop_after: Option<u32>,
}

/// What a shard needs to know of an `ItemBatch`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BatchRef {
    /// The items, by the host that they go to first.
    pub lanes: Vec<(Option<HostName>, Vec<ItemNo>)>,
    /// The shard's next batch.
    pub next: Option<Hash>,
}

/// Where an item waits for its next step, with its session in memory.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StickyRoute {
    /// The task queue that only this worker polls.
    pub queue: String,
    pub number: u64,
}

/// An activity's input: the permit for one external action of one item.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    #[serde(rename = "brief")]
    pub run_spec: Hash,
    pub item: ItemNo,
    /// The batch that holds the item's latest checkpoint.
    #[serde(rename = "bundle")]
    pub batch: Hash,
    /// The number of its [`StickyRoute`]. Without one, the item is loaded from its checkpoint.
    #[serde(rename = "ticket")]
    pub route: Option<u64>,
    pub arrival: Arrival,
    /// The host at which the shard has reserved a slot for it.
    pub host: Option<HostName>,
}

/// An activity's result.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StepReport {
    /// The batch that holds the item's new checkpoint, if it has one.
    #[serde(rename = "bundle")]
    pub batch: Option<Hash>,
    /// How many requests the step's host takes at once. Zero if it stayed down.
    #[serde(rename = "places")]
    pub host_slots: Option<usize>,
    pub then: StepOutcome,
}

impl From<StepOutcome> for StepReport {
    fn from(then: StepOutcome) -> Self {
        Self { batch: None, host_slots: None, then }
    }
}

/// What the shard is to do with an item after a step.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StepOutcome {
    Finished(WriteOutcome),
    /// It stays pending, because its host is down.
    Postponed,
    Halted(HaltReason),
    /// There is no route if the worker is shutting down.
    Next(Option<StickyRoute>, NextStep),
    /// The action is a long one, and needs another step of the same kind.
    GoingOn(StickyRoute),
    /// The worker no longer has the item, is full, or is shutting down.
    Declined,
}

/// How a finished item's writes ended.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WriteOutcome {
    None,
    Proved,
    Failed,
}

/// The activity that an item needs next.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NextStep {
    #[serde(rename = "leg")]
    pub kind: ActivityKind,
    pub host: Option<HostName>,
    pub after: Duration,
}

impl NextStep {
    pub fn new(kind: ActivityKind, host: Option<HostName>) -> Self {
        Self { kind, host, after: Duration::ZERO }
    }
}

/// Why a shard cannot go on.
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
    #[serde(rename = "bundles")]
    pub batches: Vec<Hash>,
}

/// Why and how a shard is to stop.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StopRequest {
    /// Writes that are in flight are completed.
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
    /// How many pages of results it published. Only a shard that came to its own end knows.
    #[serde(default)]
    pub pages: Option<u32>,
    #[serde(default)]
    pub was_reset: bool,
}
