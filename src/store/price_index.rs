//! Each finished item's price and its last known output, so that comparisons need decode no states.

use redb::{ReadableTable, Table, WriteTransaction};
use rust_decimal::Decimal;

use super::memory::ItemChange;
use super::schema::{self, decode, encode};
use super::{OutputIndexEntry, RunHeader, Snapshot, StoreResult};
use crate::catalogue::Quote;
use crate::engine::{ItemMemory, ItemNo, ItemState, Observation, RunNo, Status, StoredValue};
use crate::product::TaxBasis;
use crate::time::Timestamp;

/// The price, currency and GTIN, whether it is out of stock or used, and whether tax is included.
type PackedQuote<'a> = (u128, &'a str, &'a str, bool, bool, Option<bool>);
/// When it was observed, and the quote.
pub type PackedPrice<'a> = (i64, PackedQuote<'a>);
/// A [`Baseline`]'s fields, and the observation behind it.
pub type PackedBaseline<'a> = (bool, Option<(u64, bool)>, Option<PackedQuote<'a>>, &'a [u8]);

/// What was known of an item before its run.
pub struct Baseline {
    /// Whether the last run that finished it gave it no output.
    pub was_missing: bool,
    /// The fingerprint of its last output, and whether that is saved as evidence.
    pub output: Option<(u64, bool)>,
    pub quote: Option<Quote>,
}

pub(super) struct PriceTables<'t> {
    prices: Table<'t, (RunNo, ItemNo), PackedPrice<'static>>,
    units: Table<'t, (RunNo, ItemNo), &'static str>,
    baselines: Table<'t, (RunNo, ItemNo), PackedBaseline<'static>>,
}

fn pack(quote: &Quote) -> PackedQuote<'_> {
    let Quote { price, currency, gtin, is_out_of_stock, is_used, tax, unit: _ } = quote;
    let has_tax = tax.map(|tax| tax == TaxBasis::Included);
    (u128::from_le_bytes(price.serialize()), currency, gtin, *is_out_of_stock, *is_used, has_tax)
}

fn unpack((price, currency, gtin, is_out_of_stock, is_used, has_tax): PackedQuote) -> Quote {
    Quote {
        price: Decimal::deserialize(price.to_le_bytes()),
        currency: currency.to_owned(),
        gtin: gtin.to_owned(),
        is_out_of_stock,
        is_used,
        tax: has_tax.map(|has_tax| if has_tax { TaxBasis::Included } else { TaxBasis::Excluded }),
        unit: None,
    }
}

fn quote_in(output: &StoredValue) -> Option<Quote> {
    match output {
        StoredValue::Inline(output) => Quote::of(&output.0),
        StoredValue::Saved(_) => None,
    }
}

/// The price that an item's result gives.
pub fn quote_of(state: &ItemState) -> Option<Quote> {
    quote_in(state.output.as_ref().filter(|_| state.status.has_output())?)
}

impl<'t> PriceTables<'t> {
    pub fn open(transaction: &'t WriteTransaction) -> StoreResult<Self> {
        Ok(Self {
            prices: transaction.open_table(schema::PRICES)?,
            units: transaction.open_table(schema::PRICE_UNITS)?,
            baselines: transaction.open_table(schema::BASELINES)?,
        })
    }

    /// `memory` does not have the change yet.
    pub fn record(&mut self, change: &ItemChange, memory: &ItemMemory) -> StoreResult<()> {
        let (id, run) = ((change.run.number, change.item), change.run.id.as_str());
        let quote = quote_of(change.new);
        match quote.as_ref().and_then(|quote| quote.unit.as_deref()) {
            Some(unit) => drop(self.units.insert(id, unit)?),
            None if change.old.status == Status::Pending => {}
            None => drop(self.units.remove(id)?),
        }
        match quote {
            Some(quote) => drop(self.prices.insert(id, (change.observed_at.0, pack(&quote)))?),
            None if change.old.status == Status::Pending => {}
            None => drop(self.prices.remove(id)?),
        }
        let (last, was_missing) = (memory.before(run, change.observed_at), memory.was_missing(run));
        if change.old.status != Status::Pending || (last.is_none() && !was_missing) {
            return Ok(());
        }
        // After a retry, memory no longer says how the run before ended.
        let was_missing = self.baselines.get(id)?.map_or(was_missing, |known| known.value().0);
        self.set_baseline(id, was_missing, last)
    }

