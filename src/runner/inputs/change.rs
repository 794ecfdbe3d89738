//! How the input that is given now differs from the one that a run began with.

use std::collections::HashSet;

use super::loader::InputLoader;
use super::{fingerprint, source};
use crate::catalogue::Entry;
use crate::engine::Status;
use crate::error::Error;
use crate::runner::Options;
use crate::store::{RunHeader, Snapshot};
use crate::tables::Source;
use crate::task::Task;

enum RowChange {
    Added(String),
    Edited(String),
    Removed(String),
    RemovedWhenFinished(String),
    Unreadable(Error),
}

/// Refuses to go on where that would write what the user no longer asks for, or would give a
/// program the results of other rows than it sent. Any other change gets a warning.
pub fn ensure_same_input(
    snapshot: &Snapshot,
    run: &RunHeader,
    task: &Task,
    options: &Options,
) -> Result<(), Error> {
    let id = &run.id;
    let warn = || {
        if !options.add_rows {
            tracing::warn!(
                "the input has changed since {id} began; the run goes on with the items that it began with, unless you give --add-rows"
            );
        }
    };
    let file = fingerprint(task, options);
    let source = match source(task, options) {
        Some(Source::File(path)) if path.exists() => Source::File(path),
        Some(Source::Stdin) => Source::Stdin,
        _ => return Ok(()),
    };
    if file.is_some() && file == snapshot.manifest(run.number)?.input_file {
        return Ok(());
    }
    let writes = task.writes() || task.finally_task()?.is_some_and(|it| it.writes());
    // A pipe can be read only once, so it cannot be compared too.
    if options.add_rows && file.is_none() {
        let refusal = Error::usage("in a task that writes, --add-rows needs its input in a file");
        return if writes { Err(refusal) } else { Ok(()) };
    }
    if file.is_some() && !writes {
        warn();
        return Ok(());
    }
    let what = match row_change(snapshot, run, task, &source, options)? {
        None => return Ok(()),
        Some(RowChange::Added(_) | RowChange::RemovedWhenFinished(_)) if file.is_some() => {
            warn();
            return Ok(());
        }
        Some(RowChange::Added(key)) => format!("the row {key:?} is new"),
        Some(RowChange::Edited(key)) => format!("the row {key:?} has other values"),
        Some(RowChange::Removed(key) | RowChange::RemovedWhenFinished(key)) => {
            format!("the row {key:?} is gone")
        }
        Some(RowChange::Unreadable(cause)) => cause.to_string(),
    };
    Err(Error::Usage(format!(
        "the input has changed since the run {id} began: {what}\n\
         To go on with the rows as they were: counterfoil resume --run-id {id}\n\
         To go on with the new rows, keeping the work done: give --from {id} in place of --run-id\n\
         To start afresh: leave out --run-id, or give another."
    )))
}

/// The change that matters most.
fn row_change(
    snapshot: &Snapshot,
    run: &RunHeader,
    task: &Task,
    source: &Source,
    options: &Options,
) -> Result<Option<RowChange>, Error> {
    let loader = match InputLoader::open(task, source, options) {
        Ok(loader) => loader,
        Err(cause) => return Ok(Some(RowChange::Unreadable(cause))),
    };
    let (mut kept, mut added) = (HashSet::new(), None);
    for entry in loader.into_iter().flatten() {
        let item = match entry {
            Ok(Entry::Item(item)) => item,
            Ok(_) => continue,
            Err(cause) => return Ok(Some(RowChange::Unreadable(cause))),
        };
        let Some(number) = snapshot.find_item(run.number, &item.key)? else {
            added.get_or_insert(item.key);
            continue;
        };
        if snapshot.item(run.number, number)?.cells != item.cells {
            return Ok(Some(RowChange::Edited(item.key)));
        }
        kept.insert(number);
    }
    let mut change = added.map(RowChange::Added);
    for number in (0..run.total).filter(|number| !kept.contains(number)) {
        let key = snapshot.item(run.number, number)?.key;
        if matches!(
            snapshot.state(run.number, number)?.status,
            Status::Pending | Status::NeedsHuman
        ) {
            return Ok(Some(RowChange::Removed(key)));
        }
        change.get_or_insert(RowChange::RemovedWhenFinished(key));
    }
    Ok(change)
}
