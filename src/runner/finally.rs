//! `[[finally]]`: whether it may run over the items as they are now, and running it.

use std::sync::Arc;

use super::deadline::Deadline;
use super::{LockedRun, Runner, continuation};
use crate::actions::MadeFile;
use crate::engine::TaggedValue;
use crate::error::Error;
use crate::executor::{Ending, ScopeLoader, first_changed};
use crate::expr::Scope;
use crate::hash::Hash;
use crate::report::{self, ItemResult};
use crate::store::{FinallyPlan, Links, RunHeader, RunId, Snapshot, StoreResult};
use crate::task::{FINALLY, Task, Unfinished};
use crate::value::{Fields, Value};

const REWRITTEN_IN: &str = "rewritten_in";

/// A run's items by status. The last three include its parents'.
#[derive(Default)]
struct Counts {
    total: u64,
    verified: u64,
    accepted: u64,
    rejected: u64,
    needs_human: u64,
    pending: u64,
}

impl Runner {
    /// Runs it if it is due, and then gives its ending.
    pub(super) async fn finish_finally(
        &self,
        run: &mut LockedRun,
        deadline: Option<Deadline>,
    ) -> Result<Option<Ending>, Error> {
        let (Some(mut link), Some(mut task)) =
            (run.header.links.finally.clone(), run.task.finally_task()?)
        else {
            return Ok(None);
        };
        let snapshot = self.store.snapshot()?;
        // The parent's results changed while this run worked. A resume takes its rows again.
        if report::has_rows_to_take(&snapshot, &run.header)? {
            return Ok(None);
        }
        let (revision, latest) = (snapshot.revision(&run.header)?, snapshot.finally(&run.header)?);
        let is_current = latest.as_ref().map(|latest| &latest.id) == link.runs.last();
        let is_finished = match latest.as_ref().filter(|_| is_current) {
            Some(latest) => snapshot.is_finished(latest)?,
            None => false,
        };
        if is_finished && link.plan == Some((revision, FinallyPlan::Run)) {
            return Ok(None);
        }
        let (plan, mut row) = plan(&snapshot, &run.header, &run.task, &task).await?;
        let earlier = match latest {
            Some(latest) => Some(latest),
            None => continuation::earlier_part(&self.store, &run.header, Snapshot::finally)?,
        };
        let earlier_row = earlier.as_ref().map(|it| snapshot.item(it.number, 0)).transpose()?;
        let earlier_row = earlier_row.map(|item| item.cells);
        // Items that wrote again are other items, even if their outputs are the same.
        let wrote_again = !run.header.links.continues.is_empty()
            && snapshot.tally(run.header.number)?.written > 0;
        let rewritten_in = match wrote_again {
            true => Some(run.header.id.as_str().into()),
            false => earlier_row.as_ref().and_then(|row| row.0.get(REWRITTEN_IN)).cloned(),
        };
        row.extend(rewritten_in.map(|run| (REWRITTEN_IN.into(), run)));
        let identity = identify(&row);
        let mut is_same = false;
        if let Some(TaggedValue(Value::Map(earlier_row))) = earlier_row
            && identify(&earlier_row) == identity
        {
            // In their earlier order, the same items make the same request.
            (row, is_same) = (Fields::clone(&earlier_row), true);
        }
        drop(snapshot);
        let runs = plan == FinallyPlan::Run;
        if runs && is_current && (link.runs.is_empty() || !is_same) {
            link.runs.push(name(&run.header.id, link.runs.len() + 1));
        }
        let id = link.runs.last().filter(|_| runs).cloned();
        let is_done = is_finished && is_same;
        link.plan = Some((revision, plan));
        run.header.links.finally = Some(link);
        self.store.record_header(&run.header)?;
        let Some(id) = id.filter(|_| !is_done) else { return Ok(None) };

        let (links, salt) = continuation::links_after(earlier.as_ref());
        let (part_of, origin) = (Some(run.header.id.clone()), Some(run.header.origin()));
        // Over other items it is other work, with new idempotency keys.
        let salt = match earlier {
            Some(_) if is_same => salt,
            Some(_) => fastrand::u64(..),
            // Two runs that go on from one run, and come to the same items, share their keys.
            None => identity
                .0
                .iter()
                .fold(run.header.salt, |salt, byte| salt.rotate_left(8) ^ u64::from(*byte)),
        };
        task.inputs.items = Some(vec![row]);
        let runner = self.part_runner(&run.header, &id, deadline)?;
        // Nothing is carried over, because an old check says nothing of the total now.
        let links = Links { part_of, origin, inherited: None, ..links };
        Ok(Some(runner.run_part(id, task, (links, salt)).await?.ending))
    }
}

/// The same for the same items in any order. A parent's rows that joined late come last in one run only.
fn identify(row: &Fields) -> Hash {
    let mut row = row.clone();
    if let Some(Value::List(items)) = row.get_mut("items") {
        let mut sorted = items.to_vec();
        sorted.sort_by_cached_key(|item| item.get("key").map(Value::to_string));
        *items = sorted.into();
    }
    Hash::of(&serde_json::to_vec(&TaggedValue(row.into())).unwrap_or_default())
}

