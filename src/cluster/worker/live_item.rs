//! An item that stays in a worker's memory between steps, with its cookies and its page.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::backend::{ClusterBackend, PermitCall};
use super::item_ledger::{ItemLedger, LedgerError};
use super::run_cache::WorkerRun;
use crate::cluster::ledger::ClaimHolder;
use crate::cluster::protocol::{HaltReason, NextStep, Step, StepOutcome, WriteOutcome};
use crate::engine::Status;
use crate::engine::worker_change::Arrival;
use crate::error::Error;
use crate::executor::ItemJournal;

/// The longest that one step waits for an action, so that a shard can always continue as new.
const MAX_ACTION_WAIT: Duration = Duration::from_secs(20);
/// The longest that a step waits for a slot, before it is left to another worker.
const MAX_SLOT_WAIT: Duration = Duration::from_secs(5);

/// An item's executor, as a task that pauses for each permit. Dropping it ends the work.
pub struct LiveItem {
    pub backend: Arc<ClusterBackend>,
    work: JoinSet<Result<(), Error>>,
    requests: mpsc::UnboundedReceiver<PermitCall>,
    grant: Option<oneshot::Sender<()>>,
}

/// Where an item is when a step ends.
pub enum LiveItemState {
    Wants(NextStep),
    Busy,
    Cancelled,
    /// The ledger is ahead of it, so it must be loaded again.
    Outdated,
    Ended(StepOutcome),
}

impl LiveItem {
    /// `None` if there is no room for it, or the ledger changed while it was being loaded.
    pub async fn new(run: Arc<WorkerRun>, shard: &str, step: &Step) -> Result<Option<Self>, Error> {
        let mut checkpoint = run.checkpoint(step).await?;
        let Ok(slot) = tokio::time::timeout(MAX_SLOT_WAIT, run.executor.slot()).await else {
            return Ok(None);
        };
        let halted =
            || Error::failed(run.executor.context.env.halt_signal.why().unwrap_or_default());
        let mut slot = slot.ok_or_else(halted)?;
        let holder = ClaimHolder { run_spec: step.run_spec, shard: shard.to_owned() };
        let mut ledger = ItemLedger::new(run.ledger.clone(), run.name.clone(), holder);
        let reported_seq = checkpoint.state.seq;
        let is_unsent = match ledger.load(&run.executor.context.env.task, &mut checkpoint).await {
            Ok(is_unsent) => is_unsent,
            Err(LedgerError::Outdated) => return Ok(None),
            Err(LedgerError::Failed(error)) => return Err(error),
        };
        let arrival = match step.arrival {
            Arrival::Crashed => Arrival::Crashed,
            Arrival::Usual | Arrival::Unsent if is_unsent => Arrival::Unsent,
            Arrival::Usual | Arrival::Unsent => Arrival::Usual,
        };
        let loaded = (checkpoint.item.clone(), checkpoint.state.clone(), checkpoint.memory.clone());
        let (backend, requests) =
            ClusterBackend::new(run.clone(), ledger, step, checkpoint, reported_seq);
        slot.permit_source = Some(backend.clone());
        let journal = ItemJournal::new(backend.clone(), step.item, loaded)?;
        let mut work = JoinSet::new();
        work.spawn(async move { run.executor.work(journal, arrival, slot).await });
        Ok(Some(Self { backend, work, requests, grant: None }))
    }

    /// Grants the permit that it waits for, and lets it run until it needs another.
    pub async fn resume(&mut self, cancel: &CancellationToken) -> Result<LiveItemState, Error> {
        if let Some(grant) = self.grant.take() {
            let _ = grant.send(());
        }
        // A claim that the shard never hears of would hold up other runs for nothing.
        let cancelled = async {
            cancel.cancelled().await;
            if self.backend.is_claiming() {
                std::future::pending::<()>().await;
            }
        };
        tokio::select! {
            biased;
            Some((next, grant)) = self.requests.recv() => {
                self.grant = Some(grant);
                Ok(LiveItemState::Wants(next))
            }
            Some(ended) = self.work.join_next() => {
                match self.backend.take_failure() {
                    Some(LedgerError::Outdated) => return Ok(LiveItemState::Outdated),
                    Some(LedgerError::Failed(error)) => return Err(error),
                    None => {}
                }
                let outcome = match ended.unwrap_or_else(|panic| Err(Error::failed(panic))) {
                    Ok(()) => self.outcome(),
                    Err(error) => self.halted(&error.to_string()),
                };
                Ok(LiveItemState::Ended(outcome))
            }
            () = cancelled => Ok(LiveItemState::Cancelled),
            () = tokio::time::sleep(MAX_ACTION_WAIT) => Ok(LiveItemState::Busy),
        }
    }

    fn outcome(&self) -> StepOutcome {
        let state = self.backend.item_state();
        let halt = self.backend.run.executor.context.env.halt_signal.why();
        StepOutcome::Finished(match state.status {
            Status::Pending => return halt.map_or(StepOutcome::Postponed, |why| self.halted(why)),
            Status::Verified if state.flags.wrote => WriteOutcome::Proved,
            _ if state.has_failed_write() => WriteOutcome::Failed,
            _ => WriteOutcome::None,
        })
    }

    fn halted(&self, why: &str) -> StepOutcome {
        let why = self.backend.run.executor.context.env.secrets.redact(why.as_bytes());
        StepOutcome::Halted(HaltReason::new(String::from_utf8_lossy(&why)))
    }
}
