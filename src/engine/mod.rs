//! One item's life, with no I/O, clock or randomness.
//!
//! [`next`] says what to do. Whoever does it reports back with [`Event`]s, and
//! [`ItemState::apply`] is the only way that state changes, live and on replay.

pub mod agent;
mod apply;
mod decide;
mod event;
mod evidence;
mod failure_history;
mod fault;
mod findings;
mod go_back;
pub mod idempotency;
mod ids;
mod inherit;
pub mod ledger;
mod memory;
mod model_answers;
mod next;
mod observed;
pub mod once;
mod poll;
pub mod read_back;
pub mod recheck;
mod repair;
mod review;
mod state;
mod tally;
#[cfg(test)]
mod tests;
pub mod undo;
mod usage;
mod waiver;
#[cfg(any(test, feature = "temporal"))]
pub mod worker_change;
mod write;

pub use self::agent::FailedAttempt;
pub use self::apply::InvalidTransition;
pub use self::event::{
    Actor, Decision, Event, Intent, Period, Record, ReviewRequest, SessionPart, StageEvidence,
};
pub use self::evidence::{Blob, EvidenceKind, EvidenceRef, StoredValue, TaggedValue};
pub use self::failure_history::FailureRecord;
pub use self::fault::{Cause, CauseId, Fault, FaultKind, Reason};
pub use self::findings::{CheckResult, Finding, check_stage, conclude, enter, known_output};
pub use self::ids::{ItemNo, Lane, LessonId, RunNo};
pub use self::inherit::{Inheritance, KeptOutcome, KeptStage, Reuse};
pub use self::memory::{
    Answer, Facts, FailedCheck, ItemMemory, Observation, PROBLEM, Situation, Verdict, fact,
};
pub use self::next::{Next, Tick, next, on_recovery, start_alone};
pub use self::observed::EvidenceTimes;
pub use self::poll::Polled;
pub use self::repair::without_timings;
pub use self::review::{Carried, Recheck, Rechecked, ReviewDecision};
pub use self::state::{Escalation, ItemState, StageResult, Status};
pub use self::tally::Tally;
pub use self::usage::Usage;
pub use self::waiver::{Amendment, Deferral, Replacement, Waiver};
pub use self::write::{ReadBackEvent, ReadBackResult, RecordChange, WriteState, poll_pause};
