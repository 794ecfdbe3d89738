//! Taking a write back: what to do, given the record as it was, as we left it, and as it is.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::read_back::{RecordReading, differences};
use super::{EvidenceRef, Intent, ItemState, Status};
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

/// How far `undo` has got with an item's writes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct UndoState {
    /// The stage whose undo was begun, and has no known outcome.
    pub open: Option<StageId>,
    /// Whether that undo failed, and none of its sends can still land.
    pub settled: bool,
    pub done: Vec<StageId>,
}

/// How a record now compares with its readings before and after a write.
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
    /// The stage whose undo may still land. A person ends the doubt by deciding on the item.
    pub fn undo_in_doubt(&self) -> Option<StageId> {
        self.undoing.open.filter(|_| !self.undoing.settled && self.status == Status::NeedsHuman)
    }

    /// The writes that are still to take back, the earliest first.
    pub fn undo_targets(&self) -> Vec<UndoTarget> {
        let mut targets = Vec::new();
        for (stage, result) in self.stages.iter().enumerate().filter(|(_, result)| result.wrote) {
            targets.push(match result.change.clone() {
                Some(it) => {
                    UndoTarget { stage, before: it.before, after: Some(it.after), at: it.written }
                }
                None => UndoTarget { stage, before: Vec::new(), after: None, at: None },
            });
        }
        if let Some(Intent { stage, before, origin: None, .. }) = &self.intent {
            let after = self.write.as_ref().filter(|it| it.landed).map(|it| it.after.clone());
            targets.push(UndoTarget { stage: *stage, before: before.clone(), after, at: None });
        }
        targets.retain(|target| !self.undoing.done.contains(&target.stage));
        targets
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
        if left.content() == now.content() {
            return RecordState::AsLeft;
        }
        return RecordState::Overwritten("it is not as the write left it".to_owned());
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
    let Some(rest) = differences(unrestored(), before.value, now.value) else {
        return RecordState::Restored;
    };
    match differences(unrestored(), left.value, now.value) {
        Some(change) => RecordState::Overwritten(change),
        None if differences(fields, left.value, now.value).is_some() => RecordState::InPart(rest),
        None => RecordState::AsLeft,
    }
}
