//! Verification first: the table of what could go wrong, its audit, and trials.

mod audit;
mod faults;
mod trial;

pub use self::audit::{Audit, Entry};
pub use self::trial::{CaseResult, TrialResult};
