//! Committing a person's decisions on a run's items, with no runner.

use std::collections::BTreeSet;

use super::lessons::{self, LessonEdits, Taught};
use super::run_view::RunView;
use super::{ItemRef, ReviewError, later_results};
use crate::engine::{Actor, Blob, Event, ItemNo, ItemState, Record, Status};
use crate::error::Error;
use crate::executor::{Reviewer, apply_event};
use crate::store::{Append, Batch, CriteriaAmendment, Item};
use crate::time::Timestamp;

/// Decisions that will be committed all together, or not at all.
pub struct ReviewTransaction<'a> {
    pub(super) view: &'a RunView,
    pub(super) reviewer: &'a Reviewer,
    pub(super) batch: Batch,
    /// The items that it has records for.
    pub(super) items: BTreeSet<ItemNo>,
    pub(super) lessons: LessonEdits,
    /// The keys of those whose answers it changes.
    answered: Vec<String>,
}

impl<'a> ReviewTransaction<'a> {
    pub fn open(view: &'a RunView, reviewer: &'a Reviewer) -> Result<Self, Error> {
        reviewer.ensure_person()?;
        let lessons = LessonEdits::of(&view.lessons);
        Ok(Self {
            view,
            reviewer,
            batch: Batch::default(),
            items: BTreeSet::new(),
            lessons,
            answered: Vec::new(),
        })
    }

    pub fn add(
        &mut self,
        number: ItemNo,
        before: ItemState,
        events: impl IntoIterator<Item: Into<Event>>,
        blobs: &[Blob],
    ) -> Result<ItemRef, Error> {
        let RunView { task, run, .. } = self.view;
        let Item { key, lane, .. } = self.view.item(number)?;
        if before.status == Status::Pending && self.view.snapshot.is_submitted(run.number)? {
            return Err(Error::Usage(format!(
                "{key} may be with a cluster's workers; decide on it when it has a result"
            )));
        }
        let mut state = before.clone();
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
        self.lessons.follow(run.id.as_str(), &key, lane, &before, &state);
        self.answered
            .extend((before.reviewed.answers != state.reviewed.answers).then(|| key.clone()));
        let (records, state) = (&records, &state);
        self.batch.add(Append { item: number, key: &key, lane, records, state, blobs, ledger })?;
        self.items.insert(number);
        Ok(ItemRef { key, seq: Some(state.seq) })
    }

    /// Any change to lessons is committed too, with the rechecks that it calls for.
    pub fn commit(mut self, amendment: Option<&CriteriaAmendment>) -> Result<Taught, ReviewError> {
        let mut taught = self.recheck_for_lessons()?;
        let RunView { store, run, .. } = self.view;
        if let Some(changed) = self.batch.commit(store, run, amendment)? {
            let now = RunView::open(store, Some(&run.id))?;
            return Err(ReviewError::Conflict(Box::new(now.conflict(changed)?)));
        }
        taught.in_other_runs =
            lessons::recheck_other_runs(self.view, &self.lessons, self.reviewer)?;
        if !self.answered.is_empty() {
            let reviewer = Reviewer::new(Some(self.reviewer.by.clone()), None);
            if let changed @ 1.. = later_results::follow(self.view, &self.answered, &reviewer)? {
                tracing::info!("this also changed {changed} of the results in later runs");
            }
        }
        Ok(taught)
    }
}
