//! One item that a shard has begun, and what the loss of a worker means for it.

use serde::{Deserialize, Serialize};

use super::hosts::Waiting;
use crate::cluster::protocol::{HostName, NextStep, Step, StickyRoute};
use crate::engine::ItemNo;
use crate::engine::worker_change::Arrival;
use crate::hash::Hash;
use crate::scheduler::ActivityKind;
use crate::time::Timestamp;

/// After this many lost workers, an item may be what kills them.
const SUSPECT: u32 = 3;
const GUILTY: u32 = 6;

#[derive(Debug, Serialize, Deserialize)]
pub struct Job {
    pub item: ItemNo,
    /// Its latest chapter, if it has got anywhere since it was shipped.
    pub progress: Option<Hash>,
    batch: Hash,
    pub ticket: Option<StickyRoute>,
    #[serde(rename = "leg")]
    pub kind: ActivityKind,
    pub host: Option<HostName>,
    pub has_place: bool,
    pub not_before: Timestamp,
    pub activity: Activity,
    unsent: bool,
    arrival: Arrival,
    losses: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Activity {
    None,
    Scheduled,
    Cancelled,
}

impl Job {
    /// It comes with a place at its host.
    pub fn new(host: Option<HostName>, (item, batch): Waiting) -> Self {
        Self {
            item,
            progress: None,
            batch,
            ticket: None,
            kind: ActivityKind::Read,
            has_place: host.is_some(),
            host,
            not_before: Timestamp::default(),
            activity: Activity::None,
            unsent: false,
            arrival: Arrival::Usual,
            losses: 0,
        }
    }

    pub fn step(&self, run_spec: Hash) -> Step {
        Step {
            run_spec,
            item: self.item,
            bundle: self.progress.unwrap_or(self.batch),
            ticket: self.ticket.as_ref().map(|ticket| ticket.number),
            arrival: if self.losses >= GUILTY { Arrival::Crashed } else { self.arrival },
            host: self.host.clone(),
        }
    }

    pub fn is_busy(&self) -> bool {
        self.activity != Activity::None
    }

    pub fn is_suspect(&self) -> bool {
        self.losses >= SUSPECT
    }

    /// Whether a gentle stop lets it go on.
    pub fn is_writing(&self, now: Timestamp) -> bool {
        self.kind != ActivityKind::Read && self.not_before <= now
    }

    pub fn advance(&mut self, bundle: Hash) {
        (self.progress, self.arrival) = (Some(bundle), Arrival::Usual);
    }

    pub fn want(&mut self, ticket: Option<StickyRoute>, want: NextStep, now: Timestamp) {
        (self.kind, self.host, self.unsent) = (want.kind, want.host, want.unsent);
        (self.not_before, self.ticket) = (now.plus(want.after), ticket);
        if self.ticket.is_none() {
            self.hand_over();
        }
    }

    pub fn go_on(&mut self, ticket: StickyRoute) {
        (self.ticket, self.unsent) = (Some(ticket), false);
    }

    /// Its worker never began the step, and now never will.
    pub fn hand_over(&mut self) {
        if std::mem::take(&mut self.unsent) {
            self.arrival = Arrival::Unsent;
        }
        (self.ticket, self.kind) = (None, ActivityKind::Read);
    }

    /// Its worker began the step and went silent, so a write may have been sent.
    pub fn lose(&mut self) {
        (self.unsent, self.losses) = (false, self.losses + 1);
        self.hand_over();
    }
}
