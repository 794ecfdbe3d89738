//! Decides a page's price, and fills in the reading.

use chrono::NaiveDate;
use serde_json::json;
use url::Url;

use super::dom::Element;
use super::lesson::{Lessons, Price};
use super::markup::{Markup, Offer};
use super::page::Page;
use super::selectors::value_of;
use super::stock::StockNotices;
use super::unique::only;
use super::verdict::{FoundPrice, MarkedUpPrice, PriceEvidence};
use super::{
    Availability, Candidate, Details, Doubt, DoubtKind, PriceBasis, PriceSource, Reading, Role,
    TaxBasis, details, explain,
};

const MAX_CANDIDATES: usize = 16;
const MAX_OFFERS_KEPT: usize = 4;

pub fn reading(page: &Page, lessons: Lessons) -> Reading {
    let Page { facts, evidence, selected, layout } = page;
    let PriceEvidence { dom, markup, regions, today, .. } = *evidence;
    let title = regions.title.map(Element::content);
    let mut reading = Reading {
        name: selected.name().map(value_of).or(markup.name.clone()).or(title.clone()),
        details: details::of_product(markup),
        candidates: candidates(evidence),
        canonical: facts.head.canonical.as_ref().map(Url::to_string),
        fragment: json!({}),
        ..Reading::default()
    };
    if let Some(layout) = layout {
        reading.details.sku = reading.details.sku.or(layout.sku.clone());
        reading.details.seller.clone_from(&layout.seller);
    }
    let mut offers: Vec<&Offer> = evidence.live_offers().collect();
    match page.price(lessons, &mut reading.candidates) {
        Ok(Price::Shown(found)) => {
            record_finding(&mut reading, &found, evidence, selected.selectors.price.as_deref());
            if !found.offers.is_empty() {
                offers = found.offers;
            }
        }
        Ok(Price::MarkedUp(found)) => {
            record_marked_up(&mut reading, &found);
            offers = found.offers;
            let PriceBasis { is_before_tax, unit } =
                details::basis_of_marked_up(reading.price, evidence);
            reading.details = Details {
                tax: is_before_tax.then_some(TaxBasis::Excluded),
                unit_price: reading.price.filter(|_| unit.is_some()),
                unit,
                ..details::of_page(&offers, reading.details, evidence)
            };
        }
        Err(doubt) => {
            reading.evidence_note.clone_from(&doubt.detail);
            let describes_product = matches!(doubt.kind, DoubtKind::NoPrice | DoubtKind::Conflict);
            reading.doubt = Some(doubt);
            if !describes_product {
                return Reading { name: None, details: Details::default(), ..reading };
            }
            reading.details = details::of_page(&offers, reading.details, evidence);
            reading.fragment["price"] =
                offers.iter().take(MAX_OFFERS_KEPT).map(|offer| offer.evidence()).collect();
        }
    }

    let notices = StockNotices::of(dom, regions, layout.as_ref().and_then(|layout| layout.stock));
    let declared = declared_availability(markup, &offers, today);
    reading.availability = selected.availability().or_else(|| notices.availability(declared));
    reading.fragment["availability"] = json!({ "markup": declared, "text": notices.texts() });
    reading.fragment["name"] = json!({ "markup": markup.name, "text": title });
    reading
}

impl<'c, 'd> Page<'c, 'd> {
    /// What a price selector matches joins `candidates`.
    pub fn price(
        &self,
        lessons: Lessons,
        candidates: &mut Vec<Candidate>,
    ) -> Result<Price<'c, 'd>, Doubt> {
        let Self { facts, evidence, selected, .. } = self;
        if let Some(doubt) = facts.doubt() {
            return Err(doubt);
        }
        let chosen = match &selected.selectors.price {
            Some(css) => {
                Some(selected.price(css, evidence.amounts, evidence.locale, candidates)?)
            }
            None => None,
        };
        lessons.decide(evidence, chosen).map_err(|reason| explain::doubt(reason, candidates))
    }
}

