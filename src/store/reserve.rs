//! A file that holds disk space for `gc`, which must write before it can free anything.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

const FILE: &str = "reserve";
pub const BYTES: u64 = 2 << 20;

/// Makes it whole, as far as there is room.
pub fn fill(store: &Path) {
    let fill = || -> io::Result<()> {
        let mut file =
            File::options().append(true).create(true).mode(0o600).open(store.join(FILE))?;
        let mut bytes = vec![0; BYTES.saturating_sub(file.metadata()?.len()) as usize];
        // Zeros take no space on a file system that compresses.
        blake3::Hasher::new().finalize_xof().fill(&mut bytes);
        file.write_all(&bytes)
    };
    let _ = fill();
}

pub fn release(store: &Path) {
    let _ = fs::remove_file(store.join(FILE));
}
