//! Reading a store.

use redb::{Key, ReadOnlyTable, ReadTransaction, ReadableTable, TableDefinition, TableError};

use super::schema::{self, decode, get};
use super::{
    Execution, InputPage, Item, LedgerKey, LessonNote, RunHeader, RunManifest, StatusIndexEntry,
    Store, StoreResult, TaskRevision, packs,
};
use crate::engine::{
    Blob, EvidenceRef, ItemNo, ItemState, Lane, Record, RunNo, Status, StoredValue, TaggedValue,
    Tally, ledger,
};
use crate::error::StoreError;
use crate::hash::Hash;
use crate::value::Value;

/// A read-only view of a store at one moment.
pub struct Snapshot {
    pub(super) transaction: ReadTransaction,
    /// Keeps the database open.
    pub(super) store: Store,
}

impl Snapshot {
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
        get(&self.transaction.open_table(schema::ITEMS)?, (run, item))?
            .ok_or_else(|| missing("an item"))
    }

    pub fn state(&self, run: RunNo, item: ItemNo) -> StoreResult<ItemState> {
        Ok(get(&self.transaction.open_table(schema::STATES)?, (run, item))?.unwrap_or_default())
    }

    pub fn journal(&self, run: RunNo, item: ItemNo) -> StoreResult<Vec<Record>> {
        schema::records(&self.transaction.open_table(schema::JOURNAL)?, (run, item))
    }

    pub fn ledger(&self, key: &LedgerKey) -> StoreResult<ledger::LedgerEntry> {
        Ok(get(&self.transaction.open_table(schema::LEDGER)?, key.parts())?.unwrap_or_default())
    }

    /// Whether the ledger has a finished `once` write or an open intent of this stage.
    pub fn has_writes(&self, task: &str, stage: &str) -> StoreResult<bool> {
        let table = self.transaction.open_table(schema::LEDGER)?;
        for found in table.range((task, stage, "")..)? {
            let (key, entry) = found?;
            let (of_task, of_stage, _) = key.value();
            if (of_task, of_stage) != (task, stage) {
                break;
            }
            let entry: ledger::LedgerEntry = decode(entry.value())?;
            if entry.open.is_some() || !entry.done.is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn ledger_entries(&self) -> StoreResult<Vec<ledger::LedgerEntry>> {
        let table = self.transaction.open_table(schema::LEDGER)?;
        table.iter()?.map(|entry| decode(entry?.1.value())).collect()
    }

    pub fn hashes(&self) -> StoreResult<Vec<Hash>> {
        let table = self.transaction.open_table(schema::EVIDENCE)?;
        table.iter()?.map(|entry| Ok(Hash(*entry?.0.value()))).collect()
    }

    pub fn evidence(&self, hash: Hash) -> StoreResult<Option<Vec<u8>>> {
        let table = self.transaction.open_table(schema::EVIDENCE)?;
        table.get(&hash.0)?.map(|at| packs::read(&*self.store.volume, hash, at.value())).transpose()
    }

    /// Up to two of the hashes from `first` to `last`.
    pub fn hashes_between(&self, first: Hash, last: Hash) -> StoreResult<Vec<Hash>> {
        let table = self.transaction.open_table(schema::EVIDENCE)?;
        let entries = table.range(&first.0..=&last.0)?.take(2);
        entries.map(|entry| Ok(Hash(*entry?.0.value()))).collect()
    }
}

/// Whatever can give the content of evidence.
pub trait EvidenceSource {
    fn blob(&self, piece: &EvidenceRef) -> StoreResult<Blob>;

    /// A value that is stored inline or as evidence.
    fn held(&self, stored: &StoredValue) -> StoreResult<Value> {
        match stored {
            StoredValue::Inline(value) => Ok(value.0.clone()),
            StoredValue::Saved(piece) => {
                let value = self.blob(piece)?.read_json::<TaggedValue>();
                Ok(value.ok_or_else(|| missing("a result"))?.0)
            }
        }
    }
}

impl EvidenceSource for Snapshot {
    fn blob(&self, piece: &EvidenceRef) -> StoreResult<Blob> {
        let hash = piece.hash;
        let bytes = self.evidence(hash)?.ok_or_else(|| missing(&format!("the evidence {hash}")))?;
        Ok(Blob { piece: piece.clone(), bytes: bytes.into() })
    }
}

fn missing(what: &str) -> StoreError {
    StoreError::Damaged(format!("{what} is missing"))
}
