//! Upgrades a store of format 1. Its database is copied to a file with checksums, where its memory
//! is filled, and that file then takes the old one's place. A crash before that changes nothing.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::Path;
use std::sync::Arc;

use redb::{ConcurrencyMode, DatabaseError, ReadOnlyDatabase, ReadableTable, WriteTransaction};

use super::memory::ItemChange;
use super::open::{
    DATABASE, FORMAT_FILE, builder, create_folders, draft_database, format_draft, missing_database,
};
use super::price_index::PriceTables;
use super::schema::{self, decode, get};
use super::{
    Handle, Item, RunHeader, RunManifest, Snapshot, Store, StoreResult, copy, lock, status_index,
};
use crate::atomic_file;
use crate::engine::ledger::LedgerEntry;
use crate::engine::{
    Actor, Answer, EvidenceTimes, ItemNo, ItemState, Reason, Record, Status, StoredValue, Verdict,
};
use crate::error::StoreError;
use crate::task::Task;
use crate::value::Value;

/// How redb's own files begin. In format 2, a checksum comes before it.
const REDB_MAGIC: &[u8] = b"redb\x1a";

pub(super) fn is_needed(folder: &Path) -> StoreResult<bool> {
    let (path, mut start) = (folder.join(DATABASE), Vec::new());
    let read = File::open(&path).and_then(|file| file.take(5).read_to_end(&mut start));
    match read {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Err(missing_database(folder)),
        read => read.map(|_| start == REDB_MAGIC).map_err(StoreError::at(&path)),
    }
}

pub(super) fn open_as_it_is(folder: &Path) -> Option<ReadOnlyDatabase> {
    builder().set_check_integrity_on_open(true).open_read_only(folder.join(DATABASE)).ok()
}

/// Does nothing to a store of the present format.
pub(super) fn upgrade(folder: &Path, folder_lock: &Arc<File>) -> StoreResult<()> {
    if !is_needed(folder)? {
        return Ok(());
    }
    create_folders(folder)?;
    let _upgrading = lock::wait_for(&folder.join(lock::FOLDER), File::lock)?;
    // Another process may have done it meanwhile.
    if !is_needed(folder)? {
        return Ok(());
    }
    let old = Store::new(folder, open_alone(folder)?, folder_lock.clone());
    atomic_file::remove_drafts(&folder.join(DATABASE))?;
    let (draft, database) = draft_database(folder)?;
    let transaction = database.begin_write()?;
    copy::mirror(&old.snapshot()?, &transaction)?;
    let runs = old.snapshot()?.runs()?;
    runs.iter().try_for_each(|run| remember_run(&transaction, run))?;
    date_writes(&old.snapshot()?, &transaction, &runs)?;
    status_index::build(&transaction)?;
    transaction.commit()?;
    database.close()?;
    // The number goes first, so that the older program refuses the new file by name.
    atomic_file::replace(format_draft(folder)?, &folder.join(FORMAT_FILE))?;
    Ok(atomic_file::replace(draft, &folder.join(DATABASE))?)
}

/// The older program would go on writing to a file that had been replaced. And the copy's
/// checksums must not vouch for damage, so the old file's own are checked.
fn open_alone(folder: &Path) -> StoreResult<Handle> {
    let path = folder.join(DATABASE);
    let mut builder = builder();
    builder
        .set_concurrency_mode(ConcurrencyMode::ExclusiveWriter)
        .set_check_integrity_on_open(true);
    match builder.open(&path).map(Handle::Writing) {
        Err(DatabaseError::DatabaseAlreadyOpen) => Err(StoreError::InUse(folder.to_owned())),
        Err(DatabaseError::Storage(redb::StorageError::Corrupted(how))) => {
            Err(StoreError::Damaged(format!(
                "{} cannot be upgraded from format 1 ({how}). Restore a copy of the store",
                path.display()
            )))
        }
        opened => Ok(opened?),
    }
}

