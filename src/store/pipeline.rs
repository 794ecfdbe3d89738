//! How runs belong together: one that goes on from another, its inputs' run, and its `[[finally]]`.

use serde::{Deserialize, Serialize};

use super::{RunHeader, RunId, Snapshot, StoreResult};
use crate::engine::{ItemNo, Usage};
use crate::error::StoreError;
use crate::time::Timestamp;

/// A run's links to others. Most runs have none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Links {
    /// The run whose inputs or `[[finally]]` this is.
    pub part_of: Option<RunId>,
    /// What `run` holds in expressions, if not this run's own values.
    pub origin: Option<RunOrigin>,
    /// The runs that it goes on from, each with its salt, the oldest first.
    pub continues: Vec<(RunId, u64)>,
    /// How many of its items have been given what they inherit from those. `None` if nothing.
    pub inherited: Option<u32>,
    pub parent: Option<ParentLink>,
    pub finally: Option<FinallyLink>,
}

/// The values of `run`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunOrigin {
    pub id: RunId,
    pub task: String,
    pub started: Timestamp,
}

/// The run that gives this one's rows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ParentLink {
    pub run: RunId,
    /// Its revision when its rows were last taken.
    pub revision: Option<u64>,
    /// The items whose rows it no longer gives, or gives with other cells.
    pub outdated: Vec<ItemNo>,
    /// The hosts that its items went to.
    pub hosts: Vec<String>,
}

/// The runs of a `[[finally]]`, and what was last decided about it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FinallyLink {
    /// One for each set of items that it has begun on, the latest last.
    pub runs: Vec<RunId>,
    /// With the revision that it was decided at.
    pub plan: Option<(u64, FinallyPlan)>,
}

/// What to do about a `[[finally]]` while the items stay as they are.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FinallyPlan {
    Wait {
        why: String,
    },
    Skip,
    /// The latest of its runs is over these items.
    Run,
}

impl Links {
    pub(super) fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl RunHeader {
    pub fn origin(&self) -> RunOrigin {
        let own =
            || RunOrigin { id: self.id.clone(), task: self.task.clone(), started: self.started };
        self.links.origin.clone().unwrap_or_else(own)
    }

    pub fn is_or_continues(&self, run: &str) -> bool {
        self.id.as_str() == run || self.links.continues.iter().any(|(id, _)| id.as_str() == run)
    }

    /// The names that the runs which it goes on from have in a ledger, of a store or a cluster.
    pub fn continued_ledger_names(&self) -> Vec<String> {
        let names = |(id, salt): &(RunId, u64)| [id.to_string(), id.on_cluster(*salt)];
        self.links.continues.iter().flat_map(names).collect()
    }

    /// Whether some of its items have yet to be given what they inherit.
    pub fn is_inheriting(&self) -> bool {
        self.links.inherited.is_some_and(|done| self.listing || done < self.total)
    }
}

impl Snapshot {
    /// What a run has used, with its parent and every run of its `[[finally]]`.
    pub fn spent(&self, run: &RunHeader) -> StoreResult<Usage> {
        let mut spent = self.tally(run.number)?.spend;
        let finally = run.links.finally.iter().flat_map(|finally| &finally.runs);
        for id in finally.chain(run.links.parent.as_ref().map(|parent| &parent.run)) {
            if let Some(part) = self.run(id.as_str())? {
                spent += self.spent(&part)?;
            }
        }
        Ok(spent)
    }

    /// The run that gives this one's rows, once that has begun.
    pub fn parent(&self, run: &RunHeader) -> StoreResult<Option<RunHeader>> {
        run.links.parent.as_ref().map_or(Ok(None), |parent| self.run(parent.run.as_str()))
    }

    /// The latest run of its `[[finally]]`.
    pub fn finally(&self, run: &RunHeader) -> StoreResult<Option<RunHeader>> {
        for id in run.links.finally.iter().flat_map(|finally| finally.runs.iter().rev()) {
            // A crash may have come between naming a run and making it.
            if let Some(found) = self.run(id.as_str())? {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    /// The run whose inputs or `[[finally]]` this is, if that exists.
    pub fn owner(&self, run: &RunHeader) -> StoreResult<Option<RunHeader>> {
        run.links.part_of.as_ref().map_or(Ok(None), |id| self.run(id.as_str()))
    }

    /// The run that this one is a part of, at any depth, or else itself.
    pub fn whole(&self, mut run: RunHeader) -> StoreResult<RunHeader> {
        while let Some(id) = &run.links.part_of {
            let missing = || StoreError::Damaged(format!("the run {id} is missing"));
            run = self.run(id.as_str())?.ok_or_else(missing)?;
        }
        Ok(run)
    }

    /// A number that grows with each change to the items or results of a run, or of its parent.
    pub fn revision(&self, run: &RunHeader) -> StoreResult<u64> {
        let of_parent = self.parent(run)?.map(|parent| self.revision(&parent)).transpose()?;
        Ok(self.tally(run.number)?.revision + u64::from(run.total) + of_parent.unwrap_or(0))
    }
}
