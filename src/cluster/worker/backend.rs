//! What an item on a worker has in place of a store: the shelf, the ledger, and its shard's leave.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use tokio::sync::{mpsc, oneshot};

use super::run_cache::WorkerRun;
use crate::cluster::ledger::ClaimHolder;
use crate::cluster::payloads::{ItemBatch, ItemCheckpoint, PendingLedgerUpdate, RunSpec};
use crate::cluster::protocol::{HostName, NextStep};
use crate::engine::ledger::{LedgerEntry, LedgerUpdate};
use crate::engine::{Blob, EvidenceRef, ItemNo, ItemState, Record, StoredValue};
use crate::error::{Error, StoreError};
use crate::executor::{Backend, CommitFuture, IntentOwner, missing_owner};
use crate::hash::Hash;
use crate::scheduler::{ActivityKind, PermitRequest, PermitSource, Stopping};
use crate::store::{Append, CommitResult, EvidenceSource, LedgerKey, RunHeader};
use crate::task::Task;

/// A shorter pause is not worth a timer in the history.
const SHORT_PAUSE: Duration = Duration::from_secs(1);

/// A wish that only the shard can grant, and the means to say that it has.
pub type PermitCall = (NextStep, oneshot::Sender<()>);

pub struct ClusterBackend {
    pub worker_run: Arc<WorkerRun>,
    /// The ID of its shard's workflow.
    shard: String,
    requests: mpsc::UnboundedSender<PermitCall>,
    notes: Mutex<BackendState>,
}

struct BackendState {
    checkpoint: ItemCheckpoint,
    /// The bundle that the chapter was last shelved in, and its length then.
    shelved: (Hash, u32),
    evidence: HashMap<Hash, Bytes>,
    leave: NextStep,
    /// Whether the action that it has leave for was begun.
    spent: bool,
    /// Whether the ledger may have a claim that no shelved chapter has.
    claiming: bool,
}

impl ClusterBackend {
    pub fn new(
        worker_run: Arc<WorkerRun>,
        shard: String,
        (checkpoint, bundle): (ItemCheckpoint, Hash),
        host: Option<HostName>,
    ) -> (Arc<Self>, mpsc::UnboundedReceiver<PermitCall>) {
        let notes = Mutex::new(BackendState {
            shelved: (bundle, checkpoint.state.seq),
            checkpoint,
            evidence: HashMap::new(),
            leave: NextStep::new(ActivityKind::Read, host),
            spent: false,
            claiming: false,
        });
        let (requests, receiver) = mpsc::unbounded_channel();
        (Arc::new(Self { worker_run, shard, requests, notes }), receiver)
    }

    pub fn state(&self) -> ItemState {
        self.notes().checkpoint.state.clone()
    }

    pub fn is_claiming(&self) -> bool {
        self.notes().claiming
    }

    pub fn kind(&self) -> ActivityKind {
        self.notes().leave.kind
    }

    /// Puts the chapter on the shelf if it has changed, and gives its bundle.
    pub async fn save_checkpoint(&self) -> Result<Option<Hash>, StoreError> {
        let (checkpoint, (_, shelved)) = {
            let notes = self.notes();
            (notes.checkpoint.clone(), notes.shelved)
        };
        let length = checkpoint.state.seq;
        if length == shelved {
            return Ok(None);
        }
        let bundle = self.worker_run.blob_store.put(&ItemBatch::of(vec![checkpoint])).await?;
        let mut notes = self.notes();
        (notes.shelved, notes.claiming) = ((bundle, length), false);
        Ok(Some(bundle))
    }

    /// Tells the ledger what the shelved chapter owes it. That chapter must be in a history, or
    /// the ledger could know of an outcome that the journal never gets.
    pub async fn send_ledger_updates(&self) -> Result<(), Error> {
        let (pending_updates, (bundle, _)) = {
            let notes = self.notes();
            (notes.checkpoint.pending_updates.clone(), notes.shelved)
        };
        self.worker_run.ledger.send_updates(&pending_updates, Some(bundle)).await?;
        self.notes().checkpoint.pending_updates.clear();
        Ok(())
    }

    async fn save(
        &self,
        (records, state, blobs): (Vec<Record>, ItemState, Vec<Blob>),
        changes: Vec<(LedgerKey, LedgerUpdate)>,
    ) -> Result<CommitResult, Error> {
        let mut checkpoint = {
            let mut notes = self.notes();
            notes.evidence.extend(blobs.iter().map(|it| (it.piece.hash, it.bytes.clone())));
            notes.checkpoint.clone()
        };
        self.worker_run.blob_store.put_blobs(blobs).await?;
        checkpoint.journal.extend(records);
        checkpoint.state = state;
        for (key, change) in changes {
            let pending_updates = PendingLedgerUpdate { key, change, token: fastrand::u64(..) };
            if !matches!(pending_updates.change, LedgerUpdate::Claim { .. }) {
                checkpoint.pending_updates.push(pending_updates);
                continue;
            }
            let witness =
                self.worker_run.blob_store.put(&ItemBatch::of(vec![checkpoint.clone()])).await?;
            let holder = ClaimHolder { run_spec: checkpoint.run_spec, shard: self.shard.clone() };
            self.notes().claiming = true;
            if !self.worker_run.ledger.claim(&pending_updates, holder, witness).await? {
                self.notes().claiming = false;
                return Ok(CommitResult::LedgerConflict);
            }
        }
        self.notes().checkpoint = checkpoint;
        Ok(CommitResult::Committed)
    }

