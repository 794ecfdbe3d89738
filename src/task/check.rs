//! Named conditions: checks, and the rules that hand an item over.

use serde::{Deserialize, Serialize};

use super::Task;
use super::toml_tree::{Parsed, TomlEntry};
use crate::expr::{Expr, Names, Reads, StageId, Template};

/// A named condition on an item.
#[derive(Debug)]
pub struct Check {
    pub name: String,
    pub test: Expr,
    /// The message for a person, in place of the expression.
    pub say: Option<Template>,
    /// Whether false means unclear rather than failed, because what it reads is itself often wrong.
    pub only_doubts: bool,
    /// What a person's answer to it is about, so that the answer lasts while other values move.
    pub about: Option<Expr>,
}

const RULES: &str = "escalation.when";

/// Names a check within its task, such as `page.http_200` or `escalation.when.redirected`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct CheckId(String);

impl CheckId {
    pub fn in_stage(stage: &str, check: &Check) -> Self {
        Self(format!("{stage}.{}", check.name))
    }

    pub fn in_done_when(check: &Check) -> Self {
        Self::in_stage("done_when", check)
    }

    pub fn of_rule(rule: &Check) -> Self {
        Self::in_stage(RULES, rule)
    }

    /// A rule holds an item back when it is true, and a check when it is false.
    pub fn is_rule(&self) -> bool {
        self.0.starts_with(RULES)
    }

    /// Such as `the rule redirected`.
    pub fn name(&self) -> String {
        match self.0.strip_prefix(RULES) {
            Some(rule) => format!("the rule {}", rule.trim_start_matches('.')),
            None => format!("the check {}", self.0.split_once('.').map_or("", |it| it.1)),
        }
    }
}

impl Task {
    /// Every check and rule.
    pub(crate) fn checks(&self) -> impl Iterator<Item = (CheckId, &Check)> {
        let in_stages = self.stages.iter().flat_map(|stage| {
            stage.checks.iter().map(|check| (CheckId::in_stage(&stage.name, check), check))
        });
        let at_end = self.done_when.checks.iter().map(|it| (CheckId::in_done_when(it), it));
        let rules = self.escalation.when.iter().map(|rule| (CheckId::of_rule(rule), rule));
        in_stages.chain(at_end).chain(rules)
    }

    /// Whether a check reads the value that this output is.
    pub(crate) fn checks_output(&self, output: &Expr) -> bool {
        let mut checks = self.checks().filter(|(id, _)| !id.is_rule());
        checks.any(|(_, check)| check.reads_output(output))
    }
}

impl Check {
    pub fn parse_all(entry: TomlEntry, names: &Names) -> Parsed<Vec<Self>> {
        entry.each_entry(|entry| Self::parse(entry, names))
    }

    fn parse(entry: TomlEntry, names: &Names) -> Parsed<Self> {
        let name = entry.key.to_owned();
        if !entry.is_table() {
            let test = entry.expr(names)?;
            return Ok(Self { name, test, say: None, only_doubts: false, about: None });
        }
        let table = entry.table(&["test", "say", "if_false", "about"])?;
        let test = table.required("test")?.expr(names)?;
        let only_doubts =
            table.or_default("if_false", |it| it.choice(&[("fail", false), ("unclear", true)]))?;
        let say = table.optional("say", |say| say.template(names))?;
        let about = table.optional("about", |about| about.expr(names))?;
        Ok(Self { name, test, only_doubts, say, about })
    }

    /// Whether it reads the one value of a stage's result that this output is made from.
    pub fn reads_output(&self, output: &Expr) -> bool {
        let sources: Vec<_> = output.locations().collect();
        let [source] = sources.as_slice() else { return false };
        source.stage.is_some() && self.test.locations().any(|read| read == *source)
    }

    /// The last stage that it reads, after which it can be tested.
    pub fn ready_after(&self) -> Option<StageId> {
        self.test.reads().stages.last().copied()
    }

    pub(super) fn add_reads(&self, reads: &mut Reads) {
        reads.add(self.test.reads());
        if let Some(say) = &self.say {
            reads.add(say.reads());
        }
        if let Some(about) = &self.about {
            reads.add(about.reads());
        }
    }
}
