//! What running the checks again on saved evidence may do to an item.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::engine::{Escalation, EvidenceRef, Finding, ItemState, Reason, Status, StoredValue};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Recheck {
    /// Whether the item is under new criteria from here on.
    pub new_criteria: bool,
    pub findings: Vec<Finding>,
    /// What extracting again gave.
    pub seen: Vec<EvidenceRef>,
    pub outcome: Rechecked,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rechecked {
    Passed(StoredValue),
    Failed {
        escalation: Escalation,
        false_success: bool,
    },
    /// It stands as it did.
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
    /// Whether its checks alone stand between it and being verified. A person's decision, a broken
    /// constraint and a write in doubt are not for a recheck to set aside.
    pub fn is_open_to_recheck(&self) -> bool {
        use Reason::{
            AttemptsExhausted, FailedRecheck, Gone, HandedOver, NoProgress, NotAProduct, Unclear,
            Unproven,
        };
        let by_checks = matches!(
            self.reason(),
            Some(
                AttemptsExhausted
                    | Unclear
                    | HandedOver
                    | Unproven
                    | NotAProduct
                    | Gone
                    | NoProgress
            )
        );
        let in_doubt = self.intent.is_some()
            || self.stages.iter().any(|result| result.wrote && result.gathered.is_none());
        // Its work was parked, and a recheck makes no branch.
        let parked = self
            .workspaces()
            .iter()
            .any(|it| it.history.as_ref().is_some_and(|history| history.own));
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

    pub(super) fn rechecked(&mut self, recheck: &Recheck) {
        self.reviewed.criteria += u32::from(recheck.new_criteria);
        self.reviewed.sealed |= self.last_write().is_some() || self.intent.is_some();
        let had = self.output.clone().or(self.reviewed.withdrawn.clone());
        match &recheck.outcome {
            Rechecked::Passed(output) => {
                // Whoever found it right saw other values.
                self.reviewed.right.take_if(|_| had.as_ref() != Some(output));
                (self.status, self.output, self.escalation) =
                    (Status::Verified, Some(output.clone()), None);
                self.reviewed.withdrawn = None;
            }
            Rechecked::Failed { escalation, false_success } => {
                (self.status, self.output, self.escalation) =
                    (Status::NeedsHuman, None, Some(escalation.clone()));
                self.reviewed.withdrawn = had;
                self.marks.false_success |= false_success;
                (self.marks.escalated, self.marks.failed_attempt) = (true, true);
            }
            Rechecked::Unchanged => {}
        }
    }
}