    /// What must be asked of the shard, if the present leave does not cover the wish.
    fn want(&self, request: &PermitRequest) -> Option<NextStep> {
        let BackendState { leave, spent, checkpoint, .. } = &*self.notes();
        match *request {
            PermitRequest::Begin { kind, uses_network } => {
                let host = leave.host.clone().filter(|_| uses_network);
                let is_covered = !spent && kind == leave.kind && host == leave.host;
                (!is_covered).then(|| NextStep {
                    unsent: kind == ActivityKind::Act,
                    ..NextStep::new(kind, host)
                })
            }
            PermitRequest::Settle => (leave.kind == ActivityKind::Act
                || !checkpoint.pending_updates.is_empty())
            .then(|| NextStep::new(ActivityKind::ReadBack, leave.host.clone())),
            PermitRequest::Host(ref name) => {
                let host = Some(HostName::new(name));
                (host != leave.host).then(|| NextStep::new(leave.kind, host))
            }
            PermitRequest::Pause(after, kind) => {
                (after > SHORT_PAUSE).then(|| NextStep { after, ..NextStep::new(kind, None) })
            }
        }
    }

    fn notes(&self) -> MutexGuard<'_, BackendState> {
        self.notes.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl PermitSource for ClusterBackend {
    fn request_permit(&self, request: PermitRequest) -> BoxFuture<'_, Result<(), Stopping>> {
        Box::pin(async move {
            if let Some(want) = self.want(&request) {
                let (grant, granted) = oneshot::channel();
                {
                    let mut notes = self.notes();
                    notes.spent &= matches!(request, PermitRequest::Host(_));
                    notes.leave = want.clone();
                }
                self.requests.send((want, grant)).map_err(|_| Stopping)?;
                granted.await.map_err(|_| Stopping)?;
            } else if let PermitRequest::Pause(time, _) = request {
                tokio::time::sleep(time).await;
            }
            self.notes().spent |= matches!(request, PermitRequest::Begin { .. });
            Ok(())
        })
    }
}

impl EvidenceSource for ClusterBackend {
    fn blob(&self, piece: &EvidenceRef) -> Result<Blob, StoreError> {
        if let Some(bytes) = self.notes().evidence.get(&piece.hash).cloned() {
            return Ok(Blob { piece: piece.clone(), bytes });
        }
        // Only an item that came from another worker gets here.
        let (runtime, fetch) =
            (tokio::runtime::Handle::current(), self.worker_run.blob_store.blob(piece.clone()));
        let blob = tokio::task::block_in_place(|| runtime.block_on(fetch))?;
        self.notes().evidence.insert(piece.hash, blob.bytes.clone());
        Ok(blob)
    }
}

impl Backend for ClusterBackend {
    fn header(&self) -> &RunHeader {
        self.worker_run.executor.header()
    }

    fn task(&self) -> &Arc<Task> {
        &self.worker_run.executor.env().task
    }

    fn name(&self) -> &str {
        &self.worker_run.ledger.run
    }

    fn key(&self) -> BoxFuture<'_, Result<Hash, StoreError>> {
        Box::pin(self.worker_run.blob_store.key())
    }

    fn append(self: Arc<Self>, append: Append) -> Result<CommitFuture, StoreError> {
        let news = (append.records.to_vec(), append.state.clone(), append.blobs.to_vec());
        let changes = append.ledger;
        Ok(Box::pin(async move {
            self.save(news, changes).await.map_err(|error| match error {
                Error::Store(error) => error,
                other => StoreError::Disk(Arc::new(other)),
            })
        }))
    }

    fn journal(&self, _: ItemNo) -> Result<Vec<Record>, StoreError> {
        Ok(self.notes().checkpoint.journal.clone())
    }

    fn previous(&self, _: &str) -> Result<Option<StoredValue>, StoreError> {
        Ok(self.notes().checkpoint.previous.clone())
    }

    fn entry<'a>(
        &'a self,
        key: &'a LedgerKey,
    ) -> BoxFuture<'a, Result<Option<LedgerEntry>, Error>> {
        let ItemCheckpoint { run_spec, state, .. } = &self.notes().checkpoint;
        Box::pin(self.worker_run.ledger.entry(key, *run_spec, state.intent.is_some()))
    }

    fn intent_owner<'a>(
        &'a self,
        key: &'a LedgerKey,
        run: &'a str,
    ) -> BoxFuture<'a, Result<IntentOwner, Error>> {
        Box::pin(async move {
            let WorkerRun { blob_store, ledger, .. } = &*self.worker_run;
            let witness =
                ledger.ledger_state(key).await?.witness.ok_or_else(|| missing_owner(run))?;
            let checkpoint = blob_store.get::<ItemBatch>(witness).await?.checkpoints.pop();
            let ItemCheckpoint { run_spec, item, state, .. } =
                checkpoint.ok_or_else(|| missing_owner(run))?;
            let RunSpec { header, definition, .. } = blob_store.get(run_spec).await?;
            let may_still_send =
                state.is_sending() || state.write.iter().any(|write| write.sender_lost);
            Ok(IntentOwner {
                header,
                task: Task::from_definition(definition)?,
                item,
                state,
                may_still_send,
            })
        })
    }
}
