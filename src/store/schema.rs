//! The tables. Keys begin with the run and the item, so a run's inserts are close to sequential.

use redb::{Key, KeyRange, ReadableTable, TableDefinition, Value, WriteTransaction};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::StoreResult;
use super::catalogue::PackedOffer;
pub use super::encoding::{decode, encode};
use super::evidence::HashKey;
use super::new_evidence::PageKey;
use super::output_index::PackedOutputDigest;
use super::price_index::{PackedBaseline, PackedPrice};
use super::status_index::PackedStatus;
use crate::engine::ledger::LedgerEntry;
use crate::engine::{ItemNo, Lane, Record, RunNo};

pub const FORMAT: u32 = 2;

/// A value as [`encode`] gives it.
pub type Encoded = &'static [u8];
pub type Table<K, V = Encoded> = TableDefinition<'static, K, V>;

pub const RUNS: Table<RunNo> = Table::new("runs");
pub const RUN_IDS: Table<&str, RunNo> = Table::new("run_ids");
pub const MANIFESTS: Table<RunNo> = Table::new("frozen");
pub const EXECUTIONS: Table<(RunNo, u32)> = Table::new("sittings");
pub const INPUT_PAGES: Table<(RunNo, u32)> = Table::new("input_pages");
pub const ITEMS: Table<(RunNo, ItemNo)> = Table::new("items");
pub const KEYS: Table<(RunNo, &str), ItemNo> = Table::new("keys");
/// The records that were committed together, under the sequence number of the first.
pub const JOURNAL: Table<(RunNo, ItemNo, u32)> = Table::new("journal");
/// By task, stage and item key.
pub const LEDGER: Table<(&str, &str, &str)> = Table::new("ledger");
/// The same again. Nothing else could tell a repair which writes were made.
pub const LEDGER_COPY: Table<(&str, &str, &str)> = Table::new("ledger_copy");
/// A hash's pack, offset and compressed length.
pub const EVIDENCE: Table<HashKey, (u64, u64, u64)> = Table::new("evidence");
/// For evidence that is stored as a difference, the whole piece that it rests on.
pub const BASES: Table<HashKey, HashKey> = Table::new("bases");
/// The base for an item's next page, and how many differences rest on it.
pub const PAGE_BASES: Table<PageKey, (HashKey, u32)> = Table::new("page_bases");
/// The evidence that commits refer to while `gc` runs.
pub const NEWLY_REFERENCED: Table<HashKey, ()> = Table::new("newly_referenced");
/// The evidence that a repair has given up.
pub const LOST_EVIDENCE: Table<HashKey, ()> = Table::new("lost_evidence");
/// A run's criteria before each change, the oldest first.
pub const TASK_REVISIONS: Table<(RunNo, u32)> = Table::new("superseded");
/// People's ratings of the causes of failures, by their IDs. These outlive runs.
pub const SCORES: Table<u64> = Table::new("scores");
pub const PLACEMENTS: Table<RunNo> = Table::new("placements");
/// By task.
pub const LEDGER_LOCATIONS: Table<&str> = Table::new("backends");
/// By task, in order.
pub const OUTBOX: Table<(&str, u64)> = Table::new("outbox");
/// The changes to lessons that a run was rechecked under, the oldest first.
pub const LESSON_NOTES: Table<(RunNo, u32)> = Table::new("lesson_notes");
pub const ROWS: Table<(RunNo, u32)> = Table::new("catalogue_rows");
pub const PRODUCTS: Table<(RunNo, u32)> = Table::new("products");
pub const OFFERS: Table<(RunNo, u32), PackedOffer> = Table::new("offers");
/// What memory held of each item when it was finished.
pub const BASELINES: Table<(RunNo, ItemNo), PackedBaseline> = Table::new("baselines");

// These outlive runs.
/// By a random ID.
pub const FOLLOW_UPS: Table<u64> = Table::new("follow_ups");
/// By task, in the order in which they were raised.
pub const ALERTS: Table<(&str, u64)> = Table::new("alerts");
/// The conditions that are true, by task, alert, product and item key.
pub const ALERT_STATES: Table<(&str, &str, u64, &str), u64> = Table::new("alert_states");
/// What each row was when its alerts were last tested, by task, product and item key.
pub const TESTED_ROWS: Table<(&str, u64, &str)> = Table::new("tested_rows");
/// By task and item key.
pub const MEMORY: Table<(&str, &str)> = Table::new("memory");
/// Those entries again that hold answers. Without one, a value found wrong could be verified.
pub const MEMORY_COPY: Table<(&str, &str)> = Table::new("memory_copy");
/// By task, subject and ID.
pub const LESSONS: Table<(&str, &str, u64)> = Table::new("lessons");
/// By task and host: the sampled results that were checked, and those that were wrong.
pub const SPOT_CHECKS: Table<(&str, &str), (u64, u64)> = Table::new("spot_checks");

