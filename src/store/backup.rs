//! A consistent copy of a store that is in use.
//!
//! The evidence is copied and synced first, and the journal then changes in one step. So a backup
//! that is cut short leaves the earlier one as it was.

use std::collections::HashMap;
use std::fs::{self, DirBuilder, File};
use std::io::ErrorKind::{NotFound, UnexpectedEof};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use redb::{Database, ReadableTable};
use serde::Serialize;

use super::error::damaged_file;
use super::key::{KEY_FILE, read_key};
use super::open::{
    DATABASE, FORMAT_FILE, create_folders, draft_database, format_draft, open_database,
};
use super::{Snapshot, Store, StoreResult, copy, lock, packs, schema};
use crate::atomic_file;
use crate::error::{Error, StoreError};
use crate::hash::Hash;

/// Shows that a folder is a backup, and so may be replaced.
const MARK_FILE: &str = "backup";
/// The marks of the backups that a store has made, as the names of empty files.
const NOTES_FOLDER: &str = "backups";

/// What `backup` copied.
#[derive(Serialize)]
pub struct BackedUp {
    pub runs: usize,
    pub journal_bytes: u64,
    pub new_evidence_bytes: u64,
}

impl Store {
    pub(crate) fn backup(&self, folder: &Path) -> Result<BackedUp, Error> {
        // The lock of a store that is in use would never come.
        self.ensure_may_replace(folder)?;
        let mut private = DirBuilder::new();
        private.recursive(true).mode(0o700).create(folder).map_err(StoreError::at(folder))?;
        let _only_backup = lock::wait_for(folder, File::lock)?;
        let old_note = self.ensure_may_replace(folder)?;
        // A new mark each time, so that an older copy of this store cannot replace a newer backup.
        let mark = fastrand::u64(..);
        let note = self.note_of_backup(mark)?;
        atomic_file::create(atomic_file::draft(&note)?, &note)?;
        let copied = self.copy_to(folder, &format!("{mark:016x}"))?;
        old_note.map(fs::remove_file).transpose()?;
        Ok(copied)
    }

    /// Gives this store's note of the backup that the folder holds, if it holds one.
    fn ensure_may_replace(&self, folder: &Path) -> Result<Option<PathBuf>, Error> {
        let mark_file = folder.join(MARK_FILE);
        let mut entries = fs::read_dir(folder).into_iter().flatten().flatten();
        let is_empty = entries.all(|entry| atomic_file::is_draft_of(&mark_file, &entry.path()));
        let old_mark = fs::read_to_string(mark_file).ok();
        let old_mark = old_mark.and_then(|text| u64::from_str_radix(&text, 16).ok());
        let old_note = old_mark.map(|mark| self.note_of_backup(mark)).transpose()?;
        let old_note = old_note.filter(|note| note.exists());
        if !is_empty && old_note.is_none() {
            return Err(Error::Usage(format!(
                "{} is neither empty nor an unused backup that this store made, so it may hold work \
                 that this store lacks; name another folder",
                folder.display()
            )));
        }
        if let Ok(Some(kept)) = read_key(folder)
            && self.existing_key()? != Some(kept)
        {
            return Err(Error::Usage(format!(
                "{} holds the key that this store had before its repair; copy it to {}, or name \
                 another folder",
                folder.join(KEY_FILE).display(),
                self.folder().display()
            )));
        }
        Ok(old_note)
    }

    fn note_of_backup(&self, mark: u64) -> io::Result<PathBuf> {
        let name = format!("{:.16}-{mark:016x}", id_of(self.folder())?);
        Ok(self.folder().join(NOTES_FOLDER).join(name))
    }

