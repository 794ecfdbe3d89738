//! What can go wrong in an attempt, and why an item goes to a person.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumMessage, EnumString, IntoStaticStr, VariantArray};

use crate::expr::{EvalError, StageSet};
use crate::hash::Hash;
use crate::value::json::TooDeep;

/// Why an item needs a person.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[derive(Display, EnumMessage, EnumString, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
#[non_exhaustive]
pub enum Reason {
    /// Every allowed attempt failed, or another could bring nothing new.
    AttemptsExhausted,
    /// A check could not be evaluated, or the evidence allows more than one answer.
    Unclear,
    /// Going on would have broken a constraint.
    Constraint,
    /// The page or record no longer exists.
    Gone,
    /// robots.txt, a login or a bot check stands in the way.
    Blocked,
    /// The page is not that of one product.
    NotAProduct,
    /// One of the task's `escalation.when` rules was true.
    HandedOver,
    /// A write that must not be repeated may or may not have happened.
    EffectUnknown,
    /// Nothing failed, but no check of the required rung passed.
    Unproven,
    /// Cookies or a page were lost in a crash, and only a write could bring them back.
    SessionLost,
    /// The runner crashed three times with this item alone.
    Crashed,
    /// A drafted write waits to be approved.
    Approval,
    /// A write is in place, but changed something else or failed a check.
    SideEffect,
    /// The record or the idempotency key is no longer as the write expects.
    Conflict,
    /// Its writes were taken back.
    Undone,
    /// A write could not be taken back.
    NotUndone,
    /// It was verified, and a person or an answer key then found it wrong.
    FoundWrong,
    /// It was verified, and no longer passes on its saved evidence.
    FailedRecheck,
    /// An agent failed twice in the same way, on the same evidence.
    NoProgress,
    /// The item has used up its budget.
    Budget,
    /// Its row of the input may be no item, and was not worked on.
    DoubtfulRow,
    /// What a read waited for did not come about in time.
    TimedOut,
    /// Its row, journal or evidence was lost to damage in the store.
    Damaged,
}

/// What a fault means for the action: whether it had its effect, and whether a retry can help.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FaultKind {
    /// The action failed, and may have had its effect.
    ActionError,
    /// The action failed, and its effect may still be on its way.
    InDoubt,
    /// The action failed before anything left this process.
    NotSent,
    /// A check failed, or there was nothing to extract.
    Refuted,
    /// The same, for a reason that a retry will not change.
    Disproved(Reason),
    /// The action failed for good, after it was sent.
    Permanent(Reason),
    /// A write's precondition failed, which promises that it did nothing.
    Declined,
    /// The action was not begun, or a check has no answer.
    Halted(Reason),
    /// An `escalation.when` rule was true or unclear.
    Rule(Reason),
}

/// One thing that went wrong in an attempt.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fault {
    pub kind: FaultKind,
    /// A few words that are the same for faults of one cause, such as `HTTP 503`.
    pub label: String,
    pub detail: String,
    /// The stages whose results it was found in.
    #[serde(default, skip_serializing_if = "StageSet::is_empty")]
    pub sources: StageSet,
}

impl Fault {
    pub fn new(kind: FaultKind, label: impl Into<String>, detail: impl Into<String>) -> Self {
        Self { kind, label: label.into(), detail: detail.into(), sources: StageSet::new() }
    }

    pub fn halted(reason: Reason, label: impl Into<String>, detail: impl Into<String>) -> Self {
        Self::new(FaultKind::Halted(reason), label, detail)
    }

    pub fn unclear(label: impl Into<String>, cause: EvalError) -> Self {
        Self::halted(Reason::Unclear, label, cause.0)
    }

    pub fn found_in(self, sources: StageSet) -> Self {
        Self { sources, ..self }
    }

    /// Whether it shows that a claim of success was false.
    pub fn refutes(&self) -> bool {
        matches!(self.kind, FaultKind::Refuted | FaultKind::Disproved(_))
    }

    /// Whether a write with this fault is known not to have happened.
    pub fn nothing_was_sent(&self) -> bool {
        matches!(self.kind, FaultKind::NotSent | FaultKind::Halted(_))
    }

    /// The reason to go to a person at once, if this is such a fault.
    pub fn final_reason(&self) -> Option<Reason> {
        use FaultKind::*;
        match self.kind {
            ActionError | InDoubt | NotSent | Refuted => None,
            Declined => Some(Reason::Conflict),
            Disproved(reason) | Permanent(reason) | Halted(reason) | Rule(reason) => Some(reason),
        }
    }

    /// Whether an optional stage may give way to a later one after this.
    pub fn allows_fallback(&self) -> bool {
        use Reason::{Approval, Blocked, Budget, Constraint, EffectUnknown};
        let reason = self.final_reason();
        !matches!(self.kind, FaultKind::Rule(_) | FaultKind::Halted(Reason::Conflict))
            && !matches!(reason, Some(Constraint | Blocked | EffectUnknown | Approval | Budget))
    }
}

impl From<TooDeep> for Fault {
    fn from(error: TooDeep) -> Self {
        Self::new(FaultKind::Permanent(Reason::Constraint), "JSON too deep", error.to_string())
    }
}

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
        let id = u64::from_str_radix(text, 16);
        id.map(Self).map_err(|_| format!("`{text}` is not the ID of a cause"))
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
