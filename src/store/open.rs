//! Creating and opening a store, safely beside other processes and across crashes.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::sync::Arc;

use redb::{Builder, ConcurrencyMode, Database};

use super::schema::{self, FORMAT};
use super::volume::DiskVolume;
use super::{Handle, Store, StoreResult, backup, lock, packs, status_index, upgrade, waits};
use crate::atomic_file;
use crate::error::StoreError;

pub(super) const DATABASE: &str = "journal.redb";
/// A plain file, so that a newer store is refused without being touched.
pub(super) const FORMAT_FILE: &str = "format";
const CACHE_BYTES: usize = 32 << 20;

impl Store {
    /// Opens the store in `folder`, and creates it if there is none.
    pub fn open(folder: impl AsRef<Path>) -> StoreResult<Self> {
        let folder = folder.as_ref();
        if format(folder)?.is_none() {
            create(folder)?;
        }
        Self::open_existing(folder)
    }

    pub(crate) fn open_existing(folder: &Path) -> StoreResult<Self> {
        // A backup that is worked in is a store of its own, which no later backup may replace.
        let _ = fs::remove_file(folder.join(backup::MARK_FILE));
        if require_format(folder)? < FORMAT {
            // The number goes first, to keep out older programs, which would not update memory.
            atomic_file::replace(format_draft(folder)?, &folder.join(FORMAT_FILE))?;
        }
        let database = waits::during(|| builder().open(folder.join(DATABASE)))?;
        let store = Self::new(folder, Handle::Writing(database));
        // Either step creates the tables that are missing, so both are asked for before any.
        let (lacks_memory, lacks_index) = (store.lacks_memory()?, store.lacks_index()?);
        if lacks_memory || lacks_index {
            store.write(|transaction| {
                if lacks_memory {
                    upgrade::upgrade(transaction)?;
                }
                if lacks_index { status_index::build(transaction) } else { Ok(()) }
            })?;
        }
        Ok(store)
    }

    /// Opens an existing store to read its results.
    pub fn open_for_reading(folder: impl AsRef<Path>) -> StoreResult<Self> {
        let folder = folder.as_ref();
        require_format(folder)?;
        let read_only = || {
            let database = builder().open_read_only(folder.join(DATABASE)).ok()?;
            let store = Self::new(folder, Handle::Reading(database));
            matches!(store.lacks_index(), Ok(false)).then_some(store)
        };
        if let Some(store) = read_only().filter(|store| matches!(store.lacks_memory(), Ok(false))) {
            return Ok(store);
        }
        // A crash or an upgrade needs a writer. A store that cannot be upgraded is read as it is.
        Self::open_existing(folder).or_else(|error| read_only().ok_or(error))
    }

    fn new(folder: &Path, handle: Handle) -> Self {
        Self { volume: Arc::new(DiskVolume(folder.to_owned())), database: Arc::new(handle) }
    }

    /// A store on a simulated disk. Only its run locks are in the volume's folder.
    #[cfg(test)]
    pub(crate) fn simulated(
        journal: impl redb::StorageBackend,
        volume: Arc<dyn super::Volume>,
    ) -> StoreResult<Self> {
        let is_new = journal.len().is_ok_and(|length| length == 0);
        let database = builder().create_with_backend(journal)?;
        if is_new {
            create_tables(&database)?;
        }
        fs::create_dir_all(volume.folder().join(lock::FOLDER))?;
        Ok(Self { volume, database: Arc::new(Handle::Writing(database)) })
    }
}

pub(super) fn builder() -> Builder {
    let mut builder = Builder::new();
    builder.set_concurrency_mode(ConcurrencyMode::MultiWriter).set_cache_size(CACHE_BYTES);
    builder
}

fn require_format(folder: &Path) -> StoreResult<u32> {
    format(folder)?.ok_or_else(|| StoreError::Absent(folder.to_owned()))
}

/// The format of the store, if there is one. The format file is written last.
fn format(folder: &Path) -> StoreResult<Option<u32>> {
    let path = folder.join(FORMAT_FILE);
    match fs::read_to_string(&path).map(|text| text.trim().parse()) {
        Ok(Ok(found @ 1..=FORMAT)) => Ok(Some(found)),
        Ok(Ok(found)) if found > FORMAT => {
            Err(StoreError::NewerFormat { folder: folder.to_owned(), found })
        }
        Ok(_) => {
            Err(StoreError::Damaged(format!("{} does not hold a format's number", path.display())))
        }
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(cause) => Err(StoreError::at(&path)(cause)),
    }
}

pub(super) fn format_draft(folder: &Path) -> StoreResult<tempfile::NamedTempFile> {
    let draft = atomic_file::draft_with(&folder.join(FORMAT_FILE), format!("{FORMAT}\n"));
    draft.map_err(StoreError::at(folder))
}

/// If another process is creating the store too, the first copy of each file stays.
fn create(folder: &Path) -> StoreResult<()> {
    let mut private = DirBuilder::new();
    private.recursive(true).mode(0o700);
    for part in [packs::FOLDER, lock::FOLDER] {
        private.create(folder.join(part)).map_err(StoreError::at(folder))?;
    }
    let path = folder.join(DATABASE);
    let draft = atomic_file::draft(&path).map_err(StoreError::at(folder))?;
    let database = builder().create(draft.path())?;
    create_tables(&database)?;
    database.close()?;
    atomic_file::create(draft, &path)?;

    atomic_file::create(format_draft(folder)?, &folder.join(FORMAT_FILE))?;
    // A store in a folder that cannot be listed is still usable.
    let _ = File::open(folder.join("..")).and_then(|parent| parent.sync_all());
    Ok(())
}

fn create_tables(database: &Database) -> StoreResult<()> {
    let transaction = database.begin_write()?;
    schema::create_tables(&transaction)?;
    Ok(transaction.commit()?)
}
