//! Runs that `--from` joins share their writes. None may make one that another has.

use std::collections::BTreeSet;

use crate::engine::ItemNo;
use crate::engine::ledger::NewestRun;
use crate::error::Error;
use crate::store::{LedgerKey, RunHeader, RunId, Snapshot, StoreResult};
use crate::task::{Effect, Task};
use crate::time::Timestamp;

/// The other runs that go back to the same first run.
pub fn joined_runs(snapshot: &Snapshot, run: &RunHeader) -> StoreResult<Vec<RunHeader>> {
    let mut runs = snapshot.runs()?;
    runs.retain(|other| other.id != run.id && is_joined(other, run));
    Ok(runs)
}

fn is_joined(one: &RunHeader, other: &RunHeader) -> bool {
    let first = other.links.continues.first().map_or(&other.id, |(id, _)| id);
    one.is_or_continues(first.as_str())
}

/// The items that a run which goes on from `run` has too.
pub fn passed_on(snapshot: &Snapshot, run: &RunHeader) -> StoreResult<BTreeSet<ItemNo>> {
    let mut later = joined_runs(snapshot, run)?;
    later.retain(|other| other.is_or_continues(run.id.as_str()));
    let mut items = BTreeSet::new();
    if later.is_empty() {
        return Ok(items);
    }
    for item in 0..run.total {
        if any_has_item(snapshot, &later, &snapshot.item(run.number, item)?.key)? {
            items.insert(item);
        }
    }
    Ok(items)
}

/// Refuses to go on from a run whose writes a later one may have replaced or finished. The ledger
/// itself keeps track of `once` writes.
pub fn ensure_is_latest(snapshot: &Snapshot, run: &RunHeader, task: &Task) -> Result<(), Error> {
    let may_replace = |task: &Task| task.writing_stages().any(|it| it.effect != Some(Effect::Once));
    let items_write = may_replace(task);
    if !items_write && !task.finally_task()?.is_some_and(|finally| may_replace(&finally)) {
        return Ok(());
    }
    let (line, others): (Vec<_>, Vec<_>) =
        snapshot.runs()?.into_iter().partition(|other| run.is_or_continues(other.id.as_str()));
    let from = &run.id;
    let is_later = |other: &&RunHeader| other.task == run.task && other.number > run.number;
    // Joined runs that come to the same total share its idempotency key.
    let matters = |other: &&RunHeader| items_write || !is_joined(other, run);
    for later in others.iter().rev().filter(is_later).filter(matters) {
        for item in 0..later.total {
            let key = snapshot.item(later.number, item)?.key;
            if any_has_item(snapshot, &line, &key)? {
                let later = snapshot.whole(later.clone())?.id;
                return Err(Error::Usage(format!(
                    "cannot go on from the run {from}, because the later run {later} has the item {key:?} too, and may have written something newer. Go on from {later}, or leave out --from."
                )));
            }
        }
    }
    // Only the ledger knows of a later run that has been removed.
    let (started, now) = (snapshot.whole(run.clone())?.started, Timestamp::now());
    for item in 0..run.total {
        let key = snapshot.item(run.number, item)?.key;
        for stage in (0..task.stages.len()).filter(|id| task.stages[*id].writes()) {
            let entry = snapshot.ledger(&LedgerKey::new(task, stage, &key))?;
            if let Some(NewestRun { run: later, .. }) = entry.newer_than(started, now)
                && !run.is_or_continues(later)
                && snapshot.run(later)?.is_none()
            {
                return Err(overtaken(from, later, &key));
            }
        }
    }
    Ok(())
}

/// The refusal for a later run that only the ledger knows of.
pub fn overtaken(from: &RunId, later: &str, key: &str) -> Error {
    Error::Usage(format!(
        "cannot go on from the run {from}, because the later run {later} has dealt with the item {key:?} since. Leave out --from."
    ))
}

fn any_has_item(snapshot: &Snapshot, runs: &[RunHeader], key: &str) -> StoreResult<bool> {
    for run in runs {
        if snapshot.find_item(run.number, key)?.is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}
