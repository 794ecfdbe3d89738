//! What a person may decide about an item, and how that changes it.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::write::Flight;
use super::{Escalation, Finding, Held, ItemState, Piece, Reason, Status};
use crate::expr::StageId;
use crate::spec::Task;

/// How many decisions in a row can be taken back.
const MOST_TAKEN_BACK: usize = 8;

/// A decision that a person made or asked for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ruling {
    Reopen,
    Approve,
    Accept {
        output: Option<Held>,
        /// The outputs that the person typed or picked.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        corrected: Vec<String>,
    },
    Reject,
    /// Whether a write with an unknown outcome was made.
    Settle {
        done: bool,
    },
    /// The item is part of the random sample.
    Draw {
        seed: u64,
    },
    /// Whether a verified item is right, by a person's eye or by an answer key.
    Answer {
        wrong: Option<Escalation>,
        from_key: bool,
    },
    /// The item stands again as it did before the last decision.
    TakeBack,
    /// About to take a write back. This is durable before that begins.
    Undo {
        stage: StageId,
        seen: Vec<Piece>,
        request: Piece,
        escalation: Escalation,
    },
    Undone {
        stage: StageId,
        seen: Vec<Piece>,
        escalation: Escalation,
    },
    NotUndone {
        stage: StageId,
        seen: Vec<Piece>,
        escalation: Escalation,
    },
}

/// What people have made of an item.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reviewed {
    /// The seed of the sample that it is part of.
    pub drawn: Option<u64>,
    /// Whether an answer key has it.
    pub keyed: bool,
    /// Whether its verified output was found right. Looking twice gives one answer.
    pub right: Option<bool>,
    /// The output that it had until it was rejected or found wrong.
    pub withdrawn: Option<Held>,
    /// Its sequence number just after the last ruling.
    ruled_at: u32,
    /// How it stood before each decision that can be taken back, the latest last.
    earlier: Vec<ItemState>,
}

impl Reviewed {
    /// Whether its answer counts towards `escaped`. One that a person picked out is no sample.
    pub fn is_measured(&self) -> bool {
        self.right.is_some() && (self.drawn.is_some() || self.keyed)
    }
}

impl Ruling {
    /// All the evidence that it names.
    pub(super) fn pieces(&self) -> Vec<&Piece> {
        match self {
            Self::Accept { output, .. } => output.iter().filter_map(Held::piece).collect(),
            Self::Undo { seen, request, .. } => seen.iter().chain([request]).collect(),
            Self::Undone { seen, .. } | Self::NotUndone { seen, .. } => seen.iter().collect(),
            Self::Reopen
            | Self::Approve
            | Self::Reject
            | Self::Settle { .. }
            | Self::Draw { .. }
            | Self::Answer { .. }
            | Self::TakeBack => Vec::new(),
        }
    }

    /// The name of its step in an item's timeline.
    pub fn step(&self) -> &'static str {
        match self {
            Self::Undo { .. } | Self::Undone { .. } | Self::NotUndone { .. } => "undo",
            _ => "review",
        }
    }

    pub fn findings(&self) -> &[Finding] {
        &[]
    }
}

impl fmt::Display for Ruling {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Reopen => "reopened",
            Self::Approve => "approved",
            Self::Accept { corrected, .. } if corrected.is_empty() => "ACCEPTED",
            Self::Accept { corrected, .. } => {
                return write!(f, "ACCEPTED, with {} corrected", corrected.join(" and "));
            }
            Self::Draw { .. } => "drawn for a spot-check",
            Self::Answer { wrong: None, from_key: false } => "found right",
            Self::Answer { wrong: None, from_key: true } => "agrees with the answer key",
            Self::Answer { wrong: Some(_), from_key: false } => "found wrong",
            Self::Answer { wrong: Some(escalation), .. } => &escalation.detail,
            Self::TakeBack => "took the last decision back",
            Self::Reject => "REJECTED",
            Self::Settle { done: true } => "settled as done",
            Self::Settle { done: false } => "settled as not done",
            Self::Undo { .. } => "intent to undo recorded",
            Self::Undone { escalation, .. } | Self::NotUndone { escalation, .. } => {
                &escalation.detail
            }
        })
    }
}

impl ItemState {
    /// Whether a person may rule so on the item as it stands.
    pub fn allows(&self, ruling: &Ruling) -> bool {
        let waiting = self
            .reason()
            .filter(|_| self.status == Status::NeedsHuman && self.undoing == Default::default());
        let unknown = waiting == Some(Reason::EffectUnknown);
        match ruling {
            // With no read-back, trying again could double the write. And the checks that let a
            // wrong value through would verify it again.
            Ruling::Reopen => {
                waiting
                    .is_some_and(|reason| !matches!(reason, Reason::NotUndone | Reason::FoundWrong))
                    && (!unknown || self.write.is_some())
            }
            Ruling::Approve => waiting == Some(Reason::Approval) && self.draft.is_some(),
            Ruling::Settle { .. } => unknown,
            Ruling::Accept { corrected, .. } if corrected.is_empty() => {
                matches!(self.status, Status::NeedsHuman | Status::Rejected)
            }
            Ruling::Accept { .. } => self.status != Status::Pending,
            Ruling::Draw { .. } => self.status == Status::Verified && self.reviewed.drawn.is_none(),
            Ruling::Answer { .. } => self.status == Status::Verified,
            Ruling::TakeBack => self.was_just_ruled() && !self.reviewed.earlier.is_empty(),
            Ruling::Reject => !matches!(self.status, Status::Pending | Status::Rejected),
            Ruling::Undo { stage, .. }
            | Ruling::Undone { stage, .. }
            | Ruling::NotUndone { stage, .. } => {
                self.made().iter().any(|made| made.stage == *stage)
            }
        }
    }

