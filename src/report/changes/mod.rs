//! What changed in a run: since each item's last known output, or since another run.

mod classify;
mod table;

use std::cmp::Reverse;
use std::collections::HashMap;

use indexmap::IndexSet;
use rust_decimal::Decimal;
use serde::Serialize;

use self::classify::{Classified, Pair};
use super::comparison::is_other_product;
use super::{Filter, ItemResult, percent_of};
use crate::catalogue::{Amount, Offer, Product};
use crate::engine::{ItemNo, Status};
use crate::error::{Error, StoreError};
use crate::store::{EvidenceSource, RunHeader, RunId, Snapshot, Store};
use crate::value::{Fields, Value, is_note};

/// How the items of a run differ from what was known of them.
#[derive(Serialize)]
pub struct Diff {
    /// The run that was asked for, or else the latest that a listed item is compared with.
    pub from: String,
    pub to: String,
    /// Whether each item is compared with its own last known output.
    pub per_item: bool,
    /// With other outputs than before.
    pub changed: Vec<Difference>,
    /// Not known before.
    pub new: Vec<Difference>,
    /// Found to be gone, or only in the run that was asked for.
    pub gone: Vec<Difference>,
    /// Known before, and with no output now.
    pub unverified: Vec<Difference>,
    /// With no output before, and one now.
    pub recovered: Vec<Difference>,
    pub unchanged: u64,
    /// Carried over from an earlier run with the same outputs, and so not worked again.
    pub carried: u64,
    /// Not reached yet, and so in no group.
    pub pending: u64,
    /// How many each group has, of which the lists may hold only a page.
    pub totals: Groups<usize>,
}

/// One value for each group of a [`Diff`].
#[derive(Default, Serialize)]
pub struct Groups<T> {
    changed: T,
    new: T,
    gone: T,
    unverified: T,
    recovered: T,
}

/// The outputs of one item that differ.
#[derive(Serialize)]
pub struct Difference {
    pub key: String,
    /// The user's own, for each product that has this address.
    pub sku: Option<String>,
    pub name: Option<String>,
    pub competitor: Option<String>,
    /// `None` if it is not in the later run.
    pub status: Option<Status>,
    /// The run of the earlier output, and when that was observed.
    pub since_run: Option<String>,
    pub since: Option<String>,
    #[serde(rename = "move")]
    pub price_move: Option<Move>,
    pub fields: Vec<FieldChange>,
    /// The products that have this address.
    #[serde(skip)]
    products: Vec<Product>,
}

/// A change of price within one currency.
#[derive(Clone, Serialize)]
pub struct Move {
    pub from: Amount,
    pub to: Amount,
    pub amount: Amount,
    pub percent: Option<Amount>,
    pub currency: String,
}

#[derive(Serialize)]
pub struct FieldChange {
    pub name: String,
    pub from: Value,
    pub to: Value,
}

/// Which way a price moved.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    strum::Display,
    strum::EnumMessage,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[strum(serialize_all = "lowercase")]
pub enum Direction {
    /// Prices that fell
    Down,
    /// Prices that rose
    Up,
}

/// Which changes to list.
#[derive(Clone, Default)]
pub struct ChangeQuery {
    /// With none, each item is compared with its own last known output.
    pub from: Option<RunId>,
    pub items: Filter,
    pub direction: Option<Direction>,
    pub min_percent: Option<Decimal>,
    pub offset: usize,
    /// For each group.
    pub limit: Option<usize>,
}

impl<T> Groups<T> {
    fn map<U>(self, change: impl Fn(T) -> U) -> Groups<U> {
        Groups {
            changed: change(self.changed),
            new: change(self.new),
            gone: change(self.gone),
            unverified: change(self.unverified),
            recovered: change(self.recovered),
        }
    }
}