fn remember_run(transaction: &WriteTransaction, run: &RunHeader) -> StoreResult<()> {
    let manifest: Option<RunManifest> =
        get(&transaction.open_table(schema::MANIFESTS)?, run.number)?;
    let task = manifest.and_then(|manifest| Task::from_definition(manifest.definition).ok());
    let items = transaction.open_table(schema::ITEMS)?;
    let journals = transaction.open_table(schema::JOURNAL)?;
    let mut memory = transaction.open_table(schema::MEMORY)?;
    let mut prices = PriceTables::open(transaction)?;
    let states = transaction.open_table(schema::STATES)?;
    for entry in states.range((run.number, 0)..=(run.number, ItemNo::MAX))? {
        let (id, state) = entry?;
        let mut state: ItemState = decode(state.value())?;
        let item: Option<Item> = get(&items, id.value())?;
        let Some(item) = item.filter(|_| state.status != Status::Pending) else { continue };
        let journal = schema::records(&journals, id.value())?;
        if run.key_column.is_some() {
            state.reviewed.answers.extend(finding_of_wrong(run, &state, &journal));
        }
        if state.status == Status::Accepted && lacks_values(task.as_ref(), &state) {
            // Such an output is no `previous`.
            state.flags.vouched = true;
        }
        let change = ItemChange {
            run,
            item: id.value().1,
            key: &item.key,
            lane: item.lane,
            observed_at: EvidenceTimes::oldest_in(&journal).unwrap_or(run.started),
            old: &ItemState::default(),
            new: &state,
        };
        change.remember(transaction, &mut memory, &mut prices)?;
    }
    Ok(())
}

/// Format 1 let an item be accepted with no value for an output that the task checks.
fn lacks_values(task: Option<&Task>, state: &ItemState) -> bool {
    let (Some(task), Some(StoredValue::Inline(output))) = (task, &state.output) else {
        return false;
    };
    let is_null = |name: &str| output.0.get(name).is_none_or(|value| *value == Value::Null);
    let gathered = || task.done_when.output.iter().filter(|it| !it.1.reads().stages.is_empty());
    gathered().any(|(name, expr)| is_null(name) && task.checks_output(expr))
        || (gathered().next().is_some() && gathered().all(|(name, _)| is_null(name)))
}

/// Format 1 did not keep what a decision was about, so only this part of one can last.
fn finding_of_wrong(run: &RunHeader, state: &ItemState, journal: &[Record]) -> Option<Answer> {
    let value = |stored: &Option<StoredValue>| match stored {
        Some(StoredValue::Inline(output)) => output.0.clone(),
        _ => Value::Null,
    };
    let (withdrawn, output) = (value(&state.reviewed.withdrawn), value(&state.output));
    let verdict = match state.status {
        _ if state.reviewed.right != Some(false) => return None,
        Status::Accepted => Verdict::correcting(&withdrawn, &output),
        _ if state.status == Status::Rejected || state.reason() == Some(Reason::FoundWrong) => {
            Verdict::wrong(&withdrawn, None, state.reviewed.keyed)
        }
        _ => return None,
    };
    journal.iter().rev().find_map(|Record { at, by, why, .. }| {
        let Actor::Person(by) = by else { return None };
        Some(Answer {
            verdict: verdict.clone(),
            by: by.clone(),
            at: *at,
            why: why.clone(),
            run: run.id.to_string(),
            lasts: true,
            situation: None,
            taught: Vec::new(),
            doubted: Vec::new(),
            is_derived: false,
        })
    })
}

/// A finished write is taken to have been made when its run began.
fn date_writes(
    old: &Snapshot,
    transaction: &WriteTransaction,
    runs: &[RunHeader],
) -> StoreResult<()> {
    for found in old.transaction.open_table(schema::LEDGER)?.iter()? {
        let (key, entry) = found?;
        let mut entry: LedgerEntry = decode(entry.value())?;
        for done in &mut entry.done {
            let run = runs.iter().find(|run| run.id.as_str() == done.run);
            done.at = done.at.or(run.map(|run| run.started));
        }
        schema::put_ledger_entry(transaction, key.value(), &entry)?;
    }
    Ok(())
}
