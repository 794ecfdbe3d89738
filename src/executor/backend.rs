//! Where an item's records, evidence and ledger are: in a store, or with a cluster.

use std::sync::{Arc, OnceLock};

use futures_util::future::BoxFuture;

use crate::engine::ledger::LedgerEntry;
use crate::engine::{Blob, EvidenceRef, ItemMemory, ItemNo, ItemState, Record};
use crate::error::{Error, StoreError};
use crate::hash::Hash;
use crate::lesson::Lesson;
use crate::store::{
    Append, CommitResult, EvidenceSource, Item, Journal, LedgerKey, RunHeader, Store, Urgency,
};
use crate::task::Task;

/// Resolves when an append is durable.
pub type CommitFuture = BoxFuture<'static, Result<CommitResult, StoreError>>;

/// The storage that an item runs against: a local store, or a cluster.
pub trait Backend: EvidenceSource + Send + Sync {
    fn header(&self) -> &RunHeader;

    fn task(&self) -> &Arc<Task>;

    /// The run's name in the ledger.
    fn name(&self) -> &str;

    /// The key for the hashes of requests, which all runs that share the ledger have.
    fn key(&self) -> BoxFuture<'_, Result<Hash, StoreError>>;

    /// An append that is not urgent may share a later commit.
    fn append(
        self: Arc<Self>,
        urgency: Urgency,
        append: Append,
    ) -> Result<CommitFuture, StoreError>;

    fn journal(&self, item: ItemNo) -> Result<Vec<Record>, StoreError>;

    /// The task's lessons about a shop or an item.
    fn lessons(&self, subject: &str) -> Result<Vec<Lesson>, StoreError>;

    /// The ledger's entry, or `None` while another live run is making this write.
    fn entry<'a>(&'a self, key: &'a LedgerKey)
    -> BoxFuture<'a, Result<Option<LedgerEntry>, Error>>;

    /// The item as `run` had it, which left the entry's intent open.
    fn intent_owner<'a>(
        &'a self,
        key: &'a LedgerKey,
        run: &'a str,
    ) -> BoxFuture<'a, Result<IntentOwner, Error>>;
}

/// The run that left an intent open, and the item as that run has it.
pub struct IntentOwner {
    pub header: RunHeader,
    pub task: Task,
    pub item: Item,
    pub state: ItemState,
    /// Whether the write was with a worker that was lost.
    pub may_still_send: bool,
}

/// A run in a store, open for appending.
pub struct LocalBackend {
    pub store: Store,
    pub journal: Journal,
    header: RunHeader,
    task: Arc<Task>,
    key: OnceLock<Hash>,
}

impl LocalBackend {
    pub fn open(
        store: &Store,
        header: &RunHeader,
        task: Arc<Task>,
    ) -> Result<Arc<Self>, StoreError> {
        Ok(Arc::new(Self {
            store: store.clone(),
            journal: Journal::open(store, header)?,
            header: header.clone(),
            task,
            key: OnceLock::new(),
        }))
    }

    pub fn load(&self, number: ItemNo) -> Result<(Item, ItemState, ItemMemory), StoreError> {
        let snapshot = self.journal.recent()?;
        let RunHeader { number: run, task, .. } = &self.header;
        let item = snapshot.item(*run, number)?;
        let memory = snapshot.memory(task, &item.key)?;
        Ok((item, snapshot.state(*run, number)?, memory))
    }
}

impl EvidenceSource for LocalBackend {
    fn blob(&self, piece: &EvidenceRef) -> Result<Blob, StoreError> {
        self.store.snapshot()?.blob(piece)
    }
}

impl Backend for LocalBackend {
    fn header(&self) -> &RunHeader {
        &self.header
    }

    fn task(&self) -> &Arc<Task> {
        &self.task
    }

    fn name(&self) -> &str {
        self.header.id.as_str()
    }

    fn key(&self) -> BoxFuture<'_, Result<Hash, StoreError>> {
        Box::pin(async {
            match self.key.get() {
                Some(key) => Ok(*key),
                None => self.store.key().map(|key| *self.key.get_or_init(|| key)),
            }
        })
    }

    fn append(
        self: Arc<Self>,
        urgency: Urgency,
        append: Append,
    ) -> Result<CommitFuture, StoreError> {
        Ok(Box::pin(self.journal.append(urgency, append)?.durable()))
    }

    fn journal(&self, item: ItemNo) -> Result<Vec<Record>, StoreError> {
        self.store.snapshot()?.journal(self.header.number, item)
    }

    fn lessons(&self, subject: &str) -> Result<Vec<Lesson>, StoreError> {
        self.journal.recent()?.lessons_about(&self.header.task, subject)
    }

    fn entry<'a>(
        &'a self,
        key: &'a LedgerKey,
    ) -> BoxFuture<'a, Result<Option<LedgerEntry>, Error>> {
        Box::pin(async {
            let entry = self.store.snapshot()?.ledger(key)?;
            let open = entry.foreign(self.name());
            let is_taken = open.is_some_and(|it| !it.abandoned && self.store.is_running(&it.run));
            Ok((!is_taken).then_some(entry))
        })
    }

    fn intent_owner<'a>(
        &'a self,
        key: &'a LedgerKey,
        run: &'a str,
    ) -> BoxFuture<'a, Result<IntentOwner, Error>> {
        Box::pin(async move {
            let snapshot = self.store.snapshot()?;
            let header = snapshot.run(run)?.ok_or_else(|| missing_owner(run))?;
            let item = snapshot.find_item(header.number, &key.item)?;
            let item = item.ok_or_else(|| missing_owner(run))?;
            Ok(IntentOwner {
                task: Task::from_definition(snapshot.manifest(header.number)?.definition)?,
                item: snapshot.item(header.number, item)?,
                state: snapshot.state(header.number, item)?,
                header,
                may_still_send: false,
            })
        })
    }
}

pub fn missing_owner(run: &str) -> StoreError {
    StoreError::Damaged(format!("the run {run} of an open intent is missing"))
}

pub fn wrong_backend(task: &Task, place: &str) -> Error {
    Error::Usage(format!(
        "the task {} has its ledger of writes in {place}, and a task that writes keeps to one \
         backend. Run it there, or give it another `name` if no earlier write can matter.",
        task.name
    ))
}
