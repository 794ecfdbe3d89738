//! Hands over the results whose rows the task of the inputs no longer gives.

use std::collections::HashMap;

use super::parent::ParentRows;
use crate::engine::{Actor, Event, ItemNo, Record, ReviewDecision};
use crate::error::Error;
use crate::hash::Hash;
use crate::store::{Batch, RunHeader, Snapshot, Store, StoreResult};
use crate::task::Task;
use crate::time::Timestamp;

/// The run's items that are not among the `given` rows as they are.
pub fn find(
    snapshot: &Snapshot,
    run: &RunHeader,
    given: &HashMap<String, Hash>,
) -> Result<Vec<ItemNo>, Error> {
    let mut outdated = Vec::new();
    for number in 0..run.total {
        let item = snapshot.item(run.number, number)?;
        outdated.extend((given.get(&item.key) != Some(&item.hash())).then_some(number));
    }
    Ok(outdated)
}

/// The run that takes its rows from `parent`.
pub fn child_of(snapshot: &Snapshot, parent: &RunHeader) -> StoreResult<Option<RunHeader>> {
    let whole = parent.links.part_of.as_ref().map(|id| snapshot.run(id.as_str())).transpose()?;
    let is_child =
        |run: &RunHeader| run.links.parent.as_ref().is_some_and(|it| it.run == parent.id);
    Ok(whole.flatten().filter(is_child))
}

/// Follows a change to the results of `parent`.
pub fn follow(store: &Store, parent: &RunHeader) -> Result<(), Error> {
    let snapshot = store.snapshot()?;
    let Some(run) = child_of(&snapshot, parent)? else { return Ok(()) };
    let task = Task::from_definition(snapshot.manifest(run.number)?.definition)?;
    let given = ParentRows::read(&snapshot, parent, &task).and_then(|it| it.rows.hashes(&task));
    let outdated = match given {
        // `resume` refuses such rows, and says why.
        Err(Error::Usage(_)) => return Ok(()),
        given => find(&snapshot, &run, &given?)?,
    };
    drop(snapshot);
    hand_over(store, &run, &task, &outdated)
}

/// Leaves a result that a person has accepted since it was handed over.
pub fn hand_over(
    store: &Store,
    run: &RunHeader,
    task: &Task,
    outdated: &[ItemNo],
) -> Result<(), Error> {
    let (snapshot, mut batch, mut count) = (store.snapshot()?, Batch::default(), 0);
    let event = Event::Review(ReviewDecision::Outdated);
    for &item in outdated {
        let mut state = snapshot.state(run.number, item)?;
        if !state.allows(&ReviewDecision::Outdated) {
            continue;
        }
        state.apply(task, &event)?;
        let record =
            Record { at: Timestamp::now(), by: Actor::Runner, event: event.clone(), why: None };
        batch.add_records(item, &snapshot.item(run.number, item)?, &[record], &state)?;
        count += 1;
    }
    drop(snapshot);
    if count == 0 {
        return Ok(());
    }
    batch.withdraws_output = true;
    if batch.commit(store, run, None)?.is_some() {
        // Another process has changed one of the items, perhaps by doing this very work.
        return hand_over(store, run, task, outdated);
    }
    tracing::info!(
        "{count} of the results in the run {} lost their rows, and need a person",
        run.id
    );
    Ok(())
}
