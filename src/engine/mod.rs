//! One item's life, with no I/O, clock or randomness.
//!
//! [`next`] says what to do. Whoever does it reports back with [`Event`]s, and
//! [`ItemState::apply`] is the only way that state changes, live and on replay.

pub mod agent;
mod apply;
mod decide;
mod event;
mod evidence;
mod fault;
mod findings;
#[cfg(any(test, feature = "temporal"))]
pub mod handover;
pub mod idempotency;
pub mod ledger;
mod next;
pub mod once;
pub mod recheck;
pub mod record;
mod repair;
mod ruling;
mod spend;
mod state;
mod tally;
#[cfg(test)]
mod tests;
pub mod undo;
mod write;

pub use self::apply::Impossible;
pub use self::event::{Actor, Decision, Event, Gathered, Intent, Record, Referral, SessionPart};
pub use self::evidence::{Blob, EvidenceKind, Exact, Hash, Held, Piece};
pub use self::fault::{Fault, FaultKind, Reason};
pub use self::findings::{Finding, Verdict, conclude, enter, examine, known_output};
pub use self::next::{Moment, Next, next, start_alone, take_up};
pub use self::ruling::{Mishap, Recheck, Rechecked, Reviewed, Ruling};
pub use self::spend::Spend;
pub use self::state::{Escalation, ItemState, StageResult, Status};
pub use self::tally::{Cause, CauseId, Tally};
pub use self::write::{Change, Look, Sight, poll_pause};
