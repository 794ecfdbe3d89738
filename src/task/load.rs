//! Reads the parts of a task file, and refuses a task that could prove nothing.

use std::cell::RefCell;
use std::path::Path;
use std::time::Duration;

use super::action::parse_arguments;
use super::assurance::Assurance;
use super::declarations::Declarations;
use super::schema::NamedFile;
use super::toml_tree::{self, Parsed, TomlEntry, TomlTable};
use super::vars::TaskVars;
use super::{
    ActionSpec, Alerts, CatalogueSpec, Check, Constraints, Definition, DoneWhen, Effect,
    EscalationSpec, ExtractReader, InputSpec, ModelSpec, OnEnd, Rung, STATUS_COLUMNS, Schema,
    SessionSpec, Stage, Task, Tool, agent_rules, finally, rung,
};
use crate::error::{Diagnostic, TaskError};
use crate::expr::{ContextVar, Names, Reads};
use crate::value::Value;

pub const MAX_TASK_FILE_BYTES: usize = 1 << 20;

const REQUIRED_PARTS: [(&str, &str); 5] = [
    ("goal", "goal = \"What this task is for.\""),
    ("inputs", "[inputs], with file = \"...\" or items = [...]"),
    ("constraints", "[constraints], with the domains that it may reach"),
    ("done_when", "[done_when], with the output that each item must give"),
    ("escalation", "[escalation], with attempts = 3"),
];

/// Gives the text of a file that the task names, or why it cannot.
pub type ReadFile<'a> = &'a dyn Fn(&Path) -> Result<String, String>;

impl Task {
    /// Files that the definition does not hold yet are read with `read_file` and added to it.
    pub(crate) fn compile(definition: Definition, read_file: ReadFile) -> Result<Self, TaskError> {
        load(&definition, read_file)
            .map_err(|diagnostic| diagnostic.in_file(&definition.label, &definition.text))
    }
}

fn load(definition: &Definition, read_file: ReadFile) -> Parsed<Task> {
    if definition.text.len() > MAX_TASK_FILE_BYTES {
        let label = &definition.label;
        return Err(Diagnostic::new(format!("{label}: a task file may be 1 MiB at most")));
    }
    let tree = toml_tree::parse(&definition.text)?;
    let root = parse_root(TomlEntry::root(&tree, &definition.text))?;
    let mut vars = TaskVars::parse(&root, &definition.vars)?;
    vars.names.frozen = definition.frozen;
    let constraints = Constraints::parse(root.required("constraints")?, &vars)?;
    vars.names.secrets = constraints.secrets.iter().map(|secret| secret.name.clone()).collect();
    let done =
        root.required("done_when")?.table(&["output", "schema", "checks", "rung", "spot_check"])?;

    let mut names = vars.names.with(&[ContextVar::Secrets, ContextVar::BrowserHosts]);
    let outputs = done.or_default("output", TomlEntry::entries)?;
    names.outputs = outputs.iter().map(|output| output.key.to_owned()).collect();
    let stem = Path::new(&definition.label).file_stem().unwrap_or_default().to_string_lossy();
    let name = root.optional("name", parse_nonblank)?.unwrap_or_else(|| stem.into_owned());
    let files = RefCell::new(definition.files.clone());
    let read_file = &|name: &str| {
        let kept = files.borrow().get(name).cloned();
        let text = kept.map_or_else(|| read_file(&definition.folder.join(name)), Ok)?;
        files.borrow_mut().insert(name.to_owned(), text.clone());
        Ok(text)
    };
    let inner_task = &|stages| inner_task(stages, &name, &root, &vars, definition);
    let models = root.or_default("models", |all| all.named(|it| ModelSpec::parse(it, &vars)))?;
    let mut declared =
        Declarations { vars: &vars, models, tools: Vec::new(), read_file, inner_task };
    declared.tools = root.or_default("tools", |tools| Tool::parse_all(tools, &declared))?;
    let mut stages = root.or_default("stage", |all| parse_stages(all, &mut names, &declared))?;
    let done_when = parse_done_when(&done, &names, read_file)?;
    let sessions =
        || root.or_default("sessions", |all| all.each_entry(|it| SessionSpec::parse(it, &vars)));
    let goal = parse_nonblank(root.required("goal")?)?;
    let finally = root.optional("finally", |entry| {
        let task = finally::parse(entry, done_when.rung, &declared)?;
        Ok(Box::new(Task { goal: goal.clone(), sessions: sessions()?, ..task }))
    })?;
    if definition.is_finally
        && let Some(finally) = finally
    {
        return Ok(*finally);
    }
    let definition = Definition { files: files.take(), ..definition.clone() };
    let escalation = parse_escalation(root.required("escalation")?, Some(&names))?;
    let writes = stages.iter().any(|stage| stage.effect.is_some_and(Effect::writes));
    let inputs = InputSpec::parse(root.required("inputs")?, writes, &vars)?;
    agent_rules::require_yes(&mut stages, done_when.checks.iter().chain(&escalation.when), &names);
    agent_rules::ensure_enforceable(&root, &constraints, &stages, finally.as_deref())?;

    let mut reads = Reads::default();
    stages.iter().for_each(|stage| stage.add_reads(&mut reads));
    done_when.checks.iter().chain(&escalation.when).for_each(|check| check.add_reads(&mut reads));
    done_when.output.iter().for_each(|(_, expr)| reads.add(expr.reads()));
    for (id, stage) in stages.iter_mut().enumerate() {
        stage.needs_json = stage.writes() || !stage.secret.is_empty() || reads.uses_json_of(id);
    }
    // A stored run must open, even if its items can no longer be verified.
    if !definition.frozen {
        ensure_provable(&done, &stages, &done_when, &reads)?;
    }
    ensure_host_rules_apply(root.required("constraints")?, &constraints, &stages, &reads)?;
    if inputs.key.is_none() && !definition.frozen {
        // A row's number would pass one row's alerts on to another when the list changes.
        root.optional("alerts", |entry| {
            Parsed::<()>::Err(entry.key_error("a task with alerts needs `inputs.key`"))
        })?;
    }
    let task = Task {
        catalogue: root.optional("catalogue", |entry| match inputs.key.as_deref() {
            Some("url") if !writes => CatalogueSpec::parse(entry, &vars),
            _ => Err(entry
                .key_error("a catalogue is for a task that only reads, and whose key is `url`")),
        })?,
        alerts: Alerts::parse(&root, &names.outputs, &vars)?,
        assurance: Assurance::default(),
        name,
        goal,
        on_end: root.or_default("on_end", |on_end| parse_on_end(on_end, &vars))?,
        sessions: sessions()?,
        finally,
        vars: vars.scope.vars.clone(),
        definition,
        inputs,
        constraints,
        stages,
        done_when,
        escalation,
        reads,
    };
    Ok(Task { assurance: Assurance::parse(&root, &task, &vars)?, ..task })
}

