//! Puts a run's items in the groups of a comparison, from its indexes.

use std::collections::HashMap;

use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;

use super::{Groups, field_changes};
use crate::catalogue::Quote;
use crate::engine::{ItemNo, Reason, known_output};
use crate::error::{Error, StoreError};
use crate::expr::Scope;
use crate::report::{Filter, ItemResult, both};
use crate::store::{Baseline, EvidenceSource, OutputDigest, RunHeader, Snapshot};
use crate::task::Task;
use crate::value::Value;

/// One key's item in the earlier run and in the later.
pub(super) struct Pair {
    pub old: Option<ItemNo>,
    pub new: Option<ItemNo>,
    /// Its earlier and later price, if those differ and have one currency.
    pub prices: Option<(Decimal, Decimal)>,
    /// How far the price moved, in millionths, to sort by.
    pub size: u64,
}

#[derive(Default)]
pub(super) struct Classified {
    pub groups: Groups<Vec<Pair>>,
    pub unchanged: u64,
    pub carried: u64,
    pub pending: u64,
    /// The unproved outputs of the items whose move was handed over.
    pub held: HashMap<ItemNo, Value>,
}

impl Pair {
    fn new(old: Option<ItemNo>, new: Option<ItemNo>, quotes: Option<(&Quote, &Quote)>) -> Self {
        let quotes =
            quotes.filter(|(from, to)| from.currency == to.currency && from.price != to.price);
        let prices = quotes.map(|(from, to)| (from.price, to.price));
        let size = prices.and_then(|(from, to)| Some((to.to_f64()? / from.to_f64()? - 1.0).abs()));
        Self {
            old,
            new,
            prices,
            size: size.map_or(0, |size| ((size * 1e6) as u64).saturating_add(1)),
        }
    }
}

pub(super) fn since_last_known(snapshot: &Snapshot, run: &RunHeader) -> Result<Classified, Error> {
    let (number, total) = (run.number, run.total);
    let (baselines, (digests, prices)) = both(
        || snapshot.baselines(number, total),
        || Ok((snapshot.output_digests(number, total)?, snapshot.prices(number, total)?)),
    )?;
    let mut pending = snapshot.pending(number)?.into_iter().map(|(item, _)| item).peekable();
    let mut held = held_outputs(snapshot, run, &baselines)?;
    let differs = |item, (fingerprint, is_large): (u64, bool), new: &OutputDigest| {
        if fingerprint == new.fingerprint || !(is_large || new.is_large) {
            return Ok(fingerprint != new.fingerprint);
        }
        let old = snapshot.last_known(number, item)?.map(|last| snapshot.held(&last.output));
        let new = ItemResult::read(snapshot, run, item)?.output.into();
        Ok::<_, StoreError>(!field_changes(&old.transpose()?.unwrap_or_default(), &new).is_empty())
    };
    let mut result = Classified::default();
    for (item, ((baseline, new), price)) in (0..).zip(baselines.iter().zip(&digests).zip(&prices)) {
        if pending.next_if_eq(&item).is_some() {
            result.pending += 1;
            continue;
        }
        let held_quote = held.get(&item).and_then(Quote::of);
        let now = price.as_ref().map(|(_, quote)| quote).or(held_quote.as_ref());
        let pair = Pair::new(
            None,
            Some(item),
            baseline.as_ref().and_then(|it| it.quote.as_ref()).zip(now),
        );
        let groups = &mut result.groups;
        let group = match baseline {
            None => &mut groups.new,
            Some(_) if pair.prices.is_some() => {
                result.held.extend(held.remove_entry(&item));
                &mut groups.changed
            }
            Some(Baseline { output: Some(old), .. })
                if new.has_output && differs(item, *old, new)? =>
            {
                &mut groups.changed
            }
            Some(Baseline { was_missing: true, .. }) if new.has_output => &mut groups.recovered,
            Some(Baseline { was_missing: false, .. }) if new.is_gone => &mut groups.gone,
            Some(_) if !new.has_output && !new.is_gone => {
                result.held.extend(held.remove_entry(&item));
                &mut groups.unverified
            }
            Some(_) => {
                *if new.is_carried { &mut result.carried } else { &mut result.unchanged } += 1;
                continue;
            }
        };
        group.push(pair);
    }
    Ok(result)
}

