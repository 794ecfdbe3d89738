//! A trial's file: the task, how to reset its sandbox, and the cases.

use std::collections::BTreeMap;
use std::path::Path;

use strum::VariantArray;

use crate::engine::Reason;
use crate::error::{Diagnostic, Error};
use crate::expr::{ContextVar, Names, Template};
use crate::task::assurance::{child, names_of_a_result, sentence};
use crate::task::toml_tree::{self, Parsed, TomlEntry, TomlTable};
use crate::task::{ActionSpec, Check, Definition, Effect, Stage, Task, parse_item, source};
use crate::text::hint;
use crate::value::Fields;

type Vars = BTreeMap<String, String>;

/// A parsed trial file.
pub struct Trial {
    pub task: String,
    pub cases: Vec<TrialCase>,
}

/// One case: its input, its setup, and what must be true afterwards.
pub struct TrialCase {
    pub name: String,
    /// The task, with this case's variables.
    pub definition: Definition,
    pub items: Vec<Fields>,
    pub expected: TrialOutcome,
    /// The sandbox's reset, and then the case's own setup.
    pub preparation: Vec<Stage>,
    /// Reads of the stored state. Expressions see them after `result` and `output`.
    pub state: Vec<Stage>,
    pub checks: Vec<Check>,
}

/// How a case's items are expected to end.
pub enum TrialOutcome {
    Verified,
    /// For one of these reasons.
    HandOver(Vec<Reason>),
}

/// What the cases share.
struct Shared<'a> {
    root: TomlTable<'a>,
    folder: &'a Path,
}

impl Trial {
    /// `given` replaces the variables of the task, the trial and its cases.
    pub fn load(path: &Path, given: &[(String, String)]) -> Result<Self, Error> {
        let label = path.display().to_string();
        let text = source::read_text(path)
            .map_err(|cause| Error::Usage(format!("cannot read the trial {label}: {cause}")))?;
        let folder = std::path::absolute(path)?.parent().map(Path::to_owned).unwrap_or_default();
        let located = |diagnostic: Diagnostic| diagnostic.in_file(&label, &text);
        let tree = toml_tree::parse(&text).map_err(located)?;
        let mut root = TomlEntry::root(&tree, &text);
        root.key = "the trial";
        let shared = Shared::parse(root, &folder).map_err(located)?;
        let name = shared.root.required("task").and_then(TomlEntry::text).map_err(located)?;
        let mut trial = Self { task: String::new(), cases: Vec::new() };
        for table in shared.cases().map_err(located)? {
            let mut vars = shared.vars(&table).map_err(located)?;
            vars.extend(given.iter().cloned());
            let task = Task::load_from(&folder, Path::new(name), vars)?;
            trial.cases.push(shared.case(&table, &task, &trial.cases).map_err(located)?);
            trial.task = task.name;
        }
        Ok(trial)
    }
}

impl<'a> Shared<'a> {
    fn parse(root: TomlEntry<'a>, folder: &'a Path) -> Parsed<Self> {
        if let Some(goal) = child(root, "goal") {
            return Err(goal
                .key_error("this is a task, not a trial")
                .help("a trial is a file of cases that names its task, as in task = \"intake\""));
        }
        let root = root.table(&["task", "vars", "reset", "state", "checks", "case"])?;
        Ok(Self { root, folder })
    }

