//! Evidence, compressed and appended to a file that belongs to one process.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use super::{StoreError, Stored};
use crate::engine::{Blob, Hash};

pub const FOLDER: &str = "evidence";

/// A pack's number, and an offset and length in it.
pub type Place = (u64, u64, u64);

pub struct Compressed {
    pub hash: Hash,
    bytes: Vec<u8>,
}

impl Compressed {
    pub fn new(blob: &Blob) -> Stored<Self> {
        Ok(Self { hash: blob.piece.hash, bytes: zstd::bulk::compress(&blob.bytes, 1)? })
    }
}

pub struct Pack {
    number: u64,
    file: BufWriter<File>,
    length: u64,
    synced: u64,
}

impl Pack {
    pub fn create(store: &Path) -> Stored<Self> {
        let number = fastrand::u64(..);
        let path = path(store, number);
        let file = File::options().append(true).create_new(true).mode(0o600).open(&path);
        let file = BufWriter::new(file.map_err(StoreError::at(&path))?);
        File::open(store.join(FOLDER))?.sync_all()?;
        Ok(Self { number, file, length: 0, synced: 0 })
    }

    pub fn append(&mut self, blob: &Compressed) -> Stored<Place> {
        self.file.write_all(&blob.bytes)?;
        let place = (self.number, self.length, blob.bytes.len() as u64);
        self.length += place.2;
        Ok(place)
    }

    pub fn sync(&mut self) -> Stored<()> {
        if self.synced < self.length {
            self.file.flush()?;
            self.file.get_ref().sync_data()?;
            self.synced = self.length;
        }
        Ok(())
    }
}

/// Reads evidence, and refuses it unless it still has its hash.
pub fn read(store: &Path, hash: Hash, (number, offset, length): Place) -> Stored<Vec<u8>> {
    let read = || {
        let mut compressed = vec![0; usize::try_from(length).ok()?];
        File::open(path(store, number)).ok()?.read_exact_at(&mut compressed, offset).ok()?;
        zstd::decode_all(compressed.as_slice()).ok().filter(|bytes| Hash::of(bytes) == hash)
    };
    read().ok_or_else(|| {
        StoreError::Damaged(format!(
            "the evidence {hash} in {} is missing or altered",
            path(store, number).display()
        ))
    })
}

fn path(store: &Path, number: u64) -> PathBuf {
    store.join(FOLDER).join(format!("{number:016x}.pack"))
}
