//! Runs the parts of the reader in order, and fills in the reading.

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
use super::unique::only;
use super::verdict::{DoubtReason, FoundPrice, PriceEvidence};
use super::visible::{self, PriceArea};
use super::vocabulary::PRICE_WITHHELD;
use super::{
    Availability, Candidate, Doubt, DoubtKind, PriceSource, Reading, Role, Selectors, explain,
    layouts, title, variants,
};

const MAX_CANDIDATES: usize = 16;
const MAX_OFFERS_KEPT: usize = 4;

pub fn reading(html: &str, dom: &Dom, url: &Url, selectors: &Selectors) -> Reading {
    let selected = Selected { selectors, dom };
    let head = Head::of(dom, url);
    let layout = layouts::recognise(dom);
    let title = selected.name().filter(|name| !name.span().is_empty());
    let title = title.or(layout.as_ref().map(|layout| layout.title));
    let title = title.or_else(|| title::find(dom, &head));
    let regions = Regions::new(dom, &head, title);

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
    let amounts = visible::amounts(dom, &regions, &locale);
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
        markup: &markup,
        amounts: &amounts,
        area: &area,
        regions: &regions,
        locale: &locale,
        choice,
        rendered: dom.rendered,
        withholds_price: withholds_price(dom, &regions),
    };

    let mut reading = Reading {
        name: selected.name().map(value_of).or(markup.name.clone()).or(title.map(Element::content)),
        sku: markup.sku.clone().or(layout.as_ref().and_then(|layout| layout.sku.clone())),
        candidates: candidates(&markup, &area),
        canonical: head.canonical.as_ref().map(Url::to_string),
        fragment: json!({}),
        ..Reading::default()
    };
    let mut offers: Vec<&Offer> = markup.with_role(Role::Current).collect();
    let outcome = match &selectors.price {
        Some(selector) => record_selected(&mut reading, selector, &selected, &locale)
            .map_err(|doubt| facts.doubt().unwrap_or(doubt)),
        None => find_price(&facts, &evidence, &reading.candidates).map(|finding| {
            record_finding(&mut reading, &finding);
            if !finding.offers.is_empty() {
                offers = finding.offers;
            }
        }),
    };
    if let Err(doubt) = outcome {
        reading.evidence_note.clone_from(&doubt.detail);
        let describes_product = matches!(doubt.kind, DoubtKind::NoPrice | DoubtKind::Conflict);
        reading.doubt = Some(doubt);
        if !describes_product {
            return Reading { name: None, sku: None, ..reading };
        }
        reading.fragment["price"] =
            offers.iter().take(MAX_OFFERS_KEPT).map(|offer| offer.evidence()).collect();
    }

    let notices = StockNotices::of(dom, &regions, layout.and_then(|layout| layout.stock));
    let declared = declared_availability(&markup, &offers);
    reading.availability = selected.availability().or_else(|| notices.availability(declared));
    reading.fragment["availability"] = json!({ "markup": declared, "text": notices.texts() });
    reading.fragment["name"] =
        json!({ "markup": markup.name, "text": title.map(Element::content) });
    reading
}

fn find_price<'c, 'd>(
    facts: &PageFacts,
    evidence: &PriceEvidence<'c, 'd>,
    candidates: &[Candidate],
) -> Result<FoundPrice<'c, 'd>, Doubt> {
    if let Some(doubt) = facts.doubt() {
        return Err(doubt);
    }
    match evidence.decide() {
        Ok(finding) if !finding.offers.is_empty() || facts.offers_something() => Ok(finding),
        // An article or a help page may mention one amount, too.
        Ok(_) => Err(explain::doubt(DoubtReason::Nothing, candidates)),
        Err(reason) => Err(explain::doubt(reason, candidates)),
    }
}

fn record_finding(reading: &mut Reading, finding: &FoundPrice) {
    reading.price = Some(finding.price);
    reading.currency = Some(finding.currency.code.to_owned());
    reading.evidence_note = explain::finding(finding);
    reading.price_selector = finding.shown.map(|shown| shown.element.css_path());
    let sku = only(finding.offers.iter().filter_map(|offer| offer.sku.clone()));
    reading.sku = sku.or(reading.sku.take());
    let shown = finding
        .shown
        .map(|shown| json!({ "source": PriceSource::VisibleText, "text": shown.text }));
    let offers = finding.offers.iter().take(MAX_OFFERS_KEPT).map(|offer| offer.evidence());
    reading.fragment["price"] = shown.into_iter().chain(offers).collect();
}

fn record_selected(
    reading: &mut Reading,
    selector: &str,
    selected: &Selected,
    locale: &Locale,
) -> Result<(), Doubt> {
    let (price, currency, element) = selected.price(selector, locale, &mut reading.candidates)?;
    let text = value_of(element);
    reading.price = Some(price);
    reading.currency = Some(currency.code.to_owned());
    reading.evidence_note = format!("The price selector `{selector}` matches \"{text}\".");
    reading.price_selector = (!element.span().is_empty()).then(|| element.css_path());
    reading.fragment["price"] =
        json!([{ "source": PriceSource::Selector, "selector": selector, "text": text }]);
    Ok(())
}

/// Variants that share the price make the product available if any one of them is.
fn declared_availability(markup: &Markup, offers: &[&Offer]) -> Option<Availability> {
    let stated = offers.iter().filter_map(|offer| Some((offer.source, offer.availability?)));
    let best = stated.min_by_key(|(source, availability)| (*source, availability.is_sold_out()));
    let is_other_variant = |offer: &Offer| !offers.iter().any(|own| own.sku == offer.sku);
    match best {
        Some((_, availability)) => Some(availability),
        None if !offers.is_empty() && markup.offers.iter().any(is_other_variant) => None,
        None => markup.availability,
    }
}

fn withholds_price(dom: &Dom, regions: &Regions) -> bool {
    let below = &dom.text()[regions.title_span().end..];
    PRICE_WITHHELD.found_in_text(&below[..below.floor_char_boundary(300)])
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
