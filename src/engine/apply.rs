//! Which events may follow a state, and how each changes it.

use super::state::{Phase, StageResult};
use super::write::SendState;
use super::{
    CheckResult, Decision, Event, Fault, FaultKind, Finding, Intent, ItemState, ReviewDecision,
    StageEvidence, Status,
};
use crate::error::Error;
use crate::expr::{StageId, StageSet};
use crate::task::{Autonomy, Effect, Rung, Stage, Task};

/// An event that cannot follow the state. The journal or its writer is broken.
#[derive(Debug, thiserror::Error)]
#[error("record {seq} of an item's journal cannot follow those before it: {event:?}")]
pub struct InvalidTransition {
    seq: u32,
    event: Box<Event>,
}

impl ItemState {
    /// On an error, the state is as it was.
    pub fn apply(&mut self, task: &Task, event: &Event) -> Result<(), InvalidTransition> {
        if !self.admits(task, event) {
            return Err(InvalidTransition { seq: self.seq, event: Box::new(event.clone()) });
        }
        self.apply_unchecked(task, event);
        Ok(())
    }

    pub(super) fn apply_unchecked(&mut self, task: &Task, event: &Event) {
        self.phase = self.current_phase(task);
        self.seq += 1;
        self.attempts = self.attempts.max(1);
        match event {
            Event::Previous(previous) => {
                self.previous.clone_from(previous);
                self.phase = Phase::Screening;
            }
            Event::Lessons(taught) => {
                self.waivers.retain(|waiver| waiver.lesson.is_none());
                self.waivers.extend_from_slice(taught);
                self.lessons.extend(taught.iter().filter_map(|waiver| waiver.lesson));
            }
            Event::Observed(at) => self.observed_at = Some(*at),
            Event::Answered(answer) => self.apply_answer(answer),
            Event::Claim { success, .. } => self.claim = Some(*success),
            Event::Fault { stage, fault } => self.apply_fault(task, *stage, fault),
            Event::Evidence(gathered) => self.apply_evidence(task, gathered),
            Event::Waiting { stage, at, .. } => self.apply_waiting(*stage, *at),
            Event::Inherited(inheritance) => self.apply_inherited(inheritance),
            Event::Reused(reuse) => self.apply_reuse(task, reuse),
            Event::ReadBack(read) => self.apply_read_back(task, read),
            Event::Findings { findings, faults, .. } => {
                if self.record_faults(faults) {
                    if let Some(result) = self.stages.last_mut() {
                        result.proof = result.proof.max(best_rung(findings));
                    }
                    self.phase = Phase::Entering;
                }
            }
            Event::Concluded { output, findings, faults } => {
                self.output.clone_from(output);
                if self.record_faults(faults) {
                    let rung = self.proof(task).max(best_rung(findings).unwrap_or(Rung::None));
                    self.phase = Phase::Concluded(self.discount(rung));
                }
            }
            Event::Agent { stage, event } => self.apply_agent_event(task, *stage, event),
            Event::Spent { spend, .. } => self.spend += *spend,
            Event::ReviewRequested(request) => {
                self.review_request = Some(Box::new(request.clone()));
                if request.verdict.is_some() {
                    self.fault = None;
                    self.set_pending();
                    self.unseal();
                }
            }
            Event::Decision(decision) => self.apply_decision(task, decision),
            Event::Review(decision) => self.apply_review(task, event, decision),
        }
        self.phase = self.current_phase(task);
    }

    /// The present phase, or the first after it that has something to do.
    pub(super) fn current_phase(&self, task: &Task) -> Phase {
        let mut phase = self.phase;
        let done = self.stages.len().checked_sub(1);
        let next = task.stages.get(self.stages.len());
        let is_unconditional = next.is_some_and(|it| it.when.is_none() && it.optional.is_none());
        loop {
            phase = match phase {
                Phase::New if !task.reads.previous => Phase::Screening,
                Phase::Screening | Phase::Checking { .. } if !self.has_checks_after(task, done) => {
                    Phase::Entering
                }
                Phase::Entering if next.is_none() => Phase::Concluding,
                Phase::Entering if is_unconditional => Phase::Acting { optional: false },
                _ => return phase,
            };
        }
    }

    pub(super) fn has_checks_after(&self, task: &Task, stage: Option<StageId>) -> bool {
        task.escalation.when.iter().any(|rule| rule.ready_after() == stage)
            || stage.is_some_and(|id| {
                let stage = &task.stages[id];
                let has_schema = stage.llm().is_some_and(|llm| llm.schema.is_some());
                self.awaits_checks(id)
                    && (!stage.checks.is_empty() || has_schema || self.exit_counts(task, id))
            })
    }

