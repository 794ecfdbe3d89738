//! How each event changes an item's state.

use super::state::{Backoff, Phase, StageResult};
use super::{
    Decision, Event, Fault, FaultKind, Finding, Gathered, ItemState, SessionPart, Status, Verdict,
};
use crate::expr::StageId;
use crate::spec::{Effect, Rung, Task};

/// An event that cannot follow the state. The journal or its writer is broken.
#[derive(Debug, thiserror::Error)]
#[error("record {seq} of an item's journal cannot follow those before it: {event:?}")]
pub struct Impossible {
    seq: u32,
    event: Box<Event>,
}

impl ItemState {
    /// On an error, the state is as it was.
    pub fn apply(&mut self, task: &Task, event: &Event) -> Result<(), Impossible> {
        if !self.admits(task, event) {
            return Err(Impossible { seq: self.seq, event: Box::new(event.clone()) });
        }
        self.phase = self.due(task);
        self.seq += 1;
        self.attempts = self.attempts.max(1);
        match event {
            Event::Previous(previous) => {
                self.previous.clone_from(previous);
                self.phase = Phase::Screening;
            }
            Event::Claim { success, .. } => self.claim = Some(*success),
            Event::Fault { stage, fault } => self.action_failed(task, *stage, fault),
            Event::Evidence(_) if self.fault.is_some() => {}
            Event::Evidence(gathered) => self.action_done(task, gathered),
            Event::Findings { findings, faults, .. } => {
                if self.weigh(faults) {
                    if let Some(result) = self.stages.last_mut() {
                        result.proof = best_rung(findings);
                    }
                    self.phase = Phase::Entering;
                }
            }
            Event::Concluded { output, findings, faults } => {
                if self.weigh(faults) {
                    self.output.clone_from(output);
                    self.phase = Phase::Concluded(
                        self.proof().max(best_rung(findings).unwrap_or(Rung::None)),
                    );
                }
            }
            Event::Decision(decision) => self.decide(task, decision),
        }
        self.phase = self.due(task);
        Ok(())
    }

    /// The present phase, or the first after it that has something to do.
    pub(super) fn due(&self, task: &Task) -> Phase {
        let mut phase = self.phase;
        loop {
            let (done, next) =
                (self.stages.len().checked_sub(1), task.stages.get(self.stages.len()));
            phase = match (phase, next) {
                (Phase::New, _) if !task.reads.previous => Phase::Screening,
                (Phase::Screening | Phase::Checking { .. }, _)
                    if !self.has_checks_after(task, done) =>
                {
                    Phase::Entering
                }
                (Phase::Entering, None) => Phase::Concluding,
                (Phase::Entering, Some(stage))
                    if stage.when.is_none() && stage.optional.is_none() =>
                {
                    Phase::Acting { optional: false }
                }
                _ => return phase,
            };
        }
    }

    fn has_checks_after(&self, task: &Task, stage: Option<StageId>) -> bool {
        task.escalation.when.iter().any(|rule| rule.ready_after() == stage)
            || stage.is_some_and(|id| {
                let has_result = self.stages[id].gathered.is_some();
                has_result && (!task.stages[id].checks.is_empty() || self.exit_counts(task, id))
            })
    }

    /// After a write, the exit code of a command that reads is a check.
    pub fn exit_counts(&self, task: &Task, stage: StageId) -> bool {
        self.last_write().is_some()
            && task.stages.get(stage).is_some_and(|stage| stage.exit_is_a_check())
    }

    fn admits(&self, task: &Task, event: &Event) -> bool {
        if self.status != Status::Pending {
            return *event == Decision::Reopen.into() && self.can_reopen();
        }
        let (phase, next, faulted) = (self.due(task), self.stages.len(), self.fault.is_some());
        let acting = |stage: &StageId| *stage == next && matches!(phase, Phase::Acting { .. });
        let entering = |stage: &StageId| *stage == next && phase == Phase::Entering;
        let may_have_written_once = self.may_have_written_once(task);
        match event {
            Event::Previous(_) => phase == Phase::New,
            Event::Claim { stage, .. } => acting(stage) && !faulted,
            Event::Evidence(gathered) => acting(&gathered.stage),
            Event::Fault { stage, .. } => (acting(stage) || entering(stage)) && !faulted,
            Event::Findings { stage, .. } => {
                matches!(phase, Phase::Screening | Phase::Checking { .. })
                    && *stage == next.checked_sub(1)
                    && !faulted
            }
            Event::Concluded { .. } => phase == Phase::Concluding && !faulted,
            Event::Decision(decision) => match decision {
                Decision::Enter { stage, .. } | Decision::Skip { stage } => {
                    entering(stage) && !faulted
                }
                Decision::Intend(intent) => {
                    acting(&intent.stage) && !faulted && !may_have_written_once
                }
                Decision::AlreadyDone { stage, .. } => {
                    acting(stage) && !faulted && self.intent.is_none()
                }
                Decision::FallBack { stage } => {
                    self.is_optional()
                        && faulted
                        && self.current_stage() == Some(*stage)
                        && !may_have_written_once
                }
                Decision::Excuse => faulted && acting(&next) && !may_have_written_once,
                Decision::Retry { from, .. } => {
                    faulted && (self.floor()..=next).contains(from) && !may_have_written_once
                }
                Decision::Rewind { to } => !faulted && (self.floor()..next).contains(to),
                Decision::Replayed { stage } => *stage < next,
                Decision::Verify => {
                    matches!(phase, Phase::Concluded(rung) if rung >= task.done_when.rung)
                }
                Decision::SessionLost | Decision::StartAlone | Decision::Escalate(_) => true,
                Decision::Reopen => false,
            },
        }
    }

