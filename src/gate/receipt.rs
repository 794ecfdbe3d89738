//! The record of one command, and finding it again by the command as someone typed it.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::Project;
use super::calls::{SHELLS, is_assignment, plain_chain, program};
use super::journal::{self, Entry};
use crate::engine::Hash;
use crate::time::Timestamp;
use crate::{Error, RunId};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Receipt {
    pub arguments: Vec<String>,
    /// Stands for the command however it is quoted. Secrets are taken out of `arguments`.
    pub command: Hash,
    /// From the project's root.
    pub folder: String,
    pub exit: i32,
    pub began: Timestamp,
    pub ended: Timestamp,
    pub tree_before: Hash,
    pub tree: Hash,
    /// The first few files that changed while it ran.
    pub changed: Vec<String>,
}

impl Entry for Receipt {
    const NAME: &'static str = "receipt";
    const TASK: &'static str = r#"
goal = "Keep what a command did, and the working tree that it did it on."
stage = [
  { name = "ran", effect = "read", custom.name = "recall" },
  { name = "printed", effect = "read", custom = { name = "recall", with.attachment = true } },
]
[done_when]
output = { arguments = "ran.arguments", exit = "ran.exit", tree = "ran.tree" }
checks.succeeded = { test = "ran.exit == 0", say = "it exited {{ ran.exit }}" }
checks.one_tree = { test = "ran.tree_before == ran.tree", say = "the tree changed while it ran" }
"#;
}

impl Receipt {
    pub fn line(&self) -> String {
        join(&self.arguments)
    }

    /// The commands that must each have succeeded if it did, as far as that can be told.
    pub fn commands(&self) -> Vec<Vec<String>> {
        match script_of(&self.arguments) {
            Some(script) => plain_chain(script).unwrap_or_default(),
            None => vec![self.arguments.clone()],
        }
    }
}

/// A project's receipts, the latest first, and the hashes that stand for its tree as it is now.
pub struct Receipts {
    all: Vec<(RunId, Receipt)>,
    present: Vec<Hash>,
}

pub enum Found<'a> {
    Present(&'a RunId, &'a Receipt),
    /// The tree changed while it ran.
    Moving(&'a Receipt),
    /// The tree has changed since.
    Stale(&'a Receipt),
    Missing,
}

impl Receipts {
    pub fn read(project: &Project, present: Vec<Hash>) -> Result<Self, Error> {
        Ok(Self { all: journal::entries(project)?, present })
    }

    /// The latest receipt of each command in each folder, from the tree as it is now.
    pub fn present(&self) -> impl Iterator<Item = &(RunId, Receipt)> {
        let mut seen = std::collections::HashSet::new();
        self.all.iter().filter(move |(_, receipt)| {
            self.is_present(receipt) && seen.insert((receipt.command, &receipt.folder))
        })
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// The latest run of a command on this tree decides, so a failure undoes an earlier success.
    pub fn find(&self, typed: &str) -> Found<'_> {
        let whole = hash(&spelling_of_script(typed));
        // `cd web && npm test` is also `npm test` in the folder `web`.
        let moved = match plain_chain(typed).as_deref() {
            Some([change, rest]) if change.len() == 2 && change[0] == "cd" => {
                Some((change[1].trim_start_matches("./").to_owned(), identify(rest)))
            }
            _ => None,
        };
        let mut same = self.all.iter().filter(|(_, receipt)| {
            receipt.command == whole
                || moved.as_ref().is_some_and(|(folder, command)| {
                    receipt.command == *command && Path::new(folder) == Path::new(&receipt.folder)
                })
        });
        let latest = same.clone().next();
        let on_this_tree = same.find(|(_, receipt)| self.present.contains(&receipt.tree));
        match (on_this_tree, latest) {
            (Some((id, receipt)), _) if self.is_present(receipt) => Found::Present(id, receipt),
            (Some((_, receipt)), _) => Found::Moving(receipt),
            (None, Some((_, receipt))) => Found::Stale(receipt),
            (None, None) => Found::Missing,
        }
    }

    fn is_present(&self, receipt: &Receipt) -> bool {
        receipt.tree_before == receipt.tree && self.present.contains(&receipt.tree)
    }
}

pub fn identify(arguments: &[String]) -> Hash {
    hash(&spelling(arguments))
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

fn hash(spelling: &str) -> Hash {
    Hash::of(spelling.as_bytes())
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

/// A shell that is named by a path of the project's could be anything.
fn script_of(words: &[String]) -> Option<&str> {
    let [shell, option, script] = words else { return None };
    let name = ["/bin/", "/usr/bin/"].iter().find_map(|folder| shell.strip_prefix(folder));
    (SHELLS.contains(&name.unwrap_or(shell)) && matches!(&**option, "-c" | "-lc")).then_some(script)
}
