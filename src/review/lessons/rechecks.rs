//! Rechecks the items that a change of lessons bears on.

use std::collections::BTreeSet;

use serde::Serialize;

use super::{LessonEdits, LessonSummary};
use crate::engine::{ItemNo, Reason, ReviewDecision, Status};
use crate::error::Error;
use crate::executor::Reviewer;
use crate::lesson::Lesson;
use crate::review::follow_up::change_run;
use crate::review::item_recheck::Outcome;
use crate::review::run_view::RunView;
use crate::review::transaction::ReviewTransaction;
use crate::store::{LessonNote, RunHeader, Store};
use crate::time::Timestamp;
use crate::value::{Fields, Value};

const MAX_EXAMPLES: usize = 3;

/// What a decision did to lessons, and to the items that they read.
#[derive(Default, Serialize)]
pub struct Taught {
    /// The lessons that apply from now on.
    pub learnt: Vec<LessonSummary>,
    /// Those that are suspended, or were taken back.
    pub stopped: Vec<LessonSummary>,
    /// How many waiting items are now verified.
    pub settled: usize,
    /// The first of them.
    pub examples: Vec<Example>,
    /// Waiting items that can now be read, and whose later stages have yet to run.
    pub reopened: usize,
    /// Verified items that now need a person.
    pub unverified: usize,
    /// How many items of other runs have changed.
    pub in_other_runs: usize,
}

/// An item that a lesson settles.
#[derive(Serialize)]
pub struct Example {
    pub key: String,
    pub output: Fields,
}

impl ReviewTransaction<'_> {
    /// Adds the changes to lessons, and the records of the items that come out differently.
    pub(in crate::review) fn recheck_for_lessons(&mut self) -> Result<Taught, Error> {
        self.batch.lessons = self.lessons.changes();
        let edits = self.lessons.clone();
        let mut taught = self.recheck(&edits, |_| true)?;
        taught.learnt = edits.gained().into_iter().map(LessonSummary::of).collect();
        taught.stopped = edits.lost().into_iter().map(LessonSummary::of).collect();
        Ok(taught)
    }

    /// Of the waiting items, only those with a reason that is `wanted`.
    fn recheck(
        &mut self,
        edits: &LessonEdits,
        wanted: fn(Reason) -> bool,
    ) -> Result<Taught, Error> {
        let mut taught = Taught::default();
        let view = self.view;
        for number in view.affected_by(edits)?.difference(&self.items.clone()).copied() {
            let state = view.state(number)?;
            if state.reason().is_some_and(|reason| !wanted(reason)) {
                continue;
            }
            let Some(item) = view.recheck_item(&view.task, &edits.now, number, &state)? else {
                continue;
            };
            match &item.outcome {
                Outcome::Passed(Value::Map(output)) => {
                    taught.settled += 1;
                    if taught.examples.len() < MAX_EXAMPLES {
                        let (key, output) = (view.item(number)?.key, Fields::clone(output));
                        taught.examples.push(Example { key, output });
                    }
                }
                Outcome::Failed(_) => taught.unverified += 1,
                Outcome::NeedsLaterStages if state.allows(&ReviewDecision::Reopen) => {
                    taught.reopened += 1;
                    self.add(number, state, [ReviewDecision::Reopen], &[])?;
                    continue;
                }
                _ => {}
            }
            if item.is_changed {
                let (decisions, blobs) = item.into_records(false);
                self.add(number, state, decisions, &blobs)?;
            }
        }
        self.batch.lesson_note = note(edits, self.reviewer);
        Ok(taught)
    }
}

impl RunView {
    /// The waiting items of the shops that gained a lesson, and the items that a lost one read.
    fn affected_by(&self, edits: &LessonEdits) -> Result<BTreeSet<ItemNo>, Error> {
        let (gained, lost) = (edits.gained(), edits.lost());
        let mut items = BTreeSet::new();
        if !gained.is_empty() {
            let is_subject = |host: &String| gained.iter().any(|lesson| lesson.subject == *host);
            items.extend(self.snapshot.status_index_where(
                self.run.number,
                usize::MAX,
                |item| {
                    let is_in_shop = self.hosts.get(item.lane as usize).is_some_and(is_subject);
                    item.status == Status::NeedsHuman
                        && (is_in_shop || edits.lanes.contains(&item.lane))
                },
            )?);
        }
        if !lost.is_empty() {
            for number in 0..self.run.total {
                let read_by = self.state(number)?.lessons;
                if lost.iter().any(|lesson| read_by.contains(&lesson.id)) {
                    items.insert(number);
                }
            }
        }
        Ok(items)
    }
}

fn note(edits: &LessonEdits, reviewer: &Reviewer) -> Option<LessonNote> {
    let gained = edits.gained().into_iter().map(|lesson| (lesson, "applies"));
    let lost = edits.lost().into_iter().map(|lesson| {
        (lesson, if edits.is_kept(lesson.id) { "is suspended" } else { "was taken back" })
    });
    let changes = gained.chain(lost).map(|(lesson, change)| {
        format!("the lesson {} {change}: for {}, {}", lesson.id, lesson.subject, lesson.describe())
    });
    let changes: Vec<String> = changes.collect();
    let why = reviewer.why.clone().unwrap_or_else(|| "an answer changed the lessons".to_owned());
    let (at, by) = (Timestamp::now(), reviewer.by.clone());
    (!changes.is_empty()).then_some(LessonNote { at, by, why, changes })
}

/// Does for a run what a committed transaction did for its own, and says how many items changed.
/// A new lesson settles nothing here but what a lost one had left.
pub fn recheck_run(
    store: &Store,
    run: &RunHeader,
    earlier: &[Lesson],
    reviewer: &Reviewer,
) -> Result<usize, Error> {
    let snapshot = store.snapshot()?;
    let now = snapshot.lessons(Some(&run.task))?;
    let causes = snapshot.tally(run.number)?.causes;
    let has_failed = causes.keys().any(|cause| cause.reason == Reason::FailedRecheck);
    if !has_failed && LessonEdits::between(earlier, &now).lost().is_empty() {
        return Ok(0);
    }
    change_run(store, run, reviewer, |transaction| {
        let edits = LessonEdits::between(earlier, &transaction.view.lessons);
        transaction.recheck(&edits, |reason| reason == Reason::FailedRecheck).map(drop)
    })
}
