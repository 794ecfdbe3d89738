//! What an attempt would give if nothing stopped it. The stages that only compute are run again on
//! its evidence, past any failure, and no external action is taken.

use crate::actions::{self, ActionOutcome, ProductPage};
use crate::engine::once::LOST_REPLY;
use crate::engine::{
    Blob, Escalation, EvidenceKind, Fault, ItemState, Reason, Replacement, known_output,
};
use crate::expr::{Scope, StageId, StageSet};
use crate::html::USUAL_TIME;
use crate::lesson::Lesson;
use crate::task::{ActionSpec, Check, CheckId, ExtractReader, Stage, Task};
use crate::value::Value;

/// An item at the end of an attempt, before it is verified or handed over.
#[derive(Clone, Copy)]
pub struct Attempt<'a> {
    pub task: &'a Task,
    pub state: &'a ItemState,
    pub scope: &'a Scope,
    /// `None` if it passed.
    pub escalation: Option<&'a Escalation>,
    pub lessons: &'a [Lesson],
}

/// An attempt, taken to its end as far as its evidence allows.
pub struct Proposal<'a> {
    pub attempt: Attempt<'a>,
    /// It has a value for every stage, which is null for one with no result.
    pub scope: Scope,
    /// Each output, or null where it cannot be known.
    pub output: Value,
    /// The stages with external actions that would still have to run.
    pub not_run: StageSet,
    /// Those, and the stages that are computed from them.
    pub(super) unknown: StageSet,
    /// The first action that fails.
    pub stop: Option<(StageId, Fault)>,
    /// The checks that do not pass and the rules that are true, as far as they can be tested.
    pub failed: Vec<(CheckId, &'a Check)>,
    /// Each `extract` stage that had something to read, with where it found its values.
    pub(super) extracted: Vec<(StageId, Option<Blob>)>,
}

impl<'a> Attempt<'a> {
    pub fn propose(self) -> Proposal<'a> {
        self.propose_with(&[])
    }

    /// With some values replaced, in addition to those that the item has had replaced already.
    pub fn propose_with(self, replacements: &[Replacement]) -> Proposal<'a> {
        let replacements: Vec<_> = self.state.replacements().chain(replacements).collect();
        let replace = |scope: &mut Scope, stage| {
            for it in replacements.iter().filter(|it| it.location.stage == stage) {
                it.location.put(scope, it.value.0.clone());
            }
        };
        let mut proposal = Proposal {
            attempt: self,
            scope: Scope { stages: Vec::new(), ..self.scope.clone() },
            output: Value::Null,
            not_run: StageSet::new(),
            unknown: StageSet::new(),
            stop: None,
            failed: Vec::new(),
            extracted: Vec::new(),
        };
        replace(&mut proposal.scope, None);
        for (id, stage) in self.task.stages.iter().enumerate() {
            let result = proposal.result_of(id, stage);
            let has_result = result.is_some();
            proposal.scope.stages.push(result.unwrap_or_default());
            replace(&mut proposal.scope, Some(id));
            // A write that is read back had its checks tested on the record.
            if has_result && stage.read_back.is_none() {
                proposal.check_stage(id, stage);
            }
        }
        for check in &self.task.done_when.checks {
            proposal.test(CheckId::in_done_when(check), check);
        }
        for rule in &self.task.escalation.when {
            proposal.test(CheckId::of_rule(rule), rule);
        }
        proposal.output = known_output(self.task, &proposal.scope);
        proposal
    }
}

impl<'a> Proposal<'a> {
    fn result_of(&mut self, id: StageId, stage: &Stage) -> Option<Value> {
        let Attempt { task, state, scope, lessons, .. } = self.attempt;
        let saved = scope.stages.get(id).filter(|result| **result != Value::Null).cloned();
        let was_written = stage.writes() && id < state.stages.len();
        let is_known = stage.when.iter().all(|when| when.reads().stages.is_disjoint(&self.unknown));
        if is_known && stage.is_ruled_out(&self.scope) && !was_written {
            return None;
        }
        if stage.effect.is_none() && !stage.action.reads().stages.is_disjoint(&self.unknown) {
            self.unknown.insert(id);
        }
        let outcome = match &stage.action {
            ActionSpec::Set(values) => {
                let each = values.chunks(1).map(|value| actions::set(value, &self.scope));
                let each: Vec<ActionOutcome> = each.collect();
                let fields = values.iter().zip(&each).map(|((name, _), outcome)| {
                    let value = outcome.values.as_ref().and_then(|(value, _)| value.get(name));
                    (name.as_str(), value.cloned().unwrap_or_default())
                });
                let values = Some((Value::map(fields), StageSet::new()));
                let fault = each.into_iter().find_map(|outcome| outcome.fault);
                ActionOutcome { values, fault, ..ActionOutcome::default() }
            }
            ActionSpec::Extract { from, reader } => {
                let source = self.scope.stages.get(*from)?;
                let mut outcome =
                    actions::extract(task, *from, reader, source, lessons, USUAL_TIME);
                if *source != Value::Null {
                    let blobs = outcome.blobs.drain(..);
                    let mut fragments = blobs.filter(|it| it.piece.kind == EvidenceKind::Fragment);
                    self.extracted.push((id, fragments.next()));
                }
                outcome
            }
            _ if id < state.stages.len() => return saved,
            _ => {
                match state.failed_action().filter(|_| id == state.stages.len()) {
                    Some(fault) => drop(self.stop.get_or_insert((id, fault.clone()))),
                    None => drop(self.not_run.insert(id)),
                }
                self.unknown.extend(self.not_run.last());
                return None;
            }
        };
        match outcome.fault {
            Some(fault) if fault.allows_fallback() && self.is_optional(stage) => return None,
            Some(fault) if !self.unknown.contains(&id) => {
                self.stop.get_or_insert((id, fault));
            }
            _ => {}
        }
        Some(outcome.values.map(|(values, _)| values).unwrap_or_default())
    }

