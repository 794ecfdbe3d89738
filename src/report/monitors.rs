//! A run's monitors, and whether each is within its bounds.

use std::fmt;

use serde::Serialize;

use crate::Error;
use crate::store::{RunHeader, Snapshot};

/// What one of a task's monitors shows for a run.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct MonitorReading {}

impl fmt::Display for MonitorReading {
    fn fmt(&self, _: &mut fmt::Formatter<'_>) -> fmt::Result {
        Ok(())
    }
}

pub(super) fn readings(_: &Snapshot, _: &RunHeader) -> Result<Vec<MonitorReading>, Error> {
    Ok(Vec::new())
}
