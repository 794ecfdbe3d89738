//! Runs the parts of the reader in order, up to the point where a price is decided.

use chrono::NaiveDate;
use url::Url;

use super::dom::{self, Dom};
use super::head::Head;
use super::layouts::{self, LayoutParts};
use super::locale::Locale;
use super::markup::Markup;
use super::page_kind::PageFacts;
use super::region::Regions;
use super::selectors::Selected;
use super::verdict::PriceEvidence;
use super::visible::{self, PriceArea};
use super::{Doubt, Role, Selectors, title, variants};
use crate::html::OverLimit;

/// Every number in the visible text is examined, at a hundred bytes of memory each.
const MAX_TEXT_BYTES: usize = 2 << 20;

/// An amount with no currency sign is compared with this many offers.
const MAX_OFFERS_COMPARED: usize = 4;

/// A saved page, with what is needed to read it.
#[derive(Clone, Copy)]
pub struct Source<'s> {
    pub html: &'s str,
    /// The address that it came from.
    pub url: &'s Url,
    pub selectors: &'s Selectors,
    /// The day on which it was sent.
    pub today: NaiveDate,
}

/// All that the reader has found on a page.
pub struct Page<'c, 'd> {
    pub facts: PageFacts<'c, 'd>,
    pub evidence: PriceEvidence<'c, 'd>,
    pub selected: Selected<'d>,
    pub layout: Option<LayoutParts<'d>>,
}

impl Source<'_> {
    /// The parts of a page borrow from one another, so they exist only for the call of `use_page`.
    pub(super) fn examine<T>(self, use_page: impl FnOnce(&Page) -> T) -> Result<T, Doubt> {
        let Self { html, url, selectors, today } = self;
        let html = dom::with_streamed_parts(html);
        let marked = selectors.mark(&html)?;
        let html = marked.as_deref().unwrap_or(&html);
        let dom = &Dom::parse(html)?;
        if dom.text().len() > MAX_TEXT_BYTES {
            return Err(OverLimit::Text.into());
        }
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
                let figure = || number.figure().filter(|figure| figure.largest().scale() == 2);
                element.visible_text().len() == number.span.len()
                    && figure().is_some_and(|figure| {
                        let mut offers = markup.with_role(Role::Current).take(MAX_OFFERS_COMPARED);
                        offers.any(|offer| offer.figure == figure)
                    })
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
        Ok(use_page(&Page { facts, evidence, selected, layout }))
    }
}