    fn cases(&self) -> Parsed<Vec<TomlTable<'a>>> {
        let entry = self.root.required("case")?;
        if entry.list().map_or(true, |cases| cases.is_empty()) {
            return Err(entry.key_error("each case begins with [[case]], in double brackets"));
        }
        let keys =
            ["name", "vars", "item", "items", "setup", "expect", "reason", "state", "checks"];
        entry.each(|case| case.table(&keys))
    }

    /// What the whole trial and the case have under one key, in that order.
    fn both(&self, case: &TomlTable<'a>, key: &str) -> Parsed<Vec<TomlEntry<'a>>> {
        let shared = self.root.or_default(key, TomlEntry::entries)?;
        Ok([shared, case.or_default(key, TomlEntry::entries)?].concat())
    }

    fn vars(&self, case: &TomlTable<'a>) -> Parsed<Vars> {
        let vars = self.both(case, "vars")?.into_iter();
        vars.map(|var| Ok((var.key.to_owned(), var.scalar()?.to_string()))).collect()
    }

    fn case(&self, table: &TomlTable<'a>, task: &Task, earlier: &[TrialCase]) -> Parsed<TrialCase> {
        let name = sentence(table.required("name")?)?;
        if earlier.iter().any(|case| case.name == name) {
            return Err(table.required("name")?.error("there is already a case of this name"));
        }
        if task.writes() && self.root.get("reset").is_none() {
            return Err((self.root.required("task")?)
                .error("this task writes, so its trial needs `reset`")
                .help("add reset.http or reset.command, to put the sandbox back before each run"));
        }
        let mut names = names_of_a_result(task).with(&[ContextVar::Secrets]);
        names.secrets = task.constraints.secrets.iter().map(|it| it.name.clone()).collect();
        let mut preparation = Vec::new();
        for steps in self.root.get("reset").into_iter().chain(table.get("setup")) {
            let names = Names { stages: Vec::new(), ..names.clone() };
            let parse = |step| self.parse_action(step, Effect::Idempotent, &names);
            preparation.extend(steps.one_or_each(parse)?);
        }
        let mut state = Vec::new();
        for entry in self.both(table, "state")? {
            let taken = ["item", "vars", "run", "previous", "secrets", "before"];
            if taken.contains(&entry.key) || names.stages.iter().any(|(it, _)| it == entry.key) {
                return Err(entry.key_error(format!("the name `{}` is taken", entry.key)));
            }
            let read = self.parse_action(entry, Effect::Read, &names)?;
            names.stages.push((entry.key.to_owned(), read.action.result_fields()));
            state.push(read);
        }
        let (names, mut checks) = (names.with(&[ContextVar::Before]), Vec::new());
        for entry in self.root.get("checks").into_iter().chain(table.get("checks")) {
            checks.extend(Check::parse_all(entry, &names)?);
        }
        let expected = TrialOutcome::parse(table)?;
        let reads_result = |check: &Check| {
            let first_read = if task.writes() { 2 } else { 0 };
            check.ready_after().is_some_and(|last| last >= first_read)
        };
        if matches!(expected, TrialOutcome::Verified) && !checks.iter().any(reads_result) {
            let source = if task.writes() { "a read in `state`" } else { "`output` or `state`" };
            return Err((table.required("name")?)
                .error("this case would only take the task's word for it")
                .help(format!("add checks.NAME = \"expression\" about {source}")));
        }
        let (definition, items) = (task.definition.clone(), parse_items(table)?);
        Ok(TrialCase { name, definition, items, expected, preparation, state, checks })
    }

    fn parse_action(&self, entry: TomlEntry, effect: Effect, names: &Names) -> Parsed<Stage> {
        let table = entry.table(&["http", "command", "browser", "timeout", "expect"])?;
        let mut stage = Stage::auxiliary(&table, entry.key, effect, names)?;
        stage.expect = table.or_default("expect", TomlEntry::codes)?;
        // A command starts in the trial's folder, which need not be the task's.
        if let ActionSpec::Command(command) = &mut stage.action
            && let Some(written) = table.get("command")
        {
            let cwd = child(written, "cwd").map_or(Ok(""), TomlEntry::text)?;
            if !cwd.starts_with(['/', '{']) {
                let folder = self.folder.to_string_lossy().replace("{{", "{{ '{{' }}");
                let cwd = Template::compile(&format!("{folder}/{cwd}"), names);
                command.cwd = Some(cwd.map_err(|error| written.error(error.message))?);
            }
        }
        Ok(stage)
    }
}

impl TrialOutcome {
    fn parse(case: &TomlTable) -> Parsed<Self> {
        let choices = [("verified", false), ("hand_over", true)];
        match (case.or_default("expect", |it| it.choice(&choices))?, case.get("reason")) {
            (false, None) => Ok(Self::Verified),
            (false, Some(stray)) => {
                Err(stray.key_error("`reason` goes with expect = \"hand_over\""))
            }
            // An item that only failed is no proof that the task knows when to ask.
            (true, None) => Ok(Self::HandOver(vec![Reason::HandedOver, Reason::Approval])),
            (true, Some(reasons)) => reasons.one_or_each(parse_reason).map(Self::HandOver),
        }
    }
}

fn parse_reason(entry: TomlEntry) -> Parsed<Reason> {
    let word = entry.text()?;
    word.parse().map_err(|_| {
        let known = Reason::VARIANTS.iter().map(Reason::to_string);
        entry.error(format!("`{word}` is not a reason")).help(hint(word, known))
    })
}

fn parse_items(case: &TomlTable) -> Parsed<Vec<Fields>> {
    let items = case.one_of(&["item", "items"])?;
    match items.map(|items| items.one_or_each(parse_item)).transpose()? {
        Some(items) if !items.is_empty() => Ok(items),
        _ => Err(case.owner.key_error("a case needs `item`, a row of the task's input")),
    }
}
