//! Inputs from another task: its run goes first, and each of its results gives rows.

use std::collections::BTreeSet;
use std::ops::Range;

use super::deadline::Deadline;
use super::inputs::{self, GivenRows};
use super::{LockedRun, Runner, continuation, outdated_rows};
use crate::engine::{ItemNo, Status};
use crate::error::Error;
use crate::executor::Ending;
use crate::expr::{Expr, Scope, StageSet};
use crate::report::{ItemResult, RunState};
use crate::store::{Links, ParentLink, RunHeader, Snapshot};
use crate::task::Task;
use crate::value::{Fields, Value};

impl Runner {
    pub(super) fn parent_has_work(&self, run: &LockedRun) -> Result<bool, Error> {
        let Some(link) = &run.header.links.parent else { return Ok(false) };
        Ok(run.header.listing || self.store.report(Some(&link.run))?.state != RunState::Finished)
    }

    /// Finishes the parent's run, and adds the rows that are new. It gives an ending if that run
    /// stopped early.
    pub(super) async fn take_rows_from_parent(
        &self,
        run: &mut LockedRun,
        parent_has_work: bool,
        deadline: Option<Deadline>,
    ) -> Result<Option<Ending>, Error> {
        let (Some(link), Some(task)) = (run.header.links.parent.clone(), run.task.parent()?) else {
            return Ok(None);
        };
        if parent_has_work {
            let earlier = continuation::earlier_part(&self.store, &run.header, Snapshot::parent)?;
            let task = match &earlier {
                Some(earlier) => with_rechecked_vars(&self.store.snapshot()?, task, earlier)?,
                None => task,
            };
            let (links, salt) = continuation::links_after(earlier.as_ref());
            let links = Links { part_of: Some(run.header.id.clone()), ..links };
            let runner = self.part_runner(&run.header, &link.run, deadline)?;
            match runner.run_part(link.run.clone(), task, (links, salt)).await?.ending {
                Ending::Finished => {}
                stopped => return Ok(Some(stopped)),
            }
        }
        self.add_rows_of_parent(run, link).map(|()| None)
    }

    fn add_rows_of_parent(&self, run: &mut LockedRun, link: ParentLink) -> Result<(), Error> {
        let (snapshot, task) = (self.store.snapshot()?, &*run.task);
        let Some(parent) = snapshot.parent(&run.header)? else { return Ok(()) };
        let revision = Some(snapshot.revision(&parent)?);
        if revision == link.revision {
            return Ok(());
        }
        let ParentRows { rows, is_whole } =
            ParentRows::read(&snapshot, &parent, 0..parent.total, task)?;
        if rows.rows.is_empty() && is_whole && run.header.total == 0 && !task.inputs.allow_empty {
            return Err(inputs::empty_list(&format!("the run {}", parent.id)));
        }
        let mut hosts = BTreeSet::from_iter(snapshot.manifest(parent.number)?.lanes);
        hosts.remove("");
        let outdated = outdated_rows::find(&snapshot, &run.header, &rows.hashes(task)?)?;
        drop(snapshot);
        outdated_rows::mark(&self.store, &run.header, task, &outdated, false)?;
        let link = ParentLink { revision, outdated, hosts: hosts.into_iter().collect(), ..link };
        let links = Links { parent: Some(link), ..run.header.links.clone() };
        let header = RunHeader { listing: false, links, ..run.header.clone() };
        run.header = inputs::add_given_rows(&self.store, task, header, rows)?;
        Ok(())
    }
}

/// The rows that a parent's results give now.
pub(super) struct ParentRows {
    pub rows: GivenRows,
    /// Whether none of its items is pending or needs a person.
    is_whole: bool,
}

impl ParentRows {
    /// From these `items` of the parent. `task` is the child's.
    pub fn read(
        snapshot: &Snapshot,
        parent: &RunHeader,
        items: Range<ItemNo>,
        task: &Task,
    ) -> Result<Self, Error> {
        let origin = format!("the rows from {}", parent.id);
        let (mut rows, mut is_whole) = (GivenRows { origin, ..GivenRows::default() }, true);
        for number in items {
            let result = ItemResult::read(snapshot, parent, number)?;
            is_whole &= !matches!(result.status, Status::Pending | Status::NeedsHuman);
            if let Some(spec) = task.inputs.parent.as_ref().filter(|_| result.status.has_output()) {
                add_rows_of(task, &spec.rows, result, &mut rows)?;
            }
        }
        Ok(Self { rows, is_whole })
    }
}

/// The parent's task, with the variables that a recheck has changed in its `earlier` run. Its other
/// variables come from its child, which may have been edited since.
fn with_rechecked_vars(
    snapshot: &Snapshot,
    task: Task,
    earlier: &RunHeader,
) -> Result<Task, Error> {
    let Some(child) = snapshot.owner(earlier)? else { return Ok(task) };
    let Some(given) = snapshot.manifest(child.number)?.definition.parent else { return Ok(task) };
    let mut rechecked = snapshot.manifest(earlier.number)?.definition;
    rechecked.vars.retain(|name, value| given.vars.get(name) != Some(value));
    task.with_vars_of(&rechecked)
}

fn add_rows_of(
    task: &Task,
    expr: &Expr,
    result: ItemResult,
    rows: &mut GivenRows,
) -> Result<(), Error> {
    let (key, origin) = (result.key, &rows.origin);
    let refusal = |why: String| {
        Error::Usage(format!(
            "{origin}: `rows` fails for the item {key:?}: {why}. Correct or reject that item, or mend the task and use `run --from`."
        ))
    };
    let (item, stages) = (Some(result.input.into()), vec![result.output.into()]);
    let given = match expr.compute(&Scope { item, stages, ..task.scope() }, &mut StageSet::new()) {
        Ok(Value::List(values)) => values.to_vec(),
        Ok(one) => vec![one],
        Err(cause) => return Err(refusal(cause.0)),
    };
    for (place, value) in (1..).zip(given) {
        rows.rows.push(match value {
            Value::Map(cells) => Fields::clone(&cells),
            Value::Null | Value::List(_) => {
                return Err(refusal(format!("a row is {}", value.kind())));
            }
            single => Fields::from([(only_column(task).into(), single)]),
        });
        rows.keys.push(format!("{key}#{place}"));
    }
    Ok(())
}

/// The column of a row that is a single value.
fn only_column(task: &Task) -> &str {
    let only_read = task.reads.columns.first().filter(|_| task.reads.columns.len() == 1);
    task.inputs.key.as_ref().or(only_read).map_or("value", String::as_str)
}
