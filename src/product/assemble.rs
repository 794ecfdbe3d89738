//! Runs the parts of the reader in order, and fills in the reading.

use chrono::NaiveDate;
use serde_json::json;
use url::Url;

use super::dom::{Dom, Element};
use super::head::Head;
use super::locale::Locale;
use super::markup::{Markup, Offer};
use super::page_kind::PageFacts;
use super::region::Regions;
use super::selectors::{Selected, value_of};
use super::stock::StockNotices;
use super::verdict::{FoundPrice, PriceEvidence};
use super::visible::{self, PriceArea};
use super::{
    Availability, Candidate, Details, Doubt, DoubtKind, PriceSource, Reading, Role, Selectors,
    details, explain, layouts, title, variants,
};

const MAX_CANDIDATES: usize = 16;
const MAX_OFFERS_KEPT: usize = 4;

pub fn reading(
    html: &str,
    dom: &Dom,
    url: &Url,
    selectors: &Selectors,
    today: NaiveDate,
) -> Reading {
    let selected = Selected { selectors, dom };
    let head = Head::of(dom, url);
    let layout = layouts::recognise(dom);
    let title = selected.name().filter(|name| !name.span().is_empty());
    let title = title.or(layout.as_ref().map(|layout| layout.title));
    let title = title.or_else(|| title::find(dom, &head));
    let regions = Regions::new(dom, &head, title, &selectors.buy_buttons);

    let mut markup = Markup::of(dom, &head, &regions);
    markup.describes_a_product |= layout.is_some();
    if let Some(code) = selected.currency() {
        markup.currencies = vec![code];
        for offer in markup.offers.iter_mut().chain(&mut markup.unconfirmed) {
            offer.currency = Some(code);
        }
    }
    let choice = variants::choose(&mut markup.offers, dom, &head, &regions);
    let locale = Locale::new(dom, &head, markup.currencies.clone());
    let amounts = visible::amounts(dom, &regions, &locale, |number, element| {
        let is_marked_up = || {
            let figure = number.figure().filter(|figure| figure.largest().scale() == 2);
            element.visible_text().len() == number.span.len()
                && markup
                    .with_role(Role::Current)
                    .take(MAX_OFFERS_KEPT)
                    .any(|offer| Some(offer.figure) == figure)
        };
        selected.holds_price(element) || is_marked_up()
    });
    let area = match layout.as_ref().map(|layout| layout.price) {
        Some(Some((place, kind))) => PriceArea::in_place(&amounts, place, kind),
        // The layout's place is empty, so any amount is another seller's or another product's.
        Some(None) if markup.offers.is_empty() => PriceArea::default(),
        _ => PriceArea::by_title(&amounts, &regions),
    };
    let facts = PageFacts {
        html,
        dom,
        head: &head,
        regions: &regions,
        markup: &markup,
        amounts: &amounts,
        area: &area,
    };
    let evidence = PriceEvidence {
        dom,
        markup: &markup,
        amounts: &amounts,
        area: &area,
        regions: &regions,
        locale: &locale,
        choice,
        today,
        declares_a_product: markup.describes_a_product || head.declares_a_product(),
    };

    let mut reading = Reading {
        name: selected.name().map(value_of).or(markup.name.clone()).or(title.map(Element::content)),
        details: details::of_product(&markup),
        candidates: candidates(&markup, &area),
        canonical: head.canonical.as_ref().map(Url::to_string),
        fragment: json!({}),
        ..Reading::default()
    };
    if let Some(layout) = &layout {
        reading.details.sku = reading.details.sku.or(layout.sku.clone());
        reading.details.seller.clone_from(&layout.seller);
    }
    let mut offers: Vec<&Offer> = evidence.live_offers().collect();
    let outcome = find_price(&facts, &evidence, &selected, &mut reading.candidates).map(|found| {
        record_finding(&mut reading, &found, &evidence, selectors.price.as_deref());
        if !found.offers.is_empty() {
            offers = found.offers;
        }
    });
    if let Err(doubt) = outcome {
        reading.evidence_note.clone_from(&doubt.detail);
        let describes_product = matches!(doubt.kind, DoubtKind::NoPrice | DoubtKind::Conflict);
        reading.doubt = Some(doubt);
        if !describes_product {
            return Reading { name: None, details: Details::default(), ..reading };
        }
        reading.fragment["price"] =
            offers.iter().take(MAX_OFFERS_KEPT).map(|offer| offer.evidence()).collect();
    }

    let notices = StockNotices::of(dom, &regions, layout.and_then(|layout| layout.stock));
    let declared = declared_availability(&markup, &offers, today);
    reading.availability = selected.availability().or_else(|| notices.availability(declared));
    reading.fragment["availability"] = json!({ "markup": declared, "text": notices.texts() });
    reading.fragment["name"] =
        json!({ "markup": markup.name, "text": title.map(Element::content) });
    reading
}

fn find_price<'c, 'd>(
    facts: &PageFacts,
    evidence: &PriceEvidence<'c, 'd>,
    selected: &Selected<'d>,
    candidates: &mut Vec<Candidate>,
) -> Result<FoundPrice<'c, 'd>, Doubt> {
    if let Some(doubt) = facts.doubt() {
        return Err(doubt);
    }
    let chosen = match &selected.selectors.price {
        Some(css) => Some(selected.price(css, evidence.amounts, evidence.locale, candidates)?),
        None => None,
    };
    evidence.decide(chosen).map_err(|reason| explain::doubt(reason, candidates))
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
    reading.price_selector = Some(found.shown.element.css_path());
    let product = std::mem::take(&mut reading.details);
    reading.details = details::of_offer(found, product, evidence.markup, evidence.dom);
    let text = found.shown.text;
    let shown = match selector {
        Some(css) => json!({ "source": PriceSource::Selector, "selector": css, "text": text }),
        None => json!({ "source": PriceSource::VisibleText, "text": text }),
    };
    let offers = found.offers.iter().take(MAX_OFFERS_KEPT).map(|offer| offer.evidence());
    reading.fragment["price"] = [shown].into_iter().chain(offers).collect();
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

fn candidates(markup: &Markup, area: &PriceArea) -> Vec<Candidate> {
    let shown = area.main.iter().chain(&area.near).map(|shown| shown.candidate());
    let mut all: Vec<Candidate> = shown.chain(markup.offers.iter().map(Offer::candidate)).collect();
    all.sort_by_key(|candidate| !matches!(candidate.role, Role::Current | Role::Range));
    let mut distinct = Vec::new();
    for candidate in all {
        if distinct.len() < MAX_CANDIDATES && !distinct.contains(&candidate) {
            distinct.push(candidate);
        }
    }
    distinct
}
