//! A person's decisions on items. They need no runner, and work while one goes on.

mod acceptance;
mod amendment;
mod card;
pub mod cases;
mod choice;
mod compare;
mod correction;
mod criteria;
mod decision;
mod error;
mod failures;
mod findings;
mod follow_up;
mod fsck;
mod inherit;
mod item_decision;
mod item_recheck;
mod later_results;
mod lessons;
mod queue;
mod recheck;
mod repair;
mod replay;
mod retry_from;
mod run_view;
mod sample;
mod score;
mod selection;
mod settlement;
mod task_versions;
mod transaction;

pub use self::card::{Card, card, product_part};
pub use self::choice::{Choice, ChoiceKind};
pub use self::criteria::NewCriteria;
pub use self::decision::{DecisionOptions, DecisionResult, decide};
pub use self::error::{Conflict, LastDecision, ReviewError};
pub use self::failures::{FailureCause, MAX_POINTS, failures, score_cause};
pub use self::findings::{FindingsForm, awaited_package, give_findings};
pub use self::follow_up::{follow, is_due};
#[cfg(test)]
pub use self::fsck::check_records;
pub use self::fsck::{FsckReport, fsck};
pub use self::inherit::inherit;
pub use self::lessons::{
    LessonSummary, Taught, export_lessons, forget_lesson, import_lessons, lessons,
};
pub use self::queue::{QueueFilter, QueuedCard, questions, queue};
pub use self::recheck::{RecheckReport, RecheckedItem, recheck};
pub use self::repair::{Repair, repair};
pub use self::retry_from::retry_from;
pub use self::sample::{SampleSize, draw_sample};
pub use self::score::{Score, score};
pub use self::selection::{ItemRef, Selection};
use self::task_versions::TaskVersions;
use crate::engine::{Escalation, Reason};
use crate::error::Error;

fn refusal(why: String) -> ReviewError {
    Error::Usage(format!("{why}; nothing was decided")).into()
}

fn found_wrong(label: &str, detail: String) -> Escalation {
    Escalation::new(Reason::FoundWrong, None, label, detail)
}
