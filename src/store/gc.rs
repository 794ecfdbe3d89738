//! Removing old runs, and the evidence that nothing refers to.
//!
//! Evidence that is kept is copied to a new pack and synced, one transaction makes the whole
//! change, and only then are old packs deleted. A crash at any point leaves at most a stray pack.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use redb::{CompactionError, CompactionMode, ReadableTable, WriteTransaction};
use serde::Serialize;

use super::packs::{self, Compressed, Pack, PackLocation};
use super::schema::{self, clear, decode, encode, get};
use super::{Handle, RunHeader, RunLock, Store, StoreResult};
use crate::engine::ledger::LedgerEntry;
use crate::engine::{ItemMemory, Observation, Record};
use crate::hash::Hash;
use crate::lesson::Lesson;
use crate::time::Timestamp;

/// Which runs go. With neither limit, none does; with both, a run must be past both.
#[derive(Clone, Copy, Default)]
pub struct Retention {
    /// How many of each task's latest runs stay.
    pub keep: Option<usize>,
    pub older_than: Option<Duration>,
}

/// What `gc` removed, or would remove.
#[derive(Default, Serialize)]
pub struct Collected {
    pub runs_removed: Vec<String>,
    /// Runs that were due to go, each with why it stays.
    pub runs_spared: Vec<(String, &'static str)>,
    pub evidence_removed: u64,
    pub bytes_freed: u64,
}

impl Store {
    pub(crate) fn gc(&self, retention: Retention, dry_run: bool) -> StoreResult<Collected> {
        // While this is open no run can commit, so unreferenced evidence stays unreferenced.
        let transaction = self.begin_write()?;
        let snapshot = self.snapshot()?;
        let runs = snapshot.runs()?;
        let ledger = snapshot.ledger_entries()?;
        let mut live_tasks = HashSet::new();
        for run in &runs {
            if snapshot.is_submitted(run.number)? || self.is_running(run.id.as_str()) {
                live_tasks.insert(run.task.as_str());
            }
        }
        drop(snapshot);
        let mut collected = Collected::default();
        let intents = ledger.iter().filter_map(|entry| entry.open.as_ref());
        let owners: HashSet<&String> =
            intents.flat_map(|open| open.intent.origin.iter().chain([&open.run])).collect();
        let mut locks: Vec<RunLock> = Vec::new();
        let inheriting = || runs.iter().filter(|run| run.is_inheriting());
        for run in retention.expired(&runs) {
            let (id, parts) = (run.id.to_string(), with_parts(run, &runs));
            let is_needed = |part: &&RunHeader| {
                inheriting()
                    .any(|later| later.id != part.id && later.is_or_continues(part.id.as_str()))
            };
            if parts.iter().any(|part| live_tasks.contains(part.task.as_str())) {
                collected.runs_spared.push((id, "a run of its task is going on"));
            } else if parts.iter().any(|part| owners.contains(&part.id.to_string())) {
                collected.runs_spared.push((id, "it has an open intent"));
            } else if parts.iter().any(is_needed) {
                collected
                    .runs_spared
                    .push((id, "a later run is still to carry items over from it"));
            } else {
                for part in parts {
                    locks.push(self.lock_run(part.id.as_str())?);
                    keep_remembered_evidence(&transaction, part)?;
                    remove_run(&transaction, part)?;
                    collected.runs_removed.push(part.id.to_string());
                }
            }
        }
        let referenced = referenced_evidence(&transaction, &ledger)?;
        let obsolete = self.sweep(&transaction, &referenced, dry_run, &mut collected)?;
        if dry_run {
            transaction.abort()?;
        } else {
            transaction.commit()?;
            obsolete.into_iter().try_for_each(|pack| packs::delete(self.folder(), pack))?;
        }
        Ok(collected)
    }

    /// Gives the journal's free space back, unless it would hold up a run or a reader.
    pub(crate) fn compact(mut self) -> StoreResult<()> {
        let runs = self.snapshot()?.runs()?;
        let is_in_use = runs.iter().any(|run| self.is_running(run.id.as_str()));
        let (false, Some(Handle::Writing(database))) =
            (is_in_use, Arc::get_mut(&mut self.database))
        else {
            return Ok(());
        };
        match database.compact(CompactionMode::default()) {
            Ok(_) | Err(CompactionError::TransactionInProgress) => Ok(()),
            Err(cause) => Err(cause.into()),
        }
    }

