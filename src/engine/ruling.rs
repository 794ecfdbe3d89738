//! What a person may decide about an item, and how that changes it.

use std::fmt;

use serde::{Deserialize, Serialize};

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
    },
    Reject,
    /// Whether a write with an unknown outcome was made.
    Settle {
        done: bool,
    },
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
pub struct Reviewed {}

impl Ruling {
    /// All the evidence that it names.
    pub(super) fn pieces(&self) -> Vec<&Piece> {
        match self {
            Self::Accept { output } => output.iter().filter_map(Held::piece).collect(),
            Self::Undo { seen, request, .. } => seen.iter().chain([request]).collect(),
            Self::Undone { seen, .. } | Self::NotUndone { seen, .. } => seen.iter().collect(),
            Self::Reopen | Self::Approve | Self::Reject | Self::Settle { .. } => Vec::new(),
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
            Self::Accept { .. } => "ACCEPTED",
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
            // With no read-back, trying again could double the write.
            Ruling::Reopen => {
                waiting.is_some_and(|reason| reason != Reason::NotUndone)
                    && (!unknown || self.write.is_some())
            }
            Ruling::Approve => waiting == Some(Reason::Approval) && self.draft.is_some(),
            Ruling::Settle { .. } => unknown,
            Ruling::Accept { .. } => matches!(self.status, Status::NeedsHuman | Status::Rejected),
            Ruling::Reject => !matches!(self.status, Status::Pending | Status::Rejected),
            Ruling::Undo { stage, .. }
            | Ruling::Undone { stage, .. }
            | Ruling::NotUndone { stage, .. } => {
                self.made().iter().any(|made| made.stage == *stage)
            }
        }
    }

    pub(super) fn rule(&mut self, task: &Task, ruling: &Ruling) {
        match ruling {
            Ruling::Reopen => {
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
            Ruling::Accept { output } => {
                (self.status, self.output, self.escalation) =
                    (Status::Accepted, output.clone(), None)
            }
            Ruling::Reject => {
                (self.status, self.output, self.escalation) = (Status::Rejected, None, None)
            }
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
