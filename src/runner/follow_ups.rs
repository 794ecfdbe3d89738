//! Finishes the follow-ups that a crash has cut off or that waited for a run, before any result is read.

use super::shared_undo;
use crate::error::Error;
use crate::review;
use crate::store::{FollowUp, RunChange, Store};

/// A store that is open for reading is opened for writing too, if there is any to finish.
pub fn finish_follow_ups(store: &Store) -> Result<(), Error> {
    let mut follow_ups = store.snapshot()?.follow_ups()?;
    // An `undo` that is under way finishes its own.
    follow_ups.retain(|FollowUp { run, change, .. }| {
        !matches!(change, RunChange::Undo) || !store.is_running(run.id.as_str())
    });
    if follow_ups.is_empty() {
        return Ok(());
    }
    let store = &store.for_writes()?;
    for follow_up in &follow_ups {
        match &follow_up.change {
            RunChange::Decisions(decisions) => {
                review::follow(store, follow_up, decisions)?;
            }
            RunChange::Undo => {
                shared_undo::share(store, &follow_up.run)?;
                store.replace_follow_up(follow_up, &[])?;
            }
        }
    }
    Ok(())
}
