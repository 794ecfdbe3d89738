//! A read that waits for its `until`, and the item's sleep between two readings.

use std::time::Duration;

use tokio::time::Instant;

use super::{Interrupted, ItemExecutor};
use crate::actions::{self, ActionOutcome, ItemSession};
use crate::engine::{Blob, Event, Polled};
use crate::expr::StageId;
use crate::task::Poll;
use crate::time::Timestamp;

/// All that stays in memory of an item that sleeps. The rest is loaded again when it wakes.
pub struct Sleeper {
    pub until: Instant,
    pub(super) session: ItemSession,
    pub(super) files_are_checked: bool,
}

impl ItemExecutor {
    /// The outcome to record, or `None` if the read is to be made again.
    pub(super) async fn poll(
        &mut self,
        stage: StageId,
        poll: &Poll,
        outcome: ActionOutcome,
    ) -> Result<Option<ActionOutcome>, Interrupted> {
        let (journal, at) = (&mut self.journal, Timestamp::now());
        let mut scope = journal.scope.clone();
        scope
            .stages
            .push(actions::result(&self.task.stages[stage], &outcome.blobs).unwrap_or_default());
        let time = match journal.state.poll(poll, &scope, at) {
            Polled::Done => return Ok(Some(outcome)),
            Polled::Failed(fault) => {
                return Ok(Some(ActionOutcome { fault: Some(fault), ..outcome }));
            }
            Polled::NotYet(time) => time,
        };
        if journal.state.is_changed_by_waiting() {
            journal.record(Event::Waiting { stage, pieces: Blob::pieces(&outcome.blobs), at })?;
            journal.blobs.extend(outcome.blobs);
        }
        drop(scope);
        self.free_retries = Default::default();
        self.sleep(time).await.map(|()| None)
    }

    /// The item leaves the scheduler, unless it holds something that others must wait for.
    async fn sleep(&mut self, time: Duration) -> Result<(), Interrupted> {
        let has_page = self.journal.state.has_page();
        if !has_page {
            self.session.close_page();
        }
        let has_workspace = !self.journal.state.workspaces().is_empty();
        if has_page || has_workspace || self.keeps_its_slot() || self.slot.permit_source.is_some() {
            return self.pause(time).await;
        }
        self.wake_at = Some(Instant::now() + time);
        Err(Interrupted::Postponed)
    }
}
