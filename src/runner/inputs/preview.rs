//! Reading a task's inputs only to say what would happen.

use super::loader::{InputLoader, scope};
use super::source;
use crate::actions::{self, Prepared};
use crate::catalogue::Entry;
use crate::error::Error;
use crate::expr::{ContextVar, Scope};
use crate::runner::Options;
use crate::task::{ActionSpec, Task};

/// What a run would work on. Making one sends nothing and stores nothing.
pub struct InputPreview {
    pub items: u64,
    /// Each host, with how many items go there first.
    pub hosts: Vec<(String, u64)>,
}

impl InputPreview {
    /// `None` if there is no input to read. `each` gets every item's key and first action.
    pub fn make(
        task: &Task,
        options: &Options,
        mut each: impl FnMut(&str, &dyn Fn() -> String),
    ) -> Result<Option<Self>, Error> {
        let Some(source) = source(task, options) else { return Ok(None) };
        let Some(mut loader) = InputLoader::open(task, &source, options)? else {
            return Ok(Some(Self { items: 0, hosts: Vec::new() }));
        };
        for entry in &mut loader {
            let Entry::Item(item) = entry? else { continue };
            each(&item.key, &|| match &item.doubt {
                Some(doubt) => format!("would go to a person: {}", doubt.detail),
                None => first_action(task, scope(task, &item.cells.0)),
            });
        }
        loader.log_notes();
        let items = loader.lanes.values().sum();
        let hosts = loader.lanes.into_iter().filter(|(host, _)| !host.is_empty()).collect();
        Ok(Some(Self { items, hosts }))
    }
}

fn first_action(task: &Task, mut scope: Scope) -> String {
    for stage in &task.stages {
        let result = match &stage.action {
            _ if stage.is_ruled_out(&scope) => None,
            ActionSpec::Set(values) => actions::set(values, &scope).values.map(|it| it.0),
            ActionSpec::Extract { .. } => None,
            _ => {
                let request = Prepared::preview(stage, &scope.with(ContextVar::Cursor, "".into()));
                return request.map_or_else(
                    |fault| format!("cannot begin: {}", fault.detail),
                    |request| request.describe(),
                );
            }
        };
        scope.stages.push(result.unwrap_or_default());
    }
    "only computes".to_owned()
}
