//! One item's state, with the records and evidence that are not yet on disk.

use std::mem;
use std::path::PathBuf;
use std::sync::Arc;

use super::backend::{Backend, CommitFuture};
use super::scope::ScopeLoader;
use crate::engine::agent::AgentEvent;
use crate::engine::ledger::{self, LedgerUpdate};
use crate::engine::{
    Blob, Decision, Event, EvidenceRef, EvidenceTimes, ItemMemory, ItemNo, ItemState, Record,
};
use crate::error::{Error, StoreError};
use crate::expr::{Scope, StageId};
use crate::store::{Append, CommitResult, Item, LedgerKey, Urgency};
use crate::task::Task;
use crate::time::Timestamp;
use crate::value::Value;

/// About as many as a task of five stages makes.
const USUAL_RECORDS: usize = 24;

/// Applies each event to the state at once, and keeps its record until the next commit.
pub struct ItemJournal {
    pub backend: Arc<dyn Backend>,
    pub number: ItemNo,
    pub item: Item,
    pub state: ItemState,
    /// What the task remembered of the item when this process loaded it.
    pub memory: ItemMemory,
    pub times: EvidenceTimes,
    /// Empty until [`Self::load_scope`].
    pub scope: Scope,
    records: Vec<Record>,
    pub blobs: Vec<Blob>,
    pub ledger: Vec<(LedgerKey, LedgerUpdate)>,
    /// While a tool's write is worked on, `state` and `scope` are the call's, and the item's are here.
    caller: Option<CallingItem>,
}

/// The item's own state and scope, put aside during a tool's write.
struct CallingItem {
    stage: StageId,
    tool: Arc<Task>,
    state: ItemState,
    scope: Scope,
}

/// The states to go back to if a commit is refused.
pub struct Savepoint(ItemState, Option<ItemState>);

impl ItemJournal {
    pub fn new(
        backend: Arc<dyn Backend>,
        number: ItemNo,
        (item, state, memory): (Item, ItemState, ItemMemory),
    ) -> Result<Self, StoreError> {
        let journal = if state.seq > 0 { backend.journal(number)? } else { Vec::new() };
        Ok(Self {
            backend,
            number,
            item,
            state,
            memory,
            times: EvidenceTimes::of(&journal),
            scope: Scope::default(),
            records: Vec::with_capacity(USUAL_RECORDS),
            blobs: Vec::new(),
            ledger: Vec::new(),
            caller: None,
        })
    }

    pub fn loader(&self) -> ScopeLoader<'_> {
        ScopeLoader { saved: &*self.backend, unsaved: &self.blobs }
    }

    pub fn load_scope(&mut self) -> Result<(), StoreError> {
        let Self { backend, item, state, .. } = &*self;
        let scope = self.loader().scope(backend.task(), backend.header(), item, state)?;
        self.scope = Scope { secret_lookup: self.scope.secret_lookup.take(), ..scope };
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
        self.push(Record { at: Timestamp::now(), by: event.usual_actor(), event, why: None })
    }

    /// Queues evidence for the next commit, and gives its reference.
    pub fn add_blob(&mut self, blob: Blob) -> EvidenceRef {
        let piece = blob.piece.clone();
        self.blobs.push(blob);
        piece
    }

    /// Applies a record and queues it, and keeps the scope and the ledger in step with the state.
    pub(super) fn push(&mut self, mut record: Record) -> Result<(), Error> {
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
        if falls_back && let Some(result) = self.scope.stages.last_mut() {
            *result = Value::Null;
        }
        self.times.note(&record);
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
        let no_call = || Error::failed("no tool has been called");
        let call = self.state.tool_call().ok_or_else(no_call)?;
        let tool = self.backend.task().tool(call.stage, &call.tool).ok_or_else(no_call)?;
        let call_scope = self.loader().call_scope(&tool.task, call, &self.scope)?;
        let call_state = call.state.clone();
        self.caller = Some(CallingItem {
            stage: call.stage,
            tool: tool.task.clone(),
            state: mem::replace(&mut self.state, call_state),
            scope: mem::replace(&mut self.scope, call_scope),
        });
        Ok(())
    }

    /// Gives the call's state.
    pub fn leave_call(&mut self) -> ItemState {
        let Some(caller) = self.caller.take() else { return ItemState::default() };
        self.scope = caller.scope;
        mem::replace(&mut self.state, caller.state)
    }

    /// The workspace of the agent whose tool call this is, if it is one.
    pub fn callers_workspace(&self) -> Option<PathBuf> {
        let caller = self.caller.as_ref()?;
        Some(caller.state.workspace(caller.stage)?.folder.clone())
    }

    /// What distinguishes the present tool call from the item's others.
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
        match self.submit(Urgency::Now)? {
            Some(commit) => commit.await,
            None => Ok(CommitResult::Committed),
        }
    }

    pub fn submit(&mut self, urgency: Urgency) -> Result<Option<CommitFuture>, StoreError> {
        let records = mem::take(&mut self.records);
        let blobs = mem::take(&mut self.blobs);
        let append = Append {
            item: self.number,
            key: &self.item.key,
            lane: self.item.lane,
            records: &records,
            state: self.caller.as_ref().map_or(&self.state, |caller| &caller.state),
            blobs: &blobs,
            ledger: mem::take(&mut self.ledger),
        };
        (!records.is_empty()).then(|| self.backend.clone().append(urgency, append)).transpose()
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
    let dated = updates.map(|(task, stage, mut update)| {
        if let LedgerUpdate::Close(Some(done)) = &mut update {
            // The same time as the item's own, so that `undo` can tell its write from a later one.
            done.at =
                Some(if let Event::ReadBack(read) = event { read.at } else { Timestamp::now() });
        }
        (LedgerKey::new(task, stage, item), update)
    });
    Ok(dated.collect())
}
