//! One item, taken as far as it can go: ask the engine, do what it says, record what happened.

use std::sync::Arc;

use super::Progress;
use super::sitting::Shared;
use crate::Error;
use crate::actions::{self, Session};
use crate::engine::ledger::{Change, Done};
use crate::engine::{
    self, Blob, Decision, Event, Gathered, Held, ItemState, Moment, Next, Record, Status,
};
use crate::expr::{Scope, StageId};
use crate::pace::{Slot, Stopping};
use crate::spec::{Effect, Task};
use crate::store::{Append, Committed, Item, ItemNo, LedgerKey, Receipt, Snapshot, StoreError};
use crate::time::Timestamp;
use crate::value::Value;

#[derive(Clone, Copy, PartialEq)]
pub enum Company {
    Together,
    /// With no other item, so that a crash can only be its doing.
    Alone,
}

/// Why work on an item ends before it has a result.
pub enum Halt {
    Postponed,
    Failed(Error),
}

impl From<Stopping> for Halt {
    fn from(_: Stopping) -> Self {
        Self::Postponed
    }
}

impl<E: Into<Error>> From<E> for Halt {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

pub struct Work {
    pub shared: Arc<Shared>,
    pub task: Arc<Task>,
    number: ItemNo,
    pub item: Item,
    pub state: ItemState,
    pub scope: Scope,
    pub session: Session,
    pub slot: Slot,
    pub unsaved: Unsaved,
    /// How often a host's slowness or rate limit has been excused.
    pub excuses: u32,
}

#[derive(Default)]
pub struct Unsaved {
    records: Vec<Record>,
    pub blobs: Vec<Blob>,
    pub ledger: Vec<(LedgerKey, Change)>,
}

impl Work {
    pub async fn run(
        shared: Arc<Shared>,
        number: ItemNo,
        slot: Slot,
        company: Company,
    ) -> Result<(), Error> {
        let mut work = Self::load(shared, number, slot)?;
        match work.advance(company).await {
            Ok(()) | Err(Halt::Postponed) => work.finish().await,
            Err(Halt::Failed(error)) => Err(error),
        }
    }

    fn load(shared: Arc<Shared>, number: ItemNo, slot: Slot) -> Result<Self, Error> {
        let (snapshot, run, task) =
            (shared.store.snapshot()?, shared.header.number, shared.world.task.clone());
        let (item, state) = (snapshot.item(run, number)?, snapshot.state(run, number)?);
        let results = state.stages.iter().map(|result| {
            result
                .gathered
                .as_ref()
                .map_or(Ok(Value::Null), |gathered| recall(&snapshot, &task, gathered))
        });
        let scope = Scope {
            item: Some(item.cells.0.clone()),
            vars: task.vars.clone(),
            run: Some(shared.run.clone()),
            previous: Some(previous_value(&snapshot, &task, state.previous.as_ref())?),
            stages: results.collect::<Result<_, _>>()?,
        };
        let (session, unsaved) = Default::default();
        Ok(Self { shared, task, number, item, state, scope, session, slot, unsaved, excuses: 0 })
    }

    async fn advance(&mut self, company: Company) -> Result<(), Halt> {
        if company == Company::Alone {
            self.record(engine::start_alone(&self.task, &self.state))?;
            self.save().await?;
        }
        if self.state.status == Status::Pending && self.state.has_session() {
            self.record(Decision::SessionLost)?;
        }
        let task = self.task.clone();
        loop {
            if !self.state.has_page() {
                self.session.close_page();
            }
            match engine::next(
                &task,
                &self.state,
                Moment { now: Timestamp::now(), chance: fastrand::f64() },
            ) {
                Next::LookUpPrevious => self.look_up_previous()?,
                Next::Enter(stage) => self.record(engine::enter(&task, stage, &self.scope))?,
                Next::Act(stage) => self.act(stage).await?,
                Next::Replay(stage) => self.replay(stage).await?,
                Next::Examine => self.record(engine::examine(&task, &self.state, &self.scope))?,
                Next::Conclude => {
                    let (event, blob) = engine::conclude(&task, &self.state, &self.scope);
                    self.unsaved.blobs.extend(blob);
                    self.record(event)?;
                }
                Next::Decide(decision) => self.record(decision)?,
                Next::Wait(time) => {
                    self.save().await?;
                    self.slot.stand_aside(tokio::time::sleep(time)).await?;
                }
                Next::Finished => return Ok(()),
            }
        }
    }

