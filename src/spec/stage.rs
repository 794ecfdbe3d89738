//! One `[[stage]]`: an action, when it runs, what a repeat would do, and its checks.

use std::sync::Arc;
use std::time::Duration;

use super::action::ActionSpec;
use super::check::Check;
use super::constants::Constants;
use super::constraints::parse_timeout;
use super::effect::{Autonomy, Effect, parse_effect};
use super::model::Models;
use super::service::Repeat;
use super::toml_tree::{Entry, Parsed, Table};
use super::tool::Frame;
use super::write::{self, ReadBack};
use super::{AgentSpec, Driver, JudgeSpec, ModelSpec, Tool, Verifier};
use crate::expr::{Expr, FieldPath, Names, Reads, Scope, Special, StageSet};

const KEYS: [&str; 10] = [
    "name",
    "when",
    "optional",
    "effect",
    "autonomy",
    "timeout",
    "expect",
    "ground_truth",
    "secret",
    "checks",
];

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

#[derive(Debug)]
pub struct Stage {
    pub name: String,
    pub action: ActionSpec,
    /// `None` for a stage that only computes.
    pub effect: Option<Effect>,
    pub autonomy: Autonomy,
    pub read_back: Option<Box<ReadBack>>,
    pub repeat: Option<Repeat>,
    pub when: Option<Expr>,
    pub optional: Option<Expr>,
    pub timeout: Option<Duration>,
    pub expect: Vec<i32>,
    pub ground_truth: bool,
    /// The fields of its result that are never stored.
    pub secret: Vec<FieldPath>,
    pub checks: Vec<Check>,
}

/// What a task defines once, for its agents and judges to name.
pub(super) struct Roster<'a> {
    pub constants: &'a Constants,
    pub models: Models,
    pub tools: Vec<Arc<Tool>>,
    pub frame: Frame<'a>,
}

impl Stage {
    /// An agent counts whatever its `effect`: nothing seen before it says what it left behind.
    pub fn writes(&self) -> bool {
        self.effect.is_some_and(Effect::writes) || self.agent().is_some()
    }

    pub fn agent(&self) -> Option<&AgentSpec> {
        if let ActionSpec::Agent(agent) = &self.action { Some(agent) } else { None }
    }

    pub fn judge(&self) -> Option<&JudgeSpec> {
        if let ActionSpec::Judge(judge) = &self.action { Some(judge) } else { None }
    }

    /// The model that the runner itself calls for it.
    pub fn model(&self) -> Option<&Arc<ModelSpec>> {
        match (self.agent().map(|it| &it.driver), self.judge().map(|it| &it.verifier)) {
            (Some(Driver::Model { model, .. }), _) | (_, Some(Verifier::Model(model))) => {
                Some(model)
            }
            _ => None,
        }
    }

    /// Its action, and those of its read-back, its undo and its tools.
    pub fn actions(&self) -> impl Iterator<Item = &ActionSpec> {
        let others = self
            .read_back
            .iter()
            .flat_map(|read_back| read_back.undo.iter().chain([&read_back.look]));
        let tools = self.agent().into_iter().flat_map(AgentSpec::tools).map(|tool| tool.stage());
        let tools = tools.flat_map(|tool| tool.read_back.iter().map(|it| &it.look).chain([tool]));
        [self].into_iter().chain(others).chain(tools).map(|stage| &stage.action)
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
        entry.table(&[&KEYS[..], &ActionSpec::KEYS, &write::KEYS, &Repeat::KEYS].concat())
    }

    /// Reads a stage, and adds its result to `names`.
    pub(super) fn parse(
        table: &Table,
        names: &mut Names,
        earlier: &[Self],
        roster: &Roster,
    ) -> Parsed<Self> {
        let entry = table.required("name")?;
        if roster.tools.iter().any(|tool| entry.text().is_ok_and(|name| name == tool.name)) {
            return Err(entry.mistake("a tool has this name, so no stage can"));
        }
        Self::named(parse_name(entry.text()?, entry, names)?, table, names, earlier, roster)
    }

    pub(super) fn of_tool(table: &Table, roster: &Roster) -> Parsed<Self> {
        let mut names = roster.constants.names.with(&[Special::Secrets, Special::Args]);
        let parameters = table.or_default("parameters", Entry::entries)?;
        names.args = parameters.iter().map(|parameter| parameter.key.to_owned()).collect();
        let name = parse_name(table.owner.key, table.owner, &names)?;
        let stage = Self::named(name, table, &mut names, &[], roster)?;
        match table.get("checks").filter(|_| !stage.writes()) {
            Some(checks) => Err(checks.key_mistake("`checks` is for a tool that writes")),
            None => Ok(stage),
        }
    }

