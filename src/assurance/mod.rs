//! Verification first: the table of what could go wrong, its audit, and trials.

mod audit;
mod calibrate;
mod gaps;
mod trial;

pub use self::audit::{Audit, AuditRow};
pub use self::calibrate::{Calibration, ExampleResult};
pub use self::trial::{CaseResult, Trial, TrialResult};
