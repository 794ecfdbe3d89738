//! What a run tells its caller: its progress, and why it ended.

use std::sync::Arc;

use crate::engine::{Reason, Status};
use crate::report::Report;

/// How a run is going.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Progress<'a> {
    /// Work is about to begin.
    #[non_exhaustive]
    Began {
        /// The run as it stands.
        report: &'a Report,
    },
    /// `undo` is about to begin.
    #[non_exhaustive]
    Undoing {
        /// How many writes it will try to take back.
        writes: usize,
    },
    /// An item's result is on disk.
    #[non_exhaustive]
    Finished {
        /// The item's key.
        key: &'a str,
        /// How it ended.
        status: Status,
        /// Why it needs a person, if it does.
        reason: Option<Reason>,
    },
}

/// Why a runner stopped working on a run. After any but the first, it can be resumed.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Ending {
    /// Every item has a result.
    Finished,
    /// A [`Stopper`] was used, or a person reopened an item meanwhile.
    Stopped,
    /// [`Options::deadline`] passed.
    Deadline,
    /// [`Options::limit`] was reached.
    Limit,
    /// Going on would have been of no use, or done harm, for this reason.
    Halted(String),
    /// These hosts stayed down.
    HostsDown(Vec<String>),
    /// A [`Stopper`] was used on a run that a cluster goes on with.
    Detached,
}

/// A callback that is given a run's progress.
pub type Observer = Arc<dyn Fn(Progress<'_>) + Send + Sync>;
