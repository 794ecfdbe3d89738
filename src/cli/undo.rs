//! `undo`.

use clap::Args;

use super::args::{Global, ReviewerArgs};
use super::exit::{CliResult, Exit};
use super::progress::ProgressDisplay;
use super::run::handle_signals;
use super::{console, render};
use crate::executor::{Ending, UndoOptions};
use crate::runner::{Delivery, Options, Runner};

/// The flags of `undo`.
#[derive(Args)]
pub struct UndoArgs {
    /// Only these items [default: all]
    #[arg(value_name = "KEY")]
    keys: Vec<String>,
    /// Read each record and show its undo, and send nothing
    #[arg(long)]
    dry_run: bool,
    /// Resend an earlier undo that got no reply, if you know that it will not take effect
    #[arg(long)]
    resend: bool,
    #[command(flatten)]
    reviewer: ReviewerArgs,
}

pub async fn undo(global: &Global, args: &UndoArgs) -> CliResult {
    let options = Options { run_id: global.run_id.clone(), ..Options::default() };
    let display = ProgressDisplay::new(global.quiet);
    let store = global.existing_store()?;
    let runner = Runner::new(store.clone(), options).with_progress(display.observer());
    let signalled = handle_signals(runner.stopper(), display)?;
    let UndoArgs { ref keys, dry_run, resend, .. } = *args;
    let reviewer = &args.reviewer.get();
    let outcome = runner.undo(&UndoOptions { keys, reviewer, dry_run, resend }).await?;

    let run = &outcome.run_id;
    let (headline, refusal) = if dry_run {
        let writes = render::count(outcome.planned.len(), "write");
        (format!("Run {run}: would undo {writes}. Nothing was sent."), "Cannot be undone")
    } else {
        (format!("Run {run}: undid {}.", render::count(outcome.undone, "write")), "Not undone")
    };
    let mut lines = vec![headline];
    lines.extend(outcome.planned.iter().map(|(key, what)| format!("  {key}\n      {what}")));
    let refused = outcome.refused.iter();
    lines.extend(refused.map(|(key, why)| format!("  {key}\n      {refusal}: {why}")));
    if outcome.lasting > 0 {
        let writes = render::count(outcome.lasting, "write");
        lines.push(format!("Left in place, by stages with no `undo`: {writes}."));
    }
    lines.extend(outcome.halted.map(|why| render::ending(&Ending::Halted(why))));
    if outcome.left > 0 {
        let words = if dry_run { "undo --dry-run" } else { "undo" };
        lines.push(format!("{} to go: {}", outcome.left, render::command(global, words, run)));
    }
    if !dry_run {
        let delivery = tokio::task::block_in_place(|| Delivery::attempt(&store, Some(run)))?;
        lines.extend(delivery.notices().cloned());
    }
    console::print(&lines.join("\n"))?;
    Ok(match signalled.get() {
        Some(exit) => *exit,
        None if outcome.left > 0 => Exit::StoppedEarly,
        None => Exit::finished(outcome.refused.is_empty() && outcome.lasting == 0),
    })
}
