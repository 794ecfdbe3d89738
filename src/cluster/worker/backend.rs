//! What an item on a worker has in place of a store: the blob store, the ledger and its shard.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use tokio::runtime::Handle;
use tokio::sync::{mpsc, oneshot};

use super::run_cache::WorkerRun;
use crate::cluster::ledger::ClaimHolder;
use crate::cluster::payloads::{ItemBatch, ItemCheckpoint, PendingLedgerUpdate, RunSpec};
use crate::cluster::protocol::{HostName, NextStep, Step};
use crate::engine::ledger::{LedgerEntry, LedgerUpdate};
use crate::engine::{Blob, EvidenceRef, ItemNo, ItemState, Record};
use crate::error::{Error, StoreError};
use crate::executor::{Backend, CommitFuture, IntentOwner, missing_owner};
use crate::hash::Hash;
use crate::lesson::Lesson;
use crate::scheduler::{ActivityKind, PermitRequest, PermitSource, Stopping};
use crate::store::{Append, CommitResult, EvidenceSource, LedgerKey, RunHeader};
use crate::task::Task;

/// A shorter pause is not worth a timer in the history.
const MIN_TIMER: Duration = Duration::from_secs(1);

/// A request that only the shard can grant, and the channel that grants it.
pub type PermitCall = (NextStep, oneshot::Sender<()>);

/// One item's backend and source of permits on a worker.
pub struct ClusterBackend {
    pub run: Arc<WorkerRun>,
    /// The ID of its shard's workflow.
    shard: String,
    requests: mpsc::UnboundedSender<PermitCall>,
    state: Mutex<BackendState>,
}

struct BackendState {
    checkpoint: ItemCheckpoint,
    /// The batch that the checkpoint was last saved in, and its `seq` then.
    saved_batch: Hash,
    saved_seq: u32,
    evidence: HashMap<Hash, Bytes>,
    /// The activity that it runs in, or has asked for.
    permit: NextStep,
    /// Whether the action that the permit is for was begun.
    permit_used: bool,
    /// Whether the ledger may have a claim that no saved checkpoint has.
    claiming: bool,
}

impl ClusterBackend {
    pub fn new(
        run: Arc<WorkerRun>,
        shard: &str,
        step: &Step,
        checkpoint: ItemCheckpoint,
    ) -> (Arc<Self>, mpsc::UnboundedReceiver<PermitCall>) {
        let state = Mutex::new(BackendState {
            saved_batch: step.batch,
            saved_seq: checkpoint.state.seq,
            checkpoint,
            evidence: HashMap::new(),
            permit: NextStep::new(ActivityKind::Read, step.host.clone()),
            permit_used: false,
            claiming: false,
        });
        let (requests, receiver) = mpsc::unbounded_channel();
        (Arc::new(Self { run, shard: shard.to_owned(), requests, state }), receiver)
    }

    pub fn item_state(&self) -> ItemState {
        self.state().checkpoint.state.clone()
    }

    pub fn is_claiming(&self) -> bool {
        self.state().claiming
    }

    pub fn is_writing(&self) -> bool {
        let state = self.state();
        state.permit.kind != ActivityKind::Read || state.claiming
    }

    /// Uploads the checkpoint if it has changed, and gives the hash of its batch.
    pub async fn save_checkpoint(&self) -> Result<Option<Hash>, StoreError> {
        let checkpoint = self.state().checkpoint.clone();
        let seq = checkpoint.state.seq;
        if seq == self.state().saved_seq {
            return Ok(None);
        }
        let batch = self.run.blob_store.put(&ItemBatch::of(vec![checkpoint])).await?;
        let mut state = self.state();
        state.saved_batch = batch;
        state.saved_seq = seq;
        state.claiming = false;
        Ok(Some(batch))
    }

    /// Sends the ledger the saved checkpoint's pending updates. That checkpoint must be in a
    /// history, or the ledger could know of an outcome that the journal never gets.
    pub async fn send_ledger_updates(&self) -> Result<(), Error> {
        let updates = self.state().checkpoint.pending_updates.clone();
        let batch = self.state().saved_batch;
        self.run.ledger.send_updates(&updates, Some(batch)).await?;
        self.state().checkpoint.pending_updates.clear();
        Ok(())
    }

    /// What must be asked of the shard, if the present permit does not cover the request.
    fn next_step(&self, request: &PermitRequest) -> Option<NextStep> {
        let BackendState { permit, permit_used, checkpoint, .. } = &*self.state();
        match *request {
            PermitRequest::Begin { kind, uses_network } => {
                let host = if uses_network { permit.host.clone() } else { None };
                let is_covered = !permit_used && kind == permit.kind && host == permit.host;
                let unsent = kind == ActivityKind::Act;
                (!is_covered).then(|| NextStep { unsent, ..NextStep::new(kind, host) })
            }
            PermitRequest::Settle => {
                let is_due =
                    permit.kind == ActivityKind::Act || !checkpoint.pending_updates.is_empty();
                is_due.then(|| NextStep::new(ActivityKind::ReadBack, permit.host.clone()))
            }
            PermitRequest::Host(ref name) => {
                let host = Some(HostName::new(name));
                (host != permit.host).then(|| NextStep::new(permit.kind, host))
            }
            PermitRequest::Pause(after, kind) => {
                (after > MIN_TIMER).then(|| NextStep { after, ..NextStep::new(kind, None) })
            }
        }
    }

