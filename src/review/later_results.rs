//! Brings a task's later results into line with a decision about an earlier one. An older run has
//! such results too, if it was resumed or was carried over from.

use super::run_view::RunView;
use super::transaction::ReviewTransaction;
use crate::engine::recheck::RecheckOutcome;
use crate::engine::{
    Answer, Carried, Escalation, ItemNo, ItemState, Reason, ReviewDecision, Status, StoredValue,
    Verdict,
};
use crate::error::Error;
use crate::executor::{Reviewer, ScopeLoader};
use crate::memory;
use crate::store::RunHeader;

/// The run that was decided in, as it was before the decision, and who decided.
struct Source<'a> {
    view: &'a RunView,
    reviewer: &'a Reviewer,
}

impl Source<'_> {
    /// The states of its item. `later` was opened after the decision.
    fn before_and_after(&self, later: &RunView, item: ItemNo) -> Result<[ItemState; 2], Error> {
        Ok([self.view.state(item)?, later.snapshot.state(self.view.run.number, item)?])
    }
}

/// `keys` are those of the items that were decided in `own`. Gives how many results changed.
pub fn follow(own: &RunView, keys: &[String], reviewer: &Reviewer) -> Result<usize, Error> {
    let (source, mut changed) = (Source { view: own, reviewer }, 0);
    for run in own.store.snapshot()?.runs()? {
        if !own.may_have_later_results(&run)? {
            continue;
        }
        // An answer that is withdrawn may leave a verified result that was found wrong.
        for step in [RunView::withdrawal, RunView::loss_of_previous, RunView::finding_of_wrong] {
            let view = RunView::open(&own.store, Some(&run.id))?;
            let mut transaction = ReviewTransaction::open(&view, reviewer)?;
            for key in keys {
                let Some(number) = view.snapshot.find_item(run.number, key)? else { continue };
                let state = view.state(number)?;
                if run.number < own.run.number
                    && state.observed_at < own.state(own.find(key)?)?.observed_at
                {
                    continue;
                }
                if let Some(decision) = step(&view, &source, key, number, &state)?
                    && state.allows(&decision)
                {
                    transaction.add(number, state, [decision], &[])?;
                }
            }
            if transaction.items.is_empty() {
                continue;
            }
            changed += transaction.items.len();
            if transaction.batch.commit(&view.store, &run, None)?.is_some() {
                tracing::warn!("the run {} changed meanwhile, and keeps its results", run.id);
            }
        }
    }
    Ok(changed)
}

impl RunView {
    fn may_have_later_results(&self, other: &RunHeader) -> Result<bool, Error> {
        if other.task != self.run.task || other.number == self.run.number {
            return Ok(false);
        }
        if other.number > self.run.number || self.run.is_or_continues(other.id.as_str()) {
            return Ok(true);
        }
        let last = self.snapshot.executions(other.number)?.pop();
        Ok(last.is_some_and(|last| last.ended.is_none_or(|ended| ended >= self.run.started)))
    }

    /// Takes back a carried answer that the source had too, and has no longer.
    fn withdrawal(
        &self,
        source: &Source,
        key: &str,
        _: ItemNo,
        state: &ItemState,
    ) -> Result<Option<ReviewDecision>, Error> {
        let carried = state.reviewed.answers.last().filter(|it| it.run != self.run.id.as_str());
        let states = source.before_and_after(self, source.view.find(key)?)?;
        let [old, new] = states.each_ref().map(|state| state.reviewed.answers.last());
        let is_withdrawn = carried.is_some() && carried == old && new != old;
        Ok(is_withdrawn.then_some(ReviewDecision::TakeBack))
    }

    /// Finds a result wrong if it passed only because its `previous` was the source's output, which
    /// no longer stands.
    fn loss_of_previous(
        &self,
        source: &Source,
        key: &str,
        number: ItemNo,
        state: &ItemState,
    ) -> Result<Option<ReviewDecision>, Error> {
        if !is_verified_and_unreviewed(state) {
            return Ok(None);
        }
        let decided = source.view.find(key)?;
        let [old, new] = source.before_and_after(self, decided)?.map(|state| state.output);
        if old.is_none() || old == new || self.previous_of(number)? != old {
            return Ok(None);
        }
        let previous = new.or(source.view.previous_of(decided)?);
        let loader = ScopeLoader { saved: &self.snapshot, unsaved: &[] };
        let mut attempt = self.attempt(number, &self.history(number)?.last, &self.lessons)?;
        attempt.previous = Some(loader.previous(&self.task, previous.as_ref())?);
        let RecheckOutcome::Failed(failure) = attempt.replay(&self.task, &self.lessons)?.outcome
        else {
            return Ok(None);
        };
        let why =
            format!("it rested on a result of the run {} that was withdrawn", source.view.run.id);
        let detail = format!("It was verified, but {why}. {}", failure.detail);
        let output = self.last_output(state)?.unwrap_or_default();
        let verdict = Verdict::wrong(&output, None, false);
        let answer = self.answer(verdict, self.situation(number, state), source.reviewer);
        let answer = Box::new(Answer { why: Some(why), ..answer });
        let escalation = Escalation::new(Reason::FoundWrong, None, "withdrawn result", detail);
        Ok(Some(ReviewDecision::Carry { answer, carried: Carried::FoundWrong(escalation) }))
    }

    /// What the item's last attempt had as `previous`.
    fn previous_of(&self, number: ItemNo) -> Result<Option<StoredValue>, Error> {
        Ok(self.history(number)?.last.into_parts().0.previous)
    }

    fn finding_of_wrong(
        &self,
        _: &Source,
        key: &str,
        number: ItemNo,
        state: &ItemState,
    ) -> Result<Option<ReviewDecision>, Error> {
        if !is_verified_and_unreviewed(state) {
            return Ok(None);
        }
        let memory = self.snapshot.memory(&self.run.task, key)?;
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
