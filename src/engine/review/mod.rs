//! What a person may decide about an item, and how that changes it.

mod recheck;
pub(super) mod reviewed;

use std::fmt;

use serde::{Deserialize, Serialize};

pub use self::recheck::{Recheck, Rechecked};
pub use self::reviewed::ReviewState;
use super::write::SendState;
use super::{
    Amendment, Answer, Escalation, EvidenceRef, Finding, ItemState, Reason, Status, StoredValue,
    Waiver,
};
use crate::expr::StageId;
use crate::task::Task;

/// A decision that a person made or asked for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReviewDecision {
    Reopen,
    /// The item starts again at this stage, even if that has finished.
    ReopenFrom(StageId),
    Approve,
    /// A draft is approved, with other values.
    Amend(Amendment),
    /// The rules that handed the item over do not stop it while they read the same values.
    Overrule(Vec<Waiver>),
    /// An answer from an earlier run holds for this one.
    Carry {
        answer: Box<Answer>,
        carried: Carried,
    },
    Accept {
        output: Option<StoredValue>,
        /// The outputs that the person typed or picked.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        corrected: Vec<String>,
    },
    Reject,
    /// Whether a write with an unknown outcome was made.
    Settle {
        done: bool,
    },
    /// Another run's write was made, and this item's own is still to be looked at.
    SettleEarlier,
    /// The item is part of the random sample.
    Draw {
        seed: u64,
    },
    /// Whether a verified item is right, according to a person or an answer key.
    Answer {
        wrong: Option<Escalation>,
        from_key: bool,
    },
    /// The item goes back to its state before the last decision.
    TakeBack,
    Recheck(Box<Recheck>),
    /// The task of the inputs no longer gives its row.
    Outdated,
    /// That task gives its row again.
    GivenAgain,
    /// A repair of the store could not save all of the item.
    Damaged {
        escalation: Escalation,
        may_retry: bool,
    },
    /// About to take a write back. This is durable before that begins.
    Undo {
        stage: StageId,
        seen: Vec<EvidenceRef>,
        request: EvidenceRef,
        escalation: Escalation,
    },
    Undone {
        stage: StageId,
        seen: Vec<EvidenceRef>,
        escalation: Escalation,
    },
    NotUndone {
        stage: StageId,
        seen: Vec<EvidenceRef>,
        escalation: Escalation,
        /// Whether every send of the undo is known to be over.
        #[serde(default)]
        settled: bool,
    },
}

/// What an earlier answer makes of an item.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Carried {
    Accepted(StoredValue),
    Rejected { detail: String },
    FoundWrong(Escalation),
}

impl ReviewDecision {
    /// All the evidence that it names.
    pub(super) fn pieces(&self) -> Vec<&EvidenceRef> {
        match self {
            Self::Accept { output, .. } => output.iter().filter_map(StoredValue::piece).collect(),
            Self::Carry { carried: Carried::Accepted(output), .. } => {
                output.piece().into_iter().collect()
            }
            Self::Recheck(recheck) => recheck.pieces(),
            Self::Undo { seen, request, .. } => seen.iter().chain([request]).collect(),
            Self::Undone { seen, .. } | Self::NotUndone { seen, .. } => seen.iter().collect(),
            Self::Reopen
            | Self::ReopenFrom(_)
            | Self::Approve
            | Self::Amend(_)
            | Self::Overrule(_)
            | Self::Carry { .. }
            | Self::Reject
            | Self::Settle { .. }
            | Self::SettleEarlier
            | Self::Draw { .. }
            | Self::Answer { .. }
            | Self::Outdated
            | Self::GivenAgain
            | Self::Damaged { .. }
            | Self::TakeBack => Vec::new(),
        }
    }

    /// Whether a person asks for another attempt.
    pub fn is_retry(&self) -> bool {
        matches!(self, Self::Reopen | Self::ReopenFrom(_))
    }

    /// The name of its step in an item's timeline.
    pub fn step(&self) -> &'static str {
        match self {
            Self::Undo { .. } | Self::Undone { .. } | Self::NotUndone { .. } => "undo",
            Self::Recheck(_) => "recheck",
            Self::Damaged { .. } => "repair",
            _ => "review",
        }
    }

    pub fn findings(&self) -> &[Finding] {
        if let Self::Recheck(recheck) = self { &recheck.findings } else { &[] }
    }
}