/// The largest moves of price come first.
pub fn changes(store: &Store, to: Option<&RunId>, query: &ChangeQuery) -> Result<Diff, Error> {
    let to = store.find_run(to)?;
    let from = query.from.as_ref().map(|from| store.find_run(Some(from))).transpose()?;
    let snapshot = store.snapshot()?;
    let Classified { groups, unchanged, carried, pending, held } = match &from {
        Some(from) => classify::between_runs(&snapshot, from, &to)?,
        None => classify::since_last_known(&snapshot, &to)?,
    };
    let wanted = query.items.is_set().then(|| query.items.apply(&snapshot, &to)).transpose()?;
    let is_wanted = |pair: &Pair| {
        wanted.as_ref().is_none_or(|all| pair.new.is_some_and(|it| all.binary_search(&it).is_ok()))
            && query.admits(pair)
    };
    let groups = groups.map(|mut pairs| {
        pairs.retain(is_wanted);
        pairs.sort_by_key(|pair| Reverse(pair.size));
        pairs
    });
    let reader = Reader::new(&snapshot, from.as_ref(), &to, held)?;
    let page = |pairs: &[Pair]| -> Result<Vec<Difference>, StoreError> {
        let pairs = pairs.iter().skip(query.offset).take(query.limit.unwrap_or(usize::MAX));
        pairs.map(|pair| reader.difference(pair)).collect()
    };
    let (changed, new, gone) = (page(&groups.changed)?, page(&groups.new)?, page(&groups.gone)?);
    let (unverified, recovered) = (page(&groups.unverified)?, page(&groups.recovered)?);
    let totals = groups.map(|pairs| pairs.len());
    let listed = [&changed, &gone, &unverified, &recovered].into_iter().flatten();
    let latest = listed.max_by_key(|it| &it.since).and_then(|it| it.since_run.clone());
    let from = match from.as_ref().map(|from| from.id.to_string()).or(latest) {
        Some(from) => from,
        None => reader.any_earlier_run()?.unwrap_or_default(),
    };
    let (to, per_item) = (to.id.to_string(), query.from.is_none());
    Ok(Diff {
        from,
        to,
        per_item,
        changed,
        new,
        gone,
        unverified,
        recovered,
        unchanged,
        carried,
        pending,
        totals,
    })
}

/// The runs of the same task before this one, the oldest first.
pub fn earlier_runs(store: &Store, run: &RunHeader) -> Result<Vec<RunHeader>, StoreError> {
    let mut runs = store.snapshot()?.runs()?;
    runs.retain(|other| other.task == run.task && other.number < run.number);
    Ok(runs)
}

impl ChangeQuery {
    fn admits(&self, pair: &Pair) -> bool {
        if self.direction.is_none() && self.min_percent.is_none() {
            return true;
        }
        pair.prices.is_some_and(|(from, to)| {
            let direction = if to < from { Direction::Down } else { Direction::Up };
            self.direction.is_none_or(|wanted| wanted == direction)
                && self.min_percent.is_none_or(|least| {
                    percent_of(to.saturating_sub(from), from).is_none_or(|it| it.0.abs() >= least)
                })
        })
    }
}

impl Diff {
    pub fn groups(&self) -> [(&'static str, &[Difference]); 5] {
        [
            ("changed", &self.changed),
            ("new", &self.new),
            ("gone", &self.gone),
            ("unverified", &self.unverified),
            ("recovered", &self.recovered),
        ]
    }
}

/// Reads the details of the pairs that are listed.
struct Reader<'a> {
    snapshot: &'a Snapshot,
    from: Option<&'a RunHeader>,
    to: &'a RunHeader,
    held: HashMap<ItemNo, Value>,
    /// Sorted by item.
    offers: Vec<Offer>,
}

impl<'a> Reader<'a> {
    fn new(
        snapshot: &'a Snapshot,
        from: Option<&'a RunHeader>,
        to: &'a RunHeader,
        held: HashMap<ItemNo, Value>,
    ) -> Result<Self, StoreError> {
        let mut offers =
            if to.catalogue.is_some() { snapshot.offers(to.number)? } else { Vec::new() };
        offers.sort_by_key(|offer| offer.item);
        Ok(Self { snapshot, from, to, held, offers })
    }

