//! Changes to one run that other runs have yet to follow. Each is stored with its change, so that
//! a crash leaves it for the next command to finish.

use redb::{ReadableTable, WriteTransaction};
use serde::{Deserialize, Serialize};

use super::schema::{self, decode, put};
use super::{RunHeader, RunId, Snapshot, Store, StoreResult};
use crate::engine::{Answer, ItemNo, StoredValue};
use crate::lesson::Lesson;
use crate::time::Timestamp;

/// A change, and the run that it was made in.
#[derive(Serialize, Deserialize)]
pub struct FollowUp {
    id: u64,
    pub run: RunHeader,
    pub change: RunChange,
}

/// What other runs must follow.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RunChange {
    Decisions(Decisions),
    Undo,
    /// An output has changed, from which another run may take its rows.
    Rows,
    /// These items of that run have lost their rows, and could not be marked while it works on them.
    RowsInFlight(Vec<ItemNo>),
}

/// What a person's decisions changed.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct Decisions {
    pub by: String,
    /// The task's lessons as they were, if other lessons apply now.
    pub earlier_lessons: Option<Vec<Lesson>>,
    pub answers: Vec<AnswerChange>,
    /// The one run that has yet to follow, if the others have.
    pub only_in: Option<RunId>,
}

/// What an item lost when its answers changed.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct AnswerChange {
    pub key: String,
    pub observed_at: Option<Timestamp>,
    pub lost_answer: Option<Answer>,
    pub lost_output: Option<StoredValue>,
    /// What takes the place of the lost output as `previous`.
    pub previous: Option<StoredValue>,
}

impl FollowUp {
    pub fn new(run: &RunHeader, change: RunChange) -> Self {
        Self { id: fastrand::u64(..), run: run.clone(), change }
    }

    pub(super) fn write(&self, transaction: &WriteTransaction) -> StoreResult<()> {
        put(transaction, schema::FOLLOW_UPS, self.id, self)
    }
}

impl Store {
    pub(crate) fn add_follow_up(&self, follow_up: &FollowUp) -> StoreResult<()> {
        self.write(|transaction| follow_up.write(transaction))
    }

    /// Does nothing if another process has finished `done` too.
    pub(crate) fn replace_follow_up(&self, done: &FollowUp, left: &[FollowUp]) -> StoreResult<()> {
        self.write(|transaction| {
            if transaction.open_table(schema::FOLLOW_UPS)?.remove(done.id)?.is_none() {
                return Ok(());
            }
            left.iter().try_for_each(|follow_up| follow_up.write(transaction))
        })
    }
}

impl Snapshot {
    /// Whether an item has lost its row from `parent` since its write in flight began.
    pub fn has_lost_row(&self, parent: &RunId, item: ItemNo) -> StoreResult<bool> {
        Ok(self.follow_ups()?.iter().any(|follow_up| {
            follow_up.run.id == *parent
                && matches!(&follow_up.change, RunChange::RowsInFlight(items) if items.contains(&item))
        }))
    }

    pub fn follow_ups(&self) -> StoreResult<Vec<FollowUp>> {
        let Some(table) = self.table_if_any(schema::FOLLOW_UPS)? else { return Ok(Vec::new()) };
        table.iter()?.map(|entry| decode(entry?.1.value())).collect()
    }
}
