//! Takes saved evidence through the engine again. Stages that only compute are run again, and
//! no external action is taken.

use crate::actions::{self, ActionOutcome};
use crate::engine::read_back::{self, RecordReading};
use crate::engine::recheck::{RecheckOutcome, RecheckRun};
use crate::engine::{
    self, Blob, Decision, Escalation, Event, Fault, FaultKind, Finding, InvalidTransition,
    LessonId, Next, Reason, RecordChange, Replacement, StageEvidence, StoredValue, TaggedValue,
    Waiver,
};
use crate::expr::{Scope, StageId};
use crate::html::USUAL_TIME;
use crate::lesson::Lesson;
use crate::task::{ActionSpec, Task};
use crate::value::Value;

/// All that one attempt at an item had to go on.
pub struct SavedAttempt {
    pub item: Option<Value>,
    pub run: Option<Value>,
    pub previous: Option<Value>,
    /// By stage, as far as it got.
    pub stages: Vec<Option<SavedStage>>,
    pub waivers: Vec<Waiver>,
    /// What a person amended its write with.
    pub replacements: Vec<Replacement>,
}

/// One stage of a saved attempt.
pub struct SavedStage {
    pub saved: Saved,
    /// Its result, as expressions saw it.
    pub value: Value,
}

/// How a stage ended in a saved attempt.
pub enum Saved {
    Gathered {
        gathered: StageEvidence,
        claim: Option<bool>,
        change: Option<RecordChange>,
    },
    Skipped,
    /// It was optional, and failed: a check if `refuted`, and otherwise its action.
    FellBack {
        refuted: bool,
    },
    /// It has no result, and may have written.
    UnknownWrite {
        refuted: bool,
    },
}

/// The result of replaying one attempt.
pub struct Replayed {
    pub outcome: RecheckOutcome,
    /// Null unless it passed.
    pub output: Value,
    pub findings: Vec<Finding>,
    pub false_success: bool,
    /// What extracting gave, and the output if it is large.
    pub blobs: Vec<Blob>,
    /// The lessons that it was read by.
    pub lessons: Vec<LessonId>,
}

struct Replay<'a> {
    task: &'a Task,
    attempt: &'a SavedAttempt,
    lessons: &'a [Lesson],
    recheck: RecheckRun<'a>,
    scope: Scope,
    blobs: Vec<Blob>,
}

/// Why the replay goes no further.
enum ReplayEnd {
    Outcome(RecheckOutcome),
    Invalid(InvalidTransition),
}

impl From<InvalidTransition> for ReplayEnd {
    fn from(error: InvalidTransition) -> Self {
        Self::Invalid(error)
    }
}

impl SavedAttempt {
    pub fn replay(&self, task: &Task, lessons: &[Lesson]) -> Result<Replayed, InvalidTransition> {
        let (item, run, previous) = (self.item.clone(), self.run.clone(), self.previous.clone());
        let scope = Scope { item, run, previous, ..task.scope() };
        let recheck = RecheckRun::new(task, self.waivers.clone());
        let mut replay = Replay { task, attempt: self, lessons, recheck, scope, blobs: Vec::new() };
        let outcome = loop {
            match replay.step() {
                Ok(()) => {}
                Err(ReplayEnd::Outcome(outcome)) => break outcome,
                Err(ReplayEnd::Invalid(error)) => return Err(error),
            }
        };
        let Replay { recheck, blobs, .. } = replay;
        let output = match &outcome {
            RecheckOutcome::Passed(StoredValue::Inline(output)) => Some(output.clone()),
            RecheckOutcome::Passed(StoredValue::Saved(_)) => blobs.last().and_then(Blob::read_json),
            RecheckOutcome::Failed(_) | RecheckOutcome::Lacking(_) => None,
        };
        let output = output.map_or(Value::Null, |TaggedValue(output)| output);
        let false_success = recheck.state.flags.false_success;
        let lessons = recheck.state.lessons.into_iter().collect();
        Ok(Replayed { outcome, output, findings: recheck.findings, false_success, blobs, lessons })
    }

    fn stage(&self, stage: StageId) -> Option<&SavedStage> {
        self.stages.get(stage)?.as_ref()
    }
}

