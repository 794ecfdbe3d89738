//! What a shard does next. It has no I/O, and is all that a shard carries into its next history.
//!
//! Histories are replayed through it: for the same events, it must give the same orders in every
//! later release.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::hosts::Hosts;
use super::job::{Activity, Job};
use crate::cluster::protocol::{
    Batch, End, Publication, Report, Rules, ShardName, Step, Stop, Then, Why, Writing,
};
use crate::engine::Hash;
use crate::pace::Leg;
use crate::runner::outpost::{CANARY_FAILED, too_many_failures};
use crate::store::ItemNo;
use crate::time::Timestamp;

/// More items are read when fewer than the first wait, or the second if none of them can begin.
const FEW_WAITING: usize = 250;
const MOST_WAITING: usize = 2000;
/// With this many items held up at some later host, more would only sit in workers' memory.
const MOST_HELD_UP: usize = 32;
const PAGE: usize = 200;
const BETWEEN_PAGES: Duration = Duration::from_secs(1);

#[derive(Debug, Serialize, Deserialize)]
pub struct Plan {
    name: ShardName,
    rules: Rules,
    next_batch: Option<Hash>,
    fetching: bool,
    hosts: Hosts,
    /// In the order in which they began.
    jobs: Vec<Job>,
    results: Vec<Hash>,
    pages: u32,
    publishing: bool,
    next_page_at: Timestamp,
    failed_writes: u32,
    stop: Option<Stop>,
}

#[derive(Debug, PartialEq)]
pub enum Order {
    Fetch(Hash),
    /// With the queue of the one worker that can do it, if it is not for any.
    Step(Leg, Step, Option<String>),
    Cancel(ItemNo),
    Publish(Publication),
}

pub enum Outcome {
    Reported(Report),
    NeverBegun,
    Lost,
}

/// How much a history has room for.
#[derive(Clone, Copy, PartialEq)]
pub enum Room {
    Plenty,
    /// For the items that have begun.
    Little,
    None,
}

impl Plan {
    pub fn new(name: ShardName, rules: Rules, first_batch: Hash) -> Self {
        Self {
            name,
            rules,
            next_batch: Some(first_batch),
            fetching: false,
            hosts: Hosts::default(),
            jobs: Vec::new(),
            results: Vec::new(),
            pages: 0,
            publishing: false,
            next_page_at: Timestamp::default(),
            failed_writes: 0,
            stop: None,
        }
    }

    pub fn orders(&mut self, now: Timestamp, room: Room) -> Vec<Order> {
        if self.rules.deadline.is_some_and(|deadline| deadline <= now) {
            self.stop(Stop::Deadline);
        }
        let mut orders = self.let_go(now);
        if room == Room::None {
            return orders;
        }
        orders.extend(self.dispatch(now));
        if room == Room::Plenty && self.stop.is_none() {
            self.admit(now);
            orders.extend(self.dispatch(now));
            orders.extend(self.fetch());
        }
        orders.extend(self.publish(now));
        orders
    }

    /// The first reason stands, unless a later one is more urgent.
    pub fn stop(&mut self, stop: Stop) {
        if self.stop.is_none() || stop == Stop::Now {
            self.stop = Some(stop);
        }
    }

    pub fn fetched(&mut self, batch: Result<Batch, Why>) {
        self.fetching = false;
        match (batch, self.next_batch) {
            (Ok(batch), Some(bundle)) => {
                self.next_batch = batch.next;
                for (host, items) in batch.lanes {
                    self.hosts.enqueue(host, items.into_iter().map(|item| (item, bundle)));
                }
            }
            (Ok(_), None) => {}
            (Err(why), _) => self.stop(Stop::Halted(why)),
        }
    }

    pub fn published(&mut self, now: Timestamp) {
        (self.publishing, self.next_page_at) = (false, now.plus(BETWEEN_PAGES));
    }

