//! An agent's failed attempts: what the next one is told, and when another is of no use.

use std::sync::LazyLock;

use regex::Regex;

use super::{EvidenceRef, FailedAttempt, Fault, ItemState};
use crate::expr::StageId;
use crate::task::{Effect, Task};

impl ItemState {
    /// Keeps what the next attempt would be told.
    pub(super) fn remember_faults(&mut self, faults: &[Fault]) {
        if let Some(agent) = &mut self.agent_state {
            agent.faults = faults.to_vec();
            agent.seen = Vec::new();
        }
    }

    pub(super) fn remember_evidence(&mut self, pieces: &[EvidenceRef]) {
        if let Some(agent) = &mut self.agent_state {
            agent.seen = pieces.to_vec();
        }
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
        let agent = self.agent_state.as_ref().filter(|agent| agent.conversation.is_empty())?;
        let sources = agent.faults.iter().flat_map(|fault| &fault.sources);
        let origins = self.origins_of(task, &sources.copied().collect());
        let later =
            origins.range(stage + 1..).filter_map(|id| self.stages.get(*id)?.gathered.as_ref());
        let mut evidence = if self.stages.len() > stage { agent.seen.clone() } else { Vec::new() };
        evidence.extend(later.flat_map(|it| &it.pieces).cloned());
        Some(FailedAttempt {
            stage,
            attempt: self.attempts,
            result: agent.result.clone()?,
            faults: agent.faults.clone(),
            evidence,
        })
    }

    pub(super) fn remember_failure(&mut self, task: &Task, stage: StageId) {
        if let Some((failure, agent)) = self.failure(task, stage).zip(self.agent_state.as_mut()) {
            agent.failures.push(failure);
            agent.result = None;
        }
    }

    /// If the agent has failed in the same way before: the earlier attempt, and this one.
    pub(super) fn repeated_failure(
        &self,
        task: &Task,
        stage: StageId,
    ) -> Option<(&FailedAttempt, FailedAttempt)> {
        let agent = self.agent_state.as_ref()?;
        let now = self.failure(task, stage)?;
        let earlier = agent.failures.iter().skip(agent.failures_before_reopen).find(|then| {
            (then.stage, then.result.work) == (stage, now.result.work)
                && then
                    .faults
                    .iter()
                    .map(without_timings)
                    .eq(now.faults.iter().map(without_timings))
        })?;
        Some((earlier, now))
    }
}

/// A fault without what differs each time that it happens: timings, and a judge's choice of words.
pub fn without_timings(fault: &Fault) -> (&str, String) {
    static VARYING: LazyLock<Option<Regex>> = LazyLock::new(|| {
        Regex::new(r"(?s)\d+([.,:]\d+)* ?(ns|µs|us|ms|s|sec|seconds?)\b|said no.*").ok()
    });
    let detail = VARYING.as_ref().map(|varying| varying.replace_all(&fault.detail, ""));
    (&fault.label, detail.unwrap_or_default().into_owned())
}
