//! What the store keeps about runs and their items.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::Links;
use crate::catalogue::CatalogueHeader;
use crate::engine::{Lane, RunNo, TaggedValue};
use crate::error::Error;
use crate::hash::Hash;
use crate::tables::RowDoubt;
use crate::task::{Definition, Effect, Task};
use crate::time::Timestamp;

/// A run's name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RunId(String);

impl RunId {
    /// The name as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The name of one of this run's parts, such as `monday.inputs`.
    pub(crate) fn part(&self, name: &str) -> Self {
        Self(format!("{self}.{name}"))
    }

    pub(super) fn on_cluster(&self, salt: u64) -> String {
        format!("{self}@{:08x}", salt as u32)
    }

    /// Such as `prices-20260131-220000`, with a count added after the first try.
    pub(crate) fn fresh(task: &str, now: Timestamp, tries: u32) -> Self {
        let task: String =
            task.chars().map(|c| if is_plain(c) { c } else { '-' }).take(60).collect();
        let count = if tries > 1 { format!("-{tries}") } else { String::new() };
        Self(format!("{task}-{}{count}", now.compact()).trim_start_matches('-').to_owned())
    }
}

fn is_plain(c: char) -> bool {
    c.is_alphanumeric() || "-_.:+@".contains(c)
}

impl FromStr for RunId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        // The name goes into the commands that we suggest, so it must need no quotes.
        if (1..=200).contains(&text.len()) && text.chars().all(is_plain) && !text.starts_with('-') {
            return Ok(Self(text.to_owned()));
        }
        Err(Error::usage("a run's ID is made of up to 200 letters, digits and - _ . : + @"))
    }
}

impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// What a report needs to know of a run, without loading its task.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunHeader {
    pub number: RunNo,
    pub id: RunId,
    pub task: String,
    pub started: Timestamp,
    pub total: u32,
    /// Whether its items are still being listed by a service or a command.
    pub listing: bool,
    pub stages: Vec<String>,
    pub outputs: Vec<String>,
    pub columns: Vec<String>,
    pub key_column: Option<String>,
    /// Makes its idempotency keys differ from those of a run with the same ID elsewhere.
    pub salt: u64,
    /// The hosts for which the task ignores robots.txt.
    pub robots_waived: Vec<String>,
    /// The limits given in place of the task's, each such as `usd=20`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub budget: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub catalogue: Option<CatalogueHeader>,
    #[serde(default, skip_serializing_if = "Links::is_empty")]
    pub links: Links,
}

impl RunHeader {
    /// Whether it has products of the user's own to set against their rivals.
    pub fn has_comparison(&self) -> bool {
        self.catalogue.as_ref().is_some_and(|catalogue| catalogue.has_comparison)
    }

    /// Its name in a ledger that runs from other stores share.
    pub fn cluster_name(&self) -> String {
        self.id.on_cluster(self.salt)
    }
}

/// What a run needs to go on, whatever has since happened to the user's files.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunManifest {
    pub definition: Definition,
    /// The host of each lane.
    pub lanes: Vec<String>,
    /// The hosts that `from-inputs` allows.
    pub input_hosts: Vec<String>,
    pub input_file: Option<Hash>,
    /// The task of the price run whose products are its items.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub compared_task: Option<String>,
}

/// One row of a run's input.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Item {
    pub key: String,
    pub cells: TaggedValue,
    pub lane: Lane,
    /// Why its row may not be an item, such as a row of totals.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub doubt: Option<Box<RowDoubt>>,
}

impl Item {
    /// The hash of its cells.
    pub fn hash(&self) -> Hash {
        Hash::of(&serde_json::to_vec(&self.cells).unwrap_or_default())
    }
}

/// One page of the inputs that a service or a command lists.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct InputPage {
    /// Its rows, as a file would hold them.
    pub table: String,
    /// The address or cursor of the next page.
    pub next: Option<String>,
}

/// One process's work on a run, from its start or resume until it ends.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Execution {
    pub began: Timestamp,
    pub finished_before: u64,
    /// `None` while it runs, and after a crash.
    pub ended: Option<Timestamp>,
    /// Constraints that were not enforced in it, as the user allowed.
    pub unenforced: Vec<String>,
    /// For each monitor's expression, at the end: how many items matched, and had no answer.
    pub counts: BTreeMap<String, (u64, u64)>,
    /// The working tree's hash when it began and when it ended, where those were taken.
    pub trees: Option<(Hash, Hash)>,
    /// The hosts that are being waited for, or that stayed down.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub hosts_down: BTreeSet<String>,
    /// The monitors that raised an alert at the end, each with the earlier values that it went by.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub monitor_alerts: BTreeMap<String, Vec<f64>>,
}

/// A run's task as it was before a person changed its criteria.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TaskRevision {
    pub definition: Definition,
    pub at: Timestamp,
    pub by: String,
    pub why: String,
    pub changes: Vec<String>,
}

/// A change to the lessons that a run's items were rechecked under.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LessonNote {
    pub at: Timestamp,
    pub by: String,
    pub why: String,
    pub changes: Vec<String>,
}

/// A person's rating of one cause of failures.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CauseScore {
    /// How much harm it does.
    pub effect: u8,
    /// How much could be done about it.
    pub improvement: u8,
    pub at: Timestamp,
    pub by: String,
    pub why: Option<String>,
}

/// Names one write in the ledger.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LedgerKey {
    pub task: String,
    pub stage: String,
    pub item: String,
    pub effect: Effect,
}

impl LedgerKey {
    pub fn new(task: &Task, stage: usize, item: &str) -> Self {
        let stage = &task.stages[stage];
        Self {
            task: task.name.clone(),
            stage: stage.name.clone(),
            item: item.to_owned(),
            effect: stage.effect.unwrap_or(Effect::Read),
        }
    }

    pub(super) fn parts(&self) -> (&str, &str, &str) {
        (&self.task, &self.stage, &self.item)
    }
}
