//! One item's state, with the records and evidence that are not yet on disk.

use std::path::PathBuf;
use std::sync::Arc;

use super::keeper::{Book, Keeper, Saving};
use super::recall::Recall;
use crate::Error;
use crate::engine::agent::AgentEvent;
use crate::engine::ledger::{self, Change};
use crate::engine::{Actor, Blob, Decision, Event, ItemState, Record};
use crate::expr::{Scope, StageId};
use crate::spec::Task;
use crate::store::{Append, Committed, Item, ItemNo, LedgerKey, StoreError};
use crate::time::Timestamp;
use crate::value::Value;

pub struct Sheet {
    pub keeper: Arc<dyn Keeper>,
    pub number: ItemNo,
    pub item: Item,
    pub state: ItemState,
    /// Empty until [`Self::recall_scope`].
    pub scope: Scope,
    records: Vec<Record>,
    pub blobs: Vec<Blob>,
    pub ledger: Vec<(LedgerKey, Change)>,
    /// While a tool's write is worked on, `state` and `scope` are the call's, and the item's are here.
    caller: Option<Caller>,
}

struct Caller {
    stage: StageId,
    tool: Arc<Task>,
    state: ItemState,
    scope: Scope,
}

/// A sheet's states at one moment.
pub struct Bookmark(ItemState, Option<ItemState>);

impl Sheet {
    pub fn load(book: Arc<Book>, number: ItemNo) -> Result<Self, StoreError> {
        let (item, state) = book.load(number)?;
        Ok(Self::new(book, number, item, state))
    }

    pub fn new(keeper: Arc<dyn Keeper>, number: ItemNo, item: Item, state: ItemState) -> Self {
        let (scope, records, blobs, ledger) = Default::default();
        Self { keeper, number, item, state, scope, records, blobs, ledger, caller: None }
    }

    pub fn recall(&self) -> Recall<'_> {
        Recall { saved: &*self.keeper, unsaved: &self.blobs }
    }

    pub fn recall_scope(&mut self) -> Result<(), StoreError> {
        let (task, header) = (self.keeper.task(), self.keeper.header());
        self.scope = self.recall().scope(task, header, &self.item, &self.state)?;
        Ok(())
    }

    /// Gives the scope the result of the stage that has just ended, from its evidence.
    pub fn recall_stage(&mut self, stage: StageId) -> Result<(), StoreError> {
        if let Some(result) = self.state.stages.get(stage) {
            self.scope.stages[stage] = self.recall().stage(&self.task().stages[stage], result)?;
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
    fn enter(&mut self, mut record: Record) -> Result<(), Error> {
        let falls_back = matches!(record.event, Event::Decision(Decision::FallBack { .. }));
        let state = match &mut self.caller {
            Some(caller) => {
                self.state.apply(&caller.tool, &record.event)?;
                let event = AgentEvent::InCall(Box::new(record.event));
                record.event = Event::Agent { stage: caller.stage, event };
                &mut caller.state
            }
            None => &mut self.state,
        };
        let (task, run) = (self.keeper.task(), self.keeper.name());
        for (task, stage, change) in ledger::apply(task, run, state, &record.event)? {
            self.ledger.push((LedgerKey::new(task, stage, &self.item.key), change));
        }
        self.scope.stages.resize(self.state.stages.len(), Value::Null);
        if let Some(result) = self.scope.stages.last_mut().filter(|_| falls_back) {
            *result = Value::Null;
        }
        self.records.push(record);
        Ok(())
    }

    pub fn ledger_key(&self, stage: StageId) -> LedgerKey {
        LedgerKey::new(self.task(), stage, &self.item.key)
    }

    fn task(&self) -> &Task {
        self.caller.as_ref().map_or(self.keeper.task(), |caller| &caller.tool)
    }

    /// From here, records are those of the tool call that the item's agent has begun.
    pub fn enter_call(&mut self) -> Result<(), Error> {
        let call = self
            .state
            .tool_call()
            .and_then(|call| Some((call, self.keeper.task().tool(call.stage, &call.tool)?)));
        let (call, tool) = call.ok_or_else(|| Error::failed("no tool has been called"))?;
        let (stage, tool, state) = (call.stage, tool.task.clone(), call.state.clone());
        let scope = self.recall().call_scope(&tool, call, &self.scope)?;
        let (state, scope) =
            (std::mem::replace(&mut self.state, state), std::mem::replace(&mut self.scope, scope));
        self.caller = Some(Caller { stage, tool, state, scope });
        Ok(())
    }

    /// Gives the call's state.
    pub fn leave_call(&mut self) -> ItemState {
        let Some(caller) = self.caller.take() else { return ItemState::default() };
        self.scope = caller.scope;
        std::mem::replace(&mut self.state, caller.state)
    }

    /// The workspace of the agent whose tool call this is, if it is one.
    pub fn callers_workspace(&self) -> Option<PathBuf> {
        let caller = self.caller.as_ref()?;
        Some(caller.state.workspace(caller.stage)?.folder.clone())
    }

    /// What tells the present tool call from the item's others.
    pub fn call_number(&self) -> Option<u32> {
        Some(self.caller.as_ref()?.state.tool_call()?.seq)
    }

    pub fn is_in_call(&self) -> bool {
        self.caller.is_some()
    }

    pub fn bookmark(&self) -> Bookmark {
        Bookmark(self.state.clone(), self.caller.as_ref().map(|caller| caller.state.clone()))
    }

    /// Forgets what was recorded since, which the store has refused.
    pub fn go_back(&mut self, Bookmark(state, callers): Bookmark) {
        self.state = state;
        if let Some((caller, state)) = self.caller.as_mut().zip(callers) {
            caller.state = state;
        }
    }

    /// Returns once all that was recorded is on disk.
    pub async fn save(&mut self) -> Result<Committed, StoreError> {
        match self.submit()? {
            Some(receipt) => receipt.await,
            None => Ok(Committed::Yes),
        }
    }

    pub fn submit(&mut self) -> Result<Option<Saving>, StoreError> {
        let (records, blobs) = (std::mem::take(&mut self.records), std::mem::take(&mut self.blobs));
        let ledger = std::mem::take(&mut self.ledger);
        let append = Append {
            item: self.number,
            lane: self.item.lane,
            records: &records,
            state: self.caller.as_ref().map_or(&self.state, |caller| &caller.state),
            blobs: &blobs,
            ledger,
        };
        (!records.is_empty()).then(|| self.keeper.clone().append(append)).transpose()
    }
}
