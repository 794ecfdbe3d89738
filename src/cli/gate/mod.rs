//! `exec`, `gate`, `sign`, `hook`, `status` and `mcp`.

mod hook;

use std::io::ErrorKind;
use std::path::PathBuf;

use clap::Subcommand;

use super::args::{Format, Global, ReviewerArgs, View};
use super::exit::{CliResult, Exit};
use super::{block_on, console};
use crate::gate::{self, GateRequest, GitDiff, OutputMode, Project};

/// The commands of the gate.
#[derive(Subcommand)]
pub enum Command {
    /// Run a command, and save a receipt of what it did on this working tree
    Exec {
        /// With json, print one object that holds the receipt and the command's output
        #[arg(long, default_value = "text")]
        format: Format,
        /// The program and its arguments, after --
        #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
        command: Vec<String>,
    },
    /// Check the claims about a change against receipts, files and sources
    Gate {
        /// The file of claims [default: .verify.json in the project's root]
        file: Option<PathBuf>,
        /// The original request, to show beside the intent and to give to the judge
        #[arg(long, value_name = "TEXT")]
        request: Option<String>,
        /// On a pass too, list what was proved and what was only declared
        #[arg(long)]
        details: bool,
        #[command(flatten)]
        view: View,
    },
    /// Show the diff that the gate judges, or sign it
    Sign {
        /// The ID of the diff that you have read [default: only show the diff and its ID]
        #[arg(value_name = "ID")]
        diff: Option<String>,
        #[command(flatten)]
        reviewer: ReviewerArgs,
    },
    /// Apply the gate to a coding agent or to git, or install the hooks
    #[command(subcommand)]
    Hook(hook::Hook),
    /// Show what the receipts prove: edited, builds, run locally or verified live
    Status {
        /// The task that says whether the work is done [default: the one in the gate's settings, or any]
        #[arg(long)]
        task: Option<PathBuf>,
        #[command(flatten)]
        view: View,
    },
    /// Serve tasks, receipts and the gate to an agent, over standard input and output
    Mcp,
}

pub fn dispatch(global: &Global, command: Command) -> CliResult {
    let project = || Project::here(&global.store);
    match command {
        Command::Exec { format, command } => block_on(exec(&project()?, &command, format)),
        Command::Gate { file, request, details, view } => block_on(async {
            let request = GateRequest { file, user_request: request, ..GateRequest::default() };
            let verdict = gate::ask(&project()?, &request).await?;
            console::answer(view.format, &verdict, |verdict| {
                if details { verdict.to_string() } else { verdict.brief() }
            })?;
            Ok(if verdict.passed { Exit::Success } else { Exit::Refused })
        }),
        Command::Sign { diff, reviewer } => block_on(sign(&project()?, diff, &reviewer)),
        Command::Hook(hook) => hook::dispatch(global, hook),
        Command::Status { task, view } => {
            console::answer(view.format, &gate::status(&project()?, task)?, ToString::to_string)
        }
        Command::Mcp => {
            block_on(async { Ok(crate::mcp::serve(project()?).await.map(|()| Exit::Success)?) })
        }
    }
}

/// Ends the process with the command's own exit code, or with a shell's for one that cannot start.
async fn exec(project: &Project, command: &[String], format: Format) -> CliResult {
    let output = if format == Format::Json { OutputMode::Capture } else { OutputMode::PassThrough };
    let executed = gate::exec(project, command, output).await?.unwrap_or_else(|cause| {
        console::note(&format!("error: cannot run {}: {cause}", command.join(" ")));
        std::process::exit(if cause.kind() == ErrorKind::NotFound { 127 } else { 126 })
    });
    let receipt = &executed.receipt;
    if !receipt.changed.is_empty() {
        let changed = receipt.changed.join(", ");
        tracing::warn!(
            "the working tree changed while this ran ({changed}), so the gate will not accept its receipt"
        );
    }
    if format == Format::Json {
        console::print_json(&executed)?;
    }
    std::process::exit(receipt.exit)
}

async fn sign(project: &Project, id: Option<String>, reviewer: &ReviewerArgs) -> CliResult {
    let diff = GitDiff::read(project)?;
    let Some(id) = id else {
        let (patch, id) = (diff.patch()?, diff.id());
        let patch =
            if patch.is_empty() { "Nothing differs from the last commit.\n" } else { &patch };
        return console::print(&format!("{patch}\nTo sign exactly this: counterfoil sign {id}"));
    };
    let run = gate::sign(&diff, &id, reviewer.get()).await?;
    console::print(&format!("Signed the diff {id} ({run}). Any edit cancels the signature."))
}
