//! Committing a person's rulings on a run's items, with no runner.

use super::run_view::RunView;
use super::{ItemRef, ReviewError};
use crate::engine::{Actor, Blob, Event, ItemNo, ItemState, Record, Status};
use crate::error::Error;
use crate::executor::{Reviewer, apply_event};
use crate::store::{Append, Batch, CriteriaAmendment, Item};
use crate::time::Timestamp;

/// Rulings that will be committed all together, or not at all.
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
        let (RunView { task, run, .. }, Item { key, lane, .. }) =
            (self.view, self.view.item(number)?);
        if state.status == Status::Pending && self.view.snapshot.is_submitted(run.number)? {
            return Err(Error::Usage(format!(
                "{key} may be with a cluster's workers; decide on it when it has a result"
            )));
        }
        let (mut records, mut ledger) = (Vec::new(), Vec::new());
        for event in events.into_iter().map(Into::into) {
            ledger.extend(apply_event(task, run.id.as_str(), &key, &mut state, &event)?);
            let (by, why) = (Actor::Person(self.reviewer.by.clone()), self.reviewer.why.clone());
            records.push(Record { at: Timestamp::now(), by, event, why });
        }
        self.batch.add(Append {
            item: number,
            lane,
            records: &records,
            state: &state,
            blobs,
            ledger,
        })?;
        Ok(ItemRef { key, seq: Some(state.seq) })
    }

    pub fn commit(self) -> Result<(), ReviewError> {
        let changed = self.batch.commit(&self.view.store, &self.view.run)?;
        self.view.refuse_if(changed)
    }

    pub fn commit_amending(self, amendment: &CriteriaAmendment) -> Result<(), ReviewError> {
        let changed = self.batch.commit_amending(&self.view.store, amendment)?;
        self.view.refuse_if(changed)
    }
}

impl RunView {
    fn refuse_if(&self, changed: Option<ItemNo>) -> Result<(), ReviewError> {
        let Some(number) = changed else { return Ok(()) };
        let now = Self::open(&self.store, Some(&self.run.id))?;
        Err(ReviewError::Conflict(Box::new(now.conflict(number)?)))
    }
}
