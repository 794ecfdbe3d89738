//! One process's time with a run: from the pending items to an ending.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use tokio::task::JoinSet;
use tokio::time::Instant;
use tracing::Instrument;

use super::{LockedRun, Outcome, Runner, listing, on_end};
use crate::actions::{self, ActionEnv};
use crate::engine::{ItemNo, Lane};
use crate::error::{Error, StoreError};
use crate::executor::{CANARY_FAILED, Ending, Isolation, Progress, RunContext};
use crate::report::{self, Report, RunState};
use crate::scheduler::Scheduler;
use crate::store::Execution;
use crate::time::Timestamp;

pub(super) type PendingItems = [(ItemNo, Lane)];

impl Runner {
    pub(crate) async fn execute(&self, run: LockedRun) -> Result<Outcome, Error> {
        let span = tracing::debug_span!("run", run_id = run.header.id.as_str());
        self.execute_inner(run).instrument(span).await
    }

    async fn execute_inner(&self, mut run: LockedRun) -> Result<Outcome, Error> {
        if self.cluster(&run.header)?.is_none() {
            self.ensure_one_ledger(&run.task)?;
        }
        let (deadline, mut listed) =
            (self.options.deadline.map(|time| Instant::now() + time), None);
        let task = run.task.clone();
        if let Some(listing) = task.inputs.listing.as_ref().filter(|_| run.header.listing) {
            let run_context = self.build_context(&mut run, &[], None)?;
            let listing =
                self.stopper.at_once.run_until_cancelled(listing::complete(&run_context, listing));
            let header = until(deadline, &run_context.env, listing).await.transpose();
            run_context.env.browsers.shut_down().await;
            match header.map(Option::flatten) {
                Ok(Some(header)) => (run.header, listed) = (header, Some(run_context.env)),
                other => return self.end(run, &run_context.env, false, other.map(|_| None)).await,
            }
        }
        let mut pending = self.store.snapshot()?.pending(run.header.number)?;
        let report = self.store.report(Some(&run.header.id))?;
        (self.observer)(Progress::Began { report: &report });
        let is_shipped = self.store.snapshot()?.is_submitted(run.header.number)?;
        if pending.is_empty() && listed.is_none() && !is_shipped {
            return Ok(Outcome { ending: Ending::Finished, report });
        }
        let limited = self.options.limit.is_some_and(|limit| limit < pending.len());
        pending.truncate(self.options.limit.unwrap_or(usize::MAX));
        let run_context = Arc::new(self.build_context(&mut run, &pending, listed)?);
        let worked =
            until(deadline, &run_context.env, self.work_on_record(&run_context, &pending)).await;
        let journal = &run_context.local_backend()?.journal;
        let worked = worked.map_err(|error| journal.failure().map_or(error, Error::from));
        run_context.env.browsers.shut_down().await;
        self.end(run, &run_context.env, limited, worked).await
    }

