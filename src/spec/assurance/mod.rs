//! The verification table: what a task must preserve, how it can fail, and what would catch that.

use std::collections::BTreeMap;

use super::Task;
use super::load::Constants;
use super::toml_tree::{Entry, Parsed, Table};
use crate::expr::Names;
use crate::suggest::hint;

#[derive(Debug, Default)]
pub struct Assurance {
    /// The variables' values that mean production.
    pub live: Option<BTreeMap<String, String>>,
}

impl Assurance {
    /// Its keys at the top of a task file.
    pub(super) const KEYS: [&str; 1] = ["live"];

    /// `task` is complete but for this.
    pub(super) fn parse(root: &Table, _task: &Task, constants: &Constants) -> Parsed<Self> {
        Ok(Self { live: root.optional("live", |live| parse_live(live, &constants.names))? })
    }
}

fn parse_live(entry: Entry, names: &Names) -> Parsed<BTreeMap<String, String>> {
    let written = entry.table(&["vars"])?.required("vars")?;
    let vars = written.named(|var| {
        if !names.vars.iter().any(|name| name == var.key) {
            let mistake = var.key_mistake(format!("the task has no variable `{}`", var.key));
            return Err(mistake.help(hint(var.key, &names.vars)));
        }
        Ok(var.scalar()?.to_string())
    })?;
    Ok(vars.into_iter().collect())
}
