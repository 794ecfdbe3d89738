//! What a task defines once, for its agents and judges to name.

use std::sync::Arc;

use super::constants::Constants;
use super::model::Models;
use super::toml_tree::Parsed;
use super::{Stage, Task, Tool};

pub(super) struct Roster<'a> {
    pub constants: &'a Constants,
    pub models: Models,
    pub tools: Vec<Arc<Tool>>,
    pub frame: Frame<'a>,
}

/// Makes a task of one stage, with the constraints and variables of the task that is being read.
pub(super) type Frame<'a> = &'a dyn Fn(Stage) -> Parsed<Task>;
