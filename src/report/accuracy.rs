//! How many verified items are wrong, as far as anybody has looked, and what may be claimed.

use std::cmp::Reverse;
use std::collections::HashSet;

use serde::Serialize;

use super::{ItemResult, Rate};
use crate::engine::{ItemNo, Tally};
use crate::error::Error;
use crate::hash::Hash;
use crate::store::{Checked, RunHeader, RunId, Snapshot, Store, StoreResult};

/// The normal distribution's two-sided 95% point.
const Z: f64 = 1.959_963_984_540_054;

/// Where the items behind `escaped` came from.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct SpotCheck {
    /// Items in the random sample.
    pub drawn: u64,
    /// Of those, the ones that wait for an answer.
    pub open: u64,
    /// Items outside the sample that were compared with an answer key.
    pub from_answer_key: u64,
    /// Verified items that a person picked out and found wrong. `escaped` leaves them out.
    pub wrong_by_hand: u64,
}

/// The spot-checks of all runs of a task, for the hosts that one run goes to.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PooledAccuracy {
    /// The sampled results that were found wrong, of those that were checked.
    pub escaped: Rate,
    /// What may be claimed, in words.
    pub accuracy: String,
    /// The same for each host, the most checked first.
    pub hosts: Vec<HostAccuracy>,
}

/// One host's spot-checks, over all runs of a task.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct HostAccuracy {
    /// The host that the items go to first.
    pub host: String,
    /// The sampled results that were found wrong, of those that were checked.
    pub escaped: Rate,
    /// What may be claimed, in words.
    pub accuracy: String,
}

impl PooledAccuracy {
    /// `None` until a sampled item has been checked.
    pub(super) fn of(snapshot: &Snapshot, run: &RunHeader) -> StoreResult<Option<Self>> {
        let mut counts = snapshot.checked_by_host(&run.task)?;
        if counts.is_empty() {
            return Ok(None);
        }
        let lanes: HashSet<String> = snapshot.manifest(run.number)?.lanes.into_iter().collect();
        counts.retain(|(host, it)| it.checked > 0 && lanes.contains(host));
        counts.sort_by_key(|(_, it)| Reverse(it.checked));
        let total = |part: fn(&Checked) -> u64| counts.iter().map(|(_, it)| part(it)).sum();
        let escaped = Rate::sampled(total(|it| it.wrong), total(|it| it.checked));
        let hosts =
            counts.into_iter().filter(|(host, _)| !host.is_empty()).filter_map(|(host, it)| {
                let escaped = Rate::sampled(it.wrong, it.checked);
                Some(HostAccuracy { host, escaped, accuracy: bound(escaped)? })
            });
        Ok(bound(escaped).map(|accuracy| Self { escaped, accuracy, hosts: hosts.collect() }))
    }
}

/// A run's random sample.
#[derive(Serialize)]
pub struct Sample {
    pub seed: Option<u64>,
    pub drawn: u64,
    pub open: u64,
    pub right: u64,
    pub wrong: u64,
    /// Those that wait for an answer, in the order in which to ask.
    pub items: Vec<ItemResult>,
}

/// An item's place in a seed's shuffle. Any start of that order is a random sample, so the
/// figure holds for somebody who stops half way.
pub fn draw_order(seed: u64, item: ItemNo) -> [u8; 32] {
    Hash::of([seed.to_le_bytes(), u64::from(item).to_le_bytes()].as_flattened()).0
}

pub fn sample(store: &Store, run: Option<&RunId>, limit: usize) -> Result<Sample, Error> {
    let (run, snapshot) = (store.find_run(run)?, store.snapshot()?);
    let tally = snapshot.tally(run.number)?;
    let (mut seed, mut open, mut wrong) = (None, Vec::new(), 0);
    for entry in snapshot.status_index(run.number)? {
        let (item, entry) = entry?;
        if entry.drawn && seed.is_none() {
            seed = snapshot.state(run.number, item)?.reviewed.drawn;
        }
        open.extend(entry.awaits_answer.then_some(item));
        wrong += u64::from(entry.drawn && entry.wrong);
    }
    open.sort_by_cached_key(|item| draw_order(seed.unwrap_or_default(), *item));
    Ok(Sample {
        seed,
        drawn: tally.drawn,
        open: tally.unanswered,
        right: tally.measured.saturating_sub(tally.keyed + wrong),
        wrong,
        items: ItemResult::read_all(&snapshot, &run, open.iter().take(limit))?,
    })
}

