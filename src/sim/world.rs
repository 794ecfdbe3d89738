//! All that outlives a process: the disk, the service, and what the simulator has seen.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use fastrand::Rng;
use tokio_util::sync::CancellationToken;

use super::audit::RunRecord;
use super::backend::FileName;
use super::disk::File;
use super::plan::Plan;
use super::service::Record;
use crate::time::simulated;

/// A story that is longer than this is going round in circles.
const LONGEST_TRACE: usize = 5000;

pub type Counts = BTreeMap<String, u64>;

pub struct World {
    pub plan: Plan,
    pub rng: Rng,
    pub files: BTreeMap<FileName, File>,
    /// By item.
    pub records: Vec<Record>,
    /// By run.
    pub books: Vec<RunRecord>,
    /// The fault that awaits the present process, and how many such points it passes first.
    pub fuse: Option<(Point, u32)>,
    /// Whether the disk has refused the present process anything.
    pub disk_failed: bool,
    /// Nothing goes wrong any more, so that every run can finish.
    pub calm: bool,
    pub trace: Vec<String>,
    pub counts: Counts,
    pub violation: Option<String>,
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
    /// An item's result has just been told.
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
            records: vec![Record::default(); plan.items],
            books: vec![RunRecord::new(plan.items); plan.runs],
            fuse: None,
            disk_failed: false,
            calm: false,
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

/// One process's hold on the world, which it loses at the instant that it dies.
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

    /// Says whether the fuse blew here. At any point but a failure's, the process is then dead.
    pub fn pass(&self, point: Point) -> bool {
        let Some(mut world) = self.alive() else { return false };
        if world.trace.len() > LONGEST_TRACE {
            world.violate("the runner never finishes");
            self.death.cancel();
        }
        match &mut world.fuse {
            Some((armed, 0)) if *armed == point => world.fuse = None,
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
