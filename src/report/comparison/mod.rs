//! Each product of a catalogue against its rivals' prices.

mod offers;
mod table;

use std::cmp::Reverse;

use rust_decimal::Decimal;
use serde::Serialize;

pub use self::offers::{Offers, Standing, is_other_product};
use super::percent_of;
use crate::catalogue::{Amount, Offer, ProductNo, Quote};
use crate::engine::Status;
use crate::error::{Error, StoreError};
use crate::store::{EvidenceSource, RunHeader, RunId, Snapshot, Store};
use crate::text::Search;
use crate::time::Timestamp;

/// A page of a run's products.
#[derive(Serialize)]
pub struct Comparison {
    pub run_id: RunId,
    pub summary: Summary,
    /// The currency that the user's prices are taken to be in, where rivals have several.
    pub assumed_currency: Option<String>,
    /// How many products match the query, on all pages.
    pub total: usize,
    pub products: Vec<ComparedProduct>,
}

/// Counts over all of a run's products.
#[derive(Default, Serialize)]
pub struct Summary {
    pub products: usize,
    pub undercut: usize,
    /// No rival is cheaper.
    pub cheapest: usize,
    /// It has no price of its own, or no rival's price to compare with.
    pub unknown: usize,
    pub offers: usize,
    pub unread: usize,
}

/// Which products to list.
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
pub enum Position {
    /// A rival is cheaper
    Undercut,
    /// No rival is cheaper
    Cheapest,
    /// A rival could not be read
    Unread,
}

/// What to list, and in which order.
#[derive(Clone, Default)]
pub struct ComparisonQuery {
    pub only: Option<Position>,
    pub search: Option<String>,
    /// In place of the run's own.
    pub max_age: Option<std::time::Duration>,
    /// The most undercut first, and not in the catalogue's order.
    pub by_gap: bool,
    /// Lists no rival that is compared and is not the lowest.
    pub brief: bool,
    pub offset: usize,
    pub limit: Option<usize>,
}

/// One product and its rivals.
#[derive(Serialize)]
pub struct ComparedProduct {
    pub sku: Option<String>,
    pub name: Option<String>,
    pub our_price: Option<Amount>,
    pub currency: Option<String>,
    pub lowest: Option<Amount>,
    pub lowest_at: Option<String>,
    /// `lowest` less `our_price`.
    pub gap: Option<Amount>,
    pub gap_percent: Option<Amount>,
    /// 1 and the number of rivals that are cheaper.
    pub rank: Option<usize>,
    pub offers: usize,
    pub unread: usize,
    pub cost: Option<Amount>,
    pub margin_percent: Option<Amount>,
    pub margin_at_lowest_percent: Option<Amount>,
    pub lowest_url: Option<String>,
    pub lowest_observed_at: Option<String>,
    /// When the lowest price passes `max_age`.
    pub fresh_until: Option<String>,
    pub problem: Option<String>,
    pub rivals: Vec<Rival>,
}

/// One offer. An unread one has its last known price, with that run and time.
#[derive(Serialize)]
pub struct Rival {
    pub competitor: String,
    pub url: String,
    pub standing: Standing,
    pub price: Option<Amount>,
    pub currency: Option<String>,
    /// What the price is for, if it is a price per unit.
    pub unit: Option<String>,
    pub observed_at: Option<String>,
    pub run_id: Option<String>,
    pub is_lowest: bool,
    /// Whether it rests on a person's word, and not on checks.
    pub is_accepted: bool,
}

