//! One item's state, with the records and evidence that are not yet on disk.

use std::sync::Arc;

use super::recall::Recall;
use crate::Error;
use crate::engine::ledger::{Change, Prior};
use crate::engine::{Actor, Blob, Decision, Event, ItemState, Record};
use crate::expr::{Scope, StageId};
use crate::spec::Task;
use crate::store::{
    Append, Committed, Item, ItemNo, Journal, LedgerKey, Receipt, RunHeader, Store, StoreError,
};
use crate::time::Timestamp;
use crate::value::Value;

/// A run, open for appending.
pub struct Book {
    pub store: Store,
    pub header: RunHeader,
    pub task: Arc<Task>,
    pub journal: Journal,
}

impl Book {
    pub fn open(
        store: &Store,
        header: &RunHeader,
        task: Arc<Task>,
    ) -> Result<Arc<Self>, StoreError> {
        Ok(Arc::new(Self {
            journal: Journal::open(store, header)?,
            store: store.clone(),
            header: header.clone(),
            task,
        }))
    }
}

pub struct Sheet {
    pub book: Arc<Book>,
    pub number: ItemNo,
    pub item: Item,
    pub state: ItemState,
    /// Empty until [`Self::recall_scope`].
    pub scope: Scope,
    records: Vec<Record>,
    pub blobs: Vec<Blob>,
    pub ledger: Vec<(LedgerKey, Change)>,
}

impl Sheet {
    pub fn load(book: Arc<Book>, number: ItemNo) -> Result<Self, StoreError> {
        let (snapshot, run) = (book.store.snapshot()?, book.header.number);
        let (item, state) = (snapshot.item(run, number)?, snapshot.state(run, number)?);
        let (scope, records, blobs, ledger) = Default::default();
        Ok(Self { book, number, item, state, scope, records, blobs, ledger })
    }

    pub fn recall(&self) -> Result<Recall<'_>, StoreError> {
        Ok(Recall { snapshot: self.book.store.snapshot()?, unsaved: &self.blobs })
    }

    pub fn recall_scope(&mut self) -> Result<(), StoreError> {
        self.scope =
            self.recall()?.scope(&self.book.task, &self.book.header, &self.item, &self.state)?;
        Ok(())
    }

    /// Gives the scope the result of the stage that has just ended, from its evidence.
    pub fn recall_stage(&mut self, stage: StageId) -> Result<(), StoreError> {
        if let Some(result) = self.state.stages.get(stage) {
            self.scope.stages[stage] =
                self.recall()?.stage(&self.book.task.stages[stage], result)?;
        }
        Ok(())
    }

    pub fn record(&mut self, event: impl Into<Event>) -> Result<(), Error> {
        let event = event.into();
        self.enter(Record { at: Timestamp::now(), by: event.usual_actor(), event, why: None })
    }

    pub fn record_by(
        &mut self,
        person: &str,
        why: Option<&str>,
        event: Event,
    ) -> Result<(), Error> {
        self.enter(Record {
            at: Timestamp::now(),
            by: Actor::Person(person.to_owned()),
            event,
            why: why.map(String::from),
        })
    }

    /// Applies a record and queues it, and keeps the scope and the ledger in step with the state.
    fn enter(&mut self, record: Record) -> Result<(), Error> {
        let (task, prior) = (&self.book.task, Prior::of(&self.state));
        self.state.apply(task, &record.event)?;
        if let Some((stage, change)) =
            prior.change(task, self.book.header.id.as_str(), &record.event, &self.state)
        {
            self.ledger.push((self.ledger_key(stage), change));
        }
        self.scope.stages.resize(self.state.stages.len(), Value::Null);
        if let (Event::Decision(Decision::FallBack { .. }), Some(result)) =
            (&record.event, self.scope.stages.last_mut())
        {
            *result = Value::Null;
        }
        self.records.push(record);
        Ok(())
    }

    pub fn ledger_key(&self, stage: StageId) -> LedgerKey {
        LedgerKey::new(&self.book.task, stage, &self.item.key)
    }

    /// Returns once all that was recorded is on disk.
    pub async fn save(&mut self) -> Result<Committed, StoreError> {
        match self.submit()? {
            Some(receipt) => receipt.durable().await,
            None => Ok(Committed::Yes),
        }
    }

    pub fn submit(&mut self) -> Result<Option<Receipt>, StoreError> {
        let (records, blobs) = (std::mem::take(&mut self.records), std::mem::take(&mut self.blobs));
        let ledger = std::mem::take(&mut self.ledger);
        let append = Append {
            item: self.number,
            lane: self.item.lane,
            records: &records,
            state: &self.state,
            blobs: &blobs,
            ledger,
        };
        (!records.is_empty()).then(|| self.book.journal.append(append)).transpose()
    }
}
