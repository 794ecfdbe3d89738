//! The verification table: what a task must preserve, how it can fail, and what would catch that.

mod behaviour;
mod capability;
mod checks;
mod control;
mod enforcement;
mod monitor;
mod stamp;
mod tier;

use std::collections::BTreeMap;

use serde::Serialize;

pub use self::behaviour::{Behaviour, Difficulty, Expectation, Risk, Severity};
pub use self::capability::{Capability, CapabilityKind};
pub use self::control::{Control, ControlType};
pub use self::monitor::{Measure, Monitor, RateName, Side};
pub use self::stamp::Stamp;
pub use self::tier::Tier;
use super::Task;
use super::toml_tree::{Parsed, TomlEntry, TomlTable};
use super::vars::TaskVars;
use crate::expr::Names;
use crate::text::{hint, one_line};
use crate::value::Value;

/// A task's verification table, tier and monitors.
#[derive(Debug, Default)]
pub struct Assurance {
    pub tier: Option<Tier>,
    pub preserve: Vec<String>,
    pub review: Option<TableReview>,
    pub behaviours: Vec<Behaviour>,
    pub monitors: Vec<Monitor>,
    /// Whether `[on_end]` notifies only when a monitor raises an alert.
    pub tell_only_alerts: bool,
    /// The variables' values that mean production.
    pub live: Option<BTreeMap<String, String>>,
    /// Its tools, permissions and models, as they are with these variables.
    pub stamp: Stamp,
}

/// Who last reviewed the table, and what the task could do then.
#[derive(Clone, Debug, Serialize)]
pub struct TableReview {
    pub by: String,
    pub on: Option<String>,
    pub stamp: Option<Stamp>,
}

impl Assurance {
    /// Its keys at the top of a task file.
    pub(super) const KEYS: [&str; 4] = ["assurance", "behaviour", "monitors", "live"];

    /// `task` is complete except for its `assurance`.
    pub(super) fn parse(root: &TomlTable, task: &Task, vars: &TaskVars) -> Parsed<Self> {
        let mut assurance = Self {
            monitors: root
                .or_default("monitors", |all| all.each_entry(|it| Monitor::parse(it, task)))?,
            live: root.optional("live", |live| parse_live(live, &vars.names))?,
            stamp: Stamp::of(root, task, vars)?,
            ..Self::default()
        };
        if let Some(when) = root.get("on_end").and_then(|on_end| child(on_end, "when")) {
            assurance.tell_only_alerts = when.choice(&[("always", false), ("alert", true)])?;
            if assurance.tell_only_alerts && assurance.monitors.is_empty() {
                return Err(when.error("the task has no monitor, so nobody would ever be told"));
            }
        }
        if let Some(entry) = root.get("assurance") {
            let table = entry.table(&["tier", "preserve", "reviewed"])?;
            assurance.tier = table.optional("tier", |tier| Tier::parse(tier, task))?;
            assurance.review = table.optional("reviewed", TableReview::parse)?;
            assurance.preserve = table.or_default("preserve", |list| list.one_or_each(sentence))?;
        }
        if let Some(entry) = root.get("behaviour") {
            if entry.is_table() {
                let message = "a behaviour begins with [[behaviour]], in double brackets";
                return Err(entry.key_error(message));
            }
            let controls = Control::all(task, &assurance.monitors);
            let capabilities = Capability::all(task);
            assurance.behaviours =
                entry.each(|it| Behaviour::parse(it, &controls, &capabilities))?;
        }
        Ok(assurance)
    }
}

impl TableReview {
    fn parse(entry: TomlEntry) -> Parsed<Self> {
        let table = entry.table(&["by", "on", "stamp"])?;
        Ok(Self {
            by: sentence(table.required("by")?)?,
            on: table.optional("on", TomlEntry::scalar_text)?,
            stamp: table.optional("stamp", Stamp::parse)?,
        })
    }
}

fn parse_live(entry: TomlEntry, names: &Names) -> Parsed<BTreeMap<String, String>> {
    let written = entry.table(&["vars"])?.required("vars")?;
    let vars = written.named(|var| {
        if !names.vars.iter().any(|name| name == var.key) {
            let diagnostic = var.key_error(format!("the task has no variable `{}`", var.key));
            return Err(diagnostic.help(hint(var.key, &names.vars)));
        }
        var.scalar_text()
    })?;
    if vars.is_empty() {
        let diagnostic = written.error("with no variable, a local run would pass for a live one");
        return Err(diagnostic.help("name the variables that point the task at the real service"));
    }
    Ok(vars.into_iter().collect())
}

/// What an expression about a finished item can name: `result` and `output`, as if two stages.
pub fn names_of_a_result(task: &Task) -> Names {
    let outputs = task.done_when.output.iter().map(|(name, _)| name.clone()).collect();
    let vars = match &task.vars {
        Value::Map(vars) => vars.keys().map(ToString::to_string).collect(),
        _ => Vec::new(),
    };
    let result = super::STATUS_COLUMNS.map(String::from).into();
    Names {
        vars,
        stages: vec![("result".to_owned(), Some(result)), ("output".to_owned(), Some(outputs))],
        ..Names::default()
    }
}

/// Text that is not blank, on one line.
pub fn sentence(entry: TomlEntry) -> Parsed<String> {
    match one_line(entry.text()?) {
        text if text.is_empty() => Err(entry.error(format!("`{}` is empty", entry.key))),
        text => Ok(text),
    }
}

pub fn child<'a>(entry: TomlEntry<'a>, key: &str) -> Option<TomlEntry<'a>> {
    entry.entries().ok()?.into_iter().find(|child| child.key == key)
}
