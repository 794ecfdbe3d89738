//! The offers that a page publishes for machines.

mod attributes;
mod json;
mod open_graph;
mod schema;
mod shop_data;

use serde_json::{Value, json};

use super::dom::Outline;
use super::head::Head;
use super::region::Regions;
use super::title::Name;
use super::{Availability, Candidate, Role, Source};
use crate::money::Figure;

const MAX_OFFERS: usize = 2000;
const SHELL_BYTES: usize = 300;

#[derive(Clone)]
pub struct Offer {
    pub source: Source,
    pub figure: Figure,
    pub currency: Option<&'static str>,
    pub role: Role,
    pub availability: Option<Availability>,
    pub sku: Option<String>,
    pub url: Option<String>,
    /// Other values by which an address can ask for this offer.
    pub keys: Vec<String>,
    /// The markup that was read.
    pub evidence: Value,
}

impl Offer {
    fn new(source: Source, figure: Figure, evidence: Value) -> Self {
        Self {
            source,
            figure,
            currency: None,
            role: Role::Current,
            availability: None,
            sku: None,
            url: None,
            keys: Vec::new(),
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
            text: self
                .currency
                .map_or_else(|| amount.to_string(), |code| format!("{amount} {code}")),
            source: self.source,
            role: self.role,
        }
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
    availability: Option<Availability>,
    currency: Option<&'static str>,
    offers: Vec<Offer>,
}

/// What all the sources say about the page's own product.
#[derive(Default)]
pub struct Markup {
    pub name: Option<String>,
    pub sku: Option<String>,
    pub offers: Vec<Offer>,
    /// The availability of a product that has no priced offer.
    pub availability: Option<Availability>,
    pub currencies: Vec<&'static str>,
    /// Offers of a product whose name is not the page's. They can only confirm a price.
    pub unconfirmed: Vec<Offer>,
    pub describes_a_product: bool,
    pub describes_a_list: bool,
}

impl Markup {
    pub fn of(outline: &Outline, head: &Head, regions: &Regions) -> Self {
        let titles = [
            regions.title.map(|title| title.visible_text()),
            head.meta("og:title"),
            Some(&head.title),
        ];
        let titles = titles.into_iter().flatten().filter(|title| !title.is_empty());
        let is_shell = regions.title.is_none() && outline.text().len() < SHELL_BYTES;
        let subject = Subject { head, is_shell, titles: titles.map(Name::new).collect() };

        let mut markup = Self::default();
        let scripts = outline.tagged("script").filter(|script| {
            script.raw("type").is_some_and(|kind| kind.to_ascii_lowercase().contains("ld+json"))
        });
        let graphs = [
            (Source::JsonLd, scripts.flat_map(|script| json::documents(script.source())).collect()),
            (Source::Microdata, attributes::items(outline, regions, &attributes::MICRODATA)),
            (Source::Rdfa, attributes::items(outline, regions, &attributes::RDFA)),
        ];
        for (source, documents) in graphs {
            let graph = schema::Graph::new(source, &documents);
            markup.describes_a_list |= graph.describes_a_list();
            markup.adopt(graph.products(), &subject);
        }
        markup.adopt(open_graph::product(head).into_iter().collect(), &subject);
        markup.adopt(shop_data::variants(outline, regions), &subject);
        if markup.offers.is_empty() {
            markup.adopt(shop_data::application_state(outline, &subject), &subject);
        }
        markup
    }

    /// Takes those of one source's products that are the page's own.
    fn adopt(&mut self, products: Vec<Product>, subject: &Subject) {
        let fits: Vec<Option<usize>> =
            products.iter().map(|product| subject.fit(product)).collect();
        let best = fits.iter().copied().max().flatten();
        let is_alone = products.len() == 1;
        for (product, fit) in products.into_iter().zip(fits) {
            self.currencies.extend(
                product.offers.iter().filter_map(|offer| offer.currency).chain(product.currency),
            );
            // Some shops name the product with its reviews, and give its price in an unnamed item.
            if fit.is_some() && (fit == best || fit == Some(UNNAMED)) {
                self.describes_a_product |= product.name.is_some() || !product.offers.is_empty();
                self.name = self.name.take().or(product.name);
                self.sku = self.sku.take().or(product.sku);
                self.availability = self.availability.or(product.availability);
                self.offers.extend(
                    product.offers.into_iter().take(MAX_OFFERS.saturating_sub(self.offers.len())),
                );
            } else if is_alone {
                self.unconfirmed.extend(product.offers.into_iter().take(MAX_OFFERS));
            }
        }
    }
}

const UNNAMED: usize = 0;

/// What the page is about.
struct Subject<'o> {
    head: &'o Head<'o>,
    titles: Vec<Name>,
    /// Whether the page shows next to nothing, so that there is no name to compare with.
    is_shell: bool,
}

impl Subject<'_> {
    /// How well `product` fits the page, or `None` if it is some other product.
    fn fit(&self, product: &Product) -> Option<usize> {
        let url = product.url.as_ref().and_then(|url| self.head.public.join(url).ok());
        let is_here = url.map(|url| self.head.is_this_page(&url));
        let Some(name) = product.name.as_deref().map(Name::new) else {
            return (is_here != Some(false)).then_some(UNNAMED);
        };
        let likeness = self.titles.iter().map(|title| title.likeness(&name)).max().unwrap_or(0);
        // "Oak Desk Lamp" is an accessory on the page of an "Oak Desk".
        let resembles = self.titles.iter().any(|title| title.covers(&name))
            || (is_here.is_none() && likeness >= 70);
        match is_here {
            Some(true) => Some(if resembles { 300 } else { 101 }),
            Some(false) => {
                (likeness >= 90 || (resembles && likeness >= 50)).then_some(1 + likeness)
            }
            None if resembles => Some(if likeness >= 90 { 300 } else { 101 + likeness }),
            None => self.is_shell.then_some(1),
        }
    }
}
