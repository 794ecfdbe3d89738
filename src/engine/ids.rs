//! The numbers by which runs, items, hosts and lessons are known.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::CauseId;

/// A run's place among the store's runs.
pub type RunNo = u32;

/// An item's place in its run's input, from 0.
pub type ItemNo = u32;

/// Which of a run's hosts an item goes to first.
pub type Lane = u32;

/// A short name for a lesson, made from what it says.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct LessonId(pub CauseId);

impl fmt::Display for LessonId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