/// What the items that a rule handed over would give, for those that had a price before.
fn held_outputs(
    snapshot: &Snapshot,
    run: &RunHeader,
    baselines: &[Option<Baseline>],
) -> Result<HashMap<ItemNo, Value>, Error> {
    let mut items =
        Filter { reason: Some(Reason::HandedOver), ..Filter::default() }.apply(snapshot, run)?;
    items.retain(|item| {
        matches!(baselines.get(*item as usize), Some(Some(Baseline { quote: Some(_), .. })))
    });
    if items.is_empty() {
        return Ok(HashMap::new());
    }
    let task = Task::from_definition(snapshot.manifest(run.number)?.definition)?;
    let output = |item| {
        let stages = snapshot.state(run.number, item)?.stages.into_iter().map(|stage| {
            let values = stage.gathered.and_then(|evidence| evidence.values);
            values.map_or(Ok(Value::Null), |values| snapshot.held(&values))
        });
        let (stages, cells) =
            (stages.collect::<Result<_, _>>()?, snapshot.item(run.number, item)?.cells);
        Ok((item, known_output(&task, &Scope { item: Some(cells.0), stages, ..task.scope() })))
    };
    items.into_iter().map(output).collect()
}

pub(super) fn between_runs(
    snapshot: &Snapshot,
    from: &RunHeader,
    to: &RunHeader,
) -> Result<Classified, Error> {
    let lost_an_output = from.outputs.iter().any(|name| !to.outputs.contains(name));
    let differ = |(earlier, old): (ItemNo, OutputDigest), (later, new): (ItemNo, OutputDigest)| {
        if old.fingerprint == new.fingerprint || !(lost_an_output || old.is_large || new.is_large) {
            return Ok(old.fingerprint != new.fingerprint);
        }
        let old = ItemResult::read(snapshot, from, earlier)?.output.into();
        let new = ItemResult::read(snapshot, to, later)?.output.into();
        Ok::<_, StoreError>(!field_changes(&old, &new).is_empty())
    };
    let indexes = |run: &RunHeader| {
        Ok((
            snapshot.output_digests(run.number, run.total)?,
            snapshot.prices(run.number, run.total)?,
        ))
    };
    let (((before, old_prices), (after, new_prices)), partners) =
        both(|| both(|| indexes(from), || indexes(to)), || snapshot.partners(from, to))?;
    let mut before: Vec<Option<OutputDigest>> = before.into_iter().map(Some).collect();
    let mut result = Classified::default();
    let groups = &mut result.groups;
    for (((item, new), partner), price) in (0..).zip(after).zip(partners).zip(&new_prices) {
        let group = match partner.and_then(|old| before.get_mut(old as usize)?.take()) {
            None => &mut groups.new,
            Some(old) if new.is_gone && !old.is_gone => &mut groups.gone,
            Some(old) if old.has_output && !new.has_output => &mut groups.unverified,
            Some(old) if !old.has_output && new.has_output => &mut groups.recovered,
            Some(old) if differ((partner.unwrap_or_default(), old), (item, new))? => {
                &mut groups.changed
            }
            Some(_) => {
                *if new.is_carried { &mut result.carried } else { &mut result.unchanged } += 1;
                continue;
            }
        };
        let old_price = partner.and_then(|old| old_prices.get(old as usize)?.as_ref());
        let quotes = old_price.zip(price.as_ref()).map(|(old, new)| (&old.1, &new.1));
        group.push(Pair::new(partner, Some(item), quotes));
    }
    let left_out = (0..).zip(before).filter(|(_, unmatched)| unmatched.is_some());
    groups.gone.extend(left_out.map(|(item, _)| Pair::new(Some(item), None, None)));
    Ok(result)
}
