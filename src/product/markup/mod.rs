//! The offers that a page publishes for machines.

mod attributes;
mod json;
mod open_graph;
mod schema;
mod shop_data;

use chrono::NaiveDate;
use rust_decimal::Decimal;
use serde_json::{Value, json};

use super::dom::{Dom, Tag};
use super::head::Head;
use super::region::Regions;
use super::title::Name;
use super::{Availability, Candidate, Condition, PriceSource, Role};
use crate::money::Figure;

const MAX_OFFERS: usize = 2000;
/// This many products make a list.
const MIN_LISTED: usize = 3;
/// A page with no title and less text than this is waiting for its scripts to fill it.
const BLANK_PAGE_BYTES: usize = 300;

/// One price that the markup gives for a product.
#[derive(Clone)]
pub struct Offer {
    pub source: PriceSource,
    pub figure: Figure,
    pub currency: Option<&'static str>,
    pub role: Role,
    pub availability: Option<Availability>,
    pub sku: Option<String>,
    pub url: Option<String>,
    /// Other values by which an address can ask for this offer.
    pub keys: Vec<String>,
    /// The last day on which the price holds.
    pub valid_until: Option<NaiveDate>,
    pub terms: Terms,
    /// The markup that was read.
    pub evidence: Value,
}

/// What an offer says besides its price and its stock.
#[derive(Clone, Default)]
pub struct Terms {
    /// The offer's own, or that of its variant.
    pub name: Option<String>,
    pub gtin: Option<String>,
    pub condition: Option<Condition>,
    pub seller: Option<String>,
    pub shipping: Option<Decimal>,
    pub includes_tax: bool,
}

impl Offer {
    fn new(source: PriceSource, figure: Figure, evidence: Value) -> Self {
        Self {
            source,
            figure,
            currency: None,
            role: Role::Current,
            availability: None,
            sku: None,
            url: None,
            keys: Vec::new(),
            valid_until: None,
            terms: Terms::default(),
            evidence,
        }
    }

    pub fn candidate(&self) -> Candidate {
        let amount = match self.figure {
            Figure::Certain(amount) | Figure::Either { fractional: amount, .. } => amount,
        };
        Candidate {
            price: self.figure.certain(),
            currency: self.currency.map(str::to_owned),
            text: self.currency.map_or(amount.to_string(), |code| format!("{amount} {code}")),
            source: self.source,
            role: self.role,
            code: self.currency,
            place: None,
            basis: Default::default(),
        }
    }

    pub fn has_expired(&self, today: NaiveDate) -> bool {
        self.valid_until.is_some_and(|last_day| last_day < today)
    }

    pub fn evidence(&self) -> Value {
        json!({ "source": self.source, "markup": self.evidence })
    }
}

/// A product as one source describes it.
#[derive(Default)]
struct Product {
    name: Option<String>,
    url: Option<String>,
    sku: Option<String>,
    gtin: Option<String>,
    brand: Option<String>,
    availability: Option<Availability>,
    currency: Option<&'static str>,
    offers: Vec<Offer>,
}

impl Product {
    fn has_many_prices(&self) -> bool {
        let first = self.offers.first();
        let differs = |offer: &&Offer| {
            first.is_some_and(|first| {
                offer.currency == first.currency && offer.figure != first.figure
            })
        };
        let others = self.offers.iter().filter(|offer| offer.role == Role::Current).filter(differs);
        others.count() + 1 >= MIN_LISTED
    }
}

/// What all the sources say about the page's own product.
#[derive(Default)]
pub struct Markup {
    pub name: Option<String>,
    pub sku: Option<String>,
    pub gtin: Option<String>,
    pub brand: Option<String>,
    pub offers: Vec<Offer>,
    /// The availability of a product that has no priced offer.
    pub availability: Option<Availability>,
    pub currencies: Vec<&'static str>,
    /// Offers of a product whose name is not the page's. They can only name a currency.
    pub unconfirmed: Vec<Offer>,
    pub describes_a_product: bool,
    pub describes_a_list: bool,
    pub describes_an_article: bool,
}

