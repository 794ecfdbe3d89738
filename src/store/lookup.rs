//! Finds the runs, items and evidence that a user names.

use std::collections::BTreeSet;

use super::{RunHeader, RunId, Snapshot, Store};
use crate::engine::ItemNo;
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

    /// The run with this ID, or else the latest.
    pub(crate) fn find_run(&self, id: Option<&RunId>) -> Result<RunHeader, Error> {
        let (snapshot, folder) = (self.snapshot()?, self.folder().display());
        let Some(id) = id else {
            return snapshot
                .latest_run()?
                .ok_or_else(|| Error::Usage(format!("there is no run in {folder} yet")));
        };
        if let Some(run) = snapshot.run(id.as_str())? {
            return Ok(run);
        }
        let recent: Vec<String> =
            snapshot.runs()?.iter().rev().take(8).map(|run| run.id.to_string()).collect();
        Err(Error::Usage(format!(
            "there is no run {id} in {folder}; {}",
            hint(id.as_str(), recent)
        )))
    }

    /// A piece of evidence, by its hash or enough of the start of it.
    pub(crate) fn evidence(&self, prefix: &str) -> Result<Vec<u8>, Error> {
        let bound = |filler: &str| {
            Hash::from_hex(&format!(
                "{prefix}{}",
                filler.repeat(64usize.saturating_sub(prefix.len()))
            ))
        };
        let (first, last) =
            bound("0").zip(bound("f")).filter(|_| prefix.len() >= 4).ok_or_else(|| {
                Error::Usage(format!(
                    "`{prefix}` is not a hash; `counterfoil show KEY` lists an item's evidence"
                ))
            })?;
        let snapshot = self.snapshot()?;
        match snapshot.hashes_between(first, last)?.as_slice() {
            [hash] => Ok(snapshot.evidence(*hash)?.unwrap_or_default()),
            [] => Err(Error::Usage(format!("the store has no evidence {prefix}"))),
            _ => Err(Error::Usage(format!("several hashes begin with {prefix}; give more of it"))),
        }
    }
}
