//! Whether a write is still this run's to take back.

use super::UNSEEN_ON_CLUSTER;
use super::UndoResult::{self, Refused};
use crate::engine::undo::UndoTarget;
use crate::error::Error;
use crate::executor::{Interrupted, ItemExecutor};

impl ItemExecutor {
    /// Checks that this run is still responsible for the write, and rebuilds the item's session.
    pub(super) async fn why_not_ready(
        &mut self,
        target: &UndoTarget,
    ) -> Result<Option<String>, Interrupted> {
        let snapshot = self.run_context.local_backend()?.store.snapshot()?;
        let key = self.journal.ledger_key(target.stage);
        // Its intent is still open, or another run has found that it was made.
        let ours = snapshot.ledger(&key)?.settled_for(self.journal.backend.name()) != Some(false);
        if target.after.is_none() && snapshot.ledger_location(&key.task)?.is_some() {
            return Ok(Some(UNSEEN_ON_CLUSTER.to_owned()));
        }
        drop(snapshot);
        if target.after.is_none() && !ours && self.journal.state.undoing.open.is_none() {
            let why = "this run never saw it land, and a later run or a person has settled it since. Change the record by hand if need be.";
            return Ok(Some(why.to_owned()));
        }
        for stage in 0..target.stage {
            if self.journal.state.stages[stage].session().is_some()
                && !self.task.stages[stage].writes()
                && let Some(fault) = self.run_read(stage).await?.fault
            {
                return Ok(Some(format!("its session cannot be rebuilt: {}", fault.detail)));
            }
        }
        Ok(None)
    }

    /// A refusal if the values in the record are those of a later write, which happen to be the same.
    pub(super) fn written_again(&self, target: &UndoTarget) -> Result<Option<UndoResult>, Error> {
        let unseen = target.after.is_none().then_some(self.run_context.started);
        let Some(ours) = target.at.or(unseen) else { return Ok(None) };
        let snapshot = self.run_context.local_backend()?.store.snapshot()?;
        let name = &self.task.stages[target.stage].name;
        for run in snapshot.runs()?.iter().rev().filter(|run| run.task == self.task.name) {
            let Some(state) = snapshot.find_state(run.number, &self.journal.item.key)? else {
                continue;
            };
            let is_later = |write: &UndoTarget| {
                run.stages.get(write.stage) == Some(name) && write.at > Some(ours)
            };
            if state.undo_targets().iter().any(is_later) {
                let why =
                    format!("the run {} has written it again since. Undo that first.", run.id);
                return Ok(Some(Refused(why)));
            }
        }
        let last_made = snapshot.ledger(&self.journal.ledger_key(target.stage))?.last_made;
        let is_later = target.at.is_some() && matches!(last_made, Some((at, Some(_))) if at > ours);
        let why = "a later write has set the same values. Change the record by hand if need be.";
        Ok(is_later.then(|| Refused(why.to_owned())))
    }
}
