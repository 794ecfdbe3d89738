//! The ways in which an item has failed, read from its journal.

use std::collections::BTreeSet;
use std::fmt;

use serde::Serialize;

use super::review::{Rechecked, ReviewDecision};
use super::{
    Cause, CauseId, Decision, Event, Fault, ItemState, ReadBackEvent, ReadBackResult, Reason,
    Record,
};
use crate::expr::StageId;

/// The gravest comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureKind {
    /// Verified, and then found wrong.
    Escape,
    FalseSuccess,
    Escalation,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct FailureRecord {
    pub kind: FailureKind,
    /// Why an escalation went to a person.
    pub reason: Option<Reason>,
    pub stage: Option<String>,
    pub cause: String,
}

impl fmt::Display for FailureKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Escape => "escape",
            Self::FalseSuccess => "false success",
            Self::Escalation => "escalation",
        })
    }
}

impl ItemState {
    /// Whether it may have a mishap.
    pub fn is_troubled(&self) -> bool {
        self.marks.false_success || self.marks.escalated || self.reviewed.right == Some(false)
    }
}

impl FailureRecord {
    /// The same number for all items with the same mishaps, and `None` for one with none.
    pub fn digest(journal: &[Record], state: &ItemState, stages: &[String]) -> Option<u64> {
        let all = Self::all_of(journal, state, stages);
        (!all.is_empty()).then(|| CauseId::of(&all).0)
    }

    /// Each once. Waiting for approval is no failure. `stages` are the names of the task's.
    pub fn all_of(journal: &[Record], state: &ItemState, stages: &[String]) -> BTreeSet<Self> {
        let (mut found, mut wrong_in) = (BTreeSet::new(), "rejected".to_owned());
        let mut escalated = |Cause { reason, stage, label }: Cause| {
            found.insert(Self {
                kind: FailureKind::Escalation,
                reason: Some(reason),
                stage,
                cause: label,
            });
        };
        for Record { event, .. } in journal.iter().filter(|_| state.is_troubled()) {
            match event {
                Event::Decision(Decision::Escalate(it)) if it.cause.reason != Reason::Approval => {
                    escalated(it.cause.clone())
                }
                Event::Review(ReviewDecision::Recheck(it))
                    if let Rechecked::Failed { escalation, .. } = &it.outcome =>
                {
                    escalated(escalation.cause.clone())
                }
                Event::Review(ReviewDecision::Answer { wrong: Some(it), .. }) => {
                    wrong_in.clone_from(&it.cause.label)
                }
                Event::Review(ReviewDecision::Accept { corrected, .. })
                    if !corrected.is_empty() =>
                {
                    wrong_in = corrected.join(", ")
                }
                _ => {}
            }
        }
        if state.marks.false_success {
            let (stage, cause) = first_refutation(journal, stages);
            found.insert(Self { kind: FailureKind::FalseSuccess, reason: None, stage, cause });
        }
        if state.reviewed.right == Some(false) {
            found.insert(Self {
                kind: FailureKind::Escape,
                reason: None,
                stage: None,
                cause: wrong_in,
            });
        }
        found
    }
}

/// The stage and check that first showed a claim to be false, unless a later stage stood in.
fn first_refutation(journal: &[Record], stages: &[String]) -> (Option<String>, String) {
    let name = |stage: Option<StageId>| stages.get(stage?).cloned();
    let among = |stage, faults: &[Fault]| {
        faults.iter().find(|fault| fault.refutes()).map(|fault| (name(stage), fault.label.clone()))
    };
    let mut written = None;
    for (place, Record { event, .. }) in journal.iter().enumerate() {
        let refutation = match event {
            Event::Fault { stage, fault }
            | Event::ReadBack(ReadBackEvent {
                stage, reading: ReadBackResult::Wrong(fault), ..
            }) => among(Some(*stage), std::slice::from_ref(fault)),
            Event::Findings { stage, faults, .. } => among(*stage, faults),
            Event::Concluded { faults, .. } => among(None, faults),
            Event::Review(ReviewDecision::Recheck(it))
                if let Rechecked::Failed { escalation, false_success: true } = &it.outcome =>
            {
                Some((escalation.cause.stage.clone(), escalation.cause.label.clone()))
            }
            Event::ReadBack(ReadBackEvent { stage, .. }) | Event::Agent { stage, .. } => {
                written = Some(*stage);
                None
            }
            _ => None,
        };
        let decision =
            journal[place..].iter().find(|later| matches!(later.event, Event::Decision(_)));
        let stood_in = decision
            .is_some_and(|it| matches!(it.event, Event::Decision(Decision::FallBack { .. })));
        if let Some(refutation) = refutation.filter(|_| !stood_in) {
            return refutation;
        }
    }
    // A write that was accepted and never showed has no record of its own to say so.
    (name(written), "applied".to_owned())
}
