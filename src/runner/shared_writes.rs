//! Runs that `--from` joins share their writes. None may make or take back one that another has.

use std::collections::BTreeSet;

use crate::engine::{ItemNo, ItemState, KeptOutcome};
use crate::error::Error;
use crate::executor::TakenBack;
use crate::expr::StageId;
use crate::store::{RunHeader, Snapshot, StoreResult};
use crate::task::{Effect, Task};

/// The runs that `run` goes on from, and those that go on from it.
pub fn joined_runs(snapshot: &Snapshot, run: &RunHeader) -> StoreResult<Vec<RunHeader>> {
    let mut runs = snapshot.runs()?;
    let is_joined = |other: &RunHeader| {
        other.is_or_continues(run.id.as_str()) || run.is_or_continues(other.id.as_str())
    };
    runs.retain(|other| other.id != run.id && is_joined(other));
    Ok(runs)
}

/// The `pending` items that a run which goes on from `run` has too.
pub fn passed_on(
    snapshot: &Snapshot,
    run: &RunHeader,
    pending: impl Iterator<Item = ItemNo>,
) -> StoreResult<BTreeSet<ItemNo>> {
    let mut later = joined_runs(snapshot, run)?;
    later.retain(|other| other.is_or_continues(run.id.as_str()));
    let mut items = BTreeSet::new();
    for item in pending.filter(|_| !later.is_empty()) {
        if any_has_item(snapshot, &later, &snapshot.item(run.number, item)?.key)? {
            items.insert(item);
        }
    }
    Ok(items)
}

/// The writes that the `pending` items inherit, and that an earlier run's `undo` has reached.
pub fn undone_inheritance(
    snapshot: &Snapshot,
    run: &RunHeader,
    pending: impl Iterator<Item = ItemNo>,
) -> StoreResult<BTreeSet<(ItemNo, StageId)>> {
    let joined = joined_runs(snapshot, run)?;
    let mut undone = BTreeSet::new();
    for item in pending.filter(|_| !joined.is_empty()) {
        let Some(inherited) = snapshot.state(run.number, item)?.inherited else { continue };
        let taken_back = taken_back(snapshot, &joined, &snapshot.item(run.number, item)?.key)?;
        for kept in &inherited.stages {
            if let KeptOutcome::Gathered { change: Some(change), .. } = &kept.outcome
                && taken_back.iter().any(|it| it.change == *change)
            {
                undone.insert((item, kept.stage));
            }
        }
    }
    Ok(undone)
}

/// What `undo` has done to the item in any of these runs.
pub fn taken_back(
    snapshot: &Snapshot,
    runs: &[RunHeader],
    key: &str,
) -> StoreResult<Vec<TakenBack>> {
    let mut found = Vec::new();
    for run in runs {
        let Some(item) = snapshot.find_item(run.number, key)? else { continue };
        let ItemState { stages, undoing, .. } = snapshot.state(run.number, item)?;
        for (stage, result) in stages.into_iter().enumerate() {
            let is_finished = undoing.done.contains(&stage);
            let is_under_way = undoing.open == Some(stage) && !undoing.settled;
            if let Some(change) = result.change.filter(|_| is_finished || is_under_way) {
                found.push(TakenBack { by: run.id.clone(), change, is_finished });
            }
        }
    }
    Ok(found)
}

/// Refuses to go on from a run whose writes a later one may have replaced or finished. The ledger
/// itself keeps track of `once` writes.
pub fn ensure_is_latest(snapshot: &Snapshot, run: &RunHeader, task: &Task) -> Result<(), Error> {
    if task.writing_stages().all(|stage| stage.effect == Some(Effect::Once)) {
        return Ok(());
    }
    let (line, others): (Vec<_>, Vec<_>) =
        snapshot.runs()?.into_iter().partition(|other| run.is_or_continues(other.id.as_str()));
    let is_later = |other: &&RunHeader| other.task == run.task && other.number > run.number;
    for later in others.iter().rev().filter(is_later) {
        for item in 0..later.total {
            let key = snapshot.item(later.number, item)?.key;
            if any_has_item(snapshot, &line, &key)? {
                let (from, later) = (&run.id, snapshot.whole(later.clone())?.id);
                return Err(Error::Usage(format!(
                    "cannot go on from the run {from}, because the later run {later} has the item {key:?} too, and may have written it. Go on from {later}, or leave out --from."
                )));
            }
        }
    }
    Ok(())
}

fn any_has_item(snapshot: &Snapshot, runs: &[RunHeader], key: &str) -> StoreResult<bool> {
    for run in runs {
        if snapshot.find_item(run.number, key)?.is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}
