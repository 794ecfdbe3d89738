//! One item's results across runs.

use serde::Serialize;

use super::ItemResult;
use crate::error::Error;
use crate::store::{RunId, Store};

/// An item's result in one run.
#[derive(Serialize)]
pub struct HistoryEntry {
    pub run_id: RunId,
    pub task: String,
    pub started: String,
    #[serde(flatten)]
    pub result: ItemResult,
}

/// The item in every run that has it, in the order in which it was observed.
pub fn history(store: &Store, key: &str) -> Result<Vec<HistoryEntry>, Error> {
    let (snapshot, mut entries) = (store.snapshot()?, Vec::new());
    for run in snapshot.runs()? {
        let Some(item) = snapshot.find_item(run.number, key)? else { continue };
        let (result, started) = (ItemResult::read(&snapshot, &run, item)?, run.started.to_string());
        entries.push(HistoryEntry { run_id: run.id, task: run.task, started, result });
    }
    if entries.is_empty() {
        return Err(Error::Usage(format!("no run has an item with the key {key:?}")));
    }
    entries.sort_by(|one, other| one.time().cmp(other.time()));
    Ok(entries)
}

impl HistoryEntry {
    /// When it was observed, or for a pending item, when its run began.
    pub fn time(&self) -> &str {
        self.result.observed_at.as_deref().unwrap_or(&self.started)
    }
}
