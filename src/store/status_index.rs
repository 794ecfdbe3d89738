//! A few bytes for each finished item that is more than plainly verified, so that views of a
//! large run need not decode its items.

use std::collections::BTreeMap;

use redb::{ReadableTable, TableError};

use super::schema::{self, decode};
use super::{Item, OutputIndexEntry, RunHeader, Snapshot, Store, StoreResult};
use crate::engine::{CauseId, FailureRecord, ItemNo, ItemState, Lane, RunNo, Status};
use crate::error::StoreError;

/// A status, flags, a lane and a cause.
pub type Packed = (u8, u8, Lane, u64);

const STATUSES: [Status; 4] =
    [Status::Verified, Status::NeedsHuman, Status::Accepted, Status::Rejected];

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct StatusIndexEntry {
    pub status: Status,
    pub lane: Lane,
    /// Why it needs a person.
    pub cause: Option<CauseId>,
    pub drawn: bool,
    pub awaits_answer: bool,
    pub wrong: bool,
}

impl StatusIndexEntry {
    pub fn of(state: &ItemState, lane: Lane) -> Option<Self> {
        let notable = Self {
            status: state.status,
            lane,
            cause: state.waiting_cause().map(|cause| cause.id()),
            drawn: state.reviewed.drawn.is_some(),
            awaits_answer: state.awaits_answer(),
            wrong: state.reviewed.right == Some(false),
        };
        let plain = state.status == Status::Verified && !notable.drawn;
        (state.status != Status::Pending && !plain).then_some(notable)
    }

    pub(super) fn pack(self) -> Packed {
        let status = STATUSES.iter().position(|status| *status == self.status).unwrap_or(0);
        let flags = [self.cause.is_some(), self.drawn, self.awaits_answer, self.wrong];
        let flags = flags.into_iter().rfold(0, |bits, flag| bits << 1 | u8::from(flag));
        (status as u8, flags, self.lane, self.cause.map_or(0, |cause| cause.0))
    }

    pub(super) fn unpack((status, flags, lane, cause): Packed) -> StoreResult<Self> {
        let [has_cause, drawn, awaits_answer, wrong] =
            std::array::from_fn(|bit| flags >> bit & 1 == 1);
        let status = *STATUSES
            .get(usize::from(status))
            .ok_or_else(|| StoreError::Damaged("the index holds an unknown status".to_owned()))?;
        Ok(Self {
            status,
            lane,
            cause: has_cause.then_some(CauseId(cause)),
            drawn,
            awaits_answer,
            wrong,
        })
    }
}

impl Snapshot {
    /// Each item that ever failed, with the digest of its mishaps.
    pub fn failure_index(&self, run: RunNo) -> StoreResult<Vec<(ItemNo, u64)>> {
        let table = self.transaction.open_table(schema::FAILURE_INDEX)?;
        let entries = table.range((run, 0)..=(run, ItemNo::MAX))?;
        entries
            .map(|entry| Ok(entry.map(|(place, digest)| (place.value().1, digest.value()))?))
            .collect()
    }

    /// For each group of items with the same mishaps: the first of them, and how many they are.
    pub fn failed_alike(&self, run: RunNo) -> StoreResult<Vec<(ItemNo, u64)>> {
        let mut groups = BTreeMap::new();
        for (item, digest) in self.failure_index(run)? {
            groups.entry(digest).or_insert((item, 0)).1 += 1;
        }
        Ok(groups.into_values().collect())
    }
}

impl Store {
    pub(super) fn lacks_index(&self) -> StoreResult<bool> {
        let snapshot = self.snapshot()?;
        let index = snapshot.transaction.open_table(schema::OUTPUT_DIGESTS);
        match index.and(snapshot.transaction.open_table(schema::OUTBOX)) {
            Err(TableError::TableDoesNotExist(_)) => Ok(true),
            table => Ok(table.map(|_| false)?),
        }
    }

    /// Makes the indexes again from the states and the journal.
    pub(super) fn build_index(&self) -> StoreResult<()> {
        let transaction = self.begin_write()?;
        transaction.delete_table(schema::STATUS_INDEX)?;
        schema::create_tables(&transaction)?;
        {
            let items = transaction.open_table(schema::ITEMS)?;
            let (runs, journal) =
                (transaction.open_table(schema::RUNS)?, transaction.open_table(schema::JOURNAL)?);
            let mut troubled = transaction.open_table(schema::FAILURE_INDEX)?;
            let mut index = transaction.open_table(schema::STATUS_INDEX)?;
            let mut output_digests = transaction.open_table(schema::OUTPUT_DIGESTS)?;
            for entry in transaction.open_table(schema::STATES)?.iter()? {
                let (place, state) = entry?;
                let lane = schema::get(&items, place.value())?.map_or(0, |item: Item| item.lane);
                let (place, state): (_, ItemState) = (place.value(), decode(state.value())?);
                if let Some(notable) = StatusIndexEntry::of(&state, lane) {
                    index.insert(place, notable.pack())?;
                }
                if let Some(brief) = OutputIndexEntry::of(&state) {
                    output_digests.insert(place, brief.pack())?;
                }
                if state.is_troubled()
                    && let Some(RunHeader { stages, .. }) = schema::get(&runs, place.0)?
                    && let Some(digest) =
                        FailureRecord::digest(&schema::records(&journal, place)?, &state, &stages)
                {
                    troubled.insert(place, digest)?;
                }
            }
        }
        Ok(transaction.commit()?)
    }
}

#[cfg(test)]
mod tests {
    use crate::runner::{Options, Runner};
    use crate::store::{Store, schema};
    use crate::task::Task;

    #[tokio::test(flavor = "multi_thread")]
    async fn a_store_without_the_index_gains_it_when_it_is_opened() {
        let folder = tempfile::tempdir().unwrap();
        let task = r#"
            goal = "Pass one."
            inputs.items = [{ n = "1" }, { n = "2" }]
            done_when.checks.one = "item.n == '1'"
            constraints = {}
            escalation = {}
        "#;
        let store = Store::open(folder.path()).unwrap();
        Runner::new(store.clone(), Options::default())
            .run(Task::parse(task, &[]).unwrap())
            .await
            .unwrap();
        let transaction = store.begin_write().unwrap();
        transaction.delete_table(schema::STATUS_INDEX).unwrap();
        transaction.delete_table(schema::FAILURE_INDEX).unwrap();
        transaction.delete_table(schema::OUTPUT_DIGESTS).unwrap();
        transaction.commit().unwrap();
        drop(store);

        let store = Store::open_for_reading(folder.path()).unwrap();
        assert_eq!(store.snapshot().unwrap().escalated(1, 9).unwrap(), [1]);
        assert!(crate::review::fsck(&store,).unwrap().damage.is_empty());
    }
}
