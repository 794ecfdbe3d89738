//! The store's key for hashing requests that hold secrets.

use std::io;
use std::path::Path;

use super::error::damaged_file;
use super::{Store, StoreResult};
use crate::atomic_file;
use crate::engine::ledger::LedgerEntry;
use crate::error::StoreError;
use crate::hash::Hash;

pub(super) const KEY_FILE: &str = "key";

impl Store {
    /// The key, if a write has needed one.
    pub(crate) fn existing_key(&self) -> StoreResult<Option<Hash>> {
        if let Some(key) = read_key(self.folder())? {
            return Ok(Some(key));
        }
        let is_keyed = |entry: &LedgerEntry| entry.done.iter().any(|done| done.identity.is_some());
        if !self.snapshot()?.ledger_entries()?.iter().any(is_keyed) {
            return Ok(None);
        }
        // Another process may have made its first write meanwhile.
        let how = "is missing, and the ledger needs it. Copy it from a backup if you can";
        read_key(self.folder())?
            .map(Some)
            .ok_or_else(|| damaged_file(&self.folder().join(KEY_FILE), how))
    }

    /// Damage to the ledger does not count.
    pub(crate) fn key_is_lost(&self) -> StoreResult<bool> {
        let has_ledger = || self.reopened()?.snapshot()?.ledger_entries().map(drop);
        match read_key(self.folder()) {
            Err(StoreError::Damaged(_)) => Ok(true),
            key => Ok(key?.is_none() && has_ledger().is_ok() && self.existing_key().is_err()),
        }
    }

    /// Puts a new key in the place of one that is damaged or missing.
    pub(crate) fn replace_key(&self) -> StoreResult<()> {
        let path = self.folder().join(KEY_FILE);
        let draft = atomic_file::draft_with(&path, file_content(new_key()?))?;
        atomic_file::replace(draft, &path).map_err(StoreError::at(&path))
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

pub(super) fn read_key(folder: &Path) -> StoreResult<Option<Hash>> {
    let path = folder.join(KEY_FILE);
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

/// The key, and its hash as a checksum.
fn file_content(key: Hash) -> String {
    format!("{key} {:.8}\n", Hash::of(&key.0))
}

pub fn new_key() -> io::Result<Hash> {
    let mut key = [0; 32];
    getrandom::fill(&mut key).map_err(io::Error::other)?;
    Ok(Hash(key))
}
