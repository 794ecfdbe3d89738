//! A write that one run takes back is gone for every run that `--from` has joined to it.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::shared_writes::joined_runs;
use crate::engine::{
    Actor, Event, ItemNo, KeptOutcome, Reason, Record, RecordChange, ReviewDecision, Status,
};
use crate::error::{Error, StoreError};
use crate::executor::{UndoneWrites, undo_escalation};
use crate::expr::StageId;
use crate::store::{
    Batch, FollowUp, RunChange, RunHeader, RunId, Snapshot, Store, StoreResult, UndoneItem,
};
use crate::task::Task;
use crate::time::Timestamp;

/// A write that `undo` has come to in another run.
pub struct TakenBack {
    pub by: RunId,
    change: RecordChange,
    pub progress: UndoProgress,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum UndoProgress {
    Failed,
    /// It was sent, and may still land.
    UnderWay,
    Finished,
}

impl UndoProgress {
    fn of(UndoneItem { state, has_failed, .. }: &UndoneItem, stage: StageId) -> Option<Self> {
        let is_open = state.undoing.open == Some(stage);
        if state.undoing.done.contains(&stage) {
            Some(Self::Finished)
        } else if is_open && !state.undoing.settled {
            Some(Self::UnderWay)
        } else {
            (is_open || *has_failed).then_some(Self::Failed)
        }
    }
}

/// What `undo` has done in other runs, by the item's number in one run.
pub struct SharedUndos(HashMap<ItemNo, Vec<TakenBack>>);

impl SharedUndos {
    /// In the runs that are joined to `run`.
    pub fn of(snapshot: &Snapshot, run: &RunHeader) -> StoreResult<Self> {
        Self::in_runs(snapshot, run, joined_runs(snapshot, run)?)
    }

    fn in_runs(snapshot: &Snapshot, run: &RunHeader, others: Vec<RunHeader>) -> StoreResult<Self> {
        let mut found: HashMap<ItemNo, Vec<TakenBack>> = HashMap::new();
        for other in others {
            for undone in snapshot.undone_items(other.number)? {
                let key = snapshot.item(other.number, undone.number)?.key;
                let Some(item) = snapshot.find_item(run.number, &key)? else { continue };
                for (stage, result) in undone.state.stages.iter().enumerate() {
                    let change = result.change.clone().filter(|change| change.written.is_some());
                    if let Some((change, progress)) = change.zip(UndoProgress::of(&undone, stage)) {
                        let by = other.id.clone();
                        found.entry(item).or_default().push(TakenBack { by, change, progress });
                    }
                }
            }
        }
        Ok(Self(found))
    }

