//! Which store a task file last used.
//!
//! The default store is in the current folder, so a run from another folder would begin an empty
//! ledger. It would make every `once` write, and every write in doubt, again.

use std::env;
use std::ffi::OsString;
use std::fs::{self, DirBuilder, Permissions};
use std::io::{self, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use crate::atomic_file;
use crate::error::{Error, StoreError};
use crate::hash::Hash;
use crate::store::{DEFAULT_STORE, Store};
use crate::task::{Effect, Task};

/// The notes that name a task file's store.
pub struct LastStore<'a> {
    task: &'a Task,
    /// The default store of the task file's own folder.
    beside: PathBuf,
    /// One is beside the task, for any user. One is the user's own, for a folder that is read-only.
    notes: Vec<PathBuf>,
}

impl<'a> LastStore<'a> {
    /// `None` for a task that is not a file, or makes no write.
    pub fn of(task: &'a Task) -> Option<Self> {
        let file = task.definition.file();
        if task.writing_stages().next().is_none() || !file.is_file() {
            return None;
        }
        let file = file.canonicalize().ok()?;
        let beside = file.parent()?.join(DEFAULT_STORE);
        let mut notes = vec![beside.join("last-store").join(file.file_name()?)];
        if let Some(folder) = user_state_folder() {
            let name = Hash::of(file.as_os_str().as_bytes()).to_string();
            notes.push(folder.join("counterfoil/last-store").join(name));
        }
        Some(Self { task, beside, notes })
    }

    /// Refuses a store that knows nothing of the task, when another has run it.
    pub fn ensure_same(&self, store: &Path, on_cluster: bool) -> Result<(), Error> {
        if self.has_written_in(store)? {
            return Ok(());
        }
        let here = resolve(store)?;
        let noted = self.notes.iter().filter_map(|note| fs::read(note).ok());
        for last in noted.map(|bytes| PathBuf::from(OsString::from_vec(bytes))) {
            // A store that is not there may only be unmounted.
            let is_missing = self.writes_once() && !last.exists();
            if last != here && (is_missing || self.holds_ledger(&last, on_cluster)?) {
                return Err(self.wrong_store(&last, store));
            }
        }
        if self.beside != here && self.holds_ledger(&self.beside, on_cluster)? {
            return Err(self.wrong_store(&self.beside, store));
        }
        Ok(())
    }

    /// Notes the store. It fails only if the task has a `once` write, and no note can be written.
    pub fn set(&self, store: &Path) -> Result<(), Error> {
        let store = resolve(store)?;
        let results: Vec<_> = self.notes.iter().map(|note| write_note(note, &store)).collect();
        match results.as_slice() {
            [Err(cause), ..] if self.writes_once() && results.iter().all(Result::is_err) => {
                Err(Error::Usage(format!(
                    "cannot note in {} which store the task {} uses: {cause}. Name the store with --store DIR.",
                    self.beside.display(),
                    self.task.name
                )))
            }
            _ => Ok(()),
        }
    }

    fn writes_once(&self) -> bool {
        self.task.writing_stages().any(|stage| stage.effect == Some(Effect::Once))
    }

    fn has_written_in(&self, folder: &Path) -> Result<bool, Error> {
        let Some(store) = open(folder)? else { return Ok(false) };
        let snapshot = store.snapshot()?;
        // `gc` removes runs, and keeps their `once` writes.
        for stage in self.task.writing_stages() {
            if snapshot.has_writes(&self.task.name, &stage.name)? {
                return Ok(true);
            }
        }
        Ok(snapshot.ledger_location(&self.task.name)?.is_some())
    }

    /// A ledger on a cluster is the same from any store.
    fn holds_ledger(&self, folder: &Path, on_cluster: bool) -> Result<bool, Error> {
        let Some(store) = open(folder)? else { return Ok(false) };
        let snapshot = store.snapshot()?;
        if snapshot.ledger_location(&self.task.name)?.is_some() {
            return Ok(self.writes_once() && !on_cluster);
        }
        // A run that has not written yet may be about to.
        let has_run = snapshot.runs()?.iter().any(|run| run.task == self.task.name);
        Ok((has_run && self.writes_once()) || self.has_written_in(folder)?)
    }

    fn wrong_store(&self, last: &Path, store: &Path) -> Error {
        Error::Usage(format!(
            "the task {} last used the store {}, which has its `once` writes and its writes in \
             doubt. The store in this folder has no record of them, so they would be made again.\n\
             To keep to the earlier store: --store {}\n\
             To begin afresh here: --store {}",
            self.task.name,
            last.display(),
            last.display(),
            store.display(),
        ))
    }
}

fn open(folder: &Path) -> Result<Option<Store>, Error> {
    match Store::open_unchanged(folder) {
        Ok(store) => Ok(Some(store)),
        Err(StoreError::Absent(_)) => Ok(None),
        Err(error) => Err(error.into()),
    }
}

/// The one path of a store, which need not exist yet.
fn resolve(store: &Path) -> io::Result<PathBuf> {
    store.canonicalize().or_else(|_| std::path::absolute(store))
}

/// As the XDG Base Directory Specification has it.
fn user_state_folder() -> Option<PathBuf> {
    let named = env::var_os("XDG_STATE_HOME").map(PathBuf::from);
    named.filter(|it| it.is_absolute()).or_else(|| Some(env::home_dir()?.join(".local/state")))
}

fn write_note(note: &Path, store: &Path) -> io::Result<()> {
    let content = store.as_os_str().as_bytes();
    if fs::read(note).is_ok_and(|old| old == content) {
        return Ok(());
    }
    let folder = note.parent().unwrap_or(note);
    // A store is private. Elsewhere, a note that other users cannot read would not guard their runs.
    let (folder_mode, mode) = if note.starts_with(store) { (0o700, 0o600) } else { (0o755, 0o644) };
    DirBuilder::new().recursive(true).mode(folder_mode).create(folder)?;
    let mut draft =
        tempfile::Builder::new().permissions(Permissions::from_mode(mode)).tempfile_in(folder)?;
    draft.write_all(content)?;
    atomic_file::replace(draft, note)
}
