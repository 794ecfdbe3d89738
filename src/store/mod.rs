//! Runs, journals and evidence on disk: one redb file, and append-only packs beside it.

mod append;
mod error;
mod freeze;
mod gc;
mod glance;
mod index;
mod journal;
mod judgement;
mod key;
mod lock;
mod open;
mod packs;
mod placement;
mod records;
mod schema;
mod snapshot;
mod volume;

use std::path::Path;
use std::sync::Arc;

use redb::{Database, ReadOnlyDatabase, ReadableDatabase, WriteTransaction};

pub use self::append::{Append, Batch, Committed};
pub use self::error::StoreError;
pub use self::gc::Retention;
pub use self::glance::{Brief, Glance, is_note};
pub use self::index::Notable;
pub use self::journal::Journal;
pub use self::judgement::Amendment;
#[cfg(feature = "temporal")]
pub use self::key::new_key;
pub use self::lock::RunLock;
#[cfg(feature = "temporal")]
pub use self::packs::compress;
pub use self::placement::Cluster;
#[cfg(feature = "temporal")]
pub use self::placement::{Backend, Letter, Placement, ShardMark, Shipment};
pub use self::records::{
    CauseScore, Frozen, InputPage, Item, ItemNo, Lane, LedgerKey, RunHeader, RunId, RunNo, Sitting,
    Superseded,
};
#[cfg(any(test, feature = "temporal", feature = "fuzz"))]
pub use self::schema::{decode, encode};
pub use self::snapshot::{Evidence, Snapshot};
#[cfg(test)]
pub use self::volume::PackFile;
pub use self::volume::Volume;

/// The store of a folder, unless the user names another.
pub const USUAL_STORE: &str = ".counterfoil";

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
