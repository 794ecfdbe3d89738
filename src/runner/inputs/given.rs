//! Inputs that come from another task's results.

use std::collections::HashMap;

use super::loader::InputLoader;
use crate::catalogue::Entry;
use crate::error::Error;
use crate::hash::Hash;
use crate::runner::Options;
use crate::store::{RunHeader, Store};
use crate::tables::Source;
use crate::task::Task;
use crate::value::Fields;

/// Rows that another task's results give.
#[derive(Default)]
pub struct GivenRows {
    /// Where they come from, for messages.
    pub origin: String,
    pub rows: Vec<Fields>,
    /// Each row's key, if the task names no column for that.
    pub keys: Vec<String>,
}

impl GivenRows {
    /// The hash of each item's cells, by its key.
    pub fn hashes(&self, task: &Task) -> Result<HashMap<String, Hash>, Error> {
        let mut hashes = HashMap::new();
        for entry in self.loader(task)?.into_iter().flatten() {
            if let Entry::Item(item) = entry? {
                hashes.insert(item.key.clone(), item.hash());
            }
        }
        Ok(hashes)
    }

    fn loader<'a>(&self, task: &'a Task) -> Result<Option<InputLoader<'a>>, Error> {
        if self.rows.is_empty() {
            return Ok(None);
        }
        let source = Source::Given(self.origin.clone(), self.rows.clone());
        let own_keys = if task.inputs.key.is_none() { self.keys.clone() } else { Vec::new() };
        let mut loader = InputLoader::open(task, &source, &Options::default())?;
        if let Some(loader) = &mut loader {
            loader.own_keys = own_keys;
        }
        Ok(loader)
    }
}

/// Stores the header, with those of the rows that the run does not have.
pub fn add_given_rows(
    store: &Store,
    task: &Task,
    header: RunHeader,
    rows: GivenRows,
) -> Result<RunHeader, Error> {
    let manifest = store.snapshot()?.manifest(header.number)?;
    match rows.loader(task)? {
        Some(loader) => loader.extend(store, header, manifest),
        None => Ok(store.record_header(&header).map(|()| header)?),
    }
}
