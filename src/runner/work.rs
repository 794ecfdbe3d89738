//! One item, taken as far as it can go: ask the engine, do what it says, record what happened.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::Progress;
use super::agent::Seat;
use super::shared::Shared;
use super::sheet::Sheet;
use crate::Error;
use crate::actions::Session;
use crate::actions::read::Excuses;
use crate::engine::{self, Decision, Escalation, Event, Moment, Next, Reason, Status};
use crate::expr::SecretLookup;
use crate::net::Setback;
use crate::pace::{Leg, Slot, Stopping, Wish};
use crate::spec::{Stage, Task};
use crate::store::ItemNo;
use crate::time::Timestamp;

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

impl From<Setback> for Halt {
    fn from(setback: Setback) -> Self {
        match setback {
            Setback::Postponed => Self::Postponed,
            Setback::Broken(cause) => Error::Failed(cause).into(),
            Setback::Fault(fault, _) => Error::Failed(fault.detail).into(),
        }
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
    pub sheet: Sheet,
    pub session: Session,
    pub slot: Slot,
    pub excuses: Excuses,
    /// When the last write ended, or this process took it up.
    pub in_doubt_since: Instant,
    /// The ledger's version just before the record was last read.
    pub ledger_seen: Option<u64>,
    /// The shared workspaces that it has to itself.
    pub seats: Vec<Seat>,
}

impl Work {
    pub fn load(shared: Arc<Shared>, number: ItemNo, slot: Slot) -> Result<Self, Error> {
        let sheet = Sheet::load(shared.book()?.clone(), number)?;
        Self::new(shared, sheet, slot)
    }

    pub fn new(shared: Arc<Shared>, mut sheet: Sheet, slot: Slot) -> Result<Self, Error> {
        sheet.recall_scope()?;
        let holder = Arc::downgrade(&shared);
        let lookup = SecretLookup::new(move |name| holder.upgrade()?.world.secrets.value_of(name));
        sheet.scope.secret_lookup = Some(lookup);
        if let Some(escalation) = doubtful_row(&sheet) {
            sheet.record(Decision::Escalate(escalation))?;
        }
        let (task, (session, excuses)) = (shared.world.task.clone(), Default::default());
        Ok(Self {
            shared,
            task,
            sheet,
            session,
            slot,
            excuses,
            in_doubt_since: Instant::now(),
            ledger_seen: None,
            seats: Vec::new(),
        })
    }

    pub async fn run(
        shared: Arc<Shared>,
        number: ItemNo,
        slot: Slot,
        company: Company,
    ) -> Result<(), Error> {
        let mut work = Self::load(shared, number, slot)?;
        match work.begin(company).await {
            Ok(()) | Err(Halt::Postponed) => work.finish().await,
            Err(Halt::Failed(error)) => Err(error),
        }
    }

    async fn begin(&mut self, company: Company) -> Result<(), Halt> {
        if self.sheet.state.status != Status::Pending {
            return Ok(());
        } else if company == Company::Alone {
            self.sheet.record(engine::start_alone(&self.task, &self.sheet.state))?;
            self.sheet.save().await?;
        }
        self.return_to_workspaces().await?;
        self.advance().await?;
        Ok(self.clear_worktrees().await?)
    }

    pub async fn advance(&mut self) -> Result<(), Halt> {
        let task = self.task.clone();
        for decision in engine::take_up(&self.sheet.state) {
            self.sheet.record(decision)?;
        }
        loop {
            let sheet = &mut self.sheet;
            if !sheet.state.has_page() && !sheet.is_in_call() {
                self.session.close_page();
            }
            match engine::next(
                &task,
                &sheet.state,
                Moment { now: Timestamp::now(), chance: fastrand::f64() },
            ) {
                Next::LookUpPrevious => self.look_up_previous()?,
                Next::Enter(stage) => sheet.record(engine::enter(&task, stage, &sheet.scope))?,
                Next::Act(stage) => self.act(stage).await?,
                Next::Look(stage, pause) => self.look(stage, pause).await?,
                Next::Replay(stage) => self.replay(stage).await?,
                Next::Examine => {
                    sheet.record(engine::examine(&task, &sheet.state, &sheet.scope))?
                }
                Next::Conclude => {
                    let (event, blob) = engine::conclude(&task, &sheet.state, &sheet.scope);
                    sheet.blobs.extend(blob);
                    sheet.record(event)?;
                }
                Next::Seal { stage, verified } => self.seal(stage, verified).await?,
                Next::Decide(decision) => self.decide(decision)?,
                Next::Wait(time) => self.pause(time).await?,
                Next::Finished => return Ok(()),
            }
        }
    }

    fn decide(&mut self, decision: Decision) -> Result<(), Error> {
        self.sheet.record(decision)?;
        if self.sheet.state.has_failed_write() && !self.sheet.is_in_call() {
            self.shared.write_failed();
        }
        Ok(())
    }

    /// Under `stop_after`, an item whose write is unproved keeps its place, or thousands more
    /// could be written while it waits to fail.
    pub async fn pause(&mut self, time: Duration) -> Result<(), Halt> {
        self.sheet.save().await?;
        if self.slot.escort.is_some() {
            let leg = self.next_leg();
            return Ok(self.slot.ask(|| Wish::Pause(time, leg)).await?);
        }
        let sleep = tokio::time::sleep(time);
        let keeps_place = self.task.escalation.stop_after.is_some() && self.sheet.state.marks.wrote;
        Ok(if keeps_place {
            self.slot.hold(sleep).await
        } else {
            self.slot.stand_aside(sleep).await
        }?)
    }

    /// In a cluster, puts what was done on record, and waits for leave to do the stage's action.
    pub async fn begin_leg(&mut self, leg: Leg, stage: &Stage) -> Result<(), Halt> {
        if self.slot.escort.is_some() {
            self.sheet.save().await?;
        }
        Ok(self.slot.ask(|| Wish::Begin { leg, uses_network: stage.action.uses_network() }).await?)
    }

    /// The kind of a read made now.
    pub fn next_leg(&self) -> Leg {
        if self.sheet.state.intent.is_some() { Leg::ReadBack } else { Leg::Read }
    }

    fn look_up_previous(&mut self) -> Result<(), Error> {
        let previous = self.sheet.keeper.previous(&self.sheet.item.key)?;
        let output = self.sheet.recall().previous(&self.task, previous.as_ref())?;
        self.sheet.scope.previous = Some(output);
        self.sheet.record(Event::Previous(previous))
    }

    async fn finish(mut self) -> Result<(), Error> {
        let receipt = self.sheet.submit()?;
        let Self { shared, sheet: Sheet { item, state, scope, .. }, slot, session, .. } = self;
        drop((scope, session));
        let ahead = shared.run_ahead.try_acquire();
        let _slot = Some(slot).filter(|_| ahead.is_err());
        if let Some(receipt) = receipt {
            receipt.await?;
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

/// A doubtful row goes to a person before anything else is recorded of it. After their retry it is
/// an ordinary row, unless it has no key by which its writes could be known.
fn doubtful_row(sheet: &Sheet) -> Option<Escalation> {
    let doubt = sheet.item.doubt.as_ref()?;
    let was_seen = sheet.state.seq > 0;
    if sheet.state.status != Status::Pending || (was_seen && doubt.has_key) {
        return None;
    }
    Some(Escalation::new(Reason::DoubtfulRow, None, &doubt.label, doubt.detail.clone()))
}
