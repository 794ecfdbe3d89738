//! Lets a write go ahead with a person's own values, or past a rule that stopped it.

use indexmap::IndexMap;

use super::correction::typed_like;
use super::run_view::RunView;
use crate::actions::Prepared;
use crate::credentials::without_url_passwords;
use crate::engine::{
    Amendment, Event, FailedCheck, ItemNo, ItemState, Replacement, TaggedValue, Waiver,
};
use crate::executor::ScopeLoader;
use crate::expr::{ContextVar, Location, Reads, StageId, StageSet};
use crate::memory::Proposal;
use crate::task::{ActionSpec, Stage};
use crate::text::hint;
use crate::value::Value;

const MAX_AMENDABLE: usize = 30;

impl RunView {
    /// The values that the item's draft is made from, by name. A value that an earlier request was
    /// made from is left out, since that request's evidence would no longer fit.
    pub(super) fn amendable(
        &self,
        state: &ItemState,
        proposal: &Proposal,
    ) -> IndexMap<String, (Location, Value)> {
        let stages = &self.task.stages;
        let Some((write, earlier)) = stages.get(..=state.stages.len()).and_then(<[_]>::split_last)
        else {
            return IndexMap::new();
        };
        let mut requested = Reads::default();
        for stage in earlier.iter().filter(|stage| stage.effect.is_some()) {
            let mut reads = stage.action.reads();
            let until = stage.poll.as_ref().map(|poll| &poll.until);
            let exprs = stage.repeat.as_ref().map(|repeat| repeat.expr()).into_iter().chain(until);
            exprs.for_each(|expr| reads.add(expr.reads()));
            requested.add(&self.reads_behind(reads));
        }
        let sent = self.reads_behind(write.action.reads());
        let columns = sent.columns.difference(&requested.columns);
        let columns = columns.filter(|column| Some(*column) != self.task.inputs.key.as_ref());
        let cells =
            columns.map(|name| (name.clone(), Location { stage: None, path: vec![name.clone()] }));
        let own = write.action.reads().stage_fields;
        let fields = own.difference(&requested.stage_fields).map(|(id, field)| {
            let name = format!("{}.{field}", stages[*id].name);
            (name, Location { stage: Some(*id), path: vec![field.clone()] })
        });
        let mut values = IndexMap::new();
        for (name, location) in cells.chain(fields) {
            add_plain_values(name, location, proposal, &mut values);
        }
        values
    }

    /// With all that the `set` stages among them read.
    fn reads_behind(&self, mut reads: Reads) -> Reads {
        for (id, stage) in self.task.stages.iter().enumerate().rev() {
            if matches!(stage.action, ActionSpec::Set(_)) && reads.stages.contains(&id) {
                reads.add(&stage.action.reads());
            }
        }
        reads
    }

