//! The top-level `--help`, with the commands grouped by who needs them.

use clap::Command;

/// A command that no group names is listed in the last one.
const GROUPS: [(&str, &[&str]); 7] = [
    ("Run a task", &["demo", "run", "resume", "retry", "undo"]),
    (
        "Read results",
        &["runs", "report", "compare", "diff", "alerts", "export", "show", "evidence", "history"],
    ),
    (
        "Review items",
        &["serve", "review", "lessons", "score", "recheck", "verify", "failures", "cases"],
    ),
    ("Write and test a task", &["init", "check", "extract", "audit", "trial", "calibrate"]),
    ("Gate a coding agent", &["exec", "gate", "sign", "hook", "status", "mcp"]),
    ("Run on several machines", &["worker", "stop"]),
    ("Other commands", &["fsck", "gc", "backup", "sandbox", "doctor", "completions"]),
];

/// clap has one heading for all subcommands, so each group is rendered as a command of its own.
pub fn grouped(cli: Command) -> Command {
    // Building adds the `help` command.
    let mut built = cli.clone();
    built.build();
    let mut groups = GROUPS.map(|(heading, _)| {
        let group = Command::new(heading).disable_help_flag(true).disable_help_subcommand(true);
        group.subcommand_help_heading(heading).help_template("{all-args}")
    });
    for command in built.get_subcommands() {
        let (group, order) = position(command.get_name()).unwrap_or((GROUPS.len() - 1, usize::MAX));
        groups[group] = groups[group].clone().subcommand(command.clone().display_order(order));
    }
    let commands = groups.map(|mut group| group.render_help().ansi().to_string()).join("\n");
    let style = *cli.get_styles().get_header();
    cli.help_template(format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{commands}\n\
         {style}Options:{style:#}\n{{options}}{{after-help}}"
    ))
}

/// A command's group, and its place in that group.
fn position(name: &str) -> Option<(usize, usize)> {
    let mut groups = GROUPS.iter().enumerate();
    groups.find_map(|(group, (_, names))| Some((group, names.iter().position(|it| *it == name)?)))
}

#[cfg(test)]
mod tests {
    use clap::{Command, CommandFactory};

    use super::{GROUPS, grouped};
    use crate::cli::commands::Cli;

    #[test]
    fn the_help_lists_every_command_once_even_if_no_group_names_it() {
        let mut cli = grouped(Cli::command().subcommand(Command::new("ungrouped")));
        let help = cli.render_help().to_string();
        let listed = help.lines().filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
        let in_groups = GROUPS.iter().flat_map(|(_, names)| names.iter().copied());
        for name in cli.get_subcommands().map(Command::get_name).chain(in_groups) {
            assert_eq!(listed.clone().filter(|it| *it == name).count(), 1, "{name}:\n{help}");
        }
    }
}
