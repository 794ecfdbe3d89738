//! Which runs `gc` removes, and their removal.

use std::collections::HashMap;
use std::time::Duration;

use redb::{ReadableTable, WriteTransaction};

use super::Collected;
use crate::engine::ledger::LedgerEntry;
use crate::engine::{Decision, Event, ItemMemory};
use crate::store::schema::{self, clear, get, put};
use crate::store::{LastWriter, RunHeader, Snapshot, Store, StoreResult, alerts};
use crate::task::Effect;
use crate::time::Timestamp;

/// Which runs go. With neither limit, none does; with both, a run must be past both.
#[derive(Clone, Copy, Default)]
pub struct Retention {
    /// How many of each task's latest runs stay.
    pub keep: Option<usize>,
    pub older_than: Option<Duration>,
}

impl Retention {
    pub(super) fn expired(self, runs: &[RunHeader]) -> Vec<&RunHeader> {
        let now = Timestamp::now();
        let mut later: HashMap<&str, usize> = HashMap::new();
        let expired = runs.iter().rev().filter(|run| run.links.part_of.is_none()).filter(|run| {
            let rank = *later.entry(&run.task).and_modify(|rank| *rank += 1).or_insert(0);
            (self.keep.is_some() || self.older_than.is_some())
                && self.keep.is_none_or(|keep| rank >= keep)
                && self.older_than.is_none_or(|age| run.started.plus(age) <= now)
        });
        expired.collect()
    }
}

/// An expired run with its parts, or none of them if it must stay. Either way, it is noted.
pub fn removable(
    snapshot: &Snapshot,
    run: &RunHeader,
    collected: &mut Collected,
) -> StoreResult<Vec<RunHeader>> {
    let all = snapshot.runs()?;
    let parts = with_parts(run, &all);
    if let Some(why) = reason_to_stay(snapshot, &parts, &all)? {
        collected.runs_spared.push((run.id.to_string(), why));
        return Ok(Vec::new());
    }
    collected.runs_removed.extend(parts.iter().map(|part| part.id.to_string()));
    Ok(parts.into_iter().cloned().collect())
}

fn reason_to_stay(
    snapshot: &Snapshot,
    parts: &[&RunHeader],
    all: &[RunHeader],
) -> StoreResult<Option<&'static str>> {
    for run in all.iter().filter(|run| parts.iter().any(|part| part.task == run.task)) {
        if snapshot.is_submitted(run.number)? || snapshot.store.is_running(run.id.as_str()) {
            return Ok(Some("a run of its task is going on"));
        }
    }
    for part in parts {
        if snapshot.has_open_intent(part)? {
            return Ok(Some("it has an open intent"));
        }
        if is_last_with_once_writes(snapshot, part, all)? {
            return Ok(Some("it is the last with a `once` stage, and would show a rename"));
        }
    }
    for part in parts {
        let undone = snapshot.undone_items(part.number)?;
        if undone.iter().any(|item| item.state.undo_in_doubt().is_some()) {
            return Ok(Some("it has an undo that may still land"));
        }
        let Some(last_undo) = undone.iter().map(|item| item.at).max() else { continue };
        let mut later = all.iter().filter(|run| run.task == part.task && run.number > part.number);
        if later.any(|run| run.started <= last_undo || run.is_or_continues(part.id.as_str())) {
            return Ok(Some("it has taken back writes that a later run may rest on"));
        }
    }
    let is_needed = |part: &&RunHeader| {
        let mut later = all.iter().filter(|run| run.is_inheriting() && run.id != part.id);
        later.any(|later| later.is_or_continues(part.id.as_str()))
    };
    Ok(parts.iter().any(is_needed).then_some("a later run is still to carry items over from it"))
}

