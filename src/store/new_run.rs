//! Writes that concern a whole run: its creation, and each execution of it.

use std::collections::BTreeSet;
use std::ops::Bound;

use redb::{ReadableTable, TableDefinition, WriteTransaction};

use super::schema::{self, encode, put};
use super::{
    Execution, InputPage, Item, RunHeader, RunManifest, Store, StoreResult, catalogue, reserve,
};
use crate::catalogue::Entry;
use crate::engine::{ItemNo, RunNo};
use crate::error::StoreError;

/// A run that does not exist until it is committed, with all of its items.
pub struct NewRun {
    store: Store,
    transaction: WriteTransaction,
    number: RunNo,
    total: u32,
    rows: u32,
    offers: u32,
}

impl Store {
    /// Replaces the header of a run that exists.
    pub(crate) fn record_header(&self, header: &RunHeader) -> StoreResult<()> {
        self.write(|transaction| put(transaction, schema::RUNS, header.number, header))
    }

    /// With a `number`, this adds to a run that exists.
    pub(crate) fn new_run(&self, number: Option<RunNo>) -> StoreResult<NewRun> {
        reserve::fill(self.folder());
        let transaction = self.begin_write()?;
        let last = transaction.open_table(schema::RUNS)?.last()?.map(|(number, _)| number.value());
        let number = number.unwrap_or(last.unwrap_or(0) + 1);
        let total = count(&transaction, schema::ITEMS, number)?;
        let rows = count(&transaction, schema::ROWS, number)?;
        let offers = count(&transaction, schema::OFFERS, number)?;
        Ok(NewRun { store: self.clone(), transaction, number, total, rows, offers })
    }

    pub(crate) fn record_input_page(
        &self,
        run: RunNo,
        number: u32,
        page: &InputPage,
    ) -> StoreResult<()> {
        self.write(|transaction| put(transaction, schema::INPUT_PAGES, (run, number), page))
    }

    pub(crate) fn clear_input_pages(&self, run: RunNo) -> StoreResult<()> {
        self.write(|transaction| {
            schema::clear(transaction, schema::INPUT_PAGES, (run, 0)..=(run, u32::MAX))
        })
    }

    pub(crate) fn record_execution(
        &self,
        run: RunNo,
        number: u32,
        execution: &Execution,
    ) -> StoreResult<()> {
        self.write(|transaction| put(transaction, schema::EXECUTIONS, (run, number), execution))
    }
}

/// How many entries a run has in a table that numbers them from 0.
fn count<V: redb::Value + 'static>(
    transaction: &WriteTransaction,
    table: TableDefinition<(RunNo, u32), V>,
    run: RunNo,
) -> StoreResult<u32> {
    let table = transaction.open_table(table)?;
    let last = table.range((run, 0)..=(run, u32::MAX))?.next_back().transpose()?;
    Ok(last.map_or(0, |(id, _)| id.value().1 + 1))
}

impl NewRun {
    pub fn total(&self) -> u32 {
        self.total
    }

    pub fn rows(&self) -> u32 {
        self.rows
    }

    pub fn add<E: From<StoreError>>(
        &mut self,
        entries: impl Iterator<Item = Result<Entry<Item>, E>>,
    ) -> Result<(), E> {
        let mut mixed = BTreeSet::new();
        let mut refusal = None;
        let entries = entries.map_while(|entry| entry.map_err(|error| refusal = Some(error)).ok());
        self.write(entries, &mut mixed)?;
        refusal.map_or(Ok(()), Err)?;
        let clear = |item| catalogue::clear_gtin(&self.transaction, (self.number, item));
        Ok(mixed.into_iter().try_for_each(clear)?)
    }

    fn write(
        &mut self,
        entries: impl Iterator<Item = Entry<Item>>,
        mixed: &mut BTreeSet<ItemNo>,
    ) -> StoreResult<()> {
        let (transaction, run) = (&self.transaction, self.number);
        let mut items = transaction.open_table(schema::ITEMS)?;
        let mut keys = transaction.open_table(schema::KEYS)?;
        let mut pending = transaction.open_table(schema::PENDING)?;
        let mut rows = transaction.open_table(schema::ROWS)?;
        let mut products = transaction.open_table(schema::PRODUCTS)?;
        let mut offers = transaction.open_table(schema::OFFERS)?;
        // A cursor adds entries in order without a search for each.
        let end = Bound::Included((run, ItemNo::MAX));
        let (mut new_items, mut new_pending) =
            (items.upper_bound_mut(end)?, pending.upper_bound_mut(end)?);
        for entry in entries {
            match entry {
                Entry::Item(item) => {
                    new_items.insert_before((run, self.total), &*encode(&item)?)?;
                    keys.insert((run, item.key.as_str()), self.total)?;
                    new_pending.insert_before((run, self.total), item.lane)?;
                    self.total += 1;
                }
                Entry::MixedGtins(item) => drop(mixed.insert(item)),
                Entry::Row(row) => {
                    rows.insert((run, self.rows), &*encode(&row)?)?;
                    self.rows += 1;
                }
                Entry::Product(number, product) => {
                    products.insert((run, number), &*encode(&product)?)?;
                }
                Entry::Offer(offer) => {
                    offers.insert((run, self.offers), catalogue::pack(&offer))?;
                    self.offers += 1;
                }
            }
        }
        new_items.close()?;
        Ok(new_pending.close()?)
    }

    /// The header's `number` and `total` are filled in here.
    pub fn commit(self, header: RunHeader, manifest: &RunManifest) -> StoreResult<RunHeader> {
        let Self { store, transaction, number, total, .. } = self;
        let header = RunHeader { number, total, ..header };
        put(&transaction, schema::RUNS, number, &header)?;
        transaction.open_table(schema::RUN_IDS)?.insert(header.id.as_str(), number)?;
        put(&transaction, schema::MANIFESTS, number, manifest)?;
        schema::clear(&transaction, schema::INPUT_PAGES, (number, 0)..=(number, u32::MAX))?;
        store.commit(transaction)?;
        Ok(header)
    }
}
