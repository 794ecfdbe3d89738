//! Brings a task's other runs into line with decisions that are committed. Doing it twice changes
//! nothing more, so any process may finish it.

use super::run_view::RunView;
use super::transaction::ReviewTransaction;
use super::{later_results, lessons};
use crate::error::Error;
use crate::executor::Reviewer;
use crate::store::{Decisions, RunHeader, Store};

/// How many items of other runs have changed.
#[derive(Default)]
pub struct Followed {
    pub for_lessons: usize,
    pub for_answers: usize,
}

/// Follows the decisions that were made in `run`.
pub fn follow(store: &Store, run: &RunHeader, decisions: &Decisions) -> Result<Followed, Error> {
    // A note that was written for one run is not for another's report.
    let reviewer = &Reviewer::new(Some(decisions.by.clone()), None);
    let mut followed = Followed::default();
    if let Some(earlier) = &decisions.earlier_lessons {
        followed.for_lessons = lessons::recheck_runs(store, run, earlier, reviewer)?;
    }
    if !decisions.answers.is_empty() {
        followed.for_answers = later_results::follow(store, run, &decisions.answers, reviewer)?;
    }
    Ok(followed)
}

/// Commits what `change` adds for a run, and says for how many items. If one of them changes
/// meanwhile, it begins again.
pub(super) fn change_run(
    store: &Store,
    run: &RunHeader,
    reviewer: &Reviewer,
    change: impl Fn(&mut ReviewTransaction) -> Result<(), Error>,
) -> Result<usize, Error> {
    loop {
        let view = RunView::open(store, Some(&run.id))?;
        let mut transaction = ReviewTransaction::following(&view, reviewer);
        change(&mut transaction)?;
        let changed = transaction.items.len();
        if changed == 0 || transaction.batch.commit(store, run, None)?.is_none() {
            return Ok(changed);
        }
    }
}