fn is_last_with_once_writes(
    snapshot: &Snapshot,
    run: &RunHeader,
    all: &[RunHeader],
) -> StoreResult<bool> {
    let text = |run: &RunHeader| snapshot.manifest(run.number).map(|it| it.definition.text);
    if let Some(next) = all.iter().find(|it| it.task == run.task && it.number > run.number)
        && text(next)? == text(run)?
    {
        return Ok(false);
    }
    let writers = snapshot.last_writers(&run.task)?;
    let own = writers.iter().filter(|it| it.run.number == run.number).flat_map(LastWriter::stages);
    for stage in own.filter(|stage| stage.effect == Some(Effect::Once)) {
        if snapshot.may_have_writes(&run.task, stage)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// A run, and the runs of its inputs and its `[[finally]]`, which stay and go with it.
fn with_parts<'a>(run: &'a RunHeader, all: &'a [RunHeader]) -> Vec<&'a RunHeader> {
    let parts = all.iter().filter(|part| part.links.part_of.as_ref() == Some(&run.id));
    [run].into_iter().chain(parts.flat_map(|part| with_parts(part, all))).collect()
}

/// By key, the entries of memory that come from this run, with the evidence that they take over.
pub fn memories_with_evidence(
    snapshot: &Snapshot,
    run: &RunHeader,
) -> StoreResult<Vec<(String, ItemMemory)>> {
    let mut memories = Vec::new();
    let keys = snapshot.transaction.open_table(schema::KEYS)?;
    for entry in keys.range((run.number, "")..(run.number + 1, ""))? {
        let (key, item) = entry?;
        let mut memory = snapshot.memory(&run.task, key.value().1)?;
        if memory.rests_on(run.id.as_str()) {
            let records = snapshot.journal(run.number, item.value())?;
            let pieces = records.iter().flat_map(|record| record.event.pieces()).cloned();
            memory.keep_evidence(run.id.as_str(), pieces.collect());
            memories.push((key.value().1.to_owned(), memory));
        }
    }
    Ok(memories)
}

/// `undo` in an earlier run must know of later writes, and a cluster's ledger is not in the store.
fn keep_times_of_writes(
    snapshot: &Snapshot,
    transaction: &WriteTransaction,
    run: &RunHeader,
) -> StoreResult<()> {
    let is_earlier = |other: &RunHeader| other.task == run.task && other.number < run.number;
    if snapshot.ledger_location(&run.task)?.is_none() || !snapshot.runs()?.iter().any(is_earlier) {
        return Ok(());
    }
    for item in 0..run.total {
        for write in snapshot.state(run.number, item)?.undo_targets() {
            let Some((at, stage)) = write.at.zip(run.stages.get(write.stage)) else { continue };
            let basis = snapshot.journal(run.number, item)?.iter().rev().find_map(|record| {
                let Event::Decision(Decision::Intend(intent)) = &record.event else { return None };
                (intent.stage == write.stage).then_some(intent.basis)
            });
            let item_key = snapshot.item(run.number, item)?.key;
            let key = (run.task.as_str(), stage.as_str(), item_key.as_str());
            let mut entry: LedgerEntry =
                get(&transaction.open_table(schema::LEDGER)?, key)?.unwrap_or_default();
            if basis.is_some() && entry.last_made.is_none_or(|(known, _)| known < at) {
                entry.last_made = Some((at, basis));
                schema::put_ledger_entry(transaction, key, &entry)?;
            }
        }
    }
    Ok(())
}

pub fn remove(store: &Store, transaction: &WriteTransaction, run: &RunHeader) -> StoreResult<()> {
    let _not_running = store.lock_run(run.id.as_str())?;
    let snapshot = store.snapshot()?;
    for (key, memory) in memories_with_evidence(&snapshot, run)? {
        put(transaction, schema::MEMORY, (&run.task, &key), &memory)?;
        if memory.has_answers() {
            put(transaction, schema::MEMORY_COPY, (&run.task, &key), &memory)?;
        }
    }
    keep_times_of_writes(&snapshot, transaction, run)?;
    drop(snapshot);
    let number = run.number;
    let next = number + 1;
    for table in [schema::RUNS, schema::MANIFESTS, schema::TALLIES, schema::PLACEMENTS] {
        clear(transaction, table, number..next)?;
    }
    clear(transaction, schema::EXECUTIONS, (number, 0)..(next, 0))?;
    clear(transaction, schema::INPUT_PAGES, (number, 0)..(next, 0))?;
    clear(transaction, schema::ITEMS, (number, 0)..(next, 0))?;
    clear(transaction, schema::STATES, (number, 0)..(next, 0))?;
    clear(transaction, schema::TASK_REVISIONS, (number, 0)..(next, 0))?;
    clear(transaction, schema::LESSON_NOTES, (number, 0)..(next, 0))?;
    clear(transaction, schema::ROWS, (number, 0)..(next, 0))?;
    clear(transaction, schema::PRODUCTS, (number, 0)..(next, 0))?;
    clear(transaction, schema::OFFERS, (number, 0)..(next, 0))?;
    clear(transaction, schema::BASELINES, (number, 0)..(next, 0))?;
    clear(transaction, schema::PRICES, (number, 0)..(next, 0))?;
    clear(transaction, schema::PRICE_UNITS, (number, 0)..(next, 0))?;
    alerts::remove_delivered(transaction, run)?;
    clear(transaction, schema::PENDING, (number, 0)..(next, 0))?;
    clear(transaction, schema::FAILURE_INDEX, (number, 0)..(next, 0))?;
    clear(transaction, schema::STATUS_INDEX, (number, 0)..(next, 0))?;
    clear(transaction, schema::OUTPUT_DIGESTS, (number, 0)..(next, 0))?;
    clear(transaction, schema::KEYS, (number, "")..(next, ""))?;
    clear(transaction, schema::JOURNAL, (number, 0, 0)..(next, 0, 0))?;
    transaction.open_table(schema::RUN_IDS)?.remove(run.id.as_str())?;
    Ok(())
}
