//! The store's key for hashing requests that hold secrets.

use super::{Store, StoreResult};
use crate::atomic_file;
use crate::error::StoreError;
use crate::hash::Hash;
use std::io;

pub(super) const KEY_FILE: &str = "key";

impl Store {
    /// The key, if a write has needed one.
    pub(crate) fn existing_key(&self) -> StoreResult<Option<Hash>> {
        let path = self.folder().join(KEY_FILE);
        match std::fs::read_to_string(&path) {
            Ok(text) => Hash::from_hex(text.trim()).map(Some).ok_or_else(|| {
                StoreError::Damaged(format!("{} does not hold a key", path.display()))
            }),
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(cause) => Err(StoreError::at(&path)(cause)),
        }
    }

    /// The key, which is made if there is none.
    pub(crate) fn key(&self) -> StoreResult<Hash> {
        if let Some(key) = self.existing_key()? {
            return Ok(key);
        }
        let path = self.folder().join(KEY_FILE);
        let draft = atomic_file::draft_with(&path, format!("{}\n", new_key()?));
        atomic_file::create(draft.map_err(StoreError::at(self.folder()))?, &path)?;
        // Another process may have created its own first.
        self.existing_key()?.ok_or_else(|| StoreError::Damaged("its key is missing".to_owned()))
    }
}

pub fn new_key() -> io::Result<Hash> {
    let mut key = [0; 32];
    getrandom::fill(&mut key).map_err(io::Error::other)?;
    Ok(Hash(key))
}
