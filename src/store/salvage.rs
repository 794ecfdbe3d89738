//! A new database, made of what can still be read in a damaged one.

use std::path::{Path, PathBuf};

use redb::{Key, ReadableTable, Value};
use tempfile::NamedTempFile;

use super::open::{DATABASE, draft_database};
use super::schema::{self, Table, decode, get, put};
use super::{Handle, RunHeader, Snapshot, Store, StoreResult, reindex};
use crate::atomic_file;
use crate::engine::{ItemMemory, RunNo, Tally};
use crate::error::StoreError;
use crate::hash::Hash;

/// Where the damaged database is kept afterwards, beside those of earlier repairs.
fn place_for_damaged(folder: &Path) -> PathBuf {
    let (mut path, mut number) = (folder.join("journal.damaged.redb"), 1);
    while path.exists() {
        number += 1;
        path = folder.join(format!("journal.damaged-{number}.redb"));
    }
    path
}

/// A repair under way. The caller adds each run's items to `new`, from their journals.
pub struct Salvage {
    pub old: Snapshot,
    pub new: Store,
    /// What could not be saved, in words.
    pub losses: Vec<String>,
    draft: NamedTempFile,
}

impl Salvage {
    /// Fails if the store can no longer say which writes were made.
    pub fn begin(store: &Store) -> StoreResult<Self> {
        let folder = store.folder();
        atomic_file::remove_drafts(&folder.join(DATABASE))?;
        let (draft, database) = draft_database(folder)?;
        let new = Store::new(folder, Handle::Writing(database), store.folder_lock.clone());
        let old = store.reopened()?.snapshot()?;
        let mut salvage = Self { old, new, losses: Vec::new(), draft };
        let mut has_ledger = false;
        for source in [schema::LEDGER, schema::LEDGER_COPY] {
            has_ledger |= salvage.copy_as(source, schema::LEDGER)?;
            salvage.copy_as(source, schema::LEDGER_COPY)?;
        }
        let has_cluster = salvage.copy(schema::LEDGER_LOCATIONS)?
            && salvage.copy(schema::OUTBOX)?
            && salvage.copy(schema::PLACEMENTS)?;
        if !has_ledger || !has_cluster {
            return Err(salvage.no_longer_says("which writes were made"));
        }
        if !(salvage.copy(schema::EVIDENCE)? & salvage.copy(schema::BASES)?) {
            salvage.new.write(|transaction| reindex::add_missing(&*store.volume, transaction))?;
        }
        salvage.copy(schema::PAGE_BASES)?;
        salvage.copy(schema::LOST_EVIDENCE)?;
        Ok(salvage)
    }

    /// The runs whose headers can be read, the oldest first.
    pub fn runs(&mut self) -> StoreResult<Vec<RunHeader>> {
        if let Ok(runs) = self.old.try_read(Snapshot::runs) {
            return Ok(runs);
        }
        let mut names = Vec::new();
        let has_all_names = self.scan(schema::RUN_IDS, |id, number| {
            names.push((number, id.to_owned()));
            Ok(())
        })?;
        if !has_all_names {
            self.losses.push("runs whose names cannot be read".to_owned());
        }
        names.sort();
        names.dedup();
        let mut runs = Vec::new();
        for (number, id) in names {
            match self.old.try_read(|old| get(&old.transaction.open_table(schema::RUNS)?, number)) {
                Ok(Some(run)) => runs.push(run),
                _ => self.losses.push(format!("the run {id}")),
            }
        }
        Ok(runs)
    }

    /// Copies what a run has beside its items and their journals.
    pub fn copy_run_details(&mut self, run: &RunHeader) -> StoreResult<()> {
        let number = run.number;
        self.copy_run(schema::TASK_REVISIONS, number)?;
        self.copy_run(schema::INPUT_PAGES, number)?;
        if !(self.copy_run(schema::EXECUTIONS, number)?
            & self.copy_run(schema::LESSON_NOTES, number)?)
        {
            self.losses.push(format!("the times and notes in the report of {}", run.id));
        }
        let has_catalogue = self.copy_run(schema::ROWS, number)?
            && self.copy_run(schema::PRODUCTS, number)?
            && self.copy_run(schema::OFFERS, number)?;
        if !has_catalogue && run.catalogue.is_some() {
            self.new.record_header(&RunHeader { catalogue: None, ..run.clone() })?;
            self.losses.push(format!("the catalogue of {}, so that it has no comparison", run.id));
        }
        // A total that was made at some revision must not take a later change for that one.
        let old = self.old.try_read(|old| old.tally(number));
        let revision = old.map_or(u64::from(u32::MAX), |tally| tally.revision);
        let tally = Tally { revision, ..self.new.snapshot()?.tally(number)? };
        self.new.write(|transaction| put(transaction, schema::TALLIES, number, &tally))
    }