    fn state(&self) -> MutexGuard<'_, BackendState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl PermitSource for ClusterBackend {
    fn request_permit(&self, request: PermitRequest) -> BoxFuture<'_, Result<(), Stopping>> {
        Box::pin(async move {
            if let Some(next) = self.next_step(&request) {
                let (grant, granted) = oneshot::channel();
                self.state().permit_used &= matches!(request, PermitRequest::Host(_));
                self.state().permit = next.clone();
                self.requests.send((next, grant)).map_err(|_| Stopping)?;
                granted.await.map_err(|_| Stopping)?;
            } else if let PermitRequest::Pause(time, _) = request {
                tokio::time::sleep(time).await;
            }
            self.state().permit_used |= matches!(request, PermitRequest::Begin { .. });
            Ok(())
        })
    }
}

impl EvidenceSource for ClusterBackend {
    fn blob(&self, piece: &EvidenceRef) -> Result<Blob, StoreError> {
        if let Some(bytes) = self.state().evidence.get(&piece.hash).cloned() {
            return Ok(Blob { piece: piece.clone(), bytes });
        }
        // Only an item that came from another worker gets here.
        let fetch = self.run.blob_store.blob(piece.clone());
        let blob = tokio::task::block_in_place(|| Handle::current().block_on(fetch))?;
        self.state().evidence.insert(piece.hash, blob.bytes.clone());
        Ok(blob)
    }
}

impl Backend for ClusterBackend {
    fn header(&self) -> &RunHeader {
        &self.run.executor.context.header
    }

    fn task(&self) -> &Arc<Task> {
        &self.run.executor.context.env.task
    }

    fn name(&self) -> &str {
        &self.run.ledger.run
    }

    fn key(&self) -> BoxFuture<'_, Result<Hash, StoreError>> {
        Box::pin(self.run.blob_store.key())
    }

    fn append(self: Arc<Self>, append: Append) -> Result<CommitFuture, StoreError> {
        let changes = append.ledger;
        let records = append.records.to_vec();
        let item_state = append.state.clone();
        let blobs = append.blobs.to_vec();
        Ok(Box::pin(async move {
            let WorkerRun { blob_store, ledger, .. } = &*self.run;
            self.state().evidence.extend(blobs.iter().map(|it| (it.piece.hash, it.bytes.clone())));
            let mut checkpoint = self.state().checkpoint.clone();
            blob_store.put_blobs(blobs).await?;
            checkpoint.journal.extend(records);
            checkpoint.state = item_state;
            for (key, change) in changes {
                let update = PendingLedgerUpdate { key, change, token: fastrand::u64(..) };
                if !matches!(update.change, LedgerUpdate::Claim { .. }) {
                    checkpoint.pending_updates.push(update);
                    continue;
                }
                let batch = blob_store.put(&ItemBatch::of(vec![checkpoint.clone()])).await?;
                let holder =
                    ClaimHolder { run_spec: checkpoint.run_spec, shard: self.shard.clone() };
                self.state().claiming = true;
                let granted = ledger.claim(&update, holder, batch).await;
                if !granted.map_err(|error| StoreError::Disk(Arc::new(error)))? {
                    self.state().claiming = false;
                    return Ok(CommitResult::LedgerConflict);
                }
            }
            self.state().checkpoint = checkpoint;
            Ok(CommitResult::Committed)
        }))
    }

    fn journal(&self, _: ItemNo) -> Result<Vec<Record>, StoreError> {
        Ok(self.state().checkpoint.journal.clone())
    }

    fn lessons(&self, subject: &str) -> Result<Vec<Lesson>, StoreError> {
        Ok(self.run.lessons.iter().filter(|lesson| lesson.subject == subject).cloned().collect())
    }

    fn entry<'a>(
        &'a self,
        key: &'a LedgerKey,
    ) -> BoxFuture<'a, Result<Option<LedgerEntry>, Error>> {
        let ItemCheckpoint { run_spec, state, .. } = &self.state().checkpoint;
        Box::pin(self.run.ledger.entry(key, *run_spec, state.intent.is_some()))
    }

    fn intent_owner<'a>(
        &'a self,
        key: &'a LedgerKey,
        run: &'a str,
    ) -> BoxFuture<'a, Result<IntentOwner, Error>> {
        Box::pin(async move {
            let WorkerRun { blob_store, ledger, .. } = &*self.run;
            let missing = || missing_owner(run);
            let batch = ledger.state(key).await?.owner_checkpoint.ok_or_else(missing)?;
            let checkpoint = blob_store.get::<ItemBatch>(batch).await?.checkpoints.pop();
            let ItemCheckpoint { run_spec, item, state, .. } = checkpoint.ok_or_else(missing)?;
            let RunSpec { header, definition, .. } = blob_store.get(run_spec).await?;
            let task = Task::from_definition(definition)?;
            let may_still_send = state.is_sending() || state.write.iter().any(|it| it.sender_lost);
            Ok(IntentOwner { header, task, item, state, may_still_send })
        })
    }
}
