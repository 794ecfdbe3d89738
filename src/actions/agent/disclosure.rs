//! Which of an item's columns an agent may learn.

use std::collections::BTreeSet;

use crate::expr::{Reads, StageId};
use crate::task::{ActionSpec, Task};
use crate::value::Value;

/// The columns that an agent's instructions read, and those that its stage lists.
pub struct Disclosure<'a> {
    task: &'a Task,
    /// `None` for all of them.
    columns: Option<BTreeSet<String>>,
}

impl<'a> Disclosure<'a> {
    pub fn new(task: &'a Task, stage: StageId) -> Self {
        let reads = task.stages[stage].agent().map(|agent| agent.disclosed()).unwrap_or_default();
        let columns = reads.columns.into_iter().chain(reads.tested_columns).collect();
        Self { task, columns: (!reads.whole_item).then_some(columns) }
    }

    pub fn row(&self, item: &Value) -> Value {
        let (Some(columns), Value::Map(cells)) = (&self.columns, item) else { return item.clone() };
        let shown = cells.iter().filter(|(name, _)| columns.contains(&***name));
        Value::map(shown.map(|(name, cell)| (&**name, cell.clone())))
    }

    /// Whether a text made from these could give another column away, directly or through `set`.
    pub fn withholds(&self, reads: &Reads) -> bool {
        let Some(columns) = &self.columns else { return false };
        let mut stages = reads.stages.iter().filter_map(|id| self.task.stages.get(*id));
        reads.whole_item
            || !reads.columns.is_subset(columns)
            || !reads.tested_columns.is_subset(columns)
            || stages.any(|stage| {
                matches!(stage.action, ActionSpec::Set(_)) && self.withholds(&stage.action.reads())
            })
    }

    /// Whether the words of a failed check with this name could.
    pub fn withholds_check(&self, name: &str) -> bool {
        self.task.checks().filter(|(_, check)| check.name == name).any(|(_, check)| {
            self.withholds(check.say.as_ref().map_or(check.test.reads(), |say| say.reads()))
        })
    }
}
