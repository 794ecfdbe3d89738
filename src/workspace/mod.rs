//! The folder that an agent works in: its protected files, and its changes as git sees them.

mod baseline;
mod git;
mod note;

pub use self::baseline::Baseline;
pub use self::git::{Changes, Git, branch_word};
pub use self::note::Note;
