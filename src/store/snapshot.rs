//! Reading a store.

use std::sync::OnceLock;

use redb::{Key, ReadOnlyTable, ReadTransaction, ReadableTable, TableDefinition, TableError};

use super::schema::{self, Encoded, decode, get};
use super::{
    Execution, InputPage, Item, LedgerKey, LessonNote, RunHeader, RunManifest, StatusIndexEntry,
    Store, StoreResult, TaskRevision,
};
use crate::engine::{ItemNo, ItemState, Lane, Record, RunNo, Status, Tally, ledger};
use crate::error::StoreError;

/// A read-only view of a store at one moment.
pub struct Snapshot {
    pub(super) tables: ItemTables,
    pub(super) transaction: ReadTransaction,
    /// Keeps the database open, and so is dropped last.
    pub(super) store: Store,
}

/// The tables that are read for item after item. To open one costs as much as a lookup.
#[derive(Default)]
pub(super) struct ItemTables {
    items: KeptTable<(RunNo, ItemNo)>,
    states: KeptTable<(RunNo, ItemNo)>,
    journal: KeptTable<(RunNo, ItemNo, u32)>,
    pub memory: KeptTable<(&'static str, &'static str)>,
    pub lessons: KeptTable<(&'static str, &'static str, u64)>,
}

type KeptTable<K> = OnceLock<Option<ReadOnlyTable<K, Encoded>>>;