/// The task that runs a call to a tool, or `[[finally]]`.
fn inner_task(
    stages: Vec<Stage>,
    name: &str,
    root: &TomlTable,
    vars: &TaskVars,
    definition: &Definition,
) -> Parsed<Task> {
    let mut reads = Reads::default();
    stages.iter().for_each(|stage| stage.add_reads(&mut reads));
    // The agent's own task has already loaded the previous result.
    reads.previous = false;
    Ok(Task {
        definition: definition.clone(),
        name: name.to_owned(),
        goal: String::new(),
        vars: vars.scope.vars.clone(),
        inputs: InputSpec::default(),
        catalogue: None,
        alerts: Alerts::default(),
        constraints: Constraints::parse(root.required("constraints")?, vars)?,
        stages,
        finally: None,
        done_when: DoneWhen {
            output: Vec::new(),
            schema: None,
            checks: Vec::new(),
            rung: Rung::None,
            spot_check: None,
            accepts_unproven: false,
        },
        escalation: parse_escalation(root.required("escalation")?, None)?,
        sessions: Vec::new(),
        on_end: OnEnd::default(),
        assurance: Assurance::default(),
        reads,
    })
}

fn parse_root(entry: TomlEntry) -> Parsed<TomlTable> {
    // A newer file's unknown keys are best explained by its version.
    let version = entry.entries()?.into_iter().find(|entry| entry.key == "version");
    if let Some(version) = version
        && version.scalar()? != Value::Int(1)
    {
        return Err(version.error("this counterfoil reads task files of version 1"));
    }
    let others = ["version", "name", "vars", "stage", "sessions", "on_end", "models", "tools"];
    let for_rows = ["catalogue", "alerts", "notify", "finally"];
    let root = entry.table(
        &[&REQUIRED_PARTS.map(|(part, _)| part)[..], &others, &for_rows, &Assurance::KEYS].concat(),
    )?;
    match REQUIRED_PARTS.iter().find(|(part, _)| root.get(part).is_none()) {
        Some((part, example)) => Err(entry
            .key_error(format!("the task has no `{part}`, one of its five required parts"))
            .help(format!("add {example}"))),
        None => Ok(root),
    }
}

pub(super) fn parse_nonblank(entry: TomlEntry) -> Parsed<String> {
    match entry.text()?.trim() {
        "" => Err(entry.error(format!("`{}` is empty", entry.key))),
        text => Ok(text.to_owned()),
    }
}

pub(super) fn parse_stages(
    entry: TomlEntry,
    names: &mut Names,
    declared: &Declarations,
) -> Parsed<Vec<Stage>> {
    if entry.is_table() {
        let key = entry.key;
        return Err(entry.key_error(format!("a stage begins with [[{key}]], in double brackets")));
    }
    let tables = entry.each(Stage::table)?;
    names.later = tables.iter().filter_map(|table| table.get("name")?.string().ok()).collect();
    let mut stages = Vec::new();
    for table in &tables {
        stages.push(Stage::parse(table, names, &stages, declared)?);
    }
    Ok(stages)
}

