//! Reads a stage, a tool or an auxiliary action, and refuses keys that do not go together.

use super::Stage;
use crate::expr::{ContextVar, Names, Shape};
use crate::task::constraints::parse_timeout;
use crate::task::declarations::Declarations;
use crate::task::effect::parse_effect;
use crate::task::repeat::Repeat;
use crate::task::toml_tree::{Parsed, TomlEntry, TomlTable};
use crate::task::{
    ActionSpec, AgentSpec, Autonomy, Check, Effect, JudgeSpec, LlmSpec, Poll, ReadBackSpec,
    TestsSpec, write,
};

const RUN_KEYS: [&str; 7] = ["name", "when", "optional", "effect", "once_per", "autonomy", "say"];
const RESULT_KEYS: [&str; 6] = ["timeout", "expect", "ground_truth", "secret", "token", "checks"];

/// The names that every expression has, and CEL's keywords.
const RESERVED: &str = "item vars run previous secrets true false null in as break const continue \
    else for function if import let loop package namespace return var void while";

impl Stage {
    pub(in crate::task) fn table(entry: TomlEntry) -> Parsed<TomlTable> {
        let keys = [&RUN_KEYS[..], &RESULT_KEYS, &ActionSpec::KEYS, &write::KEYS, &Repeat::KEYS];
        entry.table(&[&keys.concat()[..], &Poll::KEYS].concat())
    }

