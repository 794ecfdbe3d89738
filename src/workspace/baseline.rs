//! The hashes of a workspace's protected files, and what differs between two such lists.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};

use crate::hash::Hash;
use crate::task::Protection;

const MAX_DEPTH: usize = 128;

/// The state of each protected file, by its path in the workspace.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Baseline(BTreeMap<String, Entry>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Entry {
    File(Hash),
    Executable(Hash),
    /// With the hash of its target, if that is a file.
    Link {
        to: String,
        content: Option<Hash>,
    },
    /// A pipe, a socket, a device or a nested `.git`.
    Special,
}

struct Scanner<'a> {
    folder: &'a Path,
    protection: &'a Protection,
    roots: Vec<PathBuf>,
    store: &'a Path,
    earlier: Option<&'a Baseline>,
    /// The folders that links have led to, so that a loop is not followed.
    followed: Vec<PathBuf>,
    found: Baseline,
}

impl Baseline {
    /// Given an `earlier` one, only the links that were there then are followed.
    pub fn take(
        folder: &Path,
        protection: &Protection,
        store: &Path,
        earlier: Option<&Self>,
    ) -> io::Result<Self> {
        let (roots, followed, found) = (protection.roots().collect(), Vec::new(), Self::default());
        let mut scanner = Scanner { folder, protection, roots, store, earlier, followed, found };
        scanner.enter(Path::new(""))?;
        Ok(scanner.found)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Its plain files.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        let files =
            self.0.iter().filter(|(_, it)| matches!(it, Entry::File(_) | Entry::Executable(_)));
        files.map(|(path, _)| Path::new(path))
    }

    /// What `now` shows that the protection forbids, such as `tests/a.py was edited`.
    pub fn broken_by(&self, now: &Self, protection: &Protection) -> Vec<String> {
        let changed = self.0.iter().filter_map(|(path, was)| {
            let what = match (was, now.0.get(path)) {
                (_, None) => "was deleted",
                (_, Some(is)) if is == was => return None,
                (Entry::Link { to, .. }, Some(Entry::Link { to: now, .. })) if to != now => {
                    "now links elsewhere"
                }
                (Entry::File(_) | Entry::Executable(_), Some(Entry::Link { .. })) => {
                    "was swapped for a link"
                }
                _ => "was edited",
            };
            Some(format!("{path} {what}"))
        });
        let may_be_new =
            |path: &Path| protection.existing.cover(path) && !protection.closed.cover(path);
        let added =
            now.0.keys().filter(|path| !self.0.contains_key(*path) && !may_be_new(Path::new(path)));
        changed.chain(added.map(|path| format!("{path} was added"))).collect()
    }
}

impl Scanner<'_> {
    fn enter(&mut self, place: &Path) -> io::Result<()> {
        if place.components().count() > MAX_DEPTH {
            return Err(io::Error::other(format!("folders are nested over {MAX_DEPTH} deep")));
        }
        let named = |cause: io::Error| io::Error::other(format!("{}: {cause}", place.display()));
        for entry in fs::read_dir(self.folder.join(place)).map_err(named)? {
            let path = place.join(entry?.file_name());
            let leads_to_root = self.roots.iter().any(|root| root.starts_with(&path));
            let is_within = self.roots.iter().any(|root| path.starts_with(root))
                && !self.protection.excepts(&path)
                && path != Path::new(".git")
                && self.folder.join(&path) != self.store;
            if leads_to_root || is_within {
                self.visit(&path, leads_to_root)?;
            }
        }
        Ok(())
    }

    fn visit(&mut self, path: &Path, leads_to_root: bool) -> io::Result<()> {
        let (whole, covered) = (self.folder.join(path), self.protection.covers(path));
        let named = |cause: io::Error| io::Error::other(format!("{}: {cause}", path.display()));
        let name = path.to_str().map_or_else(|| format!("{path:?}"), String::from);
        let metadata = match fs::symlink_metadata(&whole) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(()),
            metadata => metadata.map_err(named)?,
        };
        // git rewrites a repository's own files whenever it looks at it.
        let entry = if metadata.is_dir() && (leads_to_root || !path.ends_with(".git")) {
            return self.enter(path);
        } else if metadata.is_symlink() && (covered || leads_to_root) {
            let to = fs::read_link(&whole).map_err(named)?.display().to_string();
            let known = self.earlier.is_none_or(|earlier| {
                matches!(earlier.0.get(&name), Some(Entry::Link { to: was, .. }) if *was == to)
            });
            let target = if known { whole.canonicalize().ok() } else { None };
            let content = target
                .as_deref()
                .filter(|it| it.is_file())
                .map(Hash::of_file)
                .transpose()
                .map_err(named)?;
            if let Some(target) = target.filter(|it| it.is_dir() && !self.followed.contains(it)) {
                self.followed.push(target);
                self.enter(path)?;
                self.followed.pop();
            }
            Entry::Link { to, content }
        } else if !covered {
            return Ok(());
        } else if !metadata.is_file() {
            Entry::Special
        } else if metadata.permissions().mode() & 0o100 == 0 {
            Entry::File(Hash::of_file(&whole).map_err(named)?)
        } else {
            Entry::Executable(Hash::of_file(&whole).map_err(named)?)
        };
        self.found.0.insert(name, entry);
        Ok(())
    }
}
