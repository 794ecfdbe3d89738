//! `fsck --repair`: keeps what is sound in a damaged store, and hands the rest to a person.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use serde::Serialize;

use super::fsck::problem_in;
use super::{FsckReport, TaskVersions, fsck};
use crate::catalogue::Entry;
use crate::engine::{
    Actor, Escalation, Event, ItemNo, ItemState, Reason, Record, ReviewDecision, Status,
    TaggedValue,
};
use crate::error::{Error, StoreError};
use crate::executor::ScopeLoader;
use crate::hash::Hash;
use crate::store::{Batch, Item, RunHeader, Salvage, Snapshot, Store};
use crate::time::Timestamp;
use crate::value::{Fields, Value};

/// How many items are added to the new database in one transaction.
const BATCH: usize = 2000;
const LOST_KEY: &str = "the store's key, so that each earlier `once` write is a conflict until \
    you copy the file `key` from a backup";

/// What a repair did.
#[derive(Default, Serialize)]
pub struct Repair {
    pub bits_corrected: u64,
    /// The items that now need a person.
    pub marked: Vec<MarkedItem>,
    /// What could not be saved, in words.
    pub lost: Vec<String>,
}

/// An item that a repair has handed to a person.
#[derive(Serialize)]
pub struct MarkedItem {
    pub run_id: String,
    pub key: String,
}

/// The part of an item that is damaged.
#[derive(Clone, Copy, PartialEq)]
enum Loss {
    Row,
    Journal,
    Evidence,
    /// A lesson that may have read it, and that nobody could now take back.
    Lesson,
}

/// Also gives what `fsck` finds afterwards.
pub fn repair(folder: &Path) -> Result<(Repair, FsckReport), Error> {
    try_to_repair(folder).map_err(|error| match error {
        Error::Store(StoreError::Damaged(_)) => {
            let problem = problem_in(error);
            StoreError::Damaged(format!("{problem}, and that cannot be repaired. Restore a backup"))
                .into()
        }
        other => other,
    })
}

fn try_to_repair(folder: &Path) -> Result<(Repair, FsckReport), Error> {
    let (store, bits_corrected) = Store::open_for_repair(folder)?;
    let mut repair = Repair { bits_corrected, ..Repair::default() };
    if store.key_is_lost()? {
        store.replace_key()?;
        repair.lost.push(LOST_KEY.to_owned());
    }
    let mut found = fsck(&store)?;
    if found.damage.iter().any(|damage| damage.hash.is_none()) {
        rebuild_database(&store, &mut repair)?;
        found = fsck(&store.reopened()?)?;
    }
    if !found.damage.is_empty() {
        let store = store.reopened_for_writing()?;
        give_up_evidence(&store, &found, &mut repair)?;
        found = fsck(&store)?;
    }
    Ok((repair, found))
}

fn rebuild_database(store: &Store, repair: &mut Repair) -> Result<(), Error> {
    let mut salvage = Salvage::begin(store)?;
    for run in salvage.runs()? {
        let read_task =
            |old: &Snapshot| old.task_revisions(run.number).and(old.manifest(run.number));
        let Ok(manifest) = salvage.old.try_read(read_task) else {
            salvage.losses.push(format!("the run {}", run.id));
            continue;
        };
        let versions = TaskVersions::of(&salvage.old, run.number)?;
        let (mut new_run, mut lost_rows) = (salvage.new.new_run(Some(run.number))?, Vec::new());
        let rows = (0..run.total).map(|item| {
            let row = salvage.old.try_read(|old| old.item(run.number, item));
            Ok::<_, StoreError>(Entry::Item(row.unwrap_or_else(|_| {
                lost_rows.push(item);
                row_without_cells(&mut salvage.old, &run, item)
            })))
        });
        new_run.add(rows)?;
        new_run.commit(run.clone(), &manifest)?;
        for items in Vec::from_iter(0..run.total).chunks(BATCH) {
            add_journals(&mut salvage, &run, &versions, items, &lost_rows, repair)?;
        }
        salvage.copy_run_details(&run)?;
    }
    repair.lost.extend(salvage.finish()?);
    Ok(())
}

fn row_without_cells(old: &mut Snapshot, run: &RunHeader, item: ItemNo) -> Item {
    let key = old.try_read(|old| old.key_of(run.number, item)).ok().flatten();
    let key = key.unwrap_or_else(|| format!("lost item {}", item + 1));
    Item { key, cells: TaggedValue(Value::Map(Fields::new().into())), lane: 0, doubt: None }
}

