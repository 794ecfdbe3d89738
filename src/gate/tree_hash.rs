//! The working tree's hash. It depends on content alone, so staging and committing keep it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use ignore::WalkBuilder;

use super::git::Repo;
use super::{Project, statement};
use crate::error::Error;
use crate::hash::Hash;

/// Every file's hash, by its path from the root.
pub struct TreeHash(BTreeMap<PathBuf, Hash>);

/// The size past which a tree is not worth reading.
#[derive(Clone, Copy)]
pub struct SizeLimit {
    pub entries: usize,
    pub bytes: u64,
}

impl SizeLimit {
    pub const ANY: Self = Self { entries: usize::MAX, bytes: u64::MAX };
}

impl TreeHash {
    pub fn read(project: &Project) -> Result<Self, Error> {
        Self::within(project, SizeLimit::ANY)
    }

    pub fn within(project: &Project, limit: SizeLimit) -> Result<Self, Error> {
        let mut files = BTreeMap::new();
        for path in list(project, limit)? {
            match hash_file(&project.root.join(&path)) {
                Ok(hash) => files.extend(hash.map(|hash| (path, hash))),
                Err(cause) if cause.kind() == ErrorKind::NotFound => {}
                Err(cause) => return Err(unreadable(format!("{}: {cause}", path.display()))),
            }
        }
        Ok(Self(files))
    }

    pub fn hash(&self) -> Hash {
        self.hash_without(Path::new(""))
    }

    pub fn hash_without(&self, left_out: &Path) -> Hash {
        let mut hasher = blake3::Hasher::new();
        for (path, hash) in self.0.iter().filter(|(path, _)| *path != left_out) {
            hasher.update(path.as_os_str().as_bytes()).update(&[0]).update(&hash.0);
        }
        Hash(hasher.finalize().into())
    }

    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.0.keys()
    }

    /// The files that differ in `other`.
    pub fn differences<'a>(&'a self, other: &'a Self) -> BTreeSet<&'a PathBuf> {
        let paths = self.paths().chain(other.paths());
        paths.filter(|path| self.0.get(*path) != other.0.get(*path)).collect()
    }
}

/// Whether a path from the root is one that hashes and diffs leave out.
pub fn is_left_out(project: &Project, path: &Path) -> bool {
    project.is_stored(path) || path.ends_with(".git") || path.ends_with(statement::FILE)
}

fn list(project: &Project, limit: SizeLimit) -> Result<BTreeSet<PathBuf>, Error> {
    let owned = project.clone();
    let walk = WalkBuilder::new(&project.root)
        .hidden(false)
        .ignore(false)
        .parents(false)
        .require_git(false)
        .current_dir(&project.root)
        .filter_entry(move |entry| !is_left_out(&owned, entry.path()))
        .build();
    let (mut paths, mut bytes) = (BTreeSet::new(), 0u64);
    for (count, entry) in walk.enumerate() {
        let entry = match entry {
            Err(cause) if cause.io_error().is_some_and(|io| io.kind() == ErrorKind::NotFound) => {
                continue;
            }
            entry => entry.map_err(unreadable)?,
        };
        if entry.file_type().is_some_and(|kind| !kind.is_dir()) {
            bytes = bytes.saturating_add(entry.metadata().map_or(0, |metadata| metadata.len()));
            paths.extend(entry.path().strip_prefix(&project.root).map(Path::to_owned));
        }
        if count > limit.entries || bytes > limit.bytes {
            return Err(Error::failed("the working tree is too large"));
        }
    }
    if project.uses_git() {
        // No rule ignores a file that git tracks.
        let tracked = Repo(&project.root).paths(&["ls-files", "-z"])?;
        paths.extend(tracked.into_iter().filter(|path| !is_left_out(project, path)));
    }
    Ok(paths)
}

/// `None` for what git could not hold either, such as a socket.
fn hash_file(path: &Path) -> io::Result<Option<Hash>> {
    let metadata = match fs::symlink_metadata(path) {
        Err(cause) if cause.kind() == ErrorKind::NotADirectory => return Ok(None),
        metadata => metadata?,
    };
    let mut hasher = blake3::Hasher::new();
    if metadata.is_symlink() {
        hasher.update(b"l").update(fs::read_link(path)?.as_os_str().as_bytes());
    } else if metadata.is_file() {
        let mode = if metadata.permissions().mode() & 0o100 == 0 { b"f" } else { b"x" };
        hasher.update(mode).update_reader(File::open(path)?)?;
    } else {
        return Ok(None);
    }
    Ok(Some(Hash(hasher.finalize().into())))
}

fn unreadable(cause: impl std::fmt::Display) -> Error {
    Error::Failed(format!(
        "cannot hash the working tree: {cause}; if that is not part of the project, add it to .gitignore"
    ))
}
