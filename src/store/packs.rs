//! Evidence, compressed and appended to a file that belongs to one process.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use zstd::bulk::Compressor;

use super::volume::PackFile;
use super::{StoreResult, Volume};
use crate::engine::Blob;
use crate::error::StoreError;
use crate::hash::Hash;

pub const FOLDER: &str = "evidence";

/// A pack's number, and an offset and length in it.
pub type PackLocation = (u64, u64, u64);

pub struct Compressed {
    pub hash: Hash,
    bytes: Vec<u8>,
}

impl Compressed {
    pub fn read(
        volume: &dyn Volume,
        hash: Hash,
        place @ (number, offset, length): PackLocation,
    ) -> StoreResult<Self> {
        let (store, mut bytes) = (volume.folder(), Vec::new());
        bytes.try_reserve_exact(length as usize).map_err(|_| damaged(store, hash, place))?;
        bytes.resize(length as usize, 0);
        match volume.read_pack(number, offset, &mut bytes) {
            Ok(()) => Ok(Self { hash, bytes }),
            Err(cause)
                if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::UnexpectedEof) =>
            {
                Err(damaged(store, hash, place))
            }
            Err(cause) => Err(StoreError::at(&path(store, number))(cause)),
        }
    }

    /// Whether the copy at `place` is still good, so that this one need not be stored.
    pub fn is_intact_at(&self, volume: &dyn Volume, place: PackLocation) -> bool {
        Self::read(volume, self.hash, place).is_ok_and(|old| old.bytes == self.bytes)
            || read(volume, self.hash, place).is_ok()
    }

    pub fn new(blob: &Blob) -> StoreResult<Self> {
        Ok(Self { hash: blob.piece.hash, bytes: compress(&blob.bytes)? })
    }
}

/// Setting up a compressor costs more than a small piece does, so each thread keeps one.
pub fn compress(bytes: &[u8]) -> io::Result<Vec<u8>> {
    thread_local!(static KEPT: Cell<Option<Compressor<'static>>> = const { Cell::new(None) });
    let mut compressor = KEPT.take().map_or_else(|| Compressor::new(1), Ok)?;
    let packed = compressor.compress(bytes)?;
    KEPT.set(Some(compressor));
    Ok(packed)
}

pub struct Pack {
    number: u64,
    file: Box<dyn PackFile>,
    length: u64,
    synced: u64,
}

impl Pack {
    pub fn create(volume: &dyn Volume) -> StoreResult<Self> {
        let number = fastrand::u64(..);
        let file =
            volume.create_pack(number).map_err(StoreError::at(&path(volume.folder(), number)))?;
        Ok(Self { number, file, length: 0, synced: 0 })
    }

    pub fn holds(&self, (number, ..): PackLocation) -> bool {
        number == self.number
    }

    pub fn append(&mut self, blob: &Compressed) -> StoreResult<PackLocation> {
        self.file.append(&blob.bytes)?;
        let place = (self.number, self.length, blob.bytes.len() as u64);
        self.length += place.2;
        Ok(place)
    }

    pub fn sync(&mut self) -> StoreResult<()> {
        if self.synced < self.length {
            self.file.sync()?;
            self.synced = self.length;
        }
        Ok(())
    }
}

/// Reads evidence, and refuses it unless it still has its hash.
pub fn read(volume: &dyn Volume, hash: Hash, place: PackLocation) -> StoreResult<Vec<u8>> {
    let bytes = zstd::decode_all(Compressed::read(volume, hash, place)?.bytes.as_slice());
    bytes
        .ok()
        .filter(|bytes| Hash::of(bytes) == hash)
        .ok_or_else(|| damaged(volume.folder(), hash, place))
}

/// A disk that will not answer is not damage.
pub fn is_damaged(volume: &dyn Volume, hash: Hash, place: PackLocation) -> bool {
    matches!(read(volume, hash, place), Err(StoreError::Damaged(_)))
}

/// The number and length of each pack that no process is writing to.
pub fn idle(store: &Path) -> StoreResult<Vec<(u64, u64)>> {
    let mut packs = Vec::new();
    for entry in std::fs::read_dir(store.join(FOLDER))? {
        let path = entry?.path();
        let number = path
            .file_name()
            .and_then(|name| u64::from_str_radix(name.to_str()?.strip_suffix(".pack")?, 16).ok());
        if let Some((number, file)) =
            number.zip(File::open(&path).ok()).filter(|(_, file)| file.try_lock().is_ok())
        {
            packs.push((number, file.metadata()?.len()));
        }
    }
    Ok(packs)
}

pub fn delete(store: &Path, number: u64) -> StoreResult<()> {
    match std::fs::remove_file(path(store, number)) {
        Err(cause) if cause.kind() != ErrorKind::NotFound => Err(cause.into()),
        _ => Ok(()),
    }
}

fn damaged(store: &Path, hash: Hash, (number, ..): PackLocation) -> StoreError {
    StoreError::Damaged(format!(
        "the evidence {hash} in {} is missing or altered",
        path(store, number).display()
    ))
}

pub fn path(store: &Path, number: u64) -> PathBuf {
    store.join(FOLDER).join(format!("{number:016x}.pack"))
}
