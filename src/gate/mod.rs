//! Receipts, and the gate before "done".
//!
//! Receipts, signatures and verdicts are runs of small built-in tasks, in a store of their own
//! inside the project's. The engine's checks decide each verdict, from saved evidence.

mod calls;
mod change;
mod checks;
mod claims;
mod exec;
mod git;
mod hook;
mod install;
mod journal;
mod judge;
mod leaks;
mod passes;
mod project;
mod receipt;
mod settings;
mod signature;
mod sources;
mod spelling;
mod statement;
mod status;
mod transcript;
mod tree;
mod verdict;
mod wording;

pub use self::change::Change;
pub use self::exec::{Executed, Output, exec};
pub use self::hook::{Answer, Event, pre_tool, stop};
pub use self::install::{Installation, install};
pub use self::passes::Witness;
pub use self::project::Project;
pub use self::signature::sign;
pub use self::status::status;
pub use self::verdict::{Occasion, ask};
#[cfg(any(test, feature = "fuzz"))]
pub use self::{
    calls::Patterns,
    statement::{EXAMPLE as EXAMPLE_STATEMENT, Statement},
};
