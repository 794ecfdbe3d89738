//! What a page says about an offer, besides its price and its stock.

use std::ops::Range;

use rust_decimal::Decimal;

use super::dom::{Dom, Element, Tag};
use super::markup::{Markup, Offer};
use super::phrases::{Phrases, Words};
use super::unique::only;
use super::verdict::{FoundPrice, PriceEvidence};
use super::visible::{
    Closeness, PriceBlock, Shown, TaxNotices, ends_in_a_price_word, names_package, rate_in,
    tax_basis_in,
};
use super::{Condition, Details, PriceBasis, Role, TaxBasis};

const MAX_UNIT_BYTES: usize = 24;
/// The spaces and slashes in a rate such as "per 100 g inc. VAT", and before it.
const MAX_RATE_GAPS: usize = 8;
const UNIT_WORDS: [&str; 10] =
    ["/", "per ", "pro ", "je ", "le ", "au ", "par ", "por ", "al ", "za "];
/// On either side, with its own.
const LINES_NEAR_PRICE: usize = 3;
/// The text in one of these names a value beside it, or is one of several to choose from.
const LABELS_AND_CHOICES: [Tag; 8] =
    [Tag::Dt, Tag::Th, Tag::Td, Tag::Li, Tag::A, Tag::Label, Tag::Button, Tag::Select];

static EACH: Phrases = Phrases::starting("each|ea|stück|pièce|unidad|stuk");
static FREE_SHIPPING: Phrases = Phrases::anywhere(
    "free shipping|free delivery|free postage|free standard shipping|free standard delivery|\
    kostenloser versand|kostenlose lieferung|versandkostenfrei|livraison gratuite|envío gratis|\
    spedizione gratuita|frete grátis|gratis verzending|darmowa dostawa|doprava zdarma",
);
static NOT_THE_USUAL_COST: Phrases = Phrases::anywhere(
    "return*|express|next day|same day|international|free|rück*|retour*|kostenlos*|gratis|gratuit*|offerte|grátis|darmow*|zdarma|бесплатн*|*無料*",
);

static THRESHOLD: Phrases = Phrases::anywhere("orders|over|above|spend|ab|dès|desde|vanaf");
static SECOND_HAND: Phrases =
    Phrases::anywhere("used|refurbished|renewed|pre owned|open box|gebraucht|reconditionné|b ware");

/// What identifies the page's product, whether or not its price is known.
pub fn of_product(markup: &Markup) -> Details {
    let Markup { sku, gtin, brand, .. } = markup;
    Details { sku: sku.clone(), gtin: gtin.clone(), brand: brand.clone(), ..Details::default() }
}

pub fn of_offer(found: &FoundPrice, product: Details, evidence: &PriceEvidence) -> Details {
    let PriceEvidence { markup, dom, .. } = *evidence;
    let terms = || found.offers.iter().map(|offer| &offer.terms);
    let gtins = || terms().filter_map(|terms| terms.gtin.clone());
    let marked_tax = terms().any(|terms| terms.includes_tax).then_some(TaxBasis::Included);
    let (unit_price, unit) = unit_of(found.shown, &found.block, dom).unzip();
    Details {
        was_price: was_price(found, markup),
        sku: only(found.offers.iter().filter_map(|offer| offer.sku.clone())).or(product.sku),
        // Variants at one price have a GTIN each, and none of them is the page's.
        gtin: if gtins().next().is_some() { only(gtins()) } else { product.gtin },
        brand: product.brand,
        condition: condition(&found.offers, Some(&found.block), evidence),
        seller: only(terms().filter_map(|terms| terms.seller.clone())).or(product.seller),
        tax: found.tax.or(marked_tax),
        unit_price,
        unit,
        shipping: shipping(found, dom),
    }
}

/// The condition holds even where no visible amount is proved to be the price.
pub fn of_page(offers: &[&Offer], product: Details, evidence: &PriceEvidence) -> Details {
    let PriceEvidence { area, amounts, dom, regions, .. } = *evidence;
    let shown = area.main.as_ref().or(area.near.first());
    let block = shown.map(|shown| PriceBlock::around(shown, amounts, dom, regions));
    Details { condition: condition(offers, block.as_ref(), evidence), ..product }
}

