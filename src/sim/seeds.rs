//! The simulator's tests, which run many seeds and say how to replay one that fails.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use super::plan::{Lateness, Plan};
use super::scenario::{self, Scenario};
use super::world::Counts;
use crate::task::Effect;

const QUICK_SEEDS: u64 = 100;
const MAX_FAILURES: usize = 20;

/// Without these in every set of seeds, the checks could pass for want of anything to check.
const EXPECTED: [&str; 18] = [
    "fault: crash at BeforeSync",
    "fault: crash at AfterSync",
    "fault: crash at Request",
    "fault: FailedSync",
    "fault: torn write",
    "fault: write LandsLate",
    "fault: write LandsAtAnyTime",
    "fault: read lags",
    "outcome: had to be verified",
    "outcome: Once VERIFIED",
    "outcome: Once NEEDS_HUMAN effect_unknown",
    "outcome: Once NEEDS_HUMAN conflict",
    "outcome: CheckFirst NEEDS_HUMAN effect_unknown",
    "outcome: Idempotent VERIFIED",
    "store: intent taken over",
    "store: item carried over",
    "job: polled",
    "finally: loaded",
];

#[derive(Default)]
struct Totals {
    counts: Counts,
    failures: BTreeMap<u64, String>,
}

fn setting(name: &str) -> Option<u64> {
    let text = std::env::var(name).ok()?;
    Some(text.parse().unwrap_or_else(|_| panic!("{name} must be a whole number")))
}

fn only_the_write(plan: &mut Plan) {
    (plan.polls, plan.totals, plan.continues) = (false, false, false);
}

fn run_one(seed: u64) -> Scenario {
    scenario::run_seed(seed, tempfile::tempdir().unwrap().path(), |_| {})
}

fn run_all(seeds: Range<u64>) -> Totals {
    let (next, totals) = (AtomicU64::new(seeds.start), Mutex::new(Totals::default()));
    let work = || {
        let folder = tempfile::tempdir().unwrap();
        let taken = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        for seed in taken.take_while(|seed| seeds.contains(seed)) {
            let scenario = scenario::run_seed(seed, folder.path(), |_| {});
            let mut totals = totals.lock().unwrap();
            for (what, count) in scenario.counts.into_iter().chain([("seeds".to_owned(), 1)]) {
                *totals.counts.entry(what).or_default() += count;
            }
            totals.failures.extend(scenario.violation.map(|violation| (seed, violation)));
            if totals.failures.len() >= MAX_FAILURES {
                break;
            }
        }
    };
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    std::thread::scope(|scope| (0..threads).for_each(|_| drop(scope.spawn(work))));
    totals.into_inner().unwrap()
}

#[test]
fn the_promises_hold() {
    if let Some(seed) = setting("COUNTERFOIL_SIM_SEED") {
        let scenario = run_one(seed);
        println!("{}", scenario.trace.join("\n"));
        return assert_eq!(scenario.violation, None);
    }
    let first = setting("COUNTERFOIL_SIM_FIRST").unwrap_or(0);
    let (count, began) = (setting("COUNTERFOIL_SIM_SEEDS").unwrap_or(QUICK_SEEDS), Instant::now());
    let Totals { counts, failures } = run_all(first..first + count);
    counts.iter().for_each(|(what, count)| println!("{count:>9}  {what}"));
    println!("in {:.1?}", began.elapsed());
    for (seed, violation) in &failures {
        println!("COUNTERFOIL_SIM_SEED={seed}: {violation}");
    }
    assert!(failures.is_empty(), "to replay one: COUNTERFOIL_SIM_SEED=N cargo test --lib promises");
    for what in EXPECTED.into_iter().filter(|_| count >= QUICK_SEEDS) {
        assert!(counts.contains_key(what), "no seed led to `{what}`");
    }
}

#[test]
fn a_key_stays_when_a_retry_met_an_open_intent_that_another_run_then_closed() {
    let folder = tempfile::tempdir().unwrap();
    assert_eq!(scenario::run_seed(94_808, folder.path(), only_the_write).violation, None);
}

#[test]
fn one_seed_gives_one_trace() {
    for seed in 0..8 {
        let elsewhere = std::thread::spawn(move || run_one(seed).trace);
        assert_eq!(run_one(seed).trace, elsewhere.join().unwrap(), "seed {seed}");
    }
}

#[test]
fn a_resend_that_overtakes_a_late_write_is_caught() {
    let folder = tempfile::tempdir().unwrap();
    let understate = |plan: &mut Plan| {
        only_the_write(plan);
        if plan.effect == Effect::CheckFirst {
            plan.lateness = Lateness::Understated;
        }
    };
    let first = (0..QUICK_SEEDS)
        .find_map(|seed| scenario::run_seed(seed, folder.path(), understate).violation);
    assert!(first.as_ref().is_some_and(|it| it.contains("applied twice")), "{first:?}");
}
