//! Picks out the amounts that are displayed with the product, and the main one among them.

use rust_decimal::Decimal;

use super::labels::Label;
use super::{PriceBlock, Shown};
use crate::product::Role;
use crate::product::dom::Element;
use crate::product::region::{Region, Regions};
use crate::product::title::Name;
use crate::product::vocabulary::BUY_BOX_HEADING;

// Distances are in bytes of visible text, or in pixels where a browser measured them.
const NEAR_TITLE: usize = 600;
const NEAR_TITLE_IF_NAMED: usize = 3000;
const NEAR_BUTTON: usize = 200;
const BESIDE: usize = 70;
const SAME_BLOCK: usize = 400;
const NEAR_TITLE_PIXELS: f32 = 900.0;
/// Type this many times as large is more prominent.
const PROMINENCE: f32 = 1.25;
const MAX_OPTION_ELEMENTS: usize = 200;

/// The amounts that are displayed with the product.
#[derive(Default)]
pub struct PriceArea<'d> {
    /// The amounts near the title or the buy button, in page order.
    pub near: Vec<Shown<'d>>,
    /// The amount that a shopper would take for the price.
    pub main: Option<Shown<'d>>,
    pub is_in_known_layout: bool,
}

impl<'d> PriceArea<'d> {
    /// The amounts in the `place` where a known layout shows a price of the given `kind`.
    pub fn in_place(amounts: &[Shown<'d>], place: Element, kind: Role) -> Self {
        let mut near: Vec<_> =
            amounts.iter().filter(|it| place.contains(it.element)).cloned().collect();
        if kind == Role::Bid {
            near.iter_mut().for_each(|amount| amount.role = kind);
        }
        let main = near.iter().find(|amount| may_be_price(amount) || amount.role == kind).cloned();
        Self { main, near, is_in_known_layout: true }
    }

    pub fn by_title(amounts: &[Shown<'d>], regions: &Regions) -> Self {
        let near: Vec<_> = amounts.iter().filter(|it| is_near(it, regions)).cloned().collect();
        let has_other_name = near.iter().any(|it| may_be_price(it) && !it.is_named_former());
        let is_candidate =
            |it: &&Shown| may_be_price(it) && !(has_other_name && it.is_named_former());
        let candidates = || near.iter().filter(is_candidate);
        let nearest = candidates().min_by_key(|amount| {
            let distance = distance_from_title(amount, regions);
            let is_weak = !amount.called_a_price && distance > BESIDE;
            (regions.levels_from_title(amount.element), is_weak, distance)
        });
        let main = nearest.map(|nearest| {
            let block = candidates().filter(|other| gap(nearest, other) <= SAME_BLOCK);
            block.fold(nearest, |main, other| if is_bigger(other, main) { other } else { main })
        });
        Self { main: main.cloned(), near, is_in_known_layout: false }
    }

    /// Amounts outside the block of `price` that a shopper could as well take for the price.
    pub fn rivals<'a>(
        &'a self,
        price: &'a Shown<'d>,
        block: &'a PriceBlock,
        regions: &'a Regions,
    ) -> impl Iterator<Item = &'a Shown<'d>> {
        self.near.iter().filter(move |other| {
            let is_close =
                gap(price, other) <= SAME_BLOCK && (other.called_a_price || !price.called_a_price);
            let in_buy_box = other.called_a_price && is_by_button(other, regions);
            may_be_price(other)
                && !block.holds(other)
                && !other.is_same_money(price)
                && !block.with_role(Role::Current).any(|inside| inside.is_same_money(other))
                && !is_bigger(price, other)
                && (is_close || in_buy_box)
        })
    }

    /// Whether a browser drew another possible price near `price` in much larger type.
    pub fn overshadows(&self, price: &Shown) -> bool {
        self.near.iter().any(|other| {
            may_be_price(other)
                && !other.is_same_money(price)
                && gap(price, other) <= SAME_BLOCK
                && is_bigger(other, price)
        })
    }

    pub fn with_role(&self, role: Role) -> impl Iterator<Item = &Shown<'d>> {
        self.near.iter().filter(move |amount| amount.role == role)
    }
}

impl<'d> Shown<'d> {
    /// Whether it is under a heading of its own, which names something else.
    pub fn has_other_name(&self, regions: &Regions) -> bool {
        let Some(title) = regions.title else { return false };
        let holders = self.element.ancestors().take_while(|holder| !regions.holds_title(*holder));
        let Some(section) = holders.last() else { return false };
        let headings = section.descendants().filter(|part| part.is_heading());
        let above = headings.take_while(|heading| heading.span().end < self.span.start).last();
        above.is_some_and(|heading| {
            let name = heading.visible_text();
            self.span.start - heading.span().end <= BESIDE
                && !name.is_empty()
                && !Name::new(title.visible_text()).covers(&Name::new(name))
                && !BUY_BOX_HEADING.found_in_text(name)
        })
    }

