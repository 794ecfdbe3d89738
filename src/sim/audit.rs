//! The promises, checked against what the service really holds.

use super::plan::{Plan, price_of, run_id};
use super::world::{Process, World};
use crate::engine::{Reason, Status};
use crate::error::Error;
use crate::report::ItemResult;
use crate::review;
use crate::store::Store;
use crate::task::Effect;
use crate::time::simulated;
use crate::value::Value;

impl World {
    fn require(&mut self, run: usize, item: usize, holds: bool, otherwise: &str) {
        if !holds {
            self.violate(format_args!("{otherwise} (run {run} item {item})"));
        }
    }

    pub fn call_began(&mut self, run: usize) {
        self.runs[run].open_calls += 1;
        if self.runs[run].open_calls > self.plan.concurrency {
            self.violate("more calls at once than `concurrency` allows");
        }
    }

    pub fn write_arrived(&mut self, run: usize, item: usize, key: Option<&str>) {
        let (plan, seen) = (self.plan.clone(), &mut self.runs[run]);
        let allowed = plan.attempts * (1 + seen.retries) + seen.interruptions;
        let (entry, record) = (&mut seen.items[item], &mut self.records[item]);
        entry.requests += 1;
        let is_first_of_period = !record.requests.contains(&plan.period(run));
        record.requests.push(plan.period(run));
        if std::mem::take(&mut entry.may_renew_key) {
            entry.key = None;
        }
        let first_key = entry.key.get_or_insert_with(|| key.unwrap_or_default().to_owned());
        let rules = [
            (key == Some(first_key), "the idempotency key changed"),
            (entry.requests <= allowed, "more writes than `attempts` allows"),
            (!plan.draft || entry.approved, "a draft was sent unapproved"),
            (!plan.polls || record.job_is_done(), "a write did not wait for its job"),
            (plan.unclear != Some(item), "a write followed an unclear check"),
            (plan.effect != Effect::Once || is_first_of_period, "a `once` write was repeated"),
        ];
        rules.into_iter().for_each(|(holds, otherwise)| self.require(run, item, holds, otherwise));
    }

    pub fn total_arrived(&mut self, run: usize, total: Option<&Value>) {
        self.runs[run].has_loaded = true;
        self.count("finally: loaded");
        let whole = Value::Int((0..self.plan.items).map(price_of).sum());
        self.require(run, 0, total == Some(&whole), "a total lacked a part");
        self.require(run, 0, self.is_all_verified(run), "a total was loaded before its items");
    }

    fn is_all_verified(&self, run: usize) -> bool {
        self.runs[run].items.iter().all(|entry| entry.reported == Some((Status::Verified, None)))
    }

    pub fn reported(&mut self, run: usize, item: usize, status: Status, reason: Option<Reason>) {
        self.note(format_args!("run {run} item {item}: reported {status} {reason:?}"));
        let entry = &self.runs[run].items[item];
        self.require(
            run,
            item,
            entry.reported.is_none() || entry.reopened,
            "two results for one item",
        );
        self.learn(run, item, status, reason);
    }

    fn learn(&mut self, run: usize, item: usize, status: Status, reason: Option<Reason>) {
        let entry = &mut self.runs[run].items[item];
        let result = (status != Status::Pending).then_some((status, reason));
        let is_news = std::mem::replace(&mut entry.reported, result) != result;
        entry.reopened = false;
        if is_news && status == Status::Verified {
            self.check_verified(run, item);
        }
    }

    fn check_verified(&mut self, run: usize, item: usize) {
        let (now, plan, changes) = (simulated::steady(), &self.plan, &self.records[item].changes);
        let landed = || changes.iter().filter(|change| change.lands <= now);
        // Where each run is to add one, what another run's write did is not this one's doing.
        let own = || landed().filter(|change| !plan.adds || change.run == run);
        let counted = own().any(|change| change.counts);
        let is_same =
            |other| plan.note(other) == plan.note(run) && plan.period(other) == plan.period(run);
        // `--from` carries an item over under a mended request, but never into another period.
        let is_mended = |other| plan.continues && plan.period(other) == plan.period(run);
        let is_same = |other| is_same(other) || is_mended(other);
        let was_sent =
            plan.effect != Effect::Once || changes.iter().any(|change| is_same(change.run));
        // With no read-back, nothing keeps two runs from writing at once and blurring the record.
        let blurred = plan.each_run_writes() && !plan.reads_back && plan.runs > 1;
        let damaged = own().any(|change| change.damages) && !blurred;
        let unclear = plan.unclear == Some(item);
        self.require(run, item, counted, "VERIFIED, but the write was not made");
        self.require(run, item, was_sent, "VERIFIED on a `once` write with another request");
        self.require(run, item, !damaged, "VERIFIED, but the write did damage");
        self.require(run, item, !unclear, "VERIFIED on an unclear check");
    }

