//! Taking a write back: what to do, given the record as it was, as we left it, and as it is.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::read_back::{RecordReading, differences};
use super::{EvidenceRef, ItemState};
use crate::expr::{FieldPath, StageId};
use crate::task::Task;
use crate::time::Timestamp;

/// A write that this run made, or may have.
#[derive(Clone, Debug)]
pub struct UndoTarget {
    pub stage: StageId,
    pub before: Vec<EvidenceRef>,
    /// `None` if the record was never seen to change.
    pub after: Option<Vec<EvidenceRef>>,
    /// `None` for a write that was never proved, which is the latest.
    pub at: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct UndoState {
    /// The stage whose undo was begun, and has no known outcome.
    pub open: Option<StageId>,
    /// Whether that undo failed, and none of its sends can still land.
    pub settled: bool,
    pub done: Vec<StageId>,
}

#[derive(Debug, PartialEq)]
pub enum RecordState {
    /// The record is as it was before the write.
    Restored,
    /// It is as the write left it.
    AsLeft,
    /// Some of it is as before, and these fields are still as the write left them.
    InPart(String),
    /// Somebody else has changed it since, in this way.
    Overwritten(String),
}

impl ItemState {
    /// The writes that are still to take back, the earliest first.
    pub fn undo_targets(&self) -> Vec<UndoTarget> {
        let finished = self.stages.iter().enumerate().filter(|(_, result)| result.wrote).map(
            |(stage, result)| {
                let change = result.change.clone();
                let (before, after, at) = change
                    .map_or((Vec::new(), None, None), |it| (it.before, Some(it.after), it.written));
                UndoTarget { stage, before, after, at }
            },
        );
        let open = self.intent.iter().filter(|intent| intent.origin.is_none()).map(|intent| {
            let seen =
                self.write.as_ref().filter(|write| write.landed).map(|write| write.after.clone());
            UndoTarget { stage: intent.stage, before: intent.before.clone(), after: seen, at: None }
        });
        finished.chain(open).filter(|made| !self.undoing.done.contains(&made.stage)).collect()
    }
}

pub fn can_undo(task: &Task, stage: StageId) -> bool {
    task.stages[stage].read_back.as_ref().is_some_and(|read_back| read_back.undo.is_some())
}

/// Versions and timestamps move on with every write, so only the fields that the write and its
/// undo are about are compared. A record that was created or deleted is compared whole.
pub fn record_state(
    before: &RecordReading,
    left: &RecordReading,
    now: &RecordReading,
) -> RecordState {
    let read_back = now.read_back;
    if before.is_absent() && now.is_absent() {
        return RecordState::Restored;
    } else if before.is_absent() || now.is_absent() {
        let untouched = left.content() == now.content();
        return if untouched {
            RecordState::AsLeft
        } else {
            RecordState::Overwritten("it is not as the write left it".to_owned())
        };
    }
    let restored =
        read_back.undo.as_ref().map(|undo| undo.action.reads().before_fields).unwrap_or_default();
    let applied = read_back.applied.reads();
    let harmed =
        read_back.unchanged.iter().filter(|path| path.find(before.value) != path.find(left.value));
    // A tag for `If-Match` is read from `before`, but no undo can bring it back.
    let restored = restored.iter().filter(|path| !path.starts_with("headers"));
    let fields: BTreeSet<&FieldPath> =
        applied.after_fields.iter().chain(restored).chain(harmed).collect();
    let unrestored =
        || fields.iter().copied().filter(|path| path.find(before.value) != path.find(now.value));
    match (
        differences(unrestored(), before.value, now.value),
        differences(unrestored(), left.value, now.value),
    ) {
        (None, _) => RecordState::Restored,
        (_, Some(change)) => RecordState::Overwritten(change),
        (Some(rest), None)
            if differences(fields.iter().copied(), left.value, now.value).is_some() =>
        {
            RecordState::InPart(rest)
        }
        (Some(_), None) => RecordState::AsLeft,
    }
}
