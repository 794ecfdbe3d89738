//! Puts a person's values in the place of those that were read, so that the checks see them and the
//! outputs that derive from them follow.

use std::sync::Arc;

use super::Proposal;
use crate::engine::{FailedCheck, Replacement, TaggedValue};
use crate::expr::{Expr, Location, StageSet};
use crate::task::{ActionSpec, Check, CheckId};
use crate::value::{Fields, Value, is_note};

/// An attempt with some of its outputs corrected.
pub struct Corrected<'a> {
    pub proposal: Proposal<'a>,
    pub replacements: Vec<Replacement>,
    pub output: Value,
}

impl<'a> Proposal<'a> {
    /// `by` is who gave the values.
    pub fn corrected(&self, values: &Fields, by: &str) -> Corrected<'a> {
        let outputs = self.attempt.task.done_when.output.iter();
        let typed = outputs.filter_map(|(name, expr)| Some((expr, values.get(name.as_str())?)));
        let replacements: Vec<_> = typed.flat_map(|(expr, it)| self.sources(expr, it)).collect();
        let proposal = self.attempt.propose_with(&replacements);
        let mut output = proposal.output.clone();
        if let Value::Map(fields) = &mut output {
            let fields = Arc::make_mut(fields);
            let names: Vec<&str> = values.keys().map(|name| &**name).collect();
            for (_, note) in fields.iter_mut().filter(|it| is_note(it.0) && !names.is_empty()) {
                *note = format!("Corrected by {by}: {}.", names.join(", ")).into();
            }
            fields.extend(values.clone());
        }
        Corrected { proposal, replacements, output }
    }

    /// The replacements that make `output` come out as `value`. There are none if it is made from
    /// several values, or changes the one that it is made from.
    fn sources(&self, output: &Expr, value: &Value) -> Vec<Replacement> {
        let task = self.attempt.task;
        let locations: Vec<Location> = output.locations().collect();
        let [location] = locations.as_slice() else { return Vec::new() };
        let is_key = location.path.first() == task.inputs.key.as_ref();
        if location.stage.is_none() && (is_key || output.as_location().is_none()) {
            return Vec::new();
        }
        let gives_value = |source: &Value| {
            let mut scope = self.scope.clone();
            location.put(&mut scope, source.clone());
            output.compute(&scope, &mut StageSet::new()).as_ref() == Ok(value)
        };
        let as_text = Value::from(value.to_string());
        let was_text = location.find(&self.scope).is_some_and(|old| old.as_str().is_some());
        let mut forms = [value.clone(), as_text];
        if was_text {
            forms.reverse();
        }
        let Some(source) = forms.into_iter().find(gives_value) else { return Vec::new() };
        let chain = std::iter::successors(Some(location.clone()), |it| self.copied_from(it));
        chain.map(|location| Replacement { location, value: TaggedValue(source.clone()) }).collect()
    }

    /// The earlier result that a field of a `set` stage only copies.
    fn copied_from(&self, location: &Location) -> Option<Location> {
        let ActionSpec::Set(values) = &self.attempt.task.stages.get(location.stage?)?.action else {
            return None;
        };
        let (field, rest) = location.path.split_first()?;
        let mut source = values.iter().find(|(name, _)| name == field)?.1.as_location()?;
        source.path.extend_from_slice(rest);
        source.stage.is_some().then_some(source)
    }

    /// The checks and rules that `changed` fails, on other values than they read here.
    pub fn broken_in(&self, changed: &Self) -> Vec<(CheckId, &'a Check)> {
        let task = self.attempt.task;
        let reads_other_values = |check: &Check| {
            FailedCheck::of(task, check, &self.scope)
                != FailedCheck::of(task, check, &changed.scope)
        };
        // The stage of such a check had no result, so it is not among those that failed.
        let unreached = task.checks().filter(|(id, check)| {
            let answer = check.test.test(&changed.scope, &mut StageSet::new());
            !id.is_rule() && answer == Ok(false)
        });
        let failed = changed.failed.iter().cloned().chain(unreached);
        failed.filter(|(_, check)| reads_other_values(check)).collect()
    }
}
