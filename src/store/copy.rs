//! Copies a store's tables to another database.

use redb::{Key, ReadableTable, ReadableTableMetadata, Value, WriteTransaction};

use super::schema::{self, Table, TableVisitor};
use super::{Snapshot, StoreResult};

/// Makes every table of `to` equal that of `from`, and writes only the entries that differ.
pub fn mirror(from: &Snapshot, to: &WriteTransaction) -> StoreResult<()> {
    schema::visit_tables(&mut Mirror { from, to })
}

struct Mirror<'a> {
    from: &'a Snapshot,
    to: &'a WriteTransaction,
}

impl TableVisitor for Mirror<'_> {
    fn visit<K: Key + 'static, V: Value + 'static>(
        &mut self,
        table: Table<K, V>,
    ) -> StoreResult<()> {
        let mut copy = self.to.open_table(table)?;
        let Some(source) = self.from.table_if_any(table)? else { return Ok(()) };
        for entry in source.iter()? {
            let (key, value) = entry?;
            let is_same = copy.get(key.value())?.is_some_and(|old| {
                V::as_bytes(&old.value()).as_ref() == V::as_bytes(&value.value()).as_ref()
            });
            if !is_same {
                copy.insert(key.value(), value.value())?;
            }
        }
        if copy.len()? > source.len()? {
            // The source has just been read whole, so a lookup is not expected to fail.
            copy.retain(|key, _| !matches!(source.get(key), Ok(None)))?;
        }
        Ok(())
    }
}
