//! Removing old runs, and the evidence that nothing refers to.
//!
//! All reading is done on snapshots, and each change is a short transaction. A crash between any
//! two of them leaves only waste, which the next `gc` removes.

mod references;
mod repack;
mod runs;

use std::collections::HashSet;
use std::sync::Arc;

use redb::{CompactionError, CompactionMode, ReadableTable, WriteTransaction};
use serde::Serialize;

use self::repack::PackUse;
pub use self::runs::Retention;
use super::{Handle, Store, StoreResult, packs, reserve, schema};
use crate::hash::Hash;

/// How much evidence one transaction takes out of the index.
const BATCH: usize = 2000;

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
    /// Tells a `gc` that is under way about the evidence that a transaction refers to.
    pub(super) fn keep_from_gc(
        &self,
        transaction: &WriteTransaction,
        hashes: impl Iterator<Item = Hash>,
    ) -> StoreResult<()> {
        let mut hashes = hashes.peekable();
        if hashes.peek().is_some() && self.is_evidence_locked() {
            let mut table = transaction.open_table(schema::NEWLY_REFERENCED)?;
            hashes.try_for_each(|hash| table.insert(&hash.0, ()).map(drop))?;
        }
        Ok(())
    }

    /// What [`Self::gc`] would remove.
    pub(crate) fn plan_gc(&self, retention: Retention) -> StoreResult<Collected> {
        let mut collected = Collected::default();
        let _reading = self.hold_evidence()?;
        let idle = packs::idle(self.folder())?;
        let snapshot = self.snapshot()?;
        let mut removed = Vec::new();
        for run in retention.expired(&snapshot.runs()?) {
            removed.extend(runs::removable(&snapshot, run, &mut collected)?);
        }
        let garbage: HashSet<Hash> =
            references::unreferenced(&snapshot, &removed)?.into_iter().collect();
        collected.evidence_removed = garbage.len() as u64;
        collected.bytes_freed =
            PackUse::all(&snapshot, &idle, &garbage)?.iter().map(PackUse::waste).sum();
        Ok(collected)
    }

    pub(crate) fn gc(mut self, retention: Retention) -> StoreResult<Collected> {
        let _collecting = self.lock_evidence()?;
        reserve::release(self.folder());
        let collected = self.collect(retention).and_then(|it| self.compact().map(|()| it));
        reserve::fill(self.folder());
        collected
    }

    fn collect(&self, retention: Retention) -> StoreResult<Collected> {
        let mut collected = Collected::default();
        let all = self.snapshot()?.runs()?;
        for run in retention.expired(&all) {
            self.write(|transaction| {
                let parts = runs::removable(&self.snapshot()?, run, &mut collected)?;
                parts.iter().try_for_each(|part| runs::remove(self, transaction, part))
            })?;
        }
        // Every commit after this one sees the lock, and lists the evidence that it refers to.
        // Packs are made inside transactions, so none is seen between its creation and its lock.
        let idle = self.write(|transaction| {
            schema::clear(transaction, schema::NEWLY_REFERENCED, ..)?;
            packs::idle(self.folder())
        })?;
        let garbage = references::unreferenced(&self.snapshot()?, &[])?;
        let mut spared = HashSet::new();
        for batch in garbage.chunks(BATCH) {
            collected.evidence_removed += self.forget_evidence(batch, &mut spared)?;
        }
        let packs = PackUse::all(&self.snapshot()?, &idle, &HashSet::new())?;
        collected.bytes_freed = packs.iter().map(PackUse::waste).sum();
        repack::repack(self, packs)?;
        Ok(collected)
    }

    /// Takes evidence out of the index, unless a commit has referred to it since it was listed.
    fn forget_evidence(&self, garbage: &[Hash], spared: &mut HashSet<Hash>) -> StoreResult<u64> {
        self.write(|transaction| {
            let mut bases = transaction.open_table(schema::BASES)?;
            let mut referenced = transaction.open_table(schema::NEWLY_REFERENCED)?;
            for entry in referenced.extract_if(.., |_, ()| true)? {
                let hash = Hash(*entry?.0.value());
                spared.insert(hash);
                spared.extend(bases.get(&hash.0)?.map(|base| Hash(*base.value())));
            }
            let mut locations = transaction.open_table(schema::EVIDENCE)?;
            let mut lost = transaction.open_table(schema::LOST_EVIDENCE)?;
            let mut removed = 0;
            for hash in garbage.iter().filter(|hash| !spared.contains(hash)) {
                locations.remove(&hash.0)?;
                bases.remove(&hash.0)?;
                lost.remove(&hash.0)?;
                removed += 1;
            }
            Ok(removed)
        })
    }

    /// Gives the journal's free space back, unless it would hold up a run or a reader.
    fn compact(&mut self) -> StoreResult<()> {
        let is_in_use = self.has_running_run()?;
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
}