    /// Takes unreferenced evidence out of the index, and gives the packs to delete.
    fn sweep(
        &self,
        transaction: &WriteTransaction,
        referenced: &HashSet<Hash>,
        dry_run: bool,
        collected: &mut Collected,
    ) -> StoreResult<Vec<u64>> {
        let volume = &*self.volume;
        let mut index = transaction.open_table(schema::EVIDENCE)?;
        let mut kept: HashMap<u64, Vec<(Hash, PackLocation)>> = HashMap::new();
        index.retain(|&hash, location| {
            let hash = Hash(hash);
            let keep = referenced.contains(&hash);
            if keep {
                kept.entry(location.0).or_default().push((hash, location));
            } else {
                collected.evidence_removed += 1;
            }
            keep
        })?;
        let mut fresh = None;
        let mut obsolete = Vec::new();
        for (pack, length) in packs::idle(self.folder())? {
            let pieces = kept.remove(&pack).unwrap_or_default();
            let waste = length.saturating_sub(pieces.iter().map(|(_, location)| location.2).sum());
            // One that is cut short may be half restored.
            let is_short =
                pieces.iter().any(|(_, (_, offset, size))| offset.saturating_add(*size) > length);
            if waste == 0 && length > 0 || is_short {
                continue;
            }
            collected.bytes_freed += waste;
            obsolete.push(pack);
            if dry_run {
                continue;
            }
            for (hash, location) in pieces {
                let target = Pack::get_or_create(&mut fresh, volume)?;
                index
                    .insert(&hash.0, target.append(&Compressed::read(volume, hash, location)?)?)?;
            }
        }
        if let Some(pack) = &mut fresh {
            pack.sync()?;
        }
        Ok(obsolete)
    }
}

impl Retention {
    fn expired(self, runs: &[RunHeader]) -> Vec<&RunHeader> {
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

/// A run, and the runs of its inputs and its `[[finally]]`, which stay and go with it.
fn with_parts<'a>(run: &'a RunHeader, all: &'a [RunHeader]) -> Vec<&'a RunHeader> {
    let parts = all.iter().filter(|part| part.links.part_of.as_ref() == Some(&run.id));
    [run].into_iter().chain(parts.flat_map(|part| with_parts(part, all))).collect()
}

/// Memory takes over the evidence of the items whose entries come from this run.
fn keep_remembered_evidence(transaction: &WriteTransaction, run: &RunHeader) -> StoreResult<()> {
    let journal = transaction.open_table(schema::JOURNAL)?;
    let mut memories = transaction.open_table(schema::MEMORY)?;
    let keys = transaction.open_table(schema::KEYS)?;
    for entry in keys.range((run.number, "")..(run.number + 1, ""))? {
        let (key, item) = entry?;
        let key = (run.task.as_str(), key.value().1);
        let memory: Option<ItemMemory> = get(&memories, key)?;
        let Some(mut memory) = memory.filter(|it| it.rests_on(run.id.as_str())) else { continue };
        let records = schema::records(&journal, (run.number, item.value()))?;
        let pieces = records.iter().flat_map(|record| record.event.pieces()).cloned();
        memory.keep_evidence(run.id.as_str(), pieces.collect());
        memories.insert(key, &*encode(&memory)?)?;
    }
    Ok(())
}

fn remove_run(transaction: &WriteTransaction, run: &RunHeader) -> StoreResult<()> {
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
    super::alerts::remove_delivered(transaction, run)?;
    clear(transaction, schema::PENDING, (number, 0)..(next, 0))?;
    clear(transaction, schema::FAILURE_INDEX, (number, 0)..(next, 0))?;
    clear(transaction, schema::STATUS_INDEX, (number, 0)..(next, 0))?;
    clear(transaction, schema::OUTPUT_DIGESTS, (number, 0)..(next, 0))?;
    clear(transaction, schema::KEYS, (number, "")..(next, ""))?;
    clear(transaction, schema::JOURNAL, (number, 0, 0)..(next, 0, 0))?;
    transaction.open_table(schema::RUN_IDS)?.remove(run.id.as_str())?;
    Ok(())
}

fn referenced_evidence(
    transaction: &WriteTransaction,
    ledger: &[LedgerEntry],
) -> StoreResult<HashSet<Hash>> {
    let mut hashes: HashSet<Hash> =
        ledger.iter().flat_map(LedgerEntry::pieces).map(|piece| piece.hash).collect();
    for entry in transaction.open_table(schema::JOURNAL)?.iter()? {
        let records: Vec<Record> = decode(entry?.1.value())?;
        hashes.extend(records.iter().flat_map(|it| it.event.pieces()).map(|piece| piece.hash));
    }
    for entry in transaction.open_table(schema::MEMORY)?.iter()? {
        hashes.extend(decode::<ItemMemory>(entry?.1.value())?.pieces().map(|piece| piece.hash));
    }
    for entry in transaction.open_table(schema::BASELINES)?.iter()? {
        let last: Option<Observation> = decode(entry?.1.value().3)?;
        hashes.extend(last.and_then(|last| Some(last.output.piece()?.hash)));
    }
    for entry in transaction.open_table(schema::LESSONS)?.iter()? {
        hashes.extend(decode::<Lesson>(entry?.1.value())?.evidence.iter().map(|piece| piece.hash));
    }
    Ok(hashes)
}
