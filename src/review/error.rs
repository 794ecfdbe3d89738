//! Errors of decisions, and what is said of an item that somebody else has changed.

use std::fmt;

use serde::Serialize;

use super::run_view::RunView;
use crate::engine::{Actor, Event, ItemNo, Reason, Record, ReviewDecision, Status};
use crate::error::{Error, StoreError};

/// Why a decision was not made.
#[derive(Debug, thiserror::Error)]
pub enum ReviewError {
    /// The item is no longer as the person saw it.
    #[error("{0}")]
    Conflict(Box<Conflict>),
    #[error(transparent)]
    Other(#[from] Error),
}

/// An item's present status, and who last decided on it.
#[derive(Clone, Debug, Serialize)]
pub struct Conflict {
    pub key: String,
    pub status: Status,
    pub reason: Option<Reason>,
    pub seq: u32,
    /// `None` unless a person's decision was the last thing to happen to it.
    pub decided: Option<LastDecision>,
}

/// A person's latest decision on an item.
#[derive(Clone, Debug, Serialize)]
pub struct LastDecision {
    pub decision: String,
    pub by: String,
    pub why: Option<String>,
    pub at: String,
}

impl LastDecision {
    pub(super) fn of(record: &Record) -> Option<Self> {
        match (&record.event, &record.by) {
            (Event::Review(ReviewDecision::Draw { .. } | ReviewDecision::Recheck(_)), _) => None,
            (Event::Review(decision), Actor::Person(by)) => Some(Self {
                decision: decision.to_string(),
                by: by.clone(),
                why: record.why.clone(),
                at: record.at.to_string(),
            }),
            _ => None,
        }
    }
}

impl RunView {
    pub(super) fn conflict(&self, number: ItemNo) -> Result<Conflict, StoreError> {
        let (state, journal) = (self.state(number)?, self.journal(number)?);
        Ok(Conflict {
            key: self.item(number)?.key,
            status: state.status,
            reason: state.reason(),
            seq: state.seq,
            decided: journal.last().and_then(LastDecision::of),
        })
    }
}

impl Conflict {
    pub(super) fn describe_status(&self) -> String {
        let reason = self.reason.map(|reason| format!(" ({reason})")).unwrap_or_default();
        match &self.decided {
            Some(LastDecision { by, .. }) if self.status != Status::Verified => {
                format!("{}{reason} by the decision of {by}", self.status)
            }
            _ => format!("{}{reason}", self.status),
        }
    }
}

impl fmt::Display for LastDecision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, by {} at {}", self.decision.trim_end_matches('.'), self.by, self.at)?;
        self.why.as_ref().map_or(Ok(()), |why| write!(f, " ({why})"))
    }
}

impl fmt::Display for Conflict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} has changed since you saw it", self.key)?;
        if let Some(decided) = &self.decided {
            write!(f, ": {decided}")?;
        }
        write!(f, ". It is now {}, at seq {}; nothing was decided", self.status, self.seq)
    }
}

impl From<StoreError> for ReviewError {
    fn from(error: StoreError) -> Self {
        Self::Other(error.into())
    }
}

impl From<ReviewError> for Error {
    fn from(error: ReviewError) -> Self {
        match error {
            ReviewError::Conflict(conflict) => Self::usage(conflict),
            ReviewError::Other(error) => error,
        }
    }
}