    /// A stage with no result has nothing to check, and one that was read back was checked then.
    pub(super) fn awaits_checks(&self, stage: StageId) -> bool {
        self.stages[stage].gathered.is_some() && self.stages[stage].change.is_none()
    }

    /// After a write, the exit code of a command that reads is a check.
    pub fn exit_counts(&self, task: &Task, stage: StageId) -> bool {
        self.last_write().is_some()
            && task.stages.get(stage).is_some_and(|stage| stage.exit_is_a_check())
    }

    pub(super) fn admits(&self, task: &Task, event: &Event) -> bool {
        let phase = self.current_phase(task);
        let next = self.stages.len();
        let faulted = self.fault.is_some();
        let acting = |stage: &StageId| *stage == next && matches!(phase, Phase::Acting { .. });
        let entering = |stage: &StageId| *stage == next && phase == Phase::Entering;
        let reads_back = task.stages.get(next).is_some_and(|stage| stage.read_back.is_some());
        let may_have_written_once = self.may_have_written_once(task);
        match event {
            Event::Review(decision @ ReviewDecision::ReopenFrom(stage)) => {
                self.allows(decision) && self.may_go_back(task, *stage)
            }
            Event::Review(decision) => self.allows(decision),
            Event::ReviewRequested(answer) if answer.verdict.is_some() => {
                let asked = self.awaited_review_request();
                asked.is_some_and(|it| it.stage == answer.stage && it.package == answer.package)
            }
            Event::Answered(_) => self.was_just_decided(),
            _ if self.status != Status::Pending => false,
            Event::Lessons(_) | Event::Observed(_) => true,
            Event::ReviewRequested(request) => acting(&request.stage) && !faulted,
            Event::Spent { stage, .. } => acting(stage),
            Event::Agent { stage, event } => {
                self.admits_agent_event(task, *stage, event, acting(stage))
            }
            Event::Previous(_) => phase == Phase::New,
            Event::Inherited(_) => self.seq == 0,
            Event::Reused(reuse) => {
                let stage = &reuse.kept.stage;
                acting(stage) && !faulted && self.kept(task, *stage) == Some(&reuse.kept)
            }
            Event::Claim { stage, .. } | Event::Waiting { stage, .. } => acting(stage) && !faulted,
            Event::Evidence(gathered) => {
                acting(&gathered.stage) && (!reads_back || faulted || self.write.is_some())
            }
            Event::ReadBack(read) => acting(&read.stage) && reads_back && !faulted,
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
                    acting(&intent.stage) && !faulted && self.may_send(task, intent)
                }
                Decision::TakeOver(intent) => acting(&intent.stage) && !faulted && reads_back,
                Decision::SettledElsewhere { .. } => {
                    acting(&next) && !faulted && self.write.is_some() && self.intent.is_some()
                }
                Decision::Draft { stage, .. } | Decision::AlreadyDone { stage, .. } => {
                    acting(stage) && !faulted
                }
                Decision::FallBack { stage } => {
                    self.is_optional()
                        && faulted
                        && self.current_stage() == Some(*stage)
                        && !may_have_written_once
                }
                Decision::FreeRetry => acting(&next) && !may_have_written_once,
                Decision::Retry { from, .. } => {
                    let floor = self.repairer(task).unwrap_or(self.earliest_retry_stage());
                    faulted && (floor..=next).contains(from) && !may_have_written_once
                }
                Decision::Rewind { to } => {
                    !faulted && (self.earliest_retry_stage()..next).contains(to)
                }
                Decision::Rebuild { stage, .. } => !faulted && self.may_go_back(task, *stage),
                Decision::Discard { stage } => acting(stage) && !self.is_being_carried(),
                Decision::Rework { .. } => self.is_being_carried(),
                Decision::AcceptUnproven => {
                    matches!(phase, Phase::Concluded(_)) && task.done_when.accepts_unproven
                }
                Decision::Replayed { stage } => *stage < next,
                Decision::Verify => {
                    matches!(phase, Phase::Concluded(rung) if rung >= task.done_when.rung)
                        && !faulted
                        && self.unsealed().is_none()
                        && self.deferral.is_none()
                }
                Decision::Defer(_) => faulted && self.deferral.is_none() && !self.flags.wrote,
                Decision::AcceptVouched => self.flags.vouched && self.output.is_some(),
                Decision::ReadAgain
                | Decision::SessionLost
                | Decision::WorkerLost
                | Decision::StartAlone
                | Decision::Escalate(_) => true,
            },
        }
    }

    fn may_send(&self, task: &Task, intent: &Intent) -> bool {
        let stage = &task.stages[intent.stage];
        let approved = stage.autonomy == Autonomy::Execute
            || intent.approval.is_some() && intent.approval == self.approved;
        let absent =
            stage.read_back.is_none() || self.write.as_ref().is_some_and(|write| write.may_send);
        approved
            && absent
            && self.deferral.is_none()
            && !(stage.effect == Some(Effect::Once) && self.intent.is_some())
    }

    pub fn is_optional(&self) -> bool {
        matches!(self.phase, Phase::Acting { optional: true } | Phase::Checking { optional: true })
    }

    fn apply_evidence(&mut self, task: &Task, gathered: &StageEvidence) {
        if let Some(write) = self.write.as_mut().filter(|write| write.sending) {
            write.send_state = SendState::Accepted;
            write.reply = Some(gathered.clone());
            write.sending = false;
        }
        if self.fault.is_some() || self.write.is_some() {
            return self.remember_evidence(&gathered.pieces);
        }
        self.lessons.extend(&gathered.lessons);
        let stage = &task.stages[gathered.stage];
        let origins = self.origins_of_evidence(task, gathered);
        self.stages.push(StageResult {
            gathered: Some(gathered.clone()),
            origins,
            claim: self.claim.take(),
            wrote: stage.writes(),
            ..StageResult::default()
        });
        self.finish_action(stage, self.is_optional());
    }

    pub(super) fn origins_of_evidence(&self, task: &Task, gathered: &StageEvidence) -> StageSet {
        let stage = &task.stages[gathered.stage];
        match stage.effect {
            // A read over an empty list saw nothing.
            Some(_) if stage.repeat.is_some() && gathered.pieces.is_empty() => [].into(),
            Some(_) if stage.judge().is_some() => self.origins_of_judge(task, gathered.stage),
            Some(_) => [gathered.stage].into(),
            None => self.origins_of(task, &gathered.sources),
        }
    }

    /// The stage has its result, so its intent is closed, and a draft's approval is used up.
    pub(super) fn finish_action(&mut self, stage: &Stage, optional: bool) {
        let finished = self.stages.len();
        self.discard_answers(|stage| stage < finished);
        self.end_wait();
        self.intent = None;
        self.backoff = None;
        self.lone_starts = 0;
        if stage.autonomy == Autonomy::Draft {
            self.approved = None;
        }
        self.phase = Phase::Checking { optional };
    }

    /// A judge who saw only what came before the last write says nothing of that write.
    fn origins_of_judge(&self, task: &Task, stage: StageId) -> StageSet {
        let shown = self.origins_of(task, &task.stages[stage].action.reads().stages);
        let is_stale = self.last_write().is_some_and(|write| shown.range(write..).next().is_none());
        if is_stale { shown } else { [stage].into() }
    }

    fn apply_fault(&mut self, task: &Task, stage: StageId, fault: &Fault) {
        let just_sent = self.write.as_ref().is_none_or(|write| write.sending);
        if let Some(write) = self.write.as_mut().filter(|write| write.sending) {
            write.sending = false;
            if !fault.nothing_was_sent() {
                // Only the read-back can say what came of it.
                let answered = self.claim.is_some() && fault.kind != FaultKind::InDoubt;
                write.send_state =
                    if answered { SendState::Answered } else { SendState::Unanswered };
                write.failure = Some(fault.clone());
                return;
            }
            write.send_state = SendState::NotSent;
        }
        let stage = &task.stages[stage];
        if just_sent && fault.nothing_was_sent() && stage.effect == Some(Effect::Once) {
            self.close_intent();
        }
        // An agent is caught changing what is protected before its stage has a result.
        // So is a command that did not make its files.
        let is_caught = stage.agent().is_some() || !stage.makes().is_empty();
        self.flags.false_success |= fault.refutes() && self.claim == Some(true) && is_caught;
        self.record_faults(std::slice::from_ref(fault));
    }

    /// Keeps the most serious fault, which comes first, and says whether there was none.
    pub(super) fn record_faults(&mut self, faults: &[Fault]) -> bool {
        self.remember_faults(faults);
        self.fault = faults.first().cloned();
        let falls_back = self.is_optional() && faults.first().is_some_and(Fault::allows_fallback);
        let counts = !falls_back && !self.is_being_carried();
        self.flags.false_success |=
            faults.iter().any(Fault::refutes) && counts && self.work_claimed();
        faults.is_empty()
    }
}

fn best_rung(findings: &[Finding]) -> Option<Rung> {
    findings.iter().filter(|it| it.result == CheckResult::Pass).map(|it| it.rung).max()
}

impl From<InvalidTransition> for Error {
    fn from(error: InvalidTransition) -> Self {
        Self::failed(error)
    }
}
