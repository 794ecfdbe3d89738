//! The store's key for hashing requests that hold secrets.

use std::io::{self, Write};

use tempfile::NamedTempFile;

use super::open::publish;
use super::{Store, StoreResult};
use crate::error::StoreError;
use crate::hash::Hash;

const KEY_FILE: &str = "key";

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
        let folder = self.folder();
        let mut draft = NamedTempFile::new_in(folder).map_err(StoreError::at(folder))?;
        writeln!(draft, "{}", new_key()?)?;
        publish(draft, folder, KEY_FILE)?;
        // Another process may have published its own first.
        self.existing_key()?.ok_or_else(|| StoreError::Damaged("its key is missing".to_owned()))
    }
}

pub fn new_key() -> io::Result<Hash> {
    let mut key = [0; 32];
    getrandom::fill(&mut key).map_err(io::Error::other)?;
    Ok(Hash(key))
}
