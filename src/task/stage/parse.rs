//! Reads a stage, a tool or an errand from its table, and refuses keys that do not go together.

use super::Stage;
use crate::expr::{ContextVar, Names, Shape};
use crate::task::constraints::parse_timeout;
use crate::task::declarations::Declarations;
use crate::task::effect::parse_effect;
use crate::task::repeat::Repeat;
use crate::task::toml_tree::{Parsed, TomlEntry, TomlTable};
use crate::task::{ActionSpec, AgentSpec, Autonomy, Check, Effect, JudgeSpec, ReadBackSpec, write};

const KEYS: [&str; 11] = [
    "name",
    "when",
    "optional",
    "effect",
    "once_per",
    "autonomy",
    "timeout",
    "expect",
    "ground_truth",
    "secret",
    "checks",
];

/// The names that every expression has, and CEL's own words.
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

impl Stage {
    pub(in crate::task) fn table(entry: TomlEntry) -> Parsed<TomlTable> {
        entry.table(&[&KEYS[..], &ActionSpec::KEYS, &write::KEYS, &Repeat::KEYS].concat())
    }

    /// Reads a stage, and adds its result to `names`.
    pub(in crate::task) fn parse(
        table: &TomlTable,
        names: &mut Names,
        earlier: &[Self],
        declarations: &Declarations,
    ) -> Parsed<Self> {
        let entry = table.required("name")?;
        if declarations.tools.iter().any(|tool| entry.text().is_ok_and(|name| name == tool.name)) {
            return Err(entry.error("a tool has this name, so no stage can"));
        }
        Self::named(parse_name(entry.text()?, entry, names)?, table, names, earlier, declarations)
    }

    pub(in crate::task) fn of_tool(table: &TomlTable, declarations: &Declarations) -> Parsed<Self> {
        let mut names = declarations.vars.names.with(&[ContextVar::Secrets, ContextVar::Args]);
        let parameters = table.or_default("parameters", TomlEntry::entries)?;
        names.args = parameters.iter().map(|parameter| parameter.key.to_owned()).collect();
        let name = parse_name(table.owner.key, table.owner, &names)?;
        let stage = Self::named(name, table, &mut names, &[], declarations)?;
        match table.get("checks").filter(|_| !stage.writes()) {
            Some(checks) => Err(checks.key_error("`checks` is for a tool that writes")),
            None => Ok(stage),
        }
    }

    fn named(
        name: String,
        table: &TomlTable,
        names: &mut Names,
        earlier: &[Self],
        declarations: &Declarations,
    ) -> Parsed<Self> {
        let action = find_action(table, &name, &ActionSpec::KEYS)?;
        let reads_back = table.get("read_back").is_some();
        let for_action: &[ContextVar] = if reads_back { &[ContextVar::Before] } else { &[] };
        let for_checks: &[ContextVar] =
            if reads_back { &[ContextVar::Before, ContextVar::After] } else { &[] };
        let mut action_names = names.with(for_action);
        let repeat = Repeat::parse(table, &mut action_names, 100)?;
        let spec = match action.key {
            "agent" => ActionSpec::Agent(Box::new(AgentSpec::parse(action, names, declarations)?)),
            "judge" => ActionSpec::Judge(Box::new(JudgeSpec::parse(
                action,
                &name,
                names,
                earlier,
                declarations,
            )?)),
            _ => ActionSpec::parse(action, &action_names, earlier)?,
        };
        let effect = parse_effect(table, action, &spec)?;
        let mut stage = Self {
            read_back: ReadBackSpec::parse(table, &name, effect, names)?,
            repeat,
            autonomy: table.or_default("autonomy", |entry| {
                entry.choice(&[("execute", Autonomy::Execute), ("draft", Autonomy::Draft)])
            })?,
            when: table.optional("when", |entry| entry.expr(names))?,
            optional: table.optional("optional", |entry| entry.expr(names))?,
            once_per: table
                .optional("once_per", |entry| entry.expr(&names.without(ContextVar::Secrets)))?,
            expect: table.or_default("expect", TomlEntry::codes)?,
            ground_truth: table.or_default("ground_truth", TomlEntry::flag)?,
            secret: table.or_default("secret", |paths| {
                let fields = spec.result_fields();
                paths.one_or_each(|path| write::parse_path(path, fields.as_deref()))
            })?,
            ..Self::bare(table, &name, spec, effect)?
        };
        stage.ensure_keys_fit(table)?;
        if let ActionSpec::Set(values) = &stage.action {
            let fields = values.iter().map(|(name, expr)| (name.clone(), expr.shape().clone()));
            names.shapes.insert(names.stages.len(), Shape::map(fields));
        }
        names.stages.push((name, stage.result_fields()));
        stage.checks = table
            .or_default("checks", |checks| Check::parse_all(checks, &names.with(for_checks)))?;
        Ok(stage)
    }

    /// An action that serves a stage or a run: a read-back, an undo, a login or the inputs.
    pub fn auxiliary(table: &TomlTable, name: &str, effect: Effect, names: &Names) -> Parsed<Self> {
        let action = ActionSpec::parse(
            find_action(table, table.owner.key, &ActionSpec::REACHING)?,
            names,
            &[],
        )?;
        Self::bare(table, name, action, Some(effect))
    }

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
            once_per: None,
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

    fn ensure_keys_fit(&self, table: &TomlTable) -> Parsed<()> {
        let delegates = self.agent().is_some() || self.judge().is_some();
        let reads = self.effect == Some(Effect::Read) && !delegates;
        let tools = self.agent().map(AgentSpec::tools).unwrap_or_default();
        let harmless = self.effect == Some(Effect::Read);
        let plain = matches!(self.action, ActionSpec::Http(_) | ActionSpec::Command(_));
        let goes_on =
            matches!(&self.action, ActionSpec::Browser(browser) if browser.open.is_none());
        let once = self.effect == Some(Effect::Once);
        let rules: [(&[&str], bool, &str); 9] = [
            (&["once_per"], !once, "is for a stage with effect = \"once\""),
            (&["resend_after"], once, "is not for a `once` write, which is never sent again"),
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
            Some(entry.key_error(format!("`{}` {why}", entry.key)))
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
}

fn find_action<'a>(table: &TomlTable<'a>, name: &str, kinds: &[&str]) -> Parsed<TomlEntry<'a>> {
    table.one_of(kinds)?.ok_or_else(|| {
        table
            .owner
            .key_error(format!("`{name}` has no action"))
            .help(format!("give it one of {}", kinds.join(", ")))
    })
}

fn parse_name(name: &str, entry: TomlEntry, names: &Names) -> Parsed<String> {
    let name = name.to_owned();
    let is_word = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if !is_word {
        let diagnostic = entry.error(format!("expressions could not name a stage called `{name}`"));
        Err(diagnostic.help("use letters, digits and _, and begin with a letter"))
    } else if RESERVED.contains(&name.as_str()) {
        Err(entry.error(format!("`{name}` is a reserved word, so no stage can have that name")))
    } else if names.stages.iter().any(|(other, _)| *other == name) {
        Err(entry.error(format!("there is already a stage called `{name}`")))
    } else {
        Ok(name)
    }
}