    /// The undo of this write that has got furthest.
    pub fn find(&self, item: ItemNo, change: Option<&RecordChange>) -> Option<&TakenBack> {
        let same = self.0.get(&item)?.iter().filter(|it| Some(&it.change) == change);
        same.max_by_key(|it| it.progress)
    }
}

/// The undos that other runs of the task have sent for this one's items, and that may still land.
fn under_way(
    snapshot: &Snapshot,
    run: &RunHeader,
) -> StoreResult<BTreeMap<ItemNo, (String, RunId)>> {
    let mut found = BTreeMap::new();
    for other in snapshot.runs()?.iter().filter(|it| it.task == run.task && it.id != run.id) {
        let causes = snapshot.tally(other.number)?.causes;
        if !causes.keys().any(|cause| cause.reason == Reason::NotUndone) {
            continue;
        }
        for UndoneItem { number, state, .. } in snapshot.undone_items(other.number)? {
            let Some(stage) = state.undo_in_doubt() else { continue };
            let item = snapshot.find_item(run.number, &snapshot.item(other.number, number)?.key)?;
            if let Some((item, stage)) = item.zip(other.stages.get(stage)) {
                found.insert(item, (stage.clone(), other.id.clone()));
            }
        }
    }
    Ok(found)
}

/// What a run's items must know of the task's undos.
pub fn undone_writes(snapshot: &Snapshot, run: &RunHeader) -> StoreResult<UndoneWrites> {
    let mut undone =
        UndoneWrites { under_way: under_way(snapshot, run)?, ..UndoneWrites::default() };
    if run.links.continues.is_empty() {
        return Ok(undone);
    }
    let mut earlier = snapshot.runs()?;
    earlier.retain(|other| other.task == run.task && other.number < run.number);
    let undos = SharedUndos::in_runs(snapshot, run, earlier)?;
    for (&item, taken_back) in &undos.0 {
        let state = snapshot.state(run.number, item)?;
        for kept in state.inherited.iter().flat_map(|inherited| &inherited.stages) {
            let KeptOutcome::Gathered { change: Some(change), .. } = &kept.outcome else {
                continue;
            };
            let list = match undos.find(item, Some(change)).map(|it| it.progress) {
                // The record may have been right only because of the write that was undone.
                _ if change.written.is_none() => &mut undone.gone,
                Some(UndoProgress::Finished) => &mut undone.gone,
                Some(_) => &mut undone.in_doubt,
                None => continue,
            };
            list.insert((item, kept.stage));
        }
        let is_own = |change| state.stages.iter().any(|it| it.change.as_ref() == Some(change));
        let others = taken_back.iter().filter(|it| !is_own(&it.change));
        let shared = others.filter(|it| run.is_or_continues(it.by.as_str()));
        if let count @ 1.. = BTreeSet::from_iter(shared.map(|it| it.change.written)).len() {
            undone.counts.insert(item, count);
        }
    }
    Ok(undone)
}

/// Brings a run that was undone in, and those that are joined to it, into line with each other.
pub fn share(store: &Store, run: &RunHeader) -> Result<(), Error> {
    let snapshot = store.snapshot()?;
    let joined = joined_runs(&snapshot, run)?;
    // The run itself may have been removed since a crash.
    for run in snapshot.run(run.id.as_str())?.iter().chain(&joined) {
        let task = Task::from_definition(snapshot.manifest(run.number)?.definition)?;
        follow(store, run, &task)?;
        if run.links.part_of.is_some() {
            store.add_follow_up(&FollowUp::new(run, RunChange::Rows))?;
        }
    }
    Ok(())
}

/// Records in `run` what the joined runs have done to the writes that its items hold.
pub fn follow(store: &Store, run: &RunHeader, task: &Task) -> Result<(), Error> {
    let snapshot = store.snapshot()?;
    if !task.writes() || snapshot.is_submitted(run.number)? {
        return Ok(());
    }
    let (undos, mut batch) = (SharedUndos::of(&snapshot, run)?, Batch::default());
    for &item in undos.0.keys() {
        let (mut state, mut records) = (snapshot.state(run.number, item)?, Vec::new());
        for stage in state.undo_targets().into_iter().rev().map(|target| target.stage) {
            let change = state.stages.get(stage).and_then(|result| result.change.as_ref());
            let Some(taken_back) = undos.find(item, change) else { continue };
            let is_known = matches!(state.status, Status::Accepted | Status::Rejected)
                || state.reason() == Some(Reason::NotUndone);
            let is_news = match taken_back.progress {
                UndoProgress::Failed => false,
                UndoProgress::UnderWay => !is_known,
                UndoProgress::Finished => true,
            };
            if is_news {
                let event = Event::Review(taken_back.decision(task, stage));
                state.apply(task, &event)?;
                records.push(Record { at: Timestamp::now(), by: Actor::Runner, event, why: None });
            }
        }
        batch.add_records(item, &snapshot.item(run.number, item)?, &records, &state)?;
    }
    drop(snapshot);
    if batch.has_appends() && batch.commit(store, run, None)?.is_some() {
        return Err(StoreError::Conflict.into());
    }
    Ok(())
}

impl TakenBack {
    fn decision(&self, task: &Task, stage: StageId) -> ReviewDecision {
        let (by, spec) = (&self.by, &task.stages[stage]);
        if self.progress == UndoProgress::Finished {
            let detail = format!("Its write was taken back in the run {by}.");
            let escalation = undo_escalation(spec, Reason::Undone, &detail);
            return ReviewDecision::Undone { stage, seen: Vec::new(), escalation };
        }
        let detail = format!("Taking its write back was begun in the run {by}; finish it there.");
        let escalation = undo_escalation(spec, Reason::NotUndone, &detail);
        ReviewDecision::NotUndone { stage, seen: Vec::new(), escalation, settled: false }
    }
}