    /// The amendment and what it would send, or why it is refused. The values must pass the checks
    /// and rules that the draft's own did.
    pub(super) fn amendment(
        &self,
        number: ItemNo,
        state: &ItemState,
        proposal: &Proposal,
        typed: &IndexMap<String, String>,
    ) -> Result<(Amendment, String), String> {
        let amendable = self.amendable(state, proposal);
        let mut values = Vec::new();
        for (name, text) in typed {
            let output = self.task.done_when.output.iter().find(|(output, _)| output == name);
            let behind_output = output.and_then(|(_, expr)| expr.as_location());
            let by_output = || amendable.values().find(|it| Some(&it.0) == behind_output.as_ref());
            let by_name = amendable.get(name.strip_prefix("item.").unwrap_or(name));
            let Some((location, old)) = by_name.or_else(by_output) else {
                let hint = hint(name, amendable.keys());
                return Err(format!("its draft is not made from a value `{name}`; {hint}"));
            };
            let value = match (old, text.trim()) {
                (Value::Text(_), text) => text.into(),
                (_, text) => typed_like(old, text)
                    .map_err(|kind| format!("{name} must be {kind}, and {text:?} is not"))?,
            };
            if value != *old {
                values.push(Replacement { location: location.clone(), value: TaggedValue(value) });
            }
        }
        if values.is_empty() {
            return Err("its draft has those values already".to_owned());
        }
        let amended = proposal.attempt.propose_with(&values);
        if let Some((id, check)) = proposal.broken_in(&amended).first() {
            let seen = check.test.seen(&amended.scope);
            let why = check.test.test(&amended.scope, &mut StageSet::new()).err();
            return Err(format!(
                "{} would stop those values: {}",
                id.name(),
                why.map_or(seen, |why| why.0)
            ));
        }
        let stage = state.stages.len();
        // The item does not go back, so a stage would stay as it ran or was skipped.
        let switched = self.task.stages[..=stage]
            .iter()
            .find(|it| it.is_ruled_out(&proposal.scope) != it.is_ruled_out(&amended.scope));
        if let Some(Stage { name, .. }) = switched {
            return Err(format!(
                "those values change whether the stage {name} runs; reject the draft, and put them in the input of a new run"
            ));
        }
        let before = self.drafted_on(number, stage).unwrap_or_default();
        let request = |proposal: &Proposal| {
            let scope = proposal.scope.with(ContextVar::Before, before.clone());
            Prepared::preview(&self.task.stages[stage], &scope).map(|it| it.describe())
        };
        let sends = match (&amended.stop, request(proposal), request(&amended)) {
            (Some((id, fault)), ..) if *id < stage => return Err(fault.detail.clone()),
            (_, Ok(_), Err(fault)) => return Err(fault.detail),
            (.., Err(_)) => "a request that only the run can fill in".to_owned(),
            (.., Ok(sends)) => without_url_passwords(&sends),
        };
        Ok((Amendment { stage, values }, sends))
    }

    /// The record as a stage's read-back last showed it.
    fn drafted_on(&self, number: ItemNo, stage: StageId) -> Option<Value> {
        let read_back = self.task.stages[stage].read_back.as_deref()?;
        let pieces =
            self.journal(number).ok()?.into_iter().rev().find_map(|it| match it.event {
                Event::ReadBack(read) if read.stage == stage => Some(read.pieces),
                _ => None,
            })?;
        ScopeLoader { saved: &self.snapshot, unsaved: &[] }.result(&read_back.read, &pieces).ok()
    }

    /// A waiver of each rule that holds the item back, or why there is none.
    pub(super) fn overruling(
        &self,
        state: &ItemState,
        proposal: &Proposal,
    ) -> Result<Vec<Waiver>, String> {
        let has_work_to_commit = state
            .workspaces()
            .iter()
            .any(|it| it.history.as_ref().is_some_and(|history| history.own));
        if proposal.unmade_write().is_none() && !has_work_to_commit {
            return Err("it has no write to go ahead with, so accept or reject it".to_owned());
        }
        let reached = state.stages.len().checked_sub(1);
        let rules = proposal.failed.iter();
        let rules = rules.filter(|(id, rule)| id.is_rule() && rule.ready_after() <= reached);
        let waivers = rules.map(|(id, rule)| Waiver {
            check: id.clone(),
            facts: FailedCheck::of(&self.task, rule, &proposal.scope).read,
            lesson: None,
        });
        Some(waivers.collect::<Vec<_>>())
            .filter(|waivers| !waivers.is_empty())
            .ok_or_else(|| "no rule holds it back now, so retry it".to_owned())
    }
}

fn add_plain_values(
    name: String,
    location: Location,
    proposal: &Proposal,
    values: &mut IndexMap<String, (Location, Value)>,
) {
    match location.find(&proposal.scope) {
        _ if values.len() >= MAX_AMENDABLE => {}
        Some(Value::Map(fields)) => {
            for field in fields.keys() {
                let path = [&location.path[..], &[field.to_string()]].concat();
                let inner = Location { stage: location.stage, path };
                add_plain_values(format!("{name}.{field}"), inner, proposal, values);
            }
        }
        Some(value) => drop(values.insert(name, (location, value.clone()))),
        None => {}
    }
}
