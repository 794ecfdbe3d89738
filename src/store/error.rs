//! Turns redb's errors into the store's own.

use std::sync::Arc;

use redb::{
    CommitError, CompactionError, DatabaseError, StorageError, TableError, TransactionError,
};

use crate::error::StoreError;

macro_rules! disk_errors {
    ($($kind:ty),*) => {$(
        impl From<$kind> for StoreError {
            fn from(cause: $kind) -> Self {
                Self::Disk(Arc::new(cause))
            }
        }
    )*};
}

disk_errors!(
    CommitError,
    CompactionError,
    DatabaseError,
    StorageError,
    TableError,
    TransactionError
);