    /// Whether nothing has happened to it since a person's decision.
    pub fn was_just_ruled(&self) -> bool {
        self.seq > 0 && self.reviewed.ruled_at == self.seq
    }

    /// Whether it is in the sample, and waits for an answer.
    pub fn awaits_answer(&self) -> bool {
        self.status == Status::Verified
            && self.reviewed.drawn.is_some()
            && self.reviewed.right.is_none()
    }

    /// `seq` counts the ruling already.
    pub(super) fn rule(&mut self, task: &Task, ruling: &Ruling) {
        let mut earlier = std::mem::take(&mut self.reviewed.earlier);
        if self.reviewed.ruled_at + 1 != self.seq {
            earlier.clear();
        }
        match ruling {
            Ruling::TakeBack => {
                if let Some(state) = earlier.pop() {
                    *self = Self { seq: self.seq, ..state };
                }
            }
            _ if self.is_reversible(ruling) => earlier.push(self.clone()),
            _ => earlier.clear(),
        }
        earlier.drain(..earlier.len().saturating_sub(MOST_TAKEN_BACK));
        self.follow(task, ruling);
        (self.reviewed.earlier, self.reviewed.ruled_at) = (earlier, self.seq);
    }

    /// What has settled a write is in the ledger, where other runs may have acted on it.
    fn is_reversible(&self, ruling: &Ruling) -> bool {
        match ruling {
            Ruling::Reopen | Ruling::Approve | Ruling::Answer { .. } => true,
            Ruling::Accept { .. } | Ruling::Reject => {
                self.intent.is_none() && self.reason() != Some(Reason::EffectUnknown)
            }
            _ => false,
        }
    }

    /// To overrule a verified item is to find it wrong.
    fn overrule(&mut self, status: Status, output: Option<Held>, escalation: Option<Escalation>) {
        if self.status == Status::Verified {
            self.reviewed.right = Some(false);
        }
        let withdrawn = std::mem::replace(&mut self.output, output);
        self.reviewed.withdrawn = withdrawn.or(self.reviewed.withdrawn.take());
        (self.status, self.escalation) = (status, escalation);
    }

    fn follow(&mut self, task: &Task, ruling: &Ruling) {
        match ruling {
            Ruling::TakeBack => {}
            Ruling::Draw { seed } => self.reviewed.drawn = Some(*seed),
            Ruling::Answer { wrong, from_key } => {
                self.reviewed.keyed |= from_key;
                self.reviewed.right = Some(true);
                if wrong.is_some() {
                    self.overrule(Status::NeedsHuman, None, wrong.clone());
                    self.marks.escalated = true;
                }
            }
            Ruling::Reopen => {
                (self.reviewed.right, self.reviewed.withdrawn) = (None, None);
                // Asked for by a person, a write that was accepted and never showed is sent again.
                if let Some(write) =
                    self.write.as_mut().filter(|write| write.flight == Flight::Accepted)
                {
                    write.flight = Flight::Answered;
                }
                self.reopen(task);
                self.attempts += 1;
            }
            Ruling::Approve => {
                self.approved = self.draft.take();
                self.reopen(task);
            }
            Ruling::Settle { done } => {
                self.close_intent();
                if *done {
                    self.vouch();
                    self.set_pending();
                } else {
                    self.reopen(task);
                    self.attempts += 1;
                }
            }
            Ruling::Accept { output, .. } => self.overrule(Status::Accepted, output.clone(), None),
            Ruling::Reject => self.overrule(Status::Rejected, None, None),
            Ruling::Undo { stage, escalation, .. } => {
                self.undoing.open = Some(*stage);
                (self.status, self.output, self.escalation) =
                    (Status::NeedsHuman, None, Some(escalation.clone()));
            }
            Ruling::Undone { stage, escalation, .. } => {
                self.undoing.open = None;
                self.undoing.done.push(*stage);
                if self.intent.as_ref().is_some_and(|intent| intent.stage == *stage) {
                    self.close_intent();
                }
                (self.status, self.output, self.escalation) =
                    (Status::Rejected, None, Some(escalation.clone()));
            }
            Ruling::NotUndone { escalation, .. } => {
                (self.status, self.output, self.escalation) =
                    (Status::NeedsHuman, None, Some(escalation.clone()));
                self.marks.escalated = true;
            }
        }
    }
}
