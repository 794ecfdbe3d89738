//! Committing a person's decisions on a run's items, with no runner.

use super::run_view::RunView;
use super::{ItemRef, ReviewError};
use crate::engine::{Actor, Blob, Event, ItemNo, ItemState, Record, Status};
use crate::error::Error;
use crate::executor::{Reviewer, apply_event};
use crate::store::{Append, Batch, CriteriaAmendment, Item};
use crate::time::Timestamp;

/// Decisions that will be committed all together, or not at all.
pub struct ReviewTransaction<'a> {
    view: &'a RunView,
    reviewer: &'a Reviewer,
    batch: Batch,
}

impl<'a> ReviewTransaction<'a> {
    pub fn open(view: &'a RunView, reviewer: &'a Reviewer) -> Result<Self, Error> {
        reviewer.ensure_person()?;
        Ok(Self { view, reviewer, batch: Batch::default() })
    }

    pub fn add(
        &mut self,
        number: ItemNo,
        mut state: ItemState,
        events: impl IntoIterator<Item: Into<Event>>,
        blobs: &[Blob],
    ) -> Result<ItemRef, Error> {
        let RunView { task, run, .. } = self.view;
        let Item { key, lane, .. } = self.view.item(number)?;
        if state.status == Status::Pending && self.view.snapshot.is_submitted(run.number)? {
            return Err(Error::Usage(format!(
                "{key} may be with a cluster's workers; decide on it when it has a result"
            )));
        }
        let mut records = Vec::new();
        let mut ledger = Vec::new();
        for event in events.into_iter().map(Into::into) {
            ledger.extend(apply_event(task, run.id.as_str(), &key, &mut state, &event)?);
            let by = Actor::Person(self.reviewer.by.clone());
            records.push(Record {
                at: Timestamp::now(),
                by,
                event,
                why: self.reviewer.why.clone(),
            });
        }
        let append = Append { item: number, lane, records: &records, state: &state, blobs, ledger };
        self.batch.add(append)?;
        Ok(ItemRef { key, seq: Some(state.seq) })
    }

    pub fn commit(self, amendment: Option<&CriteriaAmendment>) -> Result<(), ReviewError> {
        let RunView { store, run, .. } = self.view;
        let Some(changed) = self.batch.commit(store, run, amendment)? else { return Ok(()) };
        let now = RunView::open(store, Some(&run.id))?;
        Err(ReviewError::Conflict(Box::new(now.conflict(changed)?)))
    }
}
