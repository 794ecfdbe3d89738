//! `--task`, for the commands that take the latest run unless they are given one.

use clap::{Arg, ArgMatches, Command};

use super::args::Global;
use crate::error::Error;

/// It is not a flag of every command, because some have a `--task` of their own.
const COMMANDS: [&str; 14] = [
    "resume", "retry", "undo", "stop", "review", "score", "verify", "serve", "report", "export",
    "compare", "alerts", "show", "diff",
];
const FLAG: &str = "latest_of_task";

pub fn with_task_flag(cli: Command) -> Command {
    cli.mut_subcommands(|command| {
        if !COMMANDS.contains(&command.get_name()) {
            return command;
        }
        let flag = Arg::new(FLAG).long("task").value_name("NAME").global(true);
        command.arg(flag.help("Use the latest run of the task with this name"))
    })
}

pub fn task_named(matches: &ArgMatches) -> Option<String> {
    matches.subcommand()?.1.try_get_one(FLAG).ok()?.cloned()
}

/// Makes the named task's latest run the one that the command uses.
pub fn choose(global: &mut Global) -> Result<(), Error> {
    let Some(task) = &global.task else { return Ok(()) };
    if global.run_id.is_some() {
        return Err(Error::usage("give either --task or --run-id"));
    }
    global.run_id = Some(global.read_store()?.latest_run_of(task)?.id);
    Ok(())
}
