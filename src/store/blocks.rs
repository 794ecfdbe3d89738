//! The database's file: blocks of 4 KiB, each after a CRC-32 of its number and its content.
//!
//! The database trusts what it reads. Checking beneath it covers keys, indexes and the links
//! between pages as well as values. The checksum comes first, so that it shares a sector with the
//! database's header, which is the only data that is ever overwritten while in use.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::ops::Bound;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use redb::{BackendError, StorageBackend};

use super::error::damaged_file;
use super::waits;

const CONTENT: usize = 4096;
const CHECKSUM: usize = 4;
pub const STORED: usize = CHECKSUM + CONTENT;
/// In redb's file format: the byte of flags, and the flag that says that a writer did not close.
const FLAGS_BYTE: usize = 9;
const RECOVERY_REQUIRED: u8 = 2;

/// Storage that refuses to give a block which has changed since it was written.
#[derive(Debug)]
pub struct Checksummed<B> {
    file: B,
    path: PathBuf,
    skips_recovery: bool,
}

type BackendResult<T> = Result<T, BackendError>;

impl<B: StorageBackend> Checksummed<B> {
    pub fn new(file: B, path: &Path) -> Self {
        Self { file, path: path.to_owned(), skips_recovery: false }
    }

    /// For a reader alone: shows the file as closed, so that its last commit can be read. Recovery
    /// only finds the free pages again, but it reads every page, and so ends at any damage.
    pub fn without_recovery(self) -> Self {
        Self { skips_recovery: true, ..self }
    }

    fn damaged(&self, how: &str) -> BackendError {
        BackendError::Other(Box::new(damaged_file(&self.path, how)))
    }

    fn read_blocks(&self, span: Span) -> BackendResult<Vec<u8>> {
        let mut stored = vec![0; span.count * STORED];
        match self.file.read(span.position(), &mut stored) {
            Err(BackendError::Io(cause)) if cause.kind() == ErrorKind::UnexpectedEof => {
                Err(self.damaged("is cut short"))
            }
            result => result.map(|()| stored),
        }
    }
}

/// The blocks that a range of the content is in.
#[derive(Clone, Copy)]
struct Span {
    first: u64,
    count: usize,
    /// Where the range begins in the first.
    skipped: usize,
}

impl Span {
    fn of(offset: u64, length: usize) -> Self {
        let skipped = (offset % CONTENT as u64) as usize;
        Self {
            first: offset / CONTENT as u64,
            count: (skipped + length).div_ceil(CONTENT),
            skipped,
        }
    }

    fn position(self) -> u64 {
        self.first * STORED as u64
    }
}

fn checksum(number: u64, content: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(&number.to_le_bytes());
    hasher.update(content);
    hasher.finalize()
}

/// The bits in which a block's stored checksum differs from its true one.
fn mismatch(number: u64, block: &[u8]) -> u32 {
    let stored = block.first_chunk().copied().unwrap_or_default();
    u32::from_le_bytes(stored) ^ checksum(number, &block[CHECKSUM..])
}

impl<B: StorageBackend> StorageBackend for Checksummed<B> {
    fn len(&self) -> BackendResult<u64> {
        Ok(self.file.len()? / STORED as u64 * CONTENT as u64)
    }

    fn set_len(&self, length: u64) -> BackendResult<()> {
        self.file.set_len(length.div_ceil(CONTENT as u64) * STORED as u64)
    }

    fn read(&self, offset: u64, mut out: &mut [u8]) -> BackendResult<()> {
        let span = Span::of(offset, out.len());
        let mut skipped = span.skipped;
        for (number, block) in (span.first..).zip(self.read_blocks(span)?.chunks_mut(STORED)) {
            if mismatch(number, block) != 0 {
                let position = number * STORED as u64;
                return Err(self.damaged(&format!("fails its checksum at byte {position}")));
            }
            if number == 0 && self.skips_recovery {
                block[CHECKSUM + FLAGS_BYTE] &= !RECOVERY_REQUIRED;
            }
            let (part, rest) = out.split_at_mut(out.len().min(CONTENT - skipped));
            part.copy_from_slice(&block[CHECKSUM + skipped..][..part.len()]);
            out = rest;
            skipped = 0;
        }
        Ok(())
    }

    fn write(&self, offset: u64, mut data: &[u8]) -> BackendResult<()> {
        let span = Span::of(offset, data.len());
        let unchanged_tail = span.count * CONTENT - span.skipped - data.len();
        let mut stored = match span.skipped + unchanged_tail {
            0 => vec![0; span.count * STORED],
            _ => self.read_blocks(span)?,
        };
        let mut skipped = span.skipped;
        for (number, block) in (span.first..).zip(stored.chunks_mut(STORED)) {
            let (sum, content) = block.split_at_mut(CHECKSUM);
            let (part, rest) = data.split_at(data.len().min(CONTENT - skipped));
            content[skipped..][..part.len()].copy_from_slice(part);
            sum.copy_from_slice(&checksum(number, content).to_le_bytes());
            data = rest;
            skipped = 0;
        }
        self.file.write(span.position(), &stored[..stored.len() - unchanged_tail])
    }

