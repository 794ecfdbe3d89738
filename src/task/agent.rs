//! An `agent` stage: who does the work, where, and with what.

use std::sync::Arc;

use super::action::parse_arguments;
use super::declarations::Declarations;
use super::model::ModelSpec;
use super::toml_tree::{Parsed, TomlEntry, TomlTable};
use super::tool::Tool;
use super::vars::TaskVars;
use crate::expr::{ContextVar, Names, Reads, Template};

pub(super) const RESULT_FIELDS: [&str; 8] =
    ["claim", "output", "summary", "cost", "session", "workspace", "diff", "changed"];

const PROGRAM_KEYS: [&str; 5] = ["args", "uses", "env", "pass_env", "sandbox"];

/// An `agent` action.
#[derive(Debug)]
pub struct AgentSpec {
    pub driver: Driver,
    /// What to do with this item, beyond the task's goal.
    pub instructions: Option<Template>,
    /// The columns that it is shown, beyond those that `instructions` reads. `*` is all of them.
    columns: Vec<String>,
    pub workspace: Option<Template>,
    pub worktree: Option<Worktree>,
}

/// What does an agent's work: an external program, or a model that the runner calls with tools.
#[derive(Debug)]
pub enum Driver {
    Program(AgentProgram),
    Model { model: Arc<ModelSpec>, tools: Vec<Arc<Tool>> },
}

/// An agent that runs as an external program.
#[derive(Debug)]
pub struct AgentProgram {
    pub preset: Option<Preset>,
    /// The program and its first arguments. Empty for a preset's default program.
    pub run: Vec<Template>,
    /// Arguments after the preset's own.
    pub args: Vec<Template>,
    /// The model that it works with, according to the task.
    pub uses: Option<String>,
    pub env: Vec<(String, Template)>,
    /// The runner's environment variables that it may have.
    pub pass_env: Vec<String>,
    pub sandbox: Option<Sandbox>,
}

/// An agent program whose arguments and output the runner knows.
#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Preset {
    Claude,
    Codex,
}

/// What an agent's program may reach.
#[derive(Debug)]
pub struct Sandbox {
    pub network: bool,
    /// Paths outside the workspace that it may change.
    pub writable: Vec<String>,
    /// Paths that it may not read, beside the store.
    pub hide: Vec<String>,
}

/// Gives each item a git worktree of its own.
#[derive(Debug)]
pub struct Worktree {
    /// What the first item starts from.
    pub from: String,
    /// Whether each later one starts from the last verified commit.
    pub chain: bool,
}

impl AgentSpec {
    pub(super) fn parse(entry: TomlEntry, names: &Names, declared: &Declarations) -> Parsed<Self> {
        let others =
            ["run", "preset", "model", "tools", "instructions", "columns", "workspace", "worktree"];
        let table = entry.table(&[&others[..], &PROGRAM_KEYS].concat())?;
        let without_secrets = names.without(ContextVar::Secrets);
        let driver = match table.get("model") {
            Some(model) => {
                for key in PROGRAM_KEYS.iter().chain(&["run", "preset"]) {
                    table.one_of(&["model", key])?;
                }
                let name = declared.vars.fill(model)?;
                Driver::Model {
                    model: ModelSpec::find(&name, model, &declared.models)?,
                    tools: table.or_default("tools", |tools| Tool::grant(tools, declared))?,
                }
            }
            None => Driver::Program(AgentProgram::parse(&table, names, declared.vars)?),
        };
        Ok(Self {
            driver,
            instructions: table.optional("instructions", |text| text.template(&without_secrets))?,
            columns: table.or_default("columns", |names| names.one_or_each(TomlEntry::string))?,
            workspace: table.optional("workspace", |path| path.template(&without_secrets))?,
            worktree: table.or_default("worktree", |it| parse_worktree(it, declared.vars))?,
        })
    }