fn add_journals(
    salvage: &mut Salvage,
    run: &RunHeader,
    versions: &TaskVersions,
    items: &[ItemNo],
    lost_rows: &[ItemNo],
    repair: &mut Repair,
) -> Result<(), Error> {
    let (mut batch, new) = (Batch::default(), salvage.new.snapshot()?);
    let has_lost_lessons = salvage.old.try_read(|old| old.lessons(Some(&run.task))).is_err();
    for &item in items {
        let journal = salvage.old.try_read(|old| old.journal(run.number, item)).ok();
        let replayed = journal.and_then(|it| Some((versions.replay(&it, |_, _| {}).ok()?, it)));
        let is_by_lesson =
            |state: &ItemState| state.status == Status::Verified && !state.lessons.is_empty();
        let loss = match &replayed {
            _ if lost_rows.binary_search(&item).is_ok() => Some(Loss::Row),
            None => Some(Loss::Journal),
            Some((state, _)) if has_lost_lessons && is_by_lesson(state) => Some(Loss::Lesson),
            Some(_) => None,
        };
        let (mut state, mut records) = replayed.unwrap_or_default();
        let row = new.item(run.number, item)?;
        if let Some(loss) = loss {
            records.push(mark(versions, &mut state, loss)?);
            repair.marked.push(MarkedItem { run_id: run.id.to_string(), key: row.key.clone() });
        }
        batch.add_records(item, &row, &records, &state)?;
    }
    Ok(batch.commit(&salvage.new, run, None).map(drop)?)
}

/// Marks the items that rest on damaged evidence, and only then records that it is lost.
fn give_up_evidence(store: &Store, found: &FsckReport, repair: &mut Repair) -> Result<(), Error> {
    let snapshot = store.snapshot()?;
    for run in snapshot.runs()? {
        let of_run = found.damage.iter().filter(|it| it.run_id.as_deref() == Some(run.id.as_str()));
        let keys: BTreeSet<&String> =
            of_run.filter_map(|it| it.hash.and(it.key.as_ref())).collect();
        let (versions, mut batch) = (TaskVersions::of(&snapshot, run.number)?, Batch::default());
        for key in keys {
            let item = snapshot.named_item(&run, key)?;
            let mut state = snapshot.state(run.number, item)?;
            let row = snapshot.item(run.number, item)?;
            let loader = ScopeLoader { saved: &snapshot, unsaved: &[] };
            let can_go_on = || {
                loader.scope(versions.at(&state), &run, &row, &state).is_ok()
                    && state.write.iter().all(|write| loader.ensure_readable(write).is_ok())
            };
            // What a person has decided stands, and so does a question about a write, if the item
            // could go on from the answer.
            let is_settled = matches!(state.status, Status::Accepted | Status::Rejected);
            let is_asked =
                state.has_failed_write() && can_go_on() || state.reason() == Some(Reason::Damaged);
            if !is_settled && !is_asked {
                let records = [mark(&versions, &mut state, Loss::Evidence)?];
                batch.add_records(item, &row, &records, &state)?;
                repair.marked.push(MarkedItem { run_id: run.id.to_string(), key: key.clone() });
            }
        }
        batch.commit(store, &run, None)?;
    }
    let hashes: HashSet<Hash> = found.damage.iter().filter_map(|damage| damage.hash).collect();
    if !hashes.is_empty() {
        repair.lost.push(format!("{} of the pieces of evidence", hashes.len()));
    }
    Ok(store.give_up_evidence(&Vec::from_iter(hashes))?)
}

/// Hands an item to a person. It may be worked again only if that cannot repeat a write.
fn mark(versions: &TaskVersions, state: &mut ItemState, loss: Loss) -> Result<Record, Error> {
    let task = versions.at(state);
    let (part, may_retry) = match loss {
        Loss::Row => ("row of the input", false),
        Loss::Journal => ("journal", !task.writes()),
        Loss::Lesson => ("lesson", state.may_carry()),
        // Another try could verify the value that was found wrong.
        Loss::Evidence => {
            ("evidence", state.may_carry() && state.reason() != Some(Reason::FoundWrong))
        }
    };
    let next = match may_retry {
        true => "Try it again to work it afresh.",
        false => {
            "It cannot be tried again in this run. See what was done, and accept or reject it."
        }
    };
    let detail = format!("Its {part} was lost to damage in the store. {next}");
    let escalation = Escalation::new(Reason::Damaged, None, &format!("lost {part}"), detail);
    let event = Event::Review(ReviewDecision::Damaged { escalation, may_retry });
    state.apply(task, &event)?;
    Ok(Record { at: Timestamp::now(), by: Actor::Runner, event, why: None })
}
