//! `run`, `resume` and `retry`.

use std::sync::{Arc, OnceLock};

use tokio::signal::unix::{SignalKind, signal};

use super::args::{ExecutionArgs, Format, Global, TaskArgs};
use super::exit::{CliError, Exit};
use super::progress::ProgressDisplay;
use super::signals::Signals;
use super::{author, console, render};
use crate::engine::Reason;
use crate::error::Error;
use crate::executor::Ending;
use crate::gate::TreeRecorder;
use crate::runner::{LastStore, Options, Outcome, Runner, Stopper};
use crate::store::Store;

pub async fn run(
    global: &Global,
    args: &TaskArgs,
    execution: &ExecutionArgs,
) -> Result<Exit, CliError> {
    let task = args.load()?;
    let options = args
        .with_input(Options { cluster: execution.cluster.chosen()?, ..options(global, execution) });
    if let Some(last) = LastStore::of(&task, &args.task) {
        if !global.store_is_named {
            last.ensure_same(&global.store, options.cluster.is_some())?;
        }
        let noted = last.set(Store::open(&global.store)?.folder());
        // A store that is named each time needs no note.
        if !global.store_is_named {
            noted?;
        }
    }
    run_and_report(
        global,
        execution,
        || Store::open(&global.store),
        options,
        async |runner| runner.run(task).await,
    )
    .await
}

pub async fn dry_run(
    global: &Global,
    args: &TaskArgs,
    execution: &ExecutionArgs,
) -> Result<Exit, CliError> {
    let task = args.load()?;
    if !task.writes() {
        return author::dry_run(&task, args, execution.limit);
    }
    if let Some(last) = LastStore::of(&task, &args.task).filter(|_| !global.store_is_named) {
        last.ensure_same(&global.store, execution.cluster.chosen()?.is_some())?;
    }
    let options = args.with_input(options(global, execution));
    let report =
        Runner::dry_run(task, options, Store::open_for_reading(&global.store).ok()).await?;
    let items =
        report.items.iter().map(|(key, lines)| format!("{key}\n    {}\n", lines.join("\n    ")));
    let (ending, writes) = (render::ending(&report.ending), render::count(report.writes, "write"));
    console::print(&format!(
        "{}\n{ending}This was a dry run: {writes} shown, and none made.",
        items.collect::<String>()
    ))?;
    Ok(if matches!(report.ending, Ending::Halted(_) | Ending::HostsDown(_)) {
        Exit::StoppedEarly
    } else {
        Exit::Success
    })
}

/// With `reasons`, this is `retry`.
pub async fn resume(
    global: &Global,
    execution: &ExecutionArgs,
    reasons: Option<&[Reason]>,
) -> Result<Exit, CliError> {
    let work = async |runner: &Runner| match reasons {
        Some(reasons) => runner.retry(reasons).await,
        None => runner.resume().await,
    };
    let options = Options { cluster: execution.cluster.chosen()?, ..options(global, execution) };
    run_and_report(global, execution, || Store::open_existing(&global.store), options, work).await
}

fn options(global: &Global, execution: &ExecutionArgs) -> Options {
    Options {
        run_id: global.run_id.clone(),
        concurrency: execution.concurrency,
        per_host: execution.per_host,
        delay: execution.delay,
        outage: execution.outage,
        limit: execution.limit,
        deadline: execution.deadline,
        on_end: execution
            .on_end
            .as_ref()
            .map(|command| ["/bin/sh", "-c", command].map(String::from).into()),
        webhook: execution.webhook.as_ref().map(ToString::to_string),
        webdriver: execution.webdriver.as_ref().map(ToString::to_string),
        repeat_once: execution.repeat_once,
        budget: execution.budget.clone(),
        allow_unenforced: execution.allow_unenforced,
        ..Options::default()
    }
}

/// Shows progress and heeds signals while `work` goes on, and then says how it ended.
async fn run_and_report(
    global: &Global,
    execution: &ExecutionArgs,
    open: impl FnOnce() -> Result<Store, crate::error::StoreError>,
    options: Options,
    work: impl AsyncFnOnce(&Runner) -> Result<Outcome, Error>,
) -> Result<Exit, CliError> {
    // Caught, a file size limit is an ordinary write error, as a full disk is.
    let _file_too_large = signal(SignalKind::from_raw(libc::SIGXFSZ))?;
    let (store, display) = (open()?, Arc::new(ProgressDisplay::new(global.quiet)));
    let shown = display.clone();
    let runner =
        Runner::new(store.clone(), options).with_progress(move |progress| shown.update(progress));
    let signalled = handle_signals(runner.stopper(), display.clone())?;
    let witness = TreeRecorder::begin(&global.store);
    let outcome = work(&runner).await;
    console::BAR.finish_and_clear();
    let Outcome { ending, report } =
        outcome.map_err(|error| {
            let resume = display.run().map(|run| render::command(global, "resume", &run));
            CliError::from(error).advise(resume.map(|resume| {
                format!("Every reported result is safe. When that is mended: {resume}")
            }))
        })?;
    if let Some(Err(error)) = witness.map(|witness| witness.end(&store, &report.run_id)) {
        tracing::warn!("this run will count for no working tree: {error}");
    }
    match execution.view.format {
        Format::Json => console::print_json(&report)?,
        Format::Text => console::print(&format!(
            "{}{}",
            render::ending(&ending),
            render::report(global, &store, &report)?
        ))?,
    };
    Ok(match (signalled.get(), ending) {
        (Some(exit), _) => *exit,
        (None, Ending::Finished) if report.items.needs_human + report.items.rejected == 0 => {
            Exit::Success
        }
        (None, Ending::Finished) => Exit::NeedsPerson,
        (None, _) => Exit::StoppedEarly,
    })
}

/// The first signal finishes what is in flight, and the second stops at once.
pub fn handle_signals(
    stopper: Stopper,
    display: Arc<ProgressDisplay>,
) -> std::io::Result<Arc<OnceLock<Exit>>> {
    let mut signals = Signals::catch()?;
    let signalled = Arc::new(OnceLock::new());
    let first = signalled.clone();
    tokio::spawn(async move {
        loop {
            let exit = signals.recv().await;
            if !display.has_begun() {
                // Still reading the input, which may block for ever; nothing has begun.
                std::process::exit(exit as i32);
            } else if first.set(exit).is_ok() {
                if !stopper.only_follows() {
                    tracing::warn!(
                        "finishing what is in flight; press Ctrl-C again to stop at once"
                    );
                }
                stopper.stop();
            } else {
                stopper.stop_now();
            }
        }
    });
    Ok(signalled)
}
