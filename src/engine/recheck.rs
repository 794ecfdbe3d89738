//! One attempt at an item, made again from a fresh state with evidence that is already there.

use super::state::{Phase, StageResult};
use super::{
    Decision, Escalation, Event, Fault, FaultKind, Finding, InvalidTransition, ItemState, Next,
    ReadBackEvent, ReadBackResult, Reason, RecordChange, StageEvidence, Status, StoredValue, Tick,
    Waiver, next,
};
use crate::task::Task;
use crate::time::Timestamp;

/// How a [`RecheckRun`] ended.
#[derive(Clone, Debug)]
pub enum RecheckOutcome {
    Passed(StoredValue),
    Failed(Escalation),
    /// The saved evidence cannot say.
    Lacking(Escalation),
}

/// One attempt at an item, replayed on saved evidence.
pub struct RecheckRun<'a> {
    task: &'a Task,
    pub state: ItemState,
    pub findings: Vec<Finding>,
}

impl<'a> RecheckRun<'a> {
    pub fn new(task: &'a Task, waivers: Vec<Waiver>) -> Self {
        let lessons = waivers.iter().filter_map(|waiver| waiver.lesson).collect();
        Self {
            task,
            state: ItemState { waivers, lessons, ..ItemState::default() },
            findings: Vec::new(),
        }
    }

    /// What the engine asks for, or how the attempt ended. There is no second attempt.
    pub fn next(&self) -> Result<Next, RecheckOutcome> {
        if let (Status::Verified, Some(output)) = (self.state.status, &self.state.output) {
            return Err(RecheckOutcome::Passed(output.clone()));
        }
        let next = next(self.task, &self.state, Tick { now: Timestamp::default(), chance: 0.0 });
        match (next, self.state.fault_as_escalation(self.task)) {
            (next @ Next::Decide(Decision::FallBack { .. }), _) => Ok(next),
            (_, Some(escalation)) | (Next::Decide(Decision::Escalate(escalation)), _) => {
                Err(RecheckOutcome::Failed(escalation))
            }
            (next, None) => Ok(next),
        }
    }

    pub fn apply(&mut self, event: &Event) -> Result<(), InvalidTransition> {
        match event {
            Event::Findings { findings, .. }
            | Event::Concluded { findings, .. }
            | Event::ReadBack(ReadBackEvent { findings, .. }) => {
                self.findings.extend_from_slice(findings)
            }
            _ => {}
        }
        self.state.apply(self.task, event)
    }

    /// A write that was read back, with a new judgement of the same two readings.
    pub fn read_back(
        &mut self,
        reply: StageEvidence,
        change: &RecordChange,
        (reading, findings): (ReadBackResult, Vec<Finding>),
    ) -> Result<(), InvalidTransition> {
        let reading = match reading {
            ReadBackResult::AsBefore(seen) | ReadBackResult::Different(seen) => {
                let detail = format!("Reading back does not show the write: {seen}");
                ReadBackResult::Wrong(Fault::new(FaultKind::Refuted, "applied", detail))
            }
            reading => reading,
        };
        let stage = reply.stage;
        self.apply(&Event::ReadBack(ReadBackEvent {
            stage,
            pieces: change.after.clone(),
            waited_ms: 0,
            may_land: false,
            reading,
            findings,
            at: Timestamp::default(),
        }))?;
        if let Some(result) = self.state.stages.get_mut(stage) {
            result.gathered = Some(reply);
            result.change = Some(change.clone());
            result.wrote = change.written.is_some();
        }
        Ok(())
    }

    /// A write with no result, after which earlier evidence still proves nothing.
    pub fn pass_over_write(&mut self, refuted: bool) {
        self.state.stages.push(StageResult { wrote: true, refuted, ..StageResult::default() });
        self.state.phase = Phase::Checking { optional: false };
    }
}

impl ItemState {
    /// The fault that it has just met, as a person would be told of it.
    fn fault_as_escalation(&self, task: &Task) -> Option<Escalation> {
        let fault = self.fault.as_ref()?;
        let reason = fault.final_reason().unwrap_or(Reason::AttemptsExhausted);
        let detail = format!("{}.", fault.detail.trim().trim_end_matches('.'));
        Some(Escalation::new(reason, self.current_stage_name(task), &fault.label, detail))
    }

    /// Whether it has just failed a check, or had nothing to extract.
    pub fn is_refuted(&self) -> bool {
        self.fault.as_ref().is_some_and(Fault::refutes)
    }
}

impl StageResult {
    /// Evidence alone, which proves nothing until it is checked.
    pub fn holding(gathered: StageEvidence, change: Option<RecordChange>) -> Self {
        Self { gathered: Some(gathered), change, ..Self::default() }
    }

    /// Whether the work reported success, and whether it wrote or may have.
    pub fn claim_and_write(&self) -> (Option<bool>, bool) {
        (self.claim, self.wrote)
    }
}
