//! The command line. It parses, calls the library and prints; it has no rules of its own.

mod args;
mod assure;
mod author;
mod calibrate;
mod cluster;
pub mod console;
mod demo;
mod doctor;
mod exit;
mod gate;
mod json_log;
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
mod undo;

use std::process::ExitCode;

use clap::parser::ValueSource;
use clap::{CommandFactory, FromArgMatches};

use self::args::{Cli, Command};
pub use self::exit::{CliError, Exit};
use crate::store::Retention;

/// Runs the `counterfoil` command with this process's arguments.
pub fn main() -> ExitCode {
    let cli = parse();
    console::install_logger(cli.global.quiet, cli.global.log_format);
    let exit = dispatch(cli).unwrap_or_else(|failure| failure.print());
    ExitCode::from(exit as u8)
}

fn parse() -> Cli {
    let matches = Cli::command().get_matches();
    let mut cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    cli.global.store_is_named = matches.value_source("store") != Some(ValueSource::DefaultValue);
    cli
}

fn dispatch(Cli { global, command }: Cli) -> Result<Exit, CliError> {
    match command {
        Command::Demo { browser } => block_on(demo::show(&global, browser)),
        Command::Doctor => block_on(doctor::doctor(&global)),
        Command::Init { name, output } => author::init(&name, output),
        Command::Check(task) => author::check(&task),
        Command::Run { task, dry_run: true, execution } => {
            block_on(run::dry_run(&global, &task, &execution))
        }
        Command::Run { task, execution, .. } => block_on(run::run(&global, &task, &execution)),
        Command::Resume(execution) => block_on(run::resume(&global, &execution, None)),
        Command::Retry { reason, execution } => {
            block_on(run::resume(&global, &execution, Some(&reason)))
        }
        Command::Review(review) => review::review(&global, review),
        Command::Score(args) => review::score(&global, &args),
        Command::Recheck(args) => review::recheck(&global, args),
        Command::Failures(args) => review::failures(&global, &args),
        Command::Cases(command) => review::cases(&global, command),
        Command::Undo(args) => block_on(undo::undo(&global, &args)),
        Command::Serve(command) => serve::dispatch(&global, command),
        Command::Assure(command) => assure::dispatch(&global, command),
        Command::Calibrate(command) => calibrate::dispatch(&global, command),
        Command::Gate(command) => gate::dispatch(&global, command),
        Command::Cluster(command) => block_on(cluster::dispatch(&global, command)),
        Command::Fsck(view) => maintenance::fsck(&global, view.format),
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
        Command::Diff { from, to, view } => {
            query::diff(&global, from.as_ref(), to.as_ref(), view.format)
        }
        Command::History { key, view } => query::history(&global, &key, view.format),
        Command::Extract { file, url, encoding } => author::extract(&file, &url, encoding),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(
                shell,
                &mut Cli::command(),
                env!("CARGO_PKG_NAME"),
                &mut script,
            );
            console::print_bytes(&script)
        }
    }
}

fn block_on(work: impl Future<Output = Result<Exit, CliError>>) -> Result<Exit, CliError> {
    // A thread that starts a program waits until it has been loaded, so there are some to spare.
    let threads = (*crate::executor::PROCESSORS).max(4);
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(threads).enable_all().build()?;
    let exit = runtime.block_on(work);
    // A name lookup or a page that is still being read has nothing left to give.
    runtime.shutdown_background();
    exit
}
