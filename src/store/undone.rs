//! The items whose writes `undo` has taken back, or has tried to.

use super::{Snapshot, StoreResult};
use crate::engine::{Event, ItemNo, ItemState, ReviewDecision, RunNo, Status};
use crate::time::Timestamp;

/// An item, and the last that `undo` did to it.
pub struct UndoneItem {
    pub number: ItemNo,
    pub state: ItemState,
    pub at: Timestamp,
    /// The state no longer says so once a person has accepted or rejected the item.
    pub has_failed: bool,
}

impl Snapshot {
    pub fn undone_items(&self, run: RunNo) -> StoreResult<Vec<UndoneItem>> {
        use ReviewDecision::{NotUndone, Undo, Undone};
        let mut undone = Vec::new();
        for number in
            self.status_index_where(run, usize::MAX, |it| it.status != Status::Verified)?
        {
            let state = self.state(run, number)?;
            if !state.stages.iter().any(|result| result.change.is_some()) {
                continue;
            }
            let last = self.journal(run, number)?.into_iter().rev().find_map(|record| match record
                .event
            {
                Event::Review(NotUndone { .. }) => Some((record.at, true)),
                Event::Review(Undo { .. } | Undone { .. }) => Some((record.at, false)),
                _ => None,
            });
            undone.extend(last.map(|(at, has_failed)| UndoneItem {
                number,
                state,
                at,
                has_failed,
            }));
        }
        Ok(undone)
    }
}
