//! Writing a command as one line, and recognising it however it was quoted or wrapped.

use std::path::{Component, Path, PathBuf};

use super::calls::{SHELLS, is_assignment, plain_chain, program};
use super::receipt::Receipt;
use crate::hash::Hash;

/// A command and its folder. `cd web && npm test` is `npm test` in `web`.
pub struct Placed {
    pub command: Hash,
    /// From the project's root. `None` for a typed command that names no folder.
    pub folder: Option<PathBuf>,
    /// The ID with any `cd` left in.
    whole: Hash,
}

impl Placed {
    pub fn typed(typed: &str) -> Self {
        let whole = identify_typed(typed);
        Self::after_cd(&canonical_script(typed), Path::new(""), whole).unwrap_or(Self {
            command: whole,
            folder: None,
            whole,
        })
    }

    pub fn of(receipt: &Receipt) -> Self {
        let (folder, whole) = (PathBuf::from(&receipt.folder), receipt.command);
        let moved = script_of(&receipt.arguments).and_then(|it| Self::after_cd(it, &folder, whole));
        moved.unwrap_or(Self { command: whole, folder: Some(folder), whole })
    }

    fn after_cd(script: &str, start: &Path, whole: Hash) -> Option<Self> {
        let chain = plain_chain(script)?;
        let ([cd, target], rest @ [_, ..]) = chain.split_first().map(|it| (&it.0[..], it.1))?
        else {
            return None;
        };
        let mut folder = start.to_owned();
        for part in Path::new(target).components().filter(|part| *part != Component::CurDir) {
            if part == Component::ParentDir {
                folder.pop();
            } else {
                folder.push(part);
            }
        }
        let rest = rest.iter().map(|words| join(words)).collect::<Vec<_>>().join(" && ");
        (cd == "cd").then(|| Self { command: identify_typed(&rest), folder: Some(folder), whole })
    }

    /// Whether a receipt is of this command, in any folder.
    pub fn is_command_of(&self, receipt: &Receipt) -> bool {
        self.whole == receipt.command || self.command == receipt.placed().command
    }

    /// Whether a receipt is of this command, in its folder if it names one.
    pub fn is(&self, receipt: &Receipt) -> bool {
        let is_there = self.folder.is_none() || self.folder == receipt.placed().folder;
        self.whole == receipt.command || is_there && self.is_command_of(receipt)
    }
}

/// A command's ID, which all equivalent commands share.
pub fn identify(arguments: &[String]) -> Hash {
    Hash::of(canonical(arguments).as_bytes())
}

/// As [`identify`], for a command as someone typed it.
fn identify_typed(typed: &str) -> Hash {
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
