//! Evidence, compressed and appended to a file that belongs to one process.

use std::cell::Cell;
use std::fs::File;
use std::io;
use std::io::ErrorKind::{NotFound, UnexpectedEof};
use std::path::{Path, PathBuf};

use zstd::bulk::Compressor;
use zstd::zstd_safe;

use super::error::damaged_file;
use super::volume::PackFile;
use super::{StoreResult, Volume};
use crate::error::StoreError;
use crate::hash::Hash;

pub const FOLDER: &str = "evidence";

/// A pack's number, and an offset and length in it.
pub type PackLocation = (u64, u64, u64);

/// A piece of evidence as it is stored.
pub fn read(volume: &dyn Volume, hash: Hash, location: PackLocation) -> StoreResult<Vec<u8>> {
    let (store, (number, offset, length)) = (volume.folder(), location);
    let mut bytes = vec![0; length as usize];
    match volume.read_pack(number, offset, &mut bytes) {
        Ok(()) => Ok(bytes),
        Err(cause) if matches!(cause.kind(), NotFound | UnexpectedEof) => {
            Err(damaged(store, hash, location))
        }
        Err(cause) => Err(StoreError::at(&path(store, number))(cause)),
    }
}

/// The content of a piece that is stored whole.
pub fn read_whole(volume: &dyn Volume, hash: Hash, location: PackLocation) -> StoreResult<Vec<u8>> {
    let stored = read(volume, hash, location)?;
    verify(volume, hash, location, decompress(&stored))
}

/// Refuses content unless it has its hash.
pub fn verify(
    volume: &dyn Volume,
    hash: Hash,
    location: PackLocation,
    content: Option<Vec<u8>>,
) -> StoreResult<Vec<u8>> {
    let intact = content.filter(|content| Hash::of(content) == hash);
    intact.ok_or_else(|| damaged(volume.folder(), hash, location))
}

fn decompress(stored: &[u8]) -> Option<Vec<u8>> {
    let size = zstd_safe::get_frame_content_size(stored).ok()??;
    let mut content = Vec::new();
    // Damage may have changed the size.
    content.try_reserve_exact(size as usize).ok()?;
    zstd_safe::decompress(&mut content, stored).ok()?;
    Some(content)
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

    pub fn append(&mut self, bytes: &[u8]) -> StoreResult<PackLocation> {
        self.file.append(bytes)?;
        let location = (self.number, self.length, bytes.len() as u64);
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

/// Cuts a pack to this length, and deletes it if that is 0.
pub fn truncate(store: &Path, number: u64, length: u64) -> StoreResult<()> {
    let path = path(store, number);
    let cut = match length {
        0 => std::fs::remove_file(&path),
        _ => File::options().write(true).open(&path).and_then(|file| file.set_len(length)),
    };
    cut.map_err(StoreError::at(&path))
}

fn damaged(store: &Path, hash: Hash, (number, ..): PackLocation) -> StoreError {
    damaged_file(
        &path(store, number),
        format!("should hold the evidence {hash}, which is missing or altered"),
    )
}

pub fn path(store: &Path, number: u64) -> PathBuf {
    store.join(FOLDER).join(format!("{number:016x}.pack"))
}
