//! What is kept apart from runs: each item's memory, lessons, and the counts of spot-checks.

use redb::{ReadableTable, Table, WriteTransaction};

use super::price_index::PriceTables;
use super::schema::{self, Encoded, decode, encode, get, put};
use super::{RunHeader, RunManifest, Snapshot, Store, StoreResult};
use crate::engine::{ItemMemory, ItemNo, ItemState, Lane, Status};
use crate::lesson::Lesson;
use crate::time::Timestamp;

/// The table of memory, open for writing.
pub(super) type MemoryTable<'t> = Table<'t, (&'static str, &'static str), Encoded>;

/// How many sampled results were checked, over all runs, and how many of those were wrong.
#[derive(Clone, Copy, Debug, Default)]
pub struct Checked {
    pub checked: u64,
    pub wrong: u64,
}

/// A lesson to save, or to forget.
pub enum LessonChange {
    Save(Lesson),
    Forget(Lesson),
}

impl LessonChange {
    pub(super) fn write(&self, transaction: &WriteTransaction) -> StoreResult<()> {
        let (Self::Save(lesson) | Self::Forget(lesson)) = self;
        let key = (lesson.task.as_str(), lesson.subject.as_str(), lesson.id.0.0);
        match self {
            Self::Save(_) => put(transaction, schema::LESSONS, key, lesson),
            Self::Forget(_) => {
                Ok(transaction.open_table(schema::LESSONS)?.remove(key).map(drop)?)
            }
        }
    }
}

impl Store {
    pub(crate) fn change_lessons(&self, changes: &[LessonChange]) -> StoreResult<()> {
        self.write(|transaction| changes.iter().try_for_each(|change| change.write(transaction)))
    }
}

impl Snapshot {
    pub fn memory(&self, task: &str, key: &str) -> StoreResult<ItemMemory> {
        let Some(table) = self.kept(&self.tables.memory, schema::MEMORY)? else {
            return Ok(ItemMemory::default());
        };
        Ok(get(table, (task, key))?.unwrap_or_default())
    }

    /// Visits the memory of every item, with its task and key.
    pub fn each_memory(&self, mut visit: impl FnMut(&str, &str, ItemMemory)) -> StoreResult<()> {
        let Some(table) = self.table_if_any(schema::MEMORY)? else { return Ok(()) };
        for entry in table.iter()? {
            let (key, memory) = entry?;
            let (task, key) = key.value();
            visit(task, key, decode(memory.value())?);
        }
        Ok(())
    }

    /// A task's lessons about one shop or item.
    pub fn lessons_about(&self, task: &str, subject: &str) -> StoreResult<Vec<Lesson>> {
        let Some(table) = self.kept(&self.tables.lessons, schema::LESSONS)? else {
            return Ok(Vec::new());
        };
        let entries = table.range((task, subject, 0)..=(task, subject, u64::MAX))?;
        entries.map(|entry| decode(entry?.1.value())).collect()
    }

    /// The lessons of one task, or of all, by task and subject.
    pub fn lessons(&self, task: Option<&str>) -> StoreResult<Vec<Lesson>> {
        let mut lessons = Vec::new();
        let Some(table) = self.table_if_any(schema::LESSONS)? else { return Ok(lessons) };
        for entry in table.iter()? {
            let (key, lesson) = entry?;
            if task.is_none_or(|task| key.value().0 == task) {
                lessons.push(decode(lesson.value())?);
            }
        }
        Ok(lessons)
    }

    /// By the host that the items went to first.
    pub fn checked_by_host(&self, task: &str) -> StoreResult<Vec<(String, Checked)>> {
        let mut hosts = Vec::new();
        let Some(table) = self.table_if_any(schema::SPOT_CHECKS)? else { return Ok(hosts) };
        for entry in table.range((task, "")..)? {
            let (key, counts) = entry?;
            let ((own, host), (checked, wrong)) = (key.value(), counts.value());
            if own != task {
                break;
            }
            hosts.push((host.to_owned(), Checked { checked, wrong }));
        }
        Ok(hosts)
    }
}

/// A change to one item of a run.
pub(super) struct ItemChange<'a> {
    pub run: &'a RunHeader,
    pub item: ItemNo,
    pub key: &'a str,
    pub lane: Lane,
    pub observed_at: Timestamp,
    pub old: &'a ItemState,
    pub new: &'a ItemState,
}

impl ItemChange<'_> {
    pub fn remember(
        &self,
        transaction: &WriteTransaction,
        table: &mut MemoryTable,
        prices: &mut PriceTables,
    ) -> StoreResult<()> {
        let key = (self.run.task.as_str(), self.key);
        let before: ItemMemory = get(table, key)?.unwrap_or_default();
        prices.record(self, &before)?;
        let mut memory = before.clone();
        memory.record(self.run.id.as_str(), self.run.started, self.observed_at, self.old, self.new);
        if memory != before {
            table.insert(key, &*encode(&memory)?)?;
            if memory.has_answers() || before.has_answers() {
                put(transaction, schema::MEMORY_COPY, key, &memory)?;
            }
            if self.old.status != Status::Pending {
                prices.follow_decision(transaction, self, &memory)?;
            }
        }
        self.count_spot_check(transaction)
    }

    fn count_spot_check(&self, transaction: &WriteTransaction) -> StoreResult<()> {
        let [old, new] = [self.old, self.new].map(|state| {
            let right = state.reviewed.drawn.and(state.reviewed.right);
            (u64::from(right.is_some()), u64::from(right == Some(false)))
        });
        if old == new {
            return Ok(());
        }
        let manifest: Option<RunManifest> =
            get(&transaction.open_table(schema::MANIFESTS)?, self.run.number)?;
        let lanes = manifest.map(|manifest| manifest.lanes).unwrap_or_default();
        let host = lanes.get(self.lane as usize).map_or("", String::as_str);
        let mut table = transaction.open_table(schema::SPOT_CHECKS)?;
        let key = (self.run.task.as_str(), host);
        let (checked, wrong) = table.get(key)?.map(|counts| counts.value()).unwrap_or_default();
        let counts =
            ((checked + new.0).saturating_sub(old.0), (wrong + new.1).saturating_sub(old.1));
        table.insert(key, counts)?;
        Ok(())
    }
}
