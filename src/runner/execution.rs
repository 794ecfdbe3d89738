//! One execution of a run by one process: from the pending items to an ending.

use std::collections::HashSet;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use futures_util::future::BoxFuture;
use tracing::Instrument;

use super::deadline::{Deadline, until};
use super::items::{Pace, Sleepers};
use super::{
    LockedRun, Outcome, PendingItems, Runner, finish_follow_ups, listing, on_end, shared_undo,
};
use crate::actions::{self, ActionEnv};
use crate::error::Error;
use crate::executor::{CANARY_FAILED, Ending, Progress, RunContext};
use crate::report::{self, Report, RunState};
use crate::review;
use crate::store::Execution;
use crate::time::Timestamp;

impl Runner {
    pub(crate) fn execute(&self, run: LockedRun) -> BoxFuture<'_, Result<Outcome, Error>> {
        let span = tracing::debug_span!("run", run_id = run.header.id.as_str());
        Box::pin(self.execute_inner(run).instrument(span))
    }

    async fn execute_inner(&self, mut run: LockedRun) -> Result<Outcome, Error> {
        if self.cluster(&run.header)?.is_none() {
            self.ensure_one_ledger(&run.task)?;
        }
        let deadline = self.options.deadline.map(Deadline::after);
        let parent_has_work = self.parent_has_work(&run)?;
        if let Some(ending) =
            self.take_rows_from_parent(&mut run, parent_has_work, deadline).await?
        {
            let env = self.build_env(&run)?;
            return boxed(|| self.end(run, &env, false, Ok(Some(ending)))).await;
        }
        let mut listed = None;
        let task = run.task.clone();
        if run.header.listing
            && let Some(listing) = &task.inputs.listing
        {
            let context = self.build_context(&mut run, &[], None)?;
            let listing = boxed(|| listing::complete(&context, listing));
            let listing = self.stopper.at_once.run_until_cancelled(listing);
            let header = until(deadline, &context.env, listing).await.transpose();
            context.env.browsers.shut_down().await;
            match header.map(Option::flatten) {
                Ok(Some(header)) => {
                    run.header = header;
                    listed = Some(context.env);
                }
                other => {
                    return boxed(|| self.end(run, &context.env, false, other.map(|_| None))).await;
                }
            }
        }
        if run.header.is_inheriting() {
            run.header = review::inherit(&self.store, run.header, &task)?;
        }
        // A crash may have ended an `undo` before it came to this run.
        shared_undo::follow(&self.store, &run.header, &task)?;
        let mut pending = self.store.snapshot()?.pending(run.header.number)?;
        let report = self.store.report(Some(&run.header.id))?;
        (self.observer)(Progress::Began { report: &report });
        let is_submitted = self.store.snapshot()?.is_submitted(run.header.number)?;
        if pending.is_empty() && listed.is_none() && !is_submitted {
            self.deliver_decisions(&run.header).await?;
            let finally = self.finish_finally(&mut run, deadline).await;
            if parent_has_work || !matches!(finally, Ok(None)) {
                let env = self.build_env(&run)?;
                return boxed(|| self.end(run, &env, false, finally)).await;
            }
            // A crash, or a decision in review, may have left alerts to raise or to deliver.
            if !task.alerts.rules.is_empty() && self.dry_run.is_none() {
                let env = self.build_env(&run)?;
                boxed(|| self.alert(&run.header, &env)).await?;
            }
            let report = self.store.report(Some(&run.header.id))?;
            return Ok(Outcome { ending: Ending::Finished, report });
        }
        let limited = self.options.limit.is_some_and(|limit| limit < pending.len());
        pending.truncate(self.options.limit.unwrap_or(usize::MAX));
        let context = Arc::new(self.build_context(&mut run, &pending, listed)?);
        let work = boxed(|| self.record_and_work(&context, &pending));
        let worked = until(deadline, &context.env, work).await;
        let journal = &context.local_backend()?.journal;
        let worked = worked.map_err(|error| journal.failure().map_or(error, Error::from));
        context.env.browsers.shut_down().await;
        let worked = match worked {
            Ok(None) if !context.env.halt_signal.stop.is_cancelled() => {
                finish_follow_ups(&self.store)?;
                self.finish_finally(&mut run, deadline).await
            }
            stopped => stopped,
        };
        boxed(|| self.end(run, &context.env, limited, worked)).await
    }

    async fn end(
        &self,
        run: LockedRun,
        env: &ActionEnv,
        limited: bool,
        worked: Result<Option<Ending>, Error>,
    ) -> Result<Outcome, Error> {
        let header = run.header.clone();
        drop(run);
        let report =
            finish_follow_ups(&self.store).and_then(|()| self.store.report(Some(&header.id)));
        if let Ok(report) = &report
            && !self.stopper.at_once.is_cancelled()
            && self.dry_run.is_none()
            && !matches!(worked, Ok(Some(Ending::Detached)))
        {
            let alerts = self.alert(&header, env).await;
            let texts = alerts.as_deref().unwrap_or_default();
            on_end::notify(&on_end::resolve(&env.task, &self.options)?, env, report, texts).await;
            if worked.is_ok() {
                alerts?;
            }
        }
        let (given, report) = (worked?, report?);
        let ending = match given {
            Some(ending) if report.state != RunState::Finished && ending != Ending::Finished => {
                ending
            }
            _ => self.ending(env, &report, limited),
        };
        Ok(Outcome { ending, report })
    }

    fn ending(&self, env: &ActionEnv, report: &Report, limited: bool) -> Ending {
        match (env.halt_signal.why(), env.network.given_up()) {
            _ if report.state == RunState::Finished => Ending::Finished,
            _ if self.stopper.gently.is_cancelled() => Ending::Stopped,
            (Some(why), _) => Ending::Halted(why.to_owned()),
            _ if env.halt_signal.stop.is_cancelled() => Ending::Deadline,
            (_, down) if !down.is_empty() => Ending::HostsDown(down),
            _ if limited => Ending::Limit,
            // A person reopened an item while the run went on.
            _ => Ending::Stopped,
        }
    }

    /// Works between a record of the execution's start and one of its end, which a crash omits.
    /// A cluster may say why it stopped.
    async fn record_and_work(
        &self,
        context: &Arc<RunContext>,
        pending: &PendingItems,
    ) -> Result<Option<Ending>, Error> {
        let (run, task) = (context.header.number, &context.env.task);
        let (executions, finished, first) = {
            let snapshot = self.store.snapshot()?;
            let first = pending.first().map(|(item, _)| snapshot.state(run, *item)).transpose()?;
            (snapshot.executions(run)?, snapshot.tally(run)?.finished(), first.unwrap_or_default())
        };
        let mut unenforced = actions::unenforced(task, self.options.webdriver()?.as_ref());
        if context.repeat_once {
            unenforced.push("once: writes that earlier runs made may be made again".to_owned());
        }
        unenforced.iter().for_each(|constraint| tracing::warn!("not enforced: {constraint}"));
        let mut execution = Execution {
            began: Timestamp::now(),
            finished_before: finished,
            ended: None,
            unenforced,
            counts: Default::default(),
            trees: None,
            hosts_down: Default::default(),
            monitor_alerts: Default::default(),
        };
        self.store.record_execution(run, executions.len() as u32, &execution)?;

        let crashes = executions.iter().rev().take_while(|execution| execution.ended.is_none());
        let isolating = first.lone_starts > 0 && crashes.clone().count() > 0
            || crashes.filter(|execution| execution.finished_before == finished).count() >= 2;
        let mut down = context.env.network.down.subscribe();
        let mut work = std::pin::pin!(async {
            match self.work_through(context, pending, isolating).await? {
                None => self.work_on_reopened(context).await,
                ending => Ok(ending),
            }
        });
        let ending = loop {
            tokio::select! {
                biased;
                ending = &mut work => break ending?,
                Ok(()) = down.changed() => {
                    execution.hosts_down = down.borrow_and_update().clone();
                    self.store.record_execution(run, executions.len() as u32, &execution)?;
                }
            }
        };
        execution.hosts_down = down.borrow().clone();
        if !self.stopper.at_once.is_cancelled() {
            execution.counts = report::count_for_monitors(&self.store, &context.header, task)?;
            execution.monitor_alerts =
                report::alerting_monitors(&self.store, &context.header, task, &execution.counts)?;
        }
        execution.ended = Some(Timestamp::now());
        self.store.record_execution(run, executions.len() as u32, &execution)?;
        Ok(ending)
    }

    /// Works on the items that people approved or reopened in the meantime.
    async fn work_on_reopened(&self, context: &Arc<RunContext>) -> Result<Option<Ending>, Error> {
        let (run, mut tried) = (context.header.number, HashSet::new());
        while self.options.limit.is_none()
            && !context.env.halt_signal.stop.is_cancelled()
            && !self.stopper.at_once.is_cancelled()
        {
            let (snapshot, mut reopened) = (self.store.snapshot()?, Vec::new());
            for (item, lane) in snapshot.pending(run)? {
                let state = snapshot.state(run, item)?;
                if state.was_just_decided() && tried.insert((item, state.seq)) {
                    reopened.push((item, lane));
                }
            }
            drop(snapshot);
            if reopened.is_empty() {
                break;
            } else if let Some(ending) = self.work_through(context, &reopened, false).await? {
                return Ok(Some(ending));
            }
        }
        Ok(None)
    }

    /// First any items that may be crashing the runner, then the canaries, and then the rest.
    async fn work_through(
        &self,
        context: &Arc<RunContext>,
        mut pending: &PendingItems,
        isolating: bool,
    ) -> Result<Option<Ending>, Error> {
        if self.cluster(&context.header)?.is_some() {
            return self.run_on_cluster(context, pending).await;
        }
        let (task, halt_signal) = (&context.env.task, &context.env.halt_signal);
        let mut suspects = if isolating { pending.len().min(2 * context.concurrency) } else { 0 };
        if isolating {
            tracing::warn!(
                "the runner keeps dying here, so the next {suspects} items run one at a time"
            );
        }
        let mut sleepers = Sleepers::default();
        while !halt_signal.stop.is_cancelled()
            && let [first, rest @ ..] = pending
        {
            let canary = self.dry_run.is_none()
                && self.store.snapshot()?.tally(context.header.number)?.written
                    < task.escalation.canary.into();
            if suspects == 0 && !canary {
                break;
            }
            // A suspect that gets as far as a wait is cleared, and holds up no other.
            let pace = Pace { at_once: 1, is_alone: suspects > 0, wakes: canary };
            let failed = context.failed_writes.load(Ordering::Relaxed);
            self.work_on(context, &[*first], pace, &mut sleepers).await?;
            if canary && context.failed_writes.load(Ordering::Relaxed) > failed {
                halt_signal.halt(CANARY_FAILED.to_owned());
            }
            pending = rest;
            suspects = suspects.saturating_sub(1);
        }
        let pace = Pace { at_once: context.concurrency, is_alone: false, wakes: true };
        self.work_on(context, pending, pace, &mut sleepers).await?;
        Ok(None)
    }
}

/// Keeps a large future out of the caller's stack frame, which a run's parts repeat.
pub(super) fn boxed<F: Future>(make: impl FnOnce() -> F) -> Pin<Box<F>> {
    Box::pin(make())
}
