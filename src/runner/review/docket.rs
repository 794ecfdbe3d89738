//! The one way in which a person's rulings reach the journal.

use super::{Refusal, Seen};
use crate::Error;
use crate::engine::{Actor, Blob, Event, ItemState, Record, Ruling, Status, known_output, ledger};
use crate::runner::recall::Recall;
use crate::runner::sheet::Sheet;
use crate::spec::Task;
use crate::store::{
    Amendment, Append, Batch, Evidence, Item, ItemNo, LedgerKey, RunHeader, RunId, Snapshot, Store,
    StoreError,
};
use crate::time::Timestamp;
use crate::value::Value;

/// Who decides, and why.
pub struct Signature {
    pub by: String,
    pub why: Option<String>,
}

impl Signature {
    /// By the user who is logged in, unless someone else is named.
    pub fn new(by: Option<String>, why: Option<String>) -> Self {
        let filled = |text: &String| !text.trim().is_empty();
        let user = || {
            ["USER", "LOGNAME"].into_iter().find_map(|name| std::env::var(name).ok().filter(filled))
        };
        let by = by.filter(filled).or_else(user).unwrap_or_else(|| "an unnamed user".to_owned());
        Self { by, why: why.filter(filled) }
    }

    /// Every decision passes through here, whatever name it is signed with.
    pub(in crate::runner) fn require_a_person(&self) -> Result<(), Error> {
        if crate::process::started_by_agent() {
            return Err(Error::usage(
                "this process was started by an agent, and only a person may decide; nothing was decided",
            ));
        }
        Ok(())
    }

    pub(in crate::runner) fn sign(&self, sheet: &mut Sheet, ruling: Ruling) -> Result<(), Error> {
        self.require_a_person()?;
        sheet.record_by(&self.by, self.why.as_deref(), Event::Ruling(ruling))
    }
}

/// A run as it stood at one moment.
pub struct Desk {
    pub store: Store,
    pub snapshot: Snapshot,
    pub run: RunHeader,
    pub task: Task,
}

impl Desk {
    pub fn open(store: &Store, run: Option<&RunId>) -> Result<Self, Error> {
        let (run, snapshot) = (store.find_run(run)?, store.snapshot()?);
        let task = Task::thaw(snapshot.frozen(run.number)?.definition)?;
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
        let (known, undisputed) = match state.output.as_ref().or(state.reviewed.withdrawn.as_ref())
        {
            Some(held) => (self.snapshot.held(held)?, Default::default()),
            None => {
                let recall = Recall { saved: &self.snapshot, unsaved: &[] };
                let scope = recall.scope(&self.task, &self.run, &self.item(number)?, state)?;
                (known_output(&self.task, &scope), self.undisputed(&self.journal(number)?))
            }
        };
        Ok(Value::map(self.run.outputs.iter().map(|name| {
            let value = known.get(name).filter(|value| **value != Value::Null).cloned();
            (name.as_str(), value.unwrap_or_else(|| undisputed.get(name).cloned().into()))
        })))
    }
}

/// Rulings that will be committed all together, or not at all.
pub struct Docket<'a> {
    desk: &'a Desk,
    signature: &'a Signature,
    batch: Batch,
}

impl<'a> Docket<'a> {
    pub fn open(desk: &'a Desk, signature: &'a Signature) -> Result<Self, Error> {
        signature.require_a_person()?;
        Ok(Self { desk, signature, batch: Batch::default() })
    }

    pub fn enter(
        &mut self,
        number: ItemNo,
        mut state: ItemState,
        rulings: impl IntoIterator<Item = Ruling>,
        blobs: &[Blob],
    ) -> Result<Seen, Error> {
        let (Desk { task, run, .. }, Item { key, lane, .. }) = (self.desk, self.desk.item(number)?);
        if state.status == Status::Pending && self.desk.snapshot.is_shipped(run.number)? {
            return Err(Error::Usage(format!(
                "{key} may be with a cluster's workers; decide on it when it has a result"
            )));
        }
        let (mut records, mut ledger) = (Vec::new(), Vec::new());
        for event in rulings.into_iter().map(Event::Ruling) {
            for (task, stage, change) in ledger::apply(task, run.id.as_str(), &mut state, &event)? {
                ledger.push((LedgerKey::new(task, stage, &key), change));
            }
            let (by, why) = (Actor::Person(self.signature.by.clone()), self.signature.why.clone());
            records.push(Record { at: Timestamp::now(), by, event, why });
        }
        self.batch.add(Append {
            item: number,
            lane,
            records: &records,
            state: &state,
            blobs,
            ledger,
        })?;
        Ok(Seen { key, seq: Some(state.seq) })
    }

    pub fn commit(self) -> Result<(), Refusal> {
        let changed = self.batch.commit(&self.desk.store, &self.desk.run)?;
        self.desk.refuse_if(changed)
    }

    pub fn commit_amending(self, amendment: &Amendment) -> Result<(), Refusal> {
        let changed = self.batch.commit_amending(&self.desk.store, amendment)?;
        self.desk.refuse_if(changed)
    }
}

impl Desk {
    fn refuse_if(&self, changed: Option<ItemNo>) -> Result<(), Refusal> {
        let Some(number) = changed else { return Ok(()) };
        let now = Self::open(&self.store, Some(&self.run.id))?;
        Err(Refusal::Conflict(Box::new(now.conflict(number)?)))
    }
}
