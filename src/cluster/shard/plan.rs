//! What a shard does next. It has no I/O, and is all that a shard carries into its next history.
//!
//! Histories are replayed through it: for the same events, it must give the same orders in every
//! later release.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::hosts::HostQueues;
use super::job::{Activity, Job};
use crate::cluster::protocol::{
    BatchRef, HaltReason, Publication, ShardEnd, ShardName, ShardRules, Step, StepOutcome,
    StepReport, StopRequest, WriteOutcome,
};
use crate::engine::ItemNo;
use crate::executor::{CANARY_FAILED, too_many_failures};
use crate::hash::Hash;
use crate::scheduler::ActivityKind;
use crate::time::Timestamp;

/// More items are read when fewer than the first wait, or the second if none of them can begin.
const FEW_WAITING: usize = 250;
const MAX_WAITING: usize = 2000;
/// With this many items held up at some later host, more would only sit in workers' memory.
const MAX_HELD_UP: usize = 32;
const PAGE: usize = 200;
const BETWEEN_PAGES: Duration = Duration::from_secs(1);

#[derive(Debug, Serialize, Deserialize)]
pub struct ShardState {
    name: ShardName,
    rules: ShardRules,
    next_batch: Option<Hash>,
    fetching: bool,
    hosts: HostQueues,
    /// In the order in which they began.
    jobs: Vec<Job>,
    results: Vec<Hash>,
    pages: u32,
    publishing: bool,
    next_page_at: Timestamp,
    failed_writes: u32,
    stop: Option<StopRequest>,
}

#[derive(Debug, PartialEq)]
pub enum ShardCommand {
    Fetch(Hash),
    /// With the queue of the one worker that can do it, if it is not for any.
    Step(ActivityKind, Step, Option<String>),
    Cancel(ItemNo),
    Publish(Publication),
}

pub enum ActivityOutcome {
    Reported(StepReport),
    NeverBegun,
    Lost,
}

/// How much a history has room for.
#[derive(Clone, Copy, PartialEq)]
pub enum HistoryBudget {
    Plenty,
    /// For the items that have begun.
    Little,
    None,
}

impl ShardState {
    pub fn new(name: ShardName, rules: ShardRules, first_batch: Hash) -> Self {
        Self {
            name,
            rules,
            next_batch: Some(first_batch),
            fetching: false,
            hosts: HostQueues::default(),
            jobs: Vec::new(),
            results: Vec::new(),
            pages: 0,
            publishing: false,
            next_page_at: Timestamp::default(),
            failed_writes: 0,
            stop: None,
        }
    }

    pub fn orders(&mut self, now: Timestamp, room: HistoryBudget) -> Vec<ShardCommand> {
        if self.rules.deadline.is_some_and(|deadline| deadline <= now) {
            self.stop(StopRequest::Deadline);
        }
        let mut orders = self.let_go(now);
        if room == HistoryBudget::None {
            return orders;
        }
        orders.extend(self.dispatch(now));
        if room == HistoryBudget::Plenty && self.stop.is_none() {
            self.admit(now);
            orders.extend(self.dispatch(now));
            orders.extend(self.fetch());
        }
        orders.extend(self.publish(now));
        orders
    }

    /// The first reason stands, unless a later one is more urgent.
    pub fn stop(&mut self, stop: StopRequest) {
        if self.stop.is_none() || stop == StopRequest::Now {
            self.stop = Some(stop);
        }
    }

    pub fn fetched(&mut self, batch: Result<BatchRef, HaltReason>) {
        self.fetching = false;
        match (batch, self.next_batch) {
            (Ok(batch), Some(bundle)) => {
                self.next_batch = batch.next;
                for (host, items) in batch.lanes {
                    self.hosts.enqueue(host, items.into_iter().map(|item| (item, bundle)));
                }
            }
            (Ok(_), None) => {}
            (Err(why), _) => self.stop(StopRequest::Halted(why)),
        }
    }

    pub fn published(&mut self, now: Timestamp) {
        (self.publishing, self.next_page_at) = (false, now.plus(BETWEEN_PAGES));
    }

    pub fn stepped(&mut self, item: ItemNo, outcome: ActivityOutcome, now: Timestamp) {
        let Some(place) = self.jobs.iter().position(|job| job.item == item) else { return };
        let job = &mut self.jobs[place];
        job.activity = Activity::None;
        let report = match outcome {
            ActivityOutcome::Reported(report) => report,
            ActivityOutcome::NeverBegun => return job.hand_over(),
            ActivityOutcome::Lost => return job.lose(),
        };
        report.bundle.into_iter().for_each(|bundle| job.advance(bundle));
        match report.then {
            StepOutcome::Declined => return job.hand_over(),
            StepOutcome::GoingOn(ticket) => return job.go_on(ticket),
            StepOutcome::Next(ticket, want) => {
                let moves = want.host != job.host || !want.after.is_zero();
                if let Some(host) = job.host.as_ref().filter(|_| job.has_place && moves) {
                    self.hosts.leave_place(host, report.places);
                    job.has_place = false;
                }
                return job.want(ticket, want, now);
            }
            StepOutcome::Finished(writing) => self.count(writing),
            StepOutcome::Halted(why) => self.stop(StopRequest::Halted(why)),
            StepOutcome::Postponed => {}
        }
        let job = self.jobs.remove(place);
        self.release(job, report.places);
    }

