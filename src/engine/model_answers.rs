//! A model's answers outlast an item's return to an earlier stage.
//!
//! Asked again, a model costs money and words its answer differently, so a person's approval of
//! what it wrote would lapse every time.

use super::{ItemState, Reason, StageEvidence};
use crate::expr::StageId;
use crate::task::Task;

impl ItemState {
    /// What the stage's model last answered. It stands if the prompt is the same.
    pub fn kept_answer(&self, stage: StageId) -> Option<&StageEvidence> {
        self.kept_answers.iter().find(|answer| answer.stage == stage)
    }

    /// Keeps the answers from `first` on, before the item goes back.
    pub(super) fn keep_answers(&mut self, task: &Task, first: StageId) {
        let results = self.stages.iter().zip(&task.stages).skip(first);
        let answered = results.filter(|(_, stage)| stage.llm().is_some());
        self.kept_answers.extend(answered.filter_map(|(result, _)| result.gathered.clone()));
    }

    pub(super) fn discard_answers(&mut self, is_discarded: impl Fn(StageId) -> bool) {
        self.kept_answers.retain(|answer| !is_discarded(answer.stage));
    }

    /// Keeps those that cannot be why the item stopped, so that a retry asks again for the others.
    pub(super) fn keep_unsuspected_answers(&mut self, task: &Task, first: StageId) {
        let suspects = match &self.fault {
            _ if self.reason() == Some(Reason::Budget) => [].into(),
            Some(fault) if !fault.sources.is_empty() || self.failed_action().is_some() => {
                task.stages_behind(fault.sources.iter().copied().chain(self.current_stage()))
            }
            _ => (0..task.stages.len()).collect(),
        };
        self.keep_answers(task, first);
        self.discard_answers(|stage| suspects.contains(&stage));
    }
}
