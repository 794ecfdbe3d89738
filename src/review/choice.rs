//! What a person can choose to do with an item, and when.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use strum::VariantArray;

use crate::engine::{Amendment, ItemState, Reason, ReviewDecision, Status};

/// What a person chooses to do with an item.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Choice {
    Accept,
    /// Accept, with these outputs as a person typed them.
    Correct(IndexMap<String, String>),
    Reject,
    Approve,
    /// Approve, with these in place of the values that the draft is made from.
    Amend(IndexMap<String, String>),
    /// Let the write go ahead, past the rule that handed the item over.
    Overrule,
    Retry,
    Settle {
        done: bool,
    },
    TakeBack,
    Right,
    Wrong,
}

/// A [`Choice`] without its values.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, VariantArray)]
#[serde(rename_all = "snake_case")]
pub enum ChoiceKind {
    Accept,
    Correct,
    Reject,
    Approve,
    Amend,
    Overrule,
    Retry,
    Settle,
    TakeBack,
    Right,
    Wrong,
}

impl Choice {
    pub fn kind(&self) -> ChoiceKind {
        match self {
            Self::Accept => ChoiceKind::Accept,
            Self::Correct(_) => ChoiceKind::Correct,
            Self::Reject => ChoiceKind::Reject,
            Self::Approve => ChoiceKind::Approve,
            Self::Amend(_) => ChoiceKind::Amend,
            Self::Overrule => ChoiceKind::Overrule,
            Self::Retry => ChoiceKind::Retry,
            Self::Settle { .. } => ChoiceKind::Settle,
            Self::TakeBack => ChoiceKind::TakeBack,
            Self::Right => ChoiceKind::Right,
            Self::Wrong => ChoiceKind::Wrong,
        }
    }

    /// Whether "all" includes items with this reason. A draft that is tried again is only shown
    /// again, and nobody means to retry a row of totals, or to accept a value known to be wrong.
    pub(super) fn suits(&self, reason: Reason) -> bool {
        match self {
            Self::Retry => !matches!(reason, Reason::Approval | Reason::DoubtfulRow),
            Self::Accept => reason != Reason::FoundWrong,
            _ => true,
        }
    }

    /// Whether it replaces an earlier decision on the item.
    pub(super) fn overrules(&self, state: &ItemState) -> bool {
        *self != Self::TakeBack
            && matches!(state.status, Status::Accepted | Status::Rejected)
            && state.was_just_decided()
    }
}

impl ChoiceKind {
    /// The kinds that an item allows now.
    pub(super) fn all_open(state: &ItemState) -> Vec<Self> {
        Self::VARIANTS.iter().copied().filter(|kind| kind.is_open(state)).collect()
    }

    pub(super) fn is_open(self, state: &ItemState) -> bool {
        let accept = |corrected| ReviewDecision::Accept { output: None, corrected };
        state.allows(&match self {
            Self::Accept => accept(Vec::new()),
            Self::Correct => accept(vec![String::new()]),
            Self::Reject => ReviewDecision::Reject,
            Self::Approve => ReviewDecision::Approve,
            Self::Amend => ReviewDecision::Amend(Amendment { stage: 0, values: Vec::new() }),
            Self::Overrule => ReviewDecision::Overrule(Vec::new()),
            Self::Retry => ReviewDecision::Reopen,
            Self::Settle => ReviewDecision::Settle { done: true },
            Self::TakeBack => ReviewDecision::TakeBack,
            Self::Right | Self::Wrong => ReviewDecision::Answer { wrong: None, from_key: false },
        })
    }

    /// Why it is not open.
    pub(super) fn requirement(self, state: &ItemState) -> &'static str {
        match (self, state.reason()) {
            (Self::Accept | Self::Correct, _) if state.reviewed.is_outdated => {
                "the task of the inputs no longer gives its row, so reject it or use `run --from`"
            }
            (Self::Accept, _) => {
                "only an item that needs a person, or was rejected, can be accepted"
            }
            (Self::Correct, _) => "only a finished item can be corrected",
            (Self::Reject, _) => "that decision does not apply to it",
            (Self::Approve | Self::Amend | Self::Overrule | Self::Settle | Self::Retry, _)
                if state.reviewed.sealed =>
            {
                match state.reason() {
                    Some(Reason::Damaged) => "what it needs to go on was lost to damage",
                    _ => "it was rechecked after it began to write, so it cannot go on",
                }
            }
            (Self::Approve | Self::Amend, Some(Reason::HandedOver)) => {
                "it has no draft yet; overrule the rule to let its write go ahead"
            }
            (Self::Amend, _) => "only a stage's draft that was never sent can be amended",
            (Self::Overrule, _) => "only a rule that has handed an item over can be overruled",
            (Self::Approve, _) => "only a draft that waits for approval can be approved",
            (Self::Settle, _) => "only a write with an unknown outcome can be settled",
            (Self::Retry, Some(Reason::EffectUnknown)) => {
                "trying again could double its write, so settle it first"
            }
            (Self::Retry, Some(Reason::FoundWrong)) => {
                "the same checks would pass it again, so correct or reject it"
            }
            (Self::Retry, _) => {
                "only an item that needs a person, and was not undone, can be tried again"
            }
            (Self::TakeBack, _) => {
                "it has no decision to take back: one stands once it has settled a write, or more has happened to the item"
            }
            (Self::Right | Self::Wrong, _) => "only a verified item can be found right or wrong",
        }
    }
}
