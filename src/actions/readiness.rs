//! What a task needs of this machine. A lack stops the run at its start, and counts against no item.

use url::Url;

use super::{agent, browser, redact};
use crate::secrets::Secrets;
use crate::spec::{Stage, Task, Verifier};
use crate::{Error, model, programs};

pub fn refuse_unusable(
    task: &Task,
    webdriver: Option<&Url>,
    allow_unenforced: bool,
) -> Result<(), Error> {
    browser::refuse_unusable(task, webdriver, allow_unenforced)?;
    task.models().try_for_each(|it| model::key(it).map(drop)).map_err(Error::Usage)?;
    let scope = task.scope();
    let mut stages = task.stages.iter().filter(|stage| !stage.is_ruled_out(&scope));
    stages.try_for_each(|stage| {
        check(stage).map_err(|lack| Error::Usage(format!("the stage {} {lack}", stage.name)))
    })
}

fn check(stage: &Stage) -> Result<(), String> {
    let need = |program: &str, advice: &str| {
        programs::find(program)
            .map(drop)
            .ok_or_else(|| format!("needs {program}, which is not on the PATH; {advice}"))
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
    if let Some(preset) = program.preset.filter(|_| program.run.is_empty()) {
        need(&preset.to_string(), "install it, or give its path in `agent.run`")?;
    }
    if program.sandbox.is_some() {
        need("bwrap", "install bubblewrap, or do without `sandbox`")?;
        agent::try_sandbox().map_err(|cause| format!("needs a sandbox, and {cause}"))?;
    }
    Ok(())
}

/// Keeps the keys that models and agents are given out of evidence.
pub fn learn_credentials(task: &Task, secrets: &mut Secrets) {
    let passed =
        task.stages.iter().filter_map(Stage::agent_program).flat_map(|program| &program.pass_env);
    let keys = task.models().filter_map(|model| model.key_env.as_ref());
    for name in passed.filter(|name| redact::is_credential(name)).chain(keys) {
        secrets.keep(name, std::env::var(name).unwrap_or_default().trim());
    }
}
