//! One item that a shard has begun, and what the loss of a worker means for it.

use serde::{Deserialize, Serialize};

use super::hosts::{HostQueues, Waiting};
use crate::cluster::protocol::{HostName, NextStep, Step, StickyRoute};
use crate::engine::ItemNo;
use crate::engine::worker_change::Arrival;
use crate::hash::Hash;
use crate::scheduler::ActivityKind;
use crate::time::Timestamp;

/// After this many lost workers, an item may be what kills them. Such items run one at a time.
const SUSPECT_LOSSES: u32 = 3;
/// After this many, it goes to a person.
const MAX_LOSSES: u32 = 6;

/// An item in progress, and the activity that it needs next.
#[derive(Debug, Serialize, Deserialize)]
pub struct Job {
    pub item: ItemNo,
    /// Its latest checkpoint, if it has made progress since it was uploaded.
    pub progress: Option<Hash>,
    batch: Hash,
    #[serde(rename = "ticket")]
    pub route: Option<StickyRoute>,
    #[serde(rename = "leg")]
    pub kind: ActivityKind,
    pub host: Option<HostName>,
    #[serde(rename = "has_place")]
    pub has_host_slot: bool,
    pub not_before: Timestamp,
    pub activity: Activity,
    losses: u32,
}

/// The state of a job's current activity.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Activity {
    None,
    Scheduled,
    Cancelled,
}

impl Job {
    /// A slot at its host is already reserved for it.
    pub fn new(host: Option<HostName>, (item, batch): Waiting) -> Self {
        Self {
            item,
            progress: None,
            batch,
            route: None,
            kind: ActivityKind::Read,
            has_host_slot: host.is_some(),
            host,
            not_before: Timestamp::default(),
            activity: Activity::None,
            losses: 0,
        }
    }

    pub fn step(&self, run_spec: Hash) -> Step {
        Step {
            run_spec,
            item: self.item,
            batch: self.progress.unwrap_or(self.batch),
            route: self.route.as_ref().map(|route| route.number),
            arrival: if self.losses >= MAX_LOSSES { Arrival::Crashed } else { Arrival::Usual },
            host: self.host.clone(),
        }
    }

    pub fn is_busy(&self) -> bool {
        self.activity != Activity::None
    }

    pub fn is_suspect(&self) -> bool {
        self.losses >= SUSPECT_LOSSES
    }

    /// Whether a gentle stop lets it go on.
    pub fn is_writing(&self, now: Timestamp) -> bool {
        self.kind != ActivityKind::Read && self.not_before <= now
    }

    pub fn release_host_slot(&mut self, hosts: &mut HostQueues, host_slots: Option<usize>) {
        if self.has_host_slot
            && let Some(host) = &self.host
        {
            hosts.release_slot(host, host_slots);
            self.has_host_slot = false;
        }
    }

    pub fn set_next(&mut self, route: Option<StickyRoute>, next: NextStep, now: Timestamp) {
        self.kind = next.kind;
        self.host = next.host;
        self.not_before = now.plus(next.after);
        self.route = route;
        if self.route.is_none() {
            self.reassign();
        }
    }

    /// Any worker may take the item. The ledger tells that one whether a write was sent.
    pub fn reassign(&mut self) {
        self.route = None;
        self.kind = ActivityKind::Read;
    }

    /// Its worker began the step and went silent.
    pub fn lose(&mut self) {
        self.losses += 1;
        self.reassign();
    }
}
