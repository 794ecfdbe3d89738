//! `run`, `resume` and `retry`.

use std::sync::{Arc, OnceLock};

use tokio::signal::unix::{SignalKind, signal};

use super::args::{ExecutionArgs, Format, Global, TaskArgs};
use super::exit::{CliError, CliResult, Exit};
use super::progress::ProgressDisplay;
use super::signals::Signals;
use super::{author, console, render};
use crate::engine::Reason;
use crate::error::{Error, StoreError};
use crate::executor::Ending;
use crate::gate::TreeRecorder;
use crate::runner::{LastStore, Options, Outcome, Runner, Stopper};
use crate::store::Store;

pub async fn run(
    global: &Global,
    args: &TaskArgs,
    execution: &ExecutionArgs,
    add_rows: bool,
) -> CliResult {
    let task = args.load()?;
    let cluster = execution.cluster.chosen()?;
    let options = args.with_input(Options { cluster, add_rows, ..options(global, execution) });
    if let Some(last) = LastStore::of(&task, &args.task) {
        if !global.store_is_named {
            last.ensure_same(&global.store, options.cluster.is_some())?;
        }
        let remembered = last.set(Store::open(&global.store)?.folder());
        // A store that is named each time need not be remembered.
        if !global.store_is_named {
            remembered?;
        }
    }
    let work = async |runner: &Runner| runner.run(task).await;
    run_and_report(global, execution, || Store::open(&global.store), options, work).await
}

pub async fn dry_run(global: &Global, args: &TaskArgs, execution: &ExecutionArgs) -> CliResult {
    let task = args.load()?;
    if !task.writes() {
        return author::dry_run(&task, args, execution.limit);
    }
    if !global.store_is_named
        && let Some(last) = LastStore::of(&task, &args.task)
    {
        last.ensure_same(&global.store, execution.cluster.chosen()?.is_some())?;
    }
    let options = args.with_input(options(global, execution));
    let report = Runner::dry_run(task, options, global.read_store().ok()).await?;
    let items =
        report.items.iter().map(|(key, lines)| format!("{key}\n    {}\n", lines.join("\n    ")));
    let items: String = items.collect();
    let (ending, writes) = (render::ending(&report.ending), render::count(report.writes, "write"));
    let summary = format!("This was a dry run: {writes} shown, and none made.");
    console::print(&format!("{items}\n{ending}{summary}"))?;
    let stopped = matches!(report.ending, Ending::Halted(_) | Ending::HostsDown(_));
    Ok(if stopped { Exit::StoppedEarly } else { Exit::Success })
}

/// With `reasons`, this is `retry`.
pub async fn resume(
    global: &Global,
    execution: &ExecutionArgs,
    reasons: Option<&[Reason]>,
) -> CliResult {
    let work = async |runner: &Runner| match reasons {
        Some(reasons) => runner.retry(reasons).await,
        None => runner.resume().await,
    };
    let options = Options { cluster: execution.cluster.chosen()?, ..options(global, execution) };
    run_and_report(global, execution, || global.existing_store(), options, work).await
}

fn options(global: &Global, execution: &ExecutionArgs) -> Options {
    let in_shell = |command: &str| ["/bin/sh", "-c", command].map(String::from).into();
    Options {
        run_id: global.run_id.clone(),
        concurrency: execution.concurrency,
        per_host: execution.per_host,
        delay: execution.delay,
        outage: execution.outage,
        limit: execution.limit,
        deadline: execution.deadline,
        on_end: execution.on_end.as_deref().map(in_shell),
        webhook: execution.webhook.as_ref().map(ToString::to_string),
        webdriver: execution.webdriver.as_ref().map(ToString::to_string),
        repeat_once: execution.repeat_once,
        budget: execution.budget.clone(),
        allow_unenforced: execution.allow_unenforced,
        ..Options::default()
    }
}

/// Shows progress and handles signals while `work` runs, and then prints the report.
async fn run_and_report(
    global: &Global,
    execution: &ExecutionArgs,
    open: impl FnOnce() -> Result<Store, StoreError>,
    options: Options,
    work: impl AsyncFnOnce(&Runner) -> Result<Outcome, Error>,
) -> CliResult {
    // With this signal caught, a file size limit is an ordinary write error, like a full disk.
    let _file_too_large = signal(SignalKind::from_raw(libc::SIGXFSZ))?;
    let store = open()?;
    let display = ProgressDisplay::new(global.quiet);
    let runner = Runner::new(store.clone(), options).with_progress(display.observer());
    let signalled = handle_signals(runner.stopper(), display.clone())?;
    let recorder = TreeRecorder::begin(&global.store);
    let outcome = work(&runner).await;
    console::BAR.finish_and_clear();
    let Outcome { ending, report } = outcome.map_err(|error| {
        let resume = display.run().map(|run| render::command(global, "resume", &run));
        let advice =
            resume.map(|it| format!("Every reported result is safe. When that is fixed: {it}"));
        CliError { error, advice }
    })?;
    if let Some(Err(error)) = recorder.map(|recorder| recorder.end(&store, &report.run_id)) {
        tracing::warn!("this run will not count for the gate: {error}");
    }
    match execution.view.format {
        Format::Json => console::print_json(&report)?,
        Format::Text => {
            let text = render::report(global, &store, &report)?;
            console::print(&format!("{}{text}", render::ending(&ending)))?
        }
    };
    let unverified = report.items.needs_human + report.items.rejected;
    Ok(match (signalled.get(), ending) {
        (Some(exit), _) => *exit,
        (None, Ending::Finished) => Exit::finished(unverified == 0),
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
