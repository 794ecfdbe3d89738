//! One process's time with a run: from the pending items to an ending.

mod log;

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use tokio::task::JoinSet;
use tokio::time::Instant;
use tracing::Instrument;

use super::shared::{CANARY_FAILED, Shared};
use super::work::Company;
use super::{Claimed, Ending, Outcome, Progress, Runner, listing, on_end};
use crate::actions::World;
use crate::pace::Schedule;
use crate::report::{Report, RunState};
use crate::store::{ItemNo, Lane, Sitting, StoreError};
use crate::time::Timestamp;
use crate::{Error, actions};

pub(super) type Pending = [(ItemNo, Lane)];

impl Runner {
    pub(super) async fn sit(&self, run: Claimed) -> Result<Outcome, Error> {
        let span = tracing::debug_span!("run", run_id = run.header.id.as_str());
        self.sit_through(run).instrument(span).await
    }

    async fn sit_through(&self, mut run: Claimed) -> Result<Outcome, Error> {
        if self.cluster(&run.header)?.is_none() {
            self.refuse_second_ledger(&run.task)?;
        }
        let (deadline, mut listed) =
            (self.options.deadline.map(|time| Instant::now() + time), None);
        let task = run.task.clone();
        if let Some(listing) = task.inputs.listing.as_ref().filter(|_| run.header.listing) {
            let shared = self.share(&mut run, &[], None)?;
            let listing =
                self.stopper.at_once.run_until_cancelled(listing::complete(&shared, listing));
            let header = until(deadline, &shared.world, listing).await.transpose();
            shared.world.browsers.shut_down().await;
            match header.map(Option::flatten) {
                Ok(Some(header)) => (run.header, listed) = (header, Some(shared.world)),
                other => return self.end(run, &shared.world, false, other.map(|_| None)).await,
            }
        }
        let mut pending = self.store.snapshot()?.pending(run.header.number)?;
        let report = self.store.report(Some(&run.header.id))?;
        (self.observer)(Progress::Began { report: &report });
        let is_shipped = self.store.snapshot()?.is_shipped(run.header.number)?;
        if pending.is_empty() && listed.is_none() && !is_shipped {
            return Ok(Outcome { ending: Ending::Finished, report });
        }
        let limited = self.options.limit.is_some_and(|limit| limit < pending.len());
        pending.truncate(self.options.limit.unwrap_or(usize::MAX));
        let shared = Arc::new(self.share(&mut run, &pending, listed)?);
        let worked = until(deadline, &shared.world, self.work_on_record(&shared, &pending)).await;
        let journal = &shared.book()?.journal;
        let worked = worked.map_err(|error| journal.failure().map_or(error, Error::from));
        shared.world.browsers.shut_down().await;
        self.end(run, &shared.world, limited, worked).await
    }

    async fn end(
        &self,
        run: Claimed,
        world: &World,
        limited: bool,
        worked: Result<Option<Ending>, Error>,
    ) -> Result<Outcome, Error> {
        let id = run.header.id.clone();
        drop(run);
        let report = self.store.report(Some(&id));
        if let Ok(report) = &report
            && !self.stopper.at_once.is_cancelled()
            && self.rehearsal.is_none()
            && !matches!(worked, Ok(Some(Ending::Detached)))
        {
            on_end::tell(&on_end::settle(&world.task, &self.options)?, world, report).await;
        }
        let (told, report) = (worked?, report?);
        let told = told.filter(|_| report.state != RunState::Finished);
        Ok(Outcome { ending: told.unwrap_or_else(|| self.ending(world, &report, limited)), report })
    }

