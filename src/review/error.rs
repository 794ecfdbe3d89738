//! Why a decision was not made.

use std::fmt;

use serde::Serialize;

use super::run_view::RunView;
use crate::engine::{Actor, Event, ItemNo, Reason, Record, ReviewDecision, Status};
use crate::error::{Error, StoreError};

#[derive(Debug, thiserror::Error)]
pub enum ReviewError {
    /// The item is no longer as the person saw it.
    #[error("{0}")]
    Conflict(Box<Conflict>),
    #[error(transparent)]
    Other(#[from] Error),
}

/// How an item stands, and who last decided on it.
#[derive(Clone, Debug, Serialize)]
pub struct Conflict {
    pub key: String,
    pub status: Status,
    pub reason: Option<Reason>,
    pub seq: u32,
    /// `None` unless a person's decision was the last thing to happen to it.
    pub decided: Option<LastDecision>,
}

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
            (Event::Review(ruling), Actor::Person(by)) => Some(Self {
                decision: ruling.to_string(),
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
    pub(super) fn standing(&self) -> String {
        let reason = self.reason.map(|reason| format!(" ({reason})")).unwrap_or_default();
        let by = self.decided.as_ref().map(|it| format!(" by the decision of {}", it.by));
        format!(
            "{}{reason}{}",
            self.status,
            by.filter(|_| self.status != Status::Verified).unwrap_or_default()
        )
    }
}

impl fmt::Display for LastDecision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, by {} at {}", self.decision.trim_end_matches('.'), self.by, self.at)?;
        self.why.iter().try_for_each(|why| write!(f, " ({why})"))
    }
}

impl fmt::Display for Conflict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} has changed since you saw it", self.key)?;
        self.decided.iter().try_for_each(|decided| write!(f, ": {decided}"))?;
        write!(f, ". It is now {}, at seq {}; nothing was decided", self.status, self.seq)
    }
}

impl From<StoreError> for ReviewError {
    fn from(error: StoreError) -> Self {
        Self::Other(error.into())
    }
}

impl From<ReviewError> for Error {
    fn from(refusal: ReviewError) -> Self {
        match refusal {
            ReviewError::Conflict(conflict) => Self::usage(conflict),
            ReviewError::Other(error) => error,
        }
    }
}