fn parse_done_when(table: &TomlTable, names: &Names, read_file: NamedFile) -> Parsed<DoneWhen> {
    let output = |entry: TomlEntry| {
        if STATUS_COLUMNS.contains(&entry.key) {
            let message = format!("every export already has a column `{}`", entry.key);
            return Err(entry.key_error(message).help("give this output another name"));
        }
        entry.expr(&names.without(ContextVar::Secrets))
    };
    Ok(DoneWhen {
        output: table.or_default("output", |outputs| outputs.named(output))?,
        schema: table.optional("schema", |entry| Schema::parse(entry, read_file))?,
        accepts_unproven: false,
        spot_check: table.optional("spot_check", TomlEntry::share)?,
        checks: table.or_default("checks", |checks| Check::parse_all(checks, names))?,
        rung: table.optional("rung", |rung| rung.choice(&Rung::NAMES))?.unwrap_or(Rung::Assertion),
    })
}

/// With no `names`, the rules are left out.
fn parse_escalation(entry: TomlEntry, names: Option<&Names>) -> Parsed<EscalationSpec> {
    let table = entry.table(&["attempts", "backoff", "when", "stop_after", "canary"])?;
    Ok(EscalationSpec {
        attempts: table.optional("attempts", |attempts| attempts.number(1..=1000))?.unwrap_or(3),
        backoff: table.optional("backoff", TomlEntry::duration)?.unwrap_or(Duration::from_secs(1)),
        stop_after: table.optional("stop_after", |count| count.number(1..=u32::MAX))?,
        canary: table.or_default("canary", |count| count.number(0..=1000))?,
        when: table.or_default("when", |rules| {
            names.map_or(Ok(Vec::new()), |names| Check::parse_all(rules, names))
        })?,
    })
}

fn parse_on_end(entry: TomlEntry, vars: &TaskVars) -> Parsed<OnEnd> {
    let table = entry.table(&["run", "webhook", "when"])?;
    let run = table.optional("run", |run| {
        parse_arguments(run, &vars.names)?;
        run.each(|argument| vars.fill(argument))
    })?;
    let webhook = table.or_default("webhook", |url| vars.url(url, &["https", "http"]))?;
    Ok(OnEnd { run, webhook })
}

/// A host's setting that nothing acts on would seem to be enforced.
fn ensure_host_rules_apply(
    entry: TomlEntry,
    constraints: &Constraints,
    stages: &[Stage],
    reads: &Reads,
) -> Parsed<()> {
    let reads_products = stages.iter().any(|stage| {
        matches!(stage.action, ActionSpec::Extract { reader: ExtractReader::Product, .. })
    });
    let hosts = || constraints.hosts.values();
    if !reads_products && hosts().any(|rules| !rules.must_show.is_empty()) {
        return Err(entry.key_error("`must_show` is for a task that uses the product reader"));
    }
    if !reads.specials.contains(&ContextVar::BrowserHosts) && hosts().any(|it| it.browser.is_some())
    {
        return Err(entry
            .key_error("a host has a `browser` setting, and no stage reads `browser_hosts`")
            .help("it is for the task that `counterfoil init prices` writes"));
    }
    Ok(())
}

fn ensure_provable(
    table: &TomlTable,
    stages: &[Stage],
    done_when: &DoneWhen,
    reads: &Reads,
) -> Parsed<()> {
    let place = table.get("rung").unwrap_or(table.owner);
    let mut after_write = stages.iter().enumerate().skip_while(|(_, stage)| !stage.writes());
    let query = after_write.find(|(id, stage)| {
        stage.exit_is_a_check() && stage.checks.is_empty() && reads.uses_output_of(*id)
    });
    let needed = done_when.rung;
    let too_weak = |help: &str| {
        let why = format!("no check can reach the rung `{needed}`, so no item could be verified");
        Err(place.key_error(why).help(help))
    };
    match rung::best_possible(stages, done_when, reads) {
        Some(rung) if rung >= needed => Ok(()),
        _ if let Some((_, Stage { name, .. })) = query => too_weak(&format!(
            "the task uses what the stage {name} prints, so its exit code is no proof: add a check of {name}.stdout, or of `{name}.exit == 0` if that is proof enough"
        )),
        _ if stages.iter().any(|stage| stage.llm().is_some()) => too_weak(
            "a model's answer is only a claim: add a check that compares it with the input or with something that was read, or set rung = \"self-report\" and check the answer alone",
        ),
        None => Err(place
            .key_error("the task has nothing to check, so no item could be verified")
            .help("add checks.NAME = \"expression\" to a stage or to [done_when]")),
        Some(_) => too_weak(if needed == Rung::GroundTruth {
            "check a stage that reads and has ground_truth = true, after the last write"
        } else {
            "a write's own reply is only a claim: read the result back in a later stage, and check that"
        }),
    }
}
