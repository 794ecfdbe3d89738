//! Picks out the amounts that are displayed with the product, and the one that leads them.

use rust_decimal::Decimal;

use super::Shown;
use super::labels::Label;
use crate::product::Role;
use crate::product::dom::Element;
use crate::product::phrases::Words;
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

#[derive(Default)]
pub struct Headline<'o> {
    /// The amounts near the title or the buy button, in page order.
    pub near: Vec<Shown<'o>>,
    /// The amount that a shopper would take for the price.
    pub lead: Option<Shown<'o>>,
}

impl<'o> Headline<'o> {
    /// The amounts in the `place` where a known layout shows a price of the given `kind`.
    pub fn in_place(amounts: &[Shown<'o>], place: Element, kind: Role) -> Self {
        let mut near: Vec<Shown> =
            amounts.iter().filter(|amount| place.contains(amount.element)).cloned().collect();
        if kind == Role::Bid {
            near.iter_mut().for_each(|amount| amount.role = kind);
        }
        Self {
            lead: near.iter().find(|amount| can_lead(amount) || amount.role == kind).cloned(),
            near,
        }
    }

    pub fn by_title(amounts: &[Shown<'o>], regions: &Regions) -> Self {
        let mut near: Vec<Shown> =
            amounts.iter().filter(|amount| is_near(amount, regions)).cloned().collect();
        compare_neighbours(&mut near);
        let contenders = || near.iter().filter(|amount| can_lead(amount));
        let nearest = contenders().min_by_key(|amount| {
            let unremarkable =
                !amount.called_a_price && distance_from_title(amount, regions) > BESIDE;
            (
                regions.levels_from_title(amount.element),
                unremarkable,
                distance_from_title(amount, regions),
            )
        });
        let lead = nearest.map(|nearest| {
            let block = contenders().filter(|other| gap(nearest, other) <= SAME_BLOCK);
            block.fold(nearest, |lead, other| if outshines(other, lead) { other } else { lead })
        });
        Self { lead: lead.cloned(), near }
    }

    /// Other amounts that a shopper could as well take for the price.
    pub fn rivals(&self, regions: &Regions) -> impl Iterator<Item = &Shown<'o>> {
        self.near.iter().filter(move |other| {
            self.lead.as_ref().is_some_and(|lead| {
                let in_block = gap(lead, other) <= SAME_BLOCK
                    && (other.called_a_price || !lead.called_a_price);
                let in_buy_box = other.called_a_price && is_by_button(other, regions);
                can_lead(other)
                    && !is_same_money(lead, other)
                    && !outshines(lead, other)
                    && (gap(lead, other) <= BESIDE || in_block || in_buy_box)
            })
        })
    }

    /// Whether `rival` would still cast doubt on `chosen` after markup has vouched for `chosen`.
    ///
    /// A higher price beside it is usually the old one, struck through by a style sheet. A lower
    /// one may be a sale that the markup has not caught up with.
    pub fn outweighs_markup(chosen: &Shown, rival: &Shown) -> bool {
        let is_affirmed = |amount: &Shown| matches!(amount.label, Some(Label::Affirmed));
        let is_converted = !shares_currency(chosen, rival);
        let is_credible =
            size(rival) < size(chosen) || (is_affirmed(rival) && !is_affirmed(chosen));
        outshines(rival, chosen) || (gap(chosen, rival) <= BESIDE && is_credible && !is_converted)
    }

    /// Whether the lead is under a heading of its own, which names something else.
    pub fn lead_has_other_name(&self, regions: &Regions) -> bool {
        let Some((lead, title)) = self.lead.as_ref().zip(regions.title) else { return false };
        let box_of_its_own =
            lead.element.lineage().take_while(|holder| !regions.holds_title(*holder)).last();
        let headings = box_of_its_own
            .into_iter()
            .flat_map(Element::descendants)
            .filter(|part| part.is_heading());
        let above = headings.take_while(|heading| heading.span().end < lead.span.start).last();
        above.is_some_and(|heading| {
            let name = heading.visible_text();
            lead.span.start - heading.span().end <= BESIDE
                && !name.is_empty()
                && !Name::new(title.visible_text()).covers(&Name::new(name))
                && !BUY_BOX_HEADING.found_in(&Words::of(name))
        })
    }

    /// Whether the lead is set out as a price, and is not just the nearest amount.
    pub fn lead_is_displayed(&self, regions: &Regions) -> bool {
        self.lead.as_ref().is_some_and(|lead| {
            let is_close =
                distance_from_title(lead, regions) <= NEAR_BUTTON || is_by_button(lead, regions);
            lead.is_displayed
                && (lead.called_a_price || is_close || lead.element.visible_text() == lead.text)
        })
    }

    /// Whether the labels around `chosen` have evidently been paired with the wrong amounts.
    pub fn seems_mislabelled(&self, chosen: &Shown) -> bool {
        self.near.iter().filter(|other| gap(chosen, other) <= BESIDE).any(|other| {
            match other.role {
                Role::Former => !other.element.is_struck() && size(other) < size(chosen),
                Role::BeforeTax => size(other) > size(chosen),
                _ => false,
            }
        })
    }

    pub fn is_beside_lead(&self, amount: &Shown) -> bool {
        self.lead.as_ref().is_some_and(|lead| gap(lead, amount) <= BESIDE)
    }

    pub fn with_role(&self, role: Role) -> impl Iterator<Item = &Shown<'o>> {
        self.near.iter().filter(move |amount| amount.role == role)
    }
}

