//! Finds which pieces of the text around a price belong to it.

use std::ops::Range;

use rust_decimal::Decimal;

use super::{Bond, Piece, is_notice, mask_harmless};
use crate::money;
use crate::product::Role;
use crate::product::dom::{Dom, Element, Tag};
use crate::product::phrases::{Phrases, Words};
use crate::product::region::{Region, Regions, is_buy_button};
use crate::product::title::Name;
use crate::product::visible::Shown;
use crate::product::visible::labels::{self, Label};

const MAX_PIECE_BYTES: usize = 120;
/// An element that holds a price with its labels is no longer than this.
const MAX_WRAPPER_BYTES: usize = 120;
/// A longer line is a sentence about the product, unless it leads on to the price.
const MAX_LABEL_WORDS: usize = 7;
const TITLE_SEPARATORS: [&str; 5] = [" - ", "–", "—", "·", "|"];

/// Where a price is on its page.
pub struct Place<'p, 'd> {
    pub price: &'p Shown<'d>,
    pub amounts: &'p [Shown<'d>],
    pub dom: &'d Dom<'d>,
    pub regions: &'p Regions<'p>,
    pub line: Range<usize>,
}

impl<'d> Place<'_, 'd> {
    pub(super) fn own_line(&self) -> [Piece<'d>; 2] {
        let (text, span) = (self.dom.text(), &self.price.span);
        let on_line = || self.amounts.iter().filter(|other| self.line.contains(&other.span.start));
        let previous = on_line().rfind(|other| other.span.end <= span.start);
        let next = on_line().find(|other| other.span.start >= span.end);
        let mut leading = &text[previous.map_or(self.line.start, |it| it.span.end)..span.start];
        let mut trailing = &text[span.end..next.map_or(self.line.end, |it| it.span.start)];
        let title = self.regions.title_span();
        if title.start < self.line.end && self.line.start < title.end {
            (leading, trailing) = self.apart_from_title(leading, trailing);
        }
        let leading =
            &leading[leading.ceil_char_boundary(leading.len().saturating_sub(MAX_PIECE_BYTES))..];
        let trailing = &trailing[..trailing.floor_char_boundary(MAX_PIECE_BYTES)];
        // What stands before the plus sign of a fee is not about the fee.
        let (trailing, next) = match trailing.trim_end().strip_suffix('+') {
            Some(own) if next.is_some() => (own, None),
            _ => (trailing, next),
        };
        [self.piece(leading, previous, &labels::AFTER), self.piece(trailing, next, &labels::BEFORE)]
    }

    /// The words of a title are the product's name, and no label.
    fn apart_from_title(&self, leading: &'d str, trailing: &'d str) -> (&'d str, &'d str) {
        let (title, span) = (self.regions.title_span(), &self.price.span);
        if title.end <= span.start {
            let kept = leading.len().min(span.start - title.end);
            (&leading[leading.len() - kept..], trailing)
        } else if span.end <= title.start {
            (leading, &trailing[..trailing.len().min(title.start - span.end)])
        } else {
            TITLE_SEPARATORS.iter().fold((leading, trailing), |(leading, trailing), mark| {
                let leading = leading.rsplit_once(mark).map_or(leading, |(_, own)| own);
                (leading, trailing.split_once(mark).map_or(trailing, |(own, _)| own))
            })
        }
    }

    /// Words on the price's line. They may hold the label of the `neighbour` that they lead to.
    fn piece(
        &self,
        text: &'d str,
        neighbour: Option<&Shown>,
        labels: &[(Phrases, Label)],
    ) -> Piece<'d> {
        let words = Words::of(&self.without_explained_numbers(text));
        let label = neighbour.and_then(|other| other.label);
        let its_own = || labels.iter().filter(|(_, known)| Some(*known) == label).map(|(it, _)| it);
        let is_shared =
            label != Some(Label::Is(Role::Former)) && its_own().any(|it| it.found_in(&words));
        let words = its_own().fold(mask_harmless(&words), |words, phrases| phrases.mask(&words));
        Piece { text, bond: if is_shared { Bond::Shared } else { Bond::Own }, words }
    }

    /// `text` without the numbers that the page itself explains: the price said again for screen
    /// readers, a footnote's mark, a struck amount, a discount that adds up, and a size that is in
    /// the product's name.
    fn without_explained_numbers(&self, text: &str) -> String {
        let start = text.as_ptr().addr() - self.dom.text().as_ptr().addr();
        let title = self.regions.title.filter(|title| !title.contains(self.price.element));
        let title = title.map(Element::visible_text).unwrap_or_default();
        let mut kept = text.to_owned();
        for number in money::mentions(text).iter().rev() {
            let owner = self.dom.element_at(start + number.digits_at);
            let rest = text[number.span.end..].trim_start_matches([' ', '-']);
            let after_unit = rest.trim_start_matches(char::is_alphabetic);
            let has_unit = after_unit.len() < rest.len();
            let is_repeat = number.figure().is_some_and(|it| it.may_be(self.price.value()));
            let is_footnote =
                number.span.len() == 1 && owner.ancestors().take(2).any(|it| it.tag() == Tag::Sup);
            let is_size = title.contains(&text[number.span.start..text.len() - after_unit.len()]);
            let is_discount = number.is_percentage(text)
                && number.figure().is_some_and(|it| self.is_discount(it.largest()));
            let is_said_elsewhere = if has_unit { is_size } else { is_repeat };
            if is_footnote || is_discount || is_said_elsewhere || owner.is_struck() {
                kept.replace_range(number.span.clone(), " ");
            }
        }
        kept
    }

    fn is_discount(&self, percent: Decimal) -> bool {
        let is_near =
            |other: &&Shown| other.span.start.abs_diff(self.price.span.start) <= MAX_PIECE_BYTES;
        let mut former = self.amounts.iter().filter(is_near).filter(|it| it.role == Role::Former);
        former.any(|former| self.price.is_reduced_by(percent, former.value()))
    }

    /// "+ €20 a month", on the price's line or on the next.
    pub(super) fn added_fee(&self) -> Option<&'d str> {
        let fee = self.amounts.iter().find(|amount| amount.span.start >= self.price.span.end)?;
        let between = &self.dom.text()[self.price.span.end..fee.span.start];
        let text = &self.dom.text()[self.price.span.end..self.dom.lines_at(&fee.span).end];
        (fee.role == Role::Instalment && between.trim() == "+").then_some(text.trim())
    }

    pub(super) fn line_above(&self) -> Option<Piece<'d>> {
        let end = self.line.start.checked_sub(1).filter(|end| *end > 0)?;
        let place = self.dom.lines_at(&(end..end));
        let leads_on = self.dom.text()[place.clone()].ends_with([':', '：']);
        self.other_line(place, leads_on)
    }

    pub(super) fn line_below(&self) -> Option<Piece<'d>> {
        let start = self.line.end + 1;
        let line = self.dom.text().get(start..).filter(|rest| !rest.is_empty())?;
        let continues = line.starts_with(|c: char| c.is_lowercase() || matches!(c, '/' | '*'));
        let place = self.dom.lines_at(&(start..start));
        let next = self.amounts.iter().find(|amount| amount.span.start == place.end + 1);
        let labels_the_next = self.dom.text()[place.clone()].ends_with([':', '：'])
            || next.is_some_and(|amount| amount.role == Role::Conditional);
        if labels_the_next { None } else { self.other_line(place, continues) }
    }

    fn other_line(&self, place: Range<usize>, is_one_sentence: bool) -> Option<Piece<'d>> {
        let text = &self.dom.text()[place.clone()];
        let owner = self.dom.element_at(place.start);
        if !self.may_label_price(&place, owner) {
            return None;
        }
        let is_short = Words::of(text).count() <= MAX_LABEL_WORDS;
        let is_wrapped = self.wrapper().is_some_and(|wrapper| wrapper.contains(owner));
        let bond = if (is_one_sentence && text.len() <= MAX_PIECE_BYTES) || (is_wrapped && is_short)
        {
            Bond::Attached
        } else if is_wrapped || (is_short && (self.is_sibling(owner) || is_notice(text))) {
            Bond::Adjacent
        } else {
            return None;
        };
        let words = mask_harmless(&Words::of(&self.without_explained_numbers(text)));
        Some(Piece { text, bond, words })
    }

    fn may_label_price(&self, place: &Range<usize>, owner: Element) -> bool {
        let text = &self.dom.text()[place.clone()];
        let holds_amount = self.amounts.iter().any(|amount| place.contains(&amount.span.start));
        let title = self.regions.title.map(|title| Name::new(title.visible_text()));
        let names_product = title.is_some_and(|title| title.includes(&Name::new(text)))
            || self.regions.title_span().contains(&place.start);
        let is_control = owner.ancestors().take(3).any(|holder| {
            matches!(holder.tag(), Tag::Button | Tag::Option | Tag::Select)
                && !holder.contains(self.price.element)
        });
        // A link beside the price may name the product that it is for.
        let link = owner.ancestors().take(2).find(|holder| holder.tag() == Tag::A);
        let is_apart = self.regions.of(link.and_then(Element::parent).unwrap_or(owner))
            != Region::Own
            || link.is_some_and(|link| !self.regions.may_link_to_a_product(link));
        // "per month" is about the amount above it.
        let labels_another = self.amounts.iter().any(|other| {
            other.span.end + 1 == place.start
                && other.span != self.price.span
                && labels::AFTER.iter().any(|(phrases, label)| {
                    other.label == Some(*label) && phrases.found_in_text(text)
                })
        });
        !(holds_amount
            || names_product
            || is_control
            || labels_another
            || (is_apart && !is_notice(text)))
    }

    /// The largest small element around the price that holds neither the title nor the button.
    fn wrapper(&self) -> Option<Element<'d>> {
        let is_wrapper = |holder: &Element| {
            holder.span().len() <= MAX_WRAPPER_BYTES
                && !self.regions.holds_title(*holder)
                && !holder.descendants().take(40).any(is_buy_button)
        };
        self.price.element.ancestors().take_while(is_wrapper).last()
    }

    /// Whether the line's element and the price's are side by side.
    fn is_sibling(&self, owner: Element) -> bool {
        let outermost = |element: Element<'_>| {
            let own = element.line_owner();
            let same = own.ancestors().take_while(|holder| holder.span() == own.span());
            same.last().and_then(Element::parent).map(|parent| parent.index)
        };
        let shares_block = owner.line_owner() == self.price.element.line_owner();
        let (line, price) = (outermost(owner), outermost(self.price.element));
        // Either may be bare text in the element that holds the other.
        let holds = |outer: Element, inner| Some(outer.line_owner().index) == inner;
        shares_block || line == price || holds(owner, price) || holds(self.price.element, line)
    }
}
