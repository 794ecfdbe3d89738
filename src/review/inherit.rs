//! `run --from`: gives each item of a new run what it may take from the runs before it.

use super::run_view::RunView;
use crate::actions;
use crate::engine::{
    Actor, Escalation, Event, EvidenceTimes, Inheritance, ItemNo, ItemState, KeptOutcome,
    KeptStage, Reason, Record, ReviewDecision, Status,
};
use crate::error::{Error, StoreError};
use crate::executor::ScopeLoader;
use crate::expr::{ContextVar, Scope, StageId, StageSet};
use crate::store::{Batch, Item, RunHeader, Store};
use crate::task::{HostAccess, Task};
use crate::time::Timestamp;

const ITEMS_PER_COMMIT: u32 = 2000;

/// An earlier run, and how its task's stages stand to the new one's.
struct Source<'a> {
    view: RunView,
    /// That of the earlier task.
    access: HostAccess,
    task: &'a Task,
    /// For each of its stages: the new task's stage that can take its result, and if that was mended.
    counterparts: Vec<Option<(StageId, bool)>>,
}

/// Records the inheritance of every item that has none yet, and gives the run's header after that.
pub fn inherit(store: &Store, mut run: RunHeader, task: &Task) -> Result<RunHeader, Error> {
    let (mut sources, mut locks) = (Vec::new(), Vec::new());
    for (id, _) in run.links.continues.iter().rev() {
        if store.snapshot()?.run(id.as_str())?.is_some() {
            locks.push(store.lock_run(id.as_str())?);
            sources.push(Source::new(RunView::open(store, Some(id))?, task));
        }
    }
    while let Some(first) = run.links.inherited.filter(|done| *done < run.total) {
        let (snapshot, mut batch) = (store.snapshot()?, Batch::default());
        let end = run.total.min(first.saturating_add(ITEMS_PER_COMMIT));
        for number in first..end {
            let (item, mut state) =
                (snapshot.item(run.number, number)?, snapshot.state(run.number, number)?);
            let Some(event) = find(&sources, &item)?.filter(|_| state.seq == 0) else {
                continue;
            };
            state.apply(task, &event)?;
            let records = &[Record { at: Timestamp::now(), by: Actor::Runner, event, why: None }];
            batch.add_records(number, &item, records, &state)?;
        }
        drop(snapshot);
        if batch.commit(store, &run, None)?.is_some() {
            return Err(StoreError::Conflict.into());
        }
        run.links.inherited = Some(end);
        store.record_header(&run)?;
    }
    Ok(run)
}

/// The item's first event, from the latest of the runs that has worked on it.
fn find(sources: &[Source], item: &Item) -> Result<Option<Event>, Error> {
    for source in sources {
        let RunView { snapshot, run, .. } = &source.view;
        let Some(number) = snapshot.find_item(run.number, &item.key)? else { continue };
        let state = source.view.state(number)?;
        if state.seq == 0 || state.is_being_carried() {
            continue;
        }
        let may_have_written =
            state.flags.wrote || state.flags.vouched || !state.reused_from.is_empty();
        if !may_have_written
            && source.view.task.writes()
            && state.reviewed.sealed
            && snapshot.is_given_up(run.number, number)?
        {
            return Ok(Some(lost_writes(run)));
        }
        let is_of_use =
            state.status == Status::Verified || may_have_written || state.inherited.is_some();
        return match is_of_use.then(|| source.inheritance(number, &state, item)).transpose() {
            // Its reads can be made again.
            Err(Error::Store(StoreError::Damaged(_))) if !may_have_written => Ok(None),
            Err(Error::Store(StoreError::Damaged(_)))
                if snapshot.has_lost_evidence(run.number, number)? =>
            {
                Ok(Some(lost_writes(run)))
            }
            found => {
                let found = found?.filter(|it| {
                    it.verified_in.is_some() || !it.stages.is_empty() || !it.amended.is_empty()
                });
                Ok(found.map(|inheritance| Event::Inherited(Box::new(inheritance))))
            }
        };
    }
    Ok(None)
}

fn lost_writes(earlier: &RunHeader) -> Event {
    let detail = format!(
        "What it wrote in the run {} was lost to damage in the store. See what was done, and reject it or work it in a new run.",
        earlier.id
    );
    let escalation = Escalation::new(Reason::Damaged, None, "lost writes", detail);
    ReviewDecision::Damaged { escalation, may_retry: false }.into()
}

impl<'a> Source<'a> {
    fn new(view: RunView, task: &'a Task) -> Self {
        let mut counterparts = vec![None; view.task.stages.len()];
        for id in (0..task.stages.len()).filter(|id| task.stages[*id].effect.is_some()) {
            if let Some(old) = task.counterpart(id, &view.task) {
                counterparts[old] = Some((id, task.is_mended(id, &view.task)));
            }
        }
        Self { access: HostAccess::of(&view.task), view, task, counterparts }
    }

