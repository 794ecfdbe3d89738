//! Finishes the follow-ups that a crash has cut off, or that waited for a run. This comes before
//! any result is read, so it is part of opening a store.

use std::io;
use std::path::Path;

use super::{outdated_rows, shared_undo};
use crate::error::{Error, StoreError};
use crate::review;
use crate::store::{FollowUp, RunChange, Store, StoreResult};

impl Store {
    /// Opens the store in `folder`, and creates it if there is none.
    pub fn open(folder: impl AsRef<Path>) -> StoreResult<Self> {
        up_to_date(Self::open_or_create(folder.as_ref())?)
    }

    /// Opens an existing store to read its results.
    pub fn open_for_reading(folder: impl AsRef<Path>) -> StoreResult<Self> {
        up_to_date(Self::open_unchanged(folder.as_ref())?)
    }
}

/// The store, with its follow-ups finished.
pub fn up_to_date(store: Store) -> StoreResult<Store> {
    match finish_follow_ups(&store) {
        Ok(()) => Ok(store),
        Err(Error::Store(error)) => Err(error),
        Err(other) => Err(StoreError::from(io::Error::other(other.to_string()))),
    }
}

/// A store that is open for reading is opened for writing too, if there is any to finish.
pub(super) fn finish_follow_ups(store: &Store) -> Result<(), Error> {
    let mut due = Vec::new();
    for follow_up in store.snapshot()?.follow_ups()? {
        let is_due = match &follow_up.change {
            RunChange::Decisions(decisions) => review::is_due(store, &follow_up.run, decisions)?,
            // An `undo` that is under way finishes its own.
            RunChange::Undo => !store.is_running(follow_up.run.id.as_str()),
            RunChange::Rows => true,
            RunChange::RowsInFlight(_) => !outdated_rows::is_child_live(store, &follow_up.run)?,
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
            RunChange::Rows | RunChange::RowsInFlight(_) => {
                let in_flight = outdated_rows::follow(store, &follow_up.run)?;
                let left = (!in_flight.is_empty())
                    .then(|| FollowUp::new(&follow_up.run, RunChange::RowsInFlight(in_flight)));
                store.replace_follow_up(follow_up, left.as_slice())?;
            }
        }
    }
    // What was changed just now may itself have given rows.
    let follow_ups = store.snapshot()?.follow_ups()?;
    let is_new = |it: &FollowUp| matches!(it.change, RunChange::Rows);
    if follow_ups.iter().any(is_new) { finish_follow_ups(store) } else { Ok(()) }
}
