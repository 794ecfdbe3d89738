//! `retry --from STAGE`: items start again at a stage that they had finished.

use super::decision::LeftOut;
use super::run_view::RunView;
use super::transaction::ReviewTransaction;
use super::{Choice, DecisionResult, Selection};
use crate::engine::{Reason, ReviewDecision};
use crate::error::Error;
use crate::executor::Reviewer;
use crate::expr::StageId;
use crate::report::Filter;
use crate::store::{RunId, Store};

/// Takes the items that `retry` would, and those that a decision has just made pending.
pub fn retry_from(
    store: &Store,
    run: &RunId,
    stage: StageId,
    reasons: &[Reason],
    reviewer: &Reviewer,
) -> Result<DecisionResult, Error> {
    let view = RunView::open(store, Some(run))?;
    let task = &view.task;
    if !task.stages[stage].is_repeatable() {
        return Err(Error::Usage(format!(
            "the stage {} is not safe to repeat; --from takes a read, or an idempotent stage with no agent and no read-back",
            task.stages[stage].name
        )));
    }
    let mut transaction = ReviewTransaction::open(&view, reviewer)?;
    let waiting = view.select(Selection::Waiting(reasons, &Filter::default()), &Choice::Retry)?;
    let mut items: Vec<_> = waiting.into_keys().collect();
    for (item, _) in view.snapshot.pending(view.run.number)? {
        items.extend((reasons.is_empty() && view.state(item)?.was_just_decided()).then_some(item));
    }
    let mut result = DecisionResult::default();
    for number in items {
        let state = view.state(number)?;
        let decision = match state.bar_to_going_back(task, stage) {
            // It stopped before that stage had a result.
            _ if state.stages.len() <= stage => ReviewDecision::Reopen,
            None => ReviewDecision::ReopenFrom(stage),
            Some(bar) => {
                let why = format!(
                    "going back would repeat the write of the stage {}",
                    task.stages[bar].name
                );
                result.left_out.push(LeftOut { key: view.item(number)?.key, why });
                continue;
            }
        };
        if state.allows(&decision) {
            result.items.push(transaction.add(number, state, [decision], &[])?);
        }
    }
    transaction.commit(None)?;
    Ok(result)
}
