//! What all of a sitting's items share.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use tokio::sync::Semaphore;

use super::agent::{Desks, Purse};
use super::keeper::Book;
use super::rehearsal::Rehearsal;
use super::terms::Terms;
use super::{Claimed, Observer, Runner};
use crate::Error;
use crate::actions::{Brake, Browsers, Logins, World, learn_credentials};
use crate::engine::Spend;
use crate::process::Watchdog;
use crate::secrets::Secrets;
use crate::spec::Task;
use crate::store::{ItemNo, Lane, RunHeader};

/// A host with this many items is waited for even if it has never answered.
const BUSY_HOST: usize = 3;

pub struct Shared {
    pub header: RunHeader,
    /// `None` on a cluster's worker.
    book: Option<Arc<Book>>,
    pub world: World,
    pub observer: Observer,
    /// How many items work at once.
    pub concurrency: usize,
    /// Leave to begin another item while a finished one is still on its way to disk.
    pub run_ahead: Semaphore,
    pub processors: Semaphore,
    pub rehearsal: Option<Arc<Rehearsal>>,
    pub repeat_once: bool,
    pub failed_writes: AtomicU32,
    pub purse: Purse,
    pub desks: Desks,
}

impl Shared {
    /// With no store, observer or custom action.
    pub fn new(
        header: RunHeader,
        task: &Arc<Task>,
        terms: &Terms,
        mut secrets: Secrets,
        brake: Brake,
    ) -> Result<Self, Error> {
        learn_credentials(task, &mut secrets);
        secrets.salt = header.salt;
        let concurrency = terms.fitting_concurrency(task);
        let world = World {
            task: task.clone(),
            network: terms.network(task, concurrency),
            watchdog: Arc::new(Watchdog::default()),
            browsers: Browsers::new(task, terms.webdriver()?, *super::PROCESSORS),
            custom: HashMap::new(),
            brake,
            logins: Logins::new(task),
            secrets,
        };
        Ok(Self {
            header,
            book: None,
            world,
            observer: Arc::new(|_| {}),
            concurrency,
            run_ahead: Semaphore::new(concurrency - 1),
            processors: Semaphore::new(*super::PROCESSORS),
            rehearsal: None,
            repeat_once: terms.repeat_once,
            failed_writes: AtomicU32::new(0),
            purse: Purse::new(task, &[], Spend::default())?,
            desks: Desks::default(),
        })
    }

    pub fn book(&self) -> Result<&Arc<Book>, Error> {
        self.book.as_ref().ok_or_else(|| Error::failed("a worker has no store of its own"))
    }

    pub fn write_failed(&self) {
        let failed = self.failed_writes.fetch_add(1, Ordering::Relaxed) + 1;
        if self.world.task.escalation.stop_after.is_some_and(|most| failed >= most) {
            self.world.brake.pull(too_many_failures(failed));
        }
    }
}

pub fn too_many_failures(failed: u32) -> String {
    format!("the number of failed writes reached {failed}, the task's `stop_after`")
}

pub const CANARY_FAILED: &str =
    "one of the first writes, which the task's `canary` makes alone, failed";

impl Runner {
    /// `before` is the world that listed the inputs, whose logins still hold.
    pub(super) fn share(
        &self,
        run: &mut Claimed,
        pending: &[(ItemNo, Lane)],
        before: Option<World>,
    ) -> Result<Shared, Error> {
        let (loaded, header, task) = (run.secrets.take(), &run.header, &run.task);
        let (logins, secrets) = match before {
            Some(world) => (Some(world.logins), world.secrets),
            // Only workers need the secrets of a run on a cluster.
            None if self.cluster(header)?.is_some() && !header.listing => Default::default(),
            None => (None, loaded.map_or_else(|| Secrets::load(task), Ok)?),
        };
        let brake = Brake::new(self.stopper.gently.child_token());
        let terms = self.terms(header, task, pending)?;
        let mut shared = Shared::new(header.clone(), task, &terms, secrets, brake)?;
        shared.world.custom = self.actions.clone();
        if let Some(logins) = logins {
            shared.world.logins = logins;
        }
        let spent = self.store.snapshot()?.tally(header.number)?.spend;
        Ok(Shared {
            book: Some(Book::open(&self.store, header, task.clone())?),
            observer: self.observer.clone(),
            rehearsal: self.rehearsal.clone(),
            purse: Purse::new(task, &header.budget, spent)?,
            ..shared
        })
    }

    pub(super) fn terms(
        &self,
        header: &RunHeader,
        task: &Task,
        pending: &[(ItemNo, Lane)],
    ) -> Result<Terms, Error> {
        let (constraints, options) = (&task.constraints, &self.options);
        let frozen = self.store.snapshot()?.frozen(header.number)?;
        let mut sizes: HashMap<Lane, usize> = HashMap::new();
        pending.iter().for_each(|(_, lane)| *sizes.entry(*lane).or_default() += 1);
        let lanes = frozen.lanes.len();
        let busy = (0..).zip(frozen.lanes).filter(|(lane, _)| sizes.get(lane) >= Some(&BUSY_HOST));
        Ok(Terms {
            concurrency: options.concurrency.unwrap_or(constraints.concurrency),
            per_host: options.per_host.unwrap_or(constraints.per_host),
            delay: options.delay.unwrap_or(constraints.delay),
            outage: options.outage.unwrap_or(constraints.outage),
            input_hosts: frozen.input_hosts,
            lanes,
            busy_hosts: busy.map(|(_, host)| host).collect(),
            webdriver: options.webdriver.clone(),
            allow_unenforced: options.allow_unenforced,
            repeat_once: options.repeat_once,
        })
    }
}
