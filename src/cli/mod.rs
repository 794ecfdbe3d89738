//! The command line. It parses, calls the library and prints; it has no rules of its own.

mod args;
mod assure;
mod author;
mod calibrate;
mod cluster;
mod commands;
mod compare;
mod console;
mod damage;
mod demo;
mod doctor;
mod exit;
mod gate;
mod help;
mod json_log;
mod latest_run;
mod maintenance;
mod progress;
mod query;
mod render;
mod review;
mod run;
mod sandbox;
mod serve;
mod show;
mod signals;
mod stalls;
mod undo;

use std::process::ExitCode;

use clap::parser::ValueSource;
use clap::{CommandFactory, FromArgMatches};
use tokio::runtime::Builder;

use self::commands::{Cli, Command};
use self::exit::CliResult;
use crate::executor::PROCESSORS;
use crate::store::Retention;

/// Runs the `counterfoil` command with this process's arguments.
pub fn main() -> ExitCode {
    let cli = parse();
    console::install_logger(cli.global.quiet, cli.global.log_format);
    stalls::announce_waits();
    let exit = damage::report_panics(|| dispatch(cli))
        .unwrap_or_else(|error| console::print_error(&error));
    ExitCode::from(exit as u8)
}

fn parse() -> Cli {
    // The grouped help is built only when it may be shown, since a hook runs at every tool call.
    let parsed = command().try_get_matches();
    let matches = parsed.unwrap_or_else(|_| help::grouped(command()).get_matches());
    let mut cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    cli.global.store_is_named = matches.value_source("store") != Some(ValueSource::DefaultValue);
    cli.global.task = latest_run::task_named(&matches);
    cli
}

fn command() -> clap::Command {
    latest_run::with_task_flag(Cli::command())
}

fn dispatch(Cli { mut global, command: chosen }: Cli) -> CliResult {
    latest_run::choose(&mut global)?;
    match chosen {
        Command::Demo { browser } => block_on(demo::show(&global, browser)),
        Command::Doctor => block_on(doctor::doctor(&global)),
        Command::Init { name, output } => author::init(&name, output),
        Command::Check { task, view } => author::check(&task, view.format),
        Command::Run { task, dry_run: true, execution, .. } => {
            block_on(run::dry_run(&global, &task, &execution))
        }
        Command::Run { task, execution, add_rows, from, .. } => {
            block_on(run::run(&global, &task, &execution, add_rows, from))
        }
        Command::Resume(execution) => {
            block_on(run::resume(&global, &execution, async |runner| runner.resume().await))
        }
        Command::Retry { reason, from, execution } => {
            block_on(run::resume(&global, &execution, async |runner| match &from {
                Some(stage) => runner.retry_from(stage, &reason).await,
                None => runner.retry(&reason).await,
            }))
        }
        Command::Review(review) => review::review(&global, review),
        Command::Lessons(args) => review::lessons(&global, args),
        Command::Score(args) => review::score(&global, &args),
        Command::Recheck(args) => review::recheck(&global, args),
        Command::Failures(args) => review::failures(&global, &args),
        Command::Cases(command) => review::cases(&global, command),
        Command::Undo(args) => block_on(undo::undo(&global, &args)),
        Command::Serve(args) => block_on(serve::serve(&global, args)),
        Command::Assure(command) => assure::dispatch(&global, command),
        Command::Calibrate(command) => calibrate::dispatch(&global, command),
        Command::Gate(command) => gate::dispatch(&global, command),
        Command::Cluster(command) => block_on(cluster::dispatch(&global, command)),
        Command::Fsck { repair: false, view } => maintenance::fsck(&global, view.format),
        Command::Fsck { repair: true, view } => maintenance::repair(&global, view.format),
        Command::Backup { folder, view } => maintenance::backup(&global, &folder, view.format),
        Command::Gc { keep, older_than, dry_run, view } => {
            maintenance::gc(&global, Retention { keep, older_than }, dry_run, view.format)
        }
        Command::Sandbox { port, token_life, rate } => {
            block_on(sandbox::serve(port, token_life, rate))
        }
        Command::Runs(view) => query::runs(&global, view.format),
        Command::Report { format, output } => query::report(&global, format, output.as_deref()),
        Command::Show { key, view } => query::show(&global, &key, view.format),
        Command::Evidence { hash, output } => query::evidence(&global, &hash, output.as_deref()),
        Command::Export { format, output, status } => {
            query::export(&global, format, output.as_deref(), status)
        }
        Command::Compare(args) => compare::compare(&global, args),
        Command::Alerts(view) => compare::alerts(&global, view.format),
        Command::Diff(args) => compare::diff(&global, args),
        Command::History { key, view } => query::history(&global, &key, view.format),
        Command::Extract { file, url, encoding } => author::extract(&file, &url, encoding),
        Command::Completions { shell } => {
            let (mut script, name) = (Vec::new(), env!("CARGO_PKG_NAME"));
            clap_complete::generate(shell, &mut command(), name, &mut script);
            console::print_bytes(&script)
        }
    }
}

fn block_on(work: impl Future<Output = CliResult>) -> CliResult {
    // More threads than processors would only interrupt one another.
    let threads = (*PROCESSORS).max(2);
    let runtime = Builder::new_multi_thread().worker_threads(threads).enable_all().build()?;
    let exit = runtime.block_on(work);
    // Do not wait for a DNS lookup or a page that is still being parsed: nothing needs the result.
    runtime.shutdown_background();
    exit
}
