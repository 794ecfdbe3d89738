//! Turns redb's errors into the store's own.

use std::fmt::Display;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use redb::{
    CommitError, CompactionError, CursorError, DatabaseError, StorageError, TableError,
    TransactionError,
};

use super::open::DATABASE;
use crate::error::StoreError;

/// Damage to one of the store's files, with what to do about it.
pub fn damaged_file(path: &Path, how: impl Display) -> StoreError {
    StoreError::Damaged(format!(
        "{} {how}. `counterfoil fsck` lists what is affected, and `counterfoil fsck --repair` saves the rest",
        path.display()
    ))
}

fn from_database(cause: redb::Error) -> StoreError {
    /// After a failure of its file, the database refuses every call without saying why.
    static LAST_FAILURE: Mutex<Option<StoreError>> = Mutex::new(None);
    let mut last_failure = LAST_FAILURE.lock().unwrap_or_else(PoisonError::into_inner);
    match cause {
        redb::Error::Corrupted(how) => {
            damaged_file(Path::new(DATABASE), format!("is not a whole database ({how})"))
        }
        redb::Error::Backend(cause) => {
            let error = cause.downcast().map_or_else(|it| StoreError::Disk(it.into()), |own| *own);
            last_failure.insert(error).clone()
        }
        redb::Error::Io(cause) => last_failure.insert(cause.into()).clone(),
        redb::Error::PreviousIo if let Some(failure) = &*last_failure => failure.clone(),
        other => StoreError::Disk(Arc::new(other)),
    }
}

macro_rules! database_errors {
    ($($kind:ty),*) => {$(
        impl From<$kind> for StoreError {
            fn from(cause: $kind) -> Self {
                from_database(cause.into())
            }
        }
    )*};
}

database_errors!(
    CommitError,
    CompactionError,
    CursorError,
    DatabaseError,
    StorageError,
    TableError,
    TransactionError
);
