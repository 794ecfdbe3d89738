//! The counts behind the four rates.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{ItemState, Reason, Spend, Status};

/// What items that went to a person for one cause have in common.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Cause {
    pub reason: Reason,
    pub stage: Option<String>,
    pub label: String,
}

/// Counts over a run's finished items.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tally {
    pub verified: u64,
    pub needs_human: u64,
    pub accepted: u64,
    pub rejected: u64,
    /// Verified after a write of their own.
    pub written: u64,
    pub first_pass: u64,
    pub false_success: u64,
    pub escalated: u64,
    /// By every item, finished or not.
    pub spend: Spend,
    pub causes: BTreeMap<Cause, u64>,
}

impl Tally {
    pub fn finished(&self) -> u64 {
        self.verified + self.needs_human + self.accepted + self.rejected
    }

    pub fn replace(&mut self, old: &ItemState, new: &ItemState) {
        self.spend = self.spend + new.spend - old.spend;
        self.count(old, -1);
        self.count(new, 1);
    }

    fn count(&mut self, state: &ItemState, change: i64) {
        if state.status == Status::Pending {
            return;
        }
        let (verified, marks) = (state.status == Status::Verified, state.marks);
        for (counter, applies) in [
            (&mut self.verified, verified),
            (&mut self.needs_human, state.status == Status::NeedsHuman),
            (&mut self.accepted, state.status == Status::Accepted),
            (&mut self.rejected, state.status == Status::Rejected),
            (&mut self.written, verified && marks.wrote),
            (&mut self.first_pass, verified && !marks.failed_attempt),
            (&mut self.false_success, marks.false_success),
            (&mut self.escalated, marks.escalated),
        ] {
            *counter = counter.saturating_add_signed(change * i64::from(applies));
        }
        if let (Status::NeedsHuman, Some(escalation)) = (state.status, &state.escalation) {
            let counter = self.causes.entry(escalation.cause.clone()).or_default();
            *counter = counter.saturating_add_signed(change);
            self.causes.retain(|_, count| *count > 0);
        }
    }
}
