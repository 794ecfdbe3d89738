//! An item's last commit, and its report once that is on disk.

use tokio::sync::OwnedSemaphorePermit;

use super::agent::WorkspaceGuard;
use super::backend::CommitFuture;
use super::{ItemExecutor, Progress, RunContext, Sleeper};
use crate::engine::{Reason, Status};
use crate::error::Error;
use crate::scheduler::Slot;
use crate::store::Urgency;

/// What is left of an item whose work has ended, or has gone to sleep.
pub(super) struct FinishedItem {
    key: String,
    status: Status,
    reason: Option<Reason>,
    commit: Option<CommitFuture>,
    slot: Slot,
    /// With this, another item has the slot while this one is committed.
    run_ahead: Option<OwnedSemaphorePermit>,
    sleeper: Option<Box<Sleeper>>,
    /// No other item may use its workspaces until its result is on disk.
    workspace_guards: Vec<WorkspaceGuard>,
}

impl ItemExecutor {
    pub(super) fn finish(mut self) -> Result<FinishedItem, Error> {
        let run_ahead = self.run_context.run_ahead.clone().try_acquire_owned().ok();
        // Half of the permits are left, so that work goes on during the commit.
        let commit = self.journal.submit(Urgency::WhenQueued(self.run_context.concurrency / 2))?;
        let Self { journal, slot, session, files_are_checked, wake_at, workspace_guards, .. } =
            self;
        Ok(FinishedItem {
            status: journal.state.status,
            reason: journal.state.reason(),
            key: journal.item.key,
            commit,
            slot,
            run_ahead,
            workspace_guards,
            sleeper: wake_at.map(|until| Box::new(Sleeper { until, session, files_are_checked })),
        })
    }
}

impl FinishedItem {
    /// Gives what is left of the item if it has gone to sleep.
    pub async fn report_when_durable(
        self,
        context: &RunContext,
    ) -> Result<Option<Box<Sleeper>>, Error> {
        let Self { key, status, reason, commit, slot, run_ahead, sleeper, workspace_guards } = self;
        let mut slot = Some(slot);
        if let Some(commit) = commit {
            let release_slot = async {
                let _permit = match run_ahead {
                    Some(permit) => Ok(permit),
                    None => context.run_ahead.clone().acquire_owned().await,
                };
                slot.take();
                std::future::pending().await
            };
            tokio::select! {
                biased;
                committed = commit => committed?,
                never = release_slot => never,
            };
        }
        if status != Status::Pending {
            (context.observer)(Progress::Finished { key: &key, status, reason });
        }
        drop(workspace_guards);
        Ok(sleeper)
    }
}
