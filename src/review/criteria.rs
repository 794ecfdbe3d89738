//! Which changes to a task are changes of criteria, so that its evidence stays valid.

use std::path::PathBuf;

use serde_json::Value as Json;

use crate::credentials::ensure_no_credential;
use crate::error::Error;
use crate::task::{Definition, Task, mentions_var};

/// What a person asks to change.
#[derive(Default)]
pub struct NewCriteria {
    pub task: Option<PathBuf>,
    pub vars: Vec<(String, String)>,
}

impl NewCriteria {
    /// The task file that was given, or else the run's task, with the new variables added.
    pub(super) fn load(&self, old: &Task) -> Result<Definition, Error> {
        self.vars.iter().try_for_each(|(name, value)| ensure_no_credential(name, value))?;
        let mut vars = old.definition.vars.clone();
        vars.extend(self.vars.iter().cloned());
        let definition = match &self.task {
            Some(path) => {
                let vars = vars.iter().map(|(name, value)| (&**name, &**value));
                Task::load(path, &vars.collect::<Vec<_>>())?.definition
            }
            None => old.definition.clone(),
        };
        Ok(Definition { vars, ..definition })
    }
}

/// The run's task with the `given` criteria, if they amount to any change.
pub(super) fn changed_task(old: &Task, given: &Definition) -> Result<Option<Task>, Error> {
    let Definition { text, files, vars, .. } = given.clone();
    // It keeps the old file's name and folder, which name the task and anchor its paths.
    let new = Task::from_definition(Definition { text, files, vars, ..old.definition.clone() })?;
    if old.changes_in(&new).is_empty() {
        return Ok(None);
    }
    match beyond_criteria(old, &new) {
        None => Ok(Some(new)),
        Some(what) => Err(Error::Usage(format!(
            "a recheck may change only checks, rules, extraction and outputs, but {what}; start a new run for that"
        ))),
    }
}

fn beyond_criteria(old: &Task, new: &Task) -> Option<String> {
    let ((was, schema), (now, _)) = (work_of(old), work_of(new));
    if let Some(keys) = first_difference(&was, &now) {
        return Some(format!("`{}` differs", keys.join(".")));
    }
    for (name, text) in &old.definition.files {
        if schema != *name && new.definition.files.get(name).is_some_and(|now| now != text) {
            return Some(format!("the file {name} was edited"));
        }
    }
    if new.reads.previous && !old.reads.previous {
        return Some("the run did not look up `previous`, which is now read".to_owned());
    }
    let work = now.to_string();
    let name = new.changed_vars(old).find(|name| mentions_var(&work, name))?;
    Some(format!("the variable {name} also shapes the work"))
}

/// A task without its criteria, and the name of its schema.
fn work_of(task: &Task) -> (Json, Json) {
    let mut work = serde_json::to_value(task.definition.document()).unwrap_or_default();
    let schema = work["done_when"]["schema"].clone();
    remove(Some(&mut work), &["vars", "done_when"]);
    remove(work.get_mut("escalation"), &["when"]);
    if let Some(Json::Object(hosts)) = work.pointer_mut("/constraints/hosts") {
        hosts.values_mut().for_each(|host| remove(Some(host), &["selectors"]));
    }
    if let Some(Json::Array(stages)) = work.get_mut("stage") {
        stages.iter_mut().for_each(|stage| remove(Some(stage), &["checks", "set", "extract"]));
        let name = |stage: &Json| stage["name"].as_str().unwrap_or_default().to_owned();
        let by_name = stages.iter().map(|stage| (name(stage), stage.clone()));
        let order: Json = stages.iter().map(|stage| stage["name"].clone()).collect();
        work["stage"] = by_name.chain([("(their order)".to_owned(), order)]).collect();
    }
    (work, schema)
}

fn remove(table: Option<&mut Json>, keys: &[&str]) {
    if let Some(Json::Object(table)) = table {
        table.retain(|key, _| !keys.contains(&key.as_str()));
    }
}

/// The keys that lead to it. An empty table is as good as none.
fn first_difference<'a>(old: &'a Json, new: &'a Json) -> Option<Vec<&'a str>> {
    if [old, new].iter().any(|side| !side.is_object() && !side.is_null()) {
        return (old != new).then(Vec::new);
    }
    let mut keys = [old, new].into_iter().filter_map(Json::as_object).flat_map(|it| it.keys());
    keys.find_map(|key| Some([vec![&**key], first_difference(&old[key], &new[key])?].concat()))
}