    fn is_optional(&self, stage: &Stage) -> bool {
        let test = stage.optional.as_ref().map(|it| it.test(&self.scope, &mut StageSet::new()));
        test == Some(Ok(true))
    }

    fn check_stage(&mut self, id: StageId, stage: &'a Stage) {
        let before = self.failed.len();
        for check in &stage.checks {
            self.test(CheckId::in_stage(&stage.name, check), check);
        }
        if self.failed.len() > before && self.is_optional(stage) {
            self.failed.truncate(before);
            self.scope.stages[id] = Value::Null;
        }
    }

    fn test(&mut self, id: CheckId, check: &'a Check) {
        let Attempt { task, state, .. } = self.attempt;
        let mut read = StageSet::new();
        let passes = check.test.test(&self.scope, &mut read) == Ok(!id.is_rule());
        if !passes
            && read.is_disjoint(&self.unknown)
            && !state.has_waiver(task, &id, check, &self.scope)
        {
            self.failed.push((id, check));
        }
    }

    /// The last page that the product reader was given.
    pub fn product_page(&self) -> Option<ProductPage<'_>> {
        let task = self.attempt.task;
        self.extracted.iter().rev().find_map(|(id, _)| match &task.stages[*id].action {
            ActionSpec::Extract { from, reader: ExtractReader::Product } => {
                ProductPage::of(task, self.scope.stages.get(*from)?)
            }
            _ => None,
        })
    }

    /// Whether it stopped at a write, which so has no result.
    pub fn stopped_at_write(&self) -> bool {
        let Attempt { task, state, .. } = self.attempt;
        let stage =
            self.stop.as_ref().map(|(id, _)| *id).or(state.intent.as_ref().map(|it| it.stage));
        stage.is_some_and(|id| task.stages[id].writes())
    }

    /// The first write that the item needs and that has not been made.
    pub fn unmade_write(&self) -> Option<&'a Stage> {
        let Attempt { task, state, escalation, .. } = self.attempt;
        let stopped_at = self.stop.as_ref().map(|(id, _)| *id).filter(|id| {
            // To accept a write in doubt is to say that it was made.
            let is_in_doubt = escalation.is_some_and(|it| it.cause.reason == Reason::EffectUnknown);
            let was_made = escalation.is_some_and(|it| it.cause.label == LOST_REPLY);
            let has_worked = task.stages[*id].agent().is_some()
                && state.flags.wrote
                && escalation.is_none_or(|it| it.cause.reason != Reason::Approval);
            !is_in_doubt && !was_made && !has_worked && !state.write_has_landed()
        });
        // A write in doubt after a crash has no fault.
        let not_run = self
            .not_run
            .iter()
            .copied()
            .filter(|id| state.intent.as_ref().is_none_or(|intent| intent.stage != *id));
        let unmade = stopped_at.into_iter().chain(not_run).map(|id| &task.stages[id]);
        unmade.into_iter().find(|stage| stage.writes())
    }

    /// An output that has no value, though the task needs one: a check reads it and does not pass,
    /// or no output that comes from a stage has a value.
    pub fn empty_output(&self, output: &Value) -> Option<&'a str> {
        let is_empty =
            |name: &str| output.get(name).is_none_or(|it| it.to_string().trim().is_empty());
        let outputs = &self.attempt.task.done_when.output;
        let gathered = || outputs.iter().filter(|(_, expr)| !expr.reads().stages.is_empty());
        let is_checked = |expr| {
            self.attempt.task.checks().any(|(id, check)| {
                let has_failed = self.failed.iter().any(|(failed, _)| *failed == id);
                let is_cut_short = self.stop.is_some() || !self.not_run.is_empty();
                !id.is_rule()
                    && check.reads_output(expr)
                    && (has_failed || is_cut_short)
                    && check.test.test(&self.scope, &mut StageSet::new()) != Ok(true)
            })
        };
        let checked = gathered().find(|(name, expr)| is_empty(name) && is_checked(expr));
        let has_none = gathered().all(|(name, _)| is_empty(name));
        checked.or(gathered().find(|_| has_none)).map(|(name, _)| name.as_str())
    }
}
