//! The tables, and how values are written in them.
//!
//! Keys begin with the run and the item, so a run's inserts are close to sequential. Values are
//! MessagePack with named fields, so a field can be added without a new format.

use redb::{Key, KeyRange, ReadableTable, TableDefinition, Value, WriteTransaction};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::catalogue::PackedOffer;
use super::output_index::PackedOutputDigest;
use super::price_index::{PackedBaseline, PackedPrice};
use super::status_index::PackedStatus;
use super::{StoreResult, checksum};
use crate::engine::{ItemNo, Lane, Record, RunNo};

pub const FORMAT: u32 = 2;

/// A value in MessagePack, with its checksum.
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
/// A hash's pack, offset and compressed length.
pub const EVIDENCE: Table<&[u8; 32], (u64, u64, u64)> = Table::new("evidence");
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
/// By task, in the order in which they were raised.
pub const ALERTS: Table<(&str, u64)> = Table::new("alerts");
/// The conditions that are true, by task, alert, product and item key.
pub const ALERT_STATES: Table<(&str, &str, u64, &str), u64> = Table::new("alert_states");
/// What each row was when its alerts were last tested, by task, product and item key.
pub const TESTED_ROWS: Table<(&str, u64, &str)> = Table::new("tested_rows");
/// By task and item key.
pub const MEMORY: Table<(&str, &str)> = Table::new("memory");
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
pub const TALLIES: Table<RunNo> = Table::new("tallies");

/// Something to be done to every table.
pub trait TableVisitor {
    fn packed<K: Key + 'static, V: Value + 'static>(
        &mut self,
        table: Table<K, V>,
    ) -> StoreResult<()>;

    fn encoded<K: Key + 'static>(&mut self, table: Table<K>) -> StoreResult<()> {
        self.packed(table)
    }
}

pub fn visit_tables(visitor: &mut impl TableVisitor) -> StoreResult<()> {
    macro_rules! visit {
        ($kind:ident: $($table:ident),*) => { $(visitor.$kind($table)?;)* };
    }
    visit!(encoded: RUNS, MANIFESTS, EXECUTIONS, INPUT_PAGES, ITEMS, JOURNAL, LEDGER, STATES);
    visit!(encoded: TASK_REVISIONS, SCORES, PLACEMENTS, LEDGER_LOCATIONS, OUTBOX, TALLIES);
    visit!(encoded: LESSON_NOTES, MEMORY, LESSONS, ROWS, PRODUCTS, ALERTS, TESTED_ROWS);
    visit!(packed: RUN_IDS, KEYS, EVIDENCE, PENDING, STATUS_INDEX, FAILURE_INDEX, OUTPUT_DIGESTS);
    visit!(packed: SPOT_CHECKS, OFFERS, BASELINES, PRICES, ALERT_STATES);
    Ok(())
}

pub fn create_tables(transaction: &WriteTransaction) -> StoreResult<()> {
    struct Create<'a>(&'a WriteTransaction);
    impl TableVisitor for Create<'_> {
        fn packed<K: Key + 'static, V: Value + 'static>(
            &mut self,
            table: Table<K, V>,
        ) -> StoreResult<()> {
            Ok(self.0.open_table(table).map(drop)?)
        }
    }
    visit_tables(&mut Create(transaction))
}

pub fn encode(value: &impl Serialize) -> StoreResult<Vec<u8>> {
    Ok(checksum::add(&rmp_serde::to_vec_named(value).map_err(std::io::Error::other)?))
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> StoreResult<T> {
    rmp_serde::from_slice(checksum::verify(bytes)?)
        .map_err(|cause| checksum::damaged(&format!("cannot be read ({cause})")))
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