pub fn basis_of<'d>(amount: &Shown<'d>, evidence: &PriceEvidence<'_, 'd>) -> PriceBasis {
    let PriceEvidence { amounts, dom, regions, .. } = *evidence;
    let block = PriceBlock::around(amount, amounts, dom, regions);
    // A notice on tax is then about that other amount.
    let has_net_beside = block.with_role(Role::BeforeTax).any(|it| !it.is_same_money(amount));
    let tax = TaxNotices::of(amount, &block, dom).basis().filter(|_| !has_net_beside);
    let unit = unit_of(amount, &block, dom).filter(|(price, _)| amount.figure.may_be(*price));
    PriceBasis {
        is_before_tax: amount.role == Role::BeforeTax || tax == Some(TaxBasis::Excluded),
        unit: unit.map(|(_, unit)| unit),
    }
}

/// Markup seldom says what its amount is for, but the page may show the same one.
pub fn basis_of_marked_up(price: Option<Decimal>, evidence: &PriceEvidence) -> PriceBasis {
    let mut same =
        evidence.area.near.iter().filter(|it| price.is_some_and(|price| it.figure.may_be(price)));
    let plain = same.clone().find(|it| it.role == Role::Current);
    plain.or_else(|| same.next()).map(|shown| basis_of(shown, evidence)).unwrap_or_default()
}

/// `offers` are those that give the price. With none, markup's others can still show that the
/// product is not new.
fn condition(
    offers: &[&Offer],
    block: Option<&PriceBlock>,
    evidence: &PriceEvidence,
) -> Option<Condition> {
    let others = evidence.live_offers().filter(|_| offers.is_empty());
    let marked = only(offers.iter().copied().chain(others).filter_map(|it| it.terms.condition));
    let title = evidence.regions.title.map(Element::visible_text);
    let names = || evidence.markup.name.as_deref().into_iter().chain(title);
    let remarks = || block.into_iter().flat_map(PriceBlock::remarks);
    // Shop software calls everything new unless it is told otherwise.
    let is_called_used = || remarks().chain(names()).any(|text| SECOND_HAND.found_in_text(text));
    marked
        .filter(|condition| {
            *condition != Condition::New || !(offers.is_empty() || is_called_used())
        })
        .or_else(|| shown_condition(remarks()))
        .or_else(|| names().find_map(named_condition))
}

/// From a text that says nothing else, such as "Condition: Used".
fn shown_condition<'t>(texts: impl Iterator<Item = &'t str>) -> Option<Condition> {
    let said = texts.filter_map(|line| {
        let words = Words::of(line);
        let words = words.unmasked().filter(|it| !["condition", "zustand", "état"].contains(it));
        match words.collect::<Vec<_>>().join(" ").as_str() {
            "new" | "neu" | "neuf" => Some(Condition::New),
            "used" | "pre owned" | "second hand" | "open box" | "b ware" | "gebraucht"
            | "occasion" => Some(Condition::Used),
            "refurbished" | "renewed" | "reconditionné" => Some(Condition::Refurbished),
            _ => None,
        }
    });
    // "New" is also a badge on a recent product.
    only(said).filter(|condition| *condition != Condition::New)
}

/// From a part of a name, as in "Teapot (Used)". A "Used Oil Drum" may well be new.
fn named_condition(name: &str) -> Option<Condition> {
    static ANY: Phrases = Phrases::anywhere(
        "used|refurbished|renewed|pre owned|open box|second hand|b ware|gebraucht|occasion|reconditionné",
    );
    static DENIED: Phrases = Phrases::anywhere("not|never|non|no|nicht|keine");
    static REFURBISHED: Phrases = Phrases::anywhere("refurbished|reconditionné");
    static USED: Phrases = Phrases::anywhere("pre owned|b ware|used like new");
    let words = Words::of(name);
    if !ANY.found_in(&words) || DENIED.found_in(&words) {
        None
    } else if REFURBISHED.found_in(&words) {
        Some(Condition::Refurbished)
    } else if USED.found_in(&words) {
        Some(Condition::Used)
    } else {
        let parts = name.split(['(', ')', '[', ']', ',', ':', '|', '–']);
        shown_condition(parts.flat_map(|part| part.split(" - ")))
    }
}

