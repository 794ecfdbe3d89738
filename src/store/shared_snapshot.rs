//! One snapshot for all of a run's items, since to take one costs several calls to the system.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::{Snapshot, Store, StoreResult};

/// A snapshot that is used again, until this process commits or it is told to expire.
pub struct SharedSnapshot {
    store: Store,
    /// With the number of commits that came before it.
    latest: Mutex<Option<(u64, Arc<Snapshot>)>>,
}

impl SharedSnapshot {
    pub fn new(store: &Store) -> Self {
        Self { store: store.clone(), latest: Mutex::default() }
    }

    pub fn get(&self) -> StoreResult<Arc<Snapshot>> {
        let mut latest = self.latest();
        let commits = self.store.commits.load(Ordering::SeqCst);
        match &*latest {
            Some((seen, snapshot)) if *seen == commits => Ok(snapshot.clone()),
            _ => Ok(latest.insert((commits, Arc::new(self.store.snapshot()?))).1.clone()),
        }
    }

    pub fn expire(&self) {
        self.latest().take();
    }

    fn latest(&self) -> MutexGuard<'_, Option<(u64, Arc<Snapshot>)>> {
        self.latest.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
