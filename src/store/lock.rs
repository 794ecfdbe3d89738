//! The locks on a run, on the evidence and on the whole store. They are the operating system's,
//! so they die with their process.

use std::fs::{File, TryLockError};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{Store, StoreResult, packs, waits};
use crate::error::StoreError;
use crate::hash::Hash;

pub const FOLDER: &str = "locks";

/// The exclusive right to work on a run, until it is dropped.
pub struct RunLock {
    _file: File,
}

impl Store {
    pub(crate) fn lock_run(&self, id: &str) -> StoreResult<RunLock> {
        let path = self.lock_path(id);
        let file = File::options().append(true).create(true).mode(0o600).open(&path);
        let file = file.map_err(StoreError::at(&path))?;
        // A reader holds the lock for an instant, to see whether the run is live.
        for _ in 0..20 {
            match file.try_lock() {
                Ok(()) => return Ok(RunLock { _file: file }),
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(10)),
                Err(TryLockError::Error(cause)) => return Err(StoreError::at(&path)(cause)),
            }
        }
        Err(StoreError::Locked(id.to_owned()))
    }

    pub(crate) fn is_running(&self, id: &str) -> bool {
        File::open(self.lock_path(id))
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    /// Keeps `gc` from starting, until it is dropped.
    pub(crate) fn hold_evidence(&self) -> StoreResult<File> {
        wait_for(&self.folder().join(packs::FOLDER), File::lock_shared)
    }

    /// The exclusive right to remove and move evidence.
    pub(super) fn lock_evidence(&self) -> StoreResult<File> {
        wait_for(&self.folder().join(packs::FOLDER), File::lock)
    }

    pub(super) fn is_evidence_locked(&self) -> bool {
        let folder = File::open(self.folder().join(packs::FOLDER));
        !folder.is_ok_and(|folder| folder.try_lock_shared().is_ok())
    }

    fn lock_path(&self, id: &str) -> PathBuf {
        self.folder().join(FOLDER).join(format!("{:.32}", Hash::of(id.as_bytes())))
    }

    pub(super) fn has_running_run(&self) -> StoreResult<bool> {
        Ok(self.snapshot()?.runs()?.iter().any(|run| self.is_running(run.id.as_str())))
    }
}

/// Takes a lock on a folder, which lasts until the result is dropped.
pub(super) fn wait_for(folder: &Path, lock: fn(&File) -> io::Result<()>) -> StoreResult<File> {
    let file = File::open(folder).map_err(StoreError::at(folder))?;
    waits::during(|| lock(&file)).map_err(StoreError::at(folder))?;
    Ok(file)
}
