//! A read that waits for its `until`.
//!
//! Only the first reading and the last are recorded, so a long wait costs no space. The record of
//! the first holds the time from which `within` is counted.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Fault, FaultKind, ItemState, Reason};
use crate::expr::{Scope, StageId, StageSet};
use crate::task::Poll;
use crate::text::one_line;
use crate::time::{Timestamp, format_duration};

/// A wait that has begun.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Wait {
    stage: StageId,
    since: Timestamp,
    /// The item's failed attempts at that time.
    failures: u32,
}

/// What follows from one reading.
#[derive(Debug, PartialEq)]
pub enum Polled {
    Done,
    /// Read again after this long.
    NotYet(Duration),
    Failed(Fault),
}

impl ItemState {
    /// `scope` has the reading as the current stage's result.
    pub fn poll(&self, poll: &Poll, scope: &Scope, now: Timestamp) -> Polled {
        let test = one_line(poll.until.source());
        let waited = self.current_wait().map_or(Duration::ZERO, |wait| wait.since.until(now));
        match poll.until.test(scope, &mut StageSet::new()) {
            Ok(true) => Polled::Done,
            Ok(false) if waited < poll.within => {
                Polled::NotYet(poll.every.min(poll.within - waited))
            }
            Ok(false) => {
                let (within, seen) = (format_duration(poll.within), poll.until.seen(scope));
                let detail = format!("`{test}` did not come true within {within}: {seen}");
                Polled::Failed(Fault::new(FaultKind::Permanent(Reason::TimedOut), "until", detail))
            }
            Err(cause) => {
                let detail = format!("Cannot tell whether `{test}` holds: {cause}");
                Polled::Failed(Fault::halted(Reason::Unclear, "until", detail))
            }
        }
    }

    /// Whether a reading that was not the last one changes the state, and so must be recorded.
    pub fn is_changed_by_waiting(&self) -> bool {
        self.current_wait().is_none_or(|wait| wait.failures != self.failures)
            || self.lone_starts > 0
    }

    /// Only failures in a row count against a read that is made hundreds of times.
    pub(super) fn apply_waiting(&mut self, stage: StageId, at: Timestamp) {
        let wait =
            self.current_wait().unwrap_or(Wait { stage, since: at, failures: self.failures });
        self.wait = Some(wait);
        self.failures = wait.failures;
        self.lone_starts = 0;
        self.backoff = None;
    }

    /// Ends the wait of the stage that has just got its result.
    pub(super) fn end_wait(&mut self) {
        self.wait.take_if(|wait| wait.stage < self.stages.len());
    }

    fn current_wait(&self) -> Option<Wait> {
        self.wait.filter(|wait| wait.stage == self.stages.len())
    }
}
