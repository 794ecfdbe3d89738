//! Decides availability from the markup, the stock notice and the buy button.

use super::Availability;
use super::dom::{Dom, Element, Tag};
use super::phrases::{Phrases, Words};
use super::region::{Region, Regions, button_label};
use super::vocabulary::{
    BACK_ORDER, BARE_IN_STOCK, BARE_SOLD_OUT, IN_STOCK, NOT_A_STOCK_NOTICE, NOTIFY_ME, PRE_ORDER,
    SOLD_OUT,
};

/// Notices are searched for in this many bytes of text after the title.
const SEARCH_BYTES: usize = 1200;
const MAX_NOTICE_WORDS: usize = 9;
const MAX_NOTIFY_BYTES: usize = 100;

static PRICE_ALERT: Phrases = Phrases::anywhere("price|preis*|prix|precio|prezzo|preço|prijs|cen*");

/// What the visible page says about stock.
pub struct StockNotices<'d> {
    found: Vec<(Availability, &'d str)>,
    can_buy: bool,
    /// Whether a form for an e-mail address stands where the buy button would.
    asks_for_address: bool,
    offers_to_notify: bool,
}

impl<'d> StockNotices<'d> {
    /// `place` is where a known layout puts its notice.
    pub fn of(dom: &'d Dom, regions: &Regions, place: Option<Element<'d>>) -> Self {
        let found = match place {
            Some(place) => {
                let line = place.visible_text().lines().next().unwrap_or_default();
                read(line).map(|availability| (availability, line)).into_iter().collect()
            }
            None => by_title(dom, regions),
        };
        let is_disabled = |button: Element| {
            button.has("disabled")
                || button.raw("aria-disabled") == Some("true")
                || button.classes().any(|class| class.ends_with("disabled") && !class.contains(':'))
        };
        let button = if place.is_none() || found.is_empty() { regions.buy_button } else { None };
        let title = regions.title_span();
        let nearby = title.end..title.end + SEARCH_BYTES / 2;
        Self {
            found,
            can_buy: button.is_some_and(|button| !is_disabled(button)),
            asks_for_address: dom.tagged(Tag::Input).any(|input| {
                input.raw("type") == Some("email")
                    && !input.is_hidden()
                    && nearby.contains(&input.span().start)
                    && regions.of(input) == Region::Own
            }),
            offers_to_notify: dom.lines_in(nearby.clone()).any(|(place, line)| {
                line.len() <= MAX_NOTIFY_BYTES
                    && NOTIFY_ME.found_in_text(line)
                    && !PRICE_ALERT.found_in_text(line)
                    && regions.of(dom.element_at(place.start)) == Region::Own
            }),
        }
    }

    /// The notices, to keep as evidence.
    pub fn texts(&self) -> Vec<&'d str> {
        self.found.iter().map(|(_, text)| *text).take(3).collect()
    }

    /// Combines the notices with the markup. `None` when both are silent, or they conflict.
    pub fn availability(&self, markup: Option<Availability>) -> Option<Availability> {
        let said = || self.found.iter().map(|(availability, _)| *availability);
        let says_sold_out = said().any(Availability::is_sold_out);
        let orderable = said().find(|availability| !availability.is_sold_out());
        match markup {
            Some(markup) if markup.is_sold_out() => {
                (says_sold_out || orderable.is_none()).then_some(markup)
            }
            _ if !self.can_buy && self.offers_to_notify && self.asks_for_address => {
                Some(Availability::OutOfStock)
            }
            _ if says_sold_out && !self.can_buy && orderable.is_none() => {
                Some(Availability::OutOfStock)
            }
            _ if says_sold_out && self.can_buy && orderable.is_some() => markup,
            _ if says_sold_out => None,
            _ if !self.can_buy && (self.offers_to_notify || self.asks_for_address) => None,
            Some(Availability::InStock) if orderable.is_some() => orderable,
            // Markup is often left as it was when the product went on sale.
            Some(_) if !self.can_buy && orderable.is_none() => None,
            Some(_) => markup,
            None => orderable.or(self.can_buy.then_some(Availability::InStock)),
        }
    }
}

fn by_title<'d>(dom: &'d Dom, regions: &Regions) -> Vec<(Availability, &'d str)> {
    let text = dom.text();
    let title = regions.title_span();
    // The line above the title may be a badge.
    let start = text[..title.start].rfind('\n').unwrap_or(0);
    let after_button = |button: Element| button.span().end.max(title.end) + SEARCH_BYTES / 6;
    let end = regions.buy_button.map_or(title.end + SEARCH_BYTES, after_button);
    let nearby = &text[start..text.floor_char_boundary(end.min(title.end + 4 * SEARCH_BYTES))];
    let mut position = start;
    let mut found = Vec::new();
    for line in nearby.split_inclusive('\n') {
        let element = dom.element_at(position);
        let is_title = title.contains(&position);
        position += line.len();
        let words = Words::of(line);
        if is_title || words.count() > MAX_NOTICE_WORDS || NOT_A_STOCK_NOTICE.found_in(&words) {
            continue;
        }
        if !is_about_a_variant(element)
            && !is_inactive_badge(element, dom)
            && regions.of(element) == Region::Own
        {
            found.extend(read(line).map(|availability| (availability, line.trim_end())));
        }
    }
    let inputs = dom.tagged(Tag::Input).filter(|input| (start..end).contains(&input.span().start));
    let is_sold_out = |input| button_label(input).is_some_and(|label| SOLD_OUT.found_in(&label));
    let values = inputs.filter(|input| is_sold_out(*input)).filter_map(|input| input.raw("value"));
    found.extend(values.map(|value| (Availability::OutOfStock, value)));
    found
}

fn is_about_a_variant(notice: Element) -> bool {
    notice.ancestors().take(4).any(|holder| {
        matches!(holder.tag(), Tag::Option | Tag::Label)
            || holder.names().any(|name| name.contains("swatch"))
    })
}

/// Shopify's themes always carry a "Sold out" badge, and show it through a class on the price.
fn is_inactive_badge(notice: Element, dom: &Dom) -> bool {
    let is_badge =
        |class: &str| class.ends_with("badge-sold-out") || class.ends_with("badge--sold-out");
    let mut around = notice.ancestors().take(4).flat_map(Element::classes);
    !dom.rendered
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
