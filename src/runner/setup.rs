//! Builds the context and the settings that a run's items share.

use std::collections::HashMap;

use super::{LockedRun, PendingItems, Runner, shared_undo, shared_writes};
use crate::actions::{ActionEnv, HaltSignal};
use crate::engine::Lane;
use crate::error::Error;
use crate::executor::{BudgetTracker, LocalBackend, RunContext, RunSettings};
use crate::secrets::Secrets;
use crate::store::RunHeader;
use crate::task::Task;

/// A host with this many items is waited for even if it has never answered.
const MIN_BUSY_HOST_ITEMS: usize = 3;

impl Runner {
    /// `listing_env` is the environment that listed the inputs, whose logins still hold.
    pub(super) fn build_context(
        &self,
        run: &mut LockedRun,
        pending: &PendingItems,
        listing_env: Option<ActionEnv>,
    ) -> Result<RunContext, Error> {
        let (loaded, header, task) = (run.secrets.take(), &run.header, &run.task);
        let (logins, secrets) = match listing_env {
            Some(env) => (Some(env.logins), env.secrets),
            // Only workers need the secrets of a run on a cluster.
            None if loaded.is_none() && self.cluster(header)?.is_some() && !header.listing => {
                Default::default()
            }
            None => (None, loaded.map_or_else(|| Secrets::load(task), Ok)?),
        };
        let halt_signal = HaltSignal::new(self.stopper.gently.child_token());
        let settings = self.settings(header, task, pending)?;
        let mut context = RunContext::new(header.clone(), task, &settings, secrets, halt_signal)?;
        context.env.custom = self.actions.clone();
        if let Some(logins) = logins {
            context.env.logins = logins;
        }
        // A run and its parts share one budget.
        let spent = self.store.snapshot().and_then(|it| it.spent(&it.whole(header.clone())?))?;
        Ok(RunContext {
            local_backend: Some(LocalBackend::open(&self.store, header, task.clone())?),
            observer: self.observer.clone(),
            dry_run: self.dry_run.clone(),
            budget_tracker: BudgetTracker::new(task, &header.budget, spent)?,
            ..context
        })
    }

    /// For work on a run that needs no item.
    pub(super) fn build_env(&self, run: &LockedRun) -> Result<ActionEnv, Error> {
        let settings = self.settings(&run.header, &run.task, &[])?;
        let halt_signal = HaltSignal::new(self.stopper.gently.child_token());
        let secrets = Secrets::load(&run.task).unwrap_or_default();
        Ok(RunContext::new(run.header.clone(), &run.task, &settings, secrets, halt_signal)?.env)
    }

    pub(super) fn settings(
        &self,
        header: &RunHeader,
        task: &Task,
        pending: &PendingItems,
    ) -> Result<RunSettings, Error> {
        let (constraints, options) = (&task.constraints, &self.options);
        let snapshot = self.store.snapshot()?;
        let manifest = snapshot.manifest(header.number)?;
        let whole = snapshot.whole(header.clone())?;
        let mut sizes: HashMap<Lane, usize> = HashMap::new();
        pending.iter().for_each(|(_, lane)| *sizes.entry(*lane).or_default() += 1);
        let parent = header.links.parent.as_ref();
        let items = pending.iter().map(|(item, _)| *item);
        let (mut passed_on, mut undone) = Default::default();
        if task.writing_stages().next().is_some() {
            passed_on = shared_writes::passed_on(&snapshot, header)?;
            undone = shared_undo::undone_writes(&snapshot, header)?;
        }
        let outdated = match manifest.compared_task.as_ref().filter(|_| self.dry_run.is_none()) {
            Some(prices) => super::compared::outdated(&self.store, header, task, prices, items)?,
            None => parent.iter().flat_map(|parent| &parent.outdated).copied().collect(),
        };
        let lanes = manifest.lanes.len();
        let busy = (0..)
            .zip(manifest.lanes)
            .filter(|(lane, _)| sizes.get(lane) >= Some(&MIN_BUSY_HOST_ITEMS));
        Ok(RunSettings {
            outdated,
            passed_on,
            undone,
            whole_started: header.links.part_of.is_some().then_some(whole.started),
            concurrency: options.concurrency.unwrap_or(constraints.concurrency),
            per_host: options.per_host.unwrap_or(constraints.per_host),
            delay: options.delay.unwrap_or(constraints.delay),
            outage: options.outage.unwrap_or(constraints.outage),
            input_hosts: manifest.input_hosts,
            listed_by: parent.map(|parent| parent.hosts.clone()).unwrap_or_default(),
            lanes,
            busy_hosts: busy.map(|(_, host)| host).collect(),
            webdriver: options.webdriver.clone(),
            allow_unenforced: options.allow_unenforced,
            repeat_once: options.repeat_once,
        })
    }
}
