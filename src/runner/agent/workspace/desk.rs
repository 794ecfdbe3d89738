//! The folders that items share, each of which one item has at a time.

use std::collections::HashMap;
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::sync::OwnedMutexGuard;

use crate::runner::work::{Halt, Work};

const LOCK_POLL: Duration = Duration::from_millis(200);

type Desk = Arc<tokio::sync::Mutex<()>>;

#[derive(Default)]
pub struct Desks(Mutex<HashMap<PathBuf, Desk>>);

pub struct Seat {
    folder: PathBuf,
    /// Keeps other runs out.
    _lock: Option<File>,
    /// Keeps this run's other items out, and in line.
    _turn: OwnedMutexGuard<()>,
}

impl Desks {
    fn at(&self, folder: &Path) -> Desk {
        let mut desks = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        desks.entry(folder.to_owned()).or_default().clone()
    }
}

impl Work {
    pub(super) async fn sit_at(&mut self, folder: &Path) -> Result<(), Halt> {
        if self.seats.iter().any(|seat| seat.folder == folder) {
            return Ok(());
        }
        let turn = self.slot.stand_aside(self.shared.desks.at(folder).lock_owned()).await?;
        let lock = File::open(folder).ok();
        let is_taken = |lock: &File| matches!(lock.try_lock(), Err(TryLockError::WouldBlock));
        if lock.as_ref().is_some_and(is_taken) {
            tracing::warn!("waiting for another run to leave {}", folder.display());
        }
        while lock.as_ref().is_some_and(is_taken) {
            self.slot.stand_aside(tokio::time::sleep(LOCK_POLL)).await?;
        }
        self.seats.push(Seat { folder: folder.to_owned(), _lock: lock, _turn: turn });
        Ok(())
    }
}
