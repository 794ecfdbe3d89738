//! The record of one command, and finding it again by the command as someone typed it.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::Project;
use super::calls::plain_chain;
use super::command_id::{Placed, join, script_of};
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
    /// Whether `exec` made a pipe fail if any part of it did.
    #[serde(default)]
    pub pipefail: bool,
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

    pub fn placed(&self) -> Placed {
        Placed::of(self)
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

/// The receipt that decides for a command in one folder.
pub enum Lookup<'a> {
    Current(&'a RunId, &'a Receipt),
    /// The tree changed while it ran.
    TreeChanged(&'a Receipt),
    /// The tree has changed since.
    Stale(&'a Receipt),
}

impl Lookup<'_> {
    pub fn receipt(&self) -> &Receipt {
        let (Self::Current(_, receipt) | Self::TreeChanged(receipt) | Self::Stale(receipt)) = self;
        receipt
    }
}

impl Receipts {
    pub fn read(project: &Project, current: Vec<Hash>) -> Result<Self, Error> {
        Ok(Self { all: journal::entries(project)?, current })
    }

    /// The latest receipt of each command in each folder, from the tree as it is now.
    pub fn current(&self) -> impl Iterator<Item = &(RunId, Receipt)> {
        let mut seen = HashSet::new();
        self.all.iter().filter(move |(_, receipt)| {
            self.is_current(receipt) && {
                let Placed { command, folder, .. } = receipt.placed();
                seen.insert((command, folder))
            }
        })
    }

    /// The trees on which a command's latest receipt is a failure, and an earlier one a success.
    pub fn trees_that_began_to_fail(&self) -> HashSet<Hash> {
        let (mut latest_exits, mut trees) = (HashMap::new(), HashSet::new());
        for (_, receipt) in self.all.iter().filter(|(_, it)| it.tree_before == it.tree) {
            let Placed { command, folder, .. } = receipt.placed();
            let latest =
                latest_exits.entry((receipt.tree, command, folder)).or_insert(receipt.exit);
            if *latest != 0 && receipt.exit == 0 {
                trees.insert(receipt.tree);
            }
        }
        trees
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// One for each folder that a command has run in, the latest first. Its latest run on this
    /// tree decides, so a failure cancels an earlier success.
    pub fn find(&self, typed: &str) -> Vec<(PathBuf, Lookup<'_>)> {
        let (wanted, mut found) = (Placed::typed(typed), IndexMap::new());
        for (id, receipt) in self.all.iter().filter(|(_, receipt)| wanted.is_command_of(receipt)) {
            let folder = receipt.placed().folder.unwrap_or_default();
            let known = found.entry(folder).or_insert(Lookup::Stale(receipt));
            if matches!(known, Lookup::Stale(_)) && self.current.contains(&receipt.tree) {
                *known = match self.is_current(receipt) {
                    true => Lookup::Current(id, receipt),
                    false => Lookup::TreeChanged(receipt),
                };
            }
        }
        found.into_iter().collect()
    }

    fn is_current(&self, receipt: &Receipt) -> bool {
        receipt.tree_before == receipt.tree && self.current.contains(&receipt.tree)
    }
}
