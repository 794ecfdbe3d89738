//! Finishes the follow-ups that a crash has cut off, or that waited for a run. Every command does
//! this before it reads a result.

use super::shared_undo;
use crate::error::Error;
use crate::review;
use crate::store::{FollowUp, RunChange, Store};

/// A store that is open for reading is opened for writing too, if there is any to finish.
pub fn finish_follow_ups(store: &Store) -> Result<(), Error> {
    let mut due = Vec::new();
    for follow_up in store.snapshot()?.follow_ups()? {
        let is_due = match &follow_up.change {
            RunChange::Decisions(decisions) => review::is_due(store, &follow_up.run, decisions)?,
            // An `undo` that is under way finishes its own.
            RunChange::Undo => !store.is_running(follow_up.run.id.as_str()),
        };
        due.extend(is_due.then_some(follow_up));
    }
    let Some(FollowUp { run, .. }) = due.first() else { return Ok(()) };
    let store = &store.for_writes().map_err(|cause| {
        Error::Failed(format!(
            "a decision in the run {} has yet to reach other results, which needs a user who may write to the store: {cause}",
            run.id
        ))
    })?;
    for follow_up in &due {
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
