//! Errors of a store.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// A store could not be opened, read or written.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StoreError {
    /// No run was ever made in this folder.
    #[error("there is no store at {}; start a run first, or name another with --store", .0.display())]
    Absent(PathBuf),
    /// A newer version of counterfoil wrote it.
    #[error(
        "the store at {} has format {found}, which is newer than this counterfoil's; upgrade counterfoil to open it",
        folder.display()
    )]
    NewerFormat {
        /// Where the store is.
        folder: PathBuf,
        /// Its format.
        found: u32,
    },
    /// Another process is working on this run.
    #[error("the run {0} is already running in another process")]
    Locked(String),
    /// The work needs the store to itself.
    #[error("another process has the store at {} open; stop it, and try again", .0.display())]
    InUse(PathBuf),
    /// It was opened for reading.
    #[error("the store was opened for reading only")]
    ReadOnly,
    /// Something in it is not as it was written.
    #[error("the store is damaged: {0}")]
    Damaged(String),
    /// A cluster's bucket or shared folder failed, or lacks something.
    #[error("the cluster's evidence cannot be used: {0}")]
    Evidence(String),
    /// Two processes wrote to one item's journal.
    #[error("another process changed an item while this one worked on it")]
    Conflict,
    /// Reading or writing its files failed.
    #[error("the store could not be read or written: {0}")]
    Disk(Arc<dyn std::error::Error + Send + Sync>),
}

impl StoreError {
    pub(crate) fn at(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| io::Error::new(cause.kind(), format!("{}: {cause}", path.display())).into()
    }
}

impl From<io::Error> for StoreError {
    fn from(cause: io::Error) -> Self {
        Self::Disk(Arc::new(cause))
    }
}
