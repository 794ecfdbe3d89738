//! `run`, `resume` and `retry`.

use std::sync::{Arc, OnceLock};

use tokio::signal::unix::{SignalKind, signal};

use super::args::{ExecutionArgs, Format, Global, TaskArgs};
use super::author::{DryRunResult, ItemActions, TaskFacts};
use super::exit::{CliError, CliResult, Exit};
use super::progress::ProgressDisplay;
use super::signals::Signals;
use super::{author, console, render};
use crate::error::Error;
use crate::executor::Ending;
use crate::gate::TreeRecorder;
use crate::runner::{LastStore, Options, Outcome, Runner, Stopper};
use crate::store::{RunId, Store};

pub async fn run(
    global: &Global,
    args: &TaskArgs,
    execution: &ExecutionArgs,
    add_rows: bool,
    from: Option<RunId>,
) -> CliResult {
    let task = args.load()?;
    let cluster = execution.cluster.chosen()?;
    let options =
        args.with_input(Options { cluster, add_rows, from, ..options(global, execution) });
    let parts = task.parts(args.input.is_none())?;
    let notes: Vec<_> = parts.iter().chain([&task]).filter_map(LastStore::of).collect();
    for last in notes.iter().filter(|_| !global.store_is_named) {
        last.ensure_same(&global.store, options.cluster.is_some())?;
    }
    for last in notes {
        let remembered = last.set(Store::open_or_create(&global.store)?.folder());
        // A store that is named each time need not be remembered.
        if !global.store_is_named {
            remembered?;
        }
    }
    let work = async |runner: &Runner| runner.run(task).await;
    run_and_report(global, execution, || Ok(Store::open(&global.store)?), options, work).await
}

pub async fn dry_run(global: &Global, args: &TaskArgs, execution: &ExecutionArgs) -> CliResult {
    let task = args.load()?;
    if !task.writes() {
        return author::dry_run(&task, args, execution.limit, execution.view.format);
    }
    if !global.store_is_named
        && let Some(last) = LastStore::of(&task)
    {
        last.ensure_same(&global.store, execution.cluster.chosen()?.is_some())?;
    }
    let options = args.with_input(options(global, execution));
    let facts = TaskFacts::of(&task);
    let report = Runner::dry_run(task, options, global.read_store().ok()).await?;
    let (ending, writes) = (render::ending(&report.ending), report.writes);
    let actions = report.items.into_iter().map(|(key, actions)| ItemActions { key, actions });
    let stop = Some(ending.trim().to_owned()).filter(|words| !words.is_empty());
    let dry_run = DryRunResult { task: facts, actions: actions.collect(), writes, stopped: stop };
    console::answer(execution.view.format, &dry_run, |dry_run| {
        let items = dry_run
            .actions
            .iter()
            .map(|it| format!("{}\n    {}\n", it.key, it.actions.join("\n    ")));
        let (items, writes) = (items.collect::<String>(), render::count(writes, "write"));
        let finally = match dry_run.task.finally.as_slice() {
            [] => String::new(),
            stages => format!("Then, over all items: {}.\n", stages.join(", ")),
        };
        format!("{items}\n{finally}{ending}This was a dry run: {writes} shown, and none made.")
    })?;
    let stopped = matches!(report.ending, Ending::Halted(_) | Ending::HostsDown(_));
    Ok(if stopped { Exit::StoppedEarly } else { Exit::Success })
}

/// `resume` and `retry`.
pub async fn resume(
    global: &Global,
    execution: &ExecutionArgs,
    work: impl AsyncFnOnce(&Runner) -> Result<Outcome, Error>,
) -> CliResult {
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
        new_writes: execution.new_writes,
        budget: execution.budget.clone(),
        allow_unenforced: execution.allow_unenforced,
        ..Options::default()
    }
}

/// Shows progress and handles signals while `work` runs, and then prints the report.
async fn run_and_report(
    global: &Global,
    execution: &ExecutionArgs,
    open: impl FnOnce() -> Result<Store, Error>,
    options: Options,
    work: impl AsyncFnOnce(&Runner) -> Result<Outcome, Error>,
) -> CliResult {
    // With this signal caught, a file size limit is an ordinary write error, like a full disk.
    let _file_too_large = signal(SignalKind::from_raw(libc::SIGXFSZ))?;
    options.deadline.into_iter().for_each(super::stalls::set_deadline);
    let store = open()?;
    let display = ProgressDisplay::new(global.quiet);
    let runner = Runner::new(store.clone(), options).with_progress(display.observer());
    let signalled = handle_signals(runner.stopper(), display.clone())?;
    let recorder = TreeRecorder::begin(&global.store);
    let outcome = work(&runner).await;
    console::BAR.finish_and_clear();
    let pacing = execution.pacing_flags();
    let Outcome { ending, report } = outcome.map_err(|error| {
        let resume =
            display.run().map(|run| render::command(global, &format!("resume{pacing}"), &run));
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
            let text = render::report(global, &store, &report, &pacing)?;
            console::print(&format!("{}{text}", render::ending(&ending)))?
        }
    };
    Ok(match (signalled.get(), ending) {
        (Some(exit), _) => *exit,
        (None, Ending::Finished) => Exit::finished(report.success),
        (None, _) => Exit::StoppedEarly,
    })
}

/// The first signal finishes what is in flight, and the second stops at once.
pub fn handle_signals(
    stopper: Stopper,
    display: Arc<ProgressDisplay>,
) -> std::io::Result<Arc<OnceLock<Exit>>> {
    let mut signals = Signals::catch()?;
    super::stalls::end_at_second_signal()?;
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
