//! A system of record that counts each write that reaches it, and misbehaves as the seed says.
//!
//! It keeps to what the task says of it: a write lands within `resend_after`, if there is one, and
//! shows within `settle`. It deduplicates by key for an idempotent stage, and otherwise not at all.

use super::plan::{DEADLINE, Lateness, RESEND_AFTER_MS, SETTLE_MS, TIMEOUT_MS, price_of};
use super::world::{Change, Point, Process, World};
use crate::actions::{Action, ActionFuture, Call};
use crate::task::Effect;
use crate::time::simulated;
use crate::value::Value;

/// Fewer than a benign plan's attempts.
const MAX_BENIGN_FAILURES: u32 = 2;

/// The service's operations.
#[derive(Clone, Copy, Debug)]
pub enum Endpoint {
    Quote,
    Increment,
    Read,
    Job,
    Load,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum WriteFault {
    ReplyLost,
    LandsLate,
    LandsAtAnyTime,
    ErrorButApplied,
    RequestLost,
    Refused,
    AcceptedButIgnored,
    Damages,
    DamagesAndReplyLost,
    DamagesAndRefused,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum ReadFault {
    Fails,
    Hangs,
    Garbled,
    Implausible,
}

/// How long the answer takes, and what it is. A lost one takes longer than the timeout.
type Answer = (u64, Result<Value, &'static str>);

const LOST: Answer = (2 * TIMEOUT_MS, Err("lost"));

/// A custom action by which one run calls one endpoint.
pub struct Client {
    pub process: Process,
    pub run: usize,
    pub endpoint: Endpoint,
}

impl Action for Client {
    fn call(&self, call: Call) -> ActionFuture {
        let (process, run, endpoint) = (self.process.clone(), self.run, self.endpoint);
        let item = call.with.get("id").unwrap().to_string().parse().unwrap();
        Box::pin(async move {
            let answer = process.alive().map(|mut world| world.serve(run, item, endpoint, call));
            let Some((delay, reply)) = answer else { return std::future::pending().await };
            let _open = OpenCall(process.clone(), run);
            if matches!(endpoint, Endpoint::Increment) {
                process.pass(Point::Request);
            }
            simulated::sleep(delay).await;
            process.pass(Point::Reply);
            Ok(reply?)
        })
    }
}

struct OpenCall(Process, usize);

impl Drop for OpenCall {
    fn drop(&mut self) {
        self.0.world().runs[self.1].open_calls -= 1;
    }
}

impl World {
    fn serve(&mut self, run: usize, item: usize, to: Endpoint, call: Call) -> Answer {
        let key = call.idempotency_key;
        self.call_began(run);
        if !self.faults_off && self.rng.u8(..25) == 0 {
            self.jump_clock();
        }
        let answer = match to {
            Endpoint::Quote => self.quote(item),
            Endpoint::Read => self.read(item),
            Endpoint::Job => {
                self.records[item].polls += 1;
                self.count("job: polled");
                (
                    self.latency(),
                    Ok(Value::map([("done", self.records[item].job_is_done().into())])),
                )
            }
            Endpoint::Load => {
                self.total_arrived(run, call.with.get("total"));
                (self.latency(), Ok(Value::Null))
            }
            Endpoint::Increment => {
                self.write_arrived(run, item, key.as_deref());
                self.increment(run, item, key)
            }
        };
        let reply = answer.1.as_ref().map_or_else(|cause| (*cause).to_owned(), Value::to_string);
        self.note(format_args!("run {run} item {item}: {to:?}, in {} ms: {reply}", answer.0));
        answer
    }

    pub fn jump_clock(&mut self) {
        let (millis, forward) = (10_i64.pow(self.rng.u32(2..=8)), self.rng.bool());
        self.inject(if forward { "clock set forward" } else { "clock set back" });
        simulated::jump(if forward { millis } else { -millis });
    }

    fn quote(&mut self, item: usize) -> Answer {
        let quote = |price: Value| Ok(Value::map([("price", price)]));
        let reply = match self.read_fault(item, ReadFault::Implausible, 0.3) {
            Some(ReadFault::Hangs) => return LOST,
            Some(ReadFault::Fails) => Err("unavailable"),
            _ if self.plan.unclear == Some(item) => quote("N/A".into()),
            Some(_) => quote((-1).into()),
            None => quote(price_of(item).into()),
        };
        (self.latency(), reply)
    }

    fn read(&mut self, item: usize) -> Answer {
        let (now, changes) = (simulated::steady(), &self.records[item].changes);
        if now < self.records[item].unreadable_until && !self.faults_off {
            return (self.latency(), Err("unavailable"));
        }
        let shown = || changes.iter().filter(|change| change.shows <= now);
        let count = shown().filter(|change| change.counts).count() as i64;
        let deadline = if shown().any(|change| change.damages) { "never" } else { DEADLINE };
        if changes.iter().any(|change| (change.lands..change.shows).contains(&now)) {
            self.inject("read lags");
        }
        let record = |count| Ok(Value::map([("count", count), ("deadline", deadline.into())]));
        let reply = match self.read_fault(item, ReadFault::Garbled, 0.6) {
            Some(ReadFault::Hangs) => return LOST,
            Some(ReadFault::Fails) => Err("unavailable"),
            Some(_) => record("N/A".into()),
            None => record(count.into()),
        };
        (self.latency(), reply)
    }

    fn read_fault(&mut self, item: usize, odd: ReadFault, share: f64) -> Option<ReadFault> {
        let fault = match self.rng.u8(..8) {
            0 if !self.plan.benign => odd,
            1 | 2 => ReadFault::Hangs,
            _ => ReadFault::Fails,
        };
        let goes_wrong = self.goes_wrong(share) && self.may_fail(item);
        goes_wrong.then_some(fault).inspect(|fault| self.inject(format_args!("read {fault:?}")))
    }

    fn increment(&mut self, run: usize, item: usize, key: Option<String>) -> Answer {
        use WriteFault::*;
        let (fault, latency) = (self.write_fault(item), self.latency());
        let is = |faults: &[WriteFault]| fault.is_some_and(|fault| faults.contains(&fault));
        let travel = match (fault, self.plan.lateness) {
            (Some(LandsLate), Lateness::Bounded) => self.near_the_end_of(RESEND_AFTER_MS),
            (Some(LandsLate), _) => self.near_the_end_of(TIMEOUT_MS),
            (Some(LandsAtAnyTime), _) => TIMEOUT_MS + (self.rng.u64(1..1000) << self.rng.u32(..10)),
            _ => latency / 2,
        };
        let lag = if self.goes_wrong(1.0) { self.near_the_end_of(SETTLE_MS) } else { 0 };
        let lands = simulated::steady() + travel;
        // Reads lag, but never show a write without the damage that came before it.
        let damage = self.records[item].changes.iter().filter(|change| change.damages);
        let shows = damage.map(|change| change.shows).fold(lands + lag, u64::max);
        let change = Change {
            run,
            key,
            counts: !is(&[RequestLost, Refused, AcceptedButIgnored, DamagesAndRefused]),
            damages: is(&[Damages, DamagesAndReplyLost, DamagesAndRefused]),
            lands,
            shows,
        };
        // A service that fails a write is often in no state to be read either.
        if fault.is_some() && !self.plan.benign && self.rng.u8(..3) == 0 {
            self.inject("reads fail for a while");
            self.records[item].unreadable_until = lands + self.rng.u64(..4 * TIMEOUT_MS);
        }
        let changes = &mut self.records[item].changes;
        let first = changes.iter_mut().find(|first| first.counts && first.key == change.key);
        match first {
            // Whichever of the two gets there first is the one that counts.
            Some(first) if self.plan.effect == Effect::Idempotent => {
                if change.counts {
                    (first.lands, first.shows) = (first.lands.min(lands), first.shows.min(shows));
                }
                self.count("service: repeat known by its key");
            }
            _ => changes.push(change),
        }
        if is(&[ReplyLost, LandsLate, LandsAtAnyTime, RequestLost, DamagesAndReplyLost]) {
            LOST
        } else if is(&[ErrorButApplied, Refused, DamagesAndRefused]) {
            (latency, Err("internal error"))
        } else {
            (latency, Ok("done".into()))
        }
    }

    fn write_fault(&mut self, item: usize) -> Option<WriteFault> {
        use WriteFault::*;
        let benign = [ReplyLost, LandsLate, ErrorButApplied, RequestLost, Refused];
        let harmful = [AcceptedButIgnored, Damages, DamagesAndReplyLost, DamagesAndRefused];
        let faults = if self.plan.benign || self.rng.u8(..4) > 0 { &benign[..] } else { &harmful };
        let mut fault = faults[self.rng.usize(..faults.len())];
        if self.plan.lateness != Lateness::Bounded && self.rng.u8(..4) == 0 {
            fault = LandsAtAnyTime;
        }
        let goes_wrong = self.goes_wrong(1.3) && self.may_fail(item);
        goes_wrong.then_some(fault).inspect(|fault| self.inject(format_args!("write {fault:?}")))
    }

    fn goes_wrong(&mut self, share: f64) -> bool {
        !self.faults_off && self.rng.f64() < self.plan.fault_rate * share
    }

    fn may_fail(&mut self, item: usize) -> bool {
        self.records[item].failures += 1;
        !self.plan.benign || self.records[item].failures <= MAX_BENIGN_FAILURES
    }

    fn latency(&mut self) -> u64 {
        self.rng.u64(2..40)
    }

    /// A window that is a little too short shows only at its very end.
    fn near_the_end_of(&mut self, window: u64) -> u64 {
        if self.rng.bool() { window - 1 } else { self.rng.u64(..window) }
    }
}
