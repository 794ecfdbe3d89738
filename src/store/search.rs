//! Searches of what has no index: the input's cells, and the outputs that memory holds.

use redb::ReadableTable;
use serde::Deserialize;

use super::encoding::decompress;
use super::output_index::gather_text;
use super::schema::{self, Encoded, decode};
use super::{EvidenceSource, Item, RunHeader, Snapshot, StoreResult};
use crate::catalogue::{CatalogueRow, RowNo};
use crate::engine::{ItemMemory, ItemNo, Lane, RunNo};
use crate::text::Search;
use crate::value::Value;

/// Whether each word is in a text or a number somewhere in the value.
fn value_matches(search: &Search, value: &Value) -> bool {
    let mut text = String::new();
    gather_text(value, &mut text);
    search.matches(&text)
}

impl Snapshot {
    /// The items with a cell that matches.
    pub fn items_with_cell(&self, run: RunNo, search: &Search) -> StoreResult<Vec<ItemNo>> {
        self.matching(schema::ITEMS, run, search, |item: Item| item.cells.0)
    }

    /// The rows of a catalogue with a cell that matches.
    pub fn rows_with_cell(&self, run: RunNo, search: &Search) -> StoreResult<Vec<RowNo>> {
        self.matching(schema::ROWS, run, search, |row: CatalogueRow| row.cells.0)
    }

    /// Only the records that have the words in them are decoded.
    fn matching<T: serde::de::DeserializeOwned>(
        &self,
        table: redb::TableDefinition<(RunNo, u32), Encoded>,
        run: RunNo,
        search: &Search,
        cells: fn(T) -> Value,
    ) -> StoreResult<Vec<u32>> {
        let mut found = Vec::new();
        for entry in self.transaction.open_table(table)?.range((run, 0)..=(run, u32::MAX))? {
            let (id, record) = entry?;
            if search.may_match(&decompress(record.value())?)
                && value_matches(search, &cells(decode(record.value())?))
            {
                found.push(id.value().1);
            }
        }
        Ok(found)
    }

    /// Those of the `wanted` items whose last known output matches.
    pub fn items_remembered_as(
        &self,
        run: &RunHeader,
        search: &Search,
        wanted: impl Fn(ItemNo) -> bool,
    ) -> StoreResult<Vec<ItemNo>> {
        let Some(table) = self.table_if_any(schema::MEMORY)? else { return Ok(Vec::new()) };
        let mut found = Vec::new();
        let keys = self.transaction.open_table(schema::KEYS)?;
        for entry in keys.range((run.number, "")..(run.number + 1, ""))? {
            let (key, item) = entry?;
            if wanted(item.value())
                && let Some(record) = table.get((run.task.as_str(), key.value().1))?
                && search.may_match(&decompress(record.value())?)
                && let Some(last) = decode::<ItemMemory>(record.value())?.previous(run.id.as_str())
                && value_matches(search, &self.held(&last.output)?)
            {
                found.push(item.value());
            }
        }
        Ok(found)
    }

    /// Each item's lane, by its number.
    pub fn lanes(&self, run: RunNo) -> StoreResult<Vec<Lane>> {
        #[derive(Deserialize)]
        struct OnlyLane {
            lane: Lane,
        }
        let table = self.transaction.open_table(schema::ITEMS)?;
        let items = table.range((run, 0)..=(run, ItemNo::MAX))?;
        items.map(|entry| Ok(decode::<OnlyLane>(entry?.1.value())?.lane)).collect()
    }
}
