//! What a caller gives a runner, and what it gets back.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio_util::sync::CancellationToken;
use url::Url;

use crate::error::Error;
use crate::executor::{Ending, address};
use crate::report::Report;
use crate::store::{Cluster, RunId};
use crate::tables::Encoding;

/// Settings that a task does not fix. What is `None` is left to the task.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// The run's name. By default a new run gets a fresh one, and the latest run is resumed.
    pub run_id: Option<RunId>,
    /// An earlier run that a new one goes on from, keeping its verified items and its writes.
    pub from: Option<RunId>,
    /// A file of items in place of the task's own, or `-` for standard input.
    pub input: Option<PathBuf>,
    /// The sheet of a workbook to read.
    pub sheet: Option<String>,
    /// The encoding of a text input that has no byte order mark, such as `windows-1252`.
    pub encoding: Option<String>,
    /// When a run is resumed with its task, the input's new rows join it.
    pub add_rows: bool,
    /// How many items work at once.
    pub concurrency: Option<usize>,
    /// How many requests go to one host at once.
    pub per_host: Option<usize>,
    /// The time between requests to one host.
    pub delay: Option<Duration>,
    /// How long to wait for a host that is down.
    pub outage: Option<Duration>,
    /// Work on this many items at most, and leave the rest pending.
    pub limit: Option<usize>,
    /// Begin no item after this much time.
    pub deadline: Option<Duration>,
    /// A program and its arguments, to run with the report when the run ends.
    pub on_end: Option<Vec<String>>,
    /// An address to post the report to when the run ends.
    pub webhook: Option<String>,
    /// The address of a WebDriver server, to use in place of a local Chromium.
    pub webdriver: Option<String>,
    /// Allows that server, though some constraints cannot be enforced there.
    pub allow_unenforced: bool,
    /// Allows the `once` writes that earlier runs made to be made again.
    pub repeat_once: bool,
    /// Takes a renamed task, stage or key to make new writes, where the run would be refused.
    pub new_writes: bool,
    /// Limits on the whole run in place of the task's, each such as `usd=20` or `turns=500`.
    /// They stay with the run until a later call gives another of the same kind.
    pub budget: Vec<String>,
    /// Where the items are worked on, if not in this process. A run that has been on a cluster
    /// goes on there. It needs the cargo feature `temporal`.
    pub cluster: Option<Cluster>,
}

impl Options {
    pub(super) fn encoding(&self) -> Result<Option<Encoding>, Error> {
        self.encoding.as_deref().map(str::parse).transpose().map_err(Error::Usage)
    }

    /// The run's earlier limits, with these options' in place of any of the same kind.
    pub(super) fn budget_after(&self, earlier: &[String]) -> Vec<String> {
        let kind = |limit: &str| limit.split('=').next().map(|kind| kind.trim().to_owned());
        let is_kept = |old: &&String| self.budget.iter().all(|new| kind(new) != kind(old));
        earlier.iter().filter(is_kept).chain(&self.budget).cloned().collect()
    }

    pub(super) fn webhook(&self) -> Result<Option<Url>, Error> {
        address("webhook", self.webhook.as_deref())
    }

    pub(super) fn webdriver(&self) -> Result<Option<Url>, Error> {
        address("WebDriver server", self.webdriver.as_deref())
    }
}

/// Where a run stands when the runner stops working on it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// Why the runner stopped.
    pub ending: Ending,
    /// Counts, rates and causes.
    pub report: Report,
}

/// Stops a runner, so that its run can be resumed.
#[derive(Clone, Debug, Default)]
pub struct Stopper {
    pub(super) gently: CancellationToken,
    pub(super) at_once: CancellationToken,
    pub(super) follows: Arc<AtomicBool>,
}

impl Stopper {
    /// Whether the runner only follows a cluster's work, which no stop here affects.
    pub(crate) fn only_follows(&self) -> bool {
        self.follows.load(Ordering::Relaxed)
    }

    /// Finishes what is in flight, and begins nothing new.
    pub fn stop(&self) {
        self.gently.cancel();
    }

    /// Drops what is in flight, as a crash would.
    pub fn stop_now(&self) {
        self.gently.cancel();
        self.at_once.cancel();
    }
}
