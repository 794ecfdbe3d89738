//! Brings a task's runs into line with decisions that are committed. Doing it twice changes nothing
//! more, so any process may finish it.

use super::run_view::RunView;
use super::transaction::ReviewTransaction;
use super::{later_results, lessons};
use crate::engine::Status;
use crate::error::Error;
use crate::executor::Reviewer;
use crate::store::{Decisions, FollowUp, RunChange, RunHeader, Snapshot, Store, StoreResult};

/// How many items of other runs have changed.
#[derive(Default)]
pub struct Followed {
    pub for_lessons: usize,
    pub for_answers: usize,
}

/// Applies the decisions of a stored follow-up, and removes it.
///
/// A run may go on to finish items that knew nothing of them. It gets a follow-up of its own, which
/// lasts until those items are finished.
pub fn follow(store: &Store, stored: &FollowUp, decisions: &Decisions) -> Result<Followed, Error> {
    let (snapshot, own) = (store.snapshot()?, &stored.run);
    let mut runs = snapshot.runs()?;
    runs.retain(|run| run.task == own.task);
    runs.retain(|run| decisions.only_in.as_ref().is_none_or(|id| *id == run.id));
    let mut left = Vec::new();
    for run in &runs {
        left.extend(for_unfinished_items(store, &snapshot, own, decisions, run)?);
    }
    // A note that was written for one run is not for another's report.
    let reviewer = &Reviewer::new(Some(decisions.by.clone()), None);
    let mut followed = Followed::default();
    for run in &runs {
        if let Some(earlier) = &decisions.earlier_lessons {
            let changed = lessons::recheck_run(store, run, earlier, reviewer)?;
            followed.for_lessons += if run.id == own.id { 0 } else { changed };
        }
        followed.for_answers +=
            later_results::follow(store, own, run, &decisions.answers, reviewer)?;
    }
    if !matches!(&left[..], [same] if same == decisions) {
        let left = left.into_iter().map(|it| FollowUp::new(own, RunChange::Decisions(it)));
        store.replace_follow_up(stored, &Vec::from_iter(left))?;
    }
    Ok(followed)
}

/// False for a run's own follow-up, while none of the items that it waits for is finished.
pub fn is_due(store: &Store, own: &RunHeader, decisions: &Decisions) -> StoreResult<bool> {
    let (Some(id), None) = (&decisions.only_in, &decisions.earlier_lessons) else {
        return Ok(true);
    };
    let snapshot = store.snapshot()?;
    let Some(run) = snapshot.run(id.as_str())? else { return Ok(true) };
    Ok(for_unfinished_items(store, &snapshot, own, decisions, &run)?.as_ref() != Some(decisions))
}

/// What the items that `run` has yet to finish must follow, if anything. Where nobody is working on
/// the run, an item will read memory afresh, but keeps the `previous` that it has looked up.
fn for_unfinished_items(
    store: &Store,
    snapshot: &Snapshot,
    own: &RunHeader,
    decisions: &Decisions,
    run: &RunHeader,
) -> StoreResult<Option<Decisions>> {
    if snapshot.tally(run.number)?.finished() == u64::from(run.total) {
        return Ok(None);
    }
    let is_live = store.is_running(run.id.as_str()) || snapshot.is_submitted(run.number)?;
    let mut answers = Vec::new();
    for change in decisions.answers.iter().filter(|_| run.id != own.id) {
        let Some(item) = snapshot.find_item(run.number, &change.key)? else { continue };
        let state = snapshot.state(run.number, item)?;
        let may_have_previous = state.seq > 0 && change.lost_output.is_some();
        if state.status == Status::Pending && (is_live || may_have_previous) {
            answers.push(change.clone());
        }
    }
    let earlier_lessons = decisions.earlier_lessons.clone().filter(|_| is_live);
    let is_needed = earlier_lessons.is_some() || !answers.is_empty();
    let (by, only_in) = (decisions.by.clone(), Some(run.id.clone()));
    Ok(is_needed.then_some(Decisions { by, earlier_lessons, answers, only_in }))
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
