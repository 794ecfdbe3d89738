//! The hook at the end of an agent's turn, which requires a recent pass for a claim of completion.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{HookAnswer, HookEvent};
use crate::actions::agent::BRIEF_VARIABLE;
use crate::error::Error;
use crate::gate::task_runs::{self, TaskRun, TaskTarget};
use crate::gate::tree_hash::TreeHash;
use crate::gate::{GateRequest, claims, vague_text};
use crate::process::started_by_agent;
use crate::time::{Timestamp, format_duration};

const ALTERNATIVE: &str = "Or say only what is so, such as \"it builds; I have not run it\".";

/// With no task, here or in the settings, a claim of completion must pass the gate.
pub fn stop(
    event: &HookEvent,
    store: &Path,
    task: Option<PathBuf>,
    vars: &[(String, String)],
    within: Duration,
) -> Result<HookAnswer, Error> {
    // The runner checks its own agent's claim, and a refusal would lose a plea for a person.
    if started_by_agent() && std::env::var_os(BRIEF_VARIABLE).is_some() {
        return Ok(HookAnswer::LetThrough);
    }
    let project = event.project(store)?;
    let settings = project.settings()?;
    let message = match (&event.last_assistant_message, event.hook_event_name.as_deref()) {
        (Some(message), _) => message,
        // Claude Code leaves it out if the last message has no text.
        (None, Some("Stop" | "SubagentStop")) => "",
        (None, _) => return Err(Error::usage("the event has no `last_assistant_message`")),
    };
    let Some(claim) = claims::claim(message, &settings.claims) else {
        return Ok(HookAnswer::LetThrough);
    };
    let said = format!("You said {}", vague_text::quoted(&claim, 120));
    let target = match (task, settings.task) {
        (Some(task), _) => TaskTarget { task, vars: vars.to_vec() },
        (None, Some(task)) => TaskTarget::live(&project, task, vars)?,
        (None, None) => {
            let why = format!("{said}, so the change must pass the gate. {ALTERNATIVE}");
            let request = GateRequest { claims_success: true, ..event.gate_request() };
            return Ok(HookAnswer::Ask { why, requests: vec![(project, request)] });
        }
    };
    let task = target.load(&project)?;
    let runs = task_runs::latest_runs(&project, &task, &TreeHash::read(&project)?)?;
    let why = match (runs.iter().find(|run| run.task.vars == task.vars), runs.first()) {
        (Some(same), _) => match same.passed.clone().and_then(|at| ensure_recent(at, within)) {
            Ok(()) => return Ok(HookAnswer::LetThrough),
            Err(why) => format!("its latest run, {}, {why}", same.run),
        },
        (None, Some(TaskRun { run, task, .. })) => {
            let given = task.definition.vars.iter().map(|(name, value)| format!("{name}={value}"));
            let given = given.collect::<Vec<_>>().join(", ");
            let given = if given.is_empty() { "the defaults" } else { &given };
            format!("its run {run} had other variables ({given}), and counts only for those")
        }
        (None, None) => "it has not been run".to_owned(),
    };
    Ok(HookAnswer::Refuse(format!(
        "{said}, but the task {} has not passed on this tree: {why}.\nIn {}, run: counterfoil run {}\n{ALTERNATIVE}",
        task.name,
        project.root.display(),
        target.line()
    )))
}

fn ensure_recent(passed: Timestamp, within: Duration) -> Result<(), String> {
    let now = Timestamp::now();
    match passed.until(now) {
        _ if passed > now => Err("is dated in the future".to_owned()),
        age if age > within => {
            Err(format!("passed at {passed}, and a pass is valid for {}", format_duration(within)))
        }
        _ => Ok(()),
    }
}
