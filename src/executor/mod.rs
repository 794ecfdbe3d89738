//! One item, taken as far as it can go: ask the engine, do what it says, record what happened.

mod agent;
mod approval;
mod backend;
mod dry_run;
mod file_owners;
mod files;
mod finish;
mod item_journal;
mod judge;
mod ledger;
mod llm;
mod once;
mod poll;
mod progress;
mod read_back;
mod recall;
mod reuse;
mod reviewer;
mod run_context;
mod scope;
mod settings;
mod stage;
mod undo;
mod write;

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

pub use self::agent::BudgetTracker;
use self::agent::WorkspaceGuard;
pub use self::backend::{Backend, LocalBackend, wrong_backend};
#[cfg(feature = "temporal")]
pub use self::backend::{CommitFuture, IntentOwner, missing_owner};
pub use self::dry_run::DryRun;
pub use self::files::first_changed;
pub use self::item_journal::{ItemJournal, apply_event};
pub use self::poll::Sleeper;
pub use self::progress::{Ending, Observer, Progress};
pub use self::reviewer::Reviewer;
#[cfg(feature = "temporal")]
pub use self::run_context::too_many_failures;
pub use self::run_context::{CANARY_FAILED, RunContext};
pub use self::scope::{ScopeLoader, as_previous};
pub use self::settings::{PROCESSORS, RunSettings, UndoneWrites, address};
pub use self::undo::{UndoOptions, UndoResult, undo_escalation};
use crate::actions::ItemSession;
use crate::actions::read::FreeRetries;
use crate::engine::{self, Decision, Escalation, ItemNo, Next, Reason, Status, Tick};
use crate::error::Error;
use crate::expr::SecretLookup;
use crate::net::AdmitError;
use crate::scheduler::{ActivityKind, PermitRequest, Slot, Stopping};
use crate::task::{Stage, Task};
use crate::time::Timestamp;

/// How an item is taken up.
pub enum Start {
    Together,
    /// With no other item, so that only it can be the cause of a crash.
    Alone,
    Woken(Box<Sleeper>),
}

/// Why work on an item ends before it has a result.
pub enum Interrupted {
    Postponed,
    Failed(Error),
}

impl From<Stopping> for Interrupted {
    fn from(_: Stopping) -> Self {
        Self::Postponed
    }
}

impl From<AdmitError> for Interrupted {
    fn from(error: AdmitError) -> Self {
        match error {
            AdmitError::Postponed => Self::Postponed,
            AdmitError::Broken(cause) => Error::Failed(cause).into(),
            AdmitError::Fault(fault, _) => Error::Failed(fault.detail).into(),
        }
    }
}

impl<E: Into<Error>> From<E> for Interrupted {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

/// Drives one item. Its methods are in the files beside this one, each for one kind of step.
pub struct ItemExecutor {
    pub run_context: Arc<RunContext>,
    pub task: Arc<Task>,
    pub journal: ItemJournal,
    pub session: ItemSession,
    pub slot: Slot,
    pub free_retries: FreeRetries,
    /// When the last write ended, or this process loaded the item.
    pub in_doubt_since: Instant,
    /// The ledger's version just before the record was last read.
    pub ledger_seen: Option<u64>,
    /// The shared workspaces that it has locked.
    pub workspace_guards: Vec<WorkspaceGuard>,
    /// Whether the files of its earlier stages have been tested since this process loaded it.
    pub files_are_checked: bool,
    /// When the tool loop's present conversation began, unless this is the first attempt.
    pub conversation_began: Option<Timestamp>,
    /// The name of the stage whose model makes the present call.
    calling_stage: String,
    /// How often the model has already made that call in this conversation.
    identical_calls: usize,
    /// When it is to be loaded again, if it has gone to sleep.
    pub wake_at: Option<Instant>,
}

impl ItemExecutor {
    pub fn load(run_context: Arc<RunContext>, number: ItemNo, slot: Slot) -> Result<Self, Error> {
        let backend = run_context.local_backend()?.clone();
        let loaded = backend.load(number)?;
        Self::new(run_context, ItemJournal::new(backend, number, loaded)?, slot)
    }

    pub fn new(run: Arc<RunContext>, mut journal: ItemJournal, slot: Slot) -> Result<Self, Error> {
        journal.load_scope()?;
        let weak = Arc::downgrade(&run);
        let lookup = SecretLookup::new(move |name| weak.upgrade()?.env.secrets.value_of(name));
        journal.scope.secret_lookup = Some(lookup);
        let mut executor = Self {
            task: run.env.task.clone(),
            run_context: run,
            journal,
            session: ItemSession::default(),
            slot,
            free_retries: FreeRetries::default(),
            in_doubt_since: Instant::now(),
            ledger_seen: None,
            workspace_guards: Vec::new(),
            files_are_checked: false,
            conversation_began: None,
            calling_stage: String::new(),
            identical_calls: 0,
            wake_at: None,
        };
        if let Some(escalation) = doubtful_row(&executor.journal) {
            executor.end_with(Decision::Escalate(escalation))?;
        }
        Ok(executor)
    }

