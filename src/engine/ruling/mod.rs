//! What a person may decide about an item, and how that changes it.

mod mishap;
mod recheck;
mod reviewed;

use std::fmt;

use serde::{Deserialize, Serialize};

pub use self::mishap::Mishap;
pub use self::recheck::{Recheck, Rechecked};
pub use self::reviewed::Reviewed;
use super::write::Flight;
use super::{Escalation, Finding, Held, ItemState, Piece, Reason, Status};
use crate::expr::StageId;
use crate::spec::Task;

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
    Recheck(Box<Recheck>),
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
        /// Whether every send of the undo is known to be over.
        #[serde(default)]
        settled: bool,
    },
}

impl Ruling {
    /// All the evidence that it names.
    pub(super) fn pieces(&self) -> Vec<&Piece> {
        match self {
            Self::Accept { output, .. } => output.iter().filter_map(Held::piece).collect(),
            Self::Recheck(recheck) => recheck.pieces(),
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
            Self::Recheck(_) => "recheck",
            _ => "review",
        }
    }

    pub fn findings(&self) -> &[Finding] {
        if let Self::Recheck(recheck) = self { &recheck.findings } else { &[] }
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
            Self::Recheck(recheck) => return recheck.fmt(f),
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
            Ruling::Reopen | Ruling::Approve | Ruling::Settle { .. } if self.reviewed.sealed => {
                false
            }
            Ruling::Recheck(recheck) => self.allows_recheck(recheck),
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

    fn follow(&mut self, task: &Task, ruling: &Ruling) {
        match ruling {
            Ruling::TakeBack => {}
            Ruling::Recheck(recheck) => self.rechecked(recheck),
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
                self.undoing.settled = false;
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
            Ruling::NotUndone { escalation, settled, .. } => {
                self.undoing.settled |= *settled;
                (self.status, self.output, self.escalation) =
                    (Status::NeedsHuman, None, Some(escalation.clone()));
                self.marks.escalated = true;
            }
        }
    }
}
