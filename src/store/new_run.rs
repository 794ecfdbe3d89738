//! Writes that concern a whole run: its creation, and each sitting with it.

use redb::{ReadableTable, WriteTransaction};

use super::schema::{self, encode};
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
        let transaction = self.begin_write()?;
        transaction.open_table(schema::RUNS)?.insert(header.number, &*encode(header)?)?;
        Ok(transaction.commit()?)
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
        let transaction = self.begin_write()?;
        transaction.open_table(schema::INPUT_PAGES)?.insert((run, number), &*encode(page)?)?;
        Ok(transaction.commit()?)
    }

    pub(crate) fn record_execution(
        &self,
        run: RunNo,
        number: u32,
        execution: &Execution,
    ) -> StoreResult<()> {
        let transaction = self.begin_write()?;
        transaction.open_table(schema::EXECUTIONS)?.insert((run, number), &*encode(execution)?)?;
        Ok(transaction.commit()?)
    }
}

impl NewRun {
    pub fn add_items<E: From<StoreError>>(
        &mut self,
        rows: impl Iterator<Item = Result<Item, E>>,
    ) -> Result<(), E> {
        let open = || -> StoreResult<_> {
            let open = &self.transaction;
            Ok((
                open.open_table(schema::ITEMS)?,
                open.open_table(schema::KEYS)?,
                open.open_table(schema::PENDING)?,
            ))
        };
        let (mut items, mut keys, mut pending) = open()?;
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
    pub fn commit(self, header: RunHeader, frozen: &RunManifest) -> StoreResult<RunHeader> {
        let header = RunHeader { number: self.number, total: self.total, ..header };
        self.transaction.open_table(schema::RUNS)?.insert(self.number, &*encode(&header)?)?;
        self.transaction.open_table(schema::RUN_IDS)?.insert(header.id.as_str(), self.number)?;
        self.transaction.open_table(schema::MANIFESTS)?.insert(self.number, &*encode(frozen)?)?;
        self.transaction
            .open_table(schema::INPUT_PAGES)?
            .retain_in((self.number, 0)..=(self.number, u32::MAX), |_, _| false)?;
        self.transaction.commit()?;
        Ok(header)
    }
}
