//! Going through an item's journal again, under the criteria that held at each point.

use std::collections::BTreeMap;

use super::Desk;
use super::replay::{Attempt, Saved, SavedStage};
use crate::Error;
use crate::engine::agent::AgentEvent;
use crate::engine::{
    Change, Decision, Event, Fault, Gathered, ItemState, Reason, Record, StageResult,
};
use crate::expr::StageId;
use crate::runner::recall::Recall;
use crate::spec::Task;
use crate::store::{ItemNo, RunNo, Snapshot};
use crate::time::Timestamp;

/// A run's task as it began, and after each change to its criteria.
pub struct Versions {
    earlier: Vec<Task>,
    latest: Task,
}

impl Versions {
    pub fn of(snapshot: &Snapshot, run: RunNo) -> Result<Self, Error> {
        let earlier = snapshot.superseded(run)?.into_iter().map(|old| Task::thaw(old.definition));
        Ok(Self {
            earlier: earlier.collect::<Result<_, _>>()?,
            latest: Task::thaw(snapshot.frozen(run)?.definition)?,
        })
    }

    /// Gives the state that follows from a journal. `visit` sees each event, and the state before it.
    pub fn retrace(
        &self,
        journal: &[Record],
        mut visit: impl FnMut(&ItemState, &Event),
    ) -> Result<ItemState, Error> {
        let mut state = ItemState::default();
        for Record { event, .. } in journal {
            let task = self.earlier.get(state.reviewed.criteria as usize).unwrap_or(&self.latest);
            visit(&state, event);
            state.apply(task, event)?;
        }
        Ok(state)
    }
}

/// An item as it stood at the end of one attempt.
#[derive(Clone, Default)]
pub struct AttemptEnd {
    state: ItemState,
    /// The optional stages that failed, and whether each failed a check.
    fell_back: BTreeMap<StageId, bool>,
}

#[derive(Default)]
pub struct Past {
    pub last: AttemptEnd,
    /// The latest earlier attempt that failed a check.
    pub refuted: Option<AttemptEnd>,
    pub broke_a_constraint: bool,
}

impl Desk {
    pub(super) fn past(&self, versions: &Versions, number: ItemNo) -> Result<Past, Error> {
        let (mut past, mut fell_back) = (Past::default(), BTreeMap::new());
        versions.retrace(&self.journal(number)?, |state, event| {
            let ending = || AttemptEnd { state: state.clone(), fell_back: fell_back.clone() };
            let is_constraint = |fault: &Fault| fault.final_reason() == Some(Reason::Constraint);
            match event {
                Event::Agent { event: AgentEvent::Sealed { fault: Some(_), .. }, .. } => {
                    past.broke_a_constraint = true
                }
                Event::Fault { fault, .. } => past.broke_a_constraint |= is_constraint(fault),
                Event::Findings { faults, .. } => {
                    past.broke_a_constraint |= faults.iter().any(is_constraint)
                }
                Event::Decision(Decision::Verify | Decision::AcceptVouched) => past.last = ending(),
                Event::Decision(Decision::Escalate(escalation)) => {
                    past.broke_a_constraint |= escalation.cause.reason == Reason::Constraint;
                    past.last = ending();
                }
                Event::Decision(Decision::Retry { .. }) if state.is_refuted() => {
                    past.refuted = Some(ending())
                }
                Event::Decision(Decision::FallBack { stage }) => {
                    fell_back.extend([(*stage, state.is_refuted())])
                }
                Event::Decision(Decision::Skip { stage }) => fell_back.retain(|id, _| id != stage),
                _ => {}
            }
        })?;
        Ok(past)
    }

    /// What an attempt gathered, read from the store.
    pub(super) fn attempt(
        &self,
        number: ItemNo,
        AttemptEnd { state, fell_back }: &AttemptEnd,
    ) -> Result<Attempt, Error> {
        let recall = Recall { saved: &self.snapshot, unsaved: &[] };
        let mut state = state.clone();
        // A write that was read back and never proved is evidence too.
        if let Some(write) = state.write.as_ref().filter(|write| !write.after.is_empty()) {
            let reply = write
                .reply
                .clone()
                .unwrap_or(Gathered { stage: state.stages.len(), ..Gathered::default() });
            let change = Change {
                before: write.before.clone(),
                after: write.after.clone(),
                written: Some(Timestamp::default()),
            };
            state.stages.push(StageResult::holding(reply, Some(change)));
        }
        let mut scope = recall.scope(&self.task, &self.run, &self.item(number)?, &state)?;
        let results = state.stages.into_iter().zip(std::mem::take(&mut scope.stages));
        let stages = results.enumerate().map(|(id, (result, value))| {
            let (claim, wrote) = result.claim_and_write();
            let saved = match result.gathered {
                Some(gathered) => Saved::Gathered { gathered, claim, change: result.change },
                None if wrote => Saved::UnknownWrite { refuted: fell_back.get(&id) == Some(&true) },
                None => fell_back
                    .get(&id)
                    .map_or(Saved::Skipped, |&refuted| Saved::FellBack { refuted }),
            };
            Some(SavedStage { saved, value })
        });
        Ok(Attempt {
            stages: stages.collect(),
            item: scope.item,
            run: scope.run,
            previous: scope.previous,
        })
    }
}
