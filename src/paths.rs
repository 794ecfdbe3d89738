//! Telling whether two paths name one place.

use std::path::{Component, Path, PathBuf};

/// An absolute path without links, `.` or `..`, whether or not its end exists.
pub fn resolve(path: &Path) -> PathBuf {
    let mut resolved = PathBuf::new();
    for part in path.components() {
        if part == Component::ParentDir {
            resolved.pop();
        } else {
            resolved.push(part);
            resolved = resolved.canonicalize().unwrap_or(resolved);
        }
    }
    resolved
}