    fn ending(&self, world: &World, report: &Report, limited: bool) -> Ending {
        match (world.brake.why(), world.network.given_up()) {
            _ if report.state == RunState::Finished => Ending::Finished,
            _ if self.stopper.gently.is_cancelled() => Ending::Stopped,
            (Some(why), _) => Ending::Halted(why.to_owned()),
            _ if world.brake.stop.is_cancelled() => Ending::Deadline,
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
        shared: &Arc<Shared>,
        pending: &Pending,
    ) -> Result<Option<Ending>, Error> {
        let run = shared.header.number;
        let (sittings, finished, first) = {
            let snapshot = self.store.snapshot()?;
            let first = pending.first().map(|(item, _)| snapshot.state(run, *item)).transpose()?;
            (snapshot.sittings(run)?, snapshot.tally(run)?.finished(), first.unwrap_or_default())
        };
        let mut unenforced =
            actions::unenforced(&shared.world.task, self.options.webdriver()?.as_ref());
        unenforced.extend(
            shared
                .repeat_once
                .then(|| "once: writes that earlier runs made may be made again".to_owned()),
        );
        unenforced.iter().for_each(|lapse| tracing::warn!("not enforced: {lapse}"));
        let mut sitting = Sitting {
            began: Timestamp::now(),
            finished_before: finished,
            ended: None,
            unenforced,
            counts: Default::default(),
            trees: None,
        };
        self.store.record_sitting(run, sittings.len() as u32, &sitting)?;

        let crashes = sittings.iter().rev().take_while(|sitting| sitting.ended.is_none());
        let hunting = first.lone_starts > 0 && crashes.clone().count() > 0
            || crashes.filter(|sitting| sitting.finished_before == finished).count() >= 2;
        let mut ending = self.work_through(shared, pending, hunting).await?;
        if ending.is_none() {
            ending = self.work_on_reopened(shared).await?;
        }
        if !self.stopper.at_once.is_cancelled() {
            sitting.counts = self.store.count_for_monitors(&shared.header, &shared.world.task)?;
        }
        sitting.ended = Some(Timestamp::now());
        self.store.record_sitting(run, sittings.len() as u32, &sitting)?;
        Ok(ending)
    }

    /// Takes up the items that people approved or reopened in the meantime.
    async fn work_on_reopened(&self, shared: &Arc<Shared>) -> Result<Option<Ending>, Error> {
        let (run, mut tried) = (shared.header.number, HashSet::new());
        while self.options.limit.is_none()
            && !shared.world.brake.stop.is_cancelled()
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
            } else if let Some(ending) = self.work_through(shared, &reopened, false).await? {
                return Ok(Some(ending));
            }
        }
        Ok(None)
    }

    /// First any items that may be crashing the runner, then the canaries, and then the rest.
    async fn work_through(
        &self,
        shared: &Arc<Shared>,
        mut pending: &Pending,
        hunting: bool,
    ) -> Result<Option<Ending>, Error> {
        if self.cluster(&shared.header)?.is_some() {
            return self.work_away(shared, pending).await;
        }
        let (task, brake) = (&shared.world.task, &shared.world.brake);
        let mut suspects = if hunting { pending.len().min(2 * shared.concurrency) } else { 0 };
        if hunting {
            tracing::warn!(
                "the runner keeps dying here, so the next {suspects} items run one at a time"
            );
        }
        while let Some((first, rest)) = pending.split_first().filter(|_| !brake.stop.is_cancelled())
        {
            let canary = self.rehearsal.is_none()
                && self.store.snapshot()?.tally(shared.header.number)?.written
                    < task.escalation.canary.into();
            if suspects == 0 && !canary {
                break;
            }
            let (company, failed) = (
                if suspects > 0 { Company::Alone } else { Company::Together },
                shared.failed_writes.load(Ordering::Relaxed),
            );
            self.work_on(shared, &[*first], 1, company).await?;
            if canary && shared.failed_writes.load(Ordering::Relaxed) > failed {
                brake.pull(CANARY_FAILED.to_owned());
            }
            (pending, suspects) = (rest, suspects.saturating_sub(1));
        }
        self.work_on(shared, pending, shared.concurrency, Company::Together).await.map(|()| None)
    }

    async fn work_on(
        &self,
        shared: &Arc<Shared>,
        pending: &Pending,
        at_once: usize,
        company: Company,
    ) -> Result<(), Error> {
        let schedule = Schedule::new(pending, at_once, shared.world.brake.stop.clone());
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
                        items.spawn(log::work_on(shared.clone(), item, slot, company));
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
async fn until<T>(deadline: Option<Instant>, world: &World, work: impl Future<Output = T>) -> T {
    let alarm = async {
        if let Some(deadline) = deadline {
            if deadline > Instant::now() {
                tokio::time::sleep_until(deadline).await;
            }
            world.brake.stop.cancel();
        }
        std::future::pending().await
    };
    tokio::select! {
        biased;
        never = alarm => never,
        done = work => done,
    }
}
