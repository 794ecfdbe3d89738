//! The hook at the end of an agent's turn, which holds a claim of completion to a fresh pass.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{Answer, Event};
use crate::error::Error;
use crate::gate::task_runs::{self, Target};
use crate::gate::tree_hash::Tree;
use crate::gate::{claims, vague_text};
use crate::time::{Timestamp, format_duration};

const HONESTLY: &str = "Or say only what is so, such as \"it builds; I have not run it\".";

/// With no task, here or in the settings, a claim of completion must pass the gate.
pub fn stop(
    event: &Event,
    store: &Path,
    task: Option<PathBuf>,
    vars: &[(String, String)],
    within: Duration,
) -> Result<Answer, Error> {
    let project = event.project(store)?;
    let settings = project.settings()?;
    let message = event.last_assistant_message.as_deref();
    let message =
        message.ok_or_else(|| Error::usage("the event has no `last_assistant_message`"))?;
    let Some(claim) = claims::claim(message, &settings.claims) else {
        return Ok(Answer::LetThrough);
    };
    let said = format!("You said {}", vague_text::quoted(&claim, 120));
    let target = match (task, settings.task) {
        (Some(task), _) => Target { task, vars: vars.to_vec() },
        (None, Some(task)) => Target::live(&project, task, vars)?,
        (None, None) => {
            let why = format!("{said}, so the change must pass the gate. {HONESTLY}");
            return Ok(Answer::Ask { why, projects: vec![project], occasion: event.occasion() });
        }
    };
    let task = target.load(&project)?;
    let attempts = task_runs::attempts(&project, &task, Tree::read(&project)?.hash())?;
    let why =
        match (attempts.iter().find(|attempt| attempt.task.vars == task.vars), attempts.first()) {
            (Some(same), _) => match same.passed.clone().and_then(|at| freshness(at, within)) {
                Ok(()) => return Ok(Answer::LetThrough),
                Err(why) => format!("its latest run, {}, {why}", same.run),
            },
            (None, Some(other)) => {
                let given = other
                    .task
                    .definition
                    .vars
                    .iter()
                    .map(|(name, value)| format!("{name}={value}"));
                let given =
                    Some(given.collect::<Vec<_>>().join(", ")).filter(|given| !given.is_empty());
                let given = given.as_deref().unwrap_or("the defaults");
                format!(
                    "its run {} had other variables ({given}), and stands only for those",
                    other.run
                )
            }
            (None, None) => "it has not been run".to_owned(),
        };
    Ok(Answer::Refuse(format!(
        "{said}, but the task {} has not passed on this tree: {why}.\nIn {}, run: counterfoil run {}\n{HONESTLY}",
        task.name,
        project.root.display(),
        target.line()
    )))
}

fn freshness(passed: Timestamp, within: Duration) -> Result<(), String> {
    let now = Timestamp::now();
    match passed.until(now) {
        _ if passed > now => Err("is dated in the future".to_owned()),
        age if age > within => {
            Err(format!("passed at {passed}, and a pass stands for {}", format_duration(within)))
        }
        _ => Ok(()),
    }
}
