//! The price block: the amounts and remarks that stand with a price, and whether each is understood.

use std::ops::Range;

use rust_decimal::Decimal;

use super::labels::Label;
use super::split_number::{AmountOnPage, SplitNumber};
use super::wording::CONDITIONS;
use super::{Phrase, Shown};
use crate::money::{self, Figure};
use crate::product::Role;
use crate::product::dom::{Dom, Element};
use crate::product::phrases::{Phrases, Words};
use crate::product::region::{Region, Regions};

// Sizes are in bytes of visible text.
/// An element around the price is all one block up to this size.
const MAX_BOX_BYTES: usize = 260;
/// Lines that begin or end this near to the price's line are in its block, whatever holds them.
const REACH_BYTES: usize = 70;
const MAX_LINE_BYTES: usize = 200;

/// A line with one of these, which has one amount below it, says what that amount is for.
static EXTRAS: Phrases = Phrases::anywhere(
    "shipping|delivery|postage|versand*|liefer*|livraison|envío|spedizione|frete|verzend*|\
    warranty|protection|insurance|garanti*|garantía|garanzia",
);

/// The part of a page that stands with one price.
pub struct PriceBlock<'c, 'd> {
    price: &'c Shown<'d>,
    amounts: &'c [Shown<'d>],
    dom: &'d Dom<'d>,
    regions: &'c Regions<'d>,
    span: Range<usize>,
    /// The other amounts in the block.
    others: Vec<&'c Shown<'d>>,
}