fn record_finding(
    reading: &mut Reading,
    found: &FoundPrice,
    evidence: &PriceEvidence,
    selector: Option<&str>,
) {
    reading.price = Some(found.price);
    reading.currency = Some(found.currency.code.to_owned());
    reading.evidence_note = explain::finding(found, selector);
    reading.lessons.clone_from(&found.lessons);
    reading.price_selector = Some(found.shown.element.css_path());
    let product = std::mem::take(&mut reading.details);
    reading.details = details::of_offer(found, product, evidence);
    if let Some(name) = &mut reading.name
        && let Some(variant) = unnumbered_variant(found, evidence.markup)
    {
        *name =
            if variant.contains(name.as_str()) { variant } else { format!("{name}, {variant}") };
    }
    let text = found.shown.text;
    let shown = match selector {
        Some(css) => json!({ "source": PriceSource::Selector, "selector": css, "text": text }),
        None => json!({ "source": PriceSource::VisibleText, "text": text }),
    };
    let offers = found.offers.iter().take(MAX_OFFERS_KEPT).map(|offer| offer.evidence());
    reading.fragment["price"] = [shown].into_iter().chain(offers).collect();
}

/// The name of the variant that the price is for, where no code tells it from those at other prices.
fn unnumbered_variant(found: &FoundPrice, markup: &Markup) -> Option<String> {
    let has_code = |offer: &&Offer| {
        let shares_sku = |other: &Offer| other.figure != offer.figure && other.sku == offer.sku;
        offer.terms.gtin.is_some() || !markup.with_role(Role::Current).any(shares_sku)
    };
    if found.offers.iter().any(has_code) {
        return None;
    }
    let name = only(found.offers.iter().filter_map(|offer| offer.terms.name.clone()))?;
    Some(name).filter(|name| Some(name) != markup.name.as_ref())
}

fn record_marked_up(reading: &mut Reading, found: &MarkedUpPrice) {
    reading.price = Some(found.price);
    reading.currency = Some(found.currency.to_owned());
    reading.evidence_note = explain::marked_up(found);
    reading.lessons.clone_from(&found.lessons);
    reading.fragment["price"] =
        found.offers.iter().take(MAX_OFFERS_KEPT).map(|offer| offer.evidence()).collect();
}

/// Variants that share the price make the product available if any one of them is.
fn declared_availability(
    markup: &Markup,
    offers: &[&Offer],
    today: NaiveDate,
) -> Option<Availability> {
    let stated = offers.iter().filter_map(|offer| Some((offer.source, offer.availability?)));
    let best = stated.min_by_key(|(source, availability)| (*source, availability.is_sold_out()));
    let is_other_variant = |offer: &Offer| !offers.iter().any(|own| own.sku == offer.sku);
    match best {
        Some((_, availability)) => Some(availability),
        None if !offers.is_empty() && markup.offers.iter().any(is_other_variant) => None,
        // An expired offer still shows that a product sold out, but not that it is in stock.
        None if markup.offers.iter().any(|offer| offer.has_expired(today)) => {
            markup.availability.filter(|availability| availability.is_sold_out())
        }
        None => markup.availability,
    }
}

fn candidates(evidence: &PriceEvidence) -> Vec<Candidate> {
    let PriceEvidence { markup, area, .. } = evidence;
    let shown = area.main.iter().chain(&area.near).map(|shown| (shown.candidate(), Some(shown)));
    let marked_up = markup.offers.iter().map(|offer| (offer.candidate(), None));
    let mut all: Vec<_> = shown.chain(marked_up).collect();
    all.sort_by_key(|(candidate, _)| !matches!(candidate.role, Role::Current | Role::Range));
    let mut distinct: Vec<(Candidate, _)> = Vec::new();
    for (candidate, shown) in all {
        if distinct.len() < MAX_CANDIDATES && distinct.iter().all(|it| it.0 != candidate) {
            distinct.push((candidate, shown));
        }
    }
    distinct
        .into_iter()
        .map(|(plain, shown)| shown.map_or(plain, |it| evidence.placed(it)))
        .collect()
}