impl SpotCheck {
    pub(super) fn of(tally: &Tally) -> Self {
        Self {
            drawn: tally.drawn,
            open: tally.unanswered,
            from_answer_key: tally.keyed,
            wrong_by_hand: tally.wrong_by_hand,
        }
    }
}

impl Rate {
    /// A rate that comes from a sample, with its Wilson interval.
    pub(crate) fn sampled(count: u64, of: u64) -> Self {
        let rate = Self::new(count, of);
        let (Some(share), size) = (rate.rate, of as f64) else { return rate };
        let correction = Z * Z / size;
        let middle = (share + correction / 2.0) / (1.0 + correction);
        let margin =
            Z * ((share * (1.0 - share) + correction / 4.0) / size).sqrt() / (1.0 + correction);
        let low = if count == 0 { 0.0 } else { middle - margin };
        let high = if count == of { 1.0 } else { middle + margin };
        Self { low: Some(low), high: Some(high), ..rate }
    }
}

fn bound(Rate { count, of, high, .. }: Rate) -> Option<String> {
    // A tiny bound must not be rounded to nothing.
    let places = (-high?.log10()).clamp(1.0, 9.0) as usize;
    let percent = high? * 100.0;
    Some(format!(
        "{count} wrong of {of} checked: at most {percent:.places$}% wrong, at 95% confidence."
    ))
}

/// What may be claimed, and what the claim leaves out.
pub(super) fn claim(tally: &Tally) -> Option<String> {
    let (wrong, checked) = (tally.escaped, tally.measured);
    let figure = bound(Rate::sampled(wrong, checked));
    let by_hand = (tally.wrong_by_hand > 0).then(|| {
        format!("Picked out by hand and found wrong, which gives no rate: {}.", tally.wrong_by_hand)
    });
    let caveat =
        "That holds for the other items only if those in the answer key are typical of them.";
    let keyed = (tally.keyed > 0 && checked - wrong < tally.verified).then(|| caveat.to_owned());
    let open = (figure.is_some() && tally.unanswered > 0).then(|| {
        format!("Still unanswered: {} of the {} in the sample.", tally.unanswered, tally.drawn)
    });
    let sentences: Vec<String> = [figure, keyed, open, by_hand].into_iter().flatten().collect();
    (!sentences.is_empty()).then(|| sentences.join(" "))
}

#[cfg(test)]
mod tests {
    use super::claim;
    use crate::engine::Tally;
    use crate::report::summary::Rate;

    #[test]
    fn the_interval_is_wilsons() {
        for (wrong, checked, expected) in [
            (81, 263, "0.2553 0.3662"),
            (15, 148, "0.0624 0.1605"),
            (0, 20, "0.0000 0.1611"),
            (1, 29, "0.0061 0.1718"),
            (20, 20, "0.8389 1.0000"),
        ] {
            let rate = Rate::sampled(wrong, checked);
            assert_eq!(format!("{:.4} {:.4}", rate.low.unwrap(), rate.high.unwrap()), expected);
        }
        assert_eq!(Rate::sampled(0, 0).high, None);
    }

    #[test]
    fn a_small_bound_keeps_its_digits() {
        let of = |measured| claim(&Tally { measured, ..Tally::default() }).unwrap();
        assert_eq!(of(50), "0 wrong of 50 checked: at most 7.1% wrong, at 95% confidence.");
        assert!(of(10_000).contains("at most 0.038% wrong"));
    }
}
