//! An item that stays in a worker's memory between steps, with its cookies and its page.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::backend::{ClusterBackend, PermitCall};
use super::run_cache::WorkerRun;
use crate::cluster::protocol::{HaltReason, NextStep, Step, StepOutcome, WriteOutcome};
use crate::engine::Status;
use crate::error::Error;
use crate::scheduler::ActivityKind;

/// The longest that one step waits for an action, so that a shard can always begin a new history.
const SPELL: Duration = Duration::from_secs(20);
/// The longest that a step waits for room, before it is left to another worker.
const PATIENCE: Duration = Duration::from_secs(5);

/// Dropping it ends the work.
pub struct LiveItem {
    pub link: Arc<ClusterBackend>,
    work: JoinSet<Result<(), Error>>,
    requests: mpsc::UnboundedReceiver<PermitCall>,
    grant: Option<oneshot::Sender<()>>,
}

pub enum LiveItemState {
    Wants(NextStep),
    Busy,
    Cancelled,
    Ended(StepOutcome),
}

impl LiveItem {
    /// `None` if there is no room for it.
    pub async fn take_up(
        worker_run: Arc<WorkerRun>,
        shard: String,
        step: &Step,
    ) -> Result<Option<Self>, Error> {
        let checkpoint = worker_run.checkpoint(step).await?;
        let Ok(slot) = tokio::time::timeout(PATIENCE, worker_run.executor.slot()).await else {
            return Ok(None);
        };
        let braked =
            || Error::failed(worker_run.executor.env().halt_signal.why().unwrap_or_default());
        let mut slot = slot.ok_or_else(braked)?;
        let item = (checkpoint.number, checkpoint.item.clone(), checkpoint.state.clone());
        let (link, requests) = ClusterBackend::new(
            worker_run.clone(),
            shard,
            (checkpoint, step.bundle),
            step.host.clone(),
        );
        link.send_ledger_updates().await?;
        slot.permit_source = Some(link.clone());
        let (backend, arrival, mut work) = (link.clone(), step.arrival, JoinSet::new());
        work.spawn(async move { worker_run.executor.work(backend, item, arrival, slot).await });
        Ok(Some(Self { link, work, requests, grant: None }))
    }

    /// Lets it go on until it needs leave again.
    pub async fn go_on(&mut self, cancel: &CancellationToken) -> Result<LiveItemState, Error> {
        if let Some(grant) = self.grant.take() {
            self.link.send_ledger_updates().await?;
            let _ = grant.send(());
        }
        // A claim that never reached the journal would leave a write in doubt for nothing.
        let cancelled = async {
            cancel.cancelled().await;
            if self.link.is_claiming() {
                std::future::pending::<()>().await;
            }
        };
        tokio::select! {
            biased;
            Some((want, grant)) = self.requests.recv() => {
                self.grant = Some(grant);
                Ok(LiveItemState::Wants(want))
            }
            Some(ended) = self.work.join_next() => {
                let ended = ended.unwrap_or_else(|panic| Err(Error::failed(panic)));
                Ok(LiveItemState::Ended(ended.map_or_else(|error| self.halted(&error), |()| self.result())))
            }
            () = cancelled => Ok(LiveItemState::Cancelled),
            () = tokio::time::sleep(SPELL) => Ok(LiveItemState::Busy),
        }
    }

    pub fn is_writing(&self) -> bool {
        self.link.kind() != ActivityKind::Read || self.link.is_claiming()
    }

    fn result(&self) -> StepOutcome {
        let state = self.link.state();
        match (state.status, self.link.worker_run.executor.env().halt_signal.why()) {
            (Status::Pending, Some(why)) => self.halted(&why),
            (Status::Pending, None) => StepOutcome::Postponed,
            (Status::Verified, _) if state.marks.wrote => {
                StepOutcome::Finished(WriteOutcome::Proved)
            }
            _ if state.has_failed_write() => StepOutcome::Finished(WriteOutcome::Failed),
            _ => StepOutcome::Finished(WriteOutcome::None),
        }
    }

    fn halted(&self, why: &impl ToString) -> StepOutcome {
        let (why, secrets) = (why.to_string(), &self.link.worker_run.executor.env().secrets);
        StepOutcome::Halted(HaltReason::new(String::from_utf8_lossy(
            &secrets.redact(why.as_bytes()),
        )))
    }
}
