//! Takes saved evidence through the engine again. Stages that compute are done afresh, and
//! nothing outside is touched.

use crate::actions::{self, Observed};
use crate::engine::recheck::{Heard, Rehearing};
use crate::engine::record::{self, Reading};
use crate::engine::{
    self, Blob, Change, Decision, Escalation, Event, Exact, Fault, FaultKind, Finding, Gathered,
    Held, Impossible, Next, Reason,
};
use crate::expr::{Scope, StageId};
use crate::spec::{ActionSpec, Task};
use crate::value::Value;

/// All that one attempt at an item had to go on.
pub struct Attempt {
    pub item: Option<Value>,
    pub run: Option<Value>,
    pub previous: Option<Value>,
    /// By stage, as far as it got.
    pub stages: Vec<Option<SavedStage>>,
}

pub struct SavedStage {
    pub saved: Saved,
    /// Its result, as expressions saw it.
    pub value: Value,
}

pub enum Saved {
    Gathered {
        gathered: Gathered,
        claim: Option<bool>,
        change: Option<Change>,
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

pub struct Replayed {
    pub heard: Heard,
    /// Null unless it passed.
    pub output: Value,
    pub findings: Vec<Finding>,
    pub false_success: bool,
    /// What extracting gave, and the output if it is large.
    pub blobs: Vec<Blob>,
}

struct Replay<'a> {
    task: &'a Task,
    attempt: &'a Attempt,
    rehearing: Rehearing<'a>,
    scope: Scope,
    blobs: Vec<Blob>,
}

/// Why the replay goes no further.
enum End {
    Heard(Heard),
    Impossible(Impossible),
}

impl From<Impossible> for End {
    fn from(error: Impossible) -> Self {
        Self::Impossible(error)
    }
}

impl Attempt {
    pub fn replay(&self, task: &Task) -> Result<Replayed, Impossible> {
        let scope = Scope {
            item: self.item.clone(),
            run: self.run.clone(),
            previous: self.previous.clone(),
            ..task.scope()
        };
        let mut replay = Replay {
            task,
            attempt: self,
            rehearing: Rehearing::new(task),
            scope,
            blobs: Vec::new(),
        };
        let heard = loop {
            match replay.step() {
                Ok(()) => {}
                Err(End::Heard(heard)) => break heard,
                Err(End::Impossible(error)) => return Err(error),
            }
        };
        let Replay { rehearing, blobs, .. } = replay;
        let output = match &heard {
            Heard::Passed(Held::Inline(Exact(output))) => Some(output.clone()),
            Heard::Passed(Held::Saved(_)) => {
                blobs.last().and_then(Blob::read_json).map(|Exact(output)| output)
            }
            Heard::Failed(_) | Heard::Lacking(_) => None,
        };
        Ok(Replayed {
            heard,
            output: output.into(),
            false_success: rehearing.state.marks.false_success,
            findings: rehearing.findings,
            blobs,
        })
    }

    fn stage(&self, stage: StageId) -> Option<&SavedStage> {
        self.stages.get(stage)?.as_ref()
    }
}

impl Replay<'_> {
    fn step(&mut self) -> Result<(), End> {
        let (task, state) = (self.task, &self.rehearing.state);
        let event = match self.rehearing.next().map_err(End::Heard)? {
            Next::LookUpPrevious => Event::Previous(None),
            Next::Enter(stage) => self.enter(stage)?,
            Next::Act(stage) | Next::Look(stage, _) => return self.act(stage),
            Next::Examine => engine::examine(task, state, &self.scope),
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
        self.rehearing.apply(&event)?;
        self.keep_pace(Value::Null);
        Ok(())
    }

    /// Gives the scope the result of a stage that has just ended.
    fn keep_pace(&mut self, result: Value) {
        self.scope.stages.resize(self.rehearing.state.stages.len(), result);
    }

    /// To skip a write that was made would let the evidence from before it count as proof.
    fn enter(&self, stage: StageId) -> Result<Event, End> {
        let event = engine::enter(self.task, stage, &self.scope);
        let acted = self.attempt.stage(stage).is_some_and(|it| {
            matches!(it.saved, Saved::Gathered { .. } | Saved::UnknownWrite { .. })
        });
        if acted && self.task.stages[stage].writes() && event == (Decision::Skip { stage }).into() {
            return Err(self.lacking(stage, "made a write that would now be skipped"));
        }
        Ok(event)
    }

    fn act(&mut self, stage: StageId) -> Result<(), End> {
        let observed = match &self.task.stages[stage].action {
            ActionSpec::Set(values) => actions::set(values, &self.scope),
            ActionSpec::Extract { from, reader } => {
                actions::extract(self.task, *from, reader, &self.scope.stages[*from])
            }
            _ => return self.reuse(stage),
        };
        let Observed { blobs, fault, values, .. } = observed;
        self.blobs.extend(blobs);
        if let Some(fault) = fault {
            return Ok(self.rehearing.apply(&Event::Fault { stage, fault })?);
        }
        let (result, sources) = values.unwrap_or_default();
        self.rehearing.apply(&Event::Evidence(Gathered {
            stage,
            sources,
            ..Gathered::default()
        }))?;
        self.keep_pace(result);
        Ok(())
    }

    fn reuse(&mut self, stage: StageId) -> Result<(), End> {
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
                let fault = Fault::new(
                    kind,
                    "no result",
                    format!("The stage {} gave no result", spec.name),
                );
                self.rehearing.apply(&Event::Fault { stage, fault })?;
            }
            (Saved::UnknownWrite { refuted }, _) => self.rehearing.pass_over_write(*refuted),
            (Saved::Gathered { gathered, change: Some(change), .. }, Some(read_back)) => {
                let [before, after] = ["before", "after"].map(|side| Reading {
                    read_back,
                    value: value.get(side).unwrap_or(&Value::Null),
                });
                let reply = (!gathered.pieces.is_empty()).then(|| value.clone());
                let before = change.written.map(|_| &before);
                let judged = record::judge(spec, stage, &self.scope, before, &after, reply);
                self.rehearing.read_back(
                    Gathered { stage, session: None, ..gathered.clone() },
                    change,
                    judged,
                )?;
            }
            (Saved::Gathered { .. }, Some(_)) => {
                return Err(self.lacking(stage, "was not read back"));
            }
            (Saved::Gathered { gathered, claim, .. }, None) => {
                claim.iter().try_for_each(|&success| {
                    self.rehearing.apply(&Event::Claim { stage, success })
                })?;
                self.rehearing.apply(&Event::Evidence(Gathered {
                    stage,
                    session: None,
                    ..gathered.clone()
                }))?;
            }
        }
        self.keep_pace(value.clone());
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

    fn lacking(&self, stage: StageId, why: &str) -> End {
        let stage = self.task.stages.get(stage).map(|stage| stage.name.clone());
        let detail = format!("The stage {} {why}.", stage.as_deref().unwrap_or("after the last"));
        let lack = Escalation::new(Reason::Unproven, stage, "no saved evidence", detail);
        End::Heard(Heard::Lacking(lack))
    }
}
