//! Brings a task's later runs into line with a decision that was made in an earlier one.

use super::run_view::RunView;
use super::transaction::ReviewTransaction;
use crate::engine::{ItemNo, ItemState, ReviewDecision, Status};
use crate::error::Error;
use crate::executor::Reviewer;
use crate::memory;

/// `keys` are those of the items that were decided in `own`. Gives how many results changed.
pub fn follow(own: &RunView, keys: &[String], reviewer: &Reviewer) -> Result<usize, Error> {
    let mut changed = 0;
    let runs = own.store.snapshot()?.runs()?.into_iter();
    for run in runs.filter(|run| run.task == own.run.task && run.number > own.run.number) {
        // An answer that is withdrawn may leave a verified result that was found wrong.
        for step in [RunView::withdrawal, RunView::finding_of_wrong] {
            let view = RunView::open(&own.store, Some(&run.id))?;
            let mut transaction = ReviewTransaction::open(&view, reviewer)?;
            for key in keys {
                let Some(number) = view.snapshot.find_item(run.number, key)? else { continue };
                let state = view.state(number)?;
                if let Some(decision) = step(&view, own.run.id.as_str(), key, number, &state)?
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
    /// Takes back an answer that was carried from the run `source`, and no longer stands there.
    fn withdrawal(
        &self,
        source: &str,
        key: &str,
        _: ItemNo,
        state: &ItemState,
    ) -> Result<Option<ReviewDecision>, Error> {
        let Some(carried) = state.reviewed.answers.last().filter(|it| it.run == source) else {
            return Ok(None);
        };
        let memory = self.snapshot.memory(&self.run.task, key)?;
        let stands = memory.answers().find(|answer| answer.run == source) == Some(carried);
        Ok((!stands).then_some(ReviewDecision::TakeBack))
    }

    fn finding_of_wrong(
        &self,
        _: &str,
        key: &str,
        number: ItemNo,
        state: &ItemState,
    ) -> Result<Option<ReviewDecision>, Error> {
        if state.status != Status::Verified || state.reviewed.right.is_some() {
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
