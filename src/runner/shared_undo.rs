//! A write that one run takes back is gone for every run that `--from` has joined to it.

use std::collections::{BTreeSet, HashMap};

use super::shared_writes::joined_runs;
use crate::engine::{
    Actor, Escalation, Event, ItemNo, KeptOutcome, Reason, Record, RecordChange, ReviewDecision,
    Status,
};
use crate::error::{Error, StoreError};
use crate::executor::UndoneWrites;
use crate::expr::StageId;
use crate::store::{Append, Batch, RunHeader, RunId, Snapshot, Store, StoreResult};
use crate::task::Task;
use crate::time::Timestamp;

/// A write that another run has taken back, or has begun to.
pub struct TakenBack {
    pub by: RunId,
    change: RecordChange,
    pub is_finished: bool,
}

/// What `undo` has done in the joined runs, by the item's number in one run.
pub struct SharedUndos(HashMap<ItemNo, Vec<TakenBack>>);

impl SharedUndos {
    pub fn of(snapshot: &Snapshot, run: &RunHeader) -> StoreResult<Self> {
        let mut found: HashMap<ItemNo, Vec<TakenBack>> = HashMap::new();
        for other in joined_runs(snapshot, run)? {
            for (number, state) in snapshot.undone_items(other.number)? {
                let key = snapshot.item(other.number, number)?.key;
                let Some(item) = snapshot.find_item(run.number, &key)? else { continue };
                for (stage, result) in state.stages.into_iter().enumerate() {
                    let is_finished = state.undoing.done.contains(&stage);
                    let is_under_way = state.undoing.open == Some(stage) && !state.undoing.settled;
                    if let Some(change) = result.change.filter(|_| is_finished || is_under_way) {
                        let by = other.id.clone();
                        found.entry(item).or_default().push(TakenBack { by, change, is_finished });
                    }
                }
            }
        }
        Ok(Self(found))
    }

    pub fn find(&self, item: ItemNo, change: Option<&RecordChange>) -> Option<&TakenBack> {
        let same = self.0.get(&item)?.iter().filter(|it| Some(&it.change) == change);
        same.max_by_key(|it| it.is_finished)
    }

    /// As the run's items need them while they work.
    pub fn for_items(&self, snapshot: &Snapshot, run: &RunHeader) -> StoreResult<UndoneWrites> {
        let mut undone = UndoneWrites::default();
        for (&item, taken_back) in &self.0 {
            let state = snapshot.state(run.number, item)?;
            for kept in state.inherited.iter().flat_map(|inherited| &inherited.stages) {
                if let KeptOutcome::Gathered { change, .. } = &kept.outcome
                    && self.find(item, change.as_ref()).is_some()
                {
                    undone.inherited.insert((item, kept.stage));
                }
            }
            let is_own = |change| state.stages.iter().any(|it| it.change.as_ref() == Some(change));
            let others = taken_back.iter().map(|it| &it.change).filter(|change| !is_own(change));
            if let count @ 1.. = BTreeSet::from_iter(others.map(|change| change.written)).len() {
                undone.counts.insert(item, count);
            }
        }
        Ok(undone)
    }
}

/// Records in `run` what the joined runs have done to the writes that its items hold.
pub fn follow(store: &Store, run: &RunHeader, task: &Task) -> Result<(), Error> {
    let snapshot = store.snapshot()?;
    if !task.writes() || snapshot.is_submitted(run.number)? {
        return Ok(());
    }
    let (undos, mut batch, mut is_changed) =
        (SharedUndos::of(&snapshot, run)?, Batch::default(), false);
    for &item in undos.0.keys() {
        let (mut state, mut records) = (snapshot.state(run.number, item)?, Vec::new());
        for stage in state.undo_targets().into_iter().rev().map(|target| target.stage) {
            let change = state.stages.get(stage).and_then(|result| result.change.as_ref());
            let Some(taken_back) = undos.find(item, change) else { continue };
            let is_known = matches!(state.status, Status::Accepted | Status::Rejected)
                || state.reason() == Some(Reason::NotUndone);
            if taken_back.is_finished || !is_known {
                let event = Event::Review(taken_back.decision(task, stage));
                state.apply(task, &event)?;
                records.push(Record { at: Timestamp::now(), by: Actor::Runner, event, why: None });
            }
        }
        if !records.is_empty() {
            let row = snapshot.item(run.number, item)?;
            let (key, lane, records, state) = (&row.key, row.lane, &records, &state);
            batch.add(Append {
                item,
                key,
                lane,
                records,
                state,
                blobs: &[],
                ledger: Vec::new(),
            })?;
            is_changed = true;
        }
    }
    drop(snapshot);
    if is_changed && batch.commit(store, run, None)?.is_some() {
        return Err(StoreError::Conflict.into());
    }
    Ok(())
}

impl TakenBack {
    fn decision(&self, task: &Task, stage: StageId) -> ReviewDecision {
        let (by, name) = (&self.by, Some(task.stages[stage].name.clone()));
        if self.is_finished {
            let detail = format!("Its write was taken back in the run {by}.");
            let escalation = Escalation::new(Reason::Undone, name, "undo", detail);
            return ReviewDecision::Undone { stage, seen: Vec::new(), escalation };
        }
        let detail = format!("Taking its write back was begun in the run {by}; finish it there.");
        let escalation = Escalation::new(Reason::NotUndone, name, "undo", detail);
        ReviewDecision::NotUndone { stage, seen: Vec::new(), escalation, settled: false }
    }
}
