//! Where evidence packs are kept: a folder, or the simulator's disk.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use super::packs;

/// The storage under a store's evidence packs.
pub trait Volume: Send + Sync {
    fn folder(&self) -> &Path;

    /// An empty pack, whose name is durable.
    fn create_pack(&self, number: u64) -> io::Result<Box<dyn PackFile>>;

    fn read_pack(&self, number: u64, offset: u64, bytes: &mut [u8]) -> io::Result<()>;
}

/// A pack that is open for appending.
pub trait PackFile: Send {
    fn append(&mut self, bytes: &[u8]) -> io::Result<()>;

    /// Makes all that was appended durable.
    fn sync(&mut self) -> io::Result<()>;
}

/// A volume on the file system.
pub struct DiskVolume(pub PathBuf);

impl Volume for DiskVolume {
    fn folder(&self) -> &Path {
        &self.0
    }

    fn create_pack(&self, number: u64) -> io::Result<Box<dyn PackFile>> {
        let path = packs::path(&self.0, number);
        let file = File::options().append(true).create_new(true).mode(0o600).open(path)?;
        // This tells `gc` to leave it alone.
        file.lock()?;
        File::open(self.0.join(packs::FOLDER))?.sync_all()?;
        Ok(Box::new(BufWriter::new(file)))
    }

    fn read_pack(&self, number: u64, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        File::open(packs::path(&self.0, number))?.read_exact_at(bytes, offset)
    }
}

impl PackFile for BufWriter<File> {
    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.write_all(bytes)
    }

    fn sync(&mut self) -> io::Result<()> {
        self.flush()?;
        self.get_ref().sync_data()
    }
}
