//! Writing a command as one line, and recognising it however it was quoted or wrapped.

use super::calls::{SHELLS, is_assignment, plain_chain, program};
use crate::hash::Hash;

/// A command's ID, which all equivalent commands share.
pub fn identify(arguments: &[String]) -> Hash {
    Hash::of(canonical(arguments).as_bytes())
}

/// As [`identify`], for a command as someone typed it.
pub fn identify_typed(typed: &str) -> Hash {
    Hash::of(canonical_script(typed).as_bytes())
}

/// The command that would give a receipt for what was typed.
pub fn exec_line(typed: &str) -> String {
    let script = canonical_script(typed);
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
    // An `=` needs no quotes, and `A=1 make` means something else with them.
    let needs_quotes = |word: &str| {
        shlex::try_quote(&word.replace('=', "-")).is_ok_and(|it| it.len() > word.len())
    };
    let quoted = words.iter().map(|word| match shlex::try_quote(word) {
        Ok(quoted) if needs_quotes(word) => quoted,
        _ => word.into(),
    });
    quoted.collect::<Vec<_>>().join(" ")
}

/// The one form of all equivalent commands.
fn canonical(mut words: &[String]) -> String {
    while let [own, exec, dashes, rest @ ..] = words
        && (program(own), &**exec, &**dashes) == ("counterfoil", "exec", "--")
    {
        words = rest;
    }
    match words {
        _ if let Some(script) = script_of(words) => canonical_script(script),
        [env, first, ..] if env == "env" && is_assignment(first) => canonical(&words[1..]),
        _ => join(words),
    }
}

fn canonical_script(script: &str) -> String {
    match plain_chain(script.trim()).as_deref() {
        Some([words]) => canonical(words),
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
