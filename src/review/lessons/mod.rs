//! Teaching, suspending and forgetting lessons, and rechecking the items that they bear on.

mod edits;
mod rechecks;
mod teach;
mod text;

use serde::Serialize;

pub use self::edits::LessonEdits;
pub use self::rechecks::{Taught, recheck_run};
pub use self::text::{export_lessons, import_lessons};
use crate::engine::{EvidenceRef, LessonId};
use crate::error::Error;
use crate::executor::Reviewer;
use crate::lesson::{Lesson, WrongResult};
use crate::store::{LessonChange, Store};

/// A lesson as it is listed.
#[derive(Serialize)]
pub struct LessonSummary {
    pub id: LessonId,
    pub task: String,
    /// A shop's host, or an item's key.
    pub subject: String,
    pub says: String,
    pub by: String,
    pub at: String,
    pub taught_on: String,
    pub suspended: bool,
    /// The results that suspend it.
    pub found_wrong: Vec<WrongResult>,
    pub evidence: Vec<EvidenceRef>,
}

impl LessonSummary {
    fn of(lesson: &Lesson) -> Self {
        let Lesson { id, task, subject, by, at, taught_on, found_wrong, evidence, .. } =
            lesson.clone();
        let (says, suspended, at) = (lesson.describe(), lesson.is_suspended(), at.to_string());
        Self { id, task, subject, says, by, at, taught_on, suspended, found_wrong, evidence }
    }
}

/// Of one task, or of all.
pub fn lessons(store: &Store, task: Option<&str>) -> Result<Vec<LessonSummary>, Error> {
    Ok(store.snapshot()?.lessons(task)?.iter().map(LessonSummary::of).collect())
}

/// Forgets the lesson whose ID begins with `id`. What it has read so far stays as it is.
pub fn forget_lesson(store: &Store, id: &str, reviewer: &Reviewer) -> Result<LessonSummary, Error> {
    reviewer.ensure_person()?;
    let mut found = store.snapshot()?.lessons(None)?;
    found.retain(|lesson| !id.is_empty() && lesson.id.to_string().starts_with(id));
    let [lesson] = found.try_into().map_err(|found: Vec<_>| match found.len() {
        0 => Error::Usage(format!("no lesson has the ID {id}; `counterfoil lessons` lists them")),
        _ => Error::Usage(format!("several lessons begin with {id:?}; give more of the ID")),
    })?;
    let summary = LessonSummary::of(&lesson);
    store.change_lessons(&[LessonChange::Forget(lesson)])?;
    Ok(summary)
}
