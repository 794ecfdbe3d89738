//! Going through an item's journal again, under the criteria that held at each point.

use std::collections::BTreeMap;

use super::replay::{Saved, SavedAttempt, SavedStage};
use super::run_view::RunView;
use crate::engine::agent::AgentEvent;
use crate::engine::{
    Decision, Escalation, Event, Fault, ItemNo, ItemState, Reason, Record, RecordChange, RunNo,
    StageEvidence, StageResult,
};
use crate::error::Error;
use crate::executor::ScopeLoader;
use crate::expr::{Scope, StageId};
use crate::lesson::{self, Lesson};
use crate::store::Snapshot;
use crate::task::Task;
use crate::time::Timestamp;

/// A run's task as it began, and after each change to its criteria.
pub struct TaskVersions {
    earlier: Vec<Task>,
    latest: Task,
}

impl TaskVersions {
    pub fn of(snapshot: &Snapshot, run: RunNo) -> Result<Self, Error> {
        let revisions = snapshot.task_revisions(run)?.into_iter();
        let earlier = revisions.map(|old| Task::from_definition(old.definition));
        Ok(Self {
            earlier: earlier.collect::<Result<_, _>>()?,
            latest: Task::from_definition(snapshot.manifest(run)?.definition)?,
        })
    }

    /// The task that holds for an item in this state.
    pub fn at(&self, state: &ItemState) -> &Task {
        self.earlier.get(state.reviewed.criteria as usize).unwrap_or(&self.latest)
    }

    /// Gives the state that follows from a journal. `visit` sees each event, and the state before it.
    pub fn replay(
        &self,
        journal: &[Record],
        mut visit: impl FnMut(&ItemState, &Event),
    ) -> Result<ItemState, Error> {
        let mut state = ItemState::default();
        for Record { event, .. } in journal {
            visit(&state, event);
            state.apply(self.at(&state), event)?;
        }
        Ok(state)
    }
}

/// An item as it stood at the end of one attempt.
#[derive(Clone, Default)]
pub struct AttemptEnd {
    state: ItemState,
    /// Why it was then handed over.
    escalation: Option<Escalation>,
    /// The optional stages that failed, and whether each failed a check.
    fell_back: BTreeMap<StageId, bool>,
}

impl AttemptEnd {
    pub fn into_parts(self) -> (ItemState, Option<Escalation>) {
        (self.state, self.escalation)
    }
}

/// The attempts of an item that a recheck or a case can use.
#[derive(Default)]
pub struct ReplayedHistory {
    pub last: AttemptEnd,
    /// The latest earlier attempt that failed a check.
    pub refuted: Option<AttemptEnd>,
    pub broke_a_constraint: bool,
}

impl RunView {
    pub(super) fn history(&self, number: ItemNo) -> Result<ReplayedHistory, Error> {
        let (mut history, mut fell_back) = (ReplayedHistory::default(), BTreeMap::new());
        self.versions()?.replay(&self.journal(number)?, |state, event| {
            let end = || AttemptEnd {
                state: state.clone(),
                escalation: None,
                fell_back: fell_back.clone(),
            };
            history.broke_a_constraint |= breaks_a_constraint(event);
            let Event::Decision(decision) = event else { return };
            match decision {
                Decision::Verify | Decision::AcceptVouched | Decision::AcceptUnproven => {
                    history.last = end()
                }
                Decision::Escalate(it) => {
                    history.last = AttemptEnd { escalation: Some(it.clone()), ..end() }
                }
                Decision::Retry { .. } if state.is_refuted() => history.refuted = Some(end()),
                Decision::FallBack { stage } => drop(fell_back.insert(*stage, state.is_refuted())),
                Decision::Skip { stage } => drop(fell_back.remove(stage)),
                _ => {}
            }
        })?;
        Ok(history)
    }

    /// What an attempt gathered, read from the store.
    pub(super) fn attempt(
        &self,
        number: ItemNo,
        AttemptEnd { state, fell_back, .. }: &AttemptEnd,
        lessons: &[Lesson],
    ) -> Result<SavedAttempt, Error> {
        let loader = ScopeLoader { saved: &self.snapshot, unsaved: &[] };
        let mut state = state.clone();
        // A write that was read back and never proved is evidence too.
        if let Some(write) = state.write.as_ref().filter(|write| !write.after.is_empty()) {
            let no_reply = StageEvidence { stage: state.stages.len(), ..StageEvidence::default() };
            let reply = write.reply.clone().unwrap_or(no_reply);
            let change = RecordChange {
                before: write.before.clone(),
                after: write.after.clone(),
                written: Some(Timestamp::default()),
            };
            state.stages.push(StageResult::holding(reply, Some(change)));
        }
        // What an earlier run's answer put in place is no evidence.
        state.deferral = None;
        let row = self.item(number)?;
        let Scope { item, run, previous, stages, .. } =
            loader.scope(&self.task, &self.run, &row, &state)?;
        let replacements = state.replacements().cloned().collect();
        let mut waivers = lesson::waivers(lessons, &row.key);
        waivers.extend(state.waivers.into_iter().filter(|waiver| waiver.lesson.is_none()));
        let results = state.stages.into_iter().zip(stages);
        let stages = results.enumerate().map(|(id, (result, value))| {
            let (claim, wrote) = result.claim_and_write();
            let refuted = fell_back.get(&id).copied();
            let saved = match result.gathered {
                Some(gathered) => Saved::Gathered { gathered, claim, change: result.change },
                None if wrote => Saved::UnknownWrite { refuted: refuted == Some(true) },
                None => refuted.map_or(Saved::Skipped, |refuted| Saved::FellBack { refuted }),
            };
            Some(SavedStage { saved, value })
        });
        Ok(SavedAttempt { item, run, previous, stages: stages.collect(), waivers, replacements })
    }
}

fn breaks_a_constraint(event: &Event) -> bool {
    let is_constraint = |fault: &Fault| fault.final_reason() == Some(Reason::Constraint);
    match event {
        Event::Agent { event: AgentEvent::Sealed { fault, .. }, .. } => fault.is_some(),
        Event::Fault { fault, .. } => is_constraint(fault),
        Event::Findings { faults, .. } => faults.iter().any(is_constraint),
        Event::Decision(Decision::Escalate(it)) => it.cause.reason == Reason::Constraint,
        _ => false,
    }
}
