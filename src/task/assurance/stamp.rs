//! Short hashes of a task's tools, permissions and models, which show when a review is stale.
//!
//! They are made from the file's own text, so that a stamp holds across versions of this program.
//! A setting is taken as written, so that another site is no change, unless its variables grant
//! something; then it is taken as filled.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Serialize, Serializer};

use super::child;
use crate::hash::Hash;
use crate::task::toml_tree::{Parsed, TomlEntry, TomlTable};
use crate::task::vars::TaskVars;
use crate::task::{Api, Stage, Task};

const PARTS: [&str; 3] = ["tools", "permissions", "model"];
const DIGITS: usize = 6;

/// Constraints that grant nothing, such as those that set the pace.
const HARMLESS: [&str; 8] =
    ["concurrency", "per_host", "delay", "timeout", "outage", "contact", "pages", "buy_buttons"];
/// Constraints whose variables grant something.
const GRANTING: [&str; 5] = ["assets", "read_posts", "forbid", "protect", "protect_existing"];

/// Three short hashes: of a task's tools, its permissions and its models.
#[derive(Clone, Debug, Default)]
pub struct Stamp([String; 3]);

/// Lines of a place and its value. Their order does not matter.
type Facts = BTreeSet<String>;

/// Gathers the facts behind each part of a stamp.
struct FactCollector<'a> {
    vars: &'a TaskVars,
    tools: Facts,
    permissions: Facts,
    model: Facts,
}

impl Stamp {
    pub(super) fn parse(entry: TomlEntry) -> Parsed<Self> {
        let parts: Vec<String> = entry.text()?.trim().split('-').map(String::from).collect();
        let is_hash =
            |part: &String| part.len() == DIGITS && part.chars().all(|c| c.is_ascii_hexdigit());
        let help = "leave it out, and `counterfoil audit` gives one";
        match <[String; 3]>::try_from(parts) {
            Ok(parts) if parts.iter().all(is_hash) => Ok(Self(parts)),
            _ => Err(entry.error("this is not a stamp").help(help)),
        }
    }

    pub(super) fn of(root: &TomlTable, task: &Task, vars: &TaskVars) -> Parsed<Self> {
        let (tools, permissions, model) = Default::default();
        let mut facts = FactCollector { vars, tools, permissions, model };
        let entries = root.or_default("stage", TomlEntry::list)?;
        for (entry, stage) in entries.into_iter().zip(&task.stages) {
            facts.action(&stage.name, entry);
            facts.agent_or_judge(entry, stage);
        }
        for tool in root.or_default("tools", TomlEntry::entries)? {
            facts.action(tool.key, tool);
            let parameters = child(tool, "parameters").and_then(|it| it.entries().ok());
            for parameter in parameters.unwrap_or_default() {
                let place = format!("{}.{}", tool.key, parameter.key);
                let bounds = parameter.entries().unwrap_or_default().into_iter();
                for bound in bounds.filter(|bound| bound.key != "description") {
                    record(&mut facts.permissions, &place, bound, &written);
                }
            }
        }
        for session in root.or_default("sessions", TomlEntry::entries)? {
            let place = format!("sessions.{}", session.key);
            if let Some(login) = child(session, "login") {
                facts.action(&place, login);
            }
            record_keys(&mut facts.permissions, &place, session, &["hosts"], &written);
        }
        facts.action("inputs", root.required("inputs")?);
        facts.constraints(root.required("constraints")?.entries()?, task);
        Ok(Self([facts.tools, facts.permissions, facts.model].map(hash)))
    }

    /// The parts that differ.
    pub fn changes_in(&self, other: &Self) -> Vec<&'static str> {
        let parts = PARTS.into_iter().zip(self.0.iter().zip(&other.0));
        parts.filter(|(_, (old, new))| old != new).map(|(name, _)| name).collect()
    }
}

