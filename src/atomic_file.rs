//! Puts a file in place in one step, so that a crash leaves the old file or the new one.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use tempfile::NamedTempFile;

/// An empty temporary file beside `path`, which only its owner can read.
pub fn draft(path: &Path) -> io::Result<NamedTempFile> {
    NamedTempFile::with_prefix_in(prefix_of_drafts(path), folder_of(path))
}

/// Removes the drafts of `path` that crashes have left. Nobody may be writing one.
pub fn remove_drafts(path: &Path) -> io::Result<()> {
    for entry in std::fs::read_dir(folder_of(path))? {
        let entry = entry?;
        if is_draft_of(path, &entry.path()) {
            std::fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}

/// Whether a file beside `path` is one of its drafts.
pub fn is_draft_of(path: &Path, file: &Path) -> bool {
    file.file_name().unwrap_or_default().to_string_lossy().starts_with(&prefix_of_drafts(path))
}

fn prefix_of_drafts(path: &Path) -> String {
    format!(".tmp-{:.40}-", path.file_name().unwrap_or_default().to_string_lossy())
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
