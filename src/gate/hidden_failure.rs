//! The ways in which a command can exit with 0 though a part of it fails.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::calls::{Patterns, SHELLS, parse, program};
use super::command_id::{join, script_of};
use super::known_commands::{always_succeeds, builds_or_tests, sets_hiding_make_flags};
use super::receipt::Receipt;

const MAX_NESTED_SHELLS: usize = 8;
/// Programs that show nothing about a job that runs beside them.
const NOT_TESTS: [&str; 12] =
    [":", "echo", "printf", "sleep", "true", "exit", "ls", "pwd", "date", "jobs", "cat", "tail"];

/// The arguments that run a shell's script so that a pipe fails if any part of it does.
pub fn with_pipefail(words: &[String]) -> Option<Vec<String>> {
    let ([shell, option, script], true) = (words, has_pipe(&operators(script_of(words)?))) else {
        return None;
    };
    // Debian's `sh` has no such option.
    let shell = if matches!(program(shell), "sh" | "dash") { "bash" } else { shell };
    Some([shell, "-o", "pipefail", option, script].map(String::from).into())
}

/// If a part of the command can fail while the whole succeeds: what to do about it.
pub fn hidden_failure(receipt: &Receipt) -> Option<&'static str> {
    if unwrapped(&receipt.arguments).iter().any(|words| always_succeeds(words))
        || receipt.arguments.iter().any(|argument| sets_hiding_make_flags(argument))
    {
        return Some("Take out the option that makes it skip its work or ignore a failure");
    }
    hidden_in_shell(&receipt.arguments, receipt.pipefail, 0)
}

/// The commands that one runs, from inside shells and wrappers such as `env`.
fn unwrapped(words: &[String]) -> Vec<Vec<String>> {
    let plain = Patterns { builtin: false, ..Patterns::default() };
    plain.script(&join(words)).steps.into_iter().map(|step| step.words).collect()
}

/// In the script that one command gives to a shell.
fn hidden_in_shell(words: &[String], has_pipefail: bool, depth: usize) -> Option<&'static str> {
    if depth > MAX_NESTED_SHELLS {
        return Some("Run it with fewer shells inside each other");
    } else if let [eval, script @ ..] = words
        && eval == "eval"
    {
        let shell = ["sh".to_owned(), "-c".to_owned(), script.join(" ")];
        return hidden_in_shell(&shell, has_pipefail, depth);
    }
    let words = &words[words.iter().position(|it| SHELLS.contains(&program(it)))?..];
    let is_option = |word: &String, letter| {
        word.starts_with('-') && !word.starts_with("--") && word.contains(letter)
    };
    let at = words.iter().position(|word| is_option(word, 'c'))?;
    let source = words[at + 1..].iter().find(|word| *word != "--")?;
    let script = operators(source);
    let stops =
        script.starts_with("set -e") || words[..=at].iter().any(|word| is_option(word, 'e'));
    let sets_pipefail = words[..at].iter().any(|it| it == "pipefail")
        || script.contains("set ") && script.contains("pipefail");
    let earlier = script.rsplit_once([';', '\n']).map(|(earlier, _)| earlier);
    let mut alternatives = script.split("||").skip(1).map(str::trim_start);
    let commands = parse(source, Path::new("")).commands;
    let mut jobs =
        commands.iter().filter(|it| it.is_background).flat_map(|it| unwrapped(&it.words));
    let mut negated =
        commands.iter().filter(|it| it.is_negated).flat_map(|it| unwrapped(&it.words));
    if has_pipe(&script) && !has_pipefail && !sets_pipefail {
        Some("Run it as `counterfoil exec -- sh -c '...'`, which fails if any part of a pipe does")
    } else if alternatives.any(|next| !next.starts_with("exit") || next.starts_with("exit 0")) {
        Some("Take out its `||`")
    } else if earlier.is_some_and(|earlier| !stops || earlier.contains("&&")) {
        // `set -e` does not stop at a failure before an `&&`.
        Some("Join all of its parts with `&&`, or use only `;` after `set -e;`")
    } else if negated.any(|command| builds_or_tests(&command)) {
        Some("Take out its `!`")
    } else if ignores_background_job(&script) || jobs.any(|job| builds_or_tests(&job)) {
        Some("Run its parts one after another")
    } else {
        commands.iter().find_map(|command| hidden_in_shell(&command.words, false, depth + 1))
    }
}

/// A server may be started with `&`, if what follows tests it.
fn ignores_background_job(operators: &str) -> bool {
    let chain = operators.replace("&&", ";").replace(')', ";");
    let bare = [">&", "<&", "&>", "|&"].iter().fold(chain, |text, it| text.replace(it, ">"));
    let Some((_, rest)) = bare.rsplit_once('&') else { return false };
    let mut programs =
        rest.split(['\n', ';']).map(|it| it.split_whitespace().next().unwrap_or(":"));
    programs.clone().any(|program| program == "wait")
        || programs.all(|program| NOT_TESTS.contains(&program))
}

/// A script without its quoted and escaped text.
fn operators(script: &str) -> String {
    static QUOTED: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r#"(?s)\\.|'[^']*'|"(?:[^"\\]|\\.)*""#).ok());
    let bare = QUOTED.as_ref().map(|quoted| quoted.replace_all(script, "_"));
    bare.as_deref().unwrap_or(script).trim().trim_end_matches(';').to_owned()
}

fn has_pipe(operators: &str) -> bool {
    operators.replace("||", "").contains('|')
}
