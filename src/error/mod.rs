//! Every way in which a call to the library can fail.

mod store;
mod task;

use std::io;

pub use self::store::StoreError;
pub use self::task::{Diagnostic, TaskError};

/// Why something could not be done. An item that fails is no error: it goes to a person.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The task file was refused, and nothing ran.
    #[error(transparent)]
    Task(#[from] TaskError),
    /// The input or the request was refused, and nothing ran.
    #[error("{0}")]
    Usage(String),
    /// The store failed. Results that were already reported are on disk.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// The runner itself failed.
    #[error("{0}")]
    Failed(String),
}

impl Error {
    pub(crate) fn usage(message: impl ToString) -> Self {
        Self::Usage(message.to_string())
    }

    /// Whether reading or writing the store failed, as opposed to its being absent, newer or locked.
    pub(crate) fn is_store_failure(&self) -> bool {
        matches!(self, Self::Store(error) if !matches!(error, StoreError::Absent(_) | StoreError::NewerFormat { .. } | StoreError::Locked(_) | StoreError::InUse(_)))
    }

    pub(crate) fn failed(message: impl ToString) -> Self {
        Self::Failed(message.to_string())
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::failed(error)
    }
}
