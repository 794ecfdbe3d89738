//! All that outlives a process: the disk, the service, and what the simulator has seen.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use fastrand::Rng;
use tokio_util::sync::CancellationToken;

use super::disk::{File, FileName};
use super::plan::Plan;
use crate::engine::{Reason, Status};
use crate::time::simulated;

/// A scenario with a longer trace than this is in an endless loop.
const MAX_TRACE_LINES: usize = 5000;

/// How often each fault and outcome occurred.
pub type Counts = BTreeMap<String, u64>;

/// The state of one scenario, which all its processes share.
pub struct World {
    pub plan: Plan,
    pub rng: Rng,
    pub files: BTreeMap<FileName, File>,
    /// By item.
    pub records: Vec<ServiceRecord>,
    /// By run.
    pub runs: Vec<RunRecord>,
    /// The fault that awaits the present process, and how many such points it passes first.
    pub pending_fault: Option<(Point, u32)>,
    /// Whether the disk has refused the present process anything.
    pub disk_failed: bool,
    /// Nothing goes wrong any more, so that every run can finish.
    pub faults_off: bool,
    pub trace: Vec<String>,
    pub counts: Counts,
    pub violation: Option<String>,
}

/// One item's record in the service.
#[derive(Clone, Default)]
pub struct ServiceRecord {
    /// Those that have landed, and those that will.
    pub changes: Vec<Change>,
    /// The period of each write that was asked for.
    pub requests: Vec<usize>,
    pub failures: u32,
    pub unreadable_until: u64,
    pub polls: u32,
}

impl ServiceRecord {
    pub fn job_is_done(&self) -> bool {
        self.polls > 3
    }
}

/// One write that reached the service.
#[derive(Clone)]
pub struct Change {
    pub run: usize,
    pub key: Option<String>,
    pub counts: bool,
    pub damages: bool,
    pub lands: u64,
    pub shows: u64,
}

/// What the simulator has seen of one run, kept apart from the store.
#[derive(Clone)]
pub struct RunRecord {
    pub exists: bool,
    pub open_calls: usize,
    /// How often a person has asked for more attempts.
    pub retries: u32,
    /// How many of its executions were cut short, which costs no attempt.
    pub interruptions: u32,
    pub items: Vec<ItemRecord>,
    pub has_loaded: bool,
}

/// What the simulator has seen of one item in one run.
#[derive(Clone, Default)]
pub struct ItemRecord {
    /// The result that somebody was last given.
    pub reported: Option<(Status, Option<Reason>)>,
    /// Whether a person has since tried to reopen it, which a crash may have undone.
    pub reopened: bool,
    pub approved: bool,
    /// Whether a person has asked for another try since its last write.
    pub may_renew_key: bool,
    pub key: Option<String>,
    pub requests: u32,
}

impl RunRecord {
    pub fn new(items: usize) -> Self {
        let items = vec![ItemRecord::default(); items];
        Self {
            exists: false,
            open_calls: 0,
            retries: 0,
            interruptions: 0,
            items,
            has_loaded: false,
        }
    }
}

/// Where a process can crash, or its disk fail.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Point {
    BeforeWrite,
    BeforeSync,
    AfterSync,
    /// A write has just left for the service.
    Request,
    Reply,
    /// An item's result has just been reported.
    Report,
    /// Wherever it is at some moment, which is mostly in a wait.
    Timer,
    FailedWrite,
    FailedSync,
}

impl World {
    pub fn new(plan: Plan, rng: Rng, journal: &[u8]) -> Self {
        Self {
            files: [(FileName::Journal, File::holding(journal))].into(),
            records: vec![ServiceRecord::default(); plan.items],
            runs: vec![RunRecord::new(plan.items); plan.runs],
            pending_fault: None,
            disk_failed: false,
            faults_off: false,
            trace: vec![format!("{plan:?}")],
            counts: Counts::new(),
            violation: None,
            plan,
            rng,
        }
    }

    pub fn note(&mut self, what: impl Display) {
        self.trace.push(format!("{:>6} ms  {what}", simulated::steady()));
    }

    pub fn count(&mut self, what: impl Display) {
        *self.counts.entry(what.to_string()).or_default() += 1;
    }

    pub fn inject(&mut self, fault: impl Display) {
        self.note(&fault);
        self.count(format_args!("fault: {fault}"));
    }

    pub fn violate(&mut self, what: impl Display) {
        self.note(format_args!("VIOLATION: {what}"));
        self.violation.get_or_insert_with(|| what.to_string());
    }

    /// A killed process leaves its unsynced writes in the cache, for a later power cut to lose.
    fn lose_power(&mut self) {
        self.inject("power cut");
        let rng = &mut self.rng;
        if self.files.values_mut().map(|file| u32::from(file.lose_power(rng))).sum::<u32>() > 0 {
            self.inject("torn write");
        }
    }
}

/// One process's access to the world, which it loses at the instant that it dies.
#[derive(Clone)]
pub struct Process {
    world: Arc<Mutex<World>>,
    pub folder: Arc<PathBuf>,
    pub death: CancellationToken,
}

impl Process {
    pub fn first(world: World, folder: &Path) -> Self {
        let (world, folder) = (Arc::new(Mutex::new(world)), Arc::new(folder.to_owned()));
        Self { world, folder, death: CancellationToken::new() }
    }

    pub fn successor(&self) -> Self {
        Self { death: CancellationToken::new(), ..self.clone() }
    }

    /// The simulator's own view, whether or not the process lives.
    pub fn world(&self) -> MutexGuard<'_, World> {
        self.world.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn alive(&self) -> Option<MutexGuard<'_, World>> {
        (!self.death.is_cancelled()).then(|| self.world())
    }

    /// Says whether the pending fault fired here. Any but a disk failure kills the process.
    pub fn pass(&self, point: Point) -> bool {
        let Some(mut world) = self.alive() else { return false };
        if world.trace.len() > MAX_TRACE_LINES {
            world.violate("the runner never finishes");
            self.death.cancel();
        }
        match &mut world.pending_fault {
            Some((armed, 0)) if *armed == point => world.pending_fault = None,
            Some((armed, left)) if *armed == point => {
                *left -= 1;
                return false;
            }
            _ => return false,
        }
        if matches!(point, Point::FailedSync | Point::FailedWrite) {
            world.inject(format_args!("{point:?}"));
            world.disk_failed = true;
        } else {
            world.inject(format_args!("crash at {point:?}"));
            if world.rng.u8(..4) > 0 {
                world.lose_power();
            }
            self.death.cancel();
        }
        true
    }
}