    /// What it is shown of the item.
    pub fn disclosed(&self) -> Reads {
        let whole_item = self.columns.iter().any(|name| name == "*");
        let columns = self.columns.iter().filter(|name| *name != "*").cloned().collect();
        let mut reads =
            Reads { item: !self.columns.is_empty(), whole_item, columns, ..Reads::default() };
        self.instructions.iter().for_each(|text| reads.add(text.reads()));
        reads
    }

    pub fn tools(&self) -> &[Arc<Tool>] {
        match &self.driver {
            Driver::Model { tools, .. } => tools,
            Driver::Program(_) => &[],
        }
    }

    /// The name of the model behind it, if that is known.
    pub fn model_name(&self) -> Option<&str> {
        match &self.driver {
            Driver::Model { model, .. } => Some(&model.name),
            Driver::Program(program) => program.uses.as_deref(),
        }
    }

    pub(super) fn templates(&self) -> Vec<&Template> {
        let mut templates: Vec<_> = self.instructions.iter().chain(&self.workspace).collect();
        if let Driver::Program(AgentProgram { run, args, env, .. }) = &self.driver {
            templates.extend(run.iter().chain(args).chain(env.iter().map(|(_, value)| value)));
        }
        templates
    }
}

impl AgentProgram {
    fn parse(table: &TomlTable, names: &Names, vars: &TaskVars) -> Parsed<Self> {
        table.ensure_absent(&["tools"], "is for `model`; a program brings its own")?;
        let preset = table.or_default("preset", |entry| match vars.fill(entry)?.as_str() {
            "" => Ok(None),
            "claude" => Ok(Some(Preset::Claude)),
            "codex" => Ok(Some(Preset::Codex)),
            other => Err(entry
                .error(format!("there is no preset `{other}`"))
                .help("the presets are claude and codex")),
        })?;
        let run = table.or_default("run", |run| parse_arguments(run, names))?;
        if preset.is_none() && run.is_empty() {
            let diagnostic = table.owner.key_error("`agent` needs `run`, `preset` or `model`");
            return Err(diagnostic.help("such as run = [\"my-agent\"], or preset = \"claude\""));
        }
        let words = |entry: TomlEntry| -> Parsed<Vec<String>> {
            let lists = entry.one_or_each(|it| vars.fill(it))?.join(",");
            let words = lists.split(',').map(str::trim).filter(|word| !word.is_empty());
            Ok(words.map(String::from).collect())
        };
        let sandbox = table.or_default("sandbox", |entry| {
            if !entry.is_table() {
                let default = Sandbox { network: true, writable: Vec::new(), hide: Vec::new() };
                return Ok(vars.flag(entry)?.then_some(default));
            }
            let table = entry.table(&["network", "writable", "hide"])?;
            Ok(Some(Sandbox {
                network: table.optional("network", |it| vars.flag(it))?.unwrap_or(true),
                writable: table.or_default("writable", words)?,
                hide: table.or_default("hide", words)?,
            }))
        })?;
        Ok(Self {
            preset,
            run,
            args: table.or_default("args", |args| args.each(|arg| arg.template(names)))?,
            uses: table.optional("uses", |it| vars.fill(it))?.filter(|name| !name.is_empty()),
            env: table.or_default("env", |env| env.named(|value| value.template(names)))?,
            pass_env: table.or_default("pass_env", words)?,
            sandbox,
        })
    }
}

fn parse_worktree(entry: TomlEntry, vars: &TaskVars) -> Parsed<Option<Worktree>> {
    let head = || "HEAD".to_owned();
    if !entry.is_table() {
        return Ok(vars.flag(entry)?.then(|| Worktree { from: head(), chain: false }));
    }
    let table = entry.table(&["from", "chain"])?;
    Ok(Some(Worktree {
        from: table.optional("from", |from| vars.fill(from))?.unwrap_or_else(head),
        chain: table.or_default("chain", |chain| vars.flag(chain))?,
    }))
}
