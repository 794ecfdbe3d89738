//! One process's time with a run: from the pending items to an ending.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::work::{Company, Work};
use super::{Claimed, Ending, Observer, Outcome, Progress, Runner, on_end};
use crate::Error;
use crate::actions::{self, Browsers, World};
use crate::domains::HostPattern;
use crate::net::{Network, Pacing};
use crate::pace::Schedule;
use crate::process::Watchdog;
use crate::spec::MOST_CONCURRENCY;
use crate::store::{Frozen, ItemNo, Journal, Lane, RunHeader, RunNo, Sitting, Store};
use crate::time::Timestamp;
use crate::value::Value;

/// A host with this many items is waited for even if it has never answered.
const BUSY_HOST: usize = 3;

/// What all of a sitting's items share.
pub struct Shared {
    pub store: Store,
    pub header: RunHeader,
    pub world: World,
    pub journal: Journal,
    pub observer: Observer,
    /// What expressions see as `run`.
    pub run: Value,
    /// The task's earlier runs, the latest first.
    pub earlier: Vec<RunNo>,
    /// Leave to begin another item while a finished one is still on its way to disk.
    pub run_ahead: Semaphore,
    pub processors: Semaphore,
}

impl Runner {
    pub(super) async fn sit(&self, run: Claimed) -> Result<Outcome, Error> {
        let (number, id) = (run.header.number, run.header.id.clone());
        let on_end = on_end::settle(&run.task, &self.options)?;
        let mut pending = self.store.snapshot()?.pending(number)?;
        let report = self.store.report(Some(&id))?;
        (self.observer)(Progress::Began { report: &report });
        if pending.is_empty() {
            return Ok(Outcome { ending: Ending::Finished, report });
        }
        let limited = self.options.limit.is_some_and(|limit| limit < pending.len());
        pending.truncate(self.options.limit.unwrap_or(usize::MAX));
        let shared = Arc::new(self.share(&run, &pending)?);
        let stop = self.stopper.gently.child_token();
        let worked = self.work_until_stopped(&shared, &pending, &stop).await;
        shared.world.browsers.shut_down().await;
        drop(run);

        let report = self.store.report(Some(&id));
        if let Ok(report) = &report
            && !self.stopper.at_once.is_cancelled()
        {
            on_end::tell(&on_end, &shared.world, report).await;
        }
        let (down, report) = (shared.world.network.given_up(), worked.and(report)?);
        let ending = if self.stopper.gently.is_cancelled() && report.items.pending > 0 {
            Ending::Stopped
        } else if report.items.pending == 0 {
            Ending::Finished
        } else if stop.is_cancelled() {
            Ending::Deadline
        } else if limited && down.is_empty() {
            Ending::Limit
        } else {
            Ending::HostsDown(down)
        };
        Ok(Outcome { ending, report })
    }

    async fn work_until_stopped(
        &self,
        shared: &Arc<Shared>,
        pending: &[(ItemNo, Lane)],
        stop: &CancellationToken,
    ) -> Result<(), Error> {
        let run = shared.header.number;
        let (sittings, finished, first) = {
            let snapshot = self.store.snapshot()?;
            let first = pending.first().map(|(item, _)| snapshot.state(run, *item)).transpose()?;
            (snapshot.sittings(run)?, snapshot.tally(run)?.finished(), first.unwrap_or_default())
        };
        let unenforced =
            actions::unenforced(&shared.world.task, self.options.webdriver()?.as_ref());
        unenforced.iter().for_each(|lapse| tracing::warn!("not enforced: {lapse}"));
        let mut sitting =
            Sitting { began: Timestamp::now(), finished_before: finished, ended: None, unenforced };
        self.store.record_sitting(run, sittings.len() as u32, &sitting)?;

        let crashes = sittings.iter().rev().take_while(|sitting| sitting.ended.is_none());
        let hunting = first.lone_starts > 0 && crashes.clone().count() > 0
            || crashes.filter(|sitting| sitting.finished_before == finished).count() >= 2;
        let concurrency = self.concurrency(&shared.world.task);
        let (suspects, rest) =
            pending.split_at(if hunting { pending.len().min(2 * concurrency) } else { 0 });
        if hunting {
            tracing::warn!(
                "the runner keeps dying here, so the next {} items run one at a time",
                suspects.len()
            );
        }
        let work = async {
            for suspect in suspects {
                self.work_on(shared, Schedule::new(&[*suspect], 1, stop.clone()), Company::Alone)
                    .await?;
            }
            self.work_on(shared, Schedule::new(rest, concurrency, stop.clone()), Company::Together)
                .await
        };
        let deadline = async {
            if let Some(time) = self.options.deadline {
                tokio::time::sleep(time).await;
                stop.cancel();
            }
            std::future::pending().await
        };
        tokio::select! {
            biased;
            () = deadline => {}
            worked = work => worked?,
        }
        sitting.ended = Some(Timestamp::now());
        Ok(self.store.record_sitting(run, sittings.len() as u32, &sitting)?)
    }

