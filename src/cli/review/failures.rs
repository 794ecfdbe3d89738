//! `failures`.

use clap::{Args, Subcommand, value_parser};

use super::Signer;
use crate::cli::args::{Global, View};
use crate::cli::exit::{CliError, Exit};
use crate::cli::{console, render};
use crate::review::{self, FailureCause, MAX_POINTS};
use crate::store::Store;

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct FailuresArgs {
    #[command(subcommand)]
    command: Option<Scoring>,
    /// Only the runs of the task with this name
    #[arg(long, value_name = "NAME")]
    task: Option<String>,
    #[command(flatten)]
    view: View,
}

#[derive(Subcommand)]
enum Scoring {
    /// Score a cause; the list is ranked by effect times improvement
    Score {
        /// The cause's ID, or the start of it
        id: String,
        /// How much harm it does, from 1 to 10
        #[arg(long, value_name = "N", value_parser = value_parser!(u8).range(1..=i64::from(MAX_POINTS)))]
        effect: u8,
        /// How much could be done about it, from 1 to 10
        #[arg(long, value_name = "N", value_parser = value_parser!(u8).range(1..=i64::from(MAX_POINTS)))]
        improvement: u8,
        #[command(flatten)]
        signer: Signer,
    },
}

pub fn failures(global: &Global, args: &FailuresArgs) -> Result<Exit, CliError> {
    let Some(Scoring::Score { id, effect, improvement, signer }) = &args.command else {
        let causes =
            review::failures(&Store::open_for_reading(&global.store)?, args.task.as_deref())?;
        return console::answer(args.view.format, &causes, |causes| describe(causes));
    };
    let cause = review::score_cause(
        &Store::open_existing(&global.store)?,
        id,
        *effect,
        *improvement,
        &signer.reviewer(),
    )?;
    console::print(&format!(
        "Scored {} ({}, {}) as {effect} × {improvement}.",
        cause.id,
        cause.failure.kind,
        name(&cause)
    ))
}

fn name(FailureCause { failure, .. }: &FailureCause) -> String {
    let stage = failure.stage.as_ref().map(|stage| format!("{stage}: ")).unwrap_or_default();
    let reason = failure.reason.map(|reason| format!(" ({reason})")).unwrap_or_default();
    format!("{stage}{}{reason}", failure.cause)
}

fn describe(causes: &[FailureCause]) -> String {
    if causes.is_empty() {
        return "No run has a false success, an escape or an escalation.".to_owned();
    }
    let header = ["ID", "SCORE", "ITEMS", "RUNS", "TASK", "KIND", "CAUSE", "EXAMPLE"]
        .map(String::from)
        .to_vec();
    let rows = causes.iter().map(|cause| {
        let score = match (cause.priority, cause.effect, cause.improvement) {
            (Some(priority), Some(effect), Some(improvement)) => {
                format!("{priority} ({effect}×{improvement})")
            }
            _ => "-".to_owned(),
        };
        let example = format!("{} -r {}", render::quote(&cause.example.key), cause.example.run_id);
        vec![
            cause.id.to_string(),
            score,
            cause.count.to_string(),
            cause.runs.to_string(),
            cause.task.clone(),
            cause.failure.kind.to_string(),
            name(cause),
            example,
        ]
    });
    format!(
        "{}\nTo rank a cause: counterfoil failures score ID --effect N --improvement N\nTo keep an example: counterfoil cases add KEY -r RUN",
        render::table([header].into_iter().chain(rows))
    )
}