/// The price per unit that goes with a price, or that the price itself is.
fn unit_of(price: &Shown, block: &PriceBlock, dom: &Dom) -> Option<(Decimal, String)> {
    let per_unit = block.in_page_order().into_iter().filter(|it| it.role == Role::PerUnit);
    let is_sold_loose = price.role == Role::PerUnit;
    only(per_unit.filter_map(|it| unit_price(it, dom)))
        .or_else(|| is_sold_loose.then(|| unit_of_loose_goods(price, dom)).flatten())
        .or_else(|| unit_of_package(price, dom))
}

fn was_price(found: &FoundPrice, markup: &Markup) -> Option<Decimal> {
    let shown = found.former.iter().map(|former| {
        let split = found.block.split_number(former).map(|it| it.closeness);
        former.figure.certain().filter(|_| split <= Some(Closeness::NextBlock))
    });
    let shown: Vec<_> = shown.collect();
    if !shown.is_empty() {
        return only(shown).flatten();
    }
    // Among variants, a former price in markup could be any one's.
    only(markup.with_role(Role::Current).map(|offer| offer.figure))?;
    let marked =
        markup.with_role(Role::Former).filter(|it| it.currency == Some(found.currency.code));
    only(marked.filter_map(|offer| offer.figure.certain())).filter(|former| *former > found.price)
}

/// An amount such as "4.36 € / 100 ml", with its unit.
fn unit_price(amount: &Shown, dom: &Dom) -> Option<(Decimal, String)> {
    let after =
        dom.text()[amount.span.end..].trim_start_matches([' ', '*', '\n']).lines().next()?;
    Some((amount.figure.certain()?, unit_in(after)?))
}

/// The unit of the price itself, which may be named on a line close by, as in "Price per kg".
fn unit_of_loose_goods(price: &Shown, dom: &Dom) -> Option<(Decimal, String)> {
    let (before, after) = (&dom.text()[..price.span.start], &dom.text()[price.span.end..]);
    let lines =
        before.rsplit('\n').take(LINES_NEAR_PRICE).chain(after.lines().take(LINES_NEAR_PRICE));
    let clauses = lines.flat_map(|line| line.split([',', '(', ')', ':'])).map(str::trim);
    let units = clauses.filter_map(|clause| {
        // The title "Le Creuset" begins as "le kg" does.
        endings(clause).filter(|it| rate_in(it) == Some(Role::PerUnit)).find_map(unit_in)
    });
    Some((price.figure.certain()?, only(units)?))
}

/// The package that the price is for, if its own line or a caption next to it names one.
fn unit_of_package(price: &Shown, dom: &Dom) -> Option<(Decimal, String)> {
    let line = dom.lines_at(&price.span);
    let before = dom.text().get(line.start..price.span.start)?.trim_end_matches([':', ' ']);
    let after =
        dom.text().get(price.span.end..line.end)?.split('(').next()?.trim_matches([' ', '*']);
    // "12 per box" and "per box: 12" are counts, and the price may be for one piece.
    let is_count = |text: &str| text.starts_with(char::is_numeric) || text.contains(':');
    let is_alone = (before.is_empty() || ends_in_a_price_word(before))
        && (after.is_empty() || tax_basis_in(after).is_some());
    let neighbours = if is_alone { captions_next_to(&line, dom) } else { None };
    let captions = [before, after].into_iter().chain(neighbours.into_iter().flatten());
    let captions = captions.filter(|it| !is_count(it) && names_package(it));
    let units = captions.filter_map(|caption| endings(caption).find_map(unit_in));
    Some((price.figure.certain()?, only(units)?))
}

