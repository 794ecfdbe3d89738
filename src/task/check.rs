//! Named conditions: checks, and the rules that hand an item over.

use super::toml_tree::{Parsed, TomlEntry};
use crate::expr::{Expr, Names, Reads, StageId, Template};

#[derive(Debug)]
pub struct Check {
    pub name: String,
    pub test: Expr,
    /// What to tell a person, in place of the expression.
    pub say: Option<Template>,
    /// Whether false is only a doubt, because what it reads is itself often wrong.
    pub only_doubts: bool,
}

impl Check {
    pub fn parse_all(entry: TomlEntry, names: &Names) -> Parsed<Vec<Self>> {
        entry.entries()?.into_iter().map(|entry| Self::parse(entry, names)).collect()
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
        self.say.iter().for_each(|say| reads.add(say.reads()));
    }
}
