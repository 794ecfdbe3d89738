//! Receipts, and the gate before "done".
//!
//! Receipts, signatures and verdicts are runs of small built-in tasks, in a store of their own
//! inside the project's. The engine's checks decide each verdict, from saved evidence.

mod calls;
mod checks;
mod claims;
mod command_check;
mod command_id;
mod diff;
mod exec;
mod git;
mod hidden_failure;
mod hook;
mod install;
mod journal;
mod judge;
mod known_commands;
mod project;
mod receipt;
mod sent;
mod settings;
mod signature;
mod sources;
mod statement;
mod status;
mod task_runs;
mod transcript;
mod tree_hash;
mod vague_text;
mod verdict;
mod working_tree;

#[cfg(any(test, feature = "fuzz"))]
pub use self::calls::Patterns;
pub use self::diff::GitDiff;
pub use self::exec::{OutputMode, exec};
pub use self::hook::{HookAnswer, HookEvent, pre_tool, stop};
pub use self::install::{InstallOptions, install};
pub use self::project::Project;
pub use self::sent::{PushedRef, Sending, Staging};
pub use self::signature::sign;
#[cfg(any(test, feature = "fuzz"))]
pub use self::statement::{EXAMPLE as EXAMPLE_STATEMENT, Statement};
pub use self::status::status;
pub use self::task_runs::TreeRecorder;
pub use self::verdict::{GateRequest, ask, sends_nothing_new};
