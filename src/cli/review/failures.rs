//! `failures`.

use clap::{Args, Subcommand, value_parser};

use crate::cli::args::{Global, ReviewerArgs, View};
use crate::cli::exit::CliResult;
use crate::cli::{console, render};
use crate::review::{self, FailureCause, MAX_POINTS};

/// The flags of `failures`.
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
        reviewer: ReviewerArgs,
    },
}

pub fn failures(global: &Global, args: &FailuresArgs) -> CliResult {
    let Some(Scoring::Score { id, effect, improvement, reviewer }) = &args.command else {
        let causes = review::failures(&global.read_store()?, args.task.as_deref())?;
        return console::answer(args.view.format, &causes, |causes| describe(causes));
    };
    let store = global.existing_store()?;
    let cause = review::score_cause(&store, id, *effect, *improvement, &reviewer.get())?;
    let (id, kind, name) = (&cause.id, &cause.failure.kind, name(&cause));
    console::print(&format!("Scored {id} ({kind}, {name}) as {effect} × {improvement}."))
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
    let header = ["ID", "SCORE", "ITEMS", "RUNS", "TASK", "KIND", "CAUSE", "EXAMPLE"];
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
        "{}\nTo rank a cause: counterfoil failures score ID --effect N --improvement N\nTo save an example: counterfoil cases add KEY -r RUN",
        render::headed_table(&header, rows)
    )
}
