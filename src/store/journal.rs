//! The journal's writer: one thread that commits whatever has queued up, with no timer.

use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{Builder, JoinHandle};

use tokio::sync::{mpsc, oneshot};

use super::append::{EncodedAppend, Writer};
use super::{Append, CommitResult, RunHeader, Store, StoreResult};
use crate::error::StoreError;

const MAX_GROUP_APPENDS: usize = 4096;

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
    failure: Failure,
}

/// The first commit that failed. It is locked while a commit is under way.
type Failure = Arc<Mutex<Option<StoreError>>>;

type Request = (EncodedAppend, oneshot::Sender<StoreResult<CommitResult>>);

impl Journal {
    pub fn open(store: &Store, run: &RunHeader) -> StoreResult<Self> {
        let (queue, queued) = mpsc::unbounded_channel();
        let failure = Failure::default();
        let committer =
            GroupCommitter { writer: Writer::new(store, run), failure: failure.clone() };
        #[cfg(test)]
        if crate::time::simulated::now().is_some() {
            tokio::spawn(committer.serve_in_simulated_time(queued));
            return Ok(Self { queue: Some(queue), thread: None, failure });
        }
        let thread = Builder::new().name("journal".into()).spawn(|| committer.serve(queued))?;
        Ok(Self { queue: Some(queue), thread: Some(thread), failure })
    }

    /// Why a commit failed, if one did. The database's later errors do not name the cause.
    pub fn failure(&self) -> Option<StoreError> {
        self.failure.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Encodes and compresses on the caller's thread, to keep the one writer free.
    pub fn append(&self, append: Append) -> StoreResult<CommitHandle> {
        let (reply, result) = oneshot::channel();
        let encoded = EncodedAppend::new(append)?;
        // If the writer is gone, the handle says so.
        if let Some(queue) = &self.queue {
            let _ = queue.send((encoded, reply));
        }
        Ok(CommitHandle(result))
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        self.queue = None;
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

struct GroupCommitter {
    writer: Writer,
    failure: Failure,
}

impl GroupCommitter {
    fn serve(mut self, mut queue: mpsc::UnboundedReceiver<Request>) {
        let mut group = Vec::new();
        while queue.blocking_recv_many(&mut group, MAX_GROUP_APPENDS) > 0 {
            self.commit_group(std::mem::take(&mut group));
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

    fn commit_group(&mut self, group: Vec<Request>) {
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
