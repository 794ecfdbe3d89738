//! `doctor`: what is installed, and how to get the rest.

use super::args::Global;
use super::exit::CliResult;
use super::{console, render};
use crate::browser::{Installation, InstalledProgram, Missing};
use crate::error::{Error, StoreError};
use crate::process::Watchdog;

pub async fn doctor(global: &Global) -> CliResult {
    let survey = Installation::survey(&Watchdog::default()).await;
    let program = |program: &Result<InstalledProgram, Missing>| match program {
        Ok(InstalledProgram { path, version }) => {
            format!("{} at {}", version.as_deref().unwrap_or("an unknown version"), path.display())
        }
        Err(_) => "missing".to_owned(),
    };
    let folder = global.store.display();
    let store = match global.read_store().map(|store| store.runs()) {
        Ok(Ok(runs)) => format!("{folder}, with {}", render::count(runs.len(), "run")),
        Ok(Err(error)) => error.to_string(),
        Err(Error::Store(StoreError::Absent(_))) => {
            format!("none yet; the first run makes {folder}")
        }
        Err(error) => error.to_string(),
    };
    let optional = |name: &str, purpose: &str| match which::which(name) {
        Ok(path) => path.display().to_string(),
        Err(_) => format!("not installed; only {purpose}"),
    };
    let rows = [
        ("counterfoil", env!("CARGO_PKG_VERSION").to_owned()),
        ("store", store),
        ("chromium", program(&survey.chromium)),
        ("chromedriver", program(&survey.driver)),
        ("git", optional("git", "for agents' worktrees and diffs, and for the gate")),
        ("bubblewrap", optional("bwrap", "for an agent's sandbox")),
        ("tesseract", optional("tesseract", "for reading screenshots blind")),
        ("claude", optional("claude", "for the agent preset of that name")),
        ("codex", optional("codex", "for the agent preset of that name")),
    ];
    let verdict = match (Installation::find(), survey.mismatch()) {
        (Err(missing), _) => format!("Tasks with no browser stage can run. {missing}."),
        (_, Some((browser, driver))) => format!(
            "Chromium is version {browser} and its driver {driver}. Browser stages need them to match: upgrade both."
        ),
        _ => "Every kind of stage can run.".to_owned(),
    };
    let table = render::table(rows.map(|(name, state)| vec![name.to_owned(), state]));
    console::print(&format!("{table}\n{verdict}"))
}
