//! What the receipts prove about the current tree.

use std::fmt;
use std::path::PathBuf;

use serde::Serialize;

use super::Project;
use super::calls::{Impact, Pattern, Patterns};
use super::command_id::join;
use super::known_commands::{BUILDS, STARTS, TESTS, always_succeeds, is_among};
use super::receipt::{Receipt, Receipts};
use super::settings::GateSettings;
use super::task_runs::{self, TaskRun, TaskTarget};
use super::tree_hash::TreeHash;
use crate::error::Error;
use crate::hash::Hash;
use crate::task::Task;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "lowercase")]
enum State {
    Edited,
    Builds,
    #[strum(to_string = "run locally")]
    RunLocally,
    #[strum(to_string = "verified live")]
    VerifiedLive,
}

/// The result of `status`.
#[derive(Serialize)]
pub struct ProjectStatus {
    state: State,
    done: bool,
    tree: Hash,
    evidence: Vec<StatusEvidence>,
    /// What would take it further.
    next: Option<String>,
}

/// A receipt or a run.
#[derive(Serialize)]
struct StatusEvidence {
    /// The state that it is evidence for.
    state: State,
    passed: bool,
    what: String,
}

pub fn status(project: &Project, task: Option<PathBuf>) -> Result<ProjectStatus, Error> {
    let (settings, tree) = (project.settings()?, TreeHash::read(project)?);
    let receipts = Receipts::read(project, vec![tree.hash()])?;
    let of_receipt = |(run, receipt): &(_, Receipt)| StatusEvidence {
        state: shown_by(project, receipt, &settings),
        passed: receipt.exit == 0,
        what: format!("`{}` exited {} ({run})", receipt.line(), receipt.exit),
    };
    let mut evidence: Vec<StatusEvidence> = receipts.current().map(of_receipt).collect();
    // A build or a test that fails on this tree outweighs another that passes.
    let failing = evidence.iter().filter(|one| !one.passed && one.state > State::Edited);
    let ceiling = failing.map(|one| one.state).min().unwrap_or(State::VerifiedLive);

    let chosen = task.or(settings.task);
    let names = match &chosen {
        Some(task) => vec![task.clone()],
        None => task_runs::tasks_run_on(project, &tree)?,
    };
    let mut live_run = None;
    for name in names {
        let task = match (TaskTarget { task: name.clone(), vars: Vec::new() }).load(project) {
            Err(_) if chosen.is_none() => continue,
            task => task?,
        };
        if task.assurance.live.is_some() && live_run.is_none() {
            live_run = Some(TaskTarget::live(project, name, &[])?.line());
        }
        for TaskRun { run, task: then, passed } in task_runs::latest_runs(project, &task, &tree)? {
            let state = if is_live(&then) { State::VerifiedLive } else { State::RunLocally };
            let what = match &passed {
                Ok(at) => format!("the task {} passed at {at} ({run})", task.name),
                Err(why) => format!("the run {run} {why}"),
            };
            evidence.push(StatusEvidence { state, passed: passed.is_ok(), what });
        }
    }

    let reached = evidence.iter().filter(|one| one.passed).map(|one| one.state);
    let state = reached.filter(|state| *state < ceiling || *state == State::VerifiedLive).max();
    let state = state.unwrap_or(State::Edited);
    let done = state == State::VerifiedLive;
    let next = match (state, live_run) {
        _ if ceiling < State::VerifiedLive => "fix what fails, and run it again",
        (State::Edited, _) if evidence.is_empty() && !receipts.is_empty() => {
            "every receipt is from before the last edit; build and test again"
        }
        (State::Edited, _) => "build it, through `counterfoil exec -- COMMAND`",
        (State::Builds, _) => "run it or its tests, through `counterfoil exec -- COMMAND`",
        (_, Some(line)) => &format!("deploy it, and then: counterfoil run {line}"),
        (_, None) => "deploy it, and run a task that declares its target in [live]",
    };
    let next = (!done).then(|| next.to_owned());
    evidence.sort_by_key(|one| one.state);
    Ok(ProjectStatus { state, done, tree: tree.hash(), evidence, next })
}

fn is_live(task: &Task) -> bool {
    let is_set = |name, value: &str| task.vars.get(name).is_some_and(|it| it.to_string() == value);
    let live = task.assurance.live.as_ref();
    live.is_some_and(|live| live.iter().all(|(name, value)| is_set(name, value)))
}

pub(super) fn builds_or_runs(
    project: &Project,
    receipt: &Receipt,
    settings: &GateSettings,
) -> bool {
    shown_by(project, receipt, settings) > State::Edited
}

/// A command that is not known to build or to run the project, such as `true`, shows nothing.
fn shown_by(project: &Project, receipt: &Receipt, settings: &GateSettings) -> State {
    let plain = Patterns { builtin: false, ..Patterns::default() };
    let state = |words: &[String]| {
        let is_set_in = |own: &[String]| own.iter().any(|pattern| Pattern(pattern).begins(words));
        let is_own = words.first().is_some_and(|program| {
            let path = project.root.join(&receipt.folder).join(program);
            path.is_file() && project.inside(&path).is_some()
        });
        match words {
            _ if is_among(&["* --version|--help|--collect-only|--list|--dry-run"], words) => {
                State::Edited
            }
            _ if receipt.exit == 0 && always_succeeds(words) => State::Edited,
            _ if is_set_in(&settings.runs) => State::RunLocally,
            _ if is_set_in(&settings.builds) || is_among(BUILDS, words) => State::Builds,
            [make] if make == "make" => State::Builds,
            _ if is_own || is_among(TESTS, words) || is_among(STARTS, words) => State::RunLocally,
            _ => State::Edited,
        }
    };
    let steps = receipt.commands().into_iter().flat_map(|words| {
        let call = plain.script(&join(&words));
        // The exit code of a script with several commands may be that of any of them.
        Some(call.steps).filter(|steps| steps.len() == 1).unwrap_or_default()
    });
    let unknown = steps.filter(|step| step.effect == Impact::Unknown);
    unknown.map(|step| state(&step.words)).max().unwrap_or(State::Edited)
}

impl fmt::Display for ProjectStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let not = if self.done { "" } else { "not " };
        writeln!(f, "Status: {}. This is {not}done.", self.state)?;
        for StatusEvidence { state, passed, what } in &self.evidence {
            match (state, passed) {
                (State::Edited, _) => writeln!(f, "  {:<19}{what}", "shows no state")?,
                (_, true) => writeln!(f, "  {state:<19}{what}")?,
                (_, false) => writeln!(f, "  not {state:<15}{what}")?,
            }
        }
        self.next.as_ref().map_or(Ok(()), |next| writeln!(f, "Next: {next}"))
    }
}