fn can_lead(amount: &Shown) -> bool {
    matches!(amount.role, Role::Current | Role::Range)
}

fn is_near(amount: &Shown, regions: &Regions) -> bool {
    if amount.region != Region::Own || amount.in_prose {
        return false;
    }
    // Remarks above the title or below the buy button are about the shop, not the product.
    let start = regions.title.map_or(0, |title| title.span().start);
    let end = regions.buy_button.map(|button| button.span().end).filter(|end| *end > start);
    let is_remark = !amount.called_a_price && (!amount.is_displayed || amount.role == Role::Range);
    if is_remark && !(start..end.unwrap_or(usize::MAX)).contains(&amount.span.start) {
        return false;
    }
    let drawn = regions.title.and_then(Element::drawn).zip(amount.element.drawn());
    let by_title = match drawn {
        Some((title, amount)) => (title.top - amount.top).abs() <= NEAR_TITLE_PIXELS,
        None if amount.called_a_price => {
            distance_from_title(amount, regions) <= NEAR_TITLE_IF_NAMED
        }
        None => distance_from_title(amount, regions) <= NEAR_TITLE,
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
    let title = regions.title.map_or(0..0, Element::span);
    amount.span.start.saturating_sub(title.end) + 4 * title.start.saturating_sub(amount.span.end)
}

fn gap(one: &Shown, other: &Shown) -> usize {
    one.span.start.max(other.span.start).saturating_sub(one.span.end.min(other.span.end))
}

fn outshines(one: &Shown, other: &Shown) -> bool {
    let drawn = one.element.drawn().zip(other.element.drawn());
    drawn.is_some_and(|(one, other)| one.font_size >= other.font_size * PROMINENCE)
}

fn size(amount: &Shown) -> Decimal {
    amount.figure.largest()
}

fn shares_currency(one: &Shown, other: &Shown) -> bool {
    one.sign.zip(other.sign).is_none_or(|(one, other)| one.codes().any(|code| other.allows(code)))
}

fn is_same_money(one: &Shown, other: &Shown) -> bool {
    size(one) == size(other) && shares_currency(one, other)
}

/// Settles the roles that depend on what is next to an amount.
fn compare_neighbours(near: &mut [Shown]) {
    for index in 0..near.len() {
        let amount = &near[index];
        if amount.role != Role::Current {
            continue;
        }
        let mut neighbours =
            near.iter().filter(|other| can_lead(other) && gap(amount, other) <= BESIDE);
        let is_plus_tax = |other: &Shown| {
            let ratio = size(other).checked_div(size(amount)).unwrap_or_default();
            other.label == Some(Label::AfterTax)
                && ratio > Decimal::ONE
                && ratio <= Decimal::new(128, 2)
        };
        near[index].role = match amount.label {
            Some(Label::Regular)
                if neighbours
                    .any(|other| size(other) < size(amount) && shares_currency(amount, other)) =>
            {
                Role::Former
            }
            None if neighbours.any(is_plus_tax) => Role::BeforeTax,
            _ => Role::Current,
        };
    }
}
