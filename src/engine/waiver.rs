//! What people have put in the place of an item's own checks and values.

use serde::{Deserialize, Serialize};

use super::{Answer, Escalation, Facts, FailedCheck, ItemState, LessonId, TaggedValue};
use crate::expr::{Location, Scope, StageId, StageSet};
use crate::task::{Check, CheckId, Task};

/// Lets an item past a check or a rule, for as long as that reads the same values.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Waiver {
    pub check: CheckId,
    /// What the check is `about` if this is a lesson, and otherwise all that it read.
    pub facts: Facts,
    pub lesson: Option<LessonId>,
}

/// A person's own value, in the place of a cell or of a field of a result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Replacement {
    pub location: Location,
    pub value: TaggedValue,
}

/// A person's changes to the values that a drafted write is made from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Amendment {
    pub stage: StageId,
    pub values: Vec<Replacement>,
}

/// A hand-over that an earlier acceptance covers. It is put off until the later stages have shown
/// whether their checks pass, and the item can no longer be verified.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Deferral {
    /// `None` for a rule on the inputs.
    pub stage: Option<StageId>,
    pub escalation: Escalation,
    pub answer: Answer,
    /// The checks and rules that the answer covers.
    pub checks: Vec<CheckId>,
    pub values: Vec<Replacement>,
}

impl Waiver {
    fn covers(&self, task: &Task, id: &CheckId, check: &Check, scope: &Scope) -> bool {
        self.check == *id && {
            let FailedCheck { read, about } = FailedCheck::of(task, check, scope);
            Some(&self.facts) == if self.lesson.is_some() { about.as_ref() } else { Some(&read) }
        }
    }
}

impl ItemState {
    pub fn has_waiver(&self, task: &Task, id: &CheckId, check: &Check, scope: &Scope) -> bool {
        self.waivers.iter().any(|waiver| waiver.covers(task, id, check, scope))
    }

    /// Whether a check that has not passed is let go.
    pub(super) fn waives(&self, task: &Task, id: &CheckId, check: &Check, scope: &Scope) -> bool {
        self.has_waiver(task, id, check, scope)
            || self.deferral.as_ref().is_some_and(|deferral| deferral.checks.contains(id))
    }

    /// A sentence for each lesson that lets the item past a check.
    pub(super) fn lesson_notes(&self, task: &Task, scope: &Scope) -> Vec<String> {
        let taught = self.waivers.iter().filter_map(|waiver| {
            let lesson = waiver.lesson?;
            let (id, check) = task.checks().find(|(id, _)| *id == waiver.check)?;
            let passes = check.test.test(scope, &mut StageSet::new()) == Ok(!id.is_rule());
            (!passes && waiver.covers(task, &id, check, scope))
                .then(|| format!("The lesson {lesson} settles {}.", check.name))
        });
        taught.collect()
    }

    /// The values that stand in for those of its row and its evidence.
    pub fn replacements(&self) -> impl Iterator<Item = &Replacement> {
        let amended = self.amendments.iter().filter(|it| it.stage <= self.stages.len());
        let deferred = self.deferral.iter().flat_map(|deferral| &deferral.values);
        amended.flat_map(|amendment| &amendment.values).chain(deferred)
    }
}
