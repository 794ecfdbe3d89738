//! Picks out the amounts that are displayed with the product, and the main one among them.

use rust_decimal::Decimal;

use super::Shown;
use super::labels::Label;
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

/// The amounts that are displayed with the product.
#[derive(Default)]
pub struct PriceArea<'d> {
    /// The amounts near the title or the buy button, in page order.
    pub near: Vec<Shown<'d>>,
    /// The amount that a shopper would take for the price.
    pub main: Option<Shown<'d>>,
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
        Self { main, near }
    }

    pub fn by_title(amounts: &[Shown<'d>], regions: &Regions) -> Self {
        let mut near: Vec<_> = amounts.iter().filter(|it| is_near(it, regions)).cloned().collect();
        compare_neighbours(&mut near);
        let candidates = || near.iter().filter(|amount| may_be_price(amount));
        let nearest = candidates().min_by_key(|amount| {
            let distance = distance_from_title(amount, regions);
            let is_weak = !amount.called_a_price && distance > BESIDE;
            (regions.levels_from_title(amount.element), is_weak, distance)
        });
        let main = nearest.map(|nearest| {
            let block = candidates().filter(|other| gap(nearest, other) <= SAME_BLOCK);
            block.fold(nearest, |main, other| if is_bigger(other, main) { other } else { main })
        });
        Self { main: main.cloned(), near }
    }

    /// Other amounts that a shopper could as well take for the price.
    pub fn rivals(&self, regions: &Regions) -> impl Iterator<Item = &Shown<'d>> {
        self.near.iter().filter(move |other| {
            let Some(main) = &self.main else { return false };
            let in_block =
                gap(main, other) <= SAME_BLOCK && (other.called_a_price || !main.called_a_price);
            let in_buy_box = other.called_a_price && is_by_button(other, regions);
            may_be_price(other)
                && !is_same_money(main, other)
                && !is_bigger(main, other)
                && (gap(main, other) <= BESIDE || in_block || in_buy_box)
        })
    }

    /// Whether `rival` would still cast doubt on `chosen` after markup has confirmed `chosen`.
    ///
    /// A higher price beside it is usually the old one, struck through by a style sheet. A lower
    /// one may be a sale that the markup has not caught up with.
    pub fn outweighs_markup(chosen: &Shown, rival: &Shown) -> bool {
        let is_affirmed = |amount: &Shown| matches!(amount.label, Some(Label::Affirmed));
        let is_converted = !shares_currency(chosen, rival);
        let is_credible =
            value(rival) < value(chosen) || (is_affirmed(rival) && !is_affirmed(chosen));
        is_bigger(rival, chosen) || (gap(chosen, rival) <= BESIDE && is_credible && !is_converted)
    }

    /// Whether the main amount is under a heading of its own, which names something else.
    pub fn main_has_other_name(&self, regions: &Regions) -> bool {
        let Some((main, title)) = self.main.as_ref().zip(regions.title) else { return false };
        let holders = main.element.ancestors().take_while(|holder| !regions.holds_title(*holder));
        let Some(section) = holders.last() else { return false };
        let headings = section.descendants().filter(|part| part.is_heading());
        let above = headings.take_while(|heading| heading.span().end < main.span.start).last();
        above.is_some_and(|heading| {
            let name = heading.visible_text();
            main.span.start - heading.span().end <= BESIDE
                && !name.is_empty()
                && !Name::new(title.visible_text()).covers(&Name::new(name))
                && !BUY_BOX_HEADING.found_in_text(name)
        })
    }

    /// Whether the main amount is presented as a price, and is not just the nearest one.
    pub fn main_is_displayed(&self, regions: &Regions) -> bool {
        let Some(main) = &self.main else { return false };
        let is_close =
            distance_from_title(main, regions) <= NEAR_BUTTON || is_by_button(main, regions);
        main.is_displayed
            && (main.called_a_price || is_close || main.element.visible_text() == main.text)
    }

    /// Whether the labels around `chosen` have evidently been paired with the wrong amounts.
    pub fn seems_mislabelled(&self, chosen: &Shown) -> bool {
        let mut beside = self.near.iter().filter(|other| gap(chosen, other) <= BESIDE);
        beside.any(|other| match other.role {
            Role::Former => !other.element.is_struck() && value(other) < value(chosen),
            Role::BeforeTax => value(other) > value(chosen),
            _ => false,
        })
    }

    pub fn is_beside_main(&self, amount: &Shown) -> bool {
        self.main.as_ref().is_some_and(|main| gap(main, amount) <= BESIDE)
    }

    pub fn with_role(&self, role: Role) -> impl Iterator<Item = &Shown<'d>> {
        self.near.iter().filter(move |amount| amount.role == role)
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

/// Prices follow titles far more often than they precede them.
fn distance_from_title(amount: &Shown, regions: &Regions) -> usize {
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

fn value(amount: &Shown) -> Decimal {
    amount.figure.largest()
}

fn shares_currency(one: &Shown, other: &Shown) -> bool {
    one.sign.zip(other.sign).is_none_or(|(one, other)| one.codes().any(|code| other.allows(code)))
}

fn is_same_money(one: &Shown, other: &Shown) -> bool {
    value(one) == value(other) && shares_currency(one, other)
}

/// Decides the roles that depend on what is next to an amount.
fn compare_neighbours(near: &mut [Shown]) {
    let max_ratio = Decimal::new(128, 2);
    for index in 0..near.len() {
        let amount = &near[index];
        if amount.role != Role::Current {
            continue;
        }
        let mut neighbours =
            near.iter().filter(|other| may_be_price(other) && gap(amount, other) <= BESIDE);
        let is_plus_tax = |other: &Shown| {
            let ratio = value(other).checked_div(value(amount)).unwrap_or_default();
            other.label == Some(Label::AfterTax) && ratio > Decimal::ONE && ratio <= max_ratio
        };
        let is_lower =
            |other: &Shown| value(other) < value(amount) && shares_currency(amount, other);
        near[index].role = match amount.label {
            Some(Label::Regular) if neighbours.any(is_lower) => Role::Former,
            None if neighbours.any(is_plus_tax) => Role::BeforeTax,
            _ => Role::Current,
        };
    }
}
