//! What a task defines once, for its agents and judges to name.

use std::sync::Arc;

use super::model::Models;
use super::toml_tree::Parsed;
use super::vars::TaskVars;
use super::{Stage, Task, Tool};

pub(super) struct Declarations<'a> {
    pub vars: &'a TaskVars,
    pub models: Models,
    pub tools: Vec<Arc<Tool>>,
    pub frame: ToolTaskBuilder<'a>,
}

/// Makes a task of one stage, with the constraints and variables of the task that is being read.
pub(super) type ToolTaskBuilder<'a> = &'a dyn Fn(Stage) -> Parsed<Task>;
