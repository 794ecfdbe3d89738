//! `undo`.

use std::sync::Arc;

use clap::Args;

use super::args::Global;
use super::progress::ProgressDisplay;
use super::review::Signer;
use super::run::handle_signals;
use super::{CliError, Exit, console, render};
use crate::executor::{Ending, UndoOptions};
use crate::runner::{Options, Runner};
use crate::store::Store;

#[derive(Args)]
pub struct UndoArgs {
    /// Only these items [default: all]
    #[arg(value_name = "KEY")]
    keys: Vec<String>,
    /// Read each record and show its undo, and send nothing
    #[arg(long)]
    dry_run: bool,
    /// Send again an earlier undo that got no answer, which you know will not land
    #[arg(long)]
    resend: bool,
    #[command(flatten)]
    signer: Signer,
}

pub async fn undo(global: &Global, args: &UndoArgs) -> Result<Exit, CliError> {
    let options = Options { run_id: global.run_id.clone(), ..Options::default() };
    let display = Arc::new(ProgressDisplay::new(global.quiet));
    let shown = display.clone();
    let runner = Runner::new(Store::open_existing(&global.store)?, options)
        .with_progress(move |progress| shown.update(progress));
    let signalled = handle_signals(runner.stopper(), display)?;
    let options = UndoOptions {
        keys: &args.keys,
        reviewer: &args.signer.reviewer(),
        dry_run: args.dry_run,
        resend: args.resend,
    };
    let outcome = runner.undo(&options).await?;

    let run = &outcome.run_id;
    let (headline, refusal) = if args.dry_run {
        let writes = render::count(outcome.planned.len(), "write");
        (format!("Run {run}: would take back {writes}. Nothing was sent."), "Cannot be taken back")
    } else {
        (
            format!("Run {run}: took back {}.", render::count(outcome.undone, "write")),
            "Not taken back",
        )
    };
    let mut lines = vec![headline];
    lines.extend(outcome.planned.iter().map(|(key, what)| format!("  {key}\n      {what}")));
    lines.extend(
        outcome.refused.iter().map(|(key, why)| format!("  {key}\n      {refusal}: {why}")),
    );
    if outcome.lasting > 0 {
        let writes = render::count(outcome.lasting, "write");
        lines.push(format!("Left in place, by stages with no `undo`: {writes}."));
    }
    lines.extend(outcome.halted.map(|why| render::ending(&Ending::Halted(why))));
    if outcome.left > 0 {
        let words = if args.dry_run { "undo --dry-run" } else { "undo" };
        lines.push(format!("{} to go: {}", outcome.left, render::command(global, words, run)));
    }
    console::print(&lines.join("\n"))?;
    Ok(match signalled.get() {
        Some(exit) => *exit,
        None if outcome.left > 0 => Exit::StoppedEarly,
        None if outcome.refused.is_empty() && outcome.lasting == 0 => Exit::Success,
        None => Exit::NeedsPerson,
    })
}
