//! What all of a sitting's items share.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use tokio::sync::Semaphore;

use super::agent::{Desks, Purse};
use super::rehearsal::Rehearsal;
use super::sheet::Book;
use super::{Claimed, Observer, Runner};
use crate::Error;
use crate::actions::{Brake, Browsers, Logins, World, learn_credentials};
use crate::domains::HostPattern;
use crate::net::{Network, Pacing};
use crate::process::{Watchdog, open_files};
use crate::secrets::Secrets;
use crate::spec::{ActionSpec, MOST_CONCURRENCY, Stage, Task};
use crate::store::{Frozen, ItemNo, Lane, RunNo};

/// A host with this many items is waited for even if it has never answered.
const BUSY_HOST: usize = 3;

/// The open files that a run needs beside its items': the store, probes of hosts, a browser.
const FILES_BESIDE: usize = 96;

pub struct Shared {
    pub book: Arc<Book>,
    pub world: World,
    pub observer: Observer,
    /// The task's earlier runs, the latest first.
    pub earlier: Vec<RunNo>,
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
    pub fn write_failed(&self) {
        let failed = self.failed_writes.fetch_add(1, Ordering::Relaxed) + 1;
        if self.world.task.escalation.stop_after.is_some_and(|most| failed >= most) {
            self.world.brake.pull(format!(
                "the number of failed writes reached {failed}, the task's `stop_after`"
            ));
        }
    }
}

impl Runner {
    /// `before` is the world that listed the inputs, whose logins still hold.
    pub(super) fn share(
        &self,
        run: &Claimed,
        pending: &[(ItemNo, Lane)],
        before: Option<World>,
    ) -> Result<Shared, Error> {
        let (header, task, snapshot) = (&run.header, &run.task, self.store.snapshot()?);
        let mut earlier = if task.reads.previous { snapshot.runs()? } else { Vec::new() };
        earlier.retain(|other| other.task == header.task && other.number < header.number);
        let (logins, mut secrets) = match before {
            Some(world) => (world.logins, world.secrets),
            None => (Logins::new(task), Secrets::load(task)?),
        };
        learn_credentials(task, &mut secrets);
        let world = World {
            task: task.clone(),
            network: self.network(task, snapshot.frozen(header.number)?, pending),
            watchdog: Arc::new(Watchdog::default()),
            browsers: Browsers::new(task, self.options.webdriver()?, *super::PROCESSORS),
            custom: self.actions.clone(),
            brake: Brake::new(self.stopper.gently.child_token()),
            logins,
            secrets,
        };
        Ok(Shared {
            book: Book::open(&self.store, header, task.clone())?,
            world,
            observer: self.observer.clone(),
            earlier: earlier.iter().rev().map(|other| other.number).collect(),
            run_ahead: Semaphore::new(self.concurrency(task) - 1),
            processors: Semaphore::new(*super::PROCESSORS),
            rehearsal: self.rehearsal.clone(),
            repeat_once: self.options.repeat_once,
            failed_writes: AtomicU32::new(0),
            purse: Purse::new(task, &self.options.budget, snapshot.tally(header.number)?.spend)?,
            desks: Desks::default(),
        })
    }

    pub(super) fn concurrency(&self, task: &Task) -> usize {
        // Each item of a chain starts from the one before it.
        if task.stages.iter().filter_map(|it| it.agent()?.worktree.as_ref()).any(|it| it.chain) {
            return 1;
        }
        let asked = self
            .options
            .concurrency
            .unwrap_or(task.constraints.concurrency)
            .clamp(1, MOST_CONCURRENCY);
        let each = files_for_an_item(task);
        let room = open_files(FILES_BESIDE + asked * each).saturating_sub(FILES_BESIDE);
        room.checked_div(each).map_or(asked, |fitting| fitting.clamp(1, asked))
    }

    fn network(&self, task: &Arc<Task>, frozen: Frozen, pending: &[(ItemNo, Lane)]) -> Network {
        let (constraints, options) = (&task.constraints, &self.options);
        let from_inputs = frozen.input_hosts.iter().filter_map(|host| HostPattern::parse(host));
        let domains = constraints.domains.iter().cloned().chain(from_inputs).collect();
        let (at_once, per_host) =
            (self.concurrency(task), options.per_host.unwrap_or(constraints.per_host));
        let per_host = per_host.clamp(1, MOST_CONCURRENCY);
        // Each host's connections stay open for a while after its last request.
        let kept = frozen.lanes.len().saturating_sub(1) * per_host.min(at_once);
        let files = FILES_BESIDE + at_once * files_for_an_item(task) + kept;
        let pacing = Pacing {
            per_host,
            keeps_connections: open_files(files) >= files,
            delay: options.delay.unwrap_or(constraints.delay),
            outage: options.outage.unwrap_or(constraints.outage),
        };
        let mut sizes: HashMap<Lane, usize> = HashMap::new();
        pending.iter().for_each(|(_, lane)| *sizes.entry(*lane).or_default() += 1);
        let lanes = (0..).zip(frozen.lanes);
        let busy: HashSet<String> = lanes
            .filter(|(lane, _)| sizes.get(lane) >= Some(&BUSY_HOST))
            .map(|(_, host)| host)
            .collect();
        Network::new(task.clone(), domains, pacing, busy)
    }
}

/// The most that one item has open at once. A program has three pipes, each with two ends at first.
fn files_for_an_item(task: &Task) -> usize {
    let scope = task.scope();
    let actions =
        task.stages.iter().filter(|stage| !stage.is_ruled_out(&scope)).flat_map(Stage::actions);
    let files = actions.map(|action| match action {
        ActionSpec::Set(_) | ActionSpec::Extract { .. } | ActionSpec::Custom(_) => 0,
        ActionSpec::Http(_) => 2,
        ActionSpec::Command(_) | ActionSpec::Judge(_) => 5,
        ActionSpec::Agent(_) => 8,
        ActionSpec::Browser(_) => 24,
    });
    files.max().unwrap_or(0)
}
