//! A run's progress: a bar on a terminal, and plain lines in a log.

use std::io::IsTerminal;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{HumanDuration, ProgressDrawTarget, ProgressStyle};

use super::console::{self, BAR};
use crate::executor::Progress;
use crate::store::RunId;

/// A log names every item of a run up to this size, and as many failures of a larger one.
const ITEMS_NAMED: u64 = 200;
const LINE_EVERY: Duration = Duration::from_secs(10);

pub struct ProgressDisplay {
    bar: bool,
    seen: Mutex<Seen>,
}

#[derive(Default)]
struct Seen {
    run: Option<RunId>,
    undoing: bool,
    total: u64,
    verified: u64,
    needs_human: u64,
    last_line: Option<Instant>,
}

impl ProgressDisplay {
    pub fn new(quiet: bool) -> Self {
        Self {
            bar: !quiet && !console::logs_json() && std::io::stderr().is_terminal(),
            seen: Mutex::default(),
        }
    }

    /// The run, once work on it has begun.
    pub fn run(&self) -> Option<RunId> {
        self.seen.lock().unwrap_or_else(PoisonError::into_inner).run.clone()
    }

    pub fn has_begun(&self) -> bool {
        let seen = self.seen.lock().unwrap_or_else(PoisonError::into_inner);
        seen.run.is_some() || seen.undoing
    }

    pub fn update(&self, progress: Progress) {
        let mut seen = self.seen.lock().unwrap_or_else(PoisonError::into_inner);
        match progress {
            Progress::Began { report } => {
                let items = report.items;
                let (run, last_line) = (Some(report.run_id.clone()), Some(Instant::now()));
                *seen = Seen {
                    run,
                    undoing: false,
                    total: items.total,
                    verified: items.verified + items.accepted,
                    needs_human: items.needs_human + items.rejected,
                    last_line,
                };
                tracing::info!(
                    "run {}: {} of {} items to do",
                    report.run_id,
                    items.pending,
                    items.total
                );
                self.start_bar(&seen);
            }
            Progress::Undoing { writes } => {
                seen.undoing = true;
                tracing::info!("writes to take back: {writes}");
            }
            Progress::Finished { key, status, reason } => {
                *(if status.has_output() { &mut seen.verified } else { &mut seen.needs_human }) +=
                    1;
                BAR.set_position(seen.done());
                if seen.total <= ITEMS_NAMED && !self.bar
                    || reason.is_some() && seen.needs_human <= ITEMS_NAMED
                {
                    let reason = reason.map(|reason| format!(" ({reason})")).unwrap_or_default();
                    tracing::info!(
                        "[{}/{}] {status}{reason} {}",
                        seen.done(),
                        seen.total,
                        key.escape_debug()
                    );
                } else if !self.bar && seen.last_line.is_some_and(|at| at.elapsed() >= LINE_EVERY) {
                    seen.last_line = Some(Instant::now());
                    tracing::info!(
                        "[{}/{}] {}, about {} left",
                        seen.done(),
                        seen.total,
                        seen.counts(),
                        HumanDuration(BAR.eta())
                    );
                }
            }
        }
        if self.bar {
            BAR.set_message(seen.counts());
        }
    }

    fn start_bar(&self, seen: &Seen) {
        BAR.set_length(seen.total);
        BAR.set_position(seen.done());
        BAR.reset_eta();
        if let Ok(style) =
            ProgressStyle::with_template("{bar:24.green/dim} {pos}/{len}  {msg}  {eta} left")
            && self.bar
        {
            BAR.set_style(style.progress_chars("━╸─"));
            BAR.set_draw_target(ProgressDrawTarget::stderr());
            BAR.enable_steady_tick(Duration::from_millis(250));
        }
    }
}

impl Seen {
    fn done(&self) -> u64 {
        self.verified + self.needs_human
    }

    fn counts(&self) -> String {
        format!("{} verified, {} for a person", self.verified, self.needs_human)
    }
}
