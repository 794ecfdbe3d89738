//! A shard's state machine, which has no I/O. Histories are replayed through it: for the same
//! events, it must give the same commands in every later release.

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
const MIN_WAITING: usize = 250;
const MAX_WAITING: usize = 2000;
/// With this many items held up at some later host, more would only sit in workers' memory.
const MAX_HELD_UP: usize = 32;
const MAX_PAGE_ITEMS: usize = 200;
const PAGE_INTERVAL: Duration = Duration::from_secs(1);

/// All that a shard knows, and carries over when it continues as new.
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

/// An activity for the workflow to schedule or cancel.
#[derive(Debug, PartialEq)]
pub enum ShardCommand {
    Fetch(Hash),
    /// With the task queue of the worker that holds the item, if one does.
    Step(ActivityKind, Step, Option<String>),
    Cancel(ItemNo),
    Publish(Publication),
}

/// How a step's activity ended: with a result, before any worker began it, or in silence.
pub enum ActivityOutcome {
    Reported(StepReport),
    NeverBegun,
    Lost,
}

/// How much room the workflow's history has left.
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

    pub fn commands(&mut self, now: Timestamp, budget: HistoryBudget) -> Vec<ShardCommand> {
        if self.rules.deadline.is_some_and(|deadline| deadline <= now) {
            self.stop(StopRequest::Deadline);
        }
        let mut commands = self.drop_stopped(now);
        if budget == HistoryBudget::None {
            return commands;
        }
        commands.extend(self.dispatch(now));
        if budget == HistoryBudget::Plenty && self.stop.is_none() {
            self.admit(now);
            commands.extend(self.dispatch(now));
            commands.extend(self.fetch());
        }
        commands.extend(self.publish(now));
        commands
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
            (Ok(batch), Some(hash)) => {
                self.next_batch = batch.next;
                for (host, items) in batch.lanes {
                    self.hosts.enqueue(host, items.into_iter().map(|item| (item, hash)));
                }
            }
            (Ok(_), None) => {}
            (Err(why), _) => self.stop(StopRequest::Halted(why)),
        }
    }

    pub fn published(&mut self, now: Timestamp) {
        self.publishing = false;
        self.next_page_at = now.plus(PAGE_INTERVAL);
    }

    pub fn stepped(&mut self, item: ItemNo, outcome: ActivityOutcome, now: Timestamp) {
        let Some(index) = self.jobs.iter().position(|job| job.item == item) else { return };
        let job = &mut self.jobs[index];
        job.activity = Activity::None;
        let report = match outcome {
            ActivityOutcome::Reported(report) => report,
            ActivityOutcome::NeverBegun => return job.reassign(),
            ActivityOutcome::Lost => return job.lose(),
        };
        job.progress = report.batch.or(job.progress);
        match report.then {
            StepOutcome::Declined => return job.reassign(),
            StepOutcome::GoingOn(route) => {
                job.route = Some(route);
                return;
            }
            StepOutcome::Next(route, next) => {
                if next.host != job.host || !next.after.is_zero() {
                    job.release_host_slot(&mut self.hosts, report.host_slots);
                }
                return job.set_next(route, next, now);
            }
            StepOutcome::Finished(outcome) => self.count(outcome),
            StepOutcome::Halted(why) => self.stop(StopRequest::Halted(why)),
            StepOutcome::Postponed => {}
        }
        let job = self.jobs.remove(index);
        self.release(job, report.host_slots);
    }

    /// When there will be something to do, if nothing happens first.
    pub fn next_timer(&self, now: Timestamp) -> Option<Timestamp> {
        let page = (!self.results.is_empty() && !self.publishing).then_some(self.next_page_at);
        let pauses = self.jobs.iter().map(|job| job.not_before);
        let times = pauses.chain(page).chain(self.rules.deadline);
        times.filter(|time| *time > now && self.stop.is_none()).min()
    }

    /// Whether no activity is under way.
    pub fn is_idle(&self) -> bool {
        !self.fetching && !self.publishing && !self.jobs.iter().any(Job::is_busy)
    }

    pub fn end(&self) -> Option<ShardEnd> {
        let is_over = self.is_drained() && self.results.is_empty() && !self.publishing;
        is_over.then(|| ShardEnd {
            stop: self.stop.clone(),
            down: self.hosts.down().to_vec(),
            pages: Some(self.pages),
            was_reset: false,
        })
    }

    /// After a reset, it no longer knows which items have results or which pages are published.
    pub fn end_after_reset(self) -> ShardEnd {
        ShardEnd { stop: self.stop, was_reset: true, ..ShardEnd::default() }
    }

    /// Whether no more results will come.
    fn is_drained(&self) -> bool {
        self.jobs.is_empty()
            && (self.stop.is_some() || self.next_batch.is_none() && self.hosts.waiting() == 0)
    }

    fn count(&mut self, outcome: WriteOutcome) {
        match outcome {
            WriteOutcome::None => {}
            WriteOutcome::Proved => self.rules.canaries = self.rules.canaries.saturating_sub(1),
            WriteOutcome::Failed => {
                self.failed_writes += 1;
                if self.rules.stop_after.is_some_and(|limit| self.failed_writes >= limit) {
                    let why = too_many_failures(self.failed_writes);
                    self.stop(StopRequest::Halted(HaltReason::new(why)));
                } else if self.rules.canaries > 0 {
                    self.stop(StopRequest::Halted(HaltReason::new(CANARY_FAILED)));
                }
            }
        }
    }

    fn release(&mut self, mut job: Job, host_slots: Option<usize>) {
        job.release_host_slot(&mut self.hosts, host_slots);
        self.results.extend(job.progress);
    }

    /// Drops the jobs that a stop or an outage ends. Their items stay pending.
    fn drop_stopped(&mut self, now: Timestamp) -> Vec<ShardCommand> {
        let mut commands = Vec::new();
        for mut job in std::mem::take(&mut self.jobs) {
            let is_dropped = self.stop == Some(StopRequest::Now);
            let is_stopped = is_dropped || self.stop.is_some() && !job.is_writing(now);
            let is_host_down =
                !job.has_host_slot && job.host.iter().any(|it| self.hosts.is_down(it));
            if is_stopped && job.activity == Activity::Scheduled {
                job.activity = Activity::Cancelled;
                commands.push(ShardCommand::Cancel(job.item));
            }
            if is_dropped || (is_stopped || is_host_down) && !job.is_busy() {
                self.release(job, None);
            } else {
                self.jobs.push(job);
            }
        }
        commands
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
        let mut commands = Vec::new();
        for job in self.jobs.iter_mut().filter(|job| !job.is_busy() && job.not_before <= now) {
            if has_suspect && job.is_suspect() && job.route.is_none() {
                continue;
            }
            if !job.has_host_slot
                && let Some(host) = &job.host
            {
                job.has_host_slot = self.hosts.take_slot(host);
                if !job.has_host_slot {
                    continue;
                }
            }
            has_suspect |= job.is_suspect();
            job.activity = Activity::Scheduled;
            let queue = job.route.as_ref().map(|route| route.queue.clone());
            commands.push(ShardCommand::Step(job.kind, job.step(self.name.run_spec), queue));
        }
        commands
    }

    fn fetch(&mut self) -> Option<ShardCommand> {
        let enough = if self.jobs.len() < self.window() { MAX_WAITING } else { MIN_WAITING };
        let batch = self.next_batch?;
        if self.fetching || self.hosts.waiting() >= enough {
            return None;
        }
        self.fetching = true;
        Some(ShardCommand::Fetch(batch))
    }

    fn publish(&mut self, now: Timestamp) -> Option<ShardCommand> {
        let is_due = self.next_page_at <= now
            || self.results.len() >= MAX_PAGE_ITEMS
            || self.stop.is_some()
            || self.is_drained();
        if self.publishing || self.results.is_empty() || !is_due {
            return None;
        }
        let batches = self.results.drain(..self.results.len().min(MAX_PAGE_ITEMS)).collect();
        let publication = Publication { shard: self.name, page: self.pages, batches };
        self.publishing = true;
        self.pages += 1;
        Some(ShardCommand::Publish(publication))
    }
}