impl fmt::Display for ReviewDecision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Reopen => "reopened",
            Self::ReopenFrom(_) => "reopened at an earlier stage",
            Self::Approve => "approved",
            Self::Amend(Amendment { values, .. }) => {
                let values = values
                    .iter()
                    .map(|it| format!("{} {}", it.location.path.join("."), it.value.0.excerpt()));
                return write!(f, "approved, with {}", values.collect::<Vec<_>>().join(", "));
            }
            Self::Overrule(waivers) => {
                let rules: Vec<_> = waivers.iter().map(|waiver| waiver.check.name()).collect();
                return write!(f, "overruled {}", rules.join(" and "));
            }
            Self::Carry { answer, carried } => {
                let status = match carried {
                    Carried::Accepted(_) => Status::Accepted,
                    Carried::Rejected { .. } => Status::Rejected,
                    Carried::FoundWrong(_) => Status::NeedsHuman,
                };
                return write!(f, "{status}, because {answer}");
            }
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
            Self::Outdated => "its row is no longer given",
            Self::GivenAgain => "its row is given again",
            Self::Reject => "REJECTED",
            Self::Settle { done: true } => "settled as done",
            Self::SettleEarlier => "settled an earlier run's write as done",
            Self::Settle { done: false } => "settled as not done",
            Self::Undo { .. } => "intent to undo recorded",
            Self::Undone { escalation, .. }
            | Self::NotUndone { escalation, .. }
            | Self::Damaged { escalation, .. } => &escalation.detail,
        })
    }
}

impl ItemState {
    /// Whether a person may make this decision about the item as it is now.
    pub fn allows(&self, decision: &ReviewDecision) -> bool {
        let is_waiting = self.status == Status::NeedsHuman && self.undoing == Default::default();
        let waiting = if is_waiting { self.reason() } else { None };
        let unknown = waiting == Some(Reason::EffectUnknown);
        match decision {
            ReviewDecision::Reopen
            | ReviewDecision::ReopenFrom(_)
            | ReviewDecision::Approve
            | ReviewDecision::Amend(_)
            | ReviewDecision::Overrule(_)
            | ReviewDecision::Settle { .. }
            | ReviewDecision::SettleEarlier
                if self.reviewed.sealed =>
            {
                false
            }
            ReviewDecision::Accept { .. } | ReviewDecision::Carry { .. }
                if self.reviewed.is_outdated =>
            {
                false
            }
            ReviewDecision::Recheck(recheck) => self.allows_recheck(recheck),
            // With no read-back, trying again could double the write. And the checks that let a
            // wrong value through would verify it again.
            ReviewDecision::Reopen => {
                !matches!(waiting, None | Some(Reason::NotUndone | Reason::FoundWrong))
                    && (!unknown || self.write.is_some())
            }
            ReviewDecision::ReopenFrom(_) if self.status == Status::Pending => {
                self.was_just_decided()
            }
            ReviewDecision::ReopenFrom(_) => self.allows(&ReviewDecision::Reopen),
            ReviewDecision::Approve => waiting == Some(Reason::Approval) && self.draft.is_some(),
            ReviewDecision::Amend(_) => {
                self.allows(&ReviewDecision::Approve)
                    && self.tool_call().is_none()
                    && self.intent.is_none()
            }
            ReviewDecision::Overrule(_) => {
                waiting == Some(Reason::HandedOver) && self.awaited_review_request().is_none()
            }
            ReviewDecision::Carry { carried: Carried::FoundWrong(_), .. } => {
                self.status == Status::Verified
            }
            ReviewDecision::Carry { .. } => {
                (self.status == Status::Verified || is_waiting) && self.may_carry() && !unknown
            }
            ReviewDecision::Settle { .. } | ReviewDecision::SettleEarlier => {
                unknown
                    || self.before_dismissal().is_some()
                    || self.tool_call().is_some_and(|call| call.state.before_dismissal().is_some())
            }
            ReviewDecision::Outdated => !self.reviewed.is_outdated,
            ReviewDecision::GivenAgain => self.reviewed.is_outdated,
            ReviewDecision::Damaged { .. } => true,
            ReviewDecision::Accept { corrected, .. } if corrected.is_empty() => {
                matches!(self.status, Status::NeedsHuman | Status::Rejected)
            }
            ReviewDecision::Accept { .. } => self.status != Status::Pending,
            ReviewDecision::Draw { .. } => {
                self.status == Status::Verified && self.reviewed.drawn.is_none()
            }
            ReviewDecision::Answer { .. } => self.status == Status::Verified,
            ReviewDecision::TakeBack => {
                self.was_just_decided() && !self.reviewed.earlier.is_empty()
            }
            ReviewDecision::Reject => !matches!(self.status, Status::Pending | Status::Rejected),
            ReviewDecision::Undo { stage, .. }
            | ReviewDecision::Undone { stage, .. }
            | ReviewDecision::NotUndone { stage, .. } => {
                self.undo_targets().iter().any(|target| target.stage == *stage)
            }
        }
    }

