//! The record of one command, and finding it again by the command as someone typed it.

use std::collections::HashSet;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::Project;
use super::calls::plain_chain;
use super::command_id::{identify, identify_typed, join, script_of};
use super::journal::{self, GateEntry};
use crate::error::Error;
use crate::hash::Hash;
use crate::store::RunId;
use crate::time::Timestamp;

/// The record of one command: how it ended, and on which working tree.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Receipt {
    pub arguments: Vec<String>,
    /// Identifies the command however it is quoted, and though `arguments` has secrets masked.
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

impl GateEntry for Receipt {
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

    /// The commands that must each have succeeded if it did, as far as that is known.
    pub fn commands(&self) -> Vec<Vec<String>> {
        match script_of(&self.arguments) {
            Some(script) => plain_chain(script).unwrap_or_default(),
            None => vec![self.arguments.clone()],
        }
    }
}

/// A project's receipts, the latest first, and the hashes of its current tree.
pub struct Receipts {
    all: Vec<(RunId, Receipt)>,
    current: Vec<Hash>,
}

/// The result of looking for a command's receipt.
pub enum Lookup<'a> {
    Current(&'a RunId, &'a Receipt),
    /// The tree changed while it ran.
    TreeChanged(&'a Receipt),
    /// The tree has changed since.
    Stale(&'a Receipt),
    Missing,
}

impl Receipts {
    pub fn read(project: &Project, current: Vec<Hash>) -> Result<Self, Error> {
        Ok(Self { all: journal::entries(project)?, current })
    }

    /// The latest receipt of each command in each folder, from the tree as it is now.
    pub fn current(&self) -> impl Iterator<Item = &(RunId, Receipt)> {
        let mut seen = HashSet::new();
        self.all.iter().filter(move |(_, receipt)| {
            self.is_current(receipt) && seen.insert((receipt.command, &receipt.folder))
        })
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// The latest run of a command on this tree decides, so a failure cancels an earlier success.
    pub fn find(&self, typed: &str) -> Lookup<'_> {
        let whole = identify_typed(typed);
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
        let on_this_tree = same.find(|(_, receipt)| self.current.contains(&receipt.tree));
        match (on_this_tree, latest) {
            (Some((id, receipt)), _) if self.is_current(receipt) => Lookup::Current(id, receipt),
            (Some((_, receipt)), _) => Lookup::TreeChanged(receipt),
            (None, Some((_, receipt))) => Lookup::Stale(receipt),
            (None, None) => Lookup::Missing,
        }
    }

    fn is_current(&self, receipt: &Receipt) -> bool {
        receipt.tree_before == receipt.tree && self.current.contains(&receipt.tree)
    }
}
