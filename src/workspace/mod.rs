//! The folder that an agent works in: its protected files, and its changes as git sees them.

mod baseline;
mod git;
mod patch;
mod state_file;

pub use self::baseline::Baseline;
pub use self::git::{
    Changes, Git, SUBMODULE_MODE, TreeFile, branch_word, is_cut_off, run as run_git,
};
pub use self::patch::added_lines;
pub use self::state_file::StateFile;
