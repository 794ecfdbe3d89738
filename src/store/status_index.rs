//! A few bytes for each finished item that is not verified or is in the sample, so that views of
//! a large run need not decode its items.

use std::collections::BTreeMap;

use redb::{ReadableTable, WriteTransaction};

use super::schema::{self, decode};
use super::{Item, OutputIndexEntry, RunHeader, Snapshot, StoreResult};
use crate::engine::{CauseId, FailureRecord, ItemNo, ItemState, Lane, RunNo, Status};
use crate::error::StoreError;

/// A status, flags, a lane and a cause.
pub type PackedStatus = (u8, u8, Lane, u64);

const STATUSES: [Status; 4] =
    [Status::Verified, Status::NeedsHuman, Status::Accepted, Status::Rejected];

/// A row of the status index.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct StatusIndexEntry {
    pub status: Status,
    pub lane: Lane,
    /// Why it needs a person.
    pub cause: Option<CauseId>,
    /// Whether it is in the random sample.
    pub drawn: bool,
    pub awaits_answer: bool,
    pub wrong: bool,
}

impl StatusIndexEntry {
    pub fn of(state: &ItemState, lane: Lane) -> Option<Self> {
        let entry = Self {
            status: state.status,
            lane,
            cause: state.waiting_cause().map(|cause| cause.id()),
            drawn: state.reviewed.drawn.is_some(),
            awaits_answer: state.awaits_answer(),
            wrong: state.reviewed.right == Some(false),
        };
        let plain = state.status == Status::Verified && !entry.drawn;
        (state.status != Status::Pending && !plain).then_some(entry)
    }

    pub(super) fn pack(self) -> PackedStatus {
        let status = STATUSES.iter().position(|status| *status == self.status).unwrap_or(0);
        let flags = [self.cause.is_some(), self.drawn, self.awaits_answer, self.wrong];
        let flags = flags.into_iter().rfold(0, |bits, flag| bits << 1 | u8::from(flag));
        (status as u8, flags, self.lane, self.cause.map_or(0, |cause| cause.0))
    }

    pub(super) fn unpack((status, flags, lane, cause): PackedStatus) -> StoreResult<Self> {
        let [has_cause, drawn, awaits_answer, wrong] =
            std::array::from_fn(|bit| flags >> bit & 1 == 1);
        let unknown = || StoreError::Damaged("the index holds an unknown status".to_owned());
        let status = *STATUSES.get(usize::from(status)).ok_or_else(unknown)?;
        let cause = has_cause.then_some(CauseId(cause));
        Ok(Self { status, lane, cause, drawn, awaits_answer, wrong })
    }
}

impl Snapshot {
    /// Each item that ever failed, with the digest of its failures.
    pub fn failure_index(&self, run: RunNo) -> StoreResult<Vec<(ItemNo, u64)>> {
        let table = self.transaction.open_table(schema::FAILURE_INDEX)?;
        let entries = table.range((run, 0)..=(run, ItemNo::MAX))?;
        entries.map(|entry| Ok(entry.map(|(key, it)| (key.value().1, it.value()))?)).collect()
    }

    /// For each group of items with the same failures: the first of them, and how many they are.
    pub fn failed_alike(&self, run: RunNo) -> StoreResult<Vec<(ItemNo, u64)>> {
        let mut groups = BTreeMap::new();
        for (item, digest) in self.failure_index(run)? {
            groups.entry(digest).or_insert((item, 0)).1 += 1;
        }
        Ok(groups.into_values().collect())
    }
}

/// Makes the indexes again from the states and the journal.
pub(super) fn build(transaction: &WriteTransaction) -> StoreResult<()> {
    let items = transaction.open_table(schema::ITEMS)?;
    let runs = transaction.open_table(schema::RUNS)?;
    let journal = transaction.open_table(schema::JOURNAL)?;
    let mut failure_index = transaction.open_table(schema::FAILURE_INDEX)?;
    let mut status_index = transaction.open_table(schema::STATUS_INDEX)?;
    let mut output_digests = transaction.open_table(schema::OUTPUT_DIGESTS)?;
    for entry in transaction.open_table(schema::STATES)?.iter()? {
        let (id, state) = entry?;
        let id = id.value();
        let lane = schema::get(&items, id)?.map_or(0, |item: Item| item.lane);
        let state: ItemState = decode(state.value())?;
        if let Some(entry) = StatusIndexEntry::of(&state, lane) {
            status_index.insert(id, entry.pack())?;
        }
        if let Some(entry) = OutputIndexEntry::of(&state) {
            output_digests.insert(id, entry.pack())?;
        }
        if state.may_have_failure_record()
            && let Some(RunHeader { stages, .. }) = schema::get(&runs, id.0)?
            && let Some(digest) =
                FailureRecord::digest(&schema::records(&journal, id)?, &state, &stages)
        {
            failure_index.insert(id, digest)?;
        }
    }
    Ok(())
}
