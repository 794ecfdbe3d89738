//! Writes that concern a whole run: its creation, and each execution of it.

use redb::{ReadableTable, WriteTransaction};

use super::schema::{self, encode, put};
use super::{Execution, InputPage, Item, RunHeader, RunManifest, Store, StoreResult};
use crate::engine::RunNo;
use crate::error::StoreError;

/// A run that does not exist until it is committed, with all of its items.
pub struct NewRun {
    transaction: WriteTransaction,
    number: RunNo,
    total: u32,
}

impl Store {
    /// Replaces the header of a run that exists.
    pub(crate) fn record_header(&self, header: &RunHeader) -> StoreResult<()> {
        self.write(|transaction| put(transaction, schema::RUNS, header.number, header))
    }

    /// With a `number`, this gives its items to a run that was made without them.
    pub(crate) fn new_run(&self, number: Option<RunNo>) -> StoreResult<NewRun> {
        let transaction = self.begin_write()?;
        let last = transaction.open_table(schema::RUNS)?.last()?.map(|(number, _)| number.value());
        Ok(NewRun { transaction, number: number.unwrap_or(last.unwrap_or(0) + 1), total: 0 })
    }

    pub(crate) fn record_input_page(
        &self,
        run: RunNo,
        number: u32,
        page: &InputPage,
    ) -> StoreResult<()> {
        self.write(|transaction| put(transaction, schema::INPUT_PAGES, (run, number), page))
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

impl NewRun {
    pub fn add_items<E: From<StoreError>>(
        &mut self,
        rows: impl Iterator<Item = Result<Item, E>>,
    ) -> Result<(), E> {
        let mut items = self.transaction.open_table(schema::ITEMS).map_err(StoreError::from)?;
        let mut keys = self.transaction.open_table(schema::KEYS).map_err(StoreError::from)?;
        let mut pending = self.transaction.open_table(schema::PENDING).map_err(StoreError::from)?;
        let mut add = |number, item: Item| -> StoreResult<()> {
            items.insert((self.number, number), &*encode(&item)?)?;
            keys.insert((self.number, item.key.as_str()), number)?;
            pending.insert((self.number, number), item.lane)?;
            Ok(())
        };
        for item in rows {
            add(self.total, item?)?;
            self.total += 1;
        }
        Ok(())
    }

    /// The header's `number` and `total` are filled in here.
    pub fn commit(self, header: RunHeader, manifest: &RunManifest) -> StoreResult<RunHeader> {
        let Self { transaction, number, total } = self;
        let header = RunHeader { number, total, ..header };
        put(&transaction, schema::RUNS, number, &header)?;
        transaction.open_table(schema::RUN_IDS)?.insert(header.id.as_str(), number)?;
        put(&transaction, schema::MANIFESTS, number, manifest)?;
        schema::clear(&transaction, schema::INPUT_PAGES, (number, 0)..=(number, u32::MAX))?;
        transaction.commit()?;
        Ok(header)
    }
}