    /// When there will be something to do, if nothing happens first.
    pub fn alarm(&self, now: Timestamp) -> Option<Timestamp> {
        let page = Some(self.next_page_at).filter(|_| !self.results.is_empty() && !self.publishing);
        let pauses = self.jobs.iter().map(|job| job.not_before);
        let times = pauses.chain(page).chain(self.rules.deadline);
        times.filter(|time| *time > now && self.stop.is_none()).min()
    }

    /// Whether no activity is under way.
    pub fn is_quiet(&self) -> bool {
        !self.fetching && !self.publishing && !self.jobs.iter().any(Job::is_busy)
    }

    pub fn end(&self) -> Option<ShardEnd> {
        let is_over = self.is_spent() && self.results.is_empty() && !self.publishing;
        is_over.then(|| ShardEnd { stop: self.stop.clone(), down: self.hosts.down().to_vec() })
    }

    /// Whether no more results will come.
    fn is_spent(&self) -> bool {
        self.jobs.is_empty()
            && (self.stop.is_some() || self.next_batch.is_none() && self.hosts.waiting() == 0)
    }

    fn count(&mut self, writing: WriteOutcome) {
        match writing {
            WriteOutcome::None => {}
            WriteOutcome::Proved => self.rules.canaries = self.rules.canaries.saturating_sub(1),
            WriteOutcome::Failed => {
                self.failed_writes += 1;
                if self.rules.stop_after.is_some_and(|most| self.failed_writes >= most) {
                    self.stop(StopRequest::Halted(HaltReason::new(too_many_failures(
                        self.failed_writes,
                    ))));
                } else if self.rules.canaries > 0 {
                    self.stop(StopRequest::Halted(HaltReason::new(CANARY_FAILED)));
                }
            }
        }
    }

    fn release(&mut self, job: Job, places: Option<usize>) {
        if let Some(host) = job.host.as_ref().filter(|_| job.has_place) {
            self.hosts.leave_place(host, places);
        }
        self.results.extend(job.progress);
    }

    /// Leaves pending the items that a stop or an outage puts an end to.
    fn let_go(&mut self, now: Timestamp) -> Vec<ShardCommand> {
        let mut orders = Vec::new();
        for mut job in std::mem::take(&mut self.jobs) {
            let is_dropped = self.stop == Some(StopRequest::Now);
            let is_stopped = is_dropped || self.stop.is_some() && !job.is_writing(now);
            let is_barred = !job.has_place && job.host.iter().any(|it| self.hosts.is_down(it));
            if is_stopped && job.activity == Activity::Scheduled {
                job.activity = Activity::Cancelled;
                orders.push(ShardCommand::Cancel(job.item));
            }
            if is_dropped || (is_stopped || is_barred) && !job.is_busy() {
                self.release(job, None);
            } else {
                self.jobs.push(job);
            }
        }
        orders
    }

    fn window(&self) -> usize {
        if self.rules.canaries > 0 { 1 } else { self.rules.window }
    }

    fn admit(&mut self, now: Timestamp) {
        let held_up = self.jobs.iter().filter(|job| !job.is_busy() && job.not_before <= now);
        if held_up.count() < MAX_HELD_UP {
            let admitted = self.hosts.admit(self.window().saturating_sub(self.jobs.len()));
            self.jobs.extend(admitted.into_iter().map(|(host, item)| Job::new(host, item)));
        }
    }

    fn dispatch(&mut self, now: Timestamp) -> Vec<ShardCommand> {
        let mut has_suspect = self.jobs.iter().any(|job| job.is_busy() && job.is_suspect());
        let mut orders = Vec::new();
        for job in self.jobs.iter_mut().filter(|job| !job.is_busy() && job.not_before <= now) {
            if has_suspect && job.is_suspect() && job.ticket.is_none() {
                continue;
            }
            if let Some(host) = job.host.as_ref().filter(|_| !job.has_place) {
                job.has_place = self.hosts.take_place(host);
                if !job.has_place {
                    continue;
                }
            }
            has_suspect |= job.is_suspect();
            job.activity = Activity::Scheduled;
            let queue = job.ticket.as_ref().map(|ticket| ticket.queue.clone());
            orders.push(ShardCommand::Step(job.kind, job.step(self.name.run_spec), queue));
        }
        orders
    }

    fn fetch(&mut self) -> Option<ShardCommand> {
        let enough = if self.jobs.len() < self.window() { MAX_WAITING } else { FEW_WAITING };
        let batch = self.next_batch.filter(|_| !self.fetching && self.hosts.waiting() < enough)?;
        self.fetching = true;
        Some(ShardCommand::Fetch(batch))
    }

    fn publish(&mut self, now: Timestamp) -> Option<ShardCommand> {
        let is_due = self.next_page_at <= now
            || self.results.len() >= PAGE
            || self.stop.is_some()
            || self.is_spent();
        if self.publishing || self.results.is_empty() || !is_due {
            return None;
        }
        let bundles = self.results.drain(..self.results.len().min(PAGE)).collect();
        (self.publishing, self.pages) = (true, self.pages + 1);
        Some(ShardCommand::Publish(Publication { shard: self.name, page: self.pages - 1, bundles }))
    }
}
