//! All that a task is made from, as a run stores it.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Task;
use super::toml_tree::{self, TomlEntry};
use crate::value::Value;

/// A task's text, files and variables, from which it can be compiled again.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Definition {
    /// The file's name, as messages show it.
    pub label: String,
    /// What the task's relative paths start from.
    pub folder: PathBuf,
    pub text: String,
    /// The files that the task names, such as its schema.
    pub files: BTreeMap<String, String>,
    /// The variables that were given in place of the task's defaults.
    pub vars: BTreeMap<String, String>,
    /// The task that gives its inputs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<Box<Self>>,
    /// Whether it stands for the `[[finally]]` of this text, and not for its stages.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_finally: bool,
    /// Whether it comes from a stored run.
    #[serde(skip)]
    pub frozen: bool,
}

impl Definition {
    /// Where its file is, if it is no bundled task.
    pub fn file(&self) -> PathBuf {
        self.folder.join(Path::new(&self.label).file_name().unwrap_or_default())
    }

    /// Its text as a tree of values, if that is valid TOML.
    pub fn document(&self) -> Option<Value> {
        TomlEntry::root(&toml_tree::parse(&self.text).ok()?, &self.text).value().ok()
    }

    pub(super) fn declares(&self, var: &str) -> bool {
        self.document().is_some_and(|it| it.get("vars").and_then(|vars| vars.get(var)).is_some())
    }
}

impl Task {
    /// What differs in `edited`, in words. Comments and layout are no difference.
    pub(crate) fn changes_in(&self, edited: &Self) -> Vec<String> {
        let (old, new) = (&self.definition, &edited.definition);
        let mut changes = Vec::new();
        if old.document() != new.document() {
            changes.extend(lines_only_in(&old.text, &new.text, "was"));
            changes.extend(lines_only_in(&new.text, &old.text, "now"));
            if changes.is_empty() {
                changes.push("its lines are in another order".to_owned());
            }
        }
        for (name, text) in &old.files {
            if new.files.get(name).is_some_and(|other| other != text) {
                changes.push(format!("the file {name} was edited"));
            }
        }
        for (name, now) in &new.vars {
            if let Some(was) = self.vars.get(name).filter(|was| was.as_str() != Some(now)) {
                let was = was.excerpt();
                changes.push(format!("the variable {name} was {was} and is now {now:?}"));
            }
        }
        if let (Ok(Some(was)), Ok(Some(now))) = (self.parent(), edited.parent()) {
            let label = &now.definition.label;
            changes.extend(was.changes_in(&now).iter().map(|it| format!("in {label}: {it}")));
        }
        changes
    }
}

fn lines_only_in(text: &str, other: &str, when: &str) -> Vec<String> {
    let known: HashSet<&str> = other.lines().map(str::trim).collect();
    let lines = (1..).zip(text.lines().map(str::trim));
    let changed = lines.filter(|(_, line)| !line.is_empty() && !known.contains(line));
    changed.take(8).map(|(number, line)| format!("{when}, on line {number}: {line}")).collect()
}
