//! What a person's decisions are made on: one snapshot of one run.

use std::cell::OnceCell;

use super::TaskVersions;
use crate::engine::{Escalation, ItemNo, ItemState, Reason, Record, Status};
use crate::error::{Error, StoreError};
use crate::executor::ScopeLoader;
use crate::expr::Scope;
use crate::lesson::{self, Lesson};
use crate::memory::{Attempt, Proposal};
use crate::store::{EvidenceSource, Item, RunHeader, RunId, Snapshot, Store};
use crate::task::Task;
use crate::value::Value;

/// A run as it stood at one moment.
pub struct RunView {
    pub store: Store,
    pub snapshot: Snapshot,
    pub run: RunHeader,
    pub task: Task,
    /// The host of each lane.
    pub hosts: Vec<String>,
    /// All the lessons of its task.
    pub lessons: Vec<Lesson>,
    versions: OnceCell<TaskVersions>,
}

/// An item as the runner left it, with its evidence read.
pub struct Ending {
    state: ItemState,
    scope: Scope,
    escalation: Option<Escalation>,
}

impl Ending {
    pub fn attempt<'a>(&'a self, view: &'a RunView) -> Attempt<'a> {
        let Self { state, scope, escalation } = self;
        let escalation = escalation.as_ref();
        Attempt { task: &view.task, state, scope, escalation, lessons: &view.lessons }
    }
}

impl RunView {
    pub fn open(store: &Store, run: Option<&RunId>) -> Result<Self, Error> {
        let (run, snapshot) = (store.find_run(run)?, store.snapshot()?);
        let manifest = snapshot.manifest(run.number)?;
        Ok(Self {
            store: store.clone(),
            task: Task::from_definition(manifest.definition)?,
            hosts: manifest.lanes,
            lessons: snapshot.lessons(Some(&run.task))?,
            versions: OnceCell::new(),
            snapshot,
            run,
        })
    }

    pub fn versions(&self) -> Result<&TaskVersions, Error> {
        if let Some(versions) = self.versions.get() {
            return Ok(versions);
        }
        let versions = TaskVersions::of(&self.snapshot, self.run.number)?;
        Ok(self.versions.get_or_init(|| versions))
    }

    pub fn find(&self, key: &str) -> Result<ItemNo, Error> {
        self.snapshot.named_item(&self.run, key)
    }

    pub fn item(&self, number: ItemNo) -> Result<Item, StoreError> {
        self.snapshot.item(self.run.number, number)
    }

    pub fn state(&self, number: ItemNo) -> Result<ItemState, StoreError> {
        self.snapshot.state(self.run.number, number)
    }

    pub fn journal(&self, number: ItemNo) -> Result<Vec<Record>, StoreError> {
        self.snapshot.journal(self.run.number, number)
    }

    pub fn ending(&self, number: ItemNo, now: &ItemState) -> Result<Ending, Error> {
        let (mut state, escalation) = match now.status {
            Status::Pending => (now.clone(), None),
            _ => self.history(number)?.last.into_parts(),
        };
        let item = self.item(number)?;
        state.waivers.retain(|waiver| waiver.lesson.is_none());
        state.waivers.extend(lesson::waivers(&self.lessons, &item.key));
        let loader = ScopeLoader { saved: &self.snapshot, unsaved: &[] };
        let scope = loader.scope(&self.task, &self.run, &item, &state)?;
        Ok(Ending { state, scope, escalation })
    }

    /// The lessons that are left if the item's verified result, or its answer, is found wrong.
    pub fn lessons_apart_from(&self, state: &ItemState) -> Vec<Lesson> {
        let is_lost = |lesson: &Lesson| {
            let has_read = state.status == Status::Verified && state.lessons.contains(&lesson.id);
            has_read || state.reviewed.answers.iter().any(|it| it.taught.contains(&lesson.id))
        };
        self.lessons.iter().filter(|lesson| !is_lost(lesson)).cloned().collect()
    }

    /// The output that the item has or last had.
    pub fn last_output(&self, state: &ItemState) -> Result<Option<Value>, StoreError> {
        let stored = state.output.as_ref().or(state.reviewed.withdrawn.as_ref());
        let Some(known) = stored.map(|stored| self.snapshot.held(stored)).transpose()? else {
            return Ok(None);
        };
        let column = |name: &String| (name.clone(), known.get(name).cloned().unwrap_or_default());
        Ok(Some(Value::map(self.run.outputs.iter().map(column))))
    }

    /// That, or else each output as far as it can be known.
    pub fn proposed(&self, state: &ItemState, proposal: &Proposal) -> Result<Value, StoreError> {
        let known = || proposal.known_output(&proposal.candidates());
        // Values that can no longer be read, as by a lesson that was wrong, are not put forward.
        let is_discredited =
            state.reason() == Some(Reason::FailedRecheck) && proposal.stop.is_some();
        Ok(self.last_output(state)?.filter(|_| !is_discredited).unwrap_or_else(known))
    }
}