    /// Whether it is displayed as the product's price, and is not just the nearest amount.
    pub fn is_displayed_as_price(&self, regions: &Regions) -> bool {
        let is_close =
            distance_from_title(self, regions) <= NEAR_BUTTON || is_by_button(self, regions);
        self.is_displayed
            && (self.called_a_price || is_close || self.element.visible_text() == self.text)
    }

    /// What holds it, if it is the price of one of several ways to buy that have a radio button each.
    pub fn option(&self, regions: &Regions) -> Option<Element<'d>> {
        let radios = |holder: Element<'_>| {
            let parts = holder.descendants().take(MAX_OPTION_ELEMENTS);
            parts.filter(|part| part.raw("type") == Some("radio")).count()
        };
        let mut holders = self.element.ancestors().take_while(|it| !regions.holds_title(*it));
        holders.find(|holder| radios(*holder) > 0).filter(|option| {
            let mut siblings = option.parent().into_iter().flat_map(Element::children);
            radios(*option) == 1 && siblings.any(|other| other != *option && radios(other) == 1)
        })
    }
}

fn may_be_price(amount: &Shown) -> bool {
    matches!(amount.role, Role::Current | Role::Range)
}

fn is_near(amount: &Shown, regions: &Regions) -> bool {
    if amount.region != Region::Own || amount.in_prose {
        return false;
    }
    // Remarks above the title or below the buy button are about the shop, not the product.
    let start = regions.title_span().start;
    let end = regions.buy_button.map(|button| button.span().end).filter(|end| *end > start);
    let is_remark = !amount.called_a_price && (!amount.is_displayed || amount.role == Role::Range);
    if is_remark && !(start..end.unwrap_or(usize::MAX)).contains(&amount.span.start) {
        return false;
    }
    let boxes = regions.title.and_then(Element::rendered_box).zip(amount.element.rendered_box());
    let limit = if amount.called_a_price { NEAR_TITLE_IF_NAMED } else { NEAR_TITLE };
    let by_title = match boxes {
        Some((title, amount)) => (title.top - amount.top).abs() <= NEAR_TITLE_PIXELS,
        None => distance_from_title(amount, regions) <= limit,
    };
    by_title || is_by_button(amount, regions)
}

fn is_by_button(amount: &Shown, regions: &Regions) -> bool {
    regions.buy_button.is_some_and(|button| {
        let button = button.span();
        amount.span.start <= button.end && button.start <= amount.span.end + NEAR_BUTTON
    })
}

/// Prices follow titles far more often than they precede them. With no title, the button stands in.
fn distance_from_title(amount: &Shown, regions: &Regions) -> usize {
    if let (None, Some(button)) = (regions.title, regions.buy_button) {
        return button.span().start.abs_diff(amount.span.end);
    }
    let title = regions.title_span();
    amount.span.start.saturating_sub(title.end) + 4 * title.start.saturating_sub(amount.span.end)
}

fn gap(one: &Shown, other: &Shown) -> usize {
    one.span.start.max(other.span.start).saturating_sub(one.span.end.min(other.span.end))
}

/// Whether a browser drew `one` in much larger type.
fn is_bigger(one: &Shown, other: &Shown) -> bool {
    let boxes = one.element.rendered_box().zip(other.element.rendered_box());
    boxes.is_some_and(|(one, other)| one.font_size >= other.font_size * PROMINENCE)
}

/// Decides the roles that depend on what is next to an amount.
pub(super) fn compare_neighbours(amounts: &mut [Shown]) {
    let max_ratio = Decimal::new(128, 2);
    for index in 0..amounts.len() {
        let amount = &amounts[index];
        if amount.role != Role::Current {
            continue;
        }
        let around = &amounts[index.saturating_sub(4)..amounts.len().min(index + 5)];
        let mut neighbours =
            around.iter().filter(|other| may_be_price(other) && gap(amount, other) <= BESIDE);
        let is_plus_tax = |other: &Shown| {
            let ratio = other.value().checked_div(amount.value()).unwrap_or_default();
            other.label == Some(Label::AfterTax) && ratio > Decimal::ONE && ratio <= max_ratio
        };
        let is_sale_price = |other: &Shown| {
            other.label == Some(Label::Affirmed)
                && other.value() < amount.value()
                && other.shares_currency(amount)
        };
        amounts[index].role = match amount.label {
            Some(Label::Regular) if neighbours.any(is_sale_price) => Role::Former,
            None if neighbours.any(is_plus_tax) => Role::BeforeTax,
            _ => Role::Current,
        };
    }
}
