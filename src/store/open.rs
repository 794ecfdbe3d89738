//! Creating and opening a store, safely beside other processes and across crashes.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::sync::Arc;

use redb::backends::FileBackend;
use redb::{Builder, ConcurrencyMode, Database, ReadOnlyDatabase};
use tempfile::NamedTempFile;

use super::blocks::{self, Checksummed};
use super::error::damaged_file;
use super::schema::{self, FORMAT};
use super::volume::DiskVolume;
use super::{Handle, Store, StoreResult, backup, lock, packs, upgrade};
use crate::atomic_file;
use crate::error::StoreError;

pub(super) const DATABASE: &str = "journal.redb";
/// A plain file, so that a newer store is refused without being touched.
pub(super) const FORMAT_FILE: &str = "format";
const CACHE_BYTES: usize = 32 << 20;

impl Store {
    pub(crate) fn open_or_create(folder: &Path) -> StoreResult<Self> {
        if format(folder)?.is_none() {
            create(folder)?;
        }
        Self::open_existing(folder)
    }

    pub(crate) fn open_existing(folder: &Path) -> StoreResult<Self> {
        require_format(folder)?;
        let folder_lock = lock::wait_for(folder, File::lock_shared)?;
        backup::make_independent(folder);
        Self::for_writing(folder, folder_lock.into())
    }

    /// Opens an existing store to read it as it is, with any follow-ups unfinished.
    pub(crate) fn open_unchanged(folder: &Path) -> StoreResult<Self> {
        require_format(folder)?;
        Self::for_reading(folder, lock::wait_for(folder, File::lock_shared)?.into())
    }

    /// Opens a store that no other process has open, and keeps them out. Blocks that have one
    /// flipped bit are corrected first, and counted.
    pub(crate) fn open_for_repair(folder: &Path) -> StoreResult<(Self, u64)> {
        if let Err(StoreError::Damaged(_)) = require_format(folder) {
            atomic_file::replace(format_draft(folder)?, &folder.join(FORMAT_FILE))?;
        }
        require_format(folder)?;
        let folder_lock = File::open(folder).map_err(StoreError::at(folder))?;
        match folder_lock.try_lock() {
            Err(TryLockError::WouldBlock) => return Err(StoreError::InUse(folder.to_owned())),
            locked => locked.map_err(io::Error::from)?,
        }
        let path = folder.join(DATABASE);
        let corrected = match upgrade::is_needed(folder)? {
            true => 0,
            false => blocks::correct_flipped_bits(&path).map_err(StoreError::at(&path))?,
        };
        Ok((Self::for_reading(folder, folder_lock.into())?, corrected))
    }

    /// The same store, to read, after a failure has made this handle unusable.
    pub(crate) fn reopened(&self) -> StoreResult<Self> {
        Self::for_reading(self.folder(), self.folder_lock.clone())
    }

    pub(crate) fn reopened_for_writing(&self) -> StoreResult<Self> {
        Self::for_writing(self.folder(), self.folder_lock.clone())
    }

    /// This handle if it can write, or else a new one that can.
    pub(crate) fn for_writes(&self) -> StoreResult<Self> {
        match *self.database {
            Handle::Reading(_) => self.reopened_for_writing(),
            Handle::Writing(_) => Ok(self.clone()),
        }
    }

    /// Reads every page, and checks it against the checksum that its parent holds too.
    pub(crate) fn check_pages(&self) -> StoreResult<()> {
        if upgrade::is_needed(self.folder())? {
            return Ok(());
        }
        // Only a writer checks the file's length, and its lists of free pages. To read all those
        // would hold up a run.
        let is_idle = !self.has_running_run()?;
        let open =
            |file| Ok(builder().set_check_integrity_on_open(is_idle).create_with_backend(file)?);
        match storage(&self.folder().join(DATABASE), true).and_then(open).map(drop) {
            Err(damage @ StoreError::Damaged(_)) => Err(damage),
            Ok(()) if is_idle => Ok(()),
            // Not being allowed to write is no damage.
            _ => {
                open_read_only(builder().set_check_integrity_on_open(true), self.folder()).map(drop)
            }
        }
    }

    fn for_writing(folder: &Path, folder_lock: Arc<File>) -> StoreResult<Self> {
        upgrade::upgrade(folder, &folder_lock)?;
        let database = open_database(&folder.join(DATABASE))?;
        Ok(Self::new(folder, Handle::Writing(database), folder_lock))
    }

    fn for_reading(folder: &Path, folder_lock: Arc<File>) -> StoreResult<Self> {
        let store = |database| Self::new(folder, Handle::Reading(database), folder_lock.clone());
        let writer = || Self::for_writing(folder, folder_lock.clone());
        if upgrade::is_needed(folder)? {
            // A store that cannot be upgraded is read as it is.
            return writer()
                .or_else(|error| upgrade::open_as_it_is(folder).map(store).ok_or(error));
        }
        match open_read_only(&builder(), folder) {
            Ok(database) => Ok(store(database)),
            Err(damage @ StoreError::Damaged(_)) => Err(damage),
            // Recovery from a crash needs a writer.
            Err(_) => match writer() {
                Err(damage @ StoreError::Damaged(_)) => {
                    open_without_recovery(folder).map(store).map_err(|_| damage)
                }
                recovered => recovered,
            },
        }
    }