    fn named(
        name: String,
        table: &Table,
        names: &mut Names,
        earlier: &[Self],
        roster: &Roster,
    ) -> Parsed<Self> {
        let action = find_action(table, &name, &ActionSpec::KEYS)?;
        let record: &[Special] =
            if table.get("read_back").is_some() { &[Special::Before, Special::After] } else { &[] };
        let mut action_names = names.with(&record[..record.len().min(1)]);
        let repeat = Repeat::parse(table, &mut action_names, 100)?;
        let spec = match action.key {
            "agent" => ActionSpec::Agent(Box::new(AgentSpec::parse(action, names, roster)?)),
            "judge" => ActionSpec::Judge(Box::new(JudgeSpec::parse(
                action, &name, names, earlier, roster,
            )?)),
            _ => ActionSpec::parse(action, &action_names, earlier)?,
        };
        let effect = parse_effect(table, action, &spec)?;
        let mut stage = Self {
            read_back: ReadBack::parse(table, &name, effect, names)?,
            repeat,
            autonomy: table.or_default("autonomy", |entry| {
                entry.choice(&[("execute", Autonomy::Execute), ("draft", Autonomy::Draft)])
            })?,
            when: table.optional("when", |entry| entry.expr(names))?,
            optional: table.optional("optional", |entry| entry.expr(names))?,
            expect: table.or_default("expect", Entry::codes)?,
            ground_truth: table.or_default("ground_truth", Entry::flag)?,
            secret: table.or_default("secret", |paths| {
                let fields = spec.result_fields();
                paths.one_or_each(|path| write::parse_path(path, fields.as_deref()))
            })?,
            ..Self::bare(table, &name, spec, effect)?
        };
        stage.refuse_misfits(table)?;
        names.stages.push((name, stage.result_fields()));
        stage.checks =
            table.or_default("checks", |checks| Check::parse_all(checks, &names.with(record)))?;
        Ok(stage)
    }

    /// An action that serves a stage or a run: a read-back, an undo, a login or the inputs.
    pub(super) fn errand(table: &Table, name: &str, effect: Effect, names: &Names) -> Parsed<Self> {
        let action = ActionSpec::parse(
            find_action(table, table.owner.key, &ActionSpec::REACHING)?,
            names,
            &[],
        )?;
        Self::bare(table, name, action, Some(effect))
    }

    fn bare(table: &Table, name: &str, action: ActionSpec, effect: Option<Effect>) -> Parsed<Self> {
        Ok(Self {
            name: name.to_owned(),
            action,
            effect,
            timeout: table.optional("timeout", parse_timeout)?,
            autonomy: Autonomy::Execute,
            read_back: None,
            repeat: None,
            when: None,
            optional: None,
            expect: Vec::new(),
            ground_truth: false,
            secret: Vec::new(),
            checks: Vec::new(),
        })
    }

    fn refuse_misfits(&self, table: &Table) -> Parsed<()> {
        let delegates = self.agent().is_some() || self.judge().is_some();
        let reads = self.effect == Some(Effect::Read) && !delegates;
        let tools = self.agent().map(AgentSpec::tools).unwrap_or_default();
        let harmless = self.effect == Some(Effect::Read);
        let plain = matches!(self.action, ActionSpec::Http(_) | ActionSpec::Command(_));
        let goes_on =
            matches!(&self.action, ActionSpec::Browser(browser) if browser.open.is_none());
        let rules: [(&[&str], bool, &str); 7] = [
            (&["read_back", "expect"], delegates, "is not for an agent or a judge"),
            (
                &["effect"],
                harmless && tools.iter().any(|tool| tool.stage().writes()),
                "cannot be read, because a granted tool writes",
            ),
            (&["ground_truth"], self.ground_truth && !reads, "is for a stage that reads"),
            (
                &["autonomy"],
                self.autonomy == Autonomy::Draft && !self.writes(),
                "is for a stage that writes",
            ),
            (&Repeat::KEYS, !(reads && plain), "is for a request or a command that reads"),
            (
                &["secret"],
                !plain || self.repeat.is_some() || self.read_back.is_some(),
                "is for one request or command with no read-back",
            ),
            (&["read_back"], goes_on, "leaves the page, so this stage needs its own `open`"),
        ];
        let broken = rules.into_iter().filter(|(_, misfits, _)| *misfits);
        let mut mistakes = broken.filter_map(|(keys, _, why)| {
            let entry = keys.iter().find_map(|key| table.get(key))?;
            Some(entry.key_mistake(format!("`{}` {why}", entry.key)))
        });
        mistakes.next().map_or(Ok(()), Err)
    }

    fn result_fields(&self) -> Option<Vec<String>> {
        if self.repeat.is_some() {
            return Some(vec!["results".to_owned()]);
        }
        let record =
            ["before", "after", "written"].into_iter().filter(|_| self.read_back.is_some());
        Some(self.action.result_fields()?.into_iter().chain(record.map(String::from)).collect())
    }

    pub(super) fn add_reads(&self, reads: &mut Reads) {
        reads.add(&self.action.reads());
        let repeat = self.repeat.as_ref().map(Repeat::expr);
        self.when
            .iter()
            .chain(&self.optional)
            .chain(repeat)
            .for_each(|expr| reads.add(expr.reads()));
        self.checks.iter().for_each(|check| check.add_reads(reads));
        self.read_back.iter().for_each(|read_back| read_back.add_reads(reads));
    }
}

fn find_action<'a>(table: &Table<'a>, name: &str, kinds: &[&str]) -> Parsed<Entry<'a>> {
    table.one_of(kinds)?.ok_or_else(|| {
        table
            .owner
            .key_mistake(format!("`{name}` has no action"))
            .help(format!("give it one of {}", kinds.join(", ")))
    })
}

fn parse_name(name: &str, entry: Entry, names: &Names) -> Parsed<String> {
    let name = name.to_owned();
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
