//! An agent's failed attempts: what the next one is told, and when another is of no use.

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::agent::AttemptSummary;
use super::{EvidenceRef, Fault, ItemState};
use crate::expr::StageId;
use crate::task::{Effect, Task};

/// An attempt that failed, as the next one is told of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FailedAttempt {
    pub stage: StageId,
    pub attempt: u32,
    pub position: AttemptSummary,
    pub faults: Vec<Fault>,
    pub evidence: Vec<EvidenceRef>,
}

impl ItemState {
    /// Keeps what the next attempt would be told.
    pub(super) fn note_faults(&mut self, faults: &[Fault]) {
        if let Some(agent_state) = &mut self.agent_state {
            (agent_state.faults, agent_state.seen) = (faults.to_vec(), Vec::new());
        }
    }

    pub(super) fn note_seen(&mut self, pieces: &[EvidenceRef]) {
        self.agent_state.iter_mut().for_each(|agent_state| agent_state.seen = pieces.to_vec());
    }

    /// The finished agent stage that may start again, to repair its work.
    pub(super) fn repairer(&self, task: &Task) -> Option<StageId> {
        self.last_write().filter(|&id| {
            let stage = &task.stages[id];
            stage.agent().is_some()
                && stage.effect != Some(Effect::Once)
                && self.stages[id].gathered.is_some()
                && self.intent.is_none()
        })
    }

    /// The present failure, if starting again from `stage` gives an agent another attempt.
    fn failure(&self, task: &Task, stage: StageId) -> Option<FailedAttempt> {
        task.stages.get(stage)?.agent()?;
        let agent_state =
            self.agent_state.as_ref().filter(|agent_state| agent_state.conversation.is_empty())?;
        let sources = agent_state.faults.iter().flat_map(|fault| &fault.sources);
        let origins = self.origins_of(task, &sources.copied().collect());
        let later =
            origins.range(stage + 1..).filter_map(|id| self.stages.get(*id)?.gathered.as_ref());
        let failed_action = agent_state.seen.iter().filter(|_| self.stages.len() > stage);
        Some(FailedAttempt {
            stage,
            attempt: self.attempts,
            position: agent_state.position.clone()?,
            faults: agent_state.faults.clone(),
            evidence: failed_action.chain(later.flat_map(|it| &it.pieces)).cloned().collect(),
        })
    }

    pub(super) fn remember_failure(&mut self, task: &Task, stage: StageId) {
        if let Some((failure, agent_state)) =
            self.failure(task, stage).zip(self.agent_state.as_mut())
        {
            agent_state.failures.push(failure);
            agent_state.position = None;
        }
    }

    /// If the agent has failed just so before: the earlier attempt, and this one.
    pub(super) fn repeated_failure(
        &self,
        task: &Task,
        stage: StageId,
    ) -> Option<(&FailedAttempt, FailedAttempt)> {
        let (agent_state, now) = (self.agent_state.as_ref()?, self.failure(task, stage)?);
        let earlier = agent_state.failures.iter().skip(agent_state.forgiven).find(|then| {
            (then.stage, then.position.work) == (stage, now.position.work)
                && then.faults.iter().map(essence).eq(now.faults.iter().map(essence))
        })?;
        Some((earlier, now))
    }
}

/// A fault without what differs each time that it happens: timings, and a judge's choice of words.
fn essence(fault: &Fault) -> (&str, String) {
    static PASSING: LazyLock<Option<Regex>> = LazyLock::new(|| {
        Regex::new(r"(?s)\d+([.,:]\d+)* ?(ns|µs|us|ms|s|sec|seconds?)\b|said no.*").ok()
    });
    let detail = PASSING.as_ref().map(|passing| passing.replace_all(&fault.detail, ""));
    (&fault.label, detail.unwrap_or_default().into_owned())
}
