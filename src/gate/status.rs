//! How far the receipts say that the present tree has got.

use std::fmt;
use std::path::PathBuf;

use serde::Serialize;

use super::Project;
use super::calls::{Effect, Pattern, Patterns};
use super::command_id::join;
use super::receipt::{Receipt, Receipts};
use super::settings::Settings;
use super::task_runs::{self, Target};
use super::tree_hash::Tree;
use crate::error::Error;
use crate::hash::Hash;
use crate::task::Task;

const BUILDS: &[&str] = &[
    "cargo build|b|check|clippy",
    "cargo test|bench --no-run",
    "go build|vet",
    "cc|gcc|g++|c++|clang|clang++|rustc|javac|tsc|ninja|webpack|esbuild|py_compile|compileall|build|build.sh",
    "cmake --build",
    "npm|pnpm|yarn|bun|make|just ** build|build:*|compile|all|typecheck",
    "docker|dotnet|swift|zig|uv|poetry|vite|next|hugo|mkdocs|bazel|gradle|gradlew build|assemble",
    "mvn|mvnw|mix ** compile|package",
];
const RUNS: &[&str] = &[
    "cargo test|t|run|r|nextest|bench",
    "go|dotnet|swift|zig|deno|bazel|mix test|run",
    "npm|pnpm|yarn|bun|make|just|rake|gradle|gradlew|mvn|mvnw ** test|test:*|check|verify|start|e2e",
    "pytest|unittest|tox|nox|jest|vitest|mocha|rspec|phpunit|ctest|bats|test.sh|*_test.sh|*-test.sh",
    "playwright|cypress test|run",
    "python|python3|node|ruby|perl|php|tsx|bun *.py|*.js|*.mjs|*.cjs|*.ts|*.rb|*.pl|*.php",
    "node --test",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Edited,
    Builds,
    RunLocally,
    VerifiedLive,
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Edited => "edited",
            Self::Builds => "builds",
            Self::RunLocally => "run locally",
            Self::VerifiedLive => "verified live",
        })
    }
}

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
    /// The state that it bears on.
    state: State,
    passed: bool,
    what: String,
}

pub fn status(project: &Project, task: Option<PathBuf>) -> Result<ProjectStatus, Error> {
    let (settings, tree) = (project.settings()?, Tree::read(project)?.hash());
    let receipts = Receipts::read(project, vec![tree])?;
    let of_receipt = |(run, receipt): &(_, Receipt)| StatusEvidence {
        state: shown_by(project, receipt, &settings),
        passed: receipt.exit == 0,
        what: format!("`{}` exited {} ({run})", receipt.line(), receipt.exit),
    };
    let mut evidence: Vec<StatusEvidence> = receipts.present().map(of_receipt).collect();
    // A build or a test that fails on this tree outweighs another that passes.
    let failing = evidence.iter().filter(|one| !one.passed && one.state > State::Edited);
    let ceiling = failing.map(|one| one.state).min().unwrap_or(State::VerifiedLive);

    let chosen = task.or(settings.task);
    let names = chosen
        .clone()
        .map_or_else(|| task_runs::tasks_run_on(project, tree), |task| Ok(vec![task]))?;
    let mut live_run = None;
    for name in names {
        let task = match (Target { task: name.clone(), vars: Vec::new() }).load(project) {
            Err(_) if chosen.is_none() => continue,
            task => task?,
        };
        if task.assurance.live.is_some() && live_run.is_none() {
            live_run = Some(Target::live(project, name, &[])?.line());
        }
        evidence.extend(task_runs::attempts(project, &task, tree)?.into_iter().map(|attempt| {
            StatusEvidence {
                state: if is_live(&attempt.task) { State::VerifiedLive } else { State::RunLocally },
                passed: attempt.passed.is_ok(),
                what: match attempt.passed {
                    Ok(at) => format!("the task {} passed at {at} ({})", task.name, attempt.run),
                    Err(why) => format!("the run {} {why}", attempt.run),
                },
            }
        }));
    }

    let reached = evidence.iter().filter(|one| one.passed).map(|one| one.state);
    let state = reached.filter(|state| *state < ceiling || *state == State::VerifiedLive).max();
    let state = state.unwrap_or(State::Edited);
    let next = match (state, live_run) {
        (State::VerifiedLive, _) => None,
        _ if ceiling < State::VerifiedLive => Some("mend what fails, and run it again".to_owned()),
        (State::Edited, _) if evidence.is_empty() && !receipts.is_empty() => {
            Some("every receipt is from before the last edit; build and test again".to_owned())
        }
        (State::Edited, _) => Some("build it, through `counterfoil exec -- COMMAND`".to_owned()),
        (State::Builds, _) => {
            Some("run it or its tests, through `counterfoil exec -- COMMAND`".to_owned())
        }
        (State::RunLocally, Some(line)) => {
            Some(format!("deploy it, and then: counterfoil run {line}"))
        }
        (State::RunLocally, None) => {
            Some("deploy it, and run a task that declares its target in [live]".to_owned())
        }
    };
    evidence.sort_by_key(|one| one.state);
    Ok(ProjectStatus { state, done: state == State::VerifiedLive, tree, evidence, next })
}

fn is_live(task: &Task) -> bool {
    task.assurance.live.as_ref().is_some_and(|live| {
        live.iter()
            .all(|(name, value)| task.vars.get(name).is_some_and(|var| var.to_string() == *value))
    })
}

/// A command that is not known to build or to run the project, such as `true`, shows nothing.
fn shown_by(project: &Project, receipt: &Receipt, settings: &Settings) -> State {
    let plain = Patterns { builtin: false, ..Patterns::default() };
    let state = |words: &[String]| {
        let among = |own: &[String], known: &[&str]| {
            own.iter()
                .map(String::as_str)
                .chain(known.iter().copied())
                .any(|one| Pattern(one).begins(words))
        };
        let is_own = words.first().is_some_and(|program| {
            let path = project.root.join(&receipt.folder).join(program);
            path.is_file() && project.inside(&path).is_some()
        });
        match words {
            _ if among(&[], &["* --version|--help|--collect-only|--list|--dry-run"]) => {
                State::Edited
            }
            _ if among(&settings.runs, &[]) => State::RunLocally,
            _ if among(&settings.builds, BUILDS) => State::Builds,
            [make] if make == "make" => State::Builds,
            _ if is_own || among(&[], RUNS) => State::RunLocally,
            _ => State::Edited,
        }
    };
    let steps = receipt.commands().into_iter().flat_map(|words| {
        let call = plain.script(&join(&words));
        // The exit code of a script with several commands may be that of any of them.
        Some(call.steps).filter(|steps| steps.len() == 1).unwrap_or_default()
    });
    steps
        .filter(|step| step.effect == Effect::Unknown)
        .map(|step| state(&step.words))
        .max()
        .unwrap_or(State::Edited)
}

impl fmt::Display for ProjectStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "Status: {}. This is {}done.",
            self.state,
            if self.done { "" } else { "not " }
        )?;
        for StatusEvidence { state, passed, what } in &self.evidence {
            match (state, passed) {
                (State::Edited, _) => writeln!(f, "  {:<19}{what}", "shows no state")?,
                (_, true) => writeln!(f, "  {state:<19}{what}")?,
                (_, false) => writeln!(f, "  not {state:<15}{what}")?,
            }
        }
        self.next.iter().try_for_each(|next| writeln!(f, "Next: {next}"))
    }
}
