//! Finding other programs on this machine.

use std::env;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// Each program of this name on the `PATH`, in its order.
pub fn on_path(name: &str) -> impl Iterator<Item = PathBuf> + use<> {
    let folders = env::var_os("PATH").unwrap_or_default();
    let paths: Vec<_> = env::split_paths(&folders).map(|folder| folder.join(name)).collect();
    paths.into_iter().filter(|path| is_executable(path))
}

pub fn find(name: &str) -> Option<PathBuf> {
    on_path(name).next()
}

pub fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}