    fn check_result(&mut self, run: usize, item: usize, result: &ItemResult) {
        let (seen, verified) = (&self.runs[run], result.status == Status::Verified);
        let entry = &seen.items[item];
        let kept = entry.reopened
            || entry.reported.is_none_or(|reported| reported == (result.status, result.reason));
        let price = if verified { Value::Int(price_of(item)) } else { Value::Null };
        // An approval begins the count of failures afresh.
        let allowed = self.plan.attempts * (1 + seen.retries);
        let by_runner =
            matches!(result.status, Status::Pending | Status::Verified | Status::NeedsHuman);
        let rules = [
            (result.key == item.to_string(), "the results are not those of the items"),
            (kept, "a reported result was lost"),
            (result.output["price"] == price, "an output that is not the verified value"),
            (result.attempts <= allowed, "more attempts than `attempts` allows"),
            (by_runner, "a status that only a person gives"),
        ];
        rules.into_iter().for_each(|(holds, otherwise)| self.require(run, item, holds, otherwise));
        self.learn(run, item, result.status, result.reason);
    }

    pub fn check_nothing_doubled(&mut self) {
        for (run, item) in self.every_item() {
            let changes = self.records[item].changes.iter();
            let plan = &self.plan;
            let own = changes.filter(|change| match plan.each_run_writes() {
                true => change.run == run,
                false => plan.period(change.run) == plan.period(run),
            });
            let times = own.filter(|change| change.counts).count();
            self.require(run, item, times <= 1, "a write was applied twice");
        }
    }

    /// Once faults have stopped, and every run has been resumed.
    pub fn check_the_end(&mut self) {
        let plan = self.plan.clone();
        let must_verify = plan.benign && plan.effect == Effect::CheckFirst;
        for (run, item) in self.every_item() {
            let Some((status, reason)) = self.runs[run].items[item].reported else {
                self.require(run, item, !self.runs[run].exists, "an item never got a result");
                continue;
            };
            let is_due = plan.totals && plan.benign && self.is_all_verified(run);
            let is_loaded = self.runs.iter().any(|run| run.has_loaded);
            self.require(run, item, !is_due || is_loaded, "no total was loaded");
            let why = reason.map(|reason| format!(" {reason}")).unwrap_or_default();
            self.count(format_args!("outcome: {:?} {status}{why}", plan.effect));
            // A run that finds another's addition landed asks a person before it adds again.
            let may_ask = plan.adds && plan.runs > 1;
            // A run that goes on from this one must then verify the item instead.
            let is_passed_on = plan.continues && self.runs.get(run + 1).is_some_and(|it| it.exists);
            let asks = (may_ask || is_passed_on) && reason == Some(Reason::Conflict);
            if must_verify && plan.unclear != Some(item) && !asks {
                self.count("outcome: had to be verified");
                let verified = status == Status::Verified;
                self.require(run, item, verified, "not verified, though every fault was benign");
            }
        }
    }

    fn every_item(&self) -> Vec<(usize, usize)> {
        let Plan { runs, items, .. } = self.plan;
        (0..runs).flat_map(|run| (0..items).map(move |item| (run, item))).collect()
    }
}

impl Process {
    /// What must hold of a store that has just been opened, however the last process ended.
    pub fn audit(&self, store: &Store) -> Result<(), Error> {
        for damage in review::check_records(store)?.damage {
            self.world().violate(format_args!("fsck: {}", damage.problem));
        }
        let plan = self.world().plan.clone();
        for run in 0..plan.runs {
            let id = run_id(run);
            if store.snapshot()?.run(id.as_str())?.is_none() {
                let mut world = self.world();
                if world.runs[run].exists {
                    world.violate("a run that had begun was lost");
                }
                continue;
            }
            let results: Vec<_> = store.results(Some(&id))?.collect::<Result<_, _>>()?;
            let mut world = self.world();
            world.runs[run].exists = true;
            if results.iter().any(|result| result.carried_from.is_some()) {
                world.count("store: item carried over");
            }
            if results.len() != plan.items {
                world.violate("not one result for each item");
            }
            for (item, result) in (0..plan.items).zip(&results) {
                world.check_result(run, item, result);
            }
        }
        self.world().count("store: audited");
        Ok(())
    }
}
