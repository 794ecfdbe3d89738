//! Removing old runs, and the evidence that nothing names.
//!
//! Evidence that is kept is copied to a new pack and synced, one transaction makes the whole
//! change, and only then are old packs deleted. A crash at any point leaves at most a stray pack.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use redb::{Key, ReadableTable, TableDefinition, WriteTransaction};
use serde::Serialize;

use super::packs::{self, Compressed, Pack, PackLocation};
use super::schema::{self, decode};
use super::{RunHeader, RunLock, Store, StoreResult};
use crate::engine::{Record, RunNo, ledger};
use crate::error::StoreError;
use crate::hash::Hash;
use crate::time::Timestamp;

/// Which runs go. With neither limit, none does; with both, a run must be past both.
#[derive(Clone, Copy, Default)]
pub struct Retention {
    /// How many of each task's latest runs stay.
    pub keep: Option<usize>,
    pub older_than: Option<Duration>,
}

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
        // While this is open no run can commit, so nothing comes to name what is found unnamed.
        let (transaction, snapshot) = (self.begin_write()?, self.snapshot()?);
        let (runs, ledger, mut collected) =
            (snapshot.runs()?, snapshot.ledger_entries()?, Collected::default());
        let mut shipped = HashSet::new();
        for run in &runs {
            shipped.extend(snapshot.is_submitted(run.number)?.then_some(run.number));
        }
        drop(snapshot);
        let live_tasks: HashSet<&str> = runs
            .iter()
            .filter(|run| shipped.contains(&run.number) || self.is_running(run.id.as_str()))
            .map(|run| run.task.as_str())
            .collect();
        let intents = ledger.iter().filter_map(|entry| entry.open.as_ref());
        let owners: HashSet<&String> =
            intents.flat_map(|open| open.intent.origin.iter().chain([&open.run])).collect();
        let mut locks: Vec<RunLock> = Vec::new();
        for run in retention.expired(&runs) {
            let id = run.id.to_string();
            if live_tasks.contains(run.task.as_str()) {
                collected.runs_spared.push((id, "a run of its task is going on"));
            } else if owners.contains(&id) {
                collected.runs_spared.push((id, "it has an open intent"));
            } else {
                locks.push(self.lock_run(&id)?);
                remove_run(&transaction, run)?;
                collected.runs_removed.push(id);
            }
        }
        let obsolete = self.sweep(
            &transaction,
            &named_evidence(&transaction, &ledger)?,
            dry_run,
            &mut collected,
        )?;
        if dry_run {
            transaction.abort()?;
        } else {
            transaction.commit()?;
            obsolete.into_iter().try_for_each(|pack| packs::delete(self.folder(), pack))?;
        }
        Ok(collected)
    }

    /// Takes unnamed and damaged evidence out of the index, and gives the packs to delete.
    fn sweep(
        &self,
        transaction: &WriteTransaction,
        named: &HashSet<Hash>,
        dry_run: bool,
        collected: &mut Collected,
    ) -> StoreResult<Vec<u64>> {
        let (volume, mut index) = (&*self.volume, transaction.open_table(schema::EVIDENCE)?);
        let mut kept: HashMap<u64, Vec<(Hash, PackLocation)>> = HashMap::new();
        index.retain(|hash, place| {
            // Damaged evidence goes too, so that the same content can be stored afresh.
            let keep =
                named.contains(&Hash(*hash)) && !packs::is_damaged(volume, Hash(*hash), place);
            kept.entry(place.0).or_default().extend(keep.then_some((Hash(*hash), place)));
            collected.evidence_removed += u64::from(!keep);
            keep
        })?;
        let (mut fresh, mut obsolete): (Option<Pack>, _) = (None, Vec::new());
        for (pack, length) in packs::idle(self.folder())? {
            let pieces = kept.remove(&pack).unwrap_or_default();
            let waste = length.saturating_sub(pieces.iter().map(|(_, place)| place.2).sum());
            if waste == 0 && length > 0 {
                continue;
            }
            collected.bytes_freed += waste;
            obsolete.push(pack);
            for (hash, place) in pieces.into_iter().filter(|_| !dry_run) {
                let target = fresh.take().map_or_else(|| Pack::create(volume), Ok)?;
                index.insert(
                    &hash.0,
                    fresh.insert(target).append(&Compressed::read(volume, hash, place)?)?,
                )?;
            }
        }
        fresh.iter_mut().try_for_each(Pack::sync)?;
        Ok(obsolete)
    }
}

impl Retention {
    fn expired(self, runs: &[RunHeader]) -> Vec<&RunHeader> {
        let (now, mut later): (_, HashMap<&str, usize>) = (Timestamp::now(), HashMap::new());
        let expired = runs.iter().rev().filter(|run| {
            let rank = *later.entry(&run.task).and_modify(|rank| *rank += 1).or_insert(0);
            (self.keep.is_some() || self.older_than.is_some())
                && self.keep.is_none_or(|keep| rank >= keep)
                && self.older_than.is_none_or(|age| run.started.plus(age) <= now)
        });
        expired.collect()
    }
}

fn remove_run(transaction: &WriteTransaction, run: &RunHeader) -> StoreResult<()> {
    fn clear<K: Key + 'static, V: redb::Value + 'static>(
        transaction: &WriteTransaction,
        table: TableDefinition<K, V>,
        range: impl redb::KeyRange<K>,
    ) -> StoreResult<()> {
        Ok(transaction.open_table(table)?.retain_in(range, |_, _| false)?)
    }
    let (number, next): (RunNo, RunNo) = (run.number, run.number + 1);
    for table in [schema::RUNS, schema::MANIFESTS, schema::TALLIES, schema::PLACEMENTS] {
        clear(transaction, table, number..next)?;
    }
    for table in [
        schema::EXECUTIONS,
        schema::INPUT_PAGES,
        schema::ITEMS,
        schema::STATES,
        schema::TASK_REVISIONS,
    ] {
        clear(transaction, table, (number, 0)..(next, 0))?;
    }
    clear(transaction, schema::PENDING, (number, 0)..(next, 0))?;
    clear(transaction, schema::FAILURE_INDEX, (number, 0)..(next, 0))?;
    clear(transaction, schema::STATUS_INDEX, (number, 0)..(next, 0))?;
    clear(transaction, schema::OUTPUT_DIGESTS, (number, 0)..(next, 0))?;
    clear(transaction, schema::KEYS, (number, "")..(next, ""))?;
    clear(transaction, schema::JOURNAL, (number, 0, 0)..(next, 0, 0))?;
    transaction.open_table(schema::RUN_IDS)?.remove(run.id.as_str())?;
    Ok(())
}

fn named_evidence(
    transaction: &WriteTransaction,
    ledger: &[ledger::LedgerEntry],
) -> Result<HashSet<Hash>, StoreError> {
    let mut named: HashSet<Hash> =
        ledger.iter().flat_map(ledger::LedgerEntry::pieces).map(|piece| piece.hash).collect();
    for entry in transaction.open_table(schema::JOURNAL)?.iter()? {
        let records: Vec<Record> = decode(entry?.1.value())?;
        named.extend(
            records.iter().flat_map(|record| record.event.pieces()).map(|piece| piece.hash),
        );
    }
    Ok(named)
}
