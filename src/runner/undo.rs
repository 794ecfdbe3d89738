//! `undo`: taking a run's writes back, the latest first, each proved by reading back.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::sync::Arc;

use super::shared_undo::{self, SharedUndos, TakenBack, UndoProgress};
use super::{LockedRun, Runner};
use crate::engine::ItemNo;
use crate::engine::undo::{self, UndoTarget};
use crate::error::Error;
use crate::executor::{Interrupted, ItemExecutor, Progress, ScopeLoader, UndoOptions, UndoResult};
use crate::scheduler::Scheduler;
use crate::secrets::Secrets;
use crate::store::{FollowUp, RunChange, RunHeader, RunId};

/// What `undo` did, or in a dry run would do.
pub struct UndoReport {
    pub run_id: RunId,
    pub undone: usize,
    /// In a dry run, each item with what would be done for one of its writes.
    pub planned: Vec<(String, String)>,
    /// Each item whose write could not be taken back, with why.
    pub refused: Vec<(String, String)>,
    /// Writes by stages that have no `undo`.
    pub lasting: usize,
    /// Writes not reached, because of a stop.
    pub left: usize,
    pub halted: Option<String>,
}

const LOST: &str = "what it wrote was lost to damage in the store. Check its record yourself.";

/// The writes of the items that are to be undone.
#[derive(Default)]
struct RunWrites {
    writes: Vec<(ItemNo, UndoTarget)>,
    /// How many more were made by stages that have no `undo`.
    lasting: usize,
    /// The keys of the items whose journal or evidence a repair could not save.
    lost: Vec<String>,
}

impl Runner {
    pub(crate) async fn undo(&self, options: &UndoOptions<'_>) -> Result<UndoReport, Error> {
        let mut run = self.lock_run(&self.store.find_run(self.options.run_id.as_ref())?.id)?;
        let RunWrites { mut writes, lasting, lost } = self.writes_to_undo(&run, options.keys)?;
        writes.sort_by_key(|(item, target)| {
            Reverse((target.at.is_none(), target.at, *item, target.stage))
        });
        // It runs here even if the writes were made on a cluster.
        if run.secrets.is_none() {
            run.secrets = Some(Secrets::load(&run.task)?);
        }
        let context = Arc::new(self.build_context(&mut run, &[], None)?);
        (self.observer)(Progress::Undoing { writes: writes.len() });
        let mut report = UndoReport {
            run_id: run.header.id.clone(),
            undone: 0,
            planned: Vec::new(),
            refused: lost.into_iter().map(|key| (key, LOST.to_owned())).collect(),
            lasting,
            left: writes.len(),
            halted: None,
        };
        let shared = SharedUndos::of(&self.store.snapshot()?, &run.header)?;
        let follow_up = FollowUp::new(&run.header, RunChange::Undo);
        if !options.dry_run {
            self.store.add_follow_up(&follow_up)?;
        }
        let mut stuck = HashSet::new();
        for (item, target) in writes {
            let Some(slot) = Scheduler::lone_slot(&context.env.halt_signal.stop).await else {
                break;
            };
            // An earlier write stays while a later one that may rest on it does.
            if !stuck.contains(&item) {
                let mut executor = ItemExecutor::load(context.clone(), item, slot)?;
                let key = executor.journal.item.key.clone();
                let result = executor.journal.state.stages.get(target.stage);
                let taken_back = shared.find(item, result.and_then(|it| it.change.as_ref()));
                let ended = match taken_back.and_then(|it| left_to(it, options)) {
                    Some(result) => Some(Ok(result)),
                    None => {
                        let undo = executor.undo(&target, options);
                        self.stopper.at_once.run_until_cancelled(undo).await
                    }
                };
                match ended {
                    Some(Ok(UndoResult::Undone)) => report.undone += 1,
                    Some(Ok(UndoResult::Planned(what))) => report.planned.push((key, what)),
                    Some(Ok(UndoResult::Refused(why))) => {
                        stuck.insert(item);
                        report.refused.push((key, why));
                    }
                    Some(Err(Interrupted::Failed(error))) => return Err(error),
                    Some(Err(Interrupted::Postponed)) | None => break,
                }
            }
            report.left -= 1;
        }
        context.env.browsers.shut_down().await;
        if !options.dry_run {
            shared_undo::share(&self.store, &run.header)?;
            self.store.replace_follow_up(&follow_up, &[])?;
        }
        Ok(UndoReport { halted: context.env.halt_signal.why().map(String::from), ..report })
    }

    fn writes_to_undo(&self, run: &LockedRun, keys: &[String]) -> Result<RunWrites, Error> {
        let (header, snapshot) = (&run.header, self.store.snapshot()?);
        if !(0..run.task.stages.len()).any(|stage| undo::can_undo(&run.task, stage)) {
            return Err(Error::Usage(format!("no stage of the run {} has an `undo`", header.id)));
        }
        let mut runs = snapshot.runs()?;
        runs.retain(|run| run.task == header.task);
        for RunHeader { id, .. } in &runs {
            if *id != header.id && self.store.is_running(id.as_str()) {
                let why =
                    format!("the run {id} of the same task is running; undo when it has ended");
                return Err(Error::Usage(why));
            }
        }
        for RunHeader { id, number, .. } in &runs {
            if snapshot.is_submitted(*number)? {
                return Err(Error::Usage(format!(
                    "the run {id} of this task is with a cluster; first stop it, or see it to its end: counterfoil stop -r {id}"
                )));
            }
        }
        let items = if keys.is_empty() {
            (0..header.total).collect()
        } else {
            self.store.find_items(header, keys)?
        };
        let mut found = RunWrites::default();
        let loader = ScopeLoader { saved: &snapshot, unsaved: &[] };
        for item in items {
            let state = snapshot.state(header.number, item)?;
            let (targets, lasting): (Vec<_>, Vec<_>) = (state.undo_targets().into_iter())
                .partition(|target| undo::can_undo(&run.task, target.stage));
            found.lasting += lasting.len();
            let row = || snapshot.item(header.number, item);
            let is_lost = if !targets.is_empty() {
                snapshot.has_lost_evidence(header.number, item)?
                    && loader.scope(&run.task, header, &row()?, &state).is_err()
            } else {
                lasting.is_empty()
                    && state.undoing.done.is_empty()
                    && state.reviewed.sealed
                    && snapshot.is_given_up(header.number, item)?
            };
            if is_lost {
                found.lost.push(row()?.key);
            } else {
                found.writes.extend(targets.into_iter().map(|target| (item, target)));
            }
        }
        Ok(found)
    }
}

/// What comes of a write that another run's `undo` has reached first, unless that one failed.
fn left_to(
    TakenBack { by, progress, .. }: &TakenBack,
    options: &UndoOptions,
) -> Option<UndoResult> {
    Some(match progress {
        UndoProgress::Failed => return None,
        UndoProgress::UnderWay => {
            UndoResult::Refused(format!("its undo was begun in the run {by}. Finish it there."))
        }
        UndoProgress::Finished if options.dry_run => {
            UndoResult::Planned(format!("nothing to send: it was taken back in the run {by}"))
        }
        UndoProgress::Finished => UndoResult::Undone,
    })
}
