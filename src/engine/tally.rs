//! The counts behind the four rates.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Cause, ItemState, Status, Usage};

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
    /// Verified on the evidence of the run that this one goes on from.
    pub carried: u64,
    pub first_pass: u64,
    pub false_success: u64,
    pub escalated: u64,
    /// In the random sample.
    pub drawn: u64,
    /// In the sample, and waiting for an answer.
    pub unanswered: u64,
    /// Found right or wrong, in the sample or by an answer key.
    pub measured: u64,
    /// Of those, the wrong ones.
    pub escaped: u64,
    /// Of those measured, the ones outside the sample.
    pub keyed: u64,
    /// Found wrong by a person who picked them out.
    pub wrong_by_hand: u64,
    /// By every item, finished or not.
    pub spend: Usage,
    /// How often an item's status or output has changed. It does not follow from the states.
    pub revision: u64,
    pub causes: BTreeMap<Cause, u64>,
    /// By earlier run: the items that did not send a `once` write, because that run had made it.
    pub reused: BTreeMap<String, u64>,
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
        let verified = state.status == Status::Verified;
        let reviewed = &state.reviewed;
        let measured = reviewed.is_measured();
        let wrong = reviewed.right == Some(false);
        for (counter, applies) in [
            (&mut self.verified, verified),
            (&mut self.needs_human, state.status == Status::NeedsHuman),
            (&mut self.accepted, state.status == Status::Accepted),
            (&mut self.rejected, state.status == Status::Rejected),
            (&mut self.written, verified && state.flags.wrote),
            (&mut self.carried, verified && state.carried_from.is_some()),
            (&mut self.first_pass, verified && !state.flags.failed_attempt),
            (&mut self.false_success, state.flags.false_success),
            (&mut self.escalated, state.flags.escalated),
            (&mut self.drawn, reviewed.drawn.is_some()),
            (&mut self.unanswered, state.awaits_answer()),
            (&mut self.measured, measured),
            (&mut self.escaped, measured && wrong),
            (&mut self.keyed, measured && reviewed.drawn.is_none()),
            (&mut self.wrong_by_hand, wrong && !measured),
        ] {
            *counter = counter.saturating_add_signed(change * i64::from(applies));
        }
        if let Some(cause) = state.waiting_cause() {
            add_to(&mut self.causes, cause, change);
        }
        for run in &state.reused_from {
            add_to(&mut self.reused, run, change);
        }
    }
}

/// A count that comes to zero is removed.
fn add_to<K: Clone + Ord>(counts: &mut BTreeMap<K, u64>, key: &K, change: i64) {
    let count = counts.entry(key.clone()).or_default();
    *count = count.saturating_add_signed(change);
    if *count == 0 {
        counts.remove(key);
    }
}
