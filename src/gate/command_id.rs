//! Writing a command as one line, and knowing it again however it was quoted or wrapped.

use super::calls::{SHELLS, is_assignment, plain_chain, program};
use crate::hash::Hash;

/// Stands for a command, and for all that mean the same.
pub fn identify(arguments: &[String]) -> Hash {
    Hash::of(spelling(arguments).as_bytes())
}

/// As [`identify`], for a command as someone typed it.
pub fn identify_typed(typed: &str) -> Hash {
    Hash::of(spelling_of_script(typed).as_bytes())
}

/// The command that would give a receipt for what was typed.
pub fn exec_line(typed: &str) -> String {
    let script = spelling_of_script(typed);
    match plain_chain(&script).as_deref() {
        Some([words])
            if !script.contains('*') && !words.first().is_some_and(|word| is_assignment(word)) =>
        {
            format!("counterfoil exec -- {script}")
        }
        _ => format!("counterfoil exec -- {}", join(&["sh", "-c", typed.trim()].map(String::from))),
    }
}

/// The words as a line for a shell.
pub fn join(words: &[String]) -> String {
    let quoted = words.iter().map(|word| match shlex::try_quote(word) {
        // An `=` needs no quotes, and `A=1 make` means something else with them.
        Ok(quoted)
            if shlex::try_quote(&word.replace('=', "-")).is_ok_and(|q| q.len() > word.len()) =>
        {
            quoted
        }
        _ => word.into(),
    });
    quoted.collect::<Vec<_>>().join(" ")
}

/// One way to write all the commands that mean the same.
fn spelling(mut words: &[String]) -> String {
    while let [own, exec, dashes, rest @ ..] = words
        && (program(own), &**exec, &**dashes) == ("counterfoil", "exec", "--")
    {
        words = rest;
    }
    match words {
        _ if let Some(script) = script_of(words) => spelling_of_script(script),
        [env, first, ..] if env == "env" && is_assignment(first) => spelling(&words[1..]),
        _ => join(words),
    }
}

fn spelling_of_script(script: &str) -> String {
    match plain_chain(script.trim()).as_deref() {
        Some([words]) => spelling(words),
        Some(chain) => chain.iter().map(|words| join(words)).collect::<Vec<_>>().join(" && "),
        None => script.trim().to_owned(),
    }
}

/// The script of `sh -c SCRIPT`. A shell named by a path of the project's could be anything.
pub fn script_of(words: &[String]) -> Option<&str> {
    let [shell, option, script] = words else { return None };
    let name = ["/bin/", "/usr/bin/"].iter().find_map(|folder| shell.strip_prefix(folder));
    (SHELLS.contains(&name.unwrap_or(shell)) && matches!(&**option, "-c" | "-lc")).then_some(script)
}
