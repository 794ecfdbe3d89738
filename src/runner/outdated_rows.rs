//! Marks the items whose rows the task of the inputs no longer gives.

use std::collections::HashMap;

use super::parent::ParentRows;
use crate::engine::{Actor, Event, ItemNo, ItemState, Record, ReviewDecision, Status};
use crate::error::{Error, StoreError};
use crate::hash::Hash;
use crate::store::{Batch, RunHeader, Snapshot, Store, StoreResult};
use crate::task::Task;
use crate::time::Timestamp;

/// The run's items that are not among the `given` rows as they are, in order.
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

/// Whether the run that takes its rows from `parent` is being worked on, here or on a cluster.
pub fn is_child_live(store: &Store, parent: &RunHeader) -> StoreResult<bool> {
    let snapshot = store.snapshot()?;
    let Some(child) = child_of(&snapshot, parent)? else { return Ok(false) };
    Ok(store.is_running(child.id.as_str()) || snapshot.is_submitted(child.number)?)
}

fn child_of(snapshot: &Snapshot, parent: &RunHeader) -> StoreResult<Option<RunHeader>> {
    let is_child =
        |run: &RunHeader| run.links.parent.as_ref().is_some_and(|it| it.run == parent.id);
    Ok(snapshot.owner(parent)?.filter(is_child))
}

/// Follows a change to the results of `parent`, and gives what [`mark`] does.
pub fn follow(store: &Store, parent: &RunHeader) -> Result<Vec<ItemNo>, Error> {
    let snapshot = store.snapshot()?;
    let Some(run) = child_of(&snapshot, parent)? else { return Ok(Vec::new()) };
    let task = Task::from_definition(snapshot.manifest(run.number)?.definition)?;
    let outdated = find(&snapshot, &run, &usable_rows(&snapshot, parent, &task)?)?;
    drop(snapshot);
    mark(store, &run, &task, &outdated, store.is_running(run.id.as_str()))
}

/// `resume` refuses rows that cannot be used or read, and says why. Until then, the others still count.
fn usable_rows(
    snapshot: &Snapshot,
    parent: &RunHeader,
    task: &Task,
) -> Result<HashMap<String, Hash>, Error> {
    let hashes = |items| match ParentRows::read(snapshot, parent, items, task)
        .and_then(|given| given.rows.hashes(task))
    {
        Err(Error::Usage(_) | Error::Store(StoreError::Damaged(_))) => Ok(None),
        hashes => hashes.map(Some),
    };
    if let Some(all) = hashes(0..parent.total)? {
        return Ok(all);
    }
    let mut usable = HashMap::new();
    for item in 0..parent.total {
        usable.extend(hashes(item..item + 1)?.into_iter().flatten());
    }
    Ok(usable)
}

/// Marks the `outdated` items, and takes the mark off the others. If the run `is_live`, this gives
/// the outdated items that it could not mark, because they are in flight.
pub fn mark(
    store: &Store,
    run: &RunHeader,
    task: &Task,
    outdated: &[ItemNo],
    is_live: bool,
) -> Result<Vec<ItemNo>, Error> {
    let mut in_flight = Vec::new();
    let (snapshot, mut batch, mut marked) = (store.snapshot()?, Batch::default(), 0);
    let is_submitted = snapshot.is_submitted(run.number)?;
    // Its runner could not record what came of the write.
    let is_in_flight = |state: &ItemState| {
        let may_be_writing = state.intent.is_some() || state.agent_state.is_some();
        state.status == Status::Pending && (is_submitted || is_live && may_be_writing)
    };
    // What an item inherits must be its first record.
    for item in 0..run.links.inherited.unwrap_or(run.total) {
        let mut state = snapshot.state(run.number, item)?;
        let is_outdated = outdated.binary_search(&item).is_ok();
        if state.reviewed.is_outdated == is_outdated {
            continue;
        } else if is_in_flight(&state) {
            in_flight.extend(is_outdated.then_some(item));
            continue;
        }
        let decision =
            if is_outdated { ReviewDecision::Outdated } else { ReviewDecision::GivenAgain };
        let event = Event::Review(decision);
        batch.changes_output |= state.status.has_output();
        state.apply(task, &event)?;
        let record = Record { at: Timestamp::now(), by: Actor::Runner, event, why: None };
        batch.add_records(item, &snapshot.item(run.number, item)?, &[record], &state)?;
        marked += usize::from(is_outdated);
    }
    drop(snapshot);
    if batch.has_appends() && batch.commit(store, run, None)?.is_some() {
        // Another process has changed one of the items, perhaps by doing this very work.
        return mark(store, run, task, outdated, is_live);
    }
    if marked > 0 {
        tracing::info!("{marked} of the items in the run {} have lost their rows", run.id);
    }
    Ok(in_flight)
}
