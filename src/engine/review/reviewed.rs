//! What people have decided about an item, and taking their decisions back.

use serde::{Deserialize, Serialize};

use super::ReviewDecision;
use crate::engine::state::is_default;
use crate::engine::{Answer, Escalation, ItemState, Reason, Status, StoredValue};
use crate::task::{Effect, Task};

/// How many decisions in a row can be taken back.
const MAX_TAKEN_BACK: usize = 8;

pub(in crate::engine) fn outdated_row() -> Escalation {
    let detail = "The task of the inputs no longer gives this row. Any write that it made stays. \
        Reject it, or use `run --from`. If the row is given again, `retry`.";
    Escalation::new(Reason::Constraint, None, "outdated row", detail.to_owned())
}

/// What reviews, samples and rechecks have added to an item's state.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ReviewState {
    /// The seed of the sample that it is part of.
    pub drawn: Option<u64>,
    /// Whether an answer key has it.
    pub keyed: bool,
    /// Whether its verified output was found right. Two answers count as one.
    pub right: Option<bool>,
    /// The output that it had until it was rejected or found wrong.
    pub withdrawn: Option<StoredValue>,
    /// How many times its criteria have changed.
    pub criteria: u32,
    /// Whether it cannot go on: a recheck came after its writes, or damage took what it needs.
    pub sealed: bool,
    /// The answers that were given in this run or carried to it, the latest last.
    #[serde(skip_serializing_if = "is_default")]
    pub answers: Vec<Answer>,
    /// Why an earlier answer rejects it.
    #[serde(skip_serializing_if = "is_default")]
    pub detail: Option<String>,
    /// Whether the task of the inputs no longer gives its row. Meanwhile it can have no result.
    #[serde(skip_serializing_if = "is_default")]
    pub is_outdated: bool,
    /// Its sequence number just after the last decision.
    #[serde(rename = "ruled_at")]
    decided_at: u32,
    /// Its state before each decision that can be taken back, the latest last.
    pub(super) earlier: Vec<ItemState>,
    /// Its state before a person said that its `once` write was not made.
    #[serde(skip_serializing_if = "is_default")]
    dismissed: Option<Box<ItemState>>,
}

impl ReviewState {
    /// Whether its answer counts towards `escaped`. One that a person picked out is no sample.
    pub fn is_measured(&self) -> bool {
        self.right.is_some() && (self.drawn.is_some() || self.keyed)
    }
}

impl ItemState {
    /// Whether nothing has happened to it since a person's decision.
    pub fn was_just_decided(&self) -> bool {
        self.seq > 0 && self.reviewed.decided_at == self.seq
    }

    /// The item as it was with its `once` write in doubt, while that can still be settled anew.
    pub fn before_dismissal(&self) -> Option<&Self> {
        self.reviewed.dismissed.as_deref().filter(|_| self.was_just_decided())
    }

    /// Whether it is in the sample, and waits for an answer.
    pub fn awaits_answer(&self) -> bool {
        self.status == Status::Verified
            && self.reviewed.drawn.is_some()
            && self.reviewed.right.is_none()
    }

    /// The answer is a part of the decision before it, and is taken back with that.
    pub(in crate::engine) fn apply_answer(&mut self, answer: &Answer) {
        self.reviewed.answers.push(answer.clone());
        self.reviewed.decided_at = self.seq;
    }

    /// For a decision that went to an agent's tool call. It cannot be taken back.
    pub(in crate::engine) fn note_call_review(&mut self) {
        self.reviewed.earlier = Vec::new();
        self.reviewed.decided_at = self.seq;
    }

    /// `seq` counts the decision already.
    pub(in crate::engine) fn apply_item_review(&mut self, task: &Task, decision: &ReviewDecision) {
        if let (Some(state), ReviewDecision::Settle { .. } | ReviewDecision::SettleEarlier) =
            (self.reviewed.dismissed.take(), decision)
            && self.status == Status::Pending
        {
            *self = Self { seq: self.seq, ..*state };
        }
        let is_once =
            task.stages.get(self.stages.len()).is_some_and(|it| it.effect == Some(Effect::Once));
        let is_dismissal = is_once && *decision == ReviewDecision::Settle { done: false };
        let dismissed = is_dismissal.then(|| Box::new(self.clone()));
        let mut earlier = std::mem::take(&mut self.reviewed.earlier);
        if self.reviewed.decided_at + 1 != self.seq {
            earlier.clear();
        }
        match decision {
            ReviewDecision::TakeBack => {
                if let Some(state) = earlier.pop() {
                    *self = Self { seq: self.seq, ..state };
                }
            }
            _ if self.is_reversible(decision) => earlier.push(self.clone()),
            _ => earlier.clear(),
        }
        earlier.drain(..earlier.len().saturating_sub(MAX_TAKEN_BACK));
        self.apply_review_effect(task, decision);
        self.reviewed.earlier = earlier;
        self.reviewed.dismissed = dismissed;
        self.reviewed.decided_at = self.seq;
    }

    /// What has settled a write is in the ledger, where other runs may have acted on it.
    fn is_reversible(&self, decision: &ReviewDecision) -> bool {
        use ReviewDecision::{Accept, Amend, Answer, Approve, Carry, Overrule, Reject, Reopen};
        match decision {
            Reopen | Approve | Amend(_) | Overrule(_) | Carry { .. } | Answer { .. } => true,
            Accept { .. } | Reject => {
                self.intent.is_none() && self.reason() != Some(Reason::EffectUnknown)
            }
            _ => false,
        }
    }

    /// A question about a write that was sent stays open, and so does a finding of a wrong value.
    pub(super) fn apply_outdated(&mut self) {
        self.reviewed.is_outdated = true;
        let keeps_its_question = self.intent.is_some()
            || self.tool_call().is_some()
            || matches!(
                self.reason(),
                Some(
                    Reason::EffectUnknown
                        | Reason::NotUndone
                        | Reason::FoundWrong
                        | Reason::Damaged
                )
            );
        if self.status.has_output() || self.status == Status::NeedsHuman && !keeps_its_question {
            self.reviewed.withdrawn = self.output.take().or(self.reviewed.withdrawn.take());
            self.set_result(Status::NeedsHuman, None, Some(outdated_row()));
        }
    }

    /// To overrule a verified item is to find it wrong.
    pub(super) fn overrule(
        &mut self,
        status: Status,
        output: Option<StoredValue>,
        escalation: Option<Escalation>,
    ) {
        if self.status == Status::Verified {
            self.reviewed.right = Some(false);
        }
        self.reviewed.withdrawn = self.output.take().or(self.reviewed.withdrawn.take());
        self.set_result(status, output, escalation);
    }
}