    pub fn stepped(&mut self, item: ItemNo, outcome: Outcome, now: Timestamp) {
        let Some(place) = self.jobs.iter().position(|job| job.item == item) else { return };
        let job = &mut self.jobs[place];
        job.activity = Activity::None;
        let report = match outcome {
            Outcome::Reported(report) => report,
            Outcome::NeverBegun => return job.hand_over(),
            Outcome::Lost => return job.lose(),
        };
        report.bundle.into_iter().for_each(|bundle| job.advance(bundle));
        match report.then {
            Then::Declined => return job.hand_over(),
            Then::GoingOn(ticket) => return job.go_on(ticket),
            Then::Next(ticket, want) => {
                let moves = want.host != job.host || !want.after.is_zero();
                if let Some(host) = job.host.as_ref().filter(|_| job.has_place && moves) {
                    self.hosts.leave_place(host, report.places);
                    job.has_place = false;
                }
                return job.want(ticket, want, now);
            }
            Then::Finished(writing) => self.count(writing),
            Then::Halted(why) => self.stop(Stop::Halted(why)),
            Then::Postponed => {}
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

    pub fn end(&self) -> Option<End> {
        let is_over = self.is_spent() && self.results.is_empty() && !self.publishing;
        is_over.then(|| End { stop: self.stop.clone(), down: self.hosts.down().to_vec() })
    }

    /// Whether no more results will come.
    fn is_spent(&self) -> bool {
        self.jobs.is_empty()
            && (self.stop.is_some() || self.next_batch.is_none() && self.hosts.waiting() == 0)
    }

    fn count(&mut self, writing: Writing) {
        match writing {
            Writing::None => {}
            Writing::Proved => self.rules.canaries = self.rules.canaries.saturating_sub(1),
            Writing::Failed => {
                self.failed_writes += 1;
                if self.rules.stop_after.is_some_and(|most| self.failed_writes >= most) {
                    self.stop(Stop::Halted(Why::new(too_many_failures(self.failed_writes))));
                } else if self.rules.canaries > 0 {
                    self.stop(Stop::Halted(Why::new(CANARY_FAILED)));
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
    fn let_go(&mut self, now: Timestamp) -> Vec<Order> {
        let mut orders = Vec::new();
        for mut job in std::mem::take(&mut self.jobs) {
            let is_dropped = self.stop == Some(Stop::Now);
            let is_stopped = is_dropped || self.stop.is_some() && !job.is_writing(now);
            let is_barred = !job.has_place && job.host.iter().any(|it| self.hosts.is_down(it));
            if is_stopped && job.activity == Activity::Scheduled {
                job.activity = Activity::Cancelled;
                orders.push(Order::Cancel(job.item));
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
        if held_up.count() < MOST_HELD_UP {
            let admitted = self.hosts.admit(self.window().saturating_sub(self.jobs.len()));
            self.jobs.extend(admitted.into_iter().map(|(host, item)| Job::new(host, item)));
        }
    }

    fn dispatch(&mut self, now: Timestamp) -> Vec<Order> {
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
            orders.push(Order::Step(job.leg, job.step(self.name.brief), queue));
        }
        orders
    }

    fn fetch(&mut self) -> Option<Order> {
        let enough = if self.jobs.len() < self.window() { MOST_WAITING } else { FEW_WAITING };
        let batch = self.next_batch.filter(|_| !self.fetching && self.hosts.waiting() < enough)?;
        self.fetching = true;
        Some(Order::Fetch(batch))
    }

    fn publish(&mut self, now: Timestamp) -> Option<Order> {
        let is_due = self.next_page_at <= now
            || self.results.len() >= PAGE
            || self.stop.is_some()
            || self.is_spent();
        if self.publishing || self.results.is_empty() || !is_due {
            return None;
        }
        let bundles = self.results.drain(..self.results.len().min(PAGE)).collect();
        (self.publishing, self.pages) = (true, self.pages + 1);
        Some(Order::Publish(Publication { shard: self.name, page: self.pages - 1, bundles }))
    }
}