    /// Puts the new database in place, and gives the losses. What outlives runs is copied last, so
    /// that what adding the runs has made of it stays only where the original is lost.
    pub fn finish(mut self) -> StoreResult<Vec<String>> {
        self.copy(schema::MEMORY_COPY)?;
        let has_answers = self.copy_as(schema::MEMORY_COPY, schema::MEMORY)?;
        let has_memory = self.copy(schema::MEMORY)?;
        if !has_answers && !has_memory {
            return Err(self.no_longer_says("which results were found wrong"));
        }
        if !has_answers {
            self.copy_answers()?;
        }
        let kept = [
            (has_memory, "some outputs that were remembered from removed runs"),
            (self.copy(schema::LESSONS)?, "some lessons"),
            (self.copy(schema::FOLLOW_UPS)?, "what a decision had yet to change in other runs"),
            (self.copy(schema::SCORES)?, "some scores of causes"),
            (self.copy(schema::SPOT_CHECKS)?, "some counts of spot-checks"),
            (
                self.copy(schema::BASELINES)?,
                "some of the earlier values that changes are shown against",
            ),
            (self.copy(schema::ALERTS)?, "some alerts"),
            (
                self.copy(schema::ALERT_STATES)? & self.copy(schema::TESTED_ROWS)?,
                "which alerts were true, so that some may be sent again",
            ),
        ];
        let Self { old, new, mut losses, draft, .. } = self;
        losses.extend(kept.into_iter().filter(|it| !it.0).map(|it| it.1.to_owned()));
        let folder = new.folder().to_owned();
        drop((old, new));
        std::fs::hard_link(folder.join(DATABASE), place_for_damaged(&folder))?;
        atomic_file::replace(draft, &folder.join(DATABASE))?;
        Ok(losses)
    }

    fn no_longer_says(&self, what: &str) -> StoreError {
        let path = self.new.folder().join(DATABASE);
        StoreError::Damaged(format!("{} no longer says {what}", path.display()))
    }

    /// Makes the second copy of memory's answers again.
    fn copy_answers(&self) -> StoreResult<()> {
        self.new.write(|transaction| {
            for entry in transaction.open_table(schema::MEMORY)?.iter()? {
                let (key, memory) = entry?;
                let memory: ItemMemory = decode(memory.value())?;
                if memory.has_answers() {
                    put(transaction, schema::MEMORY_COPY, key.value(), &memory)?;
                }
            }
            Ok(())
        })
    }

    fn copy<K: Key + 'static, V: Value + 'static>(
        &mut self,
        table: Table<K, V>,
    ) -> StoreResult<bool> {
        self.copy_as(table, table)
    }

    /// Copies what it can of a table, and says whether that is all.
    fn copy_as<K: Key + 'static, V: Value + 'static>(
        &mut self,
        source: Table<K, V>,
        target: Table<K, V>,
    ) -> StoreResult<bool> {
        self.new.clone().write(|transaction| {
            let mut target = transaction.open_table(target)?;
            self.scan(source, |key, value| Ok(target.insert(key, value).map(drop)?))
        })
    }

    /// Visits a table from its start up to any damage, and then from its end.
    fn scan<K: Key + 'static, V: Value + 'static>(
        &mut self,
        table: Table<K, V>,
        mut visit: impl FnMut(K::SelfType<'_>, V::SelfType<'_>) -> StoreResult<()>,
    ) -> StoreResult<bool> {
        for is_forward in [true, false] {
            let scanned = self.old.try_read(|old| {
                let table = old.transaction.open_table(table)?;
                let mut entries = table.iter()?;
                while let Some(entry) =
                    if is_forward { entries.next() } else { entries.next_back() }
                {
                    let (key, value) = entry?;
                    visit(key.value(), value.value())?;
                }
                Ok(())
            });
            if is_sound(scanned)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Copies a run's entries up to any damage, and says whether that is all.
    fn copy_run<V: Value + 'static>(
        &mut self,
        table: Table<(RunNo, u32), V>,
        run: RunNo,
    ) -> StoreResult<bool> {
        let old = &mut self.old;
        self.new.write(|transaction| {
            let mut target = transaction.open_table(table)?;
            is_sound(old.try_read(|old| {
                for entry in old.transaction.open_table(table)?.range((run, 0)..=(run, u32::MAX))? {
                    let (key, value) = entry?;
                    target.insert(key.value(), value.value())?;
                }
                Ok(())
            }))
        })
    }
}

/// Any failure but damage, such as a full disk, ends the repair.
fn is_sound(result: StoreResult<()>) -> StoreResult<bool> {
    match result {
        Err(StoreError::Damaged(_)) => Ok(false),
        other => other.map(|()| true),
    }
}

impl Store {
    /// Records that this evidence is lost, so that `fsck` does not report it again.
    pub(crate) fn give_up_evidence(&self, hashes: &[Hash]) -> StoreResult<()> {
        self.write(|transaction| {
            let mut lost = transaction.open_table(schema::LOST_EVIDENCE)?;
            hashes.iter().try_for_each(|hash| Ok(lost.insert(&hash.0, ()).map(drop)?))
        })
    }
}
