//! Lessons as a JSON file, to keep or to take to another store.

use serde::{Deserialize, Serialize};

use super::LessonSummary;
use crate::error::Error;
use crate::executor::Reviewer;
use crate::lesson::{Content, Lesson};
use crate::review::run_view::RunView;
use crate::store::{LessonChange, Store};
use crate::time::Timestamp;

/// One lesson in the file. It has no evidence.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    task: String,
    subject: String,
    /// For whoever reads the file. It is not read back.
    #[serde(default)]
    says: String,
    by: String,
    at: String,
    taught_on: String,
    content: Content,
}

/// The lessons that apply, of one task or of all. A suspended one is left out.
pub fn export_lessons(store: &Store, task: Option<&str>) -> Result<String, Error> {
    let lessons = store.snapshot()?.lessons(task)?.into_iter().filter(|it| !it.is_suspended());
    let entries = lessons.map(|lesson| {
        let says = lesson.describe();
        let Lesson { task, subject, content, by, at, taught_on, .. } = lesson;
        Entry { task, subject, says, by, at: at.to_string(), taught_on, content }
    });
    Ok(serde_json::to_string_pretty(&entries.collect::<Vec<_>>()).map_err(Error::failed)? + "\n")
}

/// Saves the lessons that the store does not have, or none of them, and gives those. `name` is the
/// file's, for messages.
pub fn import_lessons(
    store: &Store,
    name: &str,
    text: &str,
    reviewer: &Reviewer,
) -> Result<Vec<LessonSummary>, Error> {
    reviewer.ensure_person()?;
    let refusal = |why: String| Error::Usage(format!("{name}: {why}; nothing was imported"));
    let entries: Vec<Entry> = serde_json::from_str(text).map_err(|it| refusal(it.to_string()))?;
    let snapshot = store.snapshot()?;
    let (known, runs) = (snapshot.lessons(None)?, snapshot.runs()?);
    let mut new: Vec<Lesson> = Vec::new();
    for (number, Entry { task, subject, by, at, taught_on, content, .. }) in (1..).zip(entries) {
        let at = Timestamp::parse_rfc3339(&at).ok_or_else(|| {
            refusal(format!("lesson {number} has the time {at:?}, not in RFC 3339"))
        })?;
        let id = Lesson::id_of(&task, &subject, &content);
        if known.iter().chain(&new).any(|lesson| lesson.id == id) {
            continue;
        }
        let (found_wrong, evidence) = Default::default();
        let lesson =
            Lesson { id, task, subject, content, by, at, taught_on, found_wrong, evidence };
        if let Some(run) = runs.iter().rfind(|run| run.task == lesson.task) {
            let view = RunView::open(store, Some(&run.id))?;
            let same_shop =
                new.iter().filter(|it| it.task == lesson.task && it.subject == lesson.subject);
            let together: Vec<Lesson> = same_shop.chain([&lesson]).cloned().collect();
            if let Some(why) = view.contradiction(&together, Some(&lesson.taught_on))? {
                let why = why.trim_end_matches('.');
                return Err(refusal(format!("lesson {number} is refused. {why}")));
            }
        }
        new.push(lesson);
    }
    let summaries = new.iter().map(LessonSummary::of).collect();
    store.change_lessons(&new.into_iter().map(LessonChange::Save).collect::<Vec<_>>())?;
    Ok(summaries)
}
