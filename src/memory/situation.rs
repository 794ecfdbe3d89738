//! The facts that a person's answer to an attempt is about.

use super::{Attempt, Proposal};
use crate::engine::{Facts, FailedCheck, PROBLEM, Reason, Situation, fact, without_timings};
use crate::product;
use crate::task::{Check, CheckId};
use crate::value::{Value, is_note};

/// The name of the fact that lists the candidates.
pub(super) const CHOICE: &str = "the choice";

impl Proposal<'_> {
    pub fn situation(&self) -> Situation {
        let task = self.attempt.task;
        let failed = self.failed.iter().filter(|(_, check)| !self.compares_missing_values(check));
        Situation {
            row: self.attempt.row(),
            seen: self.seen(),
            failed: failed
                .map(|(id, it)| (id.clone(), FailedCheck::of(task, it, &self.scope)))
                .collect(),
        }
    }

    /// After an action has failed, a comparison with `previous` says nothing until a person's
    /// values have filled the gaps.
    pub(super) fn compares_missing_values(&self, check: &Check) -> bool {
        self.stop.is_some() && check.test.reads().previous
    }

    /// `None` where an answer says what came of one write, and so holds for no other.
    pub fn lasting_situation(&self) -> Option<Situation> {
        use Reason::{EffectUnknown, NotUndone, SideEffect};
        let reason = self.attempt.escalation.map(|escalation| escalation.cause.reason);
        (!matches!(reason, Some(EffectUnknown | SideEffect | NotUndone))).then(|| self.situation())
    }

    /// The failed checks that a lesson can settle, each with what it is about. One that compares
    /// with `previous` needs none, because an acceptance becomes `previous`.
    pub fn teachable_checks(&self) -> Vec<(CheckId, Facts)> {
        let task = self.attempt.task;
        let failed =
            self.failed.iter().filter(|(_, it)| !it.test.reads().previous && !task.writes());
        let teachable = failed.filter_map(|(id, check)| {
            Some((id.clone(), FailedCheck::of(task, check, &self.scope).about?))
        });
        teachable.collect()
    }

    fn seen(&self) -> Facts {
        let Attempt { task, state, escalation, .. } = self.attempt;
        let mut seen = Facts::new();
        let mut note = |name: &str, value: &Value| seen.insert(name.to_owned(), fact(value));
        if let Some((_, fault)) = &self.stop {
            note(PROBLEM, &without_timings(fault).1.into());
        } else if let Some(escalation) = escalation
            && !state.has_fault()
            && state.deferral.is_none()
        {
            note(PROBLEM, &escalation.detail.as_str().into());
        }
        for (stage, result) in task.stages.iter().zip(&self.scope.stages) {
            if let (Some(Value::List(via)), Some(url)) = (result.get("via"), result.get("url"))
                && !via.is_empty()
            {
                note(&format!("the address that {} led to", stage.name), url);
            }
        }
        let labels: Vec<String> = self.candidates().into_iter().map(|it| it.label).collect();
        if !labels.is_empty() {
            note(CHOICE, &labels.join("; ").into());
        }
        let around = self.product_page().map(|page| product::surroundings(page.source()));
        if let Some(around) = around.filter(|around| !around.is_empty()) {
            note("the wording", &around.join("; ").into());
        }
        for (name, expr) in &task.done_when.output {
            let is_about_the_run = expr.reads().run || expr.reads().previous;
            if let Some(value) = self.output.get(name).filter(|value| **value != Value::Null)
                && !is_note(name)
                && !is_about_the_run
            {
                note(name, value);
            }
        }
        seen
    }
}

impl Attempt<'_> {
    /// The cells that the task reads. With no key, an item is known only by its whole row, and an
    /// agent is given all of it.
    pub(super) fn row(&self) -> Facts {
        let Self { task, scope, .. } = self;
        let Some(Value::Map(cells)) = &scope.item else { return Facts::new() };
        let reads_all = task.reads.whole_item
            || task.inputs.key.is_none()
            || task.stages.iter().any(|stage| stage.agent().is_some());
        let is_read = |name: &str| {
            task.reads.columns.contains(name) || task.reads.tested_columns.contains(name)
        };
        let read = cells.iter().filter(|(name, _)| reads_all || is_read(name));
        read.map(|(name, value)| (format!("item.{name}"), fact(value))).collect()
    }
}