fn name(run: &RunId, number: usize) -> RunId {
    run.part(&if number == 1 { FINALLY.to_owned() } else { format!("{FINALLY}-{number}") })
}

/// What to do, and if that is to run, the row of its one item.
async fn plan(
    snapshot: &Snapshot,
    run: &RunHeader,
    task: &Task,
    finally: &Task,
) -> Result<(FinallyPlan, Fields), Error> {
    let wait = |why| Ok((FinallyPlan::Wait { why }, Fields::new()));
    let counts = Counts::of(snapshot, run)?;
    let mut row = Fields::from([("key".into(), FINALLY.into()), ("counts".into(), counts.value())]);
    let scope = |row: &Fields| Scope { item: Some(row.clone().into()), ..finally.scope() };
    for (kind, count, words) in [
        (Unfinished::NeedsHuman, counts.needs_human, "need a person"),
        (Unfinished::Pending, counts.pending, "are pending"),
    ] {
        if count > 0 && !finally.goes_on_without(kind, &scope(&row)) {
            return wait(format!("It waits for the items that {words}: {count}."));
        }
    }
    if has_outdated_items(snapshot, run)? {
        return wait(format!(
            "Some items have a row that their inputs no longer give. Reject them, or go on with `run TASK --from {}`.",
            snapshot.whole(run.clone())?.id
        ));
    }
    let (items, files) = items(snapshot, run, task)?;
    if let Some((key, file)) = first_changed(files).await? {
        return wait(format!(
            "{}, which the item {key} made, has changed or is gone. Put it back, or make it again with `run TASK --from {}`.",
            file.path,
            snapshot.whole(run.clone())?.id
        ));
    }
    row.insert("items".into(), Value::List(items.into()));
    let scope = scope(&row);
    let is_skipped =
        finally.stages.iter().filter(|it| it.effect.is_some()).all(|it| it.is_ruled_out(&scope))
            && finally.stages.iter().any(|it| it.is_ruled_out(&scope));
    Ok((if is_skipped { FinallyPlan::Skip } else { FinallyPlan::Run }, row))
}

fn has_outdated_items(snapshot: &Snapshot, run: &RunHeader) -> StoreResult<bool> {
    let of_parent =
        snapshot.parent(run)?.map(|it| has_outdated_items(snapshot, &it)).transpose()?;
    Ok(!report::outdated_items(snapshot, run)?.is_empty() || of_parent == Some(true))
}

/// The files that items made, each with its item's key.
type Files = Vec<(String, MadeFile)>;

/// The verified and accepted items, each with its outputs and then its row's other cells.
fn items(snapshot: &Snapshot, run: &RunHeader, task: &Task) -> StoreResult<(Vec<Value>, Files)> {
    let (mut items, mut all_files) = (Vec::new(), Vec::new());
    let loader = ScopeLoader { saved: snapshot, unsaved: &[] };
    let [key_name, status_name] = ["key", "status"].map(Arc::<str>::from);
    for number in 0..run.total {
        let ItemResult { key, status, output, input, .. } =
            ItemResult::read(snapshot, run, number)?;
        if !status.has_output() {
            continue;
        }
        let about = [
            (key_name.clone(), key.as_str().into()),
            (status_name.clone(), status.to_string().into()),
        ];
        let mut fields = Fields::from(about);
        for (name, value) in output.into_iter().chain(input) {
            fields.entry(name).or_insert(value);
        }
        if task.makes_files() {
            let files = loader.made_files(&snapshot.state(run.number, number)?)?;
            let values = files.iter().map(|(_, file)| file.value());
            fields.entry("files".into()).or_insert_with(|| Value::List(values.collect()));
            all_files.extend(files.into_iter().map(|(_, file)| (key.clone(), file)));
        }
        items.push(fields.into());
    }
    Ok((items, all_files))
}

impl Counts {
    fn of(snapshot: &Snapshot, run: &RunHeader) -> StoreResult<Self> {
        let parent = snapshot.parent(run)?.map(|it| Self::of(snapshot, &it)).transpose()?;
        let (parent, tally) = (parent.unwrap_or_default(), snapshot.tally(run.number)?);
        Ok(Self {
            total: run.total.into(),
            verified: tally.verified,
            accepted: tally.accepted,
            rejected: tally.rejected + parent.rejected,
            needs_human: tally.needs_human + parent.needs_human,
            pending: u64::from(run.total) - tally.finished() + parent.pending,
        })
    }

    fn value(&self) -> Value {
        let Self { total, verified, accepted, rejected, needs_human, pending } = *self;
        let counts = [
            ("total", total),
            ("verified", verified),
            ("accepted", accepted),
            ("rejected", rejected),
            ("needs_human", needs_human),
            ("pending", pending),
        ];
        Value::map(counts.map(|(name, count)| (name, Value::Int(count.cast_signed()))))
    }
}
