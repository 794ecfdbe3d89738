//! A run's offers, and whether each can be compared with the user's price.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use serde::Serialize;

use crate::catalogue::{Offer, Product, ProductNo, Quote};
use crate::engine::ItemNo;
use crate::error::{Error, StoreError};
use crate::money::Sign;
use crate::product::{Identity, TaxBasis, is_other_quantity};
use crate::store::{EvidenceSource, RunHeader, Snapshot};
use crate::task::Task;
use crate::text::Search;
use crate::time::Timestamp;
use crate::value::Value;

const MAX_UNREAD_SAMPLED: usize = 500;

/// What an offer counts for.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    #[strum(serialize = "compared")]
    Compared,
    #[strum(serialize = "out of stock")]
    OutOfStock,
    #[strum(serialize = "not new")]
    Used,
    #[strum(serialize = "another currency")]
    OtherCurrency,
    #[strum(serialize = "another tax basis")]
    OtherTax,
    /// It is a price per unit, and the product's name has another quantity.
    #[strum(serialize = "another quantity")]
    OtherQuantity,
    /// It has no price in this run.
    #[strum(serialize = "unread")]
    Unread,
    /// Its price is older than `max_age`.
    #[strum(serialize = "unread (too old)")]
    Stale,
    /// The page's GTIN is not the row's.
    #[strum(serialize = "another product")]
    OtherProduct,
}

impl Standing {
    pub fn is_unread(self) -> bool {
        matches!(self, Self::Unread | Self::Stale | Self::OtherProduct)
    }
}

/// A run's products and offers, with the prices that it has found.
pub struct Offers {
    pub products: Vec<Product>,
    /// In the order of the input.
    pub all: Vec<Offer>,
    pub max_age: Duration,
    prices: Vec<Option<(Timestamp, Quote)>>,
    /// The rows and items whose GTINs differ.
    mismatches: HashSet<(u32, ItemNo)>,
    /// The rivals' currencies, the commonest first.
    currencies: Vec<String>,
    currency: Option<&'static str>,
    tax: TaxBasis,
    now: Timestamp,
}

/// Whether a page's GTIN is not that of one of the rows that share it. Where the item has the row's
/// GTIN, the task has checked it, and a person may have accepted the difference.
pub fn is_other_product(offer: &Offer, found: &str, item: Option<&Value>) -> bool {
    let identity = |gtin: &str| Identity { gtin: Some(gtin.to_owned()), sku: None, name: None };
    offer.gtin.as_deref().is_some_and(|own| {
        !found.is_empty()
            && own != found
            && item.and_then(Value::as_str) != Some(own)
            && !identity(own).matches(&identity(found))
    })
}

/// Whether a code, or a sign that several currencies share, can mean this currency.
fn stands_for(written: &str, code: &str) -> bool {
    let is_code = written.len() == 3 && written.bytes().all(|letter| letter.is_ascii_uppercase());
    written == code || (!is_code && Sign::exactly(written).is_some_and(|sign| sign.allows(code)))
}

/// The commonest first. An unread item counts as it was last read, or a shop that is down for a
/// night could change the currency that the user's prices are taken to be in.
fn rival_currencies(
    snapshot: &Snapshot,
    run: &RunHeader,
    prices: &[Option<(Timestamp, Quote)>],
) -> Result<Vec<String>, StoreError> {
    let unread: Vec<ItemNo> =
        (0..).zip(prices).filter(|it| it.1.is_none()).map(|it| it.0).collect();
    let step = unread.len().div_ceil(MAX_UNREAD_SAMPLED).max(1);
    let mut last_known = Vec::new();
    for item in unread.into_iter().step_by(step) {
        let memory = snapshot.memory(&run.task, &snapshot.item(run.number, item)?.key)?;
        if let Some(last) = memory.previous(run.id.as_str()) {
            last_known.extend(Quote::of(&snapshot.held(&last.output)?));
        }
    }
    let read = prices.iter().flatten().map(|(_, quote)| (quote, 1));
    let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
    for (quote, weight) in read.chain(last_known.iter().map(|quote| (quote, step))) {
        *counts.entry(&quote.currency).or_default() += weight;
    }
    let mut currencies: Vec<(&str, usize)> = counts.into_iter().collect();
    currencies.sort_by_key(|(_, count)| Reverse(*count));
    Ok(currencies.into_iter().map(|(code, _)| code.to_owned()).collect())
}

