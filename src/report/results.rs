//! One row for each item, in the order of the input.

use serde::Serialize;

use super::Filter;
use crate::engine::{ItemNo, Reason, Status};
use crate::error::{Error, StoreError};
use crate::store::{EvidenceSource, RunHeader, RunId, Snapshot, Store, StoreResult};
use crate::tables::ExportRow;
use crate::task::STATUS_COLUMNS;
use crate::value::{Fields, Value};

/// Where one item stands.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ItemResult {
    /// What identifies it.
    pub key: String,
    /// Its status.
    pub status: Status,
    /// Why it needs a person.
    pub reason: Option<Reason>,
    /// What went wrong, in words.
    pub detail: Option<String>,
    /// How many attempts were begun.
    pub attempts: u32,
    /// How many records its journal has. A decision names this, to show that it is not stale.
    pub seq: u32,
    /// The task's outputs. Each is null unless the item is verified or accepted.
    pub output: Fields,
    /// Its row of the input.
    pub input: Fields,
}

/// A run's items as they stood at one moment, read as they are needed.
pub struct Results {
    snapshot: Snapshot,
    run: RunHeader,
    items: std::vec::IntoIter<ItemNo>,
}

impl Iterator for Results {
    type Item = Result<ItemResult, StoreError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.items.next().map(|item| ItemResult::read(&self.snapshot, &self.run, item))
    }

    /// What is skipped is not decoded.
    fn nth(&mut self, skipped: usize) -> Option<Self::Item> {
        self.items.nth(skipped).map(|item| ItemResult::read(&self.snapshot, &self.run, item))
    }
}

impl Store {
    /// Every item of a run, by default the latest.
    pub fn results(&self, run: Option<&RunId>) -> Result<Results, Error> {
        results_where(self, run, &Filter::default())
    }
}

pub fn results_where(store: &Store, run: Option<&RunId>, only: &Filter) -> Result<Results, Error> {
    let (run, snapshot) = (store.find_run(run)?, store.snapshot()?);
    Ok(Results { items: only.apply(&snapshot, &run)?.into_iter(), snapshot, run })
}

pub fn needing_a_person(store: &Store, run: &RunId, max: usize) -> Result<Vec<ItemResult>, Error> {
    let (run, snapshot) = (store.find_run(Some(run))?, store.snapshot()?);
    Ok(ItemResult::read_all(&snapshot, &run, &snapshot.escalated(run.number, max)?)?)
}

impl ItemResult {
    pub(crate) fn read(snapshot: &Snapshot, run: &RunHeader, number: ItemNo) -> StoreResult<Self> {
        let item = snapshot.item(run.number, number)?;
        let state = snapshot.state(run.number, number)?;
        let output = match &state.output {
            Some(stored) if state.status.has_output() => snapshot.held(stored)?,
            _ => Value::Null,
        };
        let column =
            |name: &String| (name.as_str().into(), output.get(name).cloned().unwrap_or_default());
        Ok(Self {
            key: item.key,
            status: state.status,
            reason: state.reason(),
            attempts: state.attempts,
            seq: state.seq,
            detail: state.escalation.map(|escalation| escalation.detail),
            output: run.outputs.iter().map(column).collect(),
            input: match item.cells.0 {
                Value::Map(cells) => std::sync::Arc::unwrap_or_clone(cells),
                _ => Fields::new(),
            },
        })
    }

    pub(super) fn read_all<'a>(
        snapshot: &Snapshot,
        run: &RunHeader,
        numbers: impl IntoIterator<Item = &'a ItemNo>,
    ) -> StoreResult<Vec<Self>> {
        numbers.into_iter().map(|number| Self::read(snapshot, run, *number)).collect()
    }

    fn into_row(self, inputs: &[String]) -> ExportRow {
        let mut cells: Vec<Value> = vec![
            self.key.into(),
            self.status.to_string().into(),
            self.reason.map(|reason| reason.to_string()).into(),
            self.detail.into(),
            Value::Int(self.attempts.into()),
        ];
        cells.extend(self.output.into_values());
        let results = cells.len();
        let input = |column: &String| self.input.get(column.as_str()).cloned().unwrap_or_default();
        cells.extend(inputs.iter().map(input));
        ExportRow { cells, results, needs_person: self.status == Status::NeedsHuman }
    }
}

impl Results {
    /// The export's header, and its rows.
    pub(crate) fn into_table(self) -> (Vec<String>, impl Iterator<Item = StoreResult<ExportRow>>) {
        let mut header: Vec<String> =
            STATUS_COLUMNS.map(String::from).into_iter().chain(self.run.outputs.clone()).collect();
        let mut inputs = self.run.columns.clone();
        inputs.retain(|column| {
            !(header.contains(column) && Some(column) == self.run.key_column.as_ref())
        });
        for column in &inputs {
            let mut name = column.clone();
            while header.contains(&name) || name != *column && inputs.contains(&name) {
                name = format!("input_{name}");
            }
            header.push(name);
        }
        (header, self.map(move |item| item.map(|item| item.into_row(&inputs))))
    }
}
