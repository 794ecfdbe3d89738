//! Brings a task's later results into line with a decision about an earlier one. An older run has
//! such results too, if it was resumed or was carried over from.

use super::follow_up::change_run;
use super::run_view::RunView;
use crate::engine::recheck::RecheckOutcome;
use crate::engine::{
    Answer, Carried, Escalation, ItemNo, ItemState, Reason, ReviewDecision, Status, StoredValue,
    Verdict,
};
use crate::error::Error;
use crate::executor::{Reviewer, ScopeLoader};
use crate::memory;
use crate::store::{AnswerChange, RunHeader, Snapshot, Store};

/// An item of a later run, and what was decided about its key.
struct LaterItem<'a> {
    number: ItemNo,
    state: &'a ItemState,
    change: &'a AnswerChange,
    decided_in: &'a RunHeader,
    reviewer: &'a Reviewer,
}

/// `changes` are those of the items that were decided in `own`. Gives how many results of `run`
/// changed.
pub fn follow(
    store: &Store,
    own: &RunHeader,
    run: &RunHeader,
    changes: &[AnswerChange],
    reviewer: &Reviewer,
) -> Result<usize, Error> {
    let snapshot = store.snapshot()?;
    if !may_have_later_results(&snapshot, own, run)? {
        return Ok(0);
    }
    let mut later = Vec::new();
    for change in changes {
        let Some(number) = snapshot.find_item(run.number, &change.key)? else { continue };
        let state = snapshot.state(run.number, number)?;
        let is_later = run.number > own.number || state.observed_at >= change.observed_at;
        if is_later && state.status != Status::Pending {
            later.push((number, change));
        }
    }
    if later.is_empty() {
        return Ok(0);
    }
    let mut changed = 0;
    // An answer that is withdrawn may leave a verified result that was found wrong.
    for step in [RunView::withdrawal, RunView::loss_of_previous, RunView::finding_of_wrong] {
        changed += change_run(store, run, reviewer, |transaction| {
            let view = transaction.view;
            for &(number, change) in &later {
                let state = view.state(number)?;
                let item = LaterItem { number, state: &state, change, decided_in: own, reviewer };
                if let Some(decision) = step(view, item)?
                    && state.allows(&decision)
                {
                    transaction.add(number, state, [decision], &[])?;
                }
            }
            Ok(())
        })?;
    }
    Ok(changed)
}

fn may_have_later_results(
    snapshot: &Snapshot,
    own: &RunHeader,
    other: &RunHeader,
) -> Result<bool, Error> {
    if other.number == own.number {
        return Ok(false);
    }
    if other.number > own.number || own.is_or_continues(other.id.as_str()) {
        return Ok(true);
    }
    let last = snapshot.executions(other.number)?.pop();
    Ok(last.is_some_and(|last| last.ended.is_none_or(|ended| ended >= own.started)))
}

impl RunView {
    /// What later runs need to know of a decision that takes an item from `old` to `new`.
    pub(super) fn answer_change(
        &self,
        number: ItemNo,
        key: &str,
        old: &ItemState,
        new: &ItemState,
    ) -> Result<AnswerChange, Error> {
        let answer = old.reviewed.answers.last();
        let lost_answer = answer.filter(|_| answer != new.reviewed.answers.last()).cloned();
        let lost_output = old.output.clone().filter(|_| old.output != new.output);
        let previous = match (&lost_output, &new.output) {
            (None, _) => None,
            (Some(_), Some(output)) => Some(output.clone()),
            (Some(_), None) => self.previous_of(number)?,
        };
        let (key, observed_at) = (key.to_owned(), old.observed_at);
        Ok(AnswerChange { key, observed_at, lost_answer, lost_output, previous })
    }

    /// Takes back a carried answer that the decided item has lost.
    fn withdrawal(&self, item: LaterItem) -> Result<Option<ReviewDecision>, Error> {
        let last = item.state.reviewed.answers.last();
        let carried = last.filter(|it| it.run != self.run.id.as_str());
        let is_withdrawn = carried.is_some() && carried == item.change.lost_answer.as_ref();
        Ok(is_withdrawn.then_some(ReviewDecision::TakeBack))
    }

    /// Finds a result wrong if it passed only because its `previous` was the output that the
    /// decided item has lost.
    fn loss_of_previous(&self, item: LaterItem) -> Result<Option<ReviewDecision>, Error> {
        let LaterItem { number, state, change, decided_in, reviewer } = item;
        let AnswerChange { lost_output, previous, .. } = change;
        if !is_verified_and_unreviewed(state)
            || lost_output.is_none()
            || self.previous_of(number)? != *lost_output
        {
            return Ok(None);
        }
        let loader = ScopeLoader { saved: &self.snapshot, unsaved: &[] };
        let mut attempt = self.attempt(number, &self.history(number)?.last, &self.lessons)?;
        attempt.previous = Some(loader.previous(&self.task, previous.as_ref())?);
        let RecheckOutcome::Failed(failure) = attempt.replay(&self.task, &self.lessons)?.outcome
        else {
            return Ok(None);
        };
        let why = format!("it rested on a result of the run {} that was withdrawn", decided_in.id);
        let detail = format!("It was verified, but {why}. {}", failure.detail);
        let output = self.last_output(state)?.unwrap_or_default();
        let verdict = Verdict::wrong(&output, None, false);
        let answer = self.answer(verdict, self.situation(number, state), reviewer);
        let answer = Box::new(Answer { why: Some(why), is_derived: true, ..answer });
        let escalation = Escalation::new(Reason::FoundWrong, None, "withdrawn result", detail);
        Ok(Some(ReviewDecision::Carry { answer, carried: Carried::FoundWrong(escalation) }))
    }

    /// What the item's last attempt had as `previous`.
    fn previous_of(&self, number: ItemNo) -> Result<Option<StoredValue>, Error> {
        Ok(self.history(number)?.last.into_parts().0.previous)
    }

    fn finding_of_wrong(&self, item: LaterItem) -> Result<Option<ReviewDecision>, Error> {
        let LaterItem { number, state, change, .. } = item;
        if !is_verified_and_unreviewed(state) {
            return Ok(None);
        }
        let memory = self.snapshot.memory(&self.run.task, &change.key)?;
        if memory.answers().next().is_none() {
            return Ok(None);
        }
        let (ending, output) = (self.ending(number, state)?, self.last_output(state)?);
        Ok(memory::found_wrong(ending.attempt(self), &output.unwrap_or_default(), &memory))
    }
}

/// A result that a person or an answer key has found right stays as it is.
fn is_verified_and_unreviewed(state: &ItemState) -> bool {
    state.status == Status::Verified && state.reviewed.right.is_none()
}
