//! The store's key for hashing requests that hold secrets.

use super::error::damaged_file;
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
        match std::fs::read(&path) {
            Ok(bytes) => {
                let key = str::from_utf8(&bytes).ok().and_then(|it| Hash::from_hex(it.get(..64)?));
                let key = key.filter(|key| file_content(*key).as_bytes() == bytes);
                key.map(Some).ok_or_else(|| damaged_file(&path, "does not hold a key"))
            }
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(cause) => Err(StoreError::at(&path)(cause)),
        }
    }

    /// Gives up a key that is damaged. A new one is made when a write needs it.
    pub(crate) fn discard_key(&self) -> StoreResult<()> {
        let path = self.folder().join(KEY_FILE);
        std::fs::rename(&path, path.with_extension("damaged")).map_err(StoreError::at(&path))
    }

    /// The key, which is made if there is none.
    pub(crate) fn key(&self) -> StoreResult<Hash> {
        if let Some(key) = self.existing_key()? {
            return Ok(key);
        }
        let path = self.folder().join(KEY_FILE);
        let draft = atomic_file::draft_with(&path, file_content(new_key()?));
        atomic_file::create(draft.map_err(StoreError::at(self.folder()))?, &path)?;
        // Another process may have created its own first.
        self.existing_key()?.ok_or_else(|| StoreError::Damaged("its key is missing".to_owned()))
    }
}

/// The key, and its hash as a checksum.
fn file_content(key: Hash) -> String {
    format!("{key} {:.8}\n", Hash::of(&key.0))
}

pub fn new_key() -> io::Result<Hash> {
    let mut key = [0; 32];
    getrandom::fill(&mut key).map_err(io::Error::other)?;
    Ok(Hash(key))
}