    fn any_earlier_run(&self) -> Result<Option<String>, StoreError> {
        let known = (0..self.to.total).map(|item| self.snapshot.last_known(self.to.number, item));
        Ok(known.filter_map(Result::transpose).next().transpose()?.map(|last| last.run))
    }

    fn difference(&self, pair: &Pair) -> Result<Difference, StoreError> {
        let Self { snapshot, to, .. } = self;
        let new = pair.new.map(|item| ItemResult::read(snapshot, to, item)).transpose()?;
        let (mut key, mut old, mut since, mut since_run) = (String::new(), Value::Null, None, None);
        if let Some((from, item)) = self.from.zip(pair.old) {
            let result = ItemResult::read(snapshot, from, item)?;
            (key, old, since) = (result.key, result.output.into(), result.observed_at);
            since_run = Some(from.id.to_string());
        } else if let Some(item) = pair.new.filter(|_| self.from.is_none())
            && let Some(last) = snapshot.last_known(to.number, item)?
        {
            old = snapshot.held(&last.output)?;
            (since, since_run) = (Some(last.at.to_string()), Some(last.run));
        }
        let status = new.as_ref().map(|new| new.status);
        let (key, output) = new.map_or((key, Value::Null), |new| (new.key, new.output.into()));
        let output = pair.new.and_then(|item| self.held.get(&item)).cloned().unwrap_or(output);
        let offers = pair.new.map_or(&[][..], |item| {
            let start = self.offers.partition_point(|offer| offer.item < item);
            &self.offers[start..self.offers.partition_point(|offer| offer.item <= item)]
        });
        let text =
            |name| [&output, &old].iter().find_map(|it| it.get(name)?.as_str()).map(String::from);
        let gtin = text("gtin").filter(|_| offers.len() > 1).unwrap_or_default();
        let own = || offers.iter().filter(|offer| !is_other_product(offer, &gtin, None));
        let competitors: IndexSet<&str> = own().map(|offer| offer.competitor.as_str()).collect();
        let products = own().map(|offer| snapshot.product(to.number, offer.product));
        let mut products: Vec<Product> = products.collect::<Result<_, _>>()?;
        products.dedup();
        let skus: Vec<&str> = products.iter().filter_map(|it| it.sku.as_deref()).collect();
        Ok(Difference {
            sku: (!skus.is_empty())
                .then(|| skus.join(", "))
                .or_else(|| text("sku").filter(|_| to.catalogue.is_none())),
            name: products.iter().find_map(|it| it.name.clone()).or_else(|| text("name")),
            competitor: (!competitors.is_empty()).then(|| Vec::from_iter(competitors).join(", ")),
            price_move: pair.prices.map(|(from, to)| Move {
                from: Amount(from),
                to: Amount(to),
                amount: Amount(to.saturating_sub(from)),
                percent: percent_of(to.saturating_sub(from), from),
                currency: text("currency").unwrap_or_default(),
            }),
            fields: field_changes(&old, &output),
            key,
            status,
            since,
            since_run,
            products,
        })
    }
}

/// Goes by the later output's names, if there is one.
fn field_changes(old: &Value, new: &Value) -> Vec<FieldChange> {
    let empty = Fields::new();
    let names = match (new, old) {
        (Value::Map(fields), _) | (_, Value::Map(fields)) => fields,
        _ => &empty,
    };
    let value = |output: &Value, name: &str| output.get(name).cloned().unwrap_or_default();
    let fields = names.keys().filter(|name| !is_note(name)).map(|name| FieldChange {
        name: name.to_string(),
        from: value(old, name),
        to: value(new, name),
    });
    fields.filter(|field| field.from != field.to).collect()
}
