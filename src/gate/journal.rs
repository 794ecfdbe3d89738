//! The gate's records, each a run of a built-in task with one item.

use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Project;
use crate::actions::Call;
use crate::engine::{Status, TaggedValue};
use crate::error::{Error, StoreError};
use crate::report::ItemResult;
use crate::runner::{Options, Runner};
use crate::store::{DEFAULT_STORE, EvidenceSource, RunHeader, RunId, Store};
use crate::task::Task;
use crate::value::Value;

/// A record of the gate. The first stage of a built-in task saves it as evidence.
pub trait GateEntry: Serialize + DeserializeOwned {
    /// The name of the task, and the key of its item.
    const NAME: &'static str;
    /// The task's goal, stages and checks. Its action `recall` gives the entry, or with
    /// `with.attachment` what came with it.
    const TASK: &'static str;
    /// Whether an entry that failed those checks is ignored.
    const MUST_PASS: bool = false;
}

/// The store of receipts, signatures and verdicts, open for writing.
pub struct GateJournal(Store);

impl GateJournal {
    pub fn open(project: &Project) -> Result<Self, Error> {
        let folder = project.gate_store();
        let store = Store::open(&folder)?;
        // `git add -A` must not commit the receipts.
        let whole = project.store.ends_with(DEFAULT_STORE);
        let ignore = if whole { &project.store } else { &folder }.join(".gitignore");
        if !ignore.exists() {
            std::fs::write(ignore, "*\n")?;
        }
        Ok(Self(store))
    }

    /// Saves an entry, and returns its run and the result of the task's checks.
    pub async fn save<E: GateEntry>(
        &self,
        entry: &E,
        attachment: Value,
    ) -> Result<(RunId, ItemResult), Error> {
        let entry = Value::from(&serde_json::to_value(entry).map_err(Error::failed)?);
        let recall = move |call: Call| {
            let value = if call.with.get("attachment").is_some() { &attachment } else { &entry };
            std::future::ready(Ok(value.clone()))
        };
        let head = format!(
            "name = '{0}'\ninputs = {{ key = 'id', items = [{{ id = '{0}' }}] }}\n\
             constraints = {{}}\nescalation.attempts = 1\n",
            E::NAME
        );
        let task = Task::parse(&format!("{head}{}", E::TASK), &[])?;
        self.finish(self.runner().with_action("recall", recall), task).await
    }

    pub fn runner(&self) -> Runner {
        Runner::new(self.0.clone(), Options::default())
    }

    /// Runs a task that has one item.
    pub async fn finish(&self, runner: Runner, task: Task) -> Result<(RunId, ItemResult), Error> {
        let run = runner.run(task).await?.report.run_id;
        let result = self.0.results(Some(&run))?.next().transpose()?;
        Ok((run, result.ok_or_else(|| Error::failed("the gate's run has no item"))?))
    }
}

/// A store for reading, or `None` if there is none yet.
pub fn existing(folder: &Path) -> Result<Option<Store>, Error> {
    match Store::open_unchanged(folder) {
        Err(StoreError::Absent(_)) => Ok(None),
        store => Ok(Some(store?)),
    }
}

/// Every entry of one kind, the latest first.
pub fn entries<E: GateEntry>(project: &Project) -> Result<Vec<(RunId, E)>, Error> {
    let Some(store) = existing(&project.gate_store())? else { return Ok(Vec::new()) };
    let snapshot = store.snapshot()?;
    let read = |run: RunHeader| -> Result<Option<(RunId, E)>, Error> {
        if E::MUST_PASS && snapshot.state(run.number, 0)?.status != Status::Verified {
            return Ok(None);
        }
        let records = snapshot.journal(run.number, 0)?;
        // A run that was killed before its first stage holds nothing.
        let Some(piece) = records.iter().flat_map(|record| record.event.pieces()).next() else {
            return Ok(None);
        };
        let value = snapshot.blob(piece)?.read_json();
        let json = value.and_then(|TaggedValue(value)| serde_json::to_value(value).ok());
        Ok(json.and_then(|json| serde_json::from_value(json).ok()).map(|entry| (run.id, entry)))
    };
    let runs = snapshot.runs()?.into_iter().rev().filter(|run| run.task == E::NAME);
    runs.map(read).filter_map(Result::transpose).collect()
}