/// The lines above and below a price's that can only be about it. None if they name two units.
fn captions_next_to<'d>(line: &Range<usize>, dom: &'d Dom) -> Option<Vec<&'d str>> {
    let text = dom.text();
    let above = text[..line.start].rsplit('\n').skip(1).take(LINES_NEAR_PRICE);
    let below = text[line.end..].split('\n').skip(1).take(LINES_NEAR_PRICE);
    if above.clone().chain(below.clone()).any(|line| EACH.found_in_text(line)) {
        return None;
    }
    let below = caption_in(below).filter(|caption| !caption.ends_with(':'));
    let captions = caption_in(above).into_iter().chain(below).filter(|caption| {
        let holder = dom.element_at(caption.as_ptr().addr() - text.as_ptr().addr());
        let mut own = holder.ancestors().take_while(|it| !it.span().contains(&line.start));
        !own.any(|it| LABELS_AND_CHOICES.contains(&it.tag()) || it.has("role"))
    });
    let captions: Vec<_> =
        captions.map(|it| it.trim_matches([':', '(', ')', '*', '.', ' '])).collect();
    only(captions.iter().filter_map(|it| endings(it).find_map(unit_in))).map(|_| captions)
}

/// The first line that is no note on tax, unless a number or another unit is on its other side.
fn caption_in<'d>(lines: impl Iterator<Item = &'d str>) -> Option<&'d str> {
    let is_tax_note = |line: &&str| tax_basis_in(line).is_some() && !names_package(line);
    let mut lines = lines.filter(|line| !is_tax_note(line));
    let caption = lines.next()?;
    let has_its_own = |line: &str| line.contains(char::is_numeric) || unit_in(line).is_some();
    (!lines.next().is_some_and(has_its_own)).then_some(caption)
}

/// A unit ends its clause, which may begin with a former price or a note on tax.
fn endings(clause: &str) -> impl Iterator<Item = &str> {
    let gaps = clause.rmatch_indices([' ', '/']).take(MAX_RATE_GAPS);
    [clause].into_iter().chain(gaps.map(|(at, _)| clause[at..].trim_start()))
}

/// The unit in a text that begins as "per kg" does.
fn unit_in(text: &str) -> Option<String> {
    let rest = UNIT_WORDS.iter().find_map(|word| {
        let (start, rest) = text.split_at_checked(word.len())?;
        start.eq_ignore_ascii_case(word).then_some(rest)
    })?;
    let unit = rest.split([')', '|', ';', '*', '(']).next()?.split(", ").next()?.trim();
    // A quantity and its unit, or a unit of two words such as "fl oz".
    let words: Vec<&str> = unit.split(' ').collect();
    let is_whole = words.len() <= 2 || words[0].chars().all(|c| c.is_ascii_digit());
    let unit = words[..words.len().min(if is_whole { 2 } else { 1 })].join(" ");
    (!unit.is_empty() && unit.len() <= MAX_UNIT_BYTES).then_some(unit)
}

/// The one cost that the block and the markup state, with no threshold or footnote.
fn shipping(found: &FoundPrice, dom: &Dom) -> Option<Decimal> {
    let is_cost = |amount: &&Shown| {
        let line = dom.lines_at(&amount.span);
        let start = found.shown.span.end.clamp(line.start, amount.span.start);
        !NOT_THE_USUAL_COST.found_in_text(&dom.text()[start..line.end])
    };
    let costs = found.block.shipping_costs().filter(is_cost).filter_map(|it| it.figure.certain());
    let is_free = |line: &&str| {
        let words = Words::of(line);
        let start = line.as_ptr().addr() - dom.text().as_ptr().addr();
        let next_line =
            dom.text()[start + line.len()..].trim_start().lines().next().unwrap_or_default();
        FREE_SHIPPING.found_in(&words)
            && FREE_SHIPPING.mask(&words).unmasked().next().is_none()
            && !line.contains('*')
            && !next_line.starts_with(char::is_lowercase)
            && !THRESHOLD.found_in_text(next_line)
    };
    let free = found.block.remarks().filter(is_free).map(|_| Decimal::ZERO);
    let marked = found.offers.iter().filter_map(|offer| offer.terms.shipping);
    only(costs.chain(free).chain(marked))
}
