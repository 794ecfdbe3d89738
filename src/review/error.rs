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
    #[serde(skip)]
    in_words: &'static str,
    pub by: String,
    pub why: Option<String>,
    pub at: String,
}

impl LastDecision {
    /// The latest in a journal.
    pub(super) fn in_journal(journal: &[Record]) -> Option<Self> {
        journal.iter().rev().find_map(Self::of)
    }

    fn of(record: &Record) -> Option<Self> {
        let Event::Review(decision) = &record.event else { return None };
        let (by, why, at) = match (decision, &record.by) {
            (ReviewDecision::Draw { .. } | ReviewDecision::Recheck(_), _) => return None,
            (ReviewDecision::Carry { answer, .. }, _) => (&answer.by, &answer.why, answer.at),
            (_, Actor::Person(by)) => (by, &record.why, record.at),
            _ => return None,
        };
        Some(Self {
            decision: match decision {
                ReviewDecision::Carry { answer, .. } => {
                    format!("carried from the run {}", answer.run)
                }
                decision => decision.to_string(),
            },
            in_words: in_words(decision),
            by: by.clone(),
            why: why.clone(),
            at: at.to_string(),
        })
    }
}

/// What the person did, to follow their name.
fn in_words(decision: &ReviewDecision) -> &'static str {
    match decision {
        ReviewDecision::Accept { corrected, .. } if corrected.is_empty() => "accepted it",
        ReviewDecision::Accept { .. } => "corrected it",
        ReviewDecision::Reject => "rejected it",
        ReviewDecision::Approve => "approved it",
        ReviewDecision::Amend(_) => "amended and approved it",
        ReviewDecision::Overrule(_) => "let it go ahead",
        ReviewDecision::Reopen => "set it to be tried again",
        ReviewDecision::Settle { done: true } => "said that its change was made",
        ReviewDecision::SettleEarlier => "said that an earlier run's change was made",
        ReviewDecision::Settle { done: false } => "said that its change was not made",
        ReviewDecision::Answer { wrong: None, .. } => "found it right",
        ReviewDecision::Answer { .. } => "found it wrong",
        ReviewDecision::TakeBack => "took a decision on it back",
        ReviewDecision::Undo { .. } | ReviewDecision::Undone { .. } => "undid its change",
        _ => "decided on it",
    }
}

impl RunView {
    pub(super) fn conflict(&self, number: ItemNo) -> Result<Conflict, StoreError> {
        let (state, journal) = (self.state(number)?, self.journal(number)?);
        let last = journal.iter().rfind(|record| !matches!(record.event, Event::Answered(_)));
        Ok(Conflict {
            key: self.item(number)?.key,
            status: state.status,
            reason: state.reason(),
            seq: state.seq,
            decided: last.and_then(LastDecision::of),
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
        write!(f, "{} has changed since you saw it: ", self.key)?;
        match (&self.decided, self.status) {
            (Some(LastDecision { by, in_words, why: Some(why), .. }), _) => {
                write!(f, "{by} {in_words} ({why})")
            }
            (Some(LastDecision { by, in_words, .. }), _) => write!(f, "{by} {in_words}"),
            (None, Status::Verified) => f.write_str("it is now verified"),
            (None, Status::Pending) => f.write_str("the run is working on it"),
            (None, _) => f.write_str("it has been checked again"),
        }?;
        f.write_str(". Your decision was not saved")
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
