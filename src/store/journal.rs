//! The journal's writer: one thread that commits whatever has queued up.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, Builder, JoinHandle};
use std::time::Duration;

use tokio::sync::mpsc::error::TryRecvError;
use tokio::sync::{mpsc, oneshot};

use super::append::{EncodedAppend, Writer};
use super::shared_snapshot::SharedSnapshot;
use super::{Append, CommitResult, RunHeader, Snapshot, Store, StoreResult};
use crate::error::StoreError;

const MAX_GROUP_APPENDS: usize = 4096;
/// How long an append may wait for others to share its commit, if no work waits for it. A shared
/// snapshot is also dropped this often.
const TICK: Duration = Duration::from_millis(25);

/// Whether any work waits for an append.
#[derive(Clone, Copy)]
pub enum Urgency {
    Now,
    /// No work waits yet, and a commit is due once this many appends are in the queue.
    WhenQueued(usize),
}

/// Resolves when an append is durable.
pub struct CommitHandle(oneshot::Receiver<StoreResult<CommitResult>>);

impl CommitHandle {
    pub async fn durable(self) -> StoreResult<CommitResult> {
        let stopped = |_| std::io::Error::other("the journal's writer stopped");
        self.0.await.map_err(stopped)?
    }
}

/// Appends to one run's journal, in order. After one commit fails, every later one does. An append
/// to an item that somebody else has changed is refused alone, with [`StoreError::Conflict`].
pub struct Journal {
    queue: Option<mpsc::UnboundedSender<Request>>,
    thread: Option<JoinHandle<()>>,
    /// How many appends the writer has not taken yet.
    queue_length: Arc<AtomicUsize>,
    is_ending: AtomicBool,
    failure: Failure,
    snapshot: Arc<SharedSnapshot>,
    pub(super) task: String,
}

/// The first commit that failed. It is locked while a commit is under way.
type Failure = Arc<Mutex<Option<StoreError>>>;

type Request = (EncodedAppend, oneshot::Sender<StoreResult<CommitResult>>);

impl Journal {
    pub fn open(store: &Store, run: &RunHeader) -> StoreResult<Self> {
        let (queue, queued) = mpsc::unbounded_channel();
        let failure = Failure::default();
        let queue_length = Arc::<AtomicUsize>::default();
        let committer = GroupCommitter {
            writer: Writer::new(store, run),
            queue_length: queue_length.clone(),
            failure: failure.clone(),
        };
        let (snapshot, task) = (Arc::new(SharedSnapshot::new(store)), run.task.clone());
        let thread = committer.start(queued, snapshot.clone())?;
        let is_ending = AtomicBool::new(false);
        Ok(Self { queue: Some(queue), thread, queue_length, is_ending, failure, snapshot, task })
    }

    /// Why a commit failed, if one did. The database's later errors do not name the cause.
    pub fn failure(&self) -> Option<StoreError> {
        self.failure.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// A snapshot with all that this process has committed. What others have may be a moment late.
    pub fn recent(&self) -> StoreResult<Arc<Snapshot>> {
        if self.thread.is_none() {
            self.snapshot.expire();
        }
        self.snapshot.get()
    }

    /// Encodes and compresses on the caller's thread, to keep the one writer free.
    pub fn append(&self, urgency: Urgency, append: Append) -> StoreResult<CommitHandle> {
        let (reply, result) = oneshot::channel();
        let encoded = EncodedAppend::new(append, Some(self))?;
        let length = self.queue_length.fetch_add(1, Ordering::Relaxed) + 1;
        // If the writer is gone, the handle says so.
        if let Some(queue) = &self.queue {
            let _ = queue.send((encoded, reply));
        }
        match urgency {
            Urgency::WhenQueued(most)
                if length < most && !self.is_ending.load(Ordering::Relaxed) => {}
            _ => self.hurry(),
        }
        Ok(CommitHandle(result))
    }

    /// While no more items are to begin, an append does not wait for others to share its commit.
    pub fn set_ending(&self, is_ending: bool) {
        if is_ending != self.is_ending.swap(is_ending, Ordering::Relaxed) {
            self.hurry();
        }
    }

    /// Commits what has queued up, without waiting for more.
    fn hurry(&self) {
        if let Some(writer) = &self.thread {
            writer.thread().unpark();
        }
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        self.queue = None;
        self.hurry();
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

struct GroupCommitter {
    writer: Writer,
    queue_length: Arc<AtomicUsize>,
    failure: Failure,
}

impl GroupCommitter {
    /// Gives its thread, which it does without in simulated time.
    fn start(
        self,
        queue: mpsc::UnboundedReceiver<Request>,
        snapshot: Arc<SharedSnapshot>,
    ) -> std::io::Result<Option<JoinHandle<()>>> {
        #[cfg(test)]
        if crate::time::simulated::now().is_some() {
            tokio::spawn(self.serve_in_simulated_time(queue));
            return Ok(None);
        }
        Builder::new().name("journal".into()).spawn(move || self.serve(queue, &snapshot)).map(Some)
    }

    fn serve(mut self, mut queue: mpsc::UnboundedReceiver<Request>, snapshot: &SharedSnapshot) {
        loop {
            snapshot.expire();
            let mut group = Vec::new();
            let emptied = loop {
                match queue.try_recv() {
                    Ok(request) => group.push(request),
                    Err(why) => break Some(why),
                }
                if group.len() == MAX_GROUP_APPENDS {
                    break None;
                }
            };
            if !group.is_empty() {
                self.commit_group(group);
            }
            match emptied {
                Some(TryRecvError::Disconnected) => return,
                Some(TryRecvError::Empty) => thread::park_timeout(TICK),
                None => {}
            }
        }
    }

    /// A thread would make a seed unrepeatable.
    #[cfg(test)]
    async fn serve_in_simulated_time(mut self, mut queue: mpsc::UnboundedReceiver<Request>) {
        let mut group = Vec::new();
        while queue.recv_many(&mut group, MAX_GROUP_APPENDS).await > 0 {
            crate::time::simulated::commit_delay().await;
            self.commit_group(std::mem::take(&mut group));
        }
    }

    fn commit_group(&mut self, mut group: Vec<Request>) {
        self.queue_length.fetch_sub(group.len(), Ordering::Relaxed);
        // Inserts that are in order leave the database's pages full.
        group.sort_by_key(|(append, _)| append.item);
        let (group, replies): (Vec<_>, Vec<_>) = group.into_iter().unzip();
        let mut failure = self.failure.lock().unwrap_or_else(PoisonError::into_inner);
        let outcomes = match &*failure {
            Some(error) => Err(error.clone()),
            None => self.writer.commit(&group),
        };
        *failure = outcomes.as_ref().err().cloned();
        drop(failure);
        for (index, reply) in replies.into_iter().enumerate() {
            let outcomes = outcomes.as_ref().map_err(Clone::clone);
            let _ = reply.send(outcomes.and_then(|all| all[index].ok_or(StoreError::Conflict)));
        }
    }
}
