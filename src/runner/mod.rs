//! One run: starting or resuming it, reading its inputs, scheduling its items, and its end.

mod alerts;
mod compared;
mod continuation;
mod deadline;
mod delivery;
mod dry_run;
mod execution;
mod finally;
mod follow_ups;
mod identity;
mod inputs;
mod items;
mod last_store;
mod listing;
#[cfg(feature = "temporal")]
mod on_cluster;
mod on_end;
mod options;
mod outdated_rows;
mod parent;
mod parts;
mod remote;
mod retry;
mod setup;
mod shared_undo;
mod shared_writes;
mod step_log;
mod undo;

use std::collections::HashMap;
use std::sync::Arc;

pub use self::delivery::Delivery;
use self::follow_ups::finish_follow_ups;
pub use self::follow_ups::up_to_date;
pub use self::inputs::InputPreview;
pub use self::last_store::LastStore;
pub use self::options::{Options, Outcome, Stopper};
pub use self::remote::NO_TEMPORAL;
use crate::actions::{self, Action};
use crate::engine::{ItemNo, Lane};
use crate::error::{Error, StoreError};
use crate::executor::{BudgetTracker, DryRun, Observer, Progress, RunContext};
use crate::secrets::Secrets;
use crate::store::{Cluster, Links, RunHeader, RunId, RunLock, Store};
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
        finish_follow_ups(&self.store)?;
        let (id, lock) = match &self.options.run_id {
            Some(id) => (id.clone(), self.store.lock_run(id.as_str())?),
            None => self.fresh_id(&task)?,
        };
        let existing = self.store.snapshot()?.run(id.as_str())?;
        let run = match existing {
            Some(RunHeader { links: Links { part_of: Some(whole), .. }, .. }) => {
                return Err(Error::Usage(format!(
                    "the run {id} is a part of {whole}; name that one"
                )));
            }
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
                let (task, earlier) = match &self.options.from {
                    Some(from) => {
                        self.continue_from(from, task).map(|(task, run)| (task, Some(run)))?
                    }
                    None => self.warn_if_unfinished(&task).map(|()| (task, None))?,
                };
                #[cfg(feature = "temporal")]
                if let Some(earlier) = &earlier {
                    self.ensure_is_latest_on_cluster(earlier, &task).await?;
                }
                self.start(task, id, lock, continuation::links_after(earlier.as_ref())).await?
            }
        };
        self.execute(run).await
    }

    /// Goes on with a run, by default the latest, from its stored task and inputs.
    pub async fn resume(&self) -> Result<Outcome, Error> {
        self.execute(self.lock_whole_run()?).await
    }

    /// Stores a new run with these links and this salt, unless it or one of its parts could not work.
    async fn start(
        &self,
        task: Task,
        id: RunId,
        lock: RunLock,
        links: (Links, u64),
    ) -> Result<LockedRun, Error> {
        let Options { budget, cluster, .. } = &self.options;
        let secrets = self.ensure_runnable(&task, budget, cluster.as_ref())?;
        self.ensure_writes_stay_known(&task)?;
        let placed = self.check_cluster(&task).await?;
        for part in task.parts(self.options.input.is_none())? {
            self.ensure_runnable(&part, budget, cluster.as_ref())?;
            self.ensure_writes_stay_known(&part)?;
            self.check_cluster(&part).await?;
        }
        let mut header = inputs::new_header(&task, id, links, &self.options);
        header.links.finally.take_if(|_| self.dry_run.is_some());
        let header =
            inputs::begin(&self.store, self.earlier_results(), &task, header, &self.options)?;
        if let Some(cluster) = placed {
            self.store.place(header.number, cluster)?;
        }
        Ok(LockedRun { header, task: Arc::new(task), secrets, _lock: lock })
    }

    /// Stores a new run, for a caller that needs its context before it is executed.
    pub(crate) fn prepare(&self, task: Task) -> Result<(LockedRun, RunContext), Error> {
        let secrets = self.ensure_runnable(&task, &self.options.budget, None)?;
        let (id, lock) = self.fresh_id(&task)?;
        let header = inputs::new_header(&task, id, continuation::links_after(None), &self.options);
        let header =
            inputs::begin(&self.store, self.earlier_results(), &task, header, &self.options)?;
        let mut run = LockedRun { header, task: Arc::new(task), secrets, _lock: lock };
        let context = self.build_context(&mut run, &[], None)?;
        Ok((run, context))
    }

    /// A dry run has a store of its own, and takes its inputs from the real one.
    fn earlier_results(&self) -> &Store {
        self.dry_run.as_ref().and_then(|dry_run| dry_run.real.as_ref()).unwrap_or(&self.store)
    }

    /// A part goes on only with the run that it belongs to, which knows whether it still may.
    fn lock_whole_run(&self) -> Result<LockedRun, Error> {
        let header = self.store.find_run(self.options.run_id.as_ref())?;
        let whole = self.store.snapshot()?.whole(header)?;
        self.lock_run(&whole.id)
    }

    fn lock_run(&self, id: &RunId) -> Result<LockedRun, Error> {
        finish_follow_ups(&self.store)?;
        let lock = self.store.lock_run(id.as_str())?;
        self.load_locked(self.store.find_run(Some(id))?, lock)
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
            let file = &given.definition.label;
            return Err(Error::Usage(format!(
                "the task has changed since the run {id} began:\n  {}\n\
                 To go on with the task as it was: counterfoil resume --run-id {id}\n\
                 To go on under the new task, keeping the work done: counterfoil run {file} --from {id}\n\
                 If only checks or outputs changed: counterfoil recheck --task {file} --run-id {id}\n\
                 To start afresh: leave out --run-id, or give another.",
                changes.join("\n  ")
            )));
        }
        inputs::ensure_same_input(&self.store.snapshot()?, &run.header, given, &self.options)
    }

    fn warn_if_unfinished(&self, task: &Task) -> Result<(), Error> {
        let snapshot = self.store.snapshot()?;
        let runs = snapshot.runs()?;
        let is_continued =
            |id: &RunId| runs.iter().any(|it| it.id != *id && it.is_or_continues(id.as_str()));
        for run in runs.iter().rev().filter(|run| run.task == task.name) {
            let left = u64::from(run.total) - snapshot.tally(run.number)?.finished();
            if left > 0 && !is_continued(&run.id) {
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