    fn copy_to(&self, folder: &Path, mark: &str) -> StoreResult<BackedUp> {
        let at = || StoreError::at(folder);
        let write = |name: &str, content: &[u8]| {
            let path = folder.join(name);
            atomic_file::replace(atomic_file::draft_with(&path, content)?, &path)
        };
        atomic_file::remove_drafts(&folder.join(MARK_FILE)).map_err(at())?;
        write(MARK_FILE, mark.as_bytes()).map_err(at())?;
        id_of(folder).map_err(at())?;
        create_folders(folder)?;
        let _no_gc = self.hold_evidence()?;
        let snapshot = self.snapshot()?;
        if self.existing_key()?.is_some() {
            write(KEY_FILE, &fs::read(self.folder().join(KEY_FILE))?).map_err(at())?;
        }
        let lengths = pack_lengths(&snapshot)?;
        let mut new_evidence_bytes = 0;
        for (&pack, &length) in &lengths {
            let source = packs::path(self.folder(), pack);
            let copied = extend(&source, &packs::path(folder, pack), length);
            new_evidence_bytes += copied.map_err(|cause| match cause.kind() {
                NotFound | UnexpectedEof => damaged_file(&source, "is missing or cut short"),
                _ => StoreError::at(&source)(cause),
            })?;
        }
        File::open(folder.join(packs::FOLDER))?.sync_all()?;

        let path = folder.join(DATABASE);
        // A copy that cannot be brought up to date, such as a damaged one, is made afresh.
        if let Err(error) = open_database(&path).and_then(|it| copy_tables(&snapshot, it)) {
            // After damage to the store itself, no snapshot can be taken.
            self.snapshot().map_err(|_| error)?;
            atomic_file::remove_drafts(&path).map_err(at())?;
            let (draft, database) = draft_database(folder)?;
            copy_tables(&snapshot, database)?;
            atomic_file::replace(draft, &path).map_err(at())?;
        }
        atomic_file::replace(format_draft(folder)?, &folder.join(FORMAT_FILE)).map_err(at())?;

        let unused =
            packs::idle(folder)?.into_iter().filter(|(pack, _)| !lengths.contains_key(pack));
        unused.into_iter().try_for_each(|(pack, _)| packs::truncate(folder, pack, 0))?;
        Ok(BackedUp {
            runs: snapshot.runs()?.len(),
            journal_bytes: path.metadata()?.len(),
            new_evidence_bytes,
        })
    }
}

/// A backup that is worked in is a store of its own. No later backup may replace it, and it may
/// replace none that it had made.
pub(super) fn make_independent(folder: &Path) {
    if folder.join(MARK_FILE).exists() {
        let _ = fs::remove_dir_all(folder.join(NOTES_FOLDER));
        let _ = fs::remove_file(folder.join(MARK_FILE));
    }
}

/// A backup has an ID of its own. Copied over a store, it ends that store's notes of later backups.
fn id_of(store: &Path) -> io::Result<Hash> {
    let path = store.join(NOTES_FOLDER).join("id");
    if !path.exists() {
        fs::create_dir_all(store.join(NOTES_FOLDER))?;
        let id = format!("{:016x}", fastrand::u64(..));
        atomic_file::create(atomic_file::draft_with(&path, id)?, &path)?;
    }
    Hash::of_file(&path)
}

/// How much of each pack the snapshot refers to.
fn pack_lengths(snapshot: &Snapshot) -> StoreResult<HashMap<u64, u64>> {
    let (mut lengths, lost) = (HashMap::new(), snapshot.lost_evidence()?);
    for entry in snapshot.transaction.open_table(schema::EVIDENCE)?.iter()? {
        let (hash, location) = entry?;
        let (pack, offset, length) = location.value();
        // A pack of lost evidence is listed too, so that an earlier backup keeps its copy.
        let known: &mut u64 = lengths.entry(pack).or_default();
        if !lost.contains(&Hash(*hash.value())) {
            *known = (offset + length).max(*known);
        }
    }
    Ok(lengths)
}

/// A pack changes only at its end, so its copy needs only what it lacks. Gives the bytes copied.
fn extend(source: &Path, copy: &Path, length: u64) -> io::Result<u64> {
    let mut copy = File::options().append(true).create(true).mode(0o600).open(copy)?;
    let had = copy.metadata()?.len();
    if length > 0 && source.metadata()?.len() < length {
        return Err(UnexpectedEof.into());
    }
    let Some(lacking @ 1..) = length.checked_sub(had) else { return Ok(0) };
    let mut source = File::open(source)?;
    source.seek(SeekFrom::Start(had))?;
    if io::copy(&mut source.take(lacking), &mut copy)? < lacking {
        return Err(UnexpectedEof.into());
    }
    copy.sync_all().map(|()| lacking)
}

fn copy_tables(snapshot: &Snapshot, database: Database) -> StoreResult<()> {
    let transaction = database.begin_write()?;
    copy::mirror(snapshot, &transaction)?;
    transaction.commit()?;
    Ok(database.close()?)
}
