//! Puts a file in place in one step, so that a crash leaves the old file or the new one.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use tempfile::NamedTempFile;

/// An empty temporary file beside `path`, which only its owner can read.
pub fn draft(path: &Path) -> io::Result<NamedTempFile> {
    NamedTempFile::new_in(folder_of(path))
}

/// A draft with this content.
pub fn draft_with(path: &Path, content: impl AsRef<[u8]>) -> io::Result<NamedTempFile> {
    let mut draft = draft(path)?;
    draft.write_all(content.as_ref())?;
    Ok(draft)
}

/// Syncs a draft and renames it to `path`, in place of any file that is there.
pub fn replace(draft: NamedTempFile, path: &Path) -> io::Result<()> {
    draft.as_file().sync_all()?;
    draft.persist(path)?;
    File::open(folder_of(path))?.sync_all()
}

/// As [`replace`], but a file that is already there is kept.
pub fn create(draft: NamedTempFile, path: &Path) -> io::Result<()> {
    draft.as_file().sync_all()?;
    match draft.persist_noclobber(path) {
        Err(failed) if failed.error.kind() != io::ErrorKind::AlreadyExists => Err(failed.error),
        _ => File::open(folder_of(path))?.sync_all(),
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