    /// A decision in one run changes what later runs of its task are compared with.
    pub fn follow_decision(
        &mut self,
        transaction: &WriteTransaction,
        change: &ItemChange,
        memory: &ItemMemory,
    ) -> StoreResult<()> {
        let (runs, keys) =
            (transaction.open_table(schema::RUNS)?, transaction.open_table(schema::KEYS)?);
        let is_decided =
            |seen: Option<&Observation>| seen.is_some_and(|it| it.run == change.run.id.as_str());
        for entry in runs.range(change.run.number + 1..)? {
            let later: RunHeader = decode(entry?.1.value())?;
            let item =
                keys.get((later.number, change.key))?.filter(|_| later.task == change.run.task);
            let Some(id) = item.map(|item| (later.number, item.value())) else { continue };
            let known = self.baselines.get(id)?.map(|it| (it.value().0, decode(it.value().3)));
            let Some((was_missing, known)) = known else { continue };
            let known: Option<Observation> = known?;
            let observed_at =
                self.prices.get(id)?.map_or(later.started, |it| Timestamp(it.value().0));
            let last = memory.before(later.id.as_str(), observed_at);
            if is_decided(known.as_ref()) || is_decided(last) {
                self.set_baseline(id, was_missing && !is_decided(last), last)?;
            }
        }
        Ok(())
    }

    fn set_baseline(
        &mut self,
        id: (RunNo, ItemNo),
        was_missing: bool,
        last: Option<&Observation>,
    ) -> StoreResult<()> {
        let digest = last.map(|last| OutputIndexEntry::of_output(Some(&last.output)).digest);
        let output = digest.map(|digest| (digest.fingerprint, digest.is_large));
        let quote = last.and_then(|last| quote_in(&last.output));
        self.baselines
            .insert(id, (was_missing, output, quote.as_ref().map(pack), &*encode(&last)?))?;
        Ok(())
    }
}

impl Snapshot {
    /// For each of a run's `total` items: when its price was observed, and the price.
    pub fn prices(&self, run: RunNo, total: u32) -> StoreResult<Vec<Option<(Timestamp, Quote)>>> {
        let mut prices = vec![None; total as usize];
        let Some(table) = self.table_if_any(schema::PRICES)? else { return Ok(prices) };
        for entry in table.range((run, 0)..=(run, ItemNo::MAX))? {
            let (id, packed) = entry?;
            if let Some(slot) = prices.get_mut(id.value().1 as usize) {
                let (at, quote) = packed.value();
                *slot = Some((Timestamp(at), unpack(quote)));
            }
        }
        let Some(units) = self.table_if_any(schema::PRICE_UNITS)? else { return Ok(prices) };
        for entry in units.range((run, 0)..=(run, ItemNo::MAX))? {
            let (id, unit) = entry?;
            if let Some(Some((_, quote))) = prices.get_mut(id.value().1 as usize) {
                quote.unit = Some(unit.value().to_owned());
            }
        }
        Ok(prices)
    }

    /// An item's entry in the index of prices. `None` if the store has no such index.
    pub fn price(&self, run: RunNo, item: ItemNo) -> StoreResult<Option<Option<Quote>>> {
        let Some(table) = self.table_if_any(schema::PRICES)? else { return Ok(None) };
        let unit = match self.table_if_any(schema::PRICE_UNITS)? {
            Some(units) => units.get((run, item))?.map(|unit| unit.value().to_owned()),
            None => None,
        };
        Ok(Some(table.get((run, item))?.map(|packed| Quote { unit, ..unpack(packed.value().1) })))
    }

    /// One for each of a run's `total` items. A pending or a new item has none.
    pub fn baselines(&self, run: RunNo, total: u32) -> StoreResult<Vec<Option<Baseline>>> {
        let mut baselines: Vec<_> = (0..total).map(|_| None).collect();
        let Some(table) = self.table_if_any(schema::BASELINES)? else { return Ok(baselines) };
        for entry in table.range((run, 0)..=(run, ItemNo::MAX))? {
            let (id, packed) = entry?;
            if let Some(slot) = baselines.get_mut(id.value().1 as usize) {
                let (was_missing, output, quote, _) = packed.value();
                *slot = Some(Baseline { was_missing, output, quote: quote.map(unpack) });
            }
        }
        Ok(baselines)
    }

    /// The last output that an item had before its run.
    pub fn last_known(&self, run: RunNo, item: ItemNo) -> StoreResult<Option<Observation>> {
        let Some(table) = self.table_if_any(schema::BASELINES)? else { return Ok(None) };
        table.get((run, item))?.map_or(Ok(None), |packed| decode(packed.value().3))
    }
}
