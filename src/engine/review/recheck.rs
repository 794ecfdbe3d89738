//! What running the checks again on saved evidence may do to an item.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::engine::{
    Escalation, EvidenceRef, Finding, ItemState, LessonId, Reason, Status, StoredValue,
};

/// The record of a recheck of one item.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Recheck {
    /// Whether the item is under new criteria from here on.
    pub new_criteria: bool,
    pub findings: Vec<Finding>,
    /// What extracting again gave.
    pub seen: Vec<EvidenceRef>,
    pub outcome: Rechecked,
    /// The lessons that it was read by.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lessons: Vec<LessonId>,
}

/// What a recheck does to the item.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rechecked {
    Passed(StoredValue),
    Failed {
        escalation: Escalation,
        false_success: bool,
    },
    /// The item stays as it was.
    Unchanged,
}

impl Recheck {
    pub(super) fn pieces(&self) -> Vec<&EvidenceRef> {
        let output =
            if let Rechecked::Passed(output) = &self.outcome { output.piece() } else { None };
        self.seen.iter().chain(output).collect()
    }
}

impl fmt::Display for Recheck {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let how = if self.new_criteria { "under changed criteria" } else { "on a recheck" };
        match &self.outcome {
            Rechecked::Passed(_) => write!(f, "VERIFIED {how}"),
            Rechecked::Failed { escalation, .. } => {
                write!(f, "NEEDS_HUMAN ({}) {how}", escalation.cause.reason)
            }
            Rechecked::Unchanged => write!(f, "left as it was {how}"),
        }
    }
}

impl ItemState {
    /// Whether only its checks keep it from being verified. A recheck cannot overrule a person's
    /// decision, a broken constraint or a write in doubt.
    pub fn is_open_to_recheck(&self) -> bool {
        use Reason::*;
        let failed_checks =
            [AttemptsExhausted, Unclear, HandedOver, Unproven, NotAProduct, Gone, NoProgress];
        let by_checks = self.reason().is_some_and(|reason| failed_checks.contains(&reason));
        let in_doubt = self.intent.is_some()
            || self.stages.iter().any(|result| result.wrote && result.gathered.is_none());
        // Its work was parked, and a recheck makes no branch.
        let parked = self.workspaces().iter().flat_map(|it| &it.history).any(|history| history.own);
        match self.status {
            Status::NeedsHuman => {
                by_checks && !in_doubt && !parked || self.reason() == Some(FailedRecheck)
            }
            status => status == Status::Verified,
        }
    }

    pub(super) fn allows_recheck(&self, recheck: &Recheck) -> bool {
        self.status != Status::Pending
            && (recheck.outcome == Rechecked::Unchanged || self.is_open_to_recheck())
    }

    pub(super) fn apply_recheck(&mut self, recheck: &Recheck) {
        self.reviewed.criteria += u32::from(recheck.new_criteria);
        self.reviewed.sealed |= self.last_write().is_some() || self.intent.is_some();
        if recheck.outcome != Rechecked::Unchanged {
            self.lessons = recheck.lessons.iter().copied().collect();
            self.deferral = None;
        }
        let old_output = self.output.clone().or(self.reviewed.withdrawn.clone());
        match &recheck.outcome {
            Rechecked::Passed(output) => {
                // Whoever found it right saw other values.
                if old_output.as_ref() != Some(output) {
                    self.reviewed.right = None;
                }
                self.set_result(Status::Verified, Some(output.clone()), None);
                self.reviewed.withdrawn = None;
            }
            Rechecked::Failed { escalation, false_success } => {
                self.set_result(Status::NeedsHuman, None, Some(escalation.clone()));
                self.reviewed.withdrawn = old_output;
                self.flags.false_success |= false_success;
                self.flags.escalated = true;
                self.flags.failed_attempt = true;
            }
            Rechecked::Unchanged => {}
        }
    }
}
