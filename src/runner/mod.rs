//! One run: starting or resuming it, reading its inputs, scheduling its items, and its end.

mod alerts;
mod compared;
mod dry_run;
mod execution;
mod identity;
mod inputs;
mod last_store;
mod listing;
mod on_end;
mod options;
mod remote;
mod setup;
mod step_log;
mod undo;

use std::collections::HashMap;
use std::sync::Arc;

pub use self::inputs::InputPreview;
pub use self::last_store::LastStore;
pub use self::options::{Options, Outcome, Stopper};
pub use self::remote::NO_TEMPORAL;
use crate::actions::{self, Action};
use crate::engine::{ItemNo, Lane, Reason};
use crate::error::{Error, StoreError};
use crate::executor::{BudgetTracker, DryRun, Observer, Progress, Reviewer, RunContext};
use crate::report::Filter;
use crate::review::{self, Choice, Selection};
use crate::secrets::Secrets;
use crate::store::{Cluster, RunHeader, RunId, RunLock, Store};
use crate::task::Task;
use crate::time::Timestamp;

/// Items that have no result yet, each with its lane.
type PendingItems = [(ItemNo, Lane)];

/// Starts and resumes runs. Its methods need a multi-threaded tokio runtime with all drivers on.
pub struct Runner {
    store: Store,
    options: Options,
    actions: HashMap<String, Arc<dyn Action>>,
    observer: Observer,
    stopper: Stopper,
    dry_run: Option<Arc<DryRun>>,
}

/// A run that this process alone may work on.
pub struct LockedRun {
    header: RunHeader,
    task: Arc<Task>,
    /// The secrets that were read to check that it can run, kept until its context is built.
    secrets: Option<Secrets>,
    _lock: RunLock,
}

impl Runner {
    /// A runner that keeps its runs in `store`.
    pub fn new(store: Store, options: Options) -> Self {
        Self {
            store,
            options,
            actions: HashMap::new(),
            observer: Arc::new(|_| {}),
            stopper: Stopper::default(),
            dry_run: None,
        }
    }

    /// Adds an action that stages can name with `custom.name`.
    #[must_use]
    pub fn with_action(mut self, name: &str, action: impl Action) -> Self {
        self.actions.insert(name.to_owned(), Arc::new(action));
        self
    }

