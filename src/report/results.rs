//! One row for each item, in the order of the input.

use serde::Serialize;

use super::Filter;
use super::pipeline::escalation_if_stale;
use crate::engine::{Actor, Event, EvidenceTimes, ItemNo, Reason, Record, ReviewDecision, Status};
use crate::error::{Error, StoreError};
use crate::store::{EvidenceSource, RunHeader, RunId, Snapshot, Store, StoreResult};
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
    /// When the oldest evidence behind its outputs was gathered, in RFC 3339.
    pub observed_at: Option<String>,
    /// Who accepted or rejected it.
    pub decided_by: Option<String>,
    /// The run in which they did, which may be an earlier one.
    pub decided_in: Option<String>,
    /// The earlier run that did its work, if it was carried over from there.
    pub carried_from: Option<String>,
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
        let mut state = snapshot.state(run.number, number)?;
        if run.columns.is_empty()
            && state.status.has_output()
            && let Some(stale) = escalation_if_stale(snapshot, run)?
        {
            state.status = Status::NeedsHuman;
            state.escalation = Some(stale);
        }
        let output = match &state.output {
            Some(stored) if state.status.has_output() => snapshot.held(stored)?,
            _ => Value::Null,
        };
        let column =
            |name: &String| (name.as_str().into(), output.get(name).cloned().unwrap_or_default());
        let journal = || snapshot.journal(run.number, number);
        let observed_at = match state.observed_at {
            _ if state.status == Status::Pending => None,
            None => EvidenceTimes::oldest_in(&journal()?),
            known => known,
        };
        let is_decided = matches!(state.status, Status::Accepted | Status::Rejected);
        let (decided_by, decided_in) = match state.reviewed.answers.last() {
            _ if !is_decided => None,
            Some(answer) if state.reason().is_none() => {
                Some((answer.by.clone(), answer.run.clone()))
            }
            _ => last_person(journal()?).map(|by| (by, run.id.to_string())),
        }
        .unzip();
        Ok(Self {
            observed_at: observed_at.map(|at| at.to_string()),
            decided_by,
            decided_in,
            key: item.key,
            status: state.status,
            reason: state.reason(),
            carried_from: state.carried_from,
            attempts: state.attempts,
            seq: state.seq,
            detail: state.escalation.map(|escalation| escalation.detail).or(state.reviewed.detail),
            output: run.outputs.iter().map(column).collect(),
            input: match item.cells.0 {
                // The one row of `[[finally]]` holds every item, and has no columns to show.
                Value::Map(cells) if !run.columns.is_empty() => {
                    std::sync::Arc::unwrap_or_clone(cells)
                }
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
}

fn last_person(journal: Vec<Record>) -> Option<String> {
    journal.into_iter().rev().find_map(|record| match (record.by, record.event) {
        (_, Event::Review(ReviewDecision::Recheck(_))) => None,
        (Actor::Person(name), _) => Some(name),
        _ => None,
    })
}
