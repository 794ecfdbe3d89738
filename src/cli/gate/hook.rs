//! `hook`. Any exit code but 2 lets an agent's call through, so every way of failing ends in 2.

use std::io::Read;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Subcommand};
use serde_json::json;

use crate::cli::args::{Global, parse_var};
use crate::cli::exit::{CliError, Exit};
use crate::cli::{block_on, console};
use crate::error::Error;
use crate::gate::{self, Answer, Event, GateRequest, Installation, Project};
use crate::task::parse_duration;
use crate::time::format_duration;

const MAX_EVENT_BYTES: u64 = 64 << 20;

#[derive(Subcommand)]
pub enum Hook {
    /// Apply the gate before a call that commits, pushes, deploys, sends, deletes or publishes
    PreTool(TimeoutArgs),
    /// Refuse a claim of completion unless a task has just passed on this working tree
    Stop {
        #[command(flatten)]
        target: Target,
        /// How long a pass stands
        #[arg(long, value_name = "TIME", default_value = "10m", value_parser = parse_duration)]
        within: Duration,
        #[command(flatten)]
        patience: TimeoutArgs,
    },
    /// Apply the gate for git, before a commit
    PreCommit,
    /// Apply the gate for git, before a push
    PrePush,
    /// Add the hooks and the verify skill to this project's Claude Code settings
    Install {
        #[command(flatten)]
        target: Target,
        /// Add git's pre-commit and pre-push hooks too
        #[arg(long)]
        git: bool,
        /// Add `counterfoil mcp` to .mcp.json too
        #[arg(long)]
        mcp: bool,
    },
}

#[derive(Args)]
pub struct Target {
    /// The task that says whether the work is done [default: that of the settings]
    #[arg(long)]
    task: Option<PathBuf>,
    /// A value that the task must have been run with; may be repeated
    #[arg(long = "var", value_name = "NAME=VALUE", value_parser = parse_var)]
    vars: Vec<(String, String)>,
}

#[derive(Args)]
pub struct TimeoutArgs {
    /// Refuse after this long; keep it under the hook's own timeout
    #[arg(long, value_name = "TIME", default_value = "25s", value_parser = parse_duration)]
    timeout: Duration,
}

pub fn dispatch(global: &Global, hook: Hook) -> Result<Exit, CliError> {
    let store = &global.store;
    match hook {
        Hook::PreTool(patience) => {
            Ok(guard(patience.timeout, |event| gate::pre_tool(event, store)))
        }
        Hook::Stop { target: Target { task, vars }, within, patience } => {
            Ok(guard(patience.timeout, |event| gate::stop(event, store, task, &vars, within)))
        }
        Hook::PreCommit | Hook::PrePush => {
            let occasion = GateRequest {
                restaged: matches!(hook, Hook::PreCommit).then(Vec::new),
                ..GateRequest::default()
            };
            let ask = async {
                let verdict = gate::ask(&Project::here(store)?, &occasion).await?;
                console::note(verdict.to_string().trim_end());
                Ok(if verdict.passed { Exit::Success } else { Exit::Refused })
            };
            Ok(shield(|| block_on(ask)))
        }
        Hook::Install { target: Target { task, vars }, git, mcp } => {
            let lines =
                gate::install(&Project::here(store)?, &Installation { task, vars, git, mcp })?;
            console::print(&format!(
                "{}\nStart Claude Code afresh, so that it reads the hooks.",
                lines.join("\n")
            ))
        }
    }
}

fn guard(timeout: Duration, decide: impl FnOnce(&Event) -> Result<Answer, Error>) -> Exit {
    let answer = || {
        std::thread::Builder::new().spawn(move || {
            std::thread::sleep(timeout);
            console::note(&format!(
                "The gate had no answer within {}, so it refuses.",
                format_duration(timeout)
            ));
            std::process::exit(Exit::Refused as i32)
        })?;
        let mut bytes = Vec::new();
        std::io::stdin().take(MAX_EVENT_BYTES).read_to_end(&mut bytes)?;
        tell(decide(&Event::parse(&bytes)?)?)
    };
    shield(answer)
}

fn shield(work: impl FnOnce() -> Result<Exit, CliError>) -> Exit {
    let told = || work().inspect_err(|failure| _ = failure.print()).ok();
    catch_unwind(AssertUnwindSafe(told)).ok().flatten().unwrap_or(Exit::Refused)
}

/// A pass grants no permission: the call goes on to whatever else would have decided on it.
fn tell(answer: Answer) -> Result<Exit, CliError> {
    let (why, projects, occasion) = match answer {
        Answer::LetThrough => return Ok(Exit::Success),
        Answer::Refuse(why) => {
            console::note(&why);
            return Ok(Exit::Refused);
        }
        Answer::Ask { why, projects, occasion } => (why, projects, occasion),
    };
    block_on(async {
        let mut verdicts = String::new();
        for project in &projects {
            let verdict =
                gate::ask(project, &occasion).await.inspect_err(|_| console::note(&why))?;
            if !verdict.passed {
                console::note(format!("{why}\n{verdict}").trim_end());
                return Ok(Exit::Refused);
            }
            verdicts.push_str(&verdict.to_string());
        }
        console::print_json(&json!({ "systemMessage": verdicts.trim_end() }))
    })
}

#[cfg(test)]
mod tests {
    use super::shield;
    use crate::cli::exit::Exit;

    #[test]
    fn a_panic_or_a_failure_of_the_runner_refuses() {
        assert_eq!(shield(|| panic!("a bug")), Exit::Refused);
        assert_eq!(
            shield(|| Err(crate::error::Error::failed("a full disk").into())),
            Exit::Refused
        );
    }
}
