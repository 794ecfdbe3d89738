//! Named conditions: checks, and the rules that hand an item over.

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
}

impl Check {
    pub fn parse_all(entry: TomlEntry, names: &Names) -> Parsed<Vec<Self>> {
        entry.each_entry(|entry| Self::parse(entry, names))
    }

    fn parse(entry: TomlEntry, names: &Names) -> Parsed<Self> {
        let name = entry.key.to_owned();
        if !entry.is_table() {
            return Ok(Self { name, test: entry.expr(names)?, say: None, only_doubts: false });
        }
        let table = entry.table(&["test", "say", "if_false"])?;
        let test = table.required("test")?.expr(names)?;
        let only_doubts =
            table.or_default("if_false", |it| it.choice(&[("fail", false), ("unclear", true)]))?;
        Ok(Self { name, test, only_doubts, say: table.optional("say", |say| say.template(names))? })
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
    }
}
