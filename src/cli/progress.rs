//! A run's progress: a bar on a terminal, and plain lines in a log.

use std::io::IsTerminal;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{HumanDuration, ProgressDrawTarget, ProgressStyle};

use super::console::{self, BAR};
use crate::executor::Progress;
use crate::store::RunId;

/// A log lists every item of a run up to this size, and this many failures of a larger one.
const MAX_ITEMS_LISTED: u64 = 200;
const LOG_INTERVAL: Duration = Duration::from_secs(10);

/// Shows a run's progress on standard error.
pub struct ProgressDisplay {
    bar: bool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    run: Option<RunId>,
    undoing: bool,
    total: u64,
    verified: u64,
    needs_human: u64,
    last_line: Option<Instant>,
}

impl ProgressDisplay {
    pub fn new(quiet: bool) -> Arc<Self> {
        let bar = !quiet && !console::logs_json() && std::io::stderr().is_terminal();
        Arc::new(Self { bar, state: Mutex::default() })
    }

    pub fn observer(self: &Arc<Self>) -> impl Fn(Progress) + use<> {
        let display = self.clone();
        move |progress| display.update(progress)
    }

    /// The run, once work on it has begun.
    pub fn run(&self) -> Option<RunId> {
        self.lock().run.clone()
    }

    pub fn has_begun(&self) -> bool {
        let state = self.lock();
        state.run.is_some() || state.undoing
    }

    fn update(&self, progress: Progress) {
        let mut state = self.lock();
        match progress {
            Progress::Began { report } => {
                let (run, items) = (&report.run_id, report.items);
                *state = State {
                    run: Some(run.clone()),
                    undoing: false,
                    total: items.total,
                    verified: items.verified + items.accepted,
                    needs_human: items.needs_human + items.rejected,
                    last_line: Some(Instant::now()),
                };
                tracing::info!("run {run}: {} of {} items to do", items.pending, items.total);
                self.start_bar(&state);
            }
            Progress::Undoing { writes } => {
                state.undoing = true;
                tracing::info!("writes to undo: {writes}");
            }
            Progress::Finished { key, status, reason } => {
                if status.has_output() {
                    state.verified += 1;
                } else {
                    state.needs_human += 1;
                }
                let (done, total) = (state.done(), state.total);
                BAR.set_position(done);
                if total <= MAX_ITEMS_LISTED && !self.bar
                    || reason.is_some() && state.needs_human <= MAX_ITEMS_LISTED
                {
                    let reason = reason.map(|reason| format!(" ({reason})")).unwrap_or_default();
                    tracing::info!("[{done}/{total}] {status}{reason} {}", key.escape_debug());
                } else if !self.bar
                    && state.last_line.is_some_and(|at| at.elapsed() >= LOG_INTERVAL)
                {
                    state.last_line = Some(Instant::now());
                    let left = HumanDuration(BAR.eta());
                    tracing::info!("[{done}/{total}] {}, about {left} left", state.counts());
                }
            }
        }
        if self.bar {
            BAR.set_message(state.counts());
        }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn start_bar(&self, state: &State) {
        BAR.set_length(state.total);
        BAR.set_position(state.done());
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

impl State {
    fn done(&self) -> u64 {
        self.verified + self.needs_human
    }

    fn counts(&self) -> String {
        format!("{} verified, {} for a person", self.verified, self.needs_human)
    }
}