impl<'c, 'd> PriceBlock<'c, 'd> {
    pub fn around(
        price: &'c Shown<'d>,
        amounts: &'c [Shown<'d>],
        dom: &'d Dom,
        regions: &'c Regions<'d>,
    ) -> Self {
        let mut block = Self { price, amounts, dom, regions, span: 0..0, others: Vec::new() };
        block.span = block.extent();
        let inside = amounts.iter().filter(|other| block.span.contains(&other.span.start));
        block.others = inside
            .filter(|other| other.span != price.span)
            .filter(|other| other.region == Region::Own || other.is_in_a_plain_link())
            .collect();
        block
    }

    /// The price's box and the lines near it, as far as the title and the buy button.
    fn extent(&self) -> Range<usize> {
        let (text, price) = (self.dom.text(), self.price);
        let borders = [self.regions.title, self.regions.buy_button].into_iter().flatten();
        let borders = borders.filter(|border| !border.contains(price.element));
        let is_box = |holder: &Element| {
            holder.span().len() <= MAX_BOX_BYTES && !borders.clone().any(|it| holder.contains(it))
        };
        let own_box = price.element.ancestors().take_while(is_box).last();
        let own_box = own_box.map_or(price.span.clone(), Element::span);
        // The price's repeats and its former price carry the block on.
        let is_anchor = |other: &&Shown| other.role == Role::Former || other.is_same_money(price);
        let anchors = self.amounts.iter().filter(|other| own_box.contains(&other.span.start));
        let core = anchors.filter(is_anchor).fold(price.span.clone(), |core, anchor| {
            core.start.min(anchor.span.start)..core.end.max(anchor.span.end)
        });
        let reach = |span: Range<usize>, bytes| {
            text.ceil_char_boundary(span.start.saturating_sub(bytes))
                ..text.floor_char_boundary(span.end + bytes)
        };
        let near = self.dom.lines_at(&reach(self.dom.lines_at(&core), REACH_BYTES));
        let limit = reach(core, REACH_BYTES + MAX_LINE_BYTES);
        let mut span = near.start.max(limit.start).min(own_box.start)
            ..near.end.min(limit.end).max(own_box.end);
        for border in borders.map(Element::span) {
            if border.end <= price.span.start {
                span.start = span.start.max(border.end);
            } else if border.start >= price.span.end {
                span.end = span.end.min(border.start);
            }
        }
        span
    }

    pub fn holds(&self, amount: &Shown) -> bool {
        self.span.contains(&amount.span.start)
    }

    /// The price, and each amount in the block that says it again.
    pub fn repeats(&self) -> impl Iterator<Item = &'c Shown<'d>> {
        let is_own = |other: &&Shown| other.role == Role::Current && other.region == Region::Own;
        let others = self.others.iter().copied().filter(is_own);
        [self.price].into_iter().chain(others.filter(|other| other.is_same_money(self.price)))
    }

    /// The price and the other amounts.
    pub fn in_page_order(&self) -> Vec<&'c Shown<'d>> {
        let mut all = [&self.others[..], &[self.price]].concat();
        all.sort_by_key(|amount| amount.span.start);
        all
    }

    pub fn with_role(&self, role: Role) -> impl Iterator<Item = &'c Shown<'d>> {
        self.others.iter().copied().filter(move |other| other.role == role)
    }

    pub fn phrase_of(&self, amount: &Shown<'d>) -> Phrase<'d> {
        Phrase::of(amount, self.amounts, self.dom, self.regions)
    }

    /// The amount with the digits beside it, if the page may draw them as one number.
    pub fn split_number(&self, amount: &Shown<'d>) -> Option<SplitNumber<'d>> {
        let Self { amounts, dom, regions, .. } = *self;
        AmountOnPage { amount, amounts, dom, regions }.split_number()
    }

    /// The lines that are about no other amount, with the buy button and what stands right below it.
    pub fn remarks(&self) -> impl Iterator<Item = &'d str> {
        let button = self.regions.buy_button.map(Element::span).filter(|button| {
            (self.span.end..self.span.end + MAX_BOX_BYTES).contains(&button.start)
        });
        let by_button = button.map_or(0..0, |button| button.start..button.end + REACH_BYTES);
        self.own_remarks().chain(self.remarks_in(by_button))
    }

    /// The lines of the block itself that are about no other amount.
    pub fn own_remarks(&self) -> impl Iterator<Item = &'d str> {
        self.remarks_in(self.span.clone())
    }

    fn remarks_in(&self, span: Range<usize>) -> impl Iterator<Item = &'d str> {
        self.dom.lines_in(span).filter_map(|(place, line)| {
            let is_own = self.regions.of(self.dom.element_at(place.start)) == Region::Own;
            let remark = match self.amounts.iter().find(|it| place.contains(&it.span.start)) {
                None => line,
                // "plus VAT, plus €4.95 shipping"
                Some(fee) if fee.role == Role::Incidental => &line[..fee.span.start - place.start],
                Some(_) => return None,
            };
            let is_whole = remark.len() == line.len() || remark.contains(',');
            (is_own && is_whole && line.len() <= MAX_LINE_BYTES).then_some(remark)
        })
    }

    /// The text of an amount in the block that has no known role. `confirmed` says whether markup
    /// or a known layout agrees with the price.
    pub fn unexplained(&self, confirmed: bool) -> Option<&'d str> {
        let other = self.others.iter().find(|other| !self.is_explained(other, confirmed));
        other.map(|other| other.text).or_else(|| self.unsigned_rival())
    }

    /// The higher amounts that are shown to be what the product cost before.
    pub fn former_prices(&self, confirmed: bool) -> impl Iterator<Item = &'c Shown<'d>> {
        self.others.iter().copied().filter(move |other| {
            other.value() > self.price.value()
                && other.label != Some(Label::Is(Role::PerUnit))
                && other.shares_currency(self.price)
                && match other.role {
                    Role::Former => true,
                    Role::Current => self.is_former_by_name(other, confirmed),
                    _ => false,
                }
        })
    }

    fn is_explained(&self, other: &Shown<'d>, confirmed: bool) -> bool {
        let (price, value) = (self.price.value(), other.value());
        let could_be_the_price = self.could_be_the_price(value);
        match other.role {
            _ if other.is_same_money(self.price) => true,
            _ if confirmed && !other.shares_currency(self.price) => true,
            Role::Former if other.label == Some(Label::Is(Role::PerUnit)) => true,
            Role::Former if value < price => other.element.is_struck() && !could_be_the_price,
            // A line through the ordinary price does not say who pays the lower one.
            Role::Former if other.label == Some(Label::Regular) => self.is_bare(self.price),
            Role::Bid => self.price.role != Role::Bid,
            Role::BeforeTax => {
                value < price
                    && !other.label_is_loose
                    && (other.label.is_some() || self.is_bare(other))
            }
            Role::Current | Role::Range | Role::OtherProduct => {
                self.is_former_by_name(other, confirmed)
                    || self.is_a_saving(other)
                    || self.repeats_a_labelled_amount(other)
                    || (confirmed && self.is_explained_by_its_line(other, could_be_the_price))
            }
            _ => !(other.label_is_loose && could_be_the_price),
        }
    }

    /// A class name needs support: markup that gives the lower price, or a saving that adds up.
    /// Neither amount may have a label that could mean something else.
    fn is_former_by_name(&self, other: &Shown<'d>, confirmed: bool) -> bool {
        other.name_hint.is_some()
            && other.label != Some(Label::Regular)
            && other.value() > self.price.value()
            && (confirmed || self.states_saving_from(other.value()))
            && self.is_bare(other)
            && self.is_bare(self.price)
    }

    /// Fees and instalments are far below the price, and thresholds are often above it.
    fn could_be_the_price(&self, value: Decimal) -> bool {
        let price = self.price.value();
        value < price && value >= price / Decimal::TWO
    }

    fn is_bare(&self, amount: &Shown<'d>) -> bool {
        self.phrase_of(amount).unknown_own_label().is_none()
    }

    /// Whether the block states the difference from `former`, as an amount or a percentage.
    fn states_saving_from(&self, former: Decimal) -> bool {
        let saving = former - self.price.value();
        let text = &self.dom.text()[self.span.clone()];
        money::mentions(text).iter().any(|number| {
            let Some(stated) = number.figure().map(Figure::largest) else { return false };
            if number.is_percentage(text) {
                self.price.is_reduced_by(stated, former)
            } else {
                number.sign.is_some() && stated == saving
            }
        })
    }

    fn repeats_a_labelled_amount(&self, other: &Shown) -> bool {
        self.others.iter().any(|it| {
            matches!(it.role, Role::Former | Role::Incidental | Role::Instalment | Role::PerUnit)
                && !it.label_is_loose
                && it.is_same_money(other)
                && (it.role != Role::Former || it.value() > self.price.value())
        })
    }

    fn is_a_saving(&self, other: &Shown) -> bool {
        let former = self.price.value().checked_add(other.value());
        self.with_role(Role::Former).any(|it| Some(it.value()) == former)
    }

    /// Whether an amount's line shows it to be a rate, an instalment or the price of an extra.
    fn is_explained_by_its_line(&self, other: &Shown, could_be_the_price: bool) -> bool {
        let text = self.dom.text();
        let line = self.dom.lines_at(&other.span);
        let is_rate = text[other.span.end..line.end].trim_start().starts_with('/');
        if line.contains(&self.price.span.start) {
            return is_rate && !could_be_the_price;
        }
        let words = Words::of(&text[line.clone()]);
        let has_words = words.unmasked().any(|word| word.starts_with(char::is_alphabetic));
        let above =
            self.dom.lines_at(&(line.start.saturating_sub(1)..line.start.saturating_sub(1)));
        let label = if has_words { words } else { Words::of(&text[above]) };
        let counts = money::mentions(&text[line]).into_iter().filter(|it| it.sign.is_none());
        let is_instalment = counts.filter_map(|count| count.figure()?.certain()).any(|count| {
            let part = self.price.value().checked_div(count).filter(|_| count > Decimal::ONE);
            part.is_some_and(|part| (part - other.value()).abs() <= Decimal::new(2, 2))
        });
        is_instalment
            || (has_words && CONDITIONS.found_in(&label))
            || (EXTRAS.found_in(&label) && !could_be_the_price)
            || (is_rate && !could_be_the_price)
    }

    /// A number with cents and no currency sign that could be a lower price.
    fn unsigned_rival(&self) -> Option<&'d str> {
        let text = &self.dom.text()[self.span.clone()];
        let rival = money::mentions(text).into_iter().find(|number| {
            let at = self.span.start + number.digits_at;
            let value = number.figure().and_then(Figure::certain).filter(|it| it.scale() == 2);
            let has_unit = text[number.span.end..]
                .trim_start_matches(' ')
                .starts_with(|c: char| c.is_alphabetic() || matches!(c, '.' | '"' | '%' | '/'));
            value.is_some_and(|value| self.could_be_the_price(value) && value > Decimal::from(5))
                && number.sign.is_none()
                && !has_unit
                && !self.amounts.iter().any(|amount| amount.span.contains(&at))
                && self.regions.of(self.dom.element_at(at)) == Region::Own
        })?;
        Some(&text[rival.span])
    }

    /// The amounts that are plainly labelled as the cost of delivery.
    pub fn shipping_costs(&self) -> impl Iterator<Item = &'c Shown<'d>> {
        self.others
            .iter()
            .copied()
            .filter(|other| other.label == Some(Label::Shipping) && other.role == Role::Incidental)
    }
}