impl Offers {
    pub fn read(
        snapshot: &Snapshot,
        run: &RunHeader,
        max_age: Option<Duration>,
    ) -> Result<Self, Error> {
        let task = Task::from_definition(snapshot.manifest(run.number)?.definition)?;
        let spec = task
            .catalogue
            .ok_or_else(|| Error::Usage(format!("the run {} has no catalogue", run.id)))?;
        let (prices, all) = (snapshot.prices(run.number, run.total)?, snapshot.offers(run.number)?);
        let mut mismatches = HashSet::new();
        for offer in &all {
            if let Some(Some((_, quote))) = prices.get(offer.item as usize)
                && is_other_product(offer, &quote.gtin, None)
                && is_other_product(
                    offer,
                    &quote.gtin,
                    snapshot.item(run.number, offer.item)?.cells.0.get("gtin"),
                )
            {
                mismatches.insert((offer.row, offer.item));
            }
        }
        let mut offers = Self {
            products: snapshot.products(run.number)?,
            currencies: rival_currencies(snapshot, run, &prices)?,
            max_age: max_age.unwrap_or(spec.max_age),
            currency: spec.currency,
            tax: run.catalogue.as_ref().map_or(TaxBasis::Included, |catalogue| catalogue.tax),
            now: Timestamp::now(),
            all,
            prices,
            mismatches,
        };
        (0..offers.products.len()).for_each(|product| offers.drop_other_currencies(product));
        Ok(offers)
    }

    /// Leaves out a cost or a target that is not in the product's currency.
    fn drop_other_currencies(&mut self, number: usize) {
        let product = &mut self.products[number];
        if product.cost_currency.is_none() && product.target_currency.is_none() {
            return;
        }
        if product.our_price.is_none() && self.currency.is_none() {
            product.currency = product.currency.take().or(product.target_currency.clone());
        }
        let Some(own) = self.currency_of(number as ProductNo).map(String::from) else { return };
        let Product { cost, cost_currency, target_price, target_currency, problems, .. } =
            &mut self.products[number];
        for (name, amount, currency) in
            [("cost", cost, cost_currency), ("target price", target_price, target_currency)]
        {
            if let Some(other) = currency.as_deref().filter(|it| !stands_for(it, &own)) {
                problems.push(format!("the {name} is in {other}, and the product in {own}"));
                *amount = None;
            }
        }
    }

    pub fn product(&self, number: ProductNo) -> Option<&Product> {
        self.products.get(number as usize)
    }

    pub fn price(&self, offer: &Offer) -> Option<&(Timestamp, Quote)> {
        self.prices.get(offer.item as usize)?.as_ref()
    }

    /// What its row says, or else the task, or else the commonest among all rivals.
    pub fn currency_of(&self, product: ProductNo) -> Option<&str> {
        let mut likely =
            self.currency.into_iter().chain(self.currencies.iter().map(String::as_str));
        let Some(own) = self.product(product)?.currency.as_deref() else { return likely.next() };
        likely.find(|code| stands_for(own, code)).or(Some(own))
    }

    pub(super) fn assumed_currency(&self) -> Option<String> {
        let is_open = self.currency.is_none()
            && self.currencies.len() > 1
            && self.products.iter().any(|product| product.currency.is_none());
        self.currencies.first().filter(|_| is_open).cloned()
    }

    pub fn standing(&self, offer: &Offer) -> Standing {
        let Some((observed_at, quote)) = self.price(offer) else { return Standing::Unread };
        if !self.mismatches.is_empty() && self.mismatches.contains(&(offer.row, offer.item)) {
            Standing::OtherProduct
        } else if observed_at.plus(self.max_age) < self.now {
            Standing::Stale
        } else if self.currency_of(offer.product) != Some(&quote.currency) {
            Standing::OtherCurrency
        } else if quote.is_out_of_stock {
            Standing::OutOfStock
        } else if quote.is_used {
            Standing::Used
        } else if quote.tax.is_some_and(|tax| tax != self.tax) {
            Standing::OtherTax
        } else if let Some(unit) = &quote.unit
            && let Some(name) = self.product(offer.product).and_then(|it| it.name.as_deref())
            && is_other_quantity(name, unit)
        {
            Standing::OtherQuantity
        } else {
            Standing::Compared
        }
    }

    /// By the cells of their rows. One with no offer has no row, so names are searched too.
    pub(super) fn products_matching(
        &self,
        snapshot: &Snapshot,
        run: &RunHeader,
        search: &Search,
    ) -> Result<HashSet<ProductNo>, StoreError> {
        let rows = snapshot.rows_with_cell(run.number, search)?;
        let offers = self.all.iter().filter(|it| rows.binary_search(&it.row).is_ok());
        let mut found: HashSet<ProductNo> = offers.map(|offer| offer.product).collect();
        for (number, product) in (0..).zip(&self.products) {
            let [sku, name] = [&product.sku, &product.name].map(|it| it.as_deref().unwrap_or(""));
            if search.matches(&format!("{sku}\n{name}")) {
                found.insert(number);
            }
        }
        Ok(found)
    }
}