    /// Whether an earlier answer can stand for this one. It cannot say what a write or an agent did.
    pub fn may_carry(&self) -> bool {
        let is_vouched = self.flags.vouched;
        !self.flags.wrote && !is_vouched && self.intent.is_none() && self.agent_state.is_none()
    }

    fn apply_carried(&mut self, answer: &Answer, carried: &Carried) {
        self.reviewed.withdrawn = self.output.take().or(self.reviewed.withdrawn.take());
        self.reviewed.answers.push(answer.clone());
        self.flags.escalated = matches!(carried, Carried::FoundWrong(_));
        match carried.clone() {
            Carried::Accepted(output) => self.set_result(Status::Accepted, Some(output), None),
            Carried::Rejected { detail } => {
                self.set_result(Status::Rejected, None, None);
                self.reviewed.detail = Some(detail);
            }
            Carried::FoundWrong(it) => self.set_result(Status::NeedsHuman, None, Some(it)),
        }
    }

    fn apply_review_effect(&mut self, task: &Task, decision: &ReviewDecision) {
        match decision {
            ReviewDecision::TakeBack => {}
            ReviewDecision::Recheck(recheck) => self.apply_recheck(recheck),
            ReviewDecision::Draw { seed } => self.reviewed.drawn = Some(*seed),
            ReviewDecision::Answer { wrong, from_key } => {
                self.reviewed.keyed |= from_key;
                self.reviewed.right = Some(true);
                if wrong.is_some() {
                    self.overrule(Status::NeedsHuman, None, wrong.clone());
                    self.flags.escalated = true;
                }
            }
            ReviewDecision::Reopen => {
                self.reviewed.right = None;
                self.reviewed.withdrawn = None;
                // Asked for by a person, a write that was accepted and never showed is sent again.
                if let Some(write) = self.write.as_mut().filter(|write| write.is_accepted()) {
                    write.send_state = SendState::Answered;
                }
                self.keep_unsuspected_answers(task, self.earliest_retry_stage());
                self.restart(task);
                self.attempts += 1;
            }
            ReviewDecision::ReopenFrom(stage) => {
                self.reviewed.right = None;
                self.reviewed.withdrawn = None;
                self.attempts += u32::from(self.status != Status::Pending);
                self.apply_going_back(*stage);
                self.discard_answers(|answered| answered >= *stage);
                self.go_on();
            }
            ReviewDecision::Approve => {
                self.approved = self.draft.take();
                self.reopen(task);
            }
            ReviewDecision::Amend(amendment) => {
                self.amendments.push(amendment.clone());
                self.approved = self.draft.take();
                self.reopen(task);
            }
            ReviewDecision::Overrule(waivers) => {
                self.waivers.extend_from_slice(waivers);
                self.reopen(task);
            }
            ReviewDecision::Carry { answer, carried } => self.apply_carried(answer, carried),
            ReviewDecision::Settle { done } => {
                self.close_intent();
                if *done {
                    self.vouch();
                    self.set_pending();
                } else {
                    self.reopen(task);
                    self.attempts += 1;
                }
            }
            ReviewDecision::SettleEarlier => {
                self.close_intent();
                self.reopen(task);
            }
            ReviewDecision::Accept { output, .. } => {
                self.overrule(Status::Accepted, output.clone(), None)
            }
            ReviewDecision::Reject => self.overrule(Status::Rejected, None, None),
            ReviewDecision::Outdated => self.apply_outdated(),
            ReviewDecision::GivenAgain => self.reviewed.is_outdated = false,
            ReviewDecision::Damaged { escalation, may_retry } => {
                self.reviewed.withdrawn = self.output.take().or(self.reviewed.withdrawn.take());
                if *may_retry {
                    self.apply_going_back(0);
                    self.kept_answers.clear();
                }
                self.reviewed.sealed |= !may_retry;
                self.set_result(Status::NeedsHuman, None, Some(escalation.clone()));
            }
            ReviewDecision::Undo { stage, escalation, .. } => {
                self.undoing.open = Some(*stage);
                self.undoing.settled = false;
                self.set_result(Status::NeedsHuman, None, Some(escalation.clone()));
            }
            ReviewDecision::Undone { stage, escalation, .. } => {
                self.undoing.open = None;
                self.undoing.done.push(*stage);
                if self.intent.as_ref().is_some_and(|intent| intent.stage == *stage) {
                    self.close_intent();
                }
                self.set_result(Status::Rejected, None, Some(escalation.clone()));
            }
            ReviewDecision::NotUndone { escalation, settled, .. } => {
                self.undoing.settled |= *settled;
                self.set_result(Status::NeedsHuman, None, Some(escalation.clone()));
                self.flags.escalated = true;
            }
        }
    }
}
