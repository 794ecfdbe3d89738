//! What a task defines once, for its agents and judges to name.

use std::sync::Arc;

use super::model::Models;
use super::schema::NamedFile;
use super::toml_tree::Parsed;
use super::vars::TaskVars;
use super::{Stage, Task, Tool};

/// A task's variables, models and tools.
pub(super) struct Declarations<'a> {
    pub vars: &'a TaskVars,
    pub models: Models,
    pub tools: Vec<Arc<Tool>>,
    pub read_file: NamedFile<'a>,
    /// Wraps stages in a task, with the constraints and variables of the enclosing task.
    pub inner_task: &'a dyn Fn(Vec<Stage>) -> Parsed<Task>,
}