/// How one product stands, as far as the indexes tell.
struct Figures<'o> {
    product: ProductNo,
    rivals: Vec<(&'o Offer, Standing)>,
    lowest: Option<(&'o Offer, Timestamp, Decimal)>,
    gap_percent: Option<Amount>,
    rank: Option<usize>,
    unread: usize,
}

/// The run with this ID, or else the latest that has a catalogue.
fn find_price_run(store: &Store, id: Option<&RunId>) -> Result<RunHeader, Error> {
    let advice = "start one with `counterfoil run prices --input FILE`";
    if id.is_none() {
        let latest = store.snapshot()?.runs()?.into_iter().rfind(|run| run.catalogue.is_some());
        let folder = store.folder().display();
        return latest
            .ok_or_else(|| Error::Usage(format!("no run in {folder} has a catalogue; {advice}")));
    }
    let run = store.find_run(id)?;
    match run.catalogue {
        Some(_) => Ok(run),
        None => Err(Error::Usage(format!("the run {} has no catalogue; {advice}", run.id))),
    }
}

pub fn comparison(
    store: &Store,
    run: Option<&RunId>,
    query: &ComparisonQuery,
) -> Result<Comparison, Error> {
    let (run, snapshot) = (find_price_run(store, run)?, store.snapshot()?);
    let offers = Offers::read(&snapshot, &run, query.max_age)?;
    let mut rivals: Vec<&Offer> = offers.all.iter().filter(|offer| offer.is_rival).collect();
    rivals.sort_by_key(|offer| offer.product);
    let mut rest = &rivals[..];
    let mut all = Vec::with_capacity(offers.products.len());
    for product in 0..offers.products.len() as ProductNo {
        let (own, later) =
            rest.split_at(rest.iter().take_while(|it| it.product == product).count());
        rest = later;
        let is_a_product =
            offers.product(product).is_some_and(|it| it.sku.is_some() || it.name.is_some());
        let is_doubtful = offers.product(product).is_some_and(|it| it.is_doubtful);
        if !own.is_empty() || (is_a_product && !is_doubtful) {
            all.push(Figures::of(product, own, &offers));
        }
    }
    let summary = Summary::of(&all);
    if let Some(only) = query.only {
        all.retain(|figures| figures.is(only));
    }
    if let Some(search) = query.search.as_deref().map(Search::new) {
        let found = offers.products_matching(&snapshot, &run, &search)?;
        all.retain(|figures| found.contains(&figures.product));
    }
    if query.by_gap {
        all.sort_by_key(|it| {
            (it.rank.is_none(), it.gap_percent.map(|gap| gap.0), Reverse(it.unread))
        });
    }
    let page = all.iter().skip(query.offset).take(query.limit.unwrap_or(usize::MAX));
    let details = Details {
        keys: snapshot.keys(run.number, run.total)?,
        accepted: snapshot
            .status_index_where(run.number, usize::MAX, |it| it.status == Status::Accepted)?,
        snapshot: &snapshot,
        run: &run,
        offers: &offers,
        brief: query.brief,
    };
    let products = page.map(|figures| details.product(figures)).collect::<Result<_, _>>()?;
    let assumed_currency = offers.assumed_currency();
    Ok(Comparison { run_id: run.id.clone(), summary, assumed_currency, total: all.len(), products })
}

impl<'o> Figures<'o> {
    fn of(product: ProductNo, own: &[&'o Offer], offers: &'o Offers) -> Self {
        let mut rivals: Vec<(&Offer, Standing)> = Vec::with_capacity(own.len());
        for offer in own {
            if rivals.iter().all(|(known, _)| known.item != offer.item) {
                rivals.push((offer, offers.standing(offer)));
            }
        }
        let counted = || {
            let counted = rivals.iter().filter(|(_, standing)| *standing == Standing::Compared);
            counted.filter_map(|(offer, _)| {
                offers.price(offer).map(|(at, it)| (*offer, *at, it.price))
            })
        };
        let lowest = counted().min_by_key(|(.., price)| *price);
        let ours = offers.product(product).and_then(|it| it.our_price).map(|it| it.0);
        let both = ours.zip(lowest.map(|(.., price)| price));
        Self {
            product,
            lowest,
            gap_percent: both
                .and_then(|(ours, lowest)| percent_of(lowest.saturating_sub(ours), ours)),
            rank: both.map(|(ours, _)| 1 + counted().filter(|(.., price)| *price < ours).count()),
            unread: rivals.iter().filter(|(_, standing)| standing.is_unread()).count(),
            rivals,
        }
    }

    fn is(&self, position: Position) -> bool {
        match position {
            Position::Undercut => self.rank > Some(1),
            Position::Cheapest => self.rank == Some(1),
            Position::Unread => self.unread > 0,
        }
    }
}

impl Summary {
    fn of(all: &[Figures]) -> Self {
        let count = |position| all.iter().filter(|figures| figures.is(position)).count();
        let (undercut, cheapest) = (count(Position::Undercut), count(Position::Cheapest));
        Self {
            products: all.len(),
            undercut,
            cheapest,
            unknown: all.len() - undercut - cheapest,
            offers: all.iter().map(|figures| figures.rivals.len()).sum(),
            unread: all.iter().map(|figures| figures.unread).sum(),
        }
    }
}

/// What the listed products need beyond their figures.
struct Details<'a> {
    snapshot: &'a Snapshot,
    run: &'a RunHeader,
    offers: &'a Offers,
    keys: Vec<String>,
    accepted: Vec<crate::engine::ItemNo>,
    brief: bool,
}

impl Details<'_> {
    fn product(&self, figures: &Figures) -> Result<ComparedProduct, StoreError> {
        let product = self.offers.product(figures.product).cloned().unwrap_or_default();
        let lowest = figures.lowest.map(|(.., price)| Amount(price));
        let margin =
            |price: Option<Amount>| percent_of(price?.0.saturating_sub(product.cost?.0), price?.0);
        let is_lowest = |offer: &Offer| figures.lowest.is_some_and(|it| it.0.item == offer.item);
        let rivals = figures
            .rivals
            .iter()
            .filter(|(offer, standing)| {
                !self.brief || *standing != Standing::Compared || is_lowest(offer)
            })
            .map(|(offer, standing)| self.rival(offer, *standing, is_lowest(offer)));
        let rivals: Vec<Rival> = rivals.collect::<Result<_, _>>()?;
        let cheapest = rivals.iter().find(|rival| rival.is_lowest);
        let name = match (&product.name, &product.sku, figures.rivals.first()) {
            (None, None, Some((offer, _))) => {
                let output = super::ItemResult::read(self.snapshot, self.run, offer.item)?.output;
                output.get("name").and_then(|name| name.as_str()).map(String::from)
            }
            _ => product.name.clone(),
        };
        Ok(ComparedProduct {
            name,
            our_price: product.our_price,
            currency: self.offers.currency_of(figures.product).map(String::from),
            lowest,
            lowest_at: cheapest.map(|rival| rival.competitor.clone()),
            gap: lowest
                .zip(product.our_price)
                .map(|(lowest, ours)| Amount(lowest.0.saturating_sub(ours.0))),
            gap_percent: figures.gap_percent,
            rank: figures.rank,
            offers: figures.rivals.len(),
            unread: figures.unread,
            cost: product.cost,
            margin_percent: margin(product.our_price),
            margin_at_lowest_percent: margin(lowest),
            lowest_url: cheapest.map(|rival| rival.url.clone()),
            lowest_observed_at: cheapest.and_then(|rival| rival.observed_at.clone()),
            fresh_until: figures.lowest.map(|(_, at, _)| at.plus(self.offers.max_age).to_string()),
            problem: (!product.problems.is_empty()).then(|| product.problems.join("; ")),
            sku: product.sku,
            rivals,
        })
    }

    fn rival(
        &self,
        offer: &Offer,
        standing: Standing,
        is_lowest: bool,
    ) -> Result<Rival, StoreError> {
        let url = self.keys.get(offer.item as usize).cloned().unwrap_or_default();
        let (at, quote, run_id) = match self.offers.price(offer) {
            _ if standing == Standing::OtherProduct => (None, None, None),
            Some((at, quote)) => (Some(*at), Some(quote.clone()), Some(self.run.id.to_string())),
            None => {
                match self.snapshot.memory(&self.run.task, &url)?.previous(self.run.id.as_str()) {
                    Some(last) => (
                        Some(last.at),
                        Quote::of(&self.snapshot.held(&last.output)?),
                        Some(last.run.clone()),
                    ),
                    None => (None, None, None),
                }
            }
        };
        Ok(Rival {
            competitor: offer.competitor.clone(),
            url,
            standing,
            price: quote.as_ref().map(|quote| Amount(quote.price)),
            unit: quote.as_ref().and_then(|quote| quote.unit.clone()),
            currency: quote.map(|quote| quote.currency),
            observed_at: at.map(|at| at.to_string()),
            run_id,
            is_lowest,
            is_accepted: self.accepted.binary_search(&offer.item).is_ok(),
        })
    }
}
