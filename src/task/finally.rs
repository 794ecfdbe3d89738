//! `[[finally]]`: stages that run once over all items. They are a task of their own with one item,
//! so that they are journalled, checked and reviewed as any other stage is.

use super::declarations::Declarations;
use super::load::parse_stages;
use super::toml_tree::{Parsed, TomlEntry};
use super::{ActionSpec, Definition, DoneWhen, InputSpec, Rung, STATUS_COLUMNS, Stage, Task};
use super::{agent_rules, rung};
use crate::expr::{ContextVar, Expr, Names, Scope, Shape, StageSet};

/// The key of the one item.
pub const FINALLY: &str = "finally";
const COUNTS: [&str; 6] = ["total", "verified", "accepted", "rejected", "needs_human", "pending"];

/// Items that `[[finally]]` waits for, unless it says otherwise.
#[derive(Clone, Copy, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Unfinished {
    Pending,
    NeedsHuman,
}

/// `needed` is the rung that the task asks of its items.
pub(super) fn parse(entry: TomlEntry, needed: Rung, declared: &Declarations) -> Parsed<Task> {
    let cells = [("items", Shape::Unknown), ("counts", Shape::with_fields(COUNTS))];
    let mut names = declared.vars.names.with(&[ContextVar::Secrets]);
    names.row = Some(Shape::map(cells.map(|(name, shape)| (name.to_owned(), shape))));
    let mut stages = parse_stages(entry, &mut names, declared)?;
    if stages.is_empty() {
        return Err(entry.error("`finally` has no stage"));
    }
    ensure_writes_agree(entry, &stages)?;
    agent_rules::require_yes(&mut stages, [].iter(), &names);
    let output = outputs(&stages, &names);
    let mut task = (declared.inner_task)(stages)?;
    task.done_when = DoneWhen { output, rung: needed, ..task.done_when };
    task.done_when.output.iter().for_each(|(_, expr)| task.reads.add(expr.reads()));
    let best = rung::best_possible(&task.stages, &task.done_when, &task.reads);
    task.done_when.accepts_unproven = best.is_none_or(|best| best < needed);
    task.name = format!("{}.{FINALLY}", task.name);
    task.definition = Definition { is_finally: true, ..task.definition };
    task.inputs = InputSpec { key: Some("key".to_owned()), ..InputSpec::default() };
    (task.escalation.canary, task.escalation.stop_after) = (0, None);
    Ok(task)
}

/// What its `set` stages compute. Of two values with one name, the later counts.
fn outputs(stages: &[Stage], names: &Names) -> Vec<(String, Expr)> {
    let mut outputs = indexmap::IndexMap::new();
    for Stage { name: stage, action, .. } in stages {
        let ActionSpec::Set(values) = action else { continue };
        for (name, _) in values.iter().filter(|(name, _)| !STATUS_COLUMNS.contains(&&**name)) {
            let field = serde_json::Value::from(name.as_str());
            let expr = Expr::compile(&format!("{stage} == null ? null : {stage}[{field}]"), names);
            outputs.extend(expr.ok().map(|expr| (name.clone(), expr)));
        }
    }
    outputs.into_iter().collect()
}

/// The stages run together, so one write cannot go ahead while another waits.
fn ensure_writes_agree(entry: TomlEntry, stages: &[Stage]) -> Parsed<()> {
    for kind in [Unfinished::Pending, Unfinished::NeedsHuman] {
        let waiting = deciding(stages).find(|stage| !mentions(stage, kind));
        if let Some((one, other)) = stages.iter().find(|stage| mentions(stage, kind)).zip(waiting) {
            let (one, other) = (&one.name, &other.name);
            return Err(entry
                .key_error(format!("`{one}` may run with items missing, and `{other}` may not"))
                .help(format!("give `{other}` the same `when`")));
        }
    }
    Ok(())
}

/// The stages whose `when` says whether to wait: those that write, or else the first.
fn deciding(stages: &[Stage]) -> impl Iterator<Item = &Stage> {
    let first = stages.first().filter(|_| !stages.iter().any(Stage::writes));
    stages.iter().filter(|stage| stage.writes()).chain(first)
}

/// A `when` that is about something else, such as a variable, does not end the wait.
fn mentions(stage: &Stage, kind: Unfinished) -> bool {
    stage.when.as_ref().is_some_and(|when| {
        when.source().trim() == "true"
            || when.locations().any(|it| it.stage.is_none() && it.path == ["counts", kind.into()])
    })
}

impl Task {
    /// For the task of `[[finally]]`: whether it may begin while there are such items. The row in
    /// `scope` needs only `counts`.
    pub(crate) fn goes_on_without(&self, kind: Unfinished, scope: &Scope) -> bool {
        let holds = |when: &Expr| when.test(scope, &mut StageSet::new()) != Ok(false);
        deciding(&self.stages).all(|it| mentions(it, kind) && it.when.as_ref().is_some_and(holds))
    }
}
