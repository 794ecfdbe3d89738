//! Evidence, compressed and appended to a file that belongs to one process.

use std::cell::Cell;
use std::fs::File;
use std::io;
use std::io::ErrorKind::{NotFound, UnexpectedEof};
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

/// A piece of evidence as it is stored in a pack.
pub struct Compressed {
    pub hash: Hash,
    bytes: Vec<u8>,
}

impl Compressed {
    pub fn read(
        volume: &dyn Volume,
        hash: Hash,
        location @ (number, offset, length): PackLocation,
    ) -> StoreResult<Self> {
        let store = volume.folder();
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(length as usize).map_err(|_| damaged(store, hash, location))?;
        bytes.resize(length as usize, 0);
        match volume.read_pack(number, offset, &mut bytes) {
            Ok(()) => Ok(Self { hash, bytes }),
            Err(cause) if matches!(cause.kind(), NotFound | UnexpectedEof) => {
                Err(damaged(store, hash, location))
            }
            Err(cause) => Err(StoreError::at(&path(store, number))(cause)),
        }
    }

    /// Whether the copy at `location` is still good, so that this one need not be stored.
    pub fn is_intact_at(&self, volume: &dyn Volume, location: PackLocation) -> bool {
        Self::read(volume, self.hash, location).is_ok_and(|old| old.bytes == self.bytes)
            || read(volume, self.hash, location).is_ok()
    }

    pub fn new(blob: &Blob) -> StoreResult<Self> {
        Ok(Self { hash: blob.piece.hash, bytes: compress(&blob.bytes)? })
    }
}

/// Setting up a compressor costs more than a small piece does, so each thread keeps one.
pub fn compress(bytes: &[u8]) -> io::Result<Vec<u8>> {
    thread_local!(static COMPRESSOR: Cell<Option<Compressor<'static>>> = const { Cell::new(None) });
    let mut compressor = COMPRESSOR.take().map_or_else(|| Compressor::new(1), Ok)?;
    let packed = compressor.compress(bytes)?;
    COMPRESSOR.set(Some(compressor));
    Ok(packed)
}

/// A file of evidence that this process appends to.
pub struct Pack {
    number: u64,
    file: Box<dyn PackFile>,
    length: u64,
    synced: u64,
}

impl Pack {
    /// The pack in `slot`, which is created when it is first needed.
    pub fn get_or_create<'a>(
        slot: &'a mut Option<Self>,
        volume: &dyn Volume,
    ) -> StoreResult<&'a mut Self> {
        let pack = slot.take().map_or_else(|| Self::create(volume), Ok)?;
        Ok(slot.insert(pack))
    }

    fn create(volume: &dyn Volume) -> StoreResult<Self> {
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
        let location = (self.number, self.length, blob.bytes.len() as u64);
        self.length += location.2;
        Ok(location)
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
pub fn read(volume: &dyn Volume, hash: Hash, location: PackLocation) -> StoreResult<Vec<u8>> {
    let bytes = zstd::decode_all(Compressed::read(volume, hash, location)?.bytes.as_slice());
    let intact = bytes.ok().filter(|bytes| Hash::of(bytes) == hash);
    intact.ok_or_else(|| damaged(volume.folder(), hash, location))
}

/// The number and length of each pack that no process is writing to.
pub fn idle(store: &Path) -> StoreResult<Vec<(u64, u64)>> {
    let mut packs = Vec::new();
    for entry in std::fs::read_dir(store.join(FOLDER))? {
        let path = entry?.path();
        let name = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".pack"));
        if let Some(Ok(number)) = name.map(|name| u64::from_str_radix(name, 16))
            && let Ok(file) = File::open(&path)
            && file.try_lock().is_ok()
        {
            packs.push((number, file.metadata()?.len()));
        }
    }
    Ok(packs)
}

pub fn delete(store: &Path, number: u64) -> StoreResult<()> {
    match std::fs::remove_file(path(store, number)) {
        Err(cause) if cause.kind() != NotFound => Err(cause.into()),
        _ => Ok(()),
    }
}

fn damaged(store: &Path, hash: Hash, (number, ..): PackLocation) -> StoreError {
    let pack = path(store, number);
    StoreError::Damaged(format!("the evidence {hash} in {} is missing or altered", pack.display()))
}

pub fn path(store: &Path, number: u64) -> PathBuf {
    store.join(FOLDER).join(format!("{number:016x}.pack"))
}
