//! What an item on a worker has in place of a store: the blob store, the ledger and its shard.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use tokio::runtime::Handle;
use tokio::sync::{mpsc, oneshot};

use super::item_ledger::{ItemLedger, LedgerError};
use super::run_cache::WorkerRun;
use crate::cluster::payloads::{ItemBatch, ItemCheckpoint, RunSpec};
use crate::cluster::protocol::{HostName, NextStep, Step};
use crate::engine::ledger::LedgerEntry;
use crate::engine::{Blob, Decision, Event, EvidenceRef, ItemNo, ItemState, Record};
use crate::error::{Error, StoreError};
use crate::executor::{Backend, CommitFuture, IntentOwner, missing_owner};
use crate::hash::Hash;
use crate::lesson::Lesson;
use crate::scheduler::{ActivityKind, PermitRequest, PermitSource, Stopping};
use crate::store::{Append, CommitResult, EvidenceSource, LedgerKey, RunHeader, Urgency};
use crate::task::Task;

/// A shorter pause is not worth a timer in the history.
const MIN_TIMER: Duration = Duration::from_secs(1);

/// A request that only the shard can grant, and the channel that grants it.
pub type PermitCall = (NextStep, oneshot::Sender<()>);

/// One item's backend and source of permits on a worker.
pub struct ClusterBackend {
    pub run: Arc<WorkerRun>,
    ledger: tokio::sync::Mutex<ItemLedger>,
    requests: mpsc::UnboundedSender<PermitCall>,
    state: Mutex<BackendState>,
}

struct BackendState {
    checkpoint: ItemCheckpoint,
    /// The `seq` of the last checkpoint that the shard was told of.
    reported_seq: u32,
    /// The `seq` and the batch of the last checkpoint that the ledger was given.
    uploaded: Option<(u32, Hash)>,
    evidence: HashMap<Hash, Bytes>,
    /// The activity that it runs in, or has asked for.
    permit: NextStep,
    /// Whether the action that the permit is for was begun.
    permit_used: bool,
    /// Whether the ledger may have a claim that the shard has not been told of.
    claiming: bool,
    /// Why the ledger has ended the work on the item.
    failure: Option<LedgerError>,
}

impl ClusterBackend {
    pub fn new(
        run: Arc<WorkerRun>,
        ledger: ItemLedger,
        step: &Step,
        checkpoint: ItemCheckpoint,
        reported_seq: u32,
    ) -> (Arc<Self>, mpsc::UnboundedReceiver<PermitCall>) {
        let state = Mutex::new(BackendState {
            reported_seq,
            uploaded: None,
            checkpoint,
            evidence: HashMap::new(),
            permit: NextStep::new(ActivityKind::Read, step.host.clone()),
            permit_used: false,
            claiming: false,
            failure: None,
        });
        let (requests, receiver) = mpsc::unbounded_channel();
        (Arc::new(Self { run, ledger: ledger.into(), requests, state }), receiver)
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
        if seq == self.state().reported_seq {
            return Ok(None);
        }
        let uploaded = self.state().uploaded.filter(|(uploaded, _)| *uploaded == seq);
        let batch = match uploaded {
            Some((_, batch)) => batch,
            None => self.run.blob_store.put(&ItemBatch::of(vec![checkpoint])).await?,
        };
        let mut state = self.state();
        state.reported_seq = seq;
        state.claiming = false;
        Ok(Some(batch))
    }

    pub fn take_failure(&self) -> Option<LedgerError> {
        self.state().failure.take()
    }

    /// Keeps the failure for the step's report, and gives an error that ends the executor.
    fn fail(&self, failure: LedgerError) -> StoreError {
        self.state().failure.get_or_insert(failure);
        StoreError::Conflict
    }

    /// What must be asked of the shard, if the present permit does not cover the request.
    fn next_step(&self, request: &PermitRequest) -> Option<NextStep> {
        let BackendState { permit, permit_used, .. } = &*self.state();
        match *request {
            PermitRequest::Begin { kind, uses_network } => {
                let host = if uses_network { permit.host.clone() } else { None };
                let is_covered = !permit_used && kind == permit.kind && host == permit.host;
                (!is_covered).then(|| NextStep::new(kind, host))
            }
            PermitRequest::Settle => {
                let is_due = permit.kind == ActivityKind::Act;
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

    fn confirm_send(&self) -> BoxFuture<'_, Result<(), Stopping>> {
        Box::pin(async {
            self.ledger.lock().await.allow_send().await.map_err(|failure| {
                self.fail(failure);
                Stopping
            })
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
        &self.run.name
    }

    fn key(&self) -> BoxFuture<'_, Result<Hash, StoreError>> {
        Box::pin(self.run.blob_store.key())
    }

    fn append(self: Arc<Self>, _: Urgency, append: Append) -> Result<CommitFuture, StoreError> {
        let changes = append.ledger;
        let records = append.records.to_vec();
        let item_state = append.state.clone();
        let blobs = append.blobs.to_vec();
        Ok(Box::pin(async move {
            let blob_store = &self.run.blob_store;
            self.state().evidence.extend(blobs.iter().map(|it| (it.piece.hash, it.bytes.clone())));
            let mut checkpoint = self.state().checkpoint.clone();
            blob_store.put_blobs(blobs).await?;
            checkpoint.journal.extend(records);
            checkpoint.state = item_state;
            if !changes.is_empty() {
                let last = checkpoint.journal.last().map(|record| &record.event);
                let is_to_send = matches!(last, Some(Event::Decision(Decision::Intend(_))));
                let batch = blob_store.put(&ItemBatch::of(vec![checkpoint.clone()])).await?;
                self.state().claiming |= is_to_send;
                let changed = self.ledger.lock().await.change(&changes, batch, is_to_send).await;
                if changed.map_err(|it| self.fail(it))? == CommitResult::LedgerConflict {
                    self.state().claiming = false;
                    return Ok(CommitResult::LedgerConflict);
                }
                self.state().uploaded = Some((checkpoint.state.seq, batch));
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
        Box::pin(async {
            let entry = self.ledger.lock().await.entry(&key.stage).await;
            Ok(entry.map_err(|failure| self.fail(failure))?)
        })
    }

    fn intent_owner<'a>(
        &'a self,
        key: &'a LedgerKey,
        run: &'a str,
    ) -> BoxFuture<'a, Result<IntentOwner, Error>> {
        Box::pin(async move {
            let blob_store = &self.run.blob_store;
            let batch = self.ledger.lock().await.owner_checkpoint(&key.stage);
            let checkpoint =
                blob_store.checkpoint(batch.ok_or_else(|| missing_owner(run))?).await?;
            let ItemCheckpoint { run_spec, item, state, .. } = checkpoint;
            let RunSpec { header, definition, .. } = blob_store.get(run_spec).await?;
            let task = Task::from_definition(definition)?;
            let may_still_send = state.is_sending() || state.write.iter().any(|it| it.sender_lost);
            Ok(IntentOwner { header, task, item, state, may_still_send })
        })
    }
}
