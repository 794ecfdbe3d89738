//! When the evidence behind an item's outputs was gathered.

use std::collections::BTreeMap;

use super::{Decision, Event, ItemState, Record};
use crate::expr::{StageId, StageSet};
use crate::task::Task;
use crate::time::Timestamp;

/// When each stage last gathered evidence, going by an item's journal.
#[derive(Default)]
pub struct EvidenceTimes {
    gathered: BTreeMap<StageId, Timestamp>,
    /// A stage that takes an earlier run's reply, and when that came.
    reused: Option<(StageId, Timestamp)>,
}

impl EvidenceTimes {
    pub fn of(journal: &[Record]) -> Self {
        let mut times = Self::default();
        journal.iter().for_each(|record| times.note(record));
        times
    }

    pub fn note(&mut self, Record { at, event, .. }: &Record) {
        match event {
            Event::Decision(Decision::AlreadyDone { stage, made_at, .. }) => {
                self.reused = made_at.map(|made_at| (*stage, made_at));
            }
            Event::Evidence(evidence) if evidence.values.is_none() => {
                let reused = self.reused.take().filter(|(stage, _)| *stage == evidence.stage);
                self.gathered.insert(evidence.stage, reused.map_or(*at, |(_, made_at)| made_at));
            }
            Event::ReadBack(read) => drop(self.gathered.insert(read.stage, *at)),
            Event::Reused(reuse) => drop(self.gathered.insert(reuse.kept.stage, reuse.kept.at)),
            _ => {}
        }
    }

    pub fn of_stage(&self, stage: StageId) -> Option<Timestamp> {
        self.gathered.get(&stage).copied()
    }

    /// The oldest evidence behind the outputs. Where they rest on none, the oldest that the attempt
    /// has, or else that of the action which failed.
    pub fn observed_at(&self, task: &Task, state: &ItemState) -> Option<Timestamp> {
        let oldest = |stages: StageSet| {
            let origins = state.origins_of(task, &stages);
            origins.iter().filter_map(|stage| self.gathered.get(stage)).min().copied()
        };
        let read = task.done_when.output.iter().flat_map(|(_, expr)| &expr.reads().stages);
        let finished = 0..state.stages.len();
        oldest(read.copied().filter(|stage| finished.contains(stage)).collect())
            .or_else(|| oldest(finished.clone().collect()))
            .or_else(|| self.gathered.get(&finished.end).copied())
    }

    /// For a journal of store format 1, which does not say: the oldest evidence that it has.
    pub fn oldest_in(journal: &[Record]) -> Option<Timestamp> {
        let oldest = Self::of(journal).gathered.into_values().min();
        oldest.or_else(|| Some(journal.first()?.at))
    }
}
