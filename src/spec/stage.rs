//! One `[[stage]]`: an action, when it runs, what a repeat would do, and its checks.

use std::time::Duration;

use super::action::ActionSpec;
use super::check::Check;
use super::toml_tree::{Entry, Parsed, Table};
use crate::expr::{Expr, Names, Reads, Scope, StageSet};

const KEYS: [&str; 8] =
    ["name", "when", "optional", "effect", "timeout", "expect", "ground_truth", "checks"];

const RESERVED: [&str; 26] = [
    "item",
    "vars",
    "run",
    "previous",
    "secrets",
    "true",
    "false",
    "null",
    "in",
    "as",
    "break",
    "const",
    "continue",
    "else",
    "for",
    "function",
    "if",
    "import",
    "let",
    "loop",
    "package",
    "namespace",
    "return",
    "var",
    "void",
    "while",
];

/// What a repeat of an action would do.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effect {
    Read,
    Idempotent,
    Once,
}

#[derive(Debug)]
pub struct Stage {
    pub name: String,
    pub action: ActionSpec,
    /// `None` for a stage that only computes.
    pub effect: Option<Effect>,
    pub when: Option<Expr>,
    pub optional: Option<Expr>,
    pub timeout: Option<Duration>,
    pub expect: Vec<i32>,
    pub ground_truth: bool,
    pub checks: Vec<Check>,
}

impl Stage {
    pub fn writes(&self) -> bool {
        matches!(self.effect, Some(Effect::Idempotent | Effect::Once))
    }

    /// Whether its `when` is false already, with only part of the scope known.
    pub fn is_ruled_out(&self, scope: &Scope) -> bool {
        self.when.as_ref().is_some_and(|when| when.test(scope, &mut StageSet::new()) == Ok(false))
    }

    /// Whether, after a write, its exit code counts as a check.
    pub fn exit_is_a_check(&self) -> bool {
        matches!(self.action, ActionSpec::Command(_)) && self.effect == Some(Effect::Read)
    }

    pub(super) fn table(entry: Entry) -> Parsed<Table> {
        entry.table(&[&KEYS[..], &ActionSpec::KEYS[..]].concat())
    }

    /// Reads a stage, and adds its result to `names`.
    pub(super) fn parse(table: &Table, names: &mut Names, earlier: &[Self]) -> Parsed<Self> {
        let name = parse_name(table.required("name")?, names)?;
        let action = table.one_of(&ActionSpec::KEYS)?.ok_or_else(|| {
            let mistake = table.owner.key_mistake(format!("the stage `{name}` has no action"));
            mistake.help(format!("give it one of {}", ActionSpec::KEYS.join(", ")))
        })?;
        let spec = ActionSpec::parse(action, names, earlier)?;
        let effect = parse_effect(table, action, &spec)?;
        let ground_truth = table.or_default("ground_truth", |entry| match entry.flag()? {
            true if effect != Some(Effect::Read) => {
                Err(entry.key_mistake("only a request or a command that reads can be ground truth"))
            }
            flag => Ok(flag),
        })?;
        let when = table.optional("when", |entry| entry.expr(names))?;
        let optional = table.optional("optional", |entry| entry.expr(names))?;
        names.stages.push((name.clone(), spec.result_fields()));
        Ok(Self {
            name,
            action: spec,
            effect,
            when,
            optional,
            ground_truth,
            timeout: table.optional("timeout", super::constraints::parse_timeout)?,
            expect: table.or_default("expect", |codes| {
                codes.one_or_more()?.into_iter().map(|code| code.number(0..=999)).collect()
            })?,
            checks: table.or_default("checks", |checks| Check::parse_all(checks, names))?,
        })
    }

    pub(super) fn add_reads(&self, reads: &mut Reads) {
        reads.add(&self.action.reads());
        self.when.iter().chain(&self.optional).for_each(|expr| reads.add(expr.reads()));
        self.checks.iter().for_each(|check| check.add_reads(reads));
    }
}

fn parse_name(entry: Entry, names: &Names) -> Parsed<String> {
    let name = entry.string()?;
    let is_word = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if !is_word {
        let mistake = entry.mistake(format!("expressions could not name a stage called `{name}`"));
        Err(mistake.help("use letters, digits and _, and begin with a letter"))
    } else if RESERVED.contains(&name.as_str()) {
        Err(entry.mistake(format!("`{name}` is a reserved word, so no stage can have that name")))
    } else if names.stages.iter().any(|(other, _)| *other == name) {
        Err(entry.mistake(format!("there is already a stage called `{name}`")))
    } else {
        Ok(name)
    }
}

fn parse_effect(table: &Table, action: Entry, spec: &ActionSpec) -> Parsed<Option<Effect>> {
    const NAMES: [(&str, Effect); 3] =
        [("read", Effect::Read), ("idempotent", Effect::Idempotent), ("once", Effect::Once)];
    let stated = table.optional("effect", |entry| entry.choice(&NAMES))?;
    match (spec, stated) {
        (ActionSpec::Set(_) | ActionSpec::Extract { .. }, None | Some(Effect::Read)) => Ok(None),
        (ActionSpec::Set(_) | ActionSpec::Extract { .. }, Some(_)) => {
            Err(table.required("effect")?.mistake(format!("`{}` only computes; it cannot write", action.key)))
        }
        (_, Some(effect)) => Ok(Some(effect)),
        (ActionSpec::Browser(_), None) => Ok(Some(Effect::Read)),
        (ActionSpec::Http(http), None) if http.is_fetch() => Ok(Some(Effect::Read)),
        (_, None) => Err(action.key_mistake("this stage needs `effect`, to say what a repeat would do").help(
            "add effect = \"read\" (changes nothing), \"idempotent\" (safe to repeat) or \"once\" (never repeated)",
        )),
    }
}
