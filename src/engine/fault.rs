//! What can go wrong in an attempt, and why an item goes to a person.

use serde::{Deserialize, Serialize};

use crate::expr::{EvalError, StageSet};

/// Why an item needs a person.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumMessage,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[serde(rename_all = "snake_case")]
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
}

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

    pub fn unclear(label: impl Into<String>, cause: EvalError) -> Self {
        Self::new(FaultKind::Halted(Reason::Unclear), label, cause.0)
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
        match self.kind {
            FaultKind::ActionError
            | FaultKind::InDoubt
            | FaultKind::NotSent
            | FaultKind::Refuted => None,
            FaultKind::Declined => Some(Reason::Conflict),
            FaultKind::Disproved(reason)
            | FaultKind::Permanent(reason)
            | FaultKind::Halted(reason)
            | FaultKind::Rule(reason) => Some(reason),
        }
    }

    /// Whether an optional stage may give way to a later one after this.
    pub fn allows_fallback(&self) -> bool {
        !matches!(self.kind, FaultKind::Rule(_) | FaultKind::Halted(Reason::Conflict))
            && !matches!(
                self.final_reason(),
                Some(
                    Reason::Constraint
                        | Reason::Blocked
                        | Reason::EffectUnknown
                        | Reason::Approval
                        | Reason::Budget
                )
            )
    }
}
