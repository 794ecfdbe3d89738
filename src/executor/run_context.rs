//! What all of a run's items share in one process.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use tokio::sync::Semaphore;

use super::agent::{BudgetTracker, WorkspaceLocks};
use super::backend::LocalBackend;
use super::dry_run::DryRun;
use super::file_owners::FileOwners;
use super::progress::Observer;
use super::settings::{PROCESSORS, RunSettings, UndoneWrites};
use crate::actions::{ActionEnv, Browsers, HaltSignal, Logins, learn_credentials};
use crate::engine::{ItemNo, Usage};
use crate::error::Error;
use crate::process::Watchdog;
use crate::secrets::Secrets;
use crate::store::RunHeader;
use crate::task::{HostAccess, Task};
use crate::time::Timestamp;

/// The services, limits and counters that the items of one execution share.
pub struct RunContext {
    pub header: RunHeader,
    /// When the run started, or the one that it is a part of.
    pub started: Timestamp,
    /// `None` on a cluster's worker.
    pub local_backend: Option<Arc<LocalBackend>>,
    pub env: ActionEnv,
    pub observer: Observer,
    /// How many items work at once.
    pub concurrency: usize,
    /// Permits to begin another item while a finished one is still on its way to disk.
    pub run_ahead: Arc<Semaphore>,
    pub processors: Semaphore,
    pub dry_run: Option<Arc<DryRun>>,
    pub repeat_once: bool,
    pub outdated: BTreeSet<ItemNo>,
    pub passed_on: BTreeSet<ItemNo>,
    pub undone: UndoneWrites,
    pub failed_writes: AtomicU32,
    pub budget_tracker: BudgetTracker,
    pub workspace_locks: WorkspaceLocks,
    pub file_owners: FileOwners,
    pub host_access: HostAccess,
}

impl RunContext {
    /// With no store, observer or custom action.
    pub fn new(
        header: RunHeader,
        task: &Arc<Task>,
        settings: &RunSettings,
        mut secrets: Secrets,
        halt_signal: HaltSignal,
    ) -> Result<Self, Error> {
        learn_credentials(task, &mut secrets);
        secrets.salt = header.salt;
        let concurrency = settings.fitting_concurrency(task);
        let listed_by = settings.listed_by.iter();
        let env = ActionEnv {
            task: task.clone(),
            network: settings.network(task, concurrency),
            watchdog: Arc::new(Watchdog::default()),
            browsers: Browsers::new(task, settings.webdriver()?, *PROCESSORS),
            custom: HashMap::new(),
            halt_signal,
            logins: Logins::new(task),
            listed_by: listed_by.filter_map(|host| format!("http://{host}").parse().ok()).collect(),
            secrets,
        };
        Ok(Self {
            started: settings.whole_started.unwrap_or(header.started),
            header,
            local_backend: None,
            env,
            observer: Arc::new(|_| {}),
            concurrency,
            run_ahead: Arc::new(Semaphore::new(concurrency - 1)),
            processors: Semaphore::new(*PROCESSORS),
            dry_run: None,
            repeat_once: settings.repeat_once,
            outdated: settings.outdated.clone(),
            passed_on: settings.passed_on.clone(),
            undone: settings.undone.clone(),
            failed_writes: AtomicU32::new(0),
            budget_tracker: BudgetTracker::new(task, &[], Usage::default())?,
            workspace_locks: WorkspaceLocks::default(),
            file_owners: FileOwners::default(),
            host_access: HostAccess::of(task),
        })
    }

    pub fn local_backend(&self) -> Result<&Arc<LocalBackend>, Error> {
        self.local_backend.as_ref().ok_or_else(|| Error::failed("a worker has no store of its own"))
    }

    /// Whether an item's row was outdated when the run began, or became so during a write.
    pub fn is_outdated(&self, item: ItemNo) -> Result<bool, Error> {
        if self.outdated.contains(&item) {
            return Ok(true);
        }
        match (&self.local_backend, &self.header.links.parent) {
            (Some(local), Some(parent)) => {
                Ok(local.store.snapshot()?.has_lost_row(&parent.run, item)?)
            }
            _ => Ok(false),
        }
    }

    pub fn write_failed(&self) {
        let failed = self.failed_writes.fetch_add(1, Ordering::Relaxed) + 1;
        if self.env.task.escalation.stop_after.is_some_and(|max| failed >= max) {
            self.env.halt_signal.halt(too_many_failures(failed));
        }
    }
}

pub fn too_many_failures(failed: u32) -> String {
    format!("the number of failed writes reached {failed}, the task's `stop_after`")
}

pub const CANARY_FAILED: &str =
    "one of the first writes, which the task's `canary` makes alone, failed";