    /// The table of an auxiliary action, which may also have the `other` keys.
    pub fn auxiliary_table<'a>(entry: TomlEntry<'a>, other: &[&str]) -> Parsed<TomlTable<'a>> {
        entry.table(&[&ActionSpec::EXTERNAL_KEYS[..], other].concat())
    }

    /// Reads a stage, and adds its result to `names`.
    pub(in crate::task) fn parse(
        table: &TomlTable,
        names: &mut Names,
        earlier: &[Self],
        declared: &Declarations,
    ) -> Parsed<Self> {
        let entry = table.required("name")?;
        if declared.tools.iter().any(|tool| entry.text().is_ok_and(|name| name == tool.name)) {
            return Err(entry.error("a tool has this name, so no stage can"));
        }
        Self::named(parse_name(entry.text()?, entry, names)?, table, names, earlier, declared)
    }

    pub(in crate::task) fn of_tool(table: &TomlTable, declared: &Declarations) -> Parsed<Self> {
        let mut names = declared.vars.names.with(&[ContextVar::Secrets, ContextVar::Args]);
        let parameters = table.or_default("parameters", TomlEntry::entries)?;
        names.args = parameters.iter().map(|parameter| parameter.key.to_owned()).collect();
        let name = parse_name(table.owner.key, table.owner, &names)?;
        let stage = Self::named(name, table, &mut names, &[], declared)?;
        if !stage.writes() {
            table.ensure_absent(&["checks"], "is for a tool that writes")?;
        }
        Ok(stage)
    }

    fn named(
        name: String,
        table: &TomlTable,
        names: &mut Names,
        earlier: &[Self],
        declared: &Declarations,
    ) -> Parsed<Self> {
        let action = find_action(table, &name, &ActionSpec::KEYS)?;
        let reads_back = table.get("read_back").is_some();
        let for_action: &[ContextVar] = if reads_back { &[ContextVar::Before] } else { &[] };
        let for_checks: &[ContextVar] =
            if reads_back { &[ContextVar::Before, ContextVar::After] } else { &[] };
        let mut action_names = names.with(for_action);
        let repeat = Repeat::parse(table, &mut action_names, 100)?;
        let spec = match action.key {
            "agent" => ActionSpec::Agent(Box::new(AgentSpec::parse(action, names, declared)?)),
            "judge" => {
                let judge = JudgeSpec::parse(action, &name, names, earlier, declared)?;
                ActionSpec::Judge(Box::new(judge))
            }
            "llm" => ActionSpec::Llm(Box::new(LlmSpec::parse(action, names, declared)?)),
            "tests" => {
                ActionSpec::Tests(Box::new(TestsSpec::parse(action, names, earlier, declared)?))
            }
            _ => ActionSpec::parse(action, &action_names, earlier)?,
        };
        let effect = parse_effect(table, action, &spec)?;
        let fields = spec.result_fields();
        let paths = |key| {
            table.or_default(key, |all| {
                all.one_or_each(|it| write::parse_path(it, fields.as_deref()))
            })
        };
        let mut stage = Self {
            read_back: ReadBackSpec::parse(table, &name, effect, names)?,
            repeat,
            autonomy: table.or_default("autonomy", TomlEntry::variant)?,
            say: table.optional("say", |say| say.template(&names.without(ContextVar::Secrets)))?,
            when: table.optional("when", |entry| entry.expr(names))?,
            optional: table.optional("optional", |entry| entry.expr(names))?,
            once_per: table
                .optional("once_per", |entry| entry.expr(&names.without(ContextVar::Secrets)))?,
            expect: table.or_default("expect", TomlEntry::codes)?,
            max_age: None,
            needs_json: true,
            ground_truth: table.or_default("ground_truth", TomlEntry::flag)?,
            secret: paths("secret")?,
            token: paths("token")?,
            ..Self::bare(table, &name, spec, effect)?
        };
        stage.secret.extend_from_slice(&stage.token);
        stage.ensure_keys_fit(table)?;
        if let ActionSpec::Set(values) = &stage.action {
            let fields = values.iter().map(|(name, expr)| (name.clone(), expr.shape().clone()));
            names.shapes.insert(names.stages.len(), Shape::map(fields));
        }
        names.stages.push((name, stage.result_fields()));
        stage.poll = Poll::parse(table, names, |entry| declared.vars.duration(entry))?;
        stage.checks = table
            .or_default("checks", |checks| Check::parse_all(checks, &names.with(for_checks)))?;
        let own_check = stage.tests().and_then(|_| TestsSpec::check(&stage.name, names));
        stage.checks.splice(..0, own_check);
        Ok(stage)
    }

    /// An action that serves a stage or a run: a read-back, an undo, a login or the inputs.
    pub fn auxiliary(table: &TomlTable, name: &str, effect: Effect, names: &Names) -> Parsed<Self> {
        let action = find_action(table, table.owner.key, &ActionSpec::EXTERNAL_KEYS)?;
        let stage = Self::bare(table, name, ActionSpec::parse(action, names, &[])?, Some(effect))?;
        if !stage.makes().is_empty() {
            return Err(action.key_error("`makes` is for the command of a stage"));
        }
        Ok(stage)
    }

    /// A stage with only an action and a timeout.
    fn bare(
        table: &TomlTable,
        name: &str,
        action: ActionSpec,
        effect: Option<Effect>,
    ) -> Parsed<Self> {
        Ok(Self {
            name: name.to_owned(),
            action,
            effect,
            timeout: table.optional("timeout", parse_timeout)?,
            autonomy: Autonomy::Execute,
            say: None,
            once_per: None,
            read_back: None,
            repeat: None,
            poll: None,
            when: None,
            optional: None,
            expect: Vec::new(),
            ground_truth: false,
            max_age: None,
            needs_json: true,
            secret: Vec::new(),
            token: Vec::new(),
            checks: Vec::new(),
        })
    }

    fn ensure_keys_fit(&self, table: &TomlTable) -> Parsed<()> {
        let agent_or_judge = self.agent().is_some() || self.judge().is_some();
        let declared_read = self.effect == Some(Effect::Read);
        let reads = declared_read && !agent_or_judge && self.llm().is_none();
        let tool_writes = self.tools().iter().any(|tool| tool.stage().writes());
        let plain = matches!(self.action, ActionSpec::Http(_) | ActionSpec::Command(_));
        let one_call = plain && self.repeat.is_none() && self.read_back.is_none();
        let reuses_page = matches!(&self.action, ActionSpec::Browser(it) if it.open.is_none());
        let once = self.effect == Some(Effect::Once);
        let draft = self.autonomy == Autonomy::Draft;
        let forbid = |keys: &[&str], applies: bool, why: &str| {
            if applies { table.ensure_absent(keys, why) } else { Ok(()) }
        };
        forbid(&["once_per"], !once, "is for a stage with effect = \"once\"")?;
        forbid(&["resend_after"], once, "is not for a `once` write, which is never sent again")?;
        forbid(&["read_back", "expect"], agent_or_judge, "is not for an agent or a judge")?;
        forbid(&["expect"], self.llm().is_some(), "is not for `llm`")?;
        forbid(
            &[&Poll::KEYS[..], &["expect"]].concat(),
            self.tests().is_some(),
            "is not for `tests`",
        )?;
        forbid(&Poll::KEYS, !reads, "is for a request, a command, a page or an action that reads")?;
        let why = "cannot go with `makes`; check the file in a later stage";
        let other_keys = [&Repeat::KEYS[..], &Poll::KEYS, &["read_back"]].concat();
        forbid(&other_keys, !self.makes().is_empty(), why)?;
        let why = "cannot be read, because a granted tool writes";
        forbid(&["effect"], declared_read && tool_writes, why)?;
        forbid(&["ground_truth"], self.ground_truth && !reads, "is for a stage that reads")?;
        forbid(&["say"], !self.writes(), "is for a stage that writes")?;
        forbid(&["autonomy"], draft && !self.writes(), "is for a stage that writes")?;
        forbid(&Repeat::KEYS, !(reads && plain), "is for a request or a command that reads")?;
        forbid(&["secret", "token"], !one_call, "is for one request or command with no read-back")?;
        forbid(&["read_back"], reuses_page, "leaves the page, so this stage needs its own `open`")
    }

    fn result_fields(&self) -> Option<Vec<String>> {
        if self.repeat.is_some() {
            return Some(vec!["results".to_owned()]);
        }
        let mut fields = self.action.result_fields()?;
        if self.read_back.is_some() {
            fields.extend(["before", "after", "written"].map(String::from));
        }
        Some(fields)
    }
}

fn find_action<'a>(table: &TomlTable<'a>, name: &str, kinds: &[&str]) -> Parsed<TomlEntry<'a>> {
    table.one_of(kinds)?.ok_or_else(|| {
        let help = format!("give it one of {}", kinds.join(", "));
        table.owner.key_error(format!("`{name}` has no action")).help(help)
    })
}

fn parse_name(name: &str, entry: TomlEntry, names: &Names) -> Parsed<String> {
    let is_word = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if !is_word {
        let diagnostic = entry.error(format!("expressions could not name a stage called `{name}`"));
        Err(diagnostic.help("use letters, digits and _, and begin with a letter"))
    } else if RESERVED.split(' ').chain(names.cells()).any(|word| word == name) {
        Err(entry.error(format!("`{name}` is a reserved word, so no stage can have that name")))
    } else if names.stages.iter().any(|(other, _)| other == name) {
        Err(entry.error(format!("there is already a stage called `{name}`")))
    } else {
        Ok(name.to_owned())
    }
}
