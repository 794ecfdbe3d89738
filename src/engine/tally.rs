//! The counts behind the four rates.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{ItemState, Reason, Status, Usage};
use crate::hash::Hash;

/// What items that went to a person for one cause have in common.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Cause {
    pub reason: Reason,
    pub stage: Option<String>,
    pub label: String,
}

/// A short name for a cause, the same in every run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct CauseId(pub u64);

impl CauseId {
    pub fn of(parts: &impl Serialize) -> Self {
        let Hash(hash) = Hash::of(&serde_json::to_vec(parts).unwrap_or_default());
        Self(hash.iter().take(6).fold(0, |id, byte| id << 8 | u64::from(*byte)))
    }
}

impl Cause {
    pub fn id(&self) -> CauseId {
        CauseId::of(self)
    }
}

impl fmt::Display for CauseId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:012x}", self.0)
    }
}

impl FromStr for CauseId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        u64::from_str_radix(text, 16)
            .map(Self)
            .map_err(|_| format!("`{text}` is not the ID of a cause"))
    }
}

impl From<CauseId> for String {
    fn from(id: CauseId) -> Self {
        id.to_string()
    }
}

impl TryFrom<String> for CauseId {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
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
        let (verified, marks) = (state.status == Status::Verified, state.marks);
        let reviewed = &state.reviewed;
        let (measured, wrong) = (reviewed.is_measured(), reviewed.right == Some(false));
        for (counter, applies) in [
            (&mut self.verified, verified),
            (&mut self.needs_human, state.status == Status::NeedsHuman),
            (&mut self.accepted, state.status == Status::Accepted),
            (&mut self.rejected, state.status == Status::Rejected),
            (&mut self.written, verified && marks.wrote),
            (&mut self.first_pass, verified && !marks.failed_attempt),
            (&mut self.false_success, marks.false_success),
            (&mut self.escalated, marks.escalated),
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
