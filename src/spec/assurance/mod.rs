//! The verification table: what a task must preserve, how it can fail, and what would catch that.

use super::Task;
use super::load::Constants;
use super::toml_tree::{Parsed, Table};

#[derive(Debug, Default)]
pub struct Assurance {}

impl Assurance {
    /// Its keys at the top of a task file.
    pub(super) const KEYS: [&str; 0] = [];

    /// `task` is complete but for this.
    pub(super) fn parse(_root: &Table, _task: &Task, _constants: &Constants) -> Parsed<Self> {
        Ok(Self::default())
    }
}
