//! Reads a product's price from its page, or says why a person must.
//!
//! The page is parsed into a [`dom`], which [`region`] divides around the [`title`]. [`markup`] and
//! [`visible`] gather amounts independently, and [`verdict`] compares the two.

mod assemble;
mod chosen;
mod details;
mod dom;
mod excerpt;
mod explain;
mod head;
mod identity;
mod layouts;
mod lesson;
mod locale;
mod markup;
mod name_words;
mod page;
mod page_kind;
mod phrases;
mod reading;
mod region;
mod selectors;
mod stock;
mod surroundings;
#[cfg(test)]
mod tests;
mod title;
mod unique;
mod variants;
mod verdict;
mod visible;
mod vocabulary;

use chrono::NaiveDate;
use url::Url;

pub use self::chosen::text_as_set;
pub use self::dom::Tag;
pub use self::excerpt::{Excerpt, excerpt};
pub use self::identity::{Identity, is_other_quantity};
pub use self::lesson::{Answer, Lesson, teach};
pub use self::page::Source;
pub use self::reading::{
    Availability, Candidate, Condition, Details, Doubt, DoubtKind, PriceBasis, PriceSource,
    Reading, Role, TaxBasis, typed_term,
};
pub use self::selectors::Selectors;
pub use self::visible::tax_basis_in;

/// Reads the product on the page `html`, which was asked for at `url` on the day `today`.
pub fn read(html: &str, url: &Url, selectors: &Selectors, today: NaiveDate) -> Reading {
    read_with(Source { html, url, selectors, today }, &[])
}

/// Why the page is a login or a bot check, if it is one.
pub fn block_page(html: &str, url: &Url, today: NaiveDate) -> Option<Doubt> {
    let doubt = read(html, url, &Selectors::default(), today).doubt;
    doubt.filter(|doubt| doubt.kind == DoubtKind::Blocked)
}

/// Reads a page of a shop that has been taught these lessons.
pub fn read_with(source: Source, lessons: &[Lesson]) -> Reading {
    let reading = source.examine(|page| assemble::reading(page, lesson::Lessons(lessons)));
    reading.unwrap_or_else(|doubt| Reading {
        evidence_note: doubt.detail.clone(),
        doubt: Some(doubt),
        ..Reading::default()
    })
}

/// As [`read_with`], with the currency and basis of each candidate, for a person to pick from.
pub fn read_for_review(source: Source, lessons: &[Lesson]) -> Option<Reading> {
    let lessons = lesson::Lessons(lessons);
    let reading = source.examine(|page| {
        let mut reading = assemble::reading(page, lessons);
        for candidate in &mut reading.candidates {
            let at = candidate.place.as_ref().map(|place| place.at);
            if let Some(shown) = page.evidence.amounts.iter().find(|it| Some(it.span.start) == at) {
                let Candidate { code, basis, .. } = page.evidence.candidate(shown, lessons);
                (candidate.code, candidate.basis) = (code, basis);
            } else {
                candidate.basis = details::basis_of_marked_up(candidate.price, &page.evidence);
            }
        }
        reading
    });
    reading.ok()
}

/// Whether the page gives this amount for its own product, in its text or in its markup.
pub fn gives_amount(source: Source, amount: rust_decimal::Decimal) -> bool {
    let found = source.examine(|page| {
        let verdict::PriceEvidence { amounts, markup, .. } = page.evidence;
        let own = amounts.iter().filter(|shown| shown.region == region::Region::Own);
        let offers = markup.offers.iter().map(|offer| offer.figure);
        let unsigned = page.evidence.unsigned_figures().map(|(_, figure)| figure);
        own.map(|shown| shown.figure)
            .chain(offers)
            .chain(unsigned)
            .any(|figure| figure.may_be(amount))
    });
    found.unwrap_or(false)
}

/// What the page says around its price, without what differs from one fetch to the next.
pub fn surroundings(source: Source) -> Vec<String> {
    source.examine(|page| page.evidence.surroundings()).unwrap_or_default()
}

/// The text that a shopper sees on a page.
pub fn visible_text(html: &str) -> Option<String> {
    dom::Dom::parse(html).ok().map(|dom| dom.text().to_owned())
}
