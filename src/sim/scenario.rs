//! One seed's scenario: a few processes that meet faults, and then some without any, which finish.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::OnceLock;

use fastrand::Rng;

use super::disk::FileName;
use super::plan::Plan;
use super::process::Command;
use super::world::{Counts, Point, Process, RunRecord, World};
use crate::engine::{Decision, Event, Reason};
use crate::error::Error;
use crate::time::simulated;

/// Five crashes in a row would send an item to a person, even in a benign scenario.
const MAX_BENIGN_PROCESSES: usize = 4;
const MAX_PROCESSES: usize = 6;

/// What came of one seed.
pub struct Scenario {
    pub trace: Vec<String>,
    pub counts: Counts,
    pub violation: Option<String>,
}

/// `folder` is for run locks and the store's key, and is this thread's alone.
pub fn run_seed(seed: u64, folder: &Path, adjust: impl FnOnce(&mut Plan)) -> Scenario {
    let journal = empty_journal(folder);
    let mut rng = Rng::with_seed(seed);
    // The runner draws its jitter, salts and pack numbers from this.
    fastrand::seed(rng.u64(..));
    let mut plan = Plan::draw(&mut rng);
    adjust(&mut plan);
    let process = Process::first(World::new(plan, rng, journal), folder);
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime.enable_time().start_paused(true).build().unwrap();
    if catch_unwind(AssertUnwindSafe(|| runtime.block_on(simulate(&process)))).is_err() {
        process.world().violate("a panic");
    }
    drop(runtime);
    let mut world = process.world();
    Scenario {
        trace: std::mem::take(&mut world.trace),
        counts: std::mem::take(&mut world.counts),
        violation: world.violation.take(),
    }
}

async fn simulate(first: &Process) {
    let _clock = simulated::start();
    let plan = first.world().plan.clone();
    let max = if plan.benign { MAX_BENIGN_PROCESSES } else { MAX_PROCESSES };
    let processes = first.world().rng.usize(1..=max);
    for number in 0..processes {
        let (commands, pending_fault) = {
            let mut world = first.world();
            (world.draw_commands(number), world.draw_fault())
        };
        if !run_process(first, &commands, pending_fault).await {
            return;
        }
    }
    first.world().faults_off = true;
    for run in 0..plan.runs {
        // Another run's write can make an approval lapse, so a draft may be shown more than once.
        for _ in 0..3 {
            if first.world().has_work(run)
                && !run_process(first, &[Command::Approve(run)], None).await
            {
                return;
            }
        }
    }
    if run_process(first, &[], None).await {
        first.world().check_the_end();
        count_takeovers(&first.successor()).unwrap();
    }
}

/// Says whether the promises still hold.
async fn run_process(
    first: &Process,
    commands: &[Command],
    pending_fault: Option<(Point, u32)>,
) -> bool {
    first.successor().run(commands, pending_fault).await;
    let downtime = {
        let mut world = first.world();
        if !world.faults_off && world.rng.u8(..4) == 0 {
            world.jump_clock();
        }
        [1, 1, 100, 5000][world.rng.usize(..4)]
    };
    // The dead process's tasks are dropped meanwhile.
    simulated::sleep(downtime).await;
    first.world().violation.is_none()
}

impl World {
    fn draw_commands(&mut self, number: usize) -> Vec<Command> {
        let runs = self.plan.runs;
        let run = self.rng.usize(..runs.min(number + 1));
        let together = runs > 1 && self.rng.u8(..4) == 0 && !self.plan.continues;
        let chosen = [run, (run + 1) % runs].into_iter().take(1 + usize::from(together));
        chosen
            .map(|run| match self.rng.u8(..8) {
                0..5 if self.plan.draft => Command::Approve(run),
                // A benign scenario must do without.
                0..3 | 5 if !self.plan.benign => Command::Retry(run),
                6 => Command::RunAndStop(run, self.rng.u64(..1500)),
                _ => Command::Run(run),
            })
            .collect()
    }

    fn draw_fault(&mut self) -> Option<(Point, u32)> {
        let (point, max) = match self.rng.u8(..16) {
            0 | 1 => (Point::BeforeWrite, 300),
            2..5 => (Point::BeforeSync, 50),
            5 | 6 => (Point::AfterSync, 50),
            7..10 => (Point::Request, 3),
            10 => (Point::Reply, 10),
            11 => (Point::Report, 3),
            12 => (Point::Timer, 20),
            13 => (Point::FailedSync, 50),
            14 => (Point::FailedWrite, 300),
            _ => return None,
        };
        // Sooner more often than later, as a resumed run has less left to do.
        let reach = self.rng.u32(max / 4..=max).max(1);
        Some((point, self.rng.u32(..reach)))
    }

    fn has_work(&self, run: usize) -> bool {
        let open = |reported| matches!(reported, None | Some((_, Some(Reason::Approval))));
        let RunRecord { items, has_loaded, .. } = &self.runs[run];
        items.iter().any(|entry| entry.reopened || open(entry.reported))
            || self.plan.totals && !has_loaded
    }
}

/// To show that runs do meet in the ledger.
fn count_takeovers(process: &Process) -> Result<(), Error> {
    if process.world().plan.runs == 1 {
        return Ok(());
    }
    let store = process.open_store()?;
    let snapshot = store.snapshot()?;
    for run in snapshot.runs()? {
        for item in 0..run.total {
            for record in snapshot.journal(run.number, item)? {
                if matches!(record.event, Event::Decision(Decision::TakeOver(_))) {
                    process.world().count("store: intent taken over");
                }
            }
        }
    }
    Ok(())
}

/// Every scenario begins with a copy of one new store.
fn empty_journal(folder: &Path) -> &'static [u8] {
    static JOURNAL: OnceLock<Vec<u8>> = OnceLock::new();
    JOURNAL.get_or_init(|| {
        let mut rng = Rng::with_seed(0);
        let process = Process::first(World::new(Plan::draw(&mut rng), rng, &[]), folder);
        drop(process.open_store().unwrap());
        process.world().files[&FileName::Journal].bytes().to_vec()
    })
}
