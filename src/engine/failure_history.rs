//! The ways in which an item has failed, read from its journal.

use std::collections::BTreeSet;

use serde::Serialize;

use super::review::{Carried, Rechecked, ReviewDecision};
use super::{
    Cause, CauseId, Decision, Event, Fault, ItemState, ReadBackEvent, ReadBackResult, Reason,
    Record,
};
use crate::expr::StageId;

/// A kind of failure. The most serious comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum FailureKind {
    /// Verified, and then found wrong.
    Escape,
    #[strum(to_string = "false success")]
    FalseSuccess,
    Escalation,
}

/// One way in which an item has failed.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct FailureRecord {
    pub kind: FailureKind,
    /// Why an escalation went to a person.
    pub reason: Option<Reason>,
    pub stage: Option<String>,
    pub cause: String,
}

impl ItemState {
    /// Whether it may have a [`FailureRecord`].
    pub fn may_have_failure_record(&self) -> bool {
        self.flags.false_success || self.flags.escalated || self.reviewed.right == Some(false)
    }
}

impl FailureRecord {
    /// The same number for all items with the same failures, and `None` for one with none.
    pub fn digest(journal: &[Record], state: &ItemState, stages: &[String]) -> Option<u64> {
        let all = Self::all_of(journal, state, stages);
        (!all.is_empty()).then(|| CauseId::of(&all).0)
    }

    /// Each once. Waiting for approval is no failure. `stages` are the names of the task's.
    pub fn all_of(journal: &[Record], state: &ItemState, stages: &[String]) -> BTreeSet<Self> {
        let mut found = BTreeSet::new();
        if !state.may_have_failure_record() {
            return found;
        }
        let mut wrong_in = "rejected".to_owned();
        let mut add = |kind, reason, stage, cause| {
            found.insert(Self { kind, reason, stage, cause });
        };
        let mut escalated =
            |it: Cause| add(FailureKind::Escalation, Some(it.reason), it.stage, it.label);
        for Record { event, .. } in journal {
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
                Event::Review(ReviewDecision::Carry {
                    carried: Carried::FoundWrong(it), ..
                }) => escalated(it.cause.clone()),
                _ => {}
            }
        }
        if state.flags.false_success {
            let (stage, cause) = first_refutation(journal, stages);
            add(FailureKind::FalseSuccess, None, stage, cause);
        }
        if state.reviewed.right == Some(false) {
            add(FailureKind::Escape, None, None, wrong_in);
        }
        found
    }
}

/// The stage and check that first showed a claim to be false, with no fallback after it.
fn first_refutation(journal: &[Record], stages: &[String]) -> (Option<String>, String) {
    let name = |stage: Option<StageId>| stages.get(stage?).cloned();
    let among = |stage, faults: &[Fault]| {
        faults.iter().find(|fault| fault.refutes()).map(|fault| (name(stage), fault.label.clone()))
    };
    let mut written = None;
    for (index, Record { event, .. }) in journal.iter().enumerate() {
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
            journal[index..].iter().find(|later| matches!(later.event, Event::Decision(_)));
        let fell_back = decision
            .is_some_and(|it| matches!(it.event, Event::Decision(Decision::FallBack { .. })));
        if !fell_back && let Some(refutation) = refutation {
            return refutation;
        }
    }
    // A write that was accepted and never showed has no record of its own to say so.
    (name(written), "applied".to_owned())
}
