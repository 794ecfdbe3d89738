//! The folder that the gate applies to.

use std::path::{Path, PathBuf};

use super::git::Repo;
use super::settings::{self, GateSettings};
use crate::error::Error;
use crate::paths::resolve;
use crate::store::DEFAULT_STORE;

/// A repository or folder that the gate applies to, and its store.
#[derive(Clone, Debug)]
pub struct Project {
    pub root: PathBuf,
    /// The store of the project's runs.
    pub store: PathBuf,
    /// Where the command was given.
    pub folder: PathBuf,
}

impl Project {
    /// The project around the current folder.
    pub fn here(store: &Path) -> Result<Self, Error> {
        Self::around(&std::env::current_dir()?, store)
    }

    /// The usual store is the one at the root, so that all folders share their receipts.
    pub fn around(folder: &Path, store: &Path) -> Result<Self, Error> {
        let folder = folder.canonicalize().map_err(|cause| {
            Error::Usage(format!("cannot use the folder {}: {cause}", folder.display()))
        })?;
        let root = Self::root_of(&folder).unwrap_or(&folder).to_owned();
        let base = if store == Path::new(DEFAULT_STORE) { &root } else { &folder };
        let store = resolve(&base.join(store));
        if root.starts_with(&store) {
            let advice = "give the store a folder of its own";
            let why = format!("the store {} holds the project itself; {advice}", store.display());
            return Err(Error::Usage(why));
        }
        Ok(Self { root, store, folder })
    }

    /// The top of the git repository or, outside one, the nearest folder with settings.
    pub fn root_of(folder: &Path) -> Option<&Path> {
        let with = |name| folder.ancestors().find(|folder| folder.join(name).exists());
        with(".git").or_else(|| with(settings::FILE))
    }

    pub fn settings(&self) -> Result<GateSettings, Error> {
        GateSettings::load(&self.root)
    }

    /// The name of the remote that git gives its hook, which may be an address.
    pub fn remote_named(&self, given: &str) -> String {
        Repo(&self.root).remote_named(given)
    }

    pub fn uses_git(&self) -> bool {
        self.root.join(".git").exists()
    }

    /// This project, and the same in each other worktree of its repository.
    pub fn with_other_worktrees(&self) -> Vec<Self> {
        let listed =
            Repo(&self.root).text(&["worktree", "list", "--porcelain"]).unwrap_or_default();
        let roots = listed.lines().filter_map(|line| line.strip_prefix("worktree "));
        let others =
            roots.filter_map(|root| Self::around(Path::new(root), Path::new(DEFAULT_STORE)).ok());
        others.filter(|other| other.root != self.root).chain([self.clone()]).collect()
    }

    /// The store of receipts, signatures and verdicts.
    pub fn gate_store(&self) -> PathBuf {
        self.store.join("gate")
    }

    /// Whether a path, from the root or absolute, is in a store.
    pub fn is_stored(&self, path: &Path) -> bool {
        let path = self.root.join(path);
        let inside = path.strip_prefix(&self.root).unwrap_or(Path::new(""));
        path.starts_with(&self.store) || inside.iter().any(|part| part == DEFAULT_STORE)
    }

    /// Paths as a statement gives them, both as written and from the root with links resolved.
    pub fn paths<'a>(&self, written: impl Iterator<Item = &'a String>) -> Vec<PathBuf> {
        let paths = written.flat_map(|path| [Some(path.into()), self.inside(Path::new(path))]);
        paths.flatten().filter(|path| !path.as_os_str().is_empty()).collect()
    }

    /// A path from the root, if it is in the project.
    pub fn inside(&self, path: &Path) -> Option<PathBuf> {
        resolve(&self.root.join(path)).strip_prefix(&self.root).ok().map(Path::to_owned)
    }
}
