//! `hook`. Any exit code but 2 lets an agent's call through, so every way of failing ends in 2.

use std::io::Read;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Subcommand};
use serde_json::json;

use crate::cli::args::{Global, parse_var};
use crate::cli::exit::{CliResult, Exit};
use crate::cli::{block_on, console};
use crate::error::Error;
use crate::gate::{
    self, GateRequest, HookAnswer, HookEvent, InstallOptions, Project, PushedRef, Sending, Staging,
};
use crate::task::parse_duration;
use crate::time::format_duration;

const MAX_EVENT_BYTES: u64 = 64 << 20;

/// The subcommands of `hook`.
#[derive(Subcommand)]
pub enum Hook {
    /// Apply the gate before a call that commits, pushes, deploys, sends, deletes or publishes
    PreTool(TimeoutArgs),
    /// Refuse a claim of completion unless a task has just passed on this working tree
    Stop {
        #[command(flatten)]
        target: TargetArgs,
        /// How long a pass stays valid
        #[arg(long, value_name = "TIME", default_value = "10m", value_parser = parse_duration)]
        within: Duration,
        #[command(flatten)]
        limit: TimeoutArgs,
    },
    /// Apply the gate for git, before a commit
    PreCommit,
    /// Apply the gate for git, before a push
    PrePush {
        /// A file with the lines that git gave its hook [default: judge a push of HEAD]
        #[arg(long, value_name = "FILE")]
        refs: Option<PathBuf>,
        /// The remote that is pushed to [default: take it to have what any remote has]
        #[arg(long, value_name = "NAME")]
        remote: Option<String>,
    },
    /// Add the hooks and the verify skill to this project's Claude Code settings
    Install {
        #[command(flatten)]
        target: TargetArgs,
        /// Add git's pre-commit and pre-push hooks too
        #[arg(long)]
        git: bool,
        /// Add `counterfoil mcp` to .mcp.json too
        #[arg(long)]
        mcp: bool,
    },
}

#[derive(Args)]
pub struct TargetArgs {
    /// The task that says whether the work is done [default: the one in the gate's settings]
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

pub fn dispatch(global: &Global, hook: Hook) -> CliResult {
    let store = &global.store;
    match hook {
        Hook::PreTool(args) => Ok(run_hook(args.timeout, |event| gate::pre_tool(event, store))),
        Hook::Stop { target: TargetArgs { task, vars }, within, limit } => {
            Ok(run_hook(limit.timeout, |event| gate::stop(event, store, task, &vars, within)))
        }
        Hook::PreCommit => Ok(fail_closed(|| {
            let sending = Sending { commit: Some(Staging::default()), pushed: Vec::new() };
            answer_git(&Project::here(store)?, sending, false)
        })),
        Hook::PrePush { refs, remote } => Ok(fail_closed(|| {
            let project = Project::here(store)?;
            let remote = remote.as_ref().map(|given| project.remote_named(given));
            let listed = match refs {
                Some(file) => PushedRef::listed(&std::fs::read_to_string(file)?, remote.as_deref()),
                None => vec![Some(PushedRef::of("HEAD", remote.as_deref()))],
            };
            if listed.is_empty() {
                return Ok(Exit::Success);
            }
            let deletes = listed.iter().any(Option::is_none);
            let sending = Sending { commit: None, pushed: listed.into_iter().flatten().collect() };
            answer_git(&project, sending, deletes)
        })),
        Hook::Install { target: TargetArgs { task, vars }, git, mcp } => {
            let options = InstallOptions { task, vars, git, mcp };
            let lines = gate::install(&Project::here(store)?, &options)?.join("\n");
            console::print(&format!("{lines}\nRestart Claude Code, so that it reads the hooks."))
        }
    }
}

fn answer_git(project: &Project, sending: Sending, deletes: bool) -> CliResult {
    if !deletes && gate::sends_nothing_new(project, &sending)? {
        return Ok(Exit::Success);
    }
    block_on(async {
        let verdict =
            gate::ask(project, &GateRequest { sending, ..GateRequest::default() }).await?;
        console::note(&verdict.brief());
        Ok(if verdict.passed { Exit::Success } else { Exit::Refused })
    })
}

/// Answers the event on standard input, or refuses at the timeout.
fn run_hook(
    timeout: Duration,
    decide: impl FnOnce(&HookEvent) -> Result<HookAnswer, Error>,
) -> Exit {
    fail_closed(|| {
        std::thread::Builder::new().spawn(move || {
            std::thread::sleep(timeout);
            let timeout = format_duration(timeout);
            console::note(&format!("The gate had no answer within {timeout}, so it refuses."));
            std::process::exit(Exit::Refused as i32)
        })?;
        let mut bytes = Vec::new();
        std::io::stdin().take(MAX_EVENT_BYTES).read_to_end(&mut bytes)?;
        respond(decide(&HookEvent::parse(&bytes)?)?)
    })
}

fn fail_closed(work: impl FnOnce() -> CliResult) -> Exit {
    let reported = || work().inspect_err(|failure| _ = console::print_error(failure)).ok();
    catch_unwind(AssertUnwindSafe(reported)).ok().flatten().unwrap_or(Exit::Refused)
}

/// A pass grants no permission: the call goes on to whatever else would have decided on it.
fn respond(answer: HookAnswer) -> CliResult {
    let (why, requests) = match answer {
        HookAnswer::LetThrough => return Ok(Exit::Success),
        HookAnswer::Refuse(why) => {
            console::note(&why);
            return Ok(Exit::Refused);
        }
        HookAnswer::Ask { why, requests } => (why, requests),
    };
    block_on(async {
        let mut verdicts = Vec::new();
        for (project, request) in &requests {
            let verdict = gate::ask(project, request).await.inspect_err(|_| console::note(&why))?;
            if !verdict.passed {
                console::note(format!("{why}\n{verdict}").trim_end());
                return Ok(Exit::Refused);
            }
            verdicts.push(verdict.brief());
        }
        console::print_json(&json!({ "systemMessage": verdicts.join("\n") }))
    })
}

#[cfg(test)]
mod tests {
    use super::{Error, Exit, fail_closed};

    #[test]
    fn a_panic_or_a_failure_of_the_runner_refuses() {
        assert_eq!(fail_closed(|| panic!("a bug")), Exit::Refused);
        assert_eq!(fail_closed(|| Err(Error::failed("a full disk").into())), Exit::Refused);
    }
}
