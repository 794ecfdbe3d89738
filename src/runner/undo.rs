//! `undo`: taking a run's writes back, the latest first, each proved by reading back.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::sync::Arc;

use super::{LockedRun, Runner};
use crate::engine::ItemNo;
use crate::engine::undo::{self, UndoTarget};
use crate::error::Error;
use crate::executor::{Interrupted, ItemExecutor, UndoOptions, UndoResult};
use crate::scheduler::Scheduler;
use crate::store::RunId;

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

impl Runner {
    pub(crate) async fn undo(&self, options: &UndoOptions<'_>) -> Result<UndoReport, Error> {
        let mut run = self.lock_run()?;
        let (mut writes, lasting) = self.writes_to_undo(&run, options.keys)?;
        writes.sort_by_key(|(item, made)| Reverse((made.at.is_none(), made.at, *item, made.stage)));
        let run_context = Arc::new(self.build_context(&mut run, &[], None)?);
        (self.observer)(crate::executor::Progress::Undoing { writes: writes.len() });
        let mut outcome = UndoReport {
            run_id: run.header.id.clone(),
            undone: 0,
            planned: Vec::new(),
            refused: Vec::new(),
            lasting,
            left: writes.len(),
            halted: None,
        };
        let mut stuck = HashSet::new();
        for (item, made) in writes {
            let Some(slot) = Scheduler::lone_slot(&run_context.env.halt_signal.stop).await else {
                break;
            };
            // An earlier write stays while a later one that may rest on it does.
            if !stuck.contains(&item) {
                let mut work = ItemExecutor::load(run_context.clone(), item, slot)?;
                match self.stopper.at_once.run_until_cancelled(work.undo(&made, options)).await {
                    Some(Ok(UndoResult::Undone)) => outcome.undone += 1,
                    Some(Ok(UndoResult::Planned(what))) => {
                        outcome.planned.push((work.journal.item.key.clone(), what));
                    }
                    Some(Ok(UndoResult::Refused(why))) => {
                        stuck.insert(item);
                        outcome.refused.push((work.journal.item.key.clone(), why));
                    }
                    Some(Err(Interrupted::Failed(error))) => return Err(error),
                    Some(Err(Interrupted::Postponed)) | None => break,
                }
            }
            outcome.left -= 1;
        }
        run_context.env.browsers.shut_down().await;
        Ok(UndoReport { halted: run_context.env.halt_signal.why().map(String::from), ..outcome })
    }

    fn writes_to_undo(
        &self,
        run: &LockedRun,
        keys: &[String],
    ) -> Result<(Vec<(ItemNo, UndoTarget)>, usize), Error> {
        let (header, snapshot) = (&run.header, self.store.snapshot()?);
        if !(0..run.task.stages.len()).any(|stage| undo::can_undo(&run.task, stage)) {
            return Err(Error::Usage(format!("no stage of the run {} has an `undo`", header.id)));
        }
        let rival = snapshot.runs()?.into_iter().find(|other| {
            other.task == header.task
                && other.id != header.id
                && self.store.is_running(other.id.as_str())
        });
        if let Some(rival) = rival {
            return Err(Error::Usage(format!(
                "the run {} of the same task is running; undo when it has ended",
                rival.id
            )));
        }
        for other in snapshot.runs()?.iter().filter(|other| other.task == header.task) {
            if snapshot.is_submitted(other.number)? {
                let id = &other.id;
                return Err(Error::Usage(format!(
                    "the run {id} of this task is with a cluster; first see it to its end: counterfoil resume -r {id}"
                )));
            }
        }
        let items = if keys.is_empty() {
            (0..header.total).collect()
        } else {
            self.store.find_items(header, keys)?
        };
        let mut writes = Vec::new();
        for item in items {
            writes.extend(
                snapshot
                    .state(header.number, item)?
                    .undo_targets()
                    .into_iter()
                    .map(|made| (item, made)),
            );
        }
        let all = writes.len();
        writes.retain(|(_, made)| undo::can_undo(&run.task, made.stage));
        let lasting = all - writes.len();
        Ok((writes, lasting))
    }
}
