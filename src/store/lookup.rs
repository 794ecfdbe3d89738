//! Finds the runs, items and evidence that a user names.

use std::collections::BTreeSet;

use super::{RunHeader, RunId, Snapshot, Store};
use crate::engine::{ItemNo, RunNo};
use crate::error::Error;
use crate::hash::Hash;
use crate::text::hint;

impl Snapshot {
    /// The item that a user named.
    pub fn named_item(&self, run: &RunHeader, key: &str) -> Result<ItemNo, Error> {
        let found = self.find_item(run.number, key)?;
        found.ok_or_else(|| Error::Usage(format!("the run {} has no item {key:?}", run.id)))
    }
}

impl Store {
    pub(crate) fn find_items(
        &self,
        run: &RunHeader,
        keys: &[String],
    ) -> Result<BTreeSet<ItemNo>, Error> {
        let snapshot = self.snapshot()?;
        keys.iter().map(|key| snapshot.named_item(run, key)).collect()
    }

    /// The run with this ID, or else the latest that is no part of another.
    pub(crate) fn find_run(&self, id: Option<&RunId>) -> Result<RunHeader, Error> {
        let (snapshot, folder) = (self.snapshot()?, self.folder().display());
        let Some(id) = id else {
            let is_part = |run: &RunHeader| run.links.part_of.is_some();
            let latest =
                snapshot.runs_before(RunNo::MAX)?.find(|it| !it.as_ref().is_ok_and(is_part));
            let latest = latest.transpose()?;
            return latest.ok_or_else(|| Error::Usage(format!("there is no run in {folder} yet")));
        };
        if let Some(run) = snapshot.run(id.as_str())? {
            return Ok(run);
        }
        let runs = snapshot.runs()?;
        let hint = hint(id.as_str(), runs.iter().rev().take(8).map(|run| run.id.as_str()));
        Err(Error::Usage(format!("there is no run {id} in {folder}; {hint}")))
    }

    /// The latest run of the task with this name.
    pub(crate) fn latest_run_of(&self, task: &str) -> Result<RunHeader, Error> {
        let runs = self.snapshot()?.runs()?;
        runs.iter().rfind(|run| run.task == task).cloned().ok_or_else(|| {
            let hint = hint(task, BTreeSet::from_iter(runs.iter().map(|run| &run.task)));
            Error::Usage(format!(
                "there is no run of {task} in {}; {hint}",
                self.folder().display()
            ))
        })
    }

    /// A piece of evidence, by its hash or enough of the start of it.
    pub(crate) fn evidence(&self, prefix: &str) -> Result<Vec<u8>, Error> {
        let (first, last) = (format!("{prefix:0<64}"), format!("{prefix:f<64}"));
        let (Some(first), Some(last), 4..) =
            (Hash::from_hex(&first), Hash::from_hex(&last), prefix.len())
        else {
            let help = "`counterfoil show KEY` lists an item's evidence";
            return Err(Error::Usage(format!("`{prefix}` is not a hash; {help}")));
        };
        let snapshot = self.snapshot()?;
        match snapshot.hashes_between(first, last)?.as_slice() {
            [hash] => Ok(snapshot.evidence(*hash)?.unwrap_or_default()),
            [] => Err(Error::Usage(format!("the store has no evidence {prefix}"))),
            _ => Err(Error::Usage(format!("several hashes begin with {prefix}; give more of it"))),
        }
    }
}