    /// Calls `observer` as the run goes. It is told of a result only when that is durable.
    #[must_use]
    pub fn with_progress(self, observer: impl Fn(Progress<'_>) + Send + Sync + 'static) -> Self {
        Self { observer: Arc::new(observer), ..self }
    }

    /// A handle that stops this runner from elsewhere.
    pub fn stopper(&self) -> Stopper {
        self.stopper.clone()
    }

    /// Starts a run, or resumes the one that [`Options::run_id`] names if it exists.
    pub async fn run(&self, task: Task) -> Result<Outcome, Error> {
        let (id, lock) = match &self.options.run_id {
            Some(id) => (id.clone(), self.store.lock_run(id.as_str())?),
            None => self.fresh_id(&task)?,
        };
        let existing = self.store.snapshot()?.run(id.as_str())?;
        let run = match existing {
            Some(header) => {
                let mut run = self.load_locked(header, lock)?;
                self.ensure_unedited(&run, &task)?;
                if self.options.add_rows {
                    run.header =
                        inputs::add_rows(&self.store, &run.task, run.header, &self.options)?;
                }
                run
            }
            None => {
                let Options { budget, cluster, .. } = &self.options;
                let secrets = self.ensure_runnable(&task, budget, cluster.as_ref())?;
                self.ensure_writes_stay_known(&task)?;
                self.check_cluster(&task).await?;
                self.warn_if_unfinished(&task)?;
                let header =
                    inputs::begin(&self.store, self.earlier_results(), &task, id, &self.options)?;
                LockedRun { header, task: Arc::new(task), secrets, _lock: lock }
            }
        };
        self.execute(run).await
    }

    /// Goes on with a run, by default the latest, from its stored task and inputs.
    pub async fn resume(&self) -> Result<Outcome, Error> {
        self.execute(self.lock_run()?).await
    }

    /// Reopens the items that need a person for one of `reasons`, or for any if none is given,
    /// and goes on with the run. A write with an unknown outcome and no read-back stays as it is.
    pub async fn retry(&self, reasons: &[Reason]) -> Result<Outcome, Error> {
        let run = self.lock_run()?;
        let (all, reviewer) = (Filter::default(), Reviewer::new(None, None));
        let (id, items) = (Some(&run.header.id), Selection::Waiting(reasons, &all));
        let retried =
            review::decide(&self.store, id, items, &Choice::Retry, Default::default(), &reviewer)?;
        let reopened = retried.items.len();
        tracing::info!("reopened {reopened} of the items that need a person");
        self.execute(run).await
    }

    /// Stores a new run, for a caller that needs its context before it is executed.
    pub(crate) fn prepare(&self, task: Task) -> Result<(LockedRun, RunContext), Error> {
        let secrets = self.ensure_runnable(&task, &self.options.budget, None)?;
        let (id, lock) = self.fresh_id(&task)?;
        let header = inputs::begin(&self.store, self.earlier_results(), &task, id, &self.options)?;
        let mut run = LockedRun { header, task: Arc::new(task), secrets, _lock: lock };
        let context = self.build_context(&mut run, &[], None)?;
        Ok((run, context))
    }

    /// A dry run has a store of its own, and takes its inputs from the real one.
    fn earlier_results(&self) -> &Store {
        self.dry_run.as_ref().and_then(|dry_run| dry_run.real.as_ref()).unwrap_or(&self.store)
    }

    fn lock_run(&self) -> Result<LockedRun, Error> {
        let header = self.store.find_run(self.options.run_id.as_ref())?;
        let lock = self.store.lock_run(header.id.as_str())?;
        self.load_locked(header, lock)
    }

    fn load_locked(&self, mut header: RunHeader, lock: RunLock) -> Result<LockedRun, Error> {
        let task =
            Task::from_definition(self.store.snapshot()?.manifest(header.number)?.definition)?;
        let budget = self.options.budget_after(&header.budget);
        let secrets = self.ensure_runnable(&task, &budget, self.cluster(&header)?.as_ref())?;
        if budget != header.budget {
            header.budget = budget;
            self.store.record_header(&header)?;
        }
        Ok(LockedRun { header, task: Arc::new(task), secrets, _lock: lock })
    }

    fn fresh_id(&self, task: &Task) -> Result<(RunId, RunLock), Error> {
        let (now, mut tries) = (Timestamp::now(), 0);
        loop {
            tries += 1;
            let id = RunId::fresh(&task.name, now, tries);
            match self.store.lock_run(id.as_str()) {
                Ok(lock) if self.store.snapshot()?.run(id.as_str())?.is_none() => {
                    return Ok((id, lock));
                }
                Ok(_) | Err(StoreError::Locked(_)) => {}
                Err(error) => return Err(error.into()),
            }
        }
    }

    /// Gives the task's secrets, unless it is to run on a cluster.
    fn ensure_runnable(
        &self,
        task: &Task,
        budget: &[String],
        cluster: Option<&Cluster>,
    ) -> Result<Option<Secrets>, Error> {
        self.options.webhook()?;
        alerts::webhook(task)?;
        if cluster.is_some() {
            return self.ensure_fit_for_cluster(task, budget).map(|()| None);
        }
        BudgetTracker::new(task, budget, Default::default())?;
        let secrets = Secrets::load(task)?;
        let webdriver = self.options.webdriver()?;
        actions::ensure_usable(task, webdriver.as_ref(), self.options.allow_unenforced)?;
        inputs::ensure_actions_exist(task, |name| self.actions.contains_key(name))?;
        Ok(Some(secrets))
    }

    fn ensure_unedited(&self, run: &LockedRun, given: &Task) -> Result<(), Error> {
        let (id, changes) = (&run.header.id, run.task.changes_in(given));
        if !changes.is_empty() {
            return Err(Error::Usage(format!(
                "the task has changed since the run {id} began:\n  {}\n\
                 To go on with the task as it was: counterfoil resume --run-id {id}\n\
                 To use the new task, start a new run: leave out --run-id, or give another.",
                changes.join("\n  ")
            )));
        }
        let stored = self.store.snapshot()?.manifest(run.header.number)?.input_file;
        let has_changed =
            inputs::fingerprint(given, &self.options).is_some_and(|now| Some(now) != stored);
        if has_changed && !self.options.add_rows {
            tracing::warn!(
                "the input has changed since {id} began; the run goes on with the items that it began with, unless you give --add-rows"
            );
        }
        Ok(())
    }

    fn warn_if_unfinished(&self, task: &Task) -> Result<(), Error> {
        let snapshot = self.store.snapshot()?;
        for run in snapshot.runs()?.iter().rev().filter(|run| run.task == task.name) {
            let left = u64::from(run.total) - snapshot.tally(run.number)?.finished();
            if left > 0 {
                let id = &run.id;
                tracing::warn!(
                    "starting afresh, though the run {id} is unfinished with {left} left: counterfoil resume --run-id {id}"
                );
                break;
            }
        }
        Ok(())
    }
}
