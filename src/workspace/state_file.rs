//! A fact about a folder or a repository, kept durably in a small file of the store.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::marker::PhantomData;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::atomic_file;

/// A small JSON file that holds one `T`, and survives a crash.
pub struct StateFile<T> {
    path: PathBuf,
    of: PhantomData<T>,
}

impl<T: Serialize + DeserializeOwned> StateFile<T> {
    pub fn at(path: PathBuf) -> Self {
        Self { path, of: PhantomData }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn read(&self) -> io::Result<Option<T>> {
        match fs::read(&self.path) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
            bytes => bytes
                .and_then(|bytes| Ok(Some(serde_json::from_slice(&bytes)?)))
                .map_err(|cause| io::Error::other(format!("{}: {cause}", self.path.display()))),
        }
    }

    /// A crash leaves the old value or the new.
    pub fn write(&self, value: &T) -> io::Result<()> {
        fs::create_dir_all(self.folder())?;
        let draft = atomic_file::draft_with(&self.path, serde_json::to_vec(value)?)?;
        atomic_file::replace(draft, &self.path)?;
        // The folder may be new too.
        self.folder().parent().map_or(Ok(()), |parent| File::open(parent)?.sync_all())
    }

    pub fn remove(&self) -> io::Result<()> {
        match fs::remove_file(&self.path) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(()),
            removed => removed.and_then(|()| File::open(self.folder())?.sync_all()),
        }
    }

    fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }
}