    pub(super) fn new(folder: &Path, handle: Handle, folder_lock: Arc<File>) -> Self {
        let volume = Arc::new(DiskVolume(folder.to_owned()));
        Self { volume, database: Arc::new(handle), folder_lock, commits: Arc::default() }
    }

    /// A store on a simulated disk. Only its locks are in the volume's folder.
    #[cfg(test)]
    pub(crate) fn simulated(
        journal: impl redb::StorageBackend,
        volume: Arc<dyn super::Volume>,
    ) -> StoreResult<Self> {
        let is_new = journal.len().is_ok_and(|length| length == 0);
        let database =
            builder().create_with_backend(Checksummed::new(journal, DATABASE.as_ref()))?;
        if is_new {
            create_tables(&database)?;
        }
        create_folders(volume.folder())?;
        let folder_lock = Arc::new(File::open(volume.folder())?);
        let on_disk = Self::new(volume.folder(), Handle::Writing(database), folder_lock);
        Ok(Self { volume, ..on_disk })
    }
}

pub(super) fn builder() -> Builder {
    let mut builder = Builder::new();
    builder.set_concurrency_mode(ConcurrencyMode::MultiWriter).set_cache_size(CACHE_BYTES);
    builder
}

fn storage(path: &Path, may_write: bool) -> StoreResult<Checksummed<FileBackend>> {
    let file = File::options().read(true).write(may_write).open(path);
    let file = file.map_err(StoreError::at(path))?;
    // The database would take such a file for a new one.
    if file.metadata()?.len() < blocks::STORED as u64 {
        return Err(damaged_file(path, "is cut short"));
    }
    Ok(Checksummed::new(FileBackend::new(file), path))
}

pub(super) fn open_database(path: &Path) -> StoreResult<Database> {
    Ok(builder().create_with_backend(storage(path, true)?)?)
}

fn open_read_only(builder: &Builder, folder: &Path) -> StoreResult<ReadOnlyDatabase> {
    Ok(builder.open_read_only_with_backend(storage(&folder.join(DATABASE), false)?)?)
}

fn open_without_recovery(folder: &Path) -> StoreResult<ReadOnlyDatabase> {
    let storage = storage(&folder.join(DATABASE), false)?.without_recovery();
    Ok(builder().open_read_only_with_backend(storage)?)
}

/// A database with empty tables, in a file that is to take the place of the folder's own.
pub(super) fn draft_database(folder: &Path) -> StoreResult<(NamedTempFile, Database)> {
    let draft = atomic_file::draft(&folder.join(DATABASE)).map_err(StoreError::at(folder))?;
    let storage = Checksummed::new(FileBackend::new(draft.reopen()?), draft.path());
    let database = builder().create_with_backend(storage)?;
    create_tables(&database)?;
    Ok((draft, database))
}

fn require_format(folder: &Path) -> StoreResult<u32> {
    // The database is put in place whole, and its first bytes tell its format.
    let unnumbered = || folder.join(DATABASE).exists().then_some(FORMAT);
    format(folder)?.or_else(unnumbered).ok_or_else(|| StoreError::Absent(folder.to_owned()))
}

/// The format of the store, if there is one. The format file is written last.
fn format(folder: &Path) -> StoreResult<Option<u32>> {
    let path = folder.join(FORMAT_FILE);
    match fs::read(&path).map(|bytes| String::from_utf8_lossy(&bytes).trim().parse()) {
        Ok(Ok(found @ 1..=FORMAT)) => Ok(Some(found)),
        Ok(Ok(found)) if found > FORMAT => {
            Err(StoreError::NewerFormat { folder: folder.to_owned(), found })
        }
        Ok(_) => Err(damaged_file(&path, "does not hold a format's number")),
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
    create_folders(folder)?;
    // A new ledger would let every `once` write be sent again.
    let was_used = fs::read_dir(folder.join(packs::FOLDER))?.next().is_some();
    if was_used && !folder.join(DATABASE).exists() {
        return Err(missing_database(folder));
    }
    let (draft, database) = draft_database(folder)?;
    database.close()?;
    atomic_file::create(draft, &folder.join(DATABASE))?;
    atomic_file::create(format_draft(folder)?, &folder.join(FORMAT_FILE))?;
    // A store in a folder that cannot be listed is still usable.
    let _ = File::open(folder.join("..")).and_then(|parent| parent.sync_all());
    Ok(())
}

pub(super) fn missing_database(folder: &Path) -> StoreError {
    StoreError::Damaged(format!(
        "{} is missing. Restore a backup, or remove the whole folder to begin with an empty ledger",
        folder.join(DATABASE).display()
    ))
}

pub(super) fn create_folders(folder: &Path) -> StoreResult<()> {
    let mut private = DirBuilder::new();
    private.recursive(true).mode(0o700);
    let mut parts = [packs::FOLDER, lock::FOLDER].into_iter();
    parts.try_for_each(|part| private.create(folder.join(part))).map_err(StoreError::at(folder))
}

fn create_tables(database: &Database) -> StoreResult<()> {
    let transaction = database.begin_write()?;
    schema::create_tables(&transaction)?;
    Ok(transaction.commit()?)
}
