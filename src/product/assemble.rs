//! Runs the parts of the reader in order, and fills in the reading.

use serde_json::{Value, json};
use url::Url;

use super::dom::{Element, Outline};
use super::head::Head;
use super::locale::Locale;
use super::markup::{Markup, Offer};
use super::page_kind::PageFacts;
use super::phrases::Words;
use super::region::Regions;
use super::selectors::{Selected, value_of};
use super::stock::Notices;
use super::unique::only;
use super::verdict::{DoubtReason, Finding, PriceEvidence};
use super::visible::{self, Headline};
use super::vocabulary::PRICE_WITHHELD;
use super::{
    Availability, Candidate, Doubt, DoubtKind, Reading, Role, Selectors, Source, explain, layouts,
    title, variants,
};

const MAX_CANDIDATES: usize = 16;
const MAX_OFFERS_KEPT: usize = 4;

pub fn reading(html: &str, outline: &Outline, url: &Url, selectors: &Selectors) -> Reading {
    let selected = Selected { selectors, outline };
    let head = Head::of(outline, url);
    let layout = layouts::recognise(outline);
    let title = selected.name().filter(|name| !name.span().is_empty());
    let title = title
        .or(layout.as_ref().map(|layout| layout.title))
        .or_else(|| title::find(outline, &head));
    let regions = Regions::new(outline, &head, title);

    let mut markup = Markup::of(outline, &head, &regions);
    markup.describes_a_product |= layout.is_some();
    if let Some(code) = selected.currency() {
        markup.currencies = vec![code];
        markup
            .offers
            .iter_mut()
            .chain(&mut markup.unconfirmed)
            .for_each(|offer| offer.currency = Some(code));
    }
    let choice = variants::choose(&mut markup.offers, outline, &head, &regions);
    let locale = Locale::new(outline, &head, markup.currencies.clone());
    let amounts = visible::amounts(outline, &regions, &locale);
    let headline = match layout.as_ref().map(|layout| layout.price) {
        Some(Some((place, kind))) => Headline::in_place(&amounts, place, kind),
        // The layout's place is empty, so any amount is another seller's or another product's.
        Some(None) if markup.offers.is_empty() => Headline::default(),
        _ => Headline::by_title(&amounts, &regions),
    };
    let scene = PageFacts {
        html,
        outline,
        head: &head,
        regions: &regions,
        markup: &markup,
        amounts: &amounts,
        headline: &headline,
    };
    let case = PriceEvidence {
        markup: &markup,
        amounts: &amounts,
        headline: &headline,
        regions: &regions,
        locale: &locale,
        choice,
        rendered: outline.rendered,
        withholds_price: withholds_price(outline, title),
    };

    let mut reading = Reading {
        name: selected.name().map(value_of).or(markup.name.clone()).or(title.map(Element::content)),
        sku: markup.sku.clone().or(layout.as_ref().and_then(|layout| layout.sku.clone())),
        candidates: candidates(&markup, &headline),
        canonical: head.canonical.as_ref().map(Url::to_string),
        fragment: json!({}),
        ..Reading::default()
    };
    let mut offers: Vec<&Offer> =
        markup.offers.iter().filter(|offer| offer.role == Role::Current).collect();
    let outcome = match &selectors.price {
        Some(selector) => take_selected(&mut reading, selector, &selected, &locale)
            .map_err(|doubt| scene.obstacle().unwrap_or(doubt)),
        None => judge(&scene, &case, &reading.candidates).map(|finding| {
            take_finding(&mut reading, &finding);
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

    let notices = Notices::of(outline, &regions, layout.and_then(|layout| layout.stock));
    let declared = declared_availability(&markup, &offers);
    reading.availability = selected.availability().or_else(|| notices.weigh(declared));
    reading.fragment["availability"] = json!({ "markup": declared, "text": notices.texts() });
    reading.fragment["name"] =
        json!({ "markup": markup.name, "text": title.map(Element::content) });
    reading
}

fn judge<'c, 'o>(
    scene: &PageFacts,
    case: &PriceEvidence<'c, 'o>,
    candidates: &[Candidate],
) -> Result<Finding<'c, 'o>, Doubt> {
    if let Some(doubt) = scene.obstacle() {
        return Err(doubt);
    }
    let verdict = case.decide().and_then(|finding| {
        // An article or a help page may mention one amount, too.
        let is_for_sale = !finding.offers.is_empty() || scene.offers_something();
        if is_for_sale { Ok(finding) } else { Err(DoubtReason::Nothing) }
    });
    verdict.map_err(|objection| explain::objection(objection, candidates))
}

fn take_finding(reading: &mut Reading, finding: &Finding) {
    reading.price = Some(finding.price);
    reading.currency = Some(finding.currency.code.to_owned());
    reading.evidence_note = explain::finding(finding);
    reading.price_selector = finding.shown.map(|shown| shown.element.css_path());
    reading.sku =
        only(finding.offers.iter().filter_map(|offer| offer.sku.clone())).or(reading.sku.take());
    let shown =
        finding.shown.map(|shown| json!({ "source": Source::VisibleText, "text": shown.text }));
    let offers = finding.offers.iter().take(MAX_OFFERS_KEPT).map(|offer| offer.evidence());
    reading.fragment["price"] = shown.into_iter().chain(offers).collect::<Value>();
}

fn take_selected(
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
        json!([{ "source": Source::Selector, "selector": selector, "text": text }]);
    Ok(())
}

/// Variants that share the price make the product available if any one of them is.
fn declared_availability(markup: &Markup, offers: &[&Offer]) -> Option<Availability> {
    let stated = offers.iter().filter_map(|offer| Some((offer.source, offer.availability?)));
    let best = stated.min_by_key(|(source, availability)| (*source, availability.is_sold_out()));
    let has_variants =
        markup.offers.iter().any(|offer| !offers.iter().any(|own| own.sku == offer.sku));
    best.map(|(_, availability)| availability)
        .or(markup.availability.filter(|_| offers.is_empty() || !has_variants))
}

fn withholds_price(outline: &Outline, title: Option<Element>) -> bool {
    let below = &outline.text()[title.map_or(0, |title| title.span().end)..];
    PRICE_WITHHELD.found_in(&Words::of(&below[..below.floor_char_boundary(300)]))
}

fn candidates(markup: &Markup, headline: &Headline) -> Vec<Candidate> {
    let shown = headline.lead.iter().chain(&headline.near).map(|shown| shown.candidate());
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
