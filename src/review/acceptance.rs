//! What an acceptance would export, and when it is refused.

use std::sync::Arc;

use super::correction::{Correction, schema_errors};
use super::run_view::RunView;
use crate::engine::{ItemState, Reason, TaggedValue, Verdict};
use crate::error::Error;
use crate::expr::{Expr, holds_placeholder};
use crate::memory::Proposal;
use crate::task::Stage;
use crate::value::{Fields, Value};

/// An output that a person stands behind.
pub struct Acceptance {
    pub output: Value,
    /// The outputs that this decision changes.
    pub changed: Vec<String>,
    pub verdict: Verdict,
    /// False where a write's own result is lacking, which nobody can supply.
    pub has_its_values: bool,
}

/// The acceptance, or why the item cannot be accepted so.
pub type Checked = Result<Acceptance, String>;

impl RunView {
    pub(super) fn acceptance(
        &self,
        state: &ItemState,
        proposal: &Proposal,
        correction: &Correction,
        by: &str,
    ) -> Result<Checked, Error> {
        let proposed = self.proposed(state, proposal)?;
        if let Some(why) = self.unmade_write(state, proposal) {
            return Ok(Err(why));
        }
        let typed = correction.read(self, proposal, &proposed);
        Ok(typed.and_then(|typed| self.check(state, proposal, proposed, typed, by)))
    }

    fn check(
        &self,
        state: &ItemState,
        proposal: &Proposal,
        proposed: Value,
        typed: Fields,
        by: &str,
    ) -> Checked {
        let is_new = |(name, value): &(&Arc<str>, &Value)| proposed.get(name) != Some(value);
        let changed: Vec<String> = typed.iter().filter(is_new).map(|it| it.0.to_string()).collect();
        if changed.is_empty() && state.status.has_output() {
            return Err("it has those values already".to_owned());
        }
        if let Some(name) = changed.iter().find(|name| self.shows_a_write(name, proposal)) {
            return Err(format!(
                "{name} is what was written, and a correction would not change the record; \
                 write the right value with a new run"
            ));
        }
        let mut given = earlier_corrections(state);
        // The currency that all candidates share was not read, and so counts as given.
        if let Some(name) = proposal.output_for("currency")
            && !typed.is_empty()
            && proposal.output.get(name) == Some(&Value::Null)
        {
            given.extend(proposed.get(name).map(|code| (name.into(), code.clone())));
        }
        given.extend(typed.clone());
        given.retain(|name, value| proposal.output.get(name) != Some(value));
        let corrected = proposal.corrected(&given, by);
        let broken = proposal.broken_in(&corrected.proposal);

        let mut output =
            if let Value::Map(fields) = &proposed { (**fields).clone() } else { [].into() };
        for (name, value) in &mut output {
            let derived =
                corrected.output.get(name).filter(|it| Some(*it) != proposal.output.get(name));
            if let Some(new) = typed.get(name).or(derived) {
                *value = new.clone();
            }
        }
        let is_null = |field: &str| output.get(field) == Some(&Value::Null);
        let mut misfits = schema_errors(self, &output).into_iter();
        let misfit = misfits.find(|(field, _)| !typed.is_empty() || is_null(field));
        let output = Value::from(output);
        if let Some(name) = self.empty_output(state, &corrected.proposal, &output) {
            return Err(format!(
                "it has no {name}, which the task needs; give it one, or reject it"
            ));
        }
        if let Some((id, check)) = broken.iter().find(|(id, _)| !id.is_rule()) {
            let seen = check.test.seen(&corrected.proposal.scope);
            let test = crate::text::one_line(check.test.source());
            return Err(format!("{} fails on those values: {seen}, in `{test}`", id.name()));
        }
        if let Some((field, cause)) = misfit.filter(|_| !is_a_writes_outcome(state, proposal)) {
            let field = if field.is_empty() { "the output" } else { &field };
            return Err(format!("{field} does not fit the schema: {cause}"));
        }
        if holds_placeholder(&output) {
            let output = output.excerpt();
            return Err(format!("a secret was taken out of the output {output}; give that value"));
        }
        let passes = proposal.stop.is_none() && proposal.failed.is_empty();
        let wrong = given
            .keys()
            .filter(|_| passes)
            .filter_map(|name| Some((name.clone(), proposal.output.get(name)?.clone())));
        let wrong = TaggedValue(Value::map(wrong));
        Ok(Acceptance {
            has_its_values: corrected.proposal.empty_output(&output).is_none(),
            verdict: Verdict::Accepted { corrected: TaggedValue(given.into()), wrong },
            output,
            changed,
        })
    }

    /// Why accepting the item would claim a write that the other system does not have.
    pub(super) fn unmade_write(&self, state: &ItemState, proposal: &Proposal) -> Option<String> {
        if !state.undoing.done.is_empty() {
            return Some("its write was taken back, so it cannot be accepted".to_owned());
        }
        let stage = &proposal.unmade_write()?.name;
        let advice = match state.reason() {
            Some(Reason::Approval) => "approve it, with other values if need be, or reject it",
            Some(Reason::HandedOver) => "overrule the rule so that it goes ahead, or reject it",
            Some(Reason::EffectUnknown) => "settle the write that is in doubt first",
            Some(_) => "retry it, or reject it",
            None => "take its rejection back first",
        };
        Some(format!(
            "the write of its stage {stage} is not made, so it cannot be accepted; {advice}"
        ))
    }

    pub(super) fn empty_output<'p>(
        &self,
        state: &ItemState,
        proposal: &Proposal<'p>,
        output: &Value,
    ) -> Option<&'p str> {
        proposal.empty_output(output).filter(|_| !is_a_writes_outcome(state, proposal))
    }

    /// Whether an output is what a write of the item sent, or read back.
    fn shows_a_write(&self, name: &str, proposal: &Proposal) -> bool {
        let Some((_, output)) = self.task.done_when.output.iter().find(|it| it.0 == name) else {
            return false;
        };
        let mut stages = self.task.stages.iter().enumerate();
        stages.any(|(id, stage)| {
            let is_read_back = stage.read_back.is_some() && output.reads().stages.contains(&id);
            let has_run = proposal.scope.stages.get(id).is_some_and(|it| *it != Value::Null);
            has_run && (is_read_back || self.sends(stage, output))
        })
    }

    fn sends(&self, stage: &Stage, output: &Expr) -> bool {
        let (sent, shown) = (stage.action.reads(), output.reads());
        let key = self.task.inputs.key.as_ref();
        stage.writes()
            && stage.agent().is_none()
            && (sent.columns.intersection(&shown.columns).any(|column| Some(column) != key)
                || !sent.stage_fields.is_disjoint(&shown.stage_fields))
    }
}

/// Whether the question is what came of a write or of an agent's work, which has no result yet.
fn is_a_writes_outcome(state: &ItemState, proposal: &Proposal) -> bool {
    state.flags.vouched || state.agent_state.is_some() || proposal.stopped_at_write()
}

/// The values of the acceptance that the item's output comes from.
fn earlier_corrections(state: &ItemState) -> Fields {
    let latest = state.reviewed.answers.iter().rev().find(|answer| answer.is_acceptance());
    let has_them = state.status.has_output() || state.reviewed.withdrawn.is_some();
    match latest.map(|answer| &answer.verdict) {
        Some(Verdict::Accepted { corrected: TaggedValue(Value::Map(fields)), .. })
            if has_them && state.reviewed.detail.is_none() && state.reason().is_none() =>
        {
            (**fields).clone()
        }
        _ => Fields::new(),
    }
}