    /// Gives what is left of the item if it has gone to sleep.
    pub async fn run(
        run_context: Arc<RunContext>,
        number: ItemNo,
        slot: Slot,
        start: Start,
    ) -> Result<Option<Box<Sleeper>>, Error> {
        // Boxed, so that an item which only waits for its last commit takes little memory.
        let work = Box::pin(async {
            let mut executor = Self::load(run_context.clone(), number, slot)?;
            match executor.begin(start).await {
                Ok(()) | Err(Interrupted::Postponed) => executor.finish(),
                Err(Interrupted::Failed(error)) => Err(error),
            }
        });
        let finished = work.await?;
        finished.report_when_durable(&run_context).await
    }

    async fn begin(&mut self, start: Start) -> Result<(), Interrupted> {
        match start {
            _ if self.journal.state.status != Status::Pending => return Ok(()),
            Start::Woken(sleeper) => {
                self.session = sleeper.session;
                self.files_are_checked = sleeper.files_are_checked;
            }
            Start::Alone => {
                self.journal.record(engine::start_alone(&self.task, &self.journal.state))?;
                self.journal.commit().await?;
                self.recover()?;
            }
            Start::Together => self.recover()?,
        }
        self.return_to_workspaces().await?;
        self.advance().await?;
        Ok(self.clear_worktrees().await?)
    }

    /// Records what is lost when an item comes to a process that did not begin it.
    pub fn recover(&mut self) -> Result<(), Error> {
        let decisions = engine::on_recovery(&self.journal.state);
        decisions.into_iter().try_for_each(|decision| self.journal.record(decision))
    }

    pub async fn advance(&mut self) -> Result<(), Interrupted> {
        let task = self.task.clone();
        self.look_up_lessons()?;
        loop {
            self.apply_replacements().await?;
            let journal = &mut self.journal;
            if !journal.state.has_page() && !journal.is_in_call() {
                self.session.close_page();
            }
            let tick = Tick { now: Timestamp::now(), chance: fastrand::f64() };
            let ItemJournal { state, scope, .. } = &*journal;
            match engine::next(&task, state, tick) {
                Next::LookUpPrevious => self.look_up_previous()?,
                Next::Enter(stage) => self.enter(stage)?,
                Next::Act(stage) => self.act(stage).await?,
                Next::Reuse(stage) => self.reuse_kept(stage).await?,
                Next::ReadBack(stage, pause) => self.read_back(stage, pause).await?,
                Next::Replay(stage) => self.replay(stage).await?,
                Next::Check => journal.record(engine::check_stage(&task, state, scope))?,
                Next::Conclude => {
                    let (event, blob) = engine::conclude(&task, state, scope);
                    journal.blobs.extend(blob);
                    journal.record(event)?;
                }
                Next::Seal { stage, verified } => self.seal(stage, verified).await?,
                Next::Decide(decision) => self.decide(decision)?,
                Next::Wait(time) => self.pause(time).await?,
                Next::Finished => return Ok(()),
            }
        }
    }

    fn decide(&mut self, decision: Decision) -> Result<(), Error> {
        let is_last = matches!(
            decision,
            Decision::Verify
                | Decision::AcceptVouched
                | Decision::AcceptUnproven
                | Decision::Escalate(_)
        );
        if is_last && !self.journal.is_in_call() {
            self.end_with(decision)?;
        } else {
            self.journal.record(decision)?;
        }
        if self.journal.state.has_failed_write() && !self.journal.is_in_call() {
            self.run_context.write_failed();
        }
        Ok(())
    }

    /// Under `stop_after`, an item whose write is unproved keeps its slot, or thousands more
    /// could be written while it waits to fail.
    fn keeps_its_slot(&self) -> bool {
        self.task.escalation.stop_after.is_some() && self.journal.state.flags.wrote
    }

    pub async fn pause(&mut self, time: Duration) -> Result<(), Interrupted> {
        self.journal.commit().await?;
        if self.slot.permit_source.is_some() {
            let kind = self.next_read_kind();
            return Ok(self.slot.request_permit(|| PermitRequest::Pause(time, kind)).await?);
        }
        let sleep = tokio::time::sleep(time);
        if self.keeps_its_slot() {
            return Ok(self.slot.hold(sleep).await?);
        }
        Ok(self.slot.release_while(sleep).await?)
    }

    /// On a cluster, commits what was done, and waits for a permit for the stage's action.
    pub async fn begin_activity(
        &mut self,
        kind: ActivityKind,
        stage: &Stage,
    ) -> Result<(), Interrupted> {
        if self.slot.permit_source.is_some() {
            self.journal.commit().await?;
        }
        let request = || PermitRequest::Begin { kind, uses_network: stage.action.uses_network() };
        Ok(self.slot.request_permit(request).await?)
    }

    /// The kind of a read made now.
    pub fn next_read_kind(&self) -> ActivityKind {
        let has_intent = self.journal.state.intent.is_some();
        if has_intent { ActivityKind::ReadBack } else { ActivityKind::Read }
    }
}

/// A doubtful row goes to a person before anything else is recorded of it. After their retry it is
/// an ordinary row, unless it has no key by which its writes could be known.
fn doubtful_row(journal: &ItemJournal) -> Option<Escalation> {
    let doubt = journal.item.doubt.as_ref()?;
    let was_seen = journal.state.seq > 0;
    if journal.state.status != Status::Pending || (was_seen && doubt.has_key) {
        return None;
    }
    Some(Escalation::new(Reason::DoubtfulRow, None, &doubt.label, doubt.detail.clone()))
}
