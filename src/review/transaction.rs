//! Committing a person's decisions on a run's items, with no runner.

use std::collections::BTreeSet;

use super::lessons::{LessonEdits, Taught};
use super::run_view::RunView;
use super::{ItemRef, ReviewError, follow_up};
use crate::engine::{Actor, Blob, Event, ItemNo, ItemState, Record, Status};
use crate::error::Error;
use crate::executor::{Reviewer, apply_event};
use crate::store::{
    AnswerChange, Append, Batch, CriteriaAmendment, Decisions, FollowUp, Item, RunChange,
};
use crate::time::Timestamp;

/// Decisions that will be committed all together, or not at all.
pub struct ReviewTransaction<'a> {
    pub(super) view: &'a RunView,
    pub(super) reviewer: &'a Reviewer,
    pub(super) batch: Batch,
    /// The items that it has records for.
    pub(super) items: BTreeSet<ItemNo>,
    pub(super) lessons: LessonEdits,
    answers: Vec<AnswerChange>,
}

impl<'a> ReviewTransaction<'a> {
    pub fn open(view: &'a RunView, reviewer: &'a Reviewer) -> Result<Self, Error> {
        reviewer.ensure_person()?;
        Ok(Self::following(view, reviewer))
    }

    /// For what follows from a person's decision, which any process may commit.
    pub(super) fn following(view: &'a RunView, reviewer: &'a Reviewer) -> Self {
        Self {
            view,
            reviewer,
            batch: Batch::default(),
            items: BTreeSet::new(),
            lessons: LessonEdits::between(&view.lessons, &view.lessons),
            answers: Vec::new(),
        }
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
        if before.reviewed.answers != state.reviewed.answers {
            self.answers.push(self.view.answer_change(number, &key, &before, &state)?);
        }
        self.batch.changes_output |= before.output != state.output;
        let (records, state) = (&records, &state);
        self.batch.add(Append { item: number, key: &key, lane, records, state, blobs, ledger })?;
        self.items.insert(number);
        Ok(ItemRef { key, seq: Some(state.seq) })
    }

    /// Any change to lessons is committed too, with the rechecks that it calls for.
    pub fn commit(mut self, amendment: Option<&CriteriaAmendment>) -> Result<Taught, ReviewError> {
        let mut taught = self.recheck_for_lessons()?;
        let RunView { store, run, .. } = self.view;
        let earlier_lessons = self.lessons.earlier_if_changed();
        if earlier_lessons.is_some() || !self.answers.is_empty() {
            let (by, answers) = (self.reviewer.by.clone(), self.answers);
            let decisions = Decisions { by, earlier_lessons, answers, only_in: None };
            self.batch.follow_up = Some(FollowUp::new(run, RunChange::Decisions(decisions)));
        }
        if let Some(changed) = self.batch.commit(store, run, amendment)? {
            let now = RunView::open(store, Some(&run.id))?;
            return Err(ReviewError::Conflict(Box::new(now.conflict(changed)?)));
        }
        if let Some(stored @ FollowUp { change: RunChange::Decisions(decisions), .. }) =
            &self.batch.follow_up
        {
            let followed = follow_up::follow(store, stored, decisions)?;
            taught.in_other_runs = followed.for_lessons;
            if let changed @ 1.. = followed.for_answers {
                tracing::info!("this also changed {changed} of the results in later runs");
            }
        }
        Ok(taught)
    }
}