    fn look_up_previous(&mut self) -> Result<(), Error> {
        let (snapshot, mut previous) = (self.shared.store.snapshot()?, None);
        for &run in &self.shared.earlier {
            let state =
                snapshot.find_item(run, &self.item.key)?.map(|item| snapshot.state(run, item));
            if let Some(state) = state.transpose()?.filter(|state| state.status == Status::Verified)
            {
                previous = state.output;
                break;
            }
        }
        self.scope.previous = Some(previous_value(&snapshot, &self.task, previous.as_ref())?);
        self.record(Event::Previous(previous))
    }

    /// Applies an event and queues it, and keeps the scope and the ledger in step with the state.
    pub fn record(&mut self, event: impl Into<Event>) -> Result<(), Error> {
        let (event, intent, claim) = (event.into(), self.state.intent.clone(), self.state.claim());
        self.state.apply(&self.task, &event)?;
        if let Some(intent) = intent {
            let change = match (&event, &self.state.intent) {
                (Event::Decision(Decision::Escalate(_) | Decision::FallBack { .. }), _) => {
                    Some(Change::Abandon)
                }
                (Event::Evidence(gathered), None)
                    if self.task.stages[intent.stage].effect == Some(Effect::Once) =>
                {
                    let (run, evidence) =
                        (self.shared.header.id.to_string(), gathered.pieces.clone());
                    Some(Change::Close(Some(Done {
                        run,
                        content: intent.content(),
                        success: claim == Some(true),
                        evidence,
                    })))
                }
                (_, None) => Some(Change::Close(None)),
                (_, Some(_)) => None,
            };
            let key = self.ledger_key(intent.stage);
            self.unsaved.ledger.extend(change.map(|change| (key, change)));
        }
        self.scope.stages.resize(self.state.stages.len(), Value::Null);
        if let (Event::Decision(Decision::FallBack { .. }), Some(result)) =
            (&event, self.scope.stages.last_mut())
        {
            *result = Value::Null;
        }
        self.unsaved.records.push(Record { at: Timestamp::now(), by: event.usual_actor(), event });
        Ok(())
    }

    pub fn ledger_key(&self, stage: StageId) -> LedgerKey {
        LedgerKey {
            task: self.task.name.clone(),
            stage: self.task.stages[stage].name.clone(),
            item: self.item.key.clone(),
        }
    }

    /// Returns once all that was recorded is on disk.
    pub async fn save(&mut self) -> Result<Committed, Error> {
        match self.submit()? {
            Some(receipt) => Ok(receipt.durable().await?),
            None => Ok(Committed::Yes),
        }
    }

    fn submit(&mut self) -> Result<Option<Receipt>, StoreError> {
        let Unsaved { records, blobs, ledger } = std::mem::take(&mut self.unsaved);
        let append = Append {
            item: self.number,
            lane: self.item.lane,
            records: &records,
            state: &self.state,
            blobs: &blobs,
            ledger,
        };
        (!records.is_empty()).then(|| self.shared.journal.append(append)).transpose()
    }

    async fn finish(mut self) -> Result<(), Error> {
        let receipt = self.submit()?;
        let Self { shared, item, state, slot, scope, session, .. } = self;
        drop((scope, session));
        let ahead = shared.run_ahead.try_acquire();
        let _slot = Some(slot).filter(|_| ahead.is_err());
        if let Some(receipt) = receipt {
            receipt.durable().await?;
        }
        if state.status != Status::Pending {
            (shared.observer)(Progress::Finished {
                key: &item.key,
                status: state.status,
                reason: state.reason(),
            });
        }
        Ok(())
    }
}

/// A stage's result, from what was saved of it.
pub fn recall(snapshot: &Snapshot, task: &Task, gathered: &Gathered) -> Result<Value, StoreError> {
    if let Some(values) = &gathered.values {
        return snapshot.held(values);
    }
    let blobs =
        gathered.pieces.iter().map(|piece| snapshot.blob(piece)).collect::<Result<Vec<_>, _>>()?;
    let result = actions::result(&task.stages[gathered.stage].action, &blobs);
    result.ok_or_else(|| {
        StoreError::Damaged("a stage's evidence does not give its result".to_owned())
    })
}

/// An output that the task has gained since then is null.
fn previous_value(
    snapshot: &Snapshot,
    task: &Task,
    previous: Option<&Held>,
) -> Result<Value, StoreError> {
    let Some(old) = previous.map(|held| snapshot.held(held)).transpose()? else {
        return Ok(Value::Null);
    };
    let outputs = task.done_when.output.iter();
    Ok(Value::map(
        outputs.map(|(name, _)| (name.as_str(), old.get(name).cloned().unwrap_or_default())),
    ))
}