    fn inheritance(
        &self,
        number: ItemNo,
        now: &ItemState,
        item: &Item,
    ) -> Result<Inheritance, Error> {
        let Self { view, task, .. } = self;
        let is_verified = now.status == Status::Verified;
        let state = match is_verified && now.stages.is_empty() {
            true => view.history(number)?.last.into_parts().0,
            false => now.clone(),
        };
        let row = view.item(number)?;
        let loader = ScopeLoader { saved: &view.snapshot, unsaved: &[] };
        let scope = loader.scope(&view.task, &view.run, &row, &state)?;
        let mut kept = self.results(number, &state, &scope)?;
        // What that run had inherited and not reached yet is passed on.
        let unreached = state.inherited.iter().flat_map(|it| &it.stages);
        let unreached = unreached.filter(|it| it.stage >= state.stages.len());
        kept.extend(unreached.filter(|it| state.kept(&view.task, it.stage).is_some()).cloned());
        // An undone write, and all that followed it, is no longer in place.
        let undone = state.undoing.done.iter().min();
        kept.retain(|it| undone.is_none_or(|first| it.stage < *first));

        let mut written = state.stages.iter().enumerate().filter(|(_, it)| it.claim_and_write().1);
        let has_every_write = written.all(|(id, _)| self.counterparts[id].is_some());
        let mut stages: Vec<KeptStage> = (kept.into_iter())
            .filter_map(|kept| {
                let (stage, is_mended) = self.counterparts[kept.stage]?;
                Some(KeptStage { stage, is_mended, ..kept })
            })
            .collect();
        // A reading from before a write must not come to stand after it.
        let is_in_order = stages.is_sorted_by_key(|kept| kept.stage);
        stages.retain(|kept| is_in_order || task.stages[kept.stage].writes());
        stages.sort_by_key(|kept| kept.stage);

        let verified_in = now.carried_from.clone().unwrap_or_else(|| view.run.id.to_string());
        let waivers = state.waivers.iter().filter(|it| it.lesson.is_none()).cloned().collect();
        let is_same_row = self.is_same_row(&row, item);
        let amended = if is_same_row { self.amended(&state) } else { StageSet::new() };
        let mut inheritance =
            Inheritance { verified_in: Some(verified_in), stages, waivers, amended };
        if !(is_verified && is_in_order && has_every_write && is_same_row) {
            inheritance.keep_only_writes(task);
        }
        Ok(inheritance)
    }

    /// The new task's stages whose records hold a person's values, from that run or one before it.
    fn amended(&self, state: &ItemState) -> StageSet {
        let is_done = |stage: &StageId| *stage < state.stages.len();
        let own = state.amendments.iter().map(|it| it.stage).filter(is_done);
        let earlier = state.inherited.iter().flat_map(|it| &it.amended).copied();
        let standing = own.chain(earlier.filter(|stage| !is_done(stage)));
        let standing = standing.filter(|stage| !state.undoing.done.contains(stage));
        standing.filter_map(|stage| Some(self.counterparts[stage]?.0)).collect()
    }

    /// The results of its external actions, under the earlier task's stages.
    fn results(
        &self,
        number: ItemNo,
        state: &ItemState,
        scope: &Scope,
    ) -> Result<Vec<KeptStage>, Error> {
        let RunView { task, run, .. } = &self.view;
        let times = EvidenceTimes::of(&self.view.journal(number)?);
        let mut kept = Vec::new();
        for (id, (stage, result)) in task.stages.iter().zip(&state.stages).enumerate() {
            let was_skipped = result.gathered.is_none() && stage.is_ruled_out(scope);
            if stage.effect.is_none() || was_skipped {
                continue;
            }
            let before = scope.stages[id].get("before").cloned().unwrap_or_default();
            kept.push(KeptStage {
                stage: id,
                run: state.carried_from.clone().unwrap_or_else(|| run.id.to_string()),
                at: times.of_stage(id).unwrap_or(run.started),
                request: actions::request_hash(stage, &scope.with(ContextVar::Before, before)),
                is_mended: false,
                terms: Some(self.access.terms_of(stage, &scope.stages[id], scope)),
                outcome: KeptOutcome::of(result, state.flags.vouched),
            });
        }
        Ok(kept)
    }

    /// In the columns that either task reads.
    fn is_same_row(&self, old: &Item, new: &Item) -> bool {
        let tasks = [&self.view.task, self.task];
        if tasks.iter().any(|task| task.reads.whole_item) {
            return old.cells == new.cells;
        }
        let mut read = tasks
            .iter()
            .flat_map(|task| task.reads.columns.iter().chain(&task.reads.tested_columns));
        read.all(|name| old.cells.0.get(name) == new.cells.0.get(name))
    }
}
