//! Runs, journals and evidence on disk: one redb file, and append-only packs beside it.

mod alerts;
mod append;
mod backup;
mod blocks;
mod catalogue;
mod cluster;
mod copy;
mod difference;
mod encoding;
mod error;
mod evidence;
mod follow_ups;
mod gc;
mod journal;
mod key;
mod lock;
mod lookup;
mod memory;
mod new_evidence;
mod new_run;
mod open;
mod output_index;
mod packs;
mod pipeline;
mod price_index;
mod recorded_writes;
mod records;
mod reindex;
mod reserve;
mod review;
mod salvage;
mod schema;
mod search;
mod shared_snapshot;
mod snapshot;
mod status_index;
mod undone;
mod upgrade;
mod volume;
mod waits;

use std::fs::File;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use redb::{Database, ReadOnlyDatabase, ReadableDatabase, WriteTransaction};

pub use self::alerts::{Alert, AlertBasis, AlertId, Channel, Delivery, RowId, TestedRow};
pub use self::append::{Append, Batch, CommitResult};
pub use self::cluster::Cluster;
#[cfg(feature = "temporal")]
pub use self::cluster::{
    LedgerBucket, LedgerLocation, OutboxEntry, Placement, ShardCursor, Submission,
};
pub use self::evidence::EvidenceSource;
pub use self::follow_ups::{AnswerChange, Decisions, FollowUp, RunChange};
pub use self::gc::Retention;
pub use self::journal::{Journal, Urgency};
#[cfg(feature = "temporal")]
pub use self::key::new_key;
pub use self::lock::RunLock;
pub use self::memory::{Checked, LessonChange};
pub use self::new_run::NewRun;
pub use self::output_index::{OutputDigest, OutputIndexEntry};
#[cfg(feature = "temporal")]
pub use self::packs::compress;
pub use self::pipeline::{FinallyPlan, Links, ParentLink};
pub use self::price_index::{Baseline, quote_of};
pub use self::recorded_writes::LastWriter;
pub use self::records::{
    CauseScore, Execution, InputPage, Item, LedgerKey, LessonNote, RunHeader, RunId, RunManifest,
    TaskRevision,
};
pub use self::review::CriteriaAmendment;
pub use self::salvage::Salvage;
#[cfg(any(test, feature = "temporal", feature = "fuzz"))]
pub use self::schema::{decode, encode};
pub use self::snapshot::Snapshot;
pub use self::status_index::StatusIndexEntry;
pub use self::undone::UndoneItem;
#[cfg(test)]
pub use self::volume::PackFile;
pub use self::volume::Volume;
pub use self::waits::longest_wait;
use crate::error::StoreError;

/// The store of a folder, unless the user names another.
pub const DEFAULT_STORE: &str = ".counterfoil";

/// The result of reading or writing a store.
pub type StoreResult<T> = Result<T, StoreError>;

/// A folder of runs. Any number of processes may have one open. Cloning is cheap.
#[derive(Clone)]
pub struct Store {
    volume: Arc<dyn Volume>,
    database: Arc<Handle>,
    /// A lock on the folder, which is shared with all but a repair.
    folder_lock: Arc<File>,
    /// How many transactions have been committed through this handle.
    commits: Arc<AtomicU64>,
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
    pub(crate) fn snapshot(&self) -> StoreResult<Snapshot> {
        let transaction = match &*self.database {
            Handle::Reading(database) => database.begin_read(),
            Handle::Writing(database) => database.begin_read(),
        };
        Ok(Snapshot { transaction: transaction?, store: self.clone(), tables: Default::default() })
    }

    fn begin_write(&self) -> StoreResult<WriteTransaction> {
        match &*self.database {
            Handle::Reading(_) => Err(StoreError::ReadOnly),
            Handle::Writing(database) => Ok(waits::during(|| database.begin_write())?),
        }
    }

    /// Makes a change in one transaction, which is committed unless the change fails.
    fn write<T>(&self, change: impl FnOnce(&WriteTransaction) -> StoreResult<T>) -> StoreResult<T> {
        let transaction = self.begin_write()?;
        let result = change(&transaction)?;
        self.commit(transaction)?;
        Ok(result)
    }

    fn commit(&self, transaction: WriteTransaction) -> StoreResult<()> {
        transaction.commit()?;
        self.commits.fetch_add(1, Ordering::SeqCst);
        Ok(())
    }
}