    fn sync_data(&self) -> BackendResult<()> {
        self.file.sync_data()
    }

    fn close(&self) -> BackendResult<()> {
        self.file.close()
    }

    fn try_lock_range(&self, start: Bound<u64>, end: Bound<u64>) -> BackendResult<bool> {
        self.file.try_lock_range(start, end)
    }

    fn try_lock_shared_range(&self, start: Bound<u64>, end: Bound<u64>) -> BackendResult<bool> {
        self.file.try_lock_shared_range(start, end)
    }

    fn lock_range(&self, start: Bound<u64>, end: Bound<u64>) -> BackendResult<()> {
        waits::during(|| self.file.lock_range(start, end))
    }

    fn lock_shared_range(&self, start: Bound<u64>, end: Bound<u64>) -> BackendResult<()> {
        waits::during(|| self.file.lock_shared_range(start, end))
    }

    fn unlock_range(&self, start: Bound<u64>, end: Bound<u64>) -> BackendResult<()> {
        self.file.unlock_range(start, end)
    }

    fn query_lock_range(&self, start: Bound<u64>, end: Bound<u64>) -> BackendResult<bool> {
        self.file.query_lock_range(start, end)
    }
}

/// Mends each block that has one flipped bit, and counts them. Nobody else may have the file open.
///
/// At this length, CRC-32 gives each bit a mismatch of its own, which no two bits give together.
pub fn correct_flipped_bits(path: &Path) -> io::Result<u64> {
    let flip = |block: &mut [u8], bit: usize| block[bit / 8] ^= 1 << (bit % 8);
    let mut block = [0; STORED];
    let unflipped = mismatch(0, &block);
    let mut bit_by_mismatch = HashMap::new();
    for bit in 0..STORED * 8 {
        flip(&mut block, bit);
        bit_by_mismatch.insert(mismatch(0, &block) ^ unflipped, bit);
        flip(&mut block, bit);
    }
    let file = File::options().read(true).write(true).open(path)?;
    let mut corrected = 0;
    for number in 0..file.metadata()?.len() / STORED as u64 {
        let position = number * STORED as u64;
        file.read_exact_at(&mut block, position)?;
        if let Some(&bit) = bit_by_mismatch.get(&mismatch(number, &block)) {
            flip(&mut block, bit);
            file.write_all_at(&block[bit / 8..][..1], position + (bit / 8) as u64)?;
            corrected += 1;
        }
    }
    file.sync_all().map(|()| corrected)
}

#[cfg(test)]
mod tests {
    use redb::backends::FileBackend;

    use super::*;

    fn file_with(content: &[u8]) -> (tempfile::NamedTempFile, Checksummed<FileBackend>) {
        let file = tempfile::NamedTempFile::new().unwrap();
        let storage = Checksummed::new(FileBackend::new(file.reopen().unwrap()), file.path());
        storage.set_len(content.len() as u64).unwrap();
        storage.write(0, content).unwrap();
        (file, storage)
    }

    #[test]
    fn writes_and_reads_need_not_be_aligned() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut expected = vec![7; 3 * CONTENT];
        let (_file, storage) = file_with(&expected);
        for _ in 0..200 {
            let start = rng.usize(..expected.len());
            let end = rng.usize(start + 1..=expected.len());
            rng.fill(&mut expected[start..end]);
            storage.write(start as u64, &expected[start..end]).unwrap();
            let from = rng.usize(..expected.len());
            let mut found = vec![0; expected.len() - from];
            storage.read(from as u64, &mut found).unwrap();
            assert_eq!(found, expected[from..]);
        }
    }

    #[test]
    fn every_flipped_bit_and_a_misplaced_block_are_refused() {
        let (file, storage) = file_with(&[7; 2 * CONTENT]);
        let sound = std::fs::read(file.path()).unwrap();
        for bit in 0..STORED * 8 {
            let (at, byte) = (bit as u64 / 8, sound[bit / 8]);
            file.as_file().write_all_at(&[byte ^ 1 << (bit % 8)], at).unwrap();
            assert!(storage.read(0, &mut [0; 9]).is_err(), "bit {bit}");
            file.as_file().write_all_at(&[byte], at).unwrap();
        }
        storage.read(0, &mut [0; 2 * CONTENT]).unwrap();
        file.as_file().write_all_at(&sound[..STORED], STORED as u64).unwrap();
        assert!(storage.read(CONTENT as u64, &mut [0; 9]).is_err());
    }

    #[test]
    fn one_flipped_bit_in_a_block_is_corrected_and_two_are_left() {
        let (file, _storage) = file_with(&[7; 3 * CONTENT]);
        let sound = std::fs::read(file.path()).unwrap();
        let mut flipped = sound.clone();
        for at in [1, STORED + 900, 2 * STORED + 10, 2 * STORED + 20] {
            flipped[at] ^= 16;
        }
        std::fs::write(file.path(), &flipped).unwrap();
        assert_eq!(correct_flipped_bits(file.path()).unwrap(), 2);
        let expected = [&sound[..2 * STORED], &flipped[2 * STORED..]].concat();
        assert_eq!(std::fs::read(file.path()).unwrap(), expected);
    }
}
