//! The simulated disk, as redb and the evidence packs of one process see it.

use std::ops::Bound;
use std::path::Path;
use std::sync::Arc;
use std::{fmt, io};

use redb::{BackendError, StorageBackend};

use super::disk::{File, FileName};
use super::world::{Point, Process};
use crate::error::StoreError;
use crate::store::{PackFile, Store, Volume};

struct OpenFile(Process, FileName);

impl Process {
    pub fn open_store(&self) -> Result<Store, StoreError> {
        Store::simulated(OpenFile(self.clone(), FileName::Journal), Arc::new(self.clone()))
    }
}

impl OpenFile {
    /// A dead process can do nothing to a file.
    fn with<T>(&self, work: impl FnOnce(&mut File) -> T) -> io::Result<T> {
        let mut world = self.0.alive().ok_or_else(|| io::Error::other("the process is dead"))?;
        Ok(work(world.files.get_mut(&self.1).ok_or(io::ErrorKind::NotFound)?))
    }

    fn change(&self, work: impl FnOnce(&mut File)) -> io::Result<()> {
        self.0.pass(Point::BeforeWrite);
        if self.0.pass(Point::FailedWrite) {
            return Err(io::ErrorKind::StorageFull.into());
        }
        self.with(work)
    }

    fn flush(&self) -> io::Result<()> {
        self.0.pass(Point::BeforeSync);
        if self.0.pass(Point::FailedSync) {
            // It may have reached the disk all the same.
            self.with(|file| fastrand::bool().then(|| file.sync()))?;
            return Err(io::Error::other("the sync failed"));
        }
        self.with(File::sync)?;
        self.0.pass(Point::AfterSync);
        self.with(|_| ())
    }
}

impl Volume for Process {
    fn folder(&self) -> &Path {
        &self.folder
    }

    fn create_pack(&self, number: u64) -> io::Result<Box<dyn PackFile>> {
        if let Some(mut world) = self.alive() {
            world.files.insert(FileName::Pack(number), File::default());
        }
        Ok(Box::new(OpenFile(self.clone(), FileName::Pack(number))))
    }

    fn read_pack(&self, number: u64, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        OpenFile(self.clone(), FileName::Pack(number)).with(|file| file.read(offset, bytes))?
    }
}

impl PackFile for OpenFile {
    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.change(|file| file.write(file.bytes().len(), bytes))
    }

    fn sync(&mut self) -> io::Result<()> {
        self.flush()
    }
}

type Backed<T> = Result<T, BackendError>;

/// One process has the file at a time, so every lock is free.
impl StorageBackend for OpenFile {
    fn len(&self) -> Backed<u64> {
        Ok(self.with(|file| file.bytes().len() as u64)?)
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Backed<()> {
        Ok(self.with(|file| file.read(offset, out))??)
    }

    fn set_len(&self, length: u64) -> Backed<()> {
        Ok(self.change(|file| file.set_length(length as usize))?)
    }

    fn sync_data(&self) -> Backed<()> {
        Ok(self.flush()?)
    }

    fn write(&self, offset: u64, bytes: &[u8]) -> Backed<()> {
        Ok(self.change(|file| file.write(offset as usize, bytes))?)
    }

    fn try_lock_range(&self, _: Bound<u64>, _: Bound<u64>) -> Backed<bool> {
        Ok(true)
    }

    fn try_lock_shared_range(&self, _: Bound<u64>, _: Bound<u64>) -> Backed<bool> {
        Ok(true)
    }

    fn lock_range(&self, _: Bound<u64>, _: Bound<u64>) -> Backed<()> {
        Ok(())
    }

    fn lock_shared_range(&self, _: Bound<u64>, _: Bound<u64>) -> Backed<()> {
        Ok(())
    }

    fn unlock_range(&self, _: Bound<u64>, _: Bound<u64>) -> Backed<()> {
        Ok(())
    }

    fn query_lock_range(&self, _: Bound<u64>, _: Bound<u64>) -> Backed<bool> {
        Ok(false)
    }
}

impl fmt::Debug for OpenFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.1.fmt(f)
    }
}