impl Snapshot {
    /// As [`Self::table_if_any`], but opened only once.
    pub(super) fn kept<'s, K: Key + 'static>(
        &self,
        kept: &'s KeptTable<K>,
        table: schema::Table<K>,
    ) -> StoreResult<Option<&'s ReadOnlyTable<K, Encoded>>> {
        if let Some(open) = kept.get() {
            return Ok(open.as_ref());
        }
        let open = self.table_if_any(table)?;
        Ok(kept.get_or_init(|| open).as_ref())
    }

    /// Every run, the oldest first.
    pub fn runs(&self) -> StoreResult<Vec<RunHeader>> {
        let table = self.transaction.open_table(schema::RUNS)?;
        table.iter()?.map(|entry| decode(entry?.1.value())).collect()
    }

    /// The runs before this one, the latest first.
    pub fn runs_before(
        &self,
        run: RunNo,
    ) -> StoreResult<impl Iterator<Item = StoreResult<RunHeader>> + use<>> {
        let entries = self.transaction.open_table(schema::RUNS)?.range_owned(..run)?;
        Ok(entries.rev().map(|entry| decode(entry?.1.value())))
    }

    pub fn run(&self, id: &str) -> StoreResult<Option<RunHeader>> {
        match self.transaction.open_table(schema::RUN_IDS)?.get(id)? {
            Some(number) => get(&self.transaction.open_table(schema::RUNS)?, number.value()),
            None => Ok(None),
        }
    }

    pub fn manifest(&self, run: RunNo) -> StoreResult<RunManifest> {
        get(&self.transaction.open_table(schema::MANIFESTS)?, run)?
            .ok_or_else(|| missing("a run's task"))
    }

    /// The run's criteria before each change, the oldest first.
    pub fn task_revisions(&self, run: RunNo) -> StoreResult<Vec<TaskRevision>> {
        let table = self.transaction.open_table(schema::TASK_REVISIONS)?;
        table.range((run, 0)..=(run, u32::MAX))?.map(|entry| decode(entry?.1.value())).collect()
    }

    /// A store of format 1 that cannot be written to lacks the newer tables.
    pub(super) fn table_if_any<K: Key + 'static, V: redb::Value + 'static>(
        &self,
        table: TableDefinition<K, V>,
    ) -> StoreResult<Option<ReadOnlyTable<K, V>>> {
        match self.transaction.open_table(table) {
            Err(TableError::TableDoesNotExist(_)) => Ok(None),
            table => Ok(Some(table?)),
        }
    }

    pub fn lesson_notes(&self, run: RunNo) -> StoreResult<Vec<LessonNote>> {
        let Some(table) = self.table_if_any(schema::LESSON_NOTES)? else { return Ok(Vec::new()) };
        table.range((run, 0)..=(run, u32::MAX))?.map(|entry| decode(entry?.1.value())).collect()
    }

    pub fn executions(&self, run: RunNo) -> StoreResult<Vec<Execution>> {
        let table = self.transaction.open_table(schema::EXECUTIONS)?;
        table.range((run, 0)..=(run, u32::MAX))?.map(|entry| decode(entry?.1.value())).collect()
    }

    pub fn input_page(&self, run: RunNo, number: u32) -> StoreResult<Option<InputPage>> {
        get(&self.transaction.open_table(schema::INPUT_PAGES)?, (run, number))
    }

    pub fn tally(&self, run: RunNo) -> StoreResult<Tally> {
        Ok(get(&self.transaction.open_table(schema::TALLIES)?, run)?.unwrap_or_default())
    }

    /// Whether all of the run's items are listed, and none is pending.
    pub fn is_finished(&self, run: &RunHeader) -> StoreResult<bool> {
        Ok(!run.listing && self.tally(run.number)?.finished() == u64::from(run.total))
    }

    pub fn pending(&self, run: RunNo) -> StoreResult<Vec<(ItemNo, Lane)>> {
        let table = self.transaction.open_table(schema::PENDING)?;
        let entries = table.range((run, 0)..=(run, ItemNo::MAX))?;
        entries.map(|entry| Ok(entry.map(|(key, lane)| (key.value().1, lane.value()))?)).collect()
    }

    /// The finished items that are not verified or are in the sample, in the order of the input.
    pub fn status_index(
        &self,
        run: RunNo,
    ) -> StoreResult<impl Iterator<Item = StoreResult<(ItemNo, StatusIndexEntry)>> + use<>> {
        let table = self.transaction.open_table(schema::STATUS_INDEX)?;
        Ok(table.range_owned((run, 0)..=(run, ItemNo::MAX))?.map(|entry| {
            let (key, packed) = entry?;
            Ok((key.value().1, StatusIndexEntry::unpack(packed.value())?))
        }))
    }

    /// The first `limit` of those that are `wanted`.
    pub fn status_index_where(
        &self,
        run: RunNo,
        limit: usize,
        wanted: impl Fn(&StatusIndexEntry) -> bool,
    ) -> StoreResult<Vec<ItemNo>> {
        let entries =
            self.status_index(run)?.filter(|entry| entry.as_ref().map_or(true, |it| wanted(&it.1)));
        entries.take(limit).map(|entry| Ok(entry?.0)).collect()
    }

    /// The first `limit` items that need a person.
    pub fn escalated(&self, run: RunNo, limit: usize) -> StoreResult<Vec<ItemNo>> {
        self.status_index_where(run, limit, |item| item.status == Status::NeedsHuman)
    }

    /// Visits each item's key, in the order of the keys.
    pub fn each_key(&self, run: RunNo, mut visit: impl FnMut(&str, ItemNo)) -> StoreResult<()> {
        for entry in self.transaction.open_table(schema::KEYS)?.range((run, "")..(run + 1, ""))? {
            let (key, item) = entry?;
            visit(key.value().1, item.value());
        }
        Ok(())
    }

    /// For each item of `to`, the item of `from` that has the same key.
    pub fn partners(&self, from: &RunHeader, to: &RunHeader) -> StoreResult<Vec<Option<ItemNo>>> {
        let mut partners = vec![None; to.total as usize];
        let table = self.transaction.open_table(schema::KEYS)?;
        let [ones, others] =
            [from.number, to.number].map(|run| table.range((run, "")..(run + 1, "")));
        let (mut ones, mut others) = (ones?, others?);
        let (mut one, mut other) = (ones.next().transpose()?, others.next().transpose()?);
        while let (Some((key, item)), Some((others_key, others_item))) = (&one, &other) {
            let order = key.value().1.cmp(others_key.value().1);
            if order.is_eq()
                && let Some(partner) = partners.get_mut(others_item.value() as usize)
            {
                *partner = Some(item.value());
            }
            if order.is_le() {
                one = ones.next().transpose()?;
            }
            if order.is_ge() {
                other = others.next().transpose()?;
            }
        }
        Ok(partners)
    }

    pub fn find_item(&self, run: RunNo, key: &str) -> StoreResult<Option<ItemNo>> {
        Ok(self.transaction.open_table(schema::KEYS)?.get((run, key))?.map(|number| number.value()))
    }

    /// The state of the run's item with this key, if it has one.
    pub fn find_state(&self, run: RunNo, key: &str) -> StoreResult<Option<ItemState>> {
        self.find_item(run, key)?.map(|item| self.state(run, item)).transpose()
    }

    /// An item's key by the index alone, for when its row cannot be read.
    pub fn key_of(&self, run: RunNo, item: ItemNo) -> StoreResult<Option<String>> {
        for entry in self.transaction.open_table(schema::KEYS)?.range((run, "")..(run + 1, ""))? {
            let (key, number) = entry?;
            if number.value() == item {
                return Ok(Some(key.value().1.to_owned()));
            }
        }
        Ok(None)
    }

    pub fn item(&self, run: RunNo, item: ItemNo) -> StoreResult<Item> {
        self.about_item(run, item, self.row(run, item))?.ok_or_else(|| missing("an item"))
    }

    pub fn state(&self, run: RunNo, item: ItemNo) -> StoreResult<ItemState> {
        let read = || get(self.required(&self.tables.states, schema::STATES)?, (run, item));
        Ok(self.about_item(run, item, read())?.unwrap_or_default())
    }

    pub fn journal(&self, run: RunNo, item: ItemNo) -> StoreResult<Vec<Record>> {
        let read =
            || schema::records(self.required(&self.tables.journal, schema::JOURNAL)?, (run, item));
        self.about_item(run, item, read())
    }

    pub fn ledger(&self, key: &LedgerKey) -> StoreResult<ledger::LedgerEntry> {
        Ok(get(&self.transaction.open_table(schema::LEDGER)?, key.parts())?.unwrap_or_default())
    }

    pub fn ledger_entries(&self) -> StoreResult<Vec<ledger::LedgerEntry>> {
        let table = self.transaction.open_table(schema::LEDGER)?;
        table.iter()?.map(|entry| decode(entry?.1.value())).collect()
    }

    /// Reads, and stays usable if that fails. The database refuses every call after a failure.
    pub fn try_read<T>(&mut self, read: impl FnOnce(&Self) -> StoreResult<T>) -> StoreResult<T> {
        let result = read(self);
        if result.is_err() {
            self.reopen()?;
        }
        result
    }

    /// Becomes a snapshot of the store as it is now, through a new handle.
    pub fn reopen(&mut self) -> StoreResult<()> {
        *self = self.store.reopened()?.snapshot()?;
        Ok(())
    }

    /// Adds to an error of damage which item it was found in.
    fn about_item<T>(&self, run: RunNo, item: ItemNo, result: StoreResult<T>) -> StoreResult<T> {
        let Err(StoreError::Damaged(what)) = result else { return result };
        let snapshot = || self.store.reopened().and_then(|store| store.snapshot()).ok();
        let by_row = || snapshot()?.row(run, item).ok()?;
        let key = by_row().map(|row| row.key).or_else(|| snapshot()?.key_of(run, item).ok()?);
        let name = key.map_or_else(|| format!("number {}", item + 1), |key| format!("{key:?}"));
        Err(StoreError::Damaged(format!("the item {name} cannot be read, as {what}")))
    }

    fn row(&self, run: RunNo, item: ItemNo) -> StoreResult<Option<Item>> {
        get(self.required(&self.tables.items, schema::ITEMS)?, (run, item))
    }

    fn required<'s, K: Key + 'static>(
        &self,
        kept: &'s KeptTable<K>,
        table: schema::Table<K>,
    ) -> StoreResult<&'s ReadOnlyTable<K, Encoded>> {
        self.kept(kept, table)?.ok_or_else(|| missing(&format!("the table {table}")))
    }
}

fn missing(what: &str) -> StoreError {
    StoreError::Damaged(format!("{what} is missing"))
}
