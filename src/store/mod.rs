//! Runs, journals and evidence on disk: one redb file, and append-only packs beside it.

mod error;
mod freeze;
mod gc;
mod index;
mod judgement;
mod lock;
mod open;
mod packs;
mod records;
mod schema;
mod snapshot;
mod volume;
mod writer;

use std::path::Path;
use std::sync::Arc;

use redb::{Database, ReadOnlyDatabase, ReadableDatabase, WriteTransaction};

pub use self::error::StoreError;
pub use self::gc::Retention;
pub use self::index::Notable;
pub use self::judgement::Amendment;
pub use self::lock::RunLock;
pub use self::records::{
    CauseScore, Frozen, InputPage, Item, ItemNo, Lane, LedgerKey, RunHeader, RunId, RunNo, Sitting,
    Superseded,
};
pub use self::snapshot::Snapshot;
#[cfg(test)]
pub use self::volume::PackFile;
pub use self::volume::Volume;
pub use self::writer::{Append, Batch, Committed, Journal, Receipt};

type Stored<T> = Result<T, StoreError>;

/// A folder of runs. Any number of processes may have one open. Cloning is cheap.
#[derive(Clone)]
pub struct Store {
    volume: Arc<dyn Volume>,
    database: Arc<Handle>,
}

enum Handle {
    Reading(ReadOnlyDatabase),
    Writing(Database),
}

impl Store {
    /// The folder that it is in.
    pub fn folder(&self) -> &Path {
        self.volume.folder()
    }

    /// The store as it is now. Holding one for long makes the file grow.
    pub(crate) fn snapshot(&self) -> Stored<Snapshot> {
        let transaction = match &*self.database {
            Handle::Reading(database) => database.begin_read(),
            Handle::Writing(database) => database.begin_read(),
        };
        Ok(Snapshot::new(transaction?, self.clone()))
    }

    fn begin_write(&self) -> Stored<WriteTransaction> {
        match &*self.database {
            Handle::Reading(_) => Err(StoreError::ReadOnly),
            Handle::Writing(database) => Ok(database.begin_write()?),
        }
    }
}
