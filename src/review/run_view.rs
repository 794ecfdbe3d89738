//! What a person's decisions are made on: one snapshot of one run.

use crate::engine::{ItemNo, ItemState, Record, known_output};
use crate::error::{Error, StoreError};
use crate::executor::ScopeLoader;
use crate::store::{EvidenceSource, Item, RunHeader, RunId, Snapshot, Store};
use crate::task::Task;
use crate::value::Value;

/// A run as it stood at one moment.
pub struct RunView {
    pub store: Store,
    pub snapshot: Snapshot,
    pub run: RunHeader,
    pub task: Task,
}

impl RunView {
    pub fn open(store: &Store, run: Option<&RunId>) -> Result<Self, Error> {
        let (run, snapshot) = (store.find_run(run)?, store.snapshot()?);
        let task = Task::from_definition(snapshot.manifest(run.number)?.definition)?;
        Ok(Self { store: store.clone(), snapshot, run, task })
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

    /// The output that the item has or last had, or else each output as far as it got.
    pub fn proposed(&self, number: ItemNo, state: &ItemState) -> Result<Value, StoreError> {
        let output = state.output.as_ref().or(state.reviewed.withdrawn.as_ref());
        let (known, undisputed) = match output {
            Some(stored) => (self.snapshot.held(stored)?, Default::default()),
            None => {
                let loader = ScopeLoader { saved: &self.snapshot, unsaved: &[] };
                let scope = loader.scope(&self.task, &self.run, &self.item(number)?, state)?;
                (known_output(&self.task, &scope), self.undisputed(&self.journal(number)?))
            }
        };
        Ok(Value::map(self.run.outputs.iter().map(|name| {
            let value = known.get(name).filter(|value| **value != Value::Null).cloned();
            (name.as_str(), value.unwrap_or_else(|| undisputed.get(name).cloned().into()))
        })))
    }
}