impl Replay<'_> {
    fn step(&mut self) -> Result<(), ReplayEnd> {
        let (task, state) = (self.task, &self.recheck.state);
        let event = match self.recheck.next().map_err(ReplayEnd::Outcome)? {
            Next::LookUpPrevious => Event::Previous(None),
            Next::Enter(stage) => self.enter(stage)?,
            Next::Act(stage) | Next::ReadBack(stage, _) => return self.act(stage),
            Next::Check => engine::check_stage(task, state, &self.scope),
            Next::Conclude => {
                let (event, blob) = engine::conclude(task, state, &self.scope);
                self.blobs.extend(blob);
                event
            }
            Next::Decide(decision @ Decision::FallBack { stage }) => {
                self.scope.stages.truncate(stage);
                decision.into()
            }
            Next::Decide(Decision::Verify) => Decision::Verify.into(),
            _ => return Err(self.lacking(state.stages.len(), "needs more than its saved evidence")),
        };
        self.recheck.apply(&event)?;
        self.push_result(Value::Null);
        Ok(())
    }

    /// Gives the scope the result of a stage that has just ended.
    fn push_result(&mut self, result: Value) {
        self.scope.stages.resize(self.recheck.state.stages.len(), result);
        for Replacement { location, value } in &self.attempt.replacements {
            location.put(&mut self.scope, value.0.clone());
        }
    }

    /// To skip a write that was made would let the evidence from before it count as proof.
    fn enter(&self, stage: StageId) -> Result<Event, ReplayEnd> {
        let event = engine::enter(self.task, stage, &self.scope);
        let acted = self.attempt.stage(stage).is_some_and(|it| {
            matches!(it.saved, Saved::Gathered { .. } | Saved::UnknownWrite { .. })
        });
        if acted && self.task.stages[stage].writes() && event == (Decision::Skip { stage }).into() {
            return Err(self.lacking(stage, "made a write that would now be skipped"));
        }
        Ok(event)
    }

    fn act(&mut self, stage: StageId) -> Result<(), ReplayEnd> {
        let outcome = match &self.task.stages[stage].action {
            ActionSpec::Set(values) => actions::set(values, &self.scope),
            ActionSpec::Extract { from, reader } => actions::extract(
                self.task,
                *from,
                reader,
                &self.scope.stages[*from],
                self.lessons,
                USUAL_TIME,
            ),
            _ => return self.reuse(stage),
        };
        let ActionOutcome { blobs, fault, values, lessons, .. } = outcome;
        self.blobs.extend(blobs);
        if let Some(fault) = fault {
            return Ok(self.recheck.apply(&Event::Fault { stage, fault })?);
        }
        let (result, sources) = values.unwrap_or_default();
        let evidence = StageEvidence { stage, sources, lessons, ..StageEvidence::default() };
        self.recheck.apply(&Event::Evidence(evidence))?;
        self.push_result(result);
        Ok(())
    }

    fn reuse(&mut self, stage: StageId) -> Result<(), ReplayEnd> {
        let spec = &self.task.stages[stage];
        let Some(SavedStage { saved, value }) = self.attempt.stage(stage) else {
            return Err(self.lacking(stage, "has no saved result"));
        };
        let sources = spec.actions().flat_map(|action| action.reads().stages);
        if sources.filter(|source| *source < stage).any(|source| self.has_changed(source)) {
            return Err(self.lacking(stage, "was made from values that now come out differently"));
        }
        match (saved, &spec.read_back) {
            (Saved::Skipped, _) => {
                return Err(self.lacking(stage, "was skipped, and would now be needed"));
            }
            (Saved::FellBack { refuted }, _) => {
                let kind = if *refuted { FaultKind::Refuted } else { FaultKind::ActionError };
                let detail = format!("The stage {} gave no result", spec.name);
                let fault = Fault::new(kind, "no result", detail);
                self.recheck.apply(&Event::Fault { stage, fault })?;
            }
            (Saved::UnknownWrite { refuted }, _) => self.recheck.pass_over_write(*refuted),
            (Saved::Gathered { gathered, change: Some(change), .. }, Some(read_back)) => {
                let [before, after] = ["before", "after"].map(|side| RecordReading {
                    read_back,
                    value: value.get(side).unwrap_or(&Value::Null),
                });
                let reply = (!gathered.pieces.is_empty()).then(|| value.clone());
                let before = change.written.map(|_| &before);
                let judged = read_back::judge(spec, stage, &self.scope, before, &after, reply);
                let evidence = StageEvidence { stage, session: None, ..gathered.clone() };
                self.recheck.read_back(evidence, change, judged)?;
            }
            (Saved::Gathered { .. }, Some(_)) => {
                return Err(self.lacking(stage, "was not read back"));
            }
            (Saved::Gathered { gathered, claim, .. }, None) => {
                if let Some(success) = *claim {
                    self.recheck.apply(&Event::Claim { stage, success })?;
                }
                let evidence = StageEvidence { stage, session: None, ..gathered.clone() };
                self.recheck.apply(&Event::Evidence(evidence))?;
            }
        }
        self.push_result(value.clone());
        Ok(())
    }

    /// Whether a stage's result differs from what later stages saw. More fields make no difference.
    fn has_changed(&self, stage: StageId) -> bool {
        match (self.attempt.stage(stage).map(|saved| &saved.value), &self.scope.stages[stage]) {
            (Some(Value::Map(old)), new @ Value::Map(_)) => {
                old.iter().any(|(name, value)| new.get(name) != Some(value))
            }
            (old, new) => old.is_some_and(|old| old != new),
        }
    }

    fn lacking(&self, stage: StageId, why: &str) -> ReplayEnd {
        let stage = self.task.stages.get(stage).map(|stage| stage.name.clone());
        let detail = format!("The stage {} {why}.", stage.as_deref().unwrap_or("after the last"));
        let lack = Escalation::new(Reason::Unproven, stage, "no saved evidence", detail);
        ReplayEnd::Outcome(RecheckOutcome::Lacking(lack))
    }
}
