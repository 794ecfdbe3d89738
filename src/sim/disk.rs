//! A file that keeps what was written apart from what was synced.

use std::io;

use fastrand::Rng;

/// A power cut keeps or loses each of these by itself, in any order.
const SECTOR_BYTES: usize = 512;

/// A file of the simulated store.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FileName {
    Journal,
    Pack(u64),
}

/// A simulated file, whose unsynced changes a power cut may lose.
#[derive(Default)]
pub struct File {
    written: Vec<u8>,
    synced: Vec<u8>,
    unsynced: Vec<Change>,
}

enum Change {
    Length(usize),
    Bytes(usize, Vec<u8>),
}

impl File {
    pub fn holding(bytes: &[u8]) -> Self {
        Self { written: bytes.to_vec(), synced: bytes.to_vec(), unsynced: Vec::new() }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.written
    }

    pub fn read(&self, offset: u64, out: &mut [u8]) -> io::Result<()> {
        let found = self.written.get(offset as usize..offset as usize + out.len());
        out.copy_from_slice(found.ok_or(io::ErrorKind::UnexpectedEof)?);
        Ok(())
    }

    pub fn set_length(&mut self, length: usize) {
        resize(&mut self.written, length);
        self.unsynced.push(Change::Length(length));
    }

    pub fn write(&mut self, offset: usize, bytes: &[u8]) {
        if offset + bytes.len() > self.written.len() {
            self.set_length(offset + bytes.len());
        }
        overwrite(&mut self.written, offset, bytes);
        self.unsynced.push(Change::Bytes(offset, bytes.to_vec()));
    }

    pub fn sync(&mut self) {
        for change in self.unsynced.drain(..) {
            match change {
                Change::Length(length) => resize(&mut self.synced, length),
                Change::Bytes(offset, bytes) => overwrite(&mut self.synced, offset, &bytes),
            }
        }
    }

    /// Keeps what was synced and some of the rest, and says whether that tore it.
    pub fn lose_power(&mut self, rng: &mut Rng) -> bool {
        if self.unsynced.is_empty() {
            return false;
        }
        let share = [0.0, 0.3, 0.7, 0.97, 1.0][rng.usize(..5)];
        let (mut kept, mut lost) = (false, false);
        let mut survives = || {
            let survives = rng.f64() < share;
            kept |= survives;
            lost |= !survives;
            survives
        };
        for change in self.unsynced.drain(..) {
            match change {
                Change::Length(length) if survives() => resize(&mut self.synced, length),
                Change::Length(_) => {}
                Change::Bytes(offset, bytes) => {
                    let (head, rest) =
                        bytes.split_at(bytes.len().min(SECTOR_BYTES - offset % SECTOR_BYTES));
                    let mut at = offset;
                    for sector in [head].into_iter().chain(rest.chunks(SECTOR_BYTES)) {
                        if survives() {
                            overwrite(&mut self.synced, at, sector);
                        }
                        at += sector.len();
                    }
                }
            }
        }
        self.written.clone_from(&self.synced);
        kept && lost
    }
}

/// `Vec::resize` goes byte by byte in a debug build.
fn resize(file: &mut Vec<u8>, length: usize) {
    static ZEROS: [u8; 1 << 16] = [0; 1 << 16];
    file.truncate(length);
    while file.len() < length {
        file.extend_from_slice(&ZEROS[..ZEROS.len().min(length - file.len())]);
    }
}

/// What lies beyond the end is lost with the growth that it needed.
fn overwrite(file: &mut [u8], offset: usize, bytes: &[u8]) {
    if let Some(room) = file.get_mut(offset..) {
        let length = room.len().min(bytes.len());
        room[..length].copy_from_slice(&bytes[..length]);
    }
}