    async fn work_on(
        &self,
        shared: &Arc<Shared>,
        schedule: Arc<Schedule>,
        company: Company,
    ) -> Result<(), Error> {
        let (mut items, mut admitting) = (JoinSet::new(), true);
        let mut admission = Box::pin(schedule.admit());
        let result = loop {
            tokio::select! {
                biased;
                () = self.stopper.at_once.cancelled() => break Ok(()),
                ended = items.join_next(), if !items.is_empty() || !admitting => match ended {
                    Some(Ok(Ok(()))) => {}
                    Some(Ok(Err(error))) => break Err(error),
                    Some(Err(panic)) => break Err(Error::failed(panic)),
                    None => break Ok(()),
                },
                admitted = &mut admission, if admitting => match admitted {
                    Some((item, slot)) => {
                        items.spawn(Work::run(shared.clone(), item, slot, company));
                        admission.set(schedule.admit());
                    }
                    None => admitting = false,
                },
            }
        };
        items.shutdown().await;
        result
    }

    fn concurrency(&self, task: &crate::spec::Task) -> usize {
        self.options.concurrency.unwrap_or(task.constraints.concurrency).clamp(1, MOST_CONCURRENCY)
    }

    fn share(&self, run: &Claimed, pending: &[(ItemNo, Lane)]) -> Result<Shared, Error> {
        let (header, task, snapshot) = (&run.header, &run.task, self.store.snapshot()?);
        let mut earlier = if task.reads.previous { snapshot.runs()? } else { Vec::new() };
        earlier.retain(|other| other.task == header.task && other.number < header.number);
        let world = World {
            task: task.clone(),
            network: self.network(run, snapshot.frozen(header.number)?, pending),
            watchdog: Arc::new(Watchdog::start()?),
            browsers: Browsers::new(task, self.options.webdriver()?),
            custom: self.actions.clone(),
        };
        Ok(Shared {
            store: self.store.clone(),
            header: header.clone(),
            world,
            journal: Journal::open(&self.store, header)?,
            observer: self.observer.clone(),
            run: Value::map([
                ("id", header.id.as_str().into()),
                ("task", header.task.as_str().into()),
                ("started", header.started.to_string().into()),
            ]),
            earlier: earlier.iter().rev().map(|other| other.number).collect(),
            run_ahead: Semaphore::new(self.concurrency(task) - 1),
            processors: Semaphore::new(std::thread::available_parallelism().map_or(1, usize::from)),
        })
    }

    fn network(&self, run: &Claimed, frozen: Frozen, pending: &[(ItemNo, Lane)]) -> Network {
        let (constraints, options) = (&run.task.constraints, &self.options);
        let from_inputs = frozen.input_hosts.iter().filter_map(|host| HostPattern::parse(host));
        let domains = constraints.domains.iter().cloned().chain(from_inputs).collect();
        let pacing = Pacing {
            per_host: options.per_host.unwrap_or(constraints.per_host).clamp(1, MOST_CONCURRENCY),
            delay: options.delay.unwrap_or(constraints.delay),
            outage: options.outage.unwrap_or(constraints.outage),
        };
        let mut sizes: HashMap<Lane, usize> = HashMap::new();
        pending.iter().for_each(|(_, lane)| *sizes.entry(*lane).or_default() += 1);
        let lanes = (0..).zip(frozen.lanes);
        let busy: HashSet<String> = lanes
            .filter(|(lane, _)| sizes.get(lane) >= Some(&BUSY_HOST))
            .map(|(_, host)| host)
            .collect();
        Network::new(run.task.clone(), domains, pacing, busy)
    }
}
