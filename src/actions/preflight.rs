//! Checks what a task needs of this machine before the run starts, so that no item fails for it.

use url::Url;

use super::{agent, browser};
use crate::error::Error;
use crate::secrets::Secrets;
use crate::task::{ActionSpec, Stage, Task, Verifier, WEBHOOK_VARIABLE};
use crate::value::Value;
use crate::{credentials, llm};

pub fn ensure_usable(
    task: &Task,
    webdriver: Option<&Url>,
    allow_unenforced: bool,
) -> Result<(), Error> {
    browser::ensure_usable(task, webdriver, allow_unenforced)?;
    task.models().try_for_each(|it| llm::key(it).map(drop)).map_err(Error::Usage)?;
    let scope = task.scope();
    let mut stages = task.stages.iter().filter(|stage| !stage.is_ruled_out(&scope));
    stages.try_for_each(|stage| {
        check(stage).map_err(|missing| Error::Usage(format!("the stage {} {missing}", stage.name)))
    })
}

fn check(stage: &Stage) -> Result<(), String> {
    let need = |program: &str, advice: &str| {
        let missing = |_| format!("needs {program}, which is not on the PATH; {advice}");
        which::which(program).map(drop).map_err(missing)
    };
    match stage.judge().map(|judge| &judge.verifier) {
        Some(Verifier::Tesseract) => need("tesseract", "on Debian, install tesseract-ocr")?,
        Some(Verifier::Nobody) => return Err("names no model".to_owned()),
        _ => {}
    }
    if stage.agent().is_some_and(|agent| agent.worktree.is_some()) {
        need("git", "install it")?;
    }
    let Some(program) = stage.agent_program() else { return Ok(()) };
    if program.run.is_empty()
        && let Some(preset) = program.preset
    {
        need(&preset.to_string(), "install it, or give its path in `agent.run`")?;
    }
    if program.sandbox.is_some() {
        need("bwrap", "install bubblewrap, or do without `sandbox`")?;
        agent::try_sandbox().map_err(|cause| format!("needs a sandbox, and {cause}"))?;
    }
    Ok(())
}

/// Keeps the credentials that the task does not declare out of evidence.
pub fn learn_credentials(task: &Task, secrets: &mut Secrets) {
    let mut found = credentials::in_environment();
    // A model's key may have any name.
    for name in task.models().filter_map(|model| model.key_env.as_ref()) {
        let key = std::env::var(name).unwrap_or_default();
        if credentials::is_distinct(key.trim()) {
            found.push((name.clone(), key.trim().to_owned()));
        }
    }
    // A new run refuses these, and a stored one may have them.
    if let Value::Map(vars) = &task.vars {
        for (name, value) in vars.iter() {
            found.extend(credentials::in_variable(name, &value.to_string()));
        }
    }
    found.extend(credentials::in_variable("the task", &task.definition.text));
    let webhook =
        std::env::var(WEBHOOK_VARIABLE).ok().filter(|it| credentials::is_distinct(it.trim()));
    found.extend(webhook.map(|address| (WEBHOOK_VARIABLE.to_owned(), address.trim().to_owned())));
    found.extend(given_to_commands(task));
    secrets.add(found);
}

/// The credentials in the `env` of the task's commands that are the same for every item.
fn given_to_commands(task: &Task) -> Vec<(String, String)> {
    let scope = task.scope();
    let mut found = Vec::new();
    for action in task.stages.iter().flat_map(Stage::actions) {
        let ActionSpec::Command(command) = action else { continue };
        for (name, value) in command.env.iter().filter(|(_, value)| value.reads().is_constant()) {
            found.extend(credentials::in_variable(name, &value.text(&scope).unwrap_or_default()));
        }
    }
    found
}