    pub(super) fn is_optional(&self) -> bool {
        matches!(self.phase, Phase::Acting { optional: true } | Phase::Checking { optional: true })
    }

    fn action_done(&mut self, task: &Task, gathered: &Gathered) {
        let stage = &task.stages[gathered.stage];
        let origins = match stage.effect {
            Some(_) => [gathered.stage].into(),
            None => self.ladder(task).origins_of(&gathered.sources),
        };
        self.stages.push(StageResult {
            gathered: Some(gathered.clone()),
            origins,
            claim: self.claim.take(),
            wrote: stage.writes(),
            ..StageResult::default()
        });
        (self.intent, self.backoff, self.lone_starts) = (None, None, 0);
        self.phase = Phase::Checking { optional: self.is_optional() };
    }

    fn action_failed(&mut self, task: &Task, stage: StageId, fault: &Fault) {
        if fault.nothing_was_sent() && task.stages[stage].effect == Some(Effect::Once) {
            self.intent = None;
        }
        self.weigh(std::slice::from_ref(fault));
    }

    /// Takes note of the gravest fault, which comes first, and says whether there was none.
    fn weigh(&mut self, faults: &[Fault]) -> bool {
        self.fault = faults.first().cloned();
        let falls_back = self.is_optional() && faults.first().is_some_and(Fault::allows_fallback);
        let refuted = faults
            .iter()
            .any(|fault| matches!(fault.kind, FaultKind::Refuted | FaultKind::Empty(_)));
        self.marks.false_success |= refuted && !falls_back && self.work_claimed();
        faults.is_empty()
    }

    fn decide(&mut self, task: &Task, decision: &Decision) {
        match decision {
            Decision::Enter { optional, .. } => self.phase = Phase::Acting { optional: *optional },
            Decision::Skip { .. } => self.go_on_without(StageResult::default()),
            Decision::Intend(intent) => self.intent = Some(intent.clone()),
            Decision::AlreadyDone { .. } => {}
            Decision::FallBack { stage } => {
                let finished = self.stages.drain(*stage..).next().filter(|result| result.wrote);
                let wrote = finished.is_some() || self.intent.take().is_some();
                let claim = finished.and_then(|result| result.claim);
                self.go_on_without(StageResult { wrote, claim, ..StageResult::default() });
            }
            Decision::Excuse => {
                (self.fault, self.claim) = (None, None);
                self.close_page();
            }
            Decision::Retry { from, at, wait_ms } => {
                self.go_back_to(*from);
                self.backoff = Some(Backoff { until: *at, wait_ms: *wait_ms });
                self.marks.failed_attempt = true;
                self.failures += 1;
                self.attempts += 1;
            }
            Decision::SessionLost => self.lose_session(|_| true),
            Decision::Rewind { to } => self.go_back_to(*to),
            Decision::Replayed { stage } => self.stages[*stage].session_lost = false,
            Decision::StartAlone => self.lone_starts += 1,
            Decision::Verify => {
                self.status = Status::Verified;
                // The journal has these, and nothing more will read them here.
                self.stages = Vec::new();
            }
            Decision::Escalate(escalation) => {
                self.status = Status::NeedsHuman;
                self.escalation = Some(escalation.clone());
                self.marks.escalated = true;
                self.output = None;
            }
            Decision::Reopen => self.reopen(task),
        }
    }

    fn go_on_without(&mut self, result: StageResult) {
        self.stages.push(result);
        (self.fault, self.claim) = (None, None);
        self.phase = Phase::Checking { optional: false };
    }

    fn go_back_to(&mut self, stage: StageId) {
        self.stages.truncate(stage);
        (self.fault, self.claim) = (None, None);
        self.phase = Phase::Entering;
        self.close_page();
    }

    /// A new attempt gets a new page, unless a write made this one what it is.
    fn close_page(&mut self) {
        if !self
            .stages
            .iter()
            .any(|result| result.wrote && result.session() == Some(SessionPart::Page))
        {
            self.lose_session(|part| part == SessionPart::Page);
        }
    }

    fn lose_session(&mut self, lost: impl Fn(SessionPart) -> bool) {
        for result in &mut self.stages {
            result.session_lost |= result.session().is_some_and(&lost);
        }
    }

    /// Starts again with fresh reads. A finished write stands, but its checks are run again.
    fn reopen(&mut self, task: &Task) {
        self.go_back_to(self.floor());
        self.phase = match self.stages.len().checked_sub(1) {
            None if self.intent.is_none() => Phase::New,
            Some(last) if self.intent.is_none() && self.has_checks_after(task, Some(last)) => {
                Phase::Checking { optional: false }
            }
            _ => Phase::Entering,
        };
        // A person has chosen to go on without the session that a write had made.
        for result in self.stages.iter_mut().filter(|result| result.wrote) {
            if let Some(gathered) = &mut result.gathered {
                gathered.session = None;
            }
        }
        (self.status, self.escalation, self.backoff) = (Status::Pending, None, None);
        (self.failures, self.lone_starts) = (0, 0);
        self.attempts += 1;
    }
}

fn best_rung(findings: &[Finding]) -> Option<Rung> {
    findings
        .iter()
        .filter(|finding| finding.result == Verdict::Pass)
        .map(|finding| finding.rung)
        .max()
}
