//! The folders that items share, each of which one item has at a time.

use std::collections::HashMap;
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::sync::{Mutex as AsyncMutex, OwnedMutexGuard};

use crate::executor::{Interrupted, ItemExecutor};

const LOCK_POLL: Duration = Duration::from_millis(200);

/// A lock for each folder that the items of one run share.
#[derive(Default)]
pub struct WorkspaceLocks(Mutex<HashMap<PathBuf, Arc<AsyncMutex<()>>>>);

/// One item's exclusive use of a shared folder, until it is dropped.
pub struct WorkspaceGuard {
    folder: PathBuf,
    /// Keeps other runs out.
    _lock: Option<File>,
    /// Keeps this run's other items out, and in line.
    _turn: OwnedMutexGuard<()>,
}

impl WorkspaceLocks {
    fn at(&self, folder: &Path) -> Arc<AsyncMutex<()>> {
        let mut workspace_locks = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        workspace_locks.entry(folder.to_owned()).or_default().clone()
    }
}

impl ItemExecutor {
    pub(super) async fn lock_workspace(&mut self, folder: &Path) -> Result<(), Interrupted> {
        if self.workspace_guards.iter().any(|guard| guard.folder == folder) {
            return Ok(());
        }
        let queued = self.run_context.workspace_locks.at(folder).lock_owned();
        let turn = self.slot.release_while(queued).await?;
        let lock = File::open(folder).ok();
        let is_taken = |lock: &File| matches!(lock.try_lock(), Err(TryLockError::WouldBlock));
        if lock.as_ref().is_some_and(is_taken) {
            tracing::warn!("waiting for another run to leave {}", folder.display());
        }
        while lock.as_ref().is_some_and(is_taken) {
            self.slot.release_while(tokio::time::sleep(LOCK_POLL)).await?;
        }
        let guard = WorkspaceGuard { folder: folder.to_owned(), _lock: lock, _turn: turn };
        self.workspace_guards.push(guard);
        Ok(())
    }
}