    async fn end(
        &self,
        run: LockedRun,
        env: &ActionEnv,
        limited: bool,
        worked: Result<Option<Ending>, Error>,
    ) -> Result<Outcome, Error> {
        let id = run.header.id.clone();
        drop(run);
        let report = self.store.report(Some(&id));
        if let Ok(report) = &report
            && !self.stopper.at_once.is_cancelled()
            && self.dry_run.is_none()
            && !matches!(worked, Ok(Some(Ending::Detached)))
        {
            on_end::notify(&on_end::resolve(&env.task, &self.options)?, env, report).await;
        }
        let (told, report) = (worked?, report?);
        let told = told.filter(|_| report.state != RunState::Finished);
        Ok(Outcome { ending: told.unwrap_or_else(|| self.ending(env, &report, limited)), report })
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

    /// Works between a record that it began and one that it ended, which a crash leaves out.
    /// A cluster may say why it stopped.
    async fn work_on_record(
        &self,
        run_context: &Arc<RunContext>,
        pending: &PendingItems,
    ) -> Result<Option<Ending>, Error> {
        let run = run_context.header.number;
        let (executions, finished, first) = {
            let snapshot = self.store.snapshot()?;
            let first = pending.first().map(|(item, _)| snapshot.state(run, *item)).transpose()?;
            (snapshot.executions(run)?, snapshot.tally(run)?.finished(), first.unwrap_or_default())
        };
        let mut unenforced =
            actions::unenforced(&run_context.env.task, self.options.webdriver()?.as_ref());
        unenforced.extend(
            run_context
                .repeat_once
                .then(|| "once: writes that earlier runs made may be made again".to_owned()),
        );
        unenforced.iter().for_each(|lapse| tracing::warn!("not enforced: {lapse}"));
        let mut execution = Execution {
            began: Timestamp::now(),
            finished_before: finished,
            ended: None,
            unenforced,
            counts: Default::default(),
            trees: None,
        };
        self.store.record_execution(run, executions.len() as u32, &execution)?;

        let crashes = executions.iter().rev().take_while(|execution| execution.ended.is_none());
        let hunting = first.lone_starts > 0 && crashes.clone().count() > 0
            || crashes.filter(|execution| execution.finished_before == finished).count() >= 2;
        let mut ending = self.work_through(run_context, pending, hunting).await?;
        if ending.is_none() {
            ending = self.work_on_reopened(run_context).await?;
        }
        if !self.stopper.at_once.is_cancelled() {
            execution.counts = report::count_for_monitors(
                &self.store,
                &run_context.header,
                &run_context.env.task,
            )?;
        }
        execution.ended = Some(Timestamp::now());
        self.store.record_execution(run, executions.len() as u32, &execution)?;
        Ok(ending)
    }

    /// Takes up the items that people approved or reopened in the meantime.
    async fn work_on_reopened(
        &self,
        run_context: &Arc<RunContext>,
    ) -> Result<Option<Ending>, Error> {
        let (run, mut tried) = (run_context.header.number, HashSet::new());
        while self.options.limit.is_none()
            && !run_context.env.halt_signal.stop.is_cancelled()
            && !self.stopper.at_once.is_cancelled()
        {
            let (snapshot, mut reopened) = (self.store.snapshot()?, Vec::new());
            for (item, lane) in snapshot.pending(run)? {
                let state = snapshot.state(run, item)?;
                reopened.extend(
                    (state.was_just_ruled() && tried.insert((item, state.seq)))
                        .then_some((item, lane)),
                );
            }
            drop(snapshot);
            if reopened.is_empty() {
                break;
            } else if let Some(ending) = self.work_through(run_context, &reopened, false).await? {
                return Ok(Some(ending));
            }
        }
        Ok(None)
    }

    /// First any items that may be crashing the runner, then the canaries, and then the rest.
    async fn work_through(
        &self,
        run_context: &Arc<RunContext>,
        mut pending: &PendingItems,
        hunting: bool,
    ) -> Result<Option<Ending>, Error> {
        if self.cluster(&run_context.header)?.is_some() {
            return self.run_on_cluster(run_context, pending).await;
        }
        let (task, halt_signal) = (&run_context.env.task, &run_context.env.halt_signal);
        let mut suspects = if hunting { pending.len().min(2 * run_context.concurrency) } else { 0 };
        if hunting {
            tracing::warn!(
                "the runner keeps dying here, so the next {suspects} items run one at a time"
            );
        }
        while let Some((first, rest)) =
            pending.split_first().filter(|_| !halt_signal.stop.is_cancelled())
        {
            let canary = self.dry_run.is_none()
                && self.store.snapshot()?.tally(run_context.header.number)?.written
                    < task.escalation.canary.into();
            if suspects == 0 && !canary {
                break;
            }
            let (isolation, failed) = (
                if suspects > 0 { Isolation::Alone } else { Isolation::Together },
                run_context.failed_writes.load(Ordering::Relaxed),
            );
            self.work_on(run_context, &[*first], 1, isolation).await?;
            if canary && run_context.failed_writes.load(Ordering::Relaxed) > failed {
                halt_signal.halt(CANARY_FAILED.to_owned());
            }
            (pending, suspects) = (rest, suspects.saturating_sub(1));
        }
        self.work_on(run_context, pending, run_context.concurrency, Isolation::Together)
            .await
            .map(|()| None)
    }

    async fn work_on(
        &self,
        run_context: &Arc<RunContext>,
        pending: &PendingItems,
        at_once: usize,
        isolation: Isolation,
    ) -> Result<(), Error> {
        let schedule = Scheduler::new(pending, at_once, run_context.env.halt_signal.stop.clone());
        let (mut items, mut admitting) = (JoinSet::new(), true);
        let mut admission = Box::pin(schedule.admit());
        let result = loop {
            tokio::select! {
                biased;
                () = self.stopper.at_once.cancelled() => break Ok(()),
                ended = items.join_next(), if !items.is_empty() || !admitting => match ended {
                    // After a conflict, a person has taken back the decision that reopened the item.
                    Some(Ok(Ok(()) | Err(Error::Store(StoreError::Conflict)))) => {}
                    Some(Ok(Err(error))) => break Err(error),
                    Some(Err(panic)) => break Err(Error::failed(panic)),
                    None => break Ok(()),
                },
                admitted = &mut admission, if admitting => match admitted {
                    Some((item, slot)) => {
                        items.spawn(super::step_log::work_on(run_context.clone(), item, slot, isolation));
                        admission.set(schedule.admit());
                    }
                    None => admitting = false,
                },
            }
        };
        items.shutdown().await;
        result
    }
}

/// Does `work`, and tells it to stop at the deadline.
async fn until<T>(deadline: Option<Instant>, env: &ActionEnv, work: impl Future<Output = T>) -> T {
    let alarm = async {
        if let Some(deadline) = deadline {
            if deadline > Instant::now() {
                tokio::time::sleep_until(deadline).await;
            }
            env.halt_signal.stop.cancel();
        }
        std::future::pending().await
    };
    tokio::select! {
        biased;
        never = alarm => never,
        done = work => done,
    }
}
