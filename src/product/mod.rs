//! Reads a product's price from its page, or says why a person must.
//!
//! The page is parsed into a [`dom`], which [`region`] divides around the [`title`]. [`markup`] and
//! [`visible`] gather amounts independently, and [`verdict`] compares the two.

mod assemble;
mod details;
mod dom;
mod explain;
mod head;
mod identity;
mod layouts;
mod locale;
mod markup;
mod page_kind;
mod phrases;
mod reading;
mod region;
mod selectors;
mod stock;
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

use self::dom::Dom;
pub use self::identity::Identity;
pub use self::reading::{
    Availability, Candidate, Condition, Details, Doubt, DoubtKind, PriceSource, Reading, Role,
    TaxBasis,
};
pub use self::selectors::Selectors;

/// Reads the product on the page `html`, which was asked for at `url` on the day `today`.
pub fn read(html: &str, url: &Url, selectors: &Selectors, today: NaiveDate) -> Reading {
    let html = dom::with_streamed_parts(html);
    let reading = selectors.mark(&html).and_then(|marked| {
        let html = marked.as_deref().unwrap_or(&html);
        Ok(assemble::reading(html, &Dom::parse(html)?, url, selectors, today))
    });
    reading.unwrap_or_else(|doubt| Reading {
        evidence_note: doubt.detail.clone(),
        doubt: Some(doubt),
        ..Reading::default()
    })
}
