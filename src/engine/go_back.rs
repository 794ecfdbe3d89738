//! Going back to a finished stage, to make its result or its files again.

use super::ItemState;
use super::write::SendState;
use crate::expr::StageId;
use crate::task::Task;

impl ItemState {
    /// The first stage from `to` on that cannot be done again, because it wrote or may have.
    pub fn bar_to_going_back(&self, task: &Task, to: StageId) -> Option<StageId> {
        let finished = self.stages.iter().enumerate().skip(to).filter(|(_, result)| result.wrote);
        let is_absent = self.write.as_ref().is_some_and(|write| {
            write.send_state == SendState::NotSent && !write.may_land && !write.landed
        });
        let open = self.intent.as_ref().filter(|_| !is_absent).map(|intent| intent.stage);
        finished.map(|(id, _)| id).chain(open).find(|id| !task.stages[*id].is_repeatable())
    }

    pub(super) fn may_go_back(&self, task: &Task, to: StageId) -> bool {
        to <= self.stages.len() && self.bar_to_going_back(task, to).is_none()
    }

    pub(super) fn apply_going_back(&mut self, to: StageId) {
        self.discard_kept(to..self.stages.len());
        self.close_intent();
        self.deferral = None;
        self.go_back_to(to);
    }
}
