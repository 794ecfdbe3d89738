//! From a task file to a [`Task`] in which every name, expression and limit has been checked.

mod action;
mod browser;
mod check;
mod constraints;
mod definition;
mod error;
mod extract;
mod ladder;
mod load;
mod stage;
#[cfg(test)]
mod tests;
mod toml_tree;

use std::path::PathBuf;
use std::time::Duration;

use url::Url;

pub use self::action::{ActionSpec, Body, CommandSpec, CustomSpec, HttpSpec};
pub use self::browser::{BrowserSpec, Element, Shot, StepSpec};
pub use self::check::Check;
pub use self::constraints::{Constraints, MOST_CONCURRENCY};
pub use self::definition::Definition;
pub use self::error::TaskError;
pub use self::extract::{Field, Locator, Pick, Reader};
pub use self::ladder::{Ladder, Rung};
pub use self::load::LONGEST_FILE;
pub use self::stage::{Effect, Stage};
pub use self::toml_tree::parse_duration;
use crate::expr::{Expr, Reads, Scope};
use crate::value::{Fields, Value};

/// The columns that every export begins with, which an output therefore cannot be called.
pub const STATUS_COLUMNS: [&str; 5] = ["key", "status", "reason", "detail", "attempts"];

/// A task that is fit to run.
#[derive(Debug)]
pub struct Task {
    pub(crate) definition: Definition,
    pub(crate) name: String,
    pub(crate) goal: String,
    pub(crate) vars: Value,
    pub(crate) inputs: Inputs,
    pub(crate) constraints: Constraints,
    pub(crate) stages: Vec<Stage>,
    pub(crate) done_when: DoneWhen,
    pub(crate) escalation: Escalation,
    pub(crate) on_end: OnEnd,
    /// All that any of its expressions reads.
    pub(crate) reads: Reads,
}

#[derive(Debug)]
pub struct Inputs {
    pub file: Option<PathBuf>,
    pub items: Option<Vec<Fields>>,
    pub key: Option<String>,
    pub sheet: Option<String>,
}

#[derive(Debug)]
pub struct DoneWhen {
    pub output: Vec<(String, Expr)>,
    pub schema: Option<jsonschema::Validator>,
    pub checks: Vec<Check>,
    pub rung: Rung,
}

#[derive(Debug)]
pub struct Escalation {
    pub attempts: u32,
    pub backoff: Duration,
    pub when: Vec<Check>,
}

/// Who is told when a run ends.
#[derive(Clone, Debug, Default)]
pub struct OnEnd {
    pub run: Option<Vec<String>>,
    pub webhook: Option<Url>,
}

impl Task {
    /// The name that its runs are filed under.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What the task is for, in its author's words.
    pub fn goal(&self) -> &str {
        &self.goal
    }

    /// Whether it has a browser stage that its variables do not rule out.
    pub(crate) fn may_browse(&self) -> bool {
        let scope = Scope { vars: self.vars.clone(), ..Scope::default() };
        self.stages.iter().any(|stage| {
            matches!(stage.action, ActionSpec::Browser(_)) && !stage.is_ruled_out(&scope)
        })
    }
}
