//! What a transaction's decisions do to the task's lessons.

use std::collections::BTreeSet;

use crate::engine::{Answer, ItemState, Lane, LessonId, Status, TaggedValue, Verdict};
use crate::lesson::{Lesson, WrongResult};
use crate::memory::PRICE_FIELDS;
use crate::store::LessonChange;

/// A task's lessons, before and after a transaction.
#[derive(Clone)]
pub struct LessonEdits {
    pub(super) before: Vec<Lesson>,
    pub now: Vec<Lesson>,
    /// The lanes of the items that were decided on.
    pub(super) lanes: BTreeSet<Lane>,
}

impl LessonEdits {
    pub fn between(before: &[Lesson], now: &[Lesson]) -> Self {
        Self { before: before.to_vec(), now: now.to_vec(), lanes: BTreeSet::new() }
    }

    /// The lessons as they were, unless the same ones apply now.
    pub fn earlier_if_changed(&self) -> Option<Vec<Lesson>> {
        let is_same = self.gained().is_empty() && self.lost().is_empty();
        (!is_same).then(|| self.before.clone())
    }

    /// It replaces a suspended lesson that says the same.
    pub(super) fn add(&mut self, lesson: Lesson) {
        self.now.retain(|known| known.id != lesson.id);
        self.now.push(lesson);
    }

    /// A result that is found wrong suspends the lessons that read it, and an answer that is
    /// contradicted those that it taught. Taking an answer back lifts that, and forgets what the
    /// answer taught.
    pub fn follow(&mut self, run: &str, key: &str, lane: Lane, old: &ItemState, new: &ItemState) {
        self.lanes.insert(lane);
        let taken_back =
            old.reviewed.answers.iter().filter(|it| !new.reviewed.answers.contains(it));
        let untaught: Vec<_> =
            taken_back.filter(|it| it.run == run).flat_map(|it| &it.taught).collect();
        self.now.retain(|lesson| !untaught.contains(&&lesson.id));
        let (doubted_before, doubted) = (doubted_by(old), doubted_by(new));
        let has_changed = |id| doubted_before.contains(&id) != doubted.contains(&id);
        let result = WrongResult { run_id: run.to_owned(), key: key.to_owned() };
        for lesson in self.now.iter_mut().filter(|lesson| has_changed(lesson.id)) {
            lesson.found_wrong.retain(|known| *known != result);
            lesson.found_wrong.extend(doubted.contains(&lesson.id).then(|| result.clone()));
        }
    }

    /// The lessons that apply now, and did not before.
    pub(super) fn gained(&self) -> Vec<&Lesson> {
        in_force(&self.now)
            .filter(|it| !in_force(&self.before).any(|old| old.id == it.id))
            .collect()
    }

    /// The lessons that applied before, and do not now.
    pub(super) fn lost(&self) -> Vec<&Lesson> {
        in_force(&self.before)
            .filter(|it| !in_force(&self.now).any(|new| new.id == it.id))
            .collect()
    }

    pub(super) fn is_kept(&self, id: LessonId) -> bool {
        self.now.iter().any(|lesson| lesson.id == id)
    }

    pub(super) fn changes(&self) -> Vec<LessonChange> {
        let saved = self.now.iter().filter(|lesson| !self.before.contains(lesson));
        let forgotten = self.before.iter().filter(|lesson| !self.is_kept(lesson.id));
        let saved = saved.cloned().map(LessonChange::Save);
        saved.chain(forgotten.cloned().map(LessonChange::Forget)).collect()
    }
}

fn in_force(lessons: &[Lesson]) -> impl Iterator<Item = &Lesson> {
    lessons.iter().filter(|lesson| !lesson.is_suspended())
}

/// The lessons that people's answers about this item speak against.
fn doubted_by(state: &ItemState) -> BTreeSet<LessonId> {
    let mut doubted = if is_wrong(state) { state.lessons.clone() } else { BTreeSet::new() };
    if let Some((last, earlier)) = state.reviewed.answers.split_last() {
        let contradicted = earlier.iter().filter(|answer| contradicts(last, answer));
        doubted.extend(contradicted.flat_map(|answer| &answer.taught));
        doubted.extend(state.reviewed.answers.iter().flat_map(|answer| &answer.doubted));
        doubted.retain(|id| !last.taught.contains(id));
    }
    doubted
}

fn contradicts(later: &Answer, earlier: &Answer) -> bool {
    let (Verdict::Accepted { corrected: now, .. }, Verdict::Accepted { corrected: then, .. }) =
        (&later.verdict, &earlier.verdict)
    else {
        return true;
    };
    PRICE_FIELDS.iter().any(|name| now.0.get(name).is_some_and(|it| then.0.get(name) != Some(it)))
}

/// A correction that leaves the price and its currency alone says nothing against a lesson.
fn is_wrong(state: &ItemState) -> bool {
    let keeps_price = match state.reviewed.answers.last().map(|answer| &answer.verdict) {
        Some(Verdict::Accepted { corrected: TaggedValue(corrected), .. }) => {
            PRICE_FIELDS.iter().all(|name| corrected.get(name).is_none())
        }
        _ => false,
    };
    state.reviewed.right == Some(false) && state.status != Status::Verified && !keeps_price
}
