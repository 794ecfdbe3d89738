//! One item's checks, run again on its saved evidence.

use super::replay::Replayed;
use super::run_view::RunView;
use crate::engine::recheck::RecheckOutcome;
use crate::engine::{
    Blob, Escalation, ItemNo, ItemState, Reason, Recheck, Rechecked, ReviewDecision, Status,
};
use crate::error::{Error, StoreError};
use crate::lesson::Lesson;
use crate::memory;
use crate::task::Task;
use crate::value::Value;

/// What a recheck makes of an item.
#[derive(Default)]
pub struct ItemRecheck {
    pub outcome: Outcome,
    /// Whether anything about the item would change, if only its cause.
    pub is_changed: bool,
    result: Option<(Rechecked, Replayed)>,
    /// What hands it over although it now passes.
    found_wrong: Option<ReviewDecision>,
}

/// How an item's status and outputs come out.
#[derive(Default)]
pub enum Outcome {
    #[default]
    Same,
    /// Verified only now, with this output.
    Passed(Value),
    /// Still verified, with this other output.
    Altered(Value),
    /// Verified until now.
    Failed(String),
    /// A lesson reads it, and a stage that never ran is needed.
    NeedsLaterStages,
    /// It lacks evidence in another way.
    CannotSay,
}

impl ItemRecheck {
    /// The decisions to record, and their evidence.
    pub fn into_records(self, new_criteria: bool) -> (Vec<ReviewDecision>, Vec<Blob>) {
        let (outcome, findings, blobs, lessons) = match self.result {
            Some((outcome, it)) => (outcome, it.findings, it.blobs, it.lessons),
            None => (Rechecked::Unchanged, Vec::new(), Vec::new(), Vec::new()),
        };
        let seen = Blob::pieces(&blobs);
        let recheck = Recheck { new_criteria, findings, seen, outcome, lessons };
        let decisions = [ReviewDecision::Recheck(Box::new(recheck))].into_iter();
        (decisions.chain(self.found_wrong).collect(), blobs)
    }
}

impl RunView {
    /// `None` for an item that is not for a recheck to judge.
    pub(super) fn recheck_item(
        &self,
        task: &Task,
        lessons: &[Lesson],
        number: ItemNo,
        state: &ItemState,
    ) -> Result<Option<ItemRecheck>, Error> {
        if state.reviewed.is_outdated {
            return Ok(None);
        }
        let Some(replayed) = self.replay(task, lessons, number, state)? else { return Ok(None) };
        let verified = state.status == Status::Verified;
        let mut item = ItemRecheck::default();
        let rechecked = match &replayed.outcome {
            RecheckOutcome::Lacking(_) if !verified => {
                let is_taught = !replayed.lessons.is_empty();
                item.outcome =
                    if is_taught { Outcome::NeedsLaterStages } else { Outcome::CannotSay };
                Rechecked::Unchanged
            }
            RecheckOutcome::Passed(stored) => {
                let output = replayed.output.clone();
                item.is_changed = !verified || state.output.as_ref() != Some(stored);
                if !verified {
                    let memory = self.snapshot.memory(&self.run.task, &self.item(number)?.key)?;
                    let ending = self.ending(number, state)?;
                    item.found_wrong = memory::found_wrong(ending.attempt(self), &output, &memory);
                }
                item.outcome = match verified {
                    false if item.found_wrong.is_none() => Outcome::Passed(output),
                    true if item.is_changed => Outcome::Altered(output),
                    _ => Outcome::Same,
                };
                Rechecked::Passed(stored.clone())
            }
            RecheckOutcome::Failed(escalation) | RecheckOutcome::Lacking(escalation) => {
                let mut escalation = escalation.clone();
                if verified || state.reason() == Some(Reason::FailedRecheck) {
                    escalation.cause.reason = Reason::FailedRecheck;
                }
                if verified {
                    item.outcome = Outcome::Failed(escalation.detail.clone());
                }
                let check = |it: &Escalation| (it.cause.stage.clone(), it.cause.label.clone());
                item.is_changed = state.escalation.as_ref().map(check) != Some(check(&escalation));
                match item.is_changed {
                    true => Rechecked::Failed { escalation, false_success: replayed.false_success },
                    false => Rechecked::Unchanged,
                }
            }
        };
        item.result = Some((rechecked, replayed));
        Ok(Some(item))
    }

    fn replay(
        &self,
        task: &Task,
        lessons: &[Lesson],
        number: ItemNo,
        state: &ItemState,
    ) -> Result<Option<Replayed>, Error> {
        if !state.is_open_to_recheck() {
            return Ok(None);
        }
        let history = self.history(number)?;
        if history.broke_a_constraint && state.status != Status::Verified {
            return Ok(None);
        }
        match self.attempt(number, &history.last, lessons) {
            Err(Error::Store(StoreError::Damaged(what))) => {
                let detail = format!("Its proof is gone: {what}.");
                let lack = Escalation::new(Reason::Unproven, None, "damaged evidence", detail);
                Ok(Some(Replayed {
                    outcome: RecheckOutcome::Lacking(lack),
                    output: Value::Null,
                    findings: Vec::new(),
                    false_success: false,
                    blobs: Vec::new(),
                    lessons: Vec::new(),
                }))
            }
            attempt => Ok(Some(attempt?.replay(task, lessons)?)),
        }
    }
}
