//! Finds the fewest lessons with which the reader gives a person's answer.

use rust_decimal::Decimal;

use super::layout::Place;
use super::{Layout, Lesson, Lessons, Price};
use crate::money::Sign;
use crate::product::page::{Page, Source};
use crate::product::region::Region;
use crate::product::verdict::{ChosenBy, DoubtReason};
use crate::product::{Role, explain};

/// How many places that show the answer are tried.
const MAX_PLACES: usize = 8;

/// The price that a person gave for a page.
pub struct Answer<'a> {
    pub price: Decimal,
    pub currency: &'a str,
    /// The amount that they clicked, by where it starts in the page's visible text.
    pub at: Option<usize>,
}

/// The lessons to add to those `known`, or why none would do. There are none to add if the reader
/// gives the answer already.
pub fn teach(source: Source, known: &[Lesson], answer: &Answer) -> Result<Vec<Lesson>, String> {
    source.examine(|page| lessons_for(page, known, answer)).map_err(|doubt| doubt.detail)?
}

fn lessons_for(page: &Page, known: &[Lesson], answer: &Answer) -> Result<Vec<Lesson>, String> {
    if let Some(doubt) = page.facts.doubt() {
        return Err(doubt.detail);
    }
    if page.selected.selectors.price.is_some() {
        return Err("The task has a price selector for this shop, so change that.".to_owned());
    }
    let places = places_of(page, known, answer);
    let Some((_, first_sign)) = places.first() else {
        return Err(format!("The page does not give {} with its own product.", answer.price));
    };
    let no_layout = (None, *first_sign);
    let layouts = places.iter().map(|(layout, sign)| (Some(layout), *sign));
    let mut refusal = None;
    for (layout, sign) in [no_layout].into_iter().chain(layouts) {
        let currency = Lesson::Currency {
            sign: sign.map(|sign| sign.printed.to_owned()),
            code: answer.currency.to_owned(),
            instead_of: page.evidence.locale.currency_of(sign).map(|it| it.code.to_owned()),
        };
        let extras: [&[Lesson]; 4] = [
            &[],
            std::slice::from_ref(&currency),
            &[Lesson::BeforeTax],
            &[currency.clone(), Lesson::BeforeTax],
        ];
        for extra in extras {
            let layout = layout.map(|layout| Lesson::Layout(Box::new(layout.clone())));
            let new: Vec<Lesson> = layout.into_iter().chain(extra.iter().cloned()).collect();
            match Lessons(&[known, &new].concat()).decide(&page.evidence, None) {
                Ok(price) if answer.is(&price) => return Ok(new),
                Ok(_) => refusal = None,
                Err(reason) => refusal = Some(reason),
            }
        }
    }
    Err(match refusal {
        Some(DoubtReason::LessonDisagrees) => {
            "Another lesson reads another price on this page. Take back the answer that taught it, \
             or give this price without teaching, which suspends it."
                .to_owned()
        }
        Some(reason) => format!("{}, and no lesson overrules that.", explain::problem(reason)),
        None => format!("The page gives that price in another currency than {}.", answer.currency),
    })
}

impl Answer<'_> {
    fn is(&self, price: &Price) -> bool {
        let currency = match price {
            Price::Shown(found) => found.currency.code,
            Price::MarkedUp(found) => found.currency,
        };
        price.amount() == self.price && currency == self.currency
    }
}

/// A layout for each place that has the answer, the likeliest first, with the sign that it has there.
fn places_of<'d>(
    page: &Page<'_, 'd>,
    known: &[Lesson],
    answer: &Answer,
) -> Vec<(Layout, Option<Sign<'d>>)> {
    let evidence = &page.evidence;
    let own = evidence.amounts.iter().filter(|shown| shown.region == Region::Own);
    let mut shown: Vec<_> = own.filter(|shown| shown.figure.may_be(answer.price)).collect();
    shown.sort_by_key(|shown| {
        let is_near = evidence.area.near.iter().any(|near| near.span == shown.span);
        let is_clicked = Some(shown.span.start) == answer.at;
        (!is_clicked, !is_near, shown.role != Role::Current, !shown.is_presented())
    });
    let shown = shown.into_iter().map(|shown| (Layout::of_shown(shown, evidence), shown.sign));
    let offers = evidence.live_offers().filter(|offer| offer.figure.may_be(answer.price));
    let marked_up = offers.map(|offer| (Layout::of_markup(offer.source, evidence), None));
    let mut places: Vec<_> = shown.take(MAX_PLACES).chain(marked_up.take(MAX_PLACES)).collect();

    let own_reading = evidence.decide(ChosenBy::Rules, Lessons(known)).ok();
    if let Some(wrong) = own_reading.filter(|found| found.price != answer.price) {
        for (layout, _) in &mut places {
            layout.replaces = Some(Place::of(wrong.shown, evidence));
        }
    }
    places
}