// These follow from the journal, and change in the same transaction.
pub const STATES: Table<(RunNo, ItemNo)> = Table::new("states");
pub const PENDING: Table<(RunNo, ItemNo), Lane> = Table::new("pending");
pub const STATUS_INDEX: Table<(RunNo, ItemNo), PackedStatus> = Table::new("notable");
/// For each item that ever failed, a digest of the ways in which it did.
pub const FAILURE_INDEX: Table<(RunNo, ItemNo), u64> = Table::new("troubled");
pub const OUTPUT_DIGESTS: Table<(RunNo, ItemNo), PackedOutputDigest> = Table::new("glances");
pub const PRICES: Table<(RunNo, ItemNo), PackedPrice> = Table::new("prices");
/// The unit of each price that is for one, which few are.
pub const PRICE_UNITS: Table<(RunNo, ItemNo), &str> = Table::new("price_units");
pub const TALLIES: Table<RunNo> = Table::new("tallies");

/// Something to be done to every table.
pub trait TableVisitor {
    fn visit<K: Key + 'static, V: Value + 'static>(
        &mut self,
        table: Table<K, V>,
    ) -> StoreResult<()>;
}

pub fn visit_tables(visitor: &mut impl TableVisitor) -> StoreResult<()> {
    macro_rules! visit {
        ($($table:ident),*) => { $(visitor.visit($table)?;)* };
    }
    visit!(RUNS, MANIFESTS, EXECUTIONS, INPUT_PAGES, ITEMS, JOURNAL, LEDGER, LEDGER_COPY, STATES);
    visit!(TASK_REVISIONS, SCORES, PLACEMENTS, LEDGER_LOCATIONS, OUTBOX, TALLIES, LESSON_NOTES);
    visit!(MEMORY, LESSONS, ROWS, PRODUCTS, ALERTS, TESTED_ROWS, RUN_IDS, KEYS, PENDING);
    visit!(STATUS_INDEX, FAILURE_INDEX, OUTPUT_DIGESTS, SPOT_CHECKS, OFFERS, BASELINES, PRICES);
    visit!(ALERT_STATES, EVIDENCE, BASES, PAGE_BASES, NEWLY_REFERENCED, LOST_EVIDENCE, MEMORY_COPY);
    visit!(FOLLOW_UPS, PRICE_UNITS);
    Ok(())
}

pub fn create_tables(transaction: &WriteTransaction) -> StoreResult<()> {
    struct Create<'a>(&'a WriteTransaction);
    impl TableVisitor for Create<'_> {
        fn visit<K: Key + 'static, V: Value + 'static>(
            &mut self,
            table: Table<K, V>,
        ) -> StoreResult<()> {
            Ok(self.0.open_table(table).map(drop)?)
        }
    }
    visit_tables(&mut Create(transaction))
}

pub fn get<K: Key + 'static, T: DeserializeOwned>(
    table: &impl ReadableTable<K, Encoded>,
    key: K::SelfType<'_>,
) -> StoreResult<Option<T>> {
    table.get(key)?.map(|bytes| decode(bytes.value())).transpose()
}

pub fn put<K: Key + 'static>(
    transaction: &WriteTransaction,
    table: Table<K>,
    key: K::SelfType<'_>,
    value: &impl Serialize,
) -> StoreResult<()> {
    transaction.open_table(table)?.insert(key, &*encode(value)?)?;
    Ok(())
}

pub fn clear<K: Key + 'static, V: Value + 'static>(
    transaction: &WriteTransaction,
    table: Table<K, V>,
    range: impl KeyRange<K>,
) -> StoreResult<()> {
    Ok(transaction.open_table(table)?.retain_in(range, |_, _| false)?)
}

/// An item's whole journal.
pub fn records(
    journal: &impl ReadableTable<(RunNo, ItemNo, u32), Encoded>,
    (run, item): (RunNo, ItemNo),
) -> StoreResult<Vec<Record>> {
    let mut records = Vec::new();
    for entry in journal.range((run, item, 0)..=(run, item, u32::MAX))? {
        records.extend(decode::<Vec<Record>>(entry?.1.value())?);
    }
    Ok(records)
}

pub fn put_ledger_entry(
    transaction: &WriteTransaction,
    key: (&str, &str, &str),
    entry: &LedgerEntry,
) -> StoreResult<()> {
    [LEDGER, LEDGER_COPY].into_iter().try_for_each(|table| put(transaction, table, key, entry))
}
