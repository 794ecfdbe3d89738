//! Decides availability from the markup, the stock notice and the buy button.

use super::Availability;
use super::dom::{Element, Outline};
use super::phrases::Words;
use super::region::{Region, Regions, button_label};
use super::vocabulary::{
    BACK_ORDER, BARE_IN_STOCK, BARE_SOLD_OUT, IN_STOCK, NOT_A_STOCK_NOTICE, PRE_ORDER, SOLD_OUT,
};

/// Notices are looked for in this many bytes of text after the title.
const REACH: usize = 1200;
const MAX_NOTICE_WORDS: usize = 9;

/// What the visible page says about stock.
pub struct Notices<'o> {
    found: Vec<(Availability, &'o str)>,
    can_buy: bool,
    buying_is_disabled: bool,
}

impl<'o> Notices<'o> {
    /// `place` is where a known layout puts its notice.
    pub fn of(outline: &'o Outline, regions: &Regions, place: Option<Element<'o>>) -> Self {
        let found = match place {
            Some(place) => {
                let line = place.visible_text().lines().next().unwrap_or_default();
                read(line).map(|availability| (availability, line)).into_iter().collect()
            }
            None => by_title(outline, regions),
        };
        let is_disabled = |button: Element| {
            button.has("disabled")
                || button.raw("aria-disabled") == Some("true")
                || button.classes().any(|class| class.ends_with("disabled") && !class.contains(':'))
        };
        let button = regions.buy_button.filter(|_| place.is_none() || found.is_empty());
        Self {
            found,
            can_buy: button.is_some_and(|button| !is_disabled(button)),
            buying_is_disabled: button.is_some_and(is_disabled),
        }
    }

    /// The notices, to keep as evidence.
    pub fn texts(&self) -> Vec<&'o str> {
        self.found.iter().map(|(_, text)| *text).take(3).collect()
    }

    /// `None` when nothing is said, or when what is said cannot be reconciled.
    pub fn weigh(&self, markup: Option<Availability>) -> Option<Availability> {
        let said = || self.found.iter().map(|(availability, _)| *availability);
        let says_sold_out = said().any(Availability::is_sold_out);
        let orderable = said().find(|availability| !availability.is_sold_out());
        match markup {
            Some(markup) if markup.is_sold_out() => {
                (says_sold_out || orderable.is_none()).then_some(markup)
            }
            _ if says_sold_out && !self.can_buy && orderable.is_none() => {
                Some(Availability::OutOfStock)
            }
            _ if says_sold_out => markup.filter(|_| self.can_buy && orderable.is_some()),
            Some(Availability::InStock) if orderable.is_some() => orderable,
            Some(_) => markup.filter(|_| !self.buying_is_disabled || orderable.is_some()),
            None => orderable.or(self.can_buy.then_some(Availability::InStock)),
        }
    }
}

fn by_title<'o>(outline: &'o Outline, regions: &Regions) -> Vec<(Availability, &'o str)> {
    let text = outline.text();
    let title = regions.title.map_or(0..0, Element::span);
    // The line above the title may be a badge.
    let start = text[..title.start].rfind('\n').unwrap_or(0);
    let end = regions
        .buy_button
        .map_or(title.end + REACH, |button| button.span().end.max(title.end) + REACH / 6);
    let mut position = start;
    let mut found = Vec::new();
    for line in
        text[start..text.floor_char_boundary(end.min(title.end + 4 * REACH))].split_inclusive('\n')
    {
        let element = outline.element_at(position);
        let is_title = title.contains(&position);
        position += line.len();
        let words = Words::of(line);
        if is_title || words.count() > MAX_NOTICE_WORDS || NOT_A_STOCK_NOTICE.found_in(&words) {
            continue;
        }
        if !is_about_a_variant(element)
            && !is_dormant(element, outline)
            && regions.of(element) == Region::Own
        {
            found.extend(read(line).map(|availability| (availability, line.trim_end())));
        }
    }
    let inputs = outline.tagged("input").filter(|input| (start..end).contains(&input.span().start));
    let sold_out =
        inputs.filter(|input| button_label(*input).is_some_and(|label| SOLD_OUT.found_in(&label)));
    found
        .extend(sold_out.filter_map(|input| Some((Availability::OutOfStock, input.raw("value")?))));
    found
}

fn is_about_a_variant(notice: Element) -> bool {
    notice.lineage().take(4).any(|holder| {
        matches!(holder.tag(), "option" | "label")
            || holder.names().any(|name| name.contains("swatch"))
    })
}

/// Shopify's themes always carry a "Sold out" badge, and show it through a class on the price.
fn is_dormant(notice: Element, outline: &Outline) -> bool {
    let is_badge =
        |class: &str| class.ends_with("badge-sold-out") || class.ends_with("badge--sold-out");
    let mut around = notice.lineage().take(4).flat_map(Element::classes);
    !outline.rendered
        && notice.classes().any(is_badge)
        && !around.any(|class| class == "price--sold-out")
}

/// The availability that a short notice states.
pub fn read(notice: &str) -> Option<Availability> {
    let words = Words::of(notice.rsplit(':').next().unwrap_or_default());
    let is_bare = words.count() <= 2 && !notice.contains(char::is_numeric);
    let whole = Words::of(notice);
    if PRE_ORDER.found_in(&whole) {
        Some(Availability::PreOrder)
    } else if BACK_ORDER.found_in(&whole) {
        Some(Availability::BackOrder)
    } else if SOLD_OUT.found_in(&whole)
        || (is_bare && BARE_SOLD_OUT.found_in(&words))
        || (notice.starts_with("0 ") && IN_STOCK.found_in(&whole))
    {
        Some(Availability::OutOfStock)
    } else if IN_STOCK.found_in(&words)
        || (is_bare && words.count() == 1 && BARE_IN_STOCK.found_in(&words))
    {
        Some(Availability::InStock)
    } else {
        None
    }
}
