//! One item's state, with the records and evidence that are not yet on disk.

use std::path::PathBuf;
use std::sync::Arc;

use super::backend::{Backend, CommitFuture, LocalBackend};
use super::scope::ScopeLoader;
use crate::engine::agent::AgentEvent;
use crate::engine::ledger::{self, LedgerUpdate};
use crate::engine::{Actor, Blob, Decision, Event, ItemNo, ItemState, Record};
use crate::error::{Error, StoreError};
use crate::expr::{Scope, StageId};
use crate::store::{Append, CommitResult, Item, LedgerKey};
use crate::task::Task;
use crate::time::Timestamp;
use crate::value::Value;

pub struct ItemJournal {
    pub backend: Arc<dyn Backend>,
    pub number: ItemNo,
    pub item: Item,
    pub state: ItemState,
    /// Empty until [`Self::recall_scope`].
    pub scope: Scope,
    records: Vec<Record>,
    pub blobs: Vec<Blob>,
    pub ledger: Vec<(LedgerKey, LedgerUpdate)>,
    /// While a tool's write is worked on, `state` and `scope` are the call's, and the item's are here.
    caller: Option<CallingItem>,
}

struct CallingItem {
    stage: StageId,
    tool: Arc<Task>,
    state: ItemState,
    scope: Scope,
}

/// A sheet's states at one moment.
pub struct Savepoint(ItemState, Option<ItemState>);

impl ItemJournal {
    pub fn load(backend: Arc<LocalBackend>, number: ItemNo) -> Result<Self, StoreError> {
        let (item, state) = backend.load(number)?;
        Ok(Self::new(backend, number, item, state))
    }

    pub fn new(backend: Arc<dyn Backend>, number: ItemNo, item: Item, state: ItemState) -> Self {
        let (scope, records, blobs, ledger) = Default::default();
        Self { backend, number, item, state, scope, records, blobs, ledger, caller: None }
    }

    pub fn loader(&self) -> ScopeLoader<'_> {
        ScopeLoader { saved: &*self.backend, unsaved: &self.blobs }
    }

    pub fn load_scope(&mut self) -> Result<(), StoreError> {
        let (task, header) = (self.backend.task(), self.backend.header());
        self.scope = self.loader().scope(task, header, &self.item, &self.state)?;
        Ok(())
    }

    /// Gives the scope the result of the stage that has just ended, from its evidence.
    pub fn load_stage(&mut self, stage: StageId) -> Result<(), StoreError> {
        if let Some(result) = self.state.stages.get(stage) {
            self.scope.stages[stage] = self.loader().stage(&self.task().stages[stage], result)?;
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
        let backend = &self.backend;
        let updates =
            apply_event(backend.task(), backend.name(), &self.item.key, state, &record.event)?;
        self.ledger.extend(updates);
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
        self.caller.as_ref().map_or(self.backend.task(), |caller| &caller.tool)
    }

    /// From here, records are those of the tool call that the item's agent has begun.
    pub fn enter_call(&mut self) -> Result<(), Error> {
        let call = self
            .state
            .tool_call()
            .and_then(|call| Some((call, self.backend.task().tool(call.stage, &call.tool)?)));
        let (call, tool) = call.ok_or_else(|| Error::failed("no tool has been called"))?;
        let (stage, tool, state) = (call.stage, tool.task.clone(), call.state.clone());
        let scope = self.loader().call_scope(&tool, call, &self.scope)?;
        let (state, scope) =
            (std::mem::replace(&mut self.state, state), std::mem::replace(&mut self.scope, scope));
        self.caller = Some(CallingItem { stage, tool, state, scope });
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

    pub fn savepoint(&self) -> Savepoint {
        Savepoint(self.state.clone(), self.caller.as_ref().map(|caller| caller.state.clone()))
    }

    /// Forgets what was recorded since, which the store has refused.
    pub fn rollback(&mut self, Savepoint(state, callers): Savepoint) {
        self.state = state;
        if let Some((caller, state)) = self.caller.as_mut().zip(callers) {
            caller.state = state;
        }
    }

    /// Returns once all that was recorded is on disk.
    pub async fn commit(&mut self) -> Result<CommitResult, StoreError> {
        match self.submit()? {
            Some(receipt) => receipt.await,
            None => Ok(CommitResult::Committed),
        }
    }

    pub fn submit(&mut self) -> Result<Option<CommitFuture>, StoreError> {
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
        (!records.is_empty()).then(|| self.backend.clone().append(append)).transpose()
    }
}

/// Applies an event to an item's state, and gives the ledger updates to commit with it.
pub fn apply_event(
    task: &Task,
    run: &str,
    item: &str,
    state: &mut ItemState,
    event: &Event,
) -> Result<Vec<(LedgerKey, LedgerUpdate)>, Error> {
    let updates = ledger::apply(task, run, state, event)?.into_iter();
    Ok(updates.map(|(task, stage, update)| (LedgerKey::new(task, stage, item), update)).collect())
}
