//! `failures`.

use clap::{Args, Subcommand, value_parser};

use super::Signer;
use crate::Store;
use crate::cli::args::{Global, View};
use crate::cli::{Exit, Failure, console, text};
use crate::runner::review::{FailureCause, MOST_POINTS};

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
        #[arg(long, value_name = "N", value_parser = value_parser!(u8).range(1..=i64::from(MOST_POINTS)))]
        effect: u8,
        /// How much could be done about it, from 1 to 10
        #[arg(long, value_name = "N", value_parser = value_parser!(u8).range(1..=i64::from(MOST_POINTS)))]
        improvement: u8,
        #[command(flatten)]
        signer: Signer,
    },
}

pub fn failures(global: &Global, args: &FailuresArgs) -> Result<Exit, Failure> {
    let Some(Scoring::Score { id, effect, improvement, signer }) = &args.command else {
        let causes = Store::open_for_reading(&global.store)?.failures(args.task.as_deref())?;
        return console::answer(args.view.format, &causes, |causes| describe(causes));
    };
    let cause = Store::open_existing(&global.store)?.score_cause(
        id,
        *effect,
        *improvement,
        &signer.signature(),
    )?;
    console::print(&format!(
        "Scored {} ({}, {}) as {effect} × {improvement}.",
        cause.id,
        cause.mishap.kind,
        name(&cause)
    ))
}

fn name(FailureCause { mishap, .. }: &FailureCause) -> String {
    let stage = mishap.stage.as_ref().map(|stage| format!("{stage}: ")).unwrap_or_default();
    let reason = mishap.reason.map(|reason| format!(" ({reason})")).unwrap_or_default();
    format!("{stage}{}{reason}", mishap.cause)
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
        let example = format!("{} -r {}", text::quote(&cause.example.key), cause.example.run_id);
        vec![
            cause.id.to_string(),
            score,
            cause.count.to_string(),
            cause.runs.to_string(),
            cause.task.clone(),
            cause.mishap.kind.to_string(),
            name(cause),
            example,
        ]
    });
    format!(
        "{}\nTo rank a cause: counterfoil failures score ID --effect N --improvement N\nTo keep an example: counterfoil cases add KEY -r RUN",
        text::table([header].into_iter().chain(rows))
    )
}