impl Markup {
    pub fn of(dom: &Dom, head: &Head, regions: &Regions) -> Self {
        let heading = regions.title.map(|title| title.visible_text());
        let titles = [heading, head.meta("og:title"), Some(&head.title)];
        let titles = titles.into_iter().flatten().filter(|title| !title.is_empty());
        let is_blank = regions.title.is_none() && dom.text().len() < BLANK_PAGE_BYTES;
        let subject = Subject { head, is_blank, titles: titles.map(Name::new).collect() };

        let mut markup = Self::default();
        let scripts = dom.tagged(Tag::Script).filter(|script| {
            script.raw("type").is_some_and(|kind| kind.to_ascii_lowercase().contains("ld+json"))
        });
        let graphs = [
            (
                PriceSource::JsonLd,
                scripts.flat_map(|script| json::documents(script.source())).collect(),
            ),
            (PriceSource::Microdata, attributes::items(dom, regions, &attributes::MICRODATA)),
            (PriceSource::Rdfa, attributes::items(dom, regions, &attributes::RDFA)),
        ];
        for (source, documents) in graphs {
            let graph = schema::Graph::new(source, &documents);
            markup.describes_a_list |= graph.describes_a_list();
            markup.describes_an_article |= graph.describes_an_article();
            markup.merge(graph.products(), &subject);
        }
        match open_graph::product(head) {
            // Some themes write a price tag for each product in a list.
            Some(tags) if tags.has_many_prices() => markup.describes_a_list = true,
            tags => markup.merge(tags.into_iter().collect(), &subject),
        }
        markup.merge(shop_data::variants(dom, regions), &subject);
        if markup.offers.is_empty() {
            markup.merge(shop_data::application_state(dom, &subject), &subject);
        }
        markup
    }

    pub fn with_role(&self, role: Role) -> impl Iterator<Item = &Offer> {
        self.offers.iter().filter(move |offer| offer.role == role)
    }

    /// Takes those of one source's products that are the page's own.
    fn merge(&mut self, products: Vec<Product>, subject: &Subject) {
        let scores: Vec<_> = products.iter().map(|product| subject.score(product)).collect();
        let best = scores.iter().copied().max().flatten();
        let is_alone = products.len() == 1;
        let others = scores.iter().filter(|score| score.is_none()).count();
        self.describes_a_list |= others >= MIN_LISTED && best.is_none();
        for (product, score) in products.into_iter().zip(scores) {
            self.currencies.extend(product.offers.iter().filter_map(|offer| offer.currency));
            self.currencies.extend(product.currency);
            // Some shops name the product with its reviews, and give its price in an unnamed item.
            if score.is_some() && (score == best || score == Some(UNNAMED)) {
                self.describes_a_product |= product.name.is_some() || !product.offers.is_empty();
                self.name = self.name.take().or(product.name);
                self.sku = self.sku.take().or(product.sku);
                self.gtin = self.gtin.take().or(product.gtin);
                self.brand = self.brand.take().or(product.brand);
                self.availability = self.availability.or(product.availability);
                let remaining = MAX_OFFERS.saturating_sub(self.offers.len());
                self.offers.extend(product.offers.into_iter().take(remaining));
            } else if is_alone {
                self.unconfirmed.extend(product.offers.into_iter().take(MAX_OFFERS));
            }
        }
    }
}

/// The score of a product that has no name to compare.
const UNNAMED: usize = 0;

/// What the page is about.
struct Subject<'d> {
    head: &'d Head<'d>,
    titles: Vec<Name>,
    /// Whether the page shows next to nothing, so that there is no name to compare with.
    is_blank: bool,
}

impl Subject<'_> {
    /// How well `product` matches the page, or `None` if it is some other product.
    fn score(&self, product: &Product) -> Option<usize> {
        let url = product.url.as_ref().and_then(|url| self.head.public.join(url).ok());
        let is_here = url.map(|url| self.head.is_this_page(&url));
        let Some(name) = product.name.as_deref().map(Name::new) else {
            return (is_here != Some(false)).then_some(UNNAMED);
        };
        let similarity = self.titles.iter().map(|title| title.similarity(&name)).max().unwrap_or(0);
        // "Oak Desk Lamp" is an accessory on the page of an "Oak Desk".
        let resembles = self.titles.iter().any(|title| title.covers(&name))
            || (is_here.is_none() && similarity >= 70);
        match is_here {
            Some(true) => Some(if resembles { 300 } else { 101 }),
            Some(false) => {
                (similarity >= 90 || (resembles && similarity >= 50)).then_some(1 + similarity)
            }
            None if resembles => Some(if similarity >= 90 { 300 } else { 101 + similarity }),
            None => self.is_blank.then_some(1),
        }
    }
}