impl FactCollector<'_> {
    /// A table with an action in it: a stage, a tool, a read-back, an undo, a login or the inputs.
    fn action(&mut self, place: &str, table: TomlEntry) {
        record_keys(&mut self.permissions, place, table, &["effect", "autonomy"], &written);
        for entry in table.entries().unwrap_or_default() {
            let place = format!("{place}.{}", entry.key);
            let keys: &[&str] = match entry.key {
                "http" => &["method", "url"],
                "command" => &["run"],
                "browser" => &["open", "steps"],
                "custom" => &["name"],
                "read_back" | "undo" => {
                    self.action(&place, entry);
                    continue;
                }
                _ => continue,
            };
            record_keys(&mut self.tools, &place, entry, keys, &written);
            if ["json", "form", "body"].iter().any(|body| child(entry, body).is_some()) {
                self.tools.insert(format!("{place} has a body"));
            }
            let program = child(entry, "run").and_then(|run| run.list().ok()?.first().copied());
            self.tools.extend(program.map(|it| format!("{place} is {}", filled(self.vars, it))));
        }
    }

    /// An agent or a judge.
    fn agent_or_judge(&mut self, table: TomlEntry, stage: &Stage) {
        let Some(entry) = child(table, "agent").or(child(table, "judge")) else { return };
        let (place, vars) = (&stage.name, self.vars);
        let filled = |entry: TomlEntry| filled(vars, entry);
        let filled_unless_url = |entry: TomlEntry| match filled(entry) {
            address if address.contains("://") => written(entry),
            other => other,
        };
        let keys = ["run", "args", "preset", "tools"];
        record_keys(&mut self.tools, place, entry, &keys, &filled_unless_url);
        record_keys(&mut self.permissions, place, entry, &["pass_env", "sandbox"], &filled);
        record_keys(&mut self.permissions, place, entry, &["env"], &written);
        if stage.agent().is_some_and(|agent| agent.worktree.is_some()) {
            self.permissions.insert(format!("{place} has a worktree"));
        }
        let Some(model) = stage.model() else {
            let keys = ["model", "uses", "person"];
            return record_keys(&mut self.model, place, entry, &keys, &filled);
        };
        let api = if model.api == Api::Anthropic { "anthropic" } else { "openai" };
        let server = model.url.as_ref().map(ToString::to_string).unwrap_or_default();
        self.model.insert(format!("{place} uses {api}:{} {server}", model.name));
    }

    fn constraints(&mut self, entries: Vec<TomlEntry>, task: &Task) {
        let (facts, vars) = (&mut self.permissions, self.vars);
        for entry in entries.into_iter().filter(|entry| !HARMLESS.contains(&entry.key)) {
            if entry.key == "hosts" {
                for host in entry.entries().unwrap_or_default() {
                    record_keys(facts, host.key, host, &["robots"], &written);
                }
            } else if GRANTING.contains(&entry.key) {
                record(facts, "constraints", entry, &|entry| filled(vars, entry));
            } else {
                record(facts, "constraints", entry, &written);
            }
        }
        facts.extend(task.constraints.domains_from_inputs.then(|| "hosts from inputs".to_owned()));
    }
}

type Render<'a> = &'a dyn Fn(TomlEntry) -> String;

fn written(entry: TomlEntry) -> String {
    entry.scalar_text().unwrap_or_default()
}

/// As written, if it reads more than the variables.
fn filled(vars: &TaskVars, entry: TomlEntry) -> String {
    vars.fill(entry).unwrap_or_else(|_| written(entry))
}

fn record(facts: &mut Facts, place: &str, entry: TomlEntry, render: Render) {
    let place = format!("{place}.{}", entry.key);
    if let Ok(elements) = entry.list() {
        for (at, element) in elements.into_iter().enumerate() {
            record(facts, &format!("{place}.{at}"), element, render);
        }
    } else if let Ok(entries) = entry.entries() {
        facts.insert(place.clone());
        entries.into_iter().for_each(|entry| record(facts, &place, entry, render));
    } else {
        facts.insert(format!("{place} = {}", render(entry)));
    }
}

fn record_keys(facts: &mut Facts, place: &str, table: TomlEntry, keys: &[&str], render: Render) {
    let entries = keys.iter().filter_map(|key| child(table, key));
    entries.for_each(|entry| record(facts, place, entry, render));
}

fn hash(facts: Facts) -> String {
    if facts.is_empty() {
        return "0".repeat(DIGITS);
    }
    format!("{:.DIGITS$}", Hash::of(Vec::from_iter(facts).join("\0").as_bytes()))
}

impl fmt::Display for Stamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0.join("-"))
    }
}

impl Serialize for Stamp {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
