//! A task's verification table, with all that is wrong with it.

use serde::Serialize;

use super::gaps::{self, Gap};
use crate::task::Task;
use crate::task::assurance::{Control, Expectation, Risk, Stamp, TableReview, Tier};

/// The result of `audit`.
#[derive(Serialize)]
pub struct Audit<'a> {
    pub task: &'a str,
    pub goal: &'a str,
    pub tier: Option<Tier>,
    pub preserve: &'a [String],
    pub reviewed: Option<&'a TableReview>,
    /// What a review made now would record.
    pub stamp: &'a Stamp,
    pub behaviours: Vec<AuditRow<'a>>,
    pub faults: Vec<Gap>,
    pub passed: bool,
}

/// One behaviour in the table.
#[derive(Serialize)]
pub struct AuditRow<'a> {
    pub kind: Expectation,
    pub text: &'a str,
    pub worst: &'a str,
    #[serde(flatten)]
    pub risk: Risk,
    pub reviewed_by: Option<&'a str>,
    pub covers: Vec<&'a str>,
    pub rows: &'a [Control],
}

impl<'a> Audit<'a> {
    pub fn of(task: &'a Task) -> Self {
        let (table, faults) = (&task.assurance, gaps::find(task));
        let reviewer = table.review.as_ref().map(|review| review.by.as_str());
        let behaviours = table.behaviours.iter().map(|behaviour| AuditRow {
            kind: behaviour.kind,
            text: &behaviour.text,
            worst: &behaviour.worst,
            risk: behaviour.risk,
            reviewed_by: behaviour.reviewed_by.as_deref().or(reviewer),
            covers: behaviour.covers.iter().map(|capability| capability.name.as_str()).collect(),
            rows: &behaviour.rows,
        });
        Self {
            task: &task.name,
            goal: &task.goal,
            tier: table.tier,
            preserve: &table.preserve,
            reviewed: table.review.as_ref(),
            stamp: &table.stamp,
            behaviours: behaviours.collect(),
            passed: faults.is_empty(),
            faults,
        }
    }
}
