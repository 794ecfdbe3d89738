//! Amounts that may be only a part of a number, because its digits are in several elements.

use std::ops::Range;

use super::Shown;
use crate::money::{DECIMAL_MARKS, is_digit, leading_digits};
use crate::product::dom::{Dom, Element, Tag};
use crate::product::phrases::{Phrases, Words};
use crate::product::region::Regions;

/// Cents, or a group of thousands.
const MAX_LATER_DIGITS: usize = 3;

/// Names of the numbers that stand near a price and are no part of it.
static OTHER_NUMBERS: Phrases = Phrases::anywhere(
    "rating*|star|stars|score|review*|qty|quantity|stepper|stock|footnote*|sku|ean|gtin|mpn",
);

/// An amount and the digits beside it, which the page may draw as one number.
pub struct SplitNumber<'d> {
    pub text: &'d str,
    pub closeness: Closeness,
}

/// How the digits stand to the amount, the least likely to be a part of it first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Closeness {
    NextBlock,
    SameBlock,
    /// A point or a comma is between them, or a style sheet adds them to it.
    Joined,
}

/// One amount on its page.
pub struct AmountOnPage<'c, 'd> {
    pub amount: &'c Shown<'d>,
    pub amounts: &'c [Shown<'d>],
    pub dom: &'d Dom<'d>,
    pub regions: &'c Regions<'d>,
}

impl<'d> AmountOnPage<'_, 'd> {
    pub fn split_number(&self) -> Option<SplitNumber<'d>> {
        [self.digits_before(), self.digits_after()]
            .into_iter()
            .flatten()
            .max_by_key(|it| it.closeness)
    }

    fn digits_before(&self) -> Option<SplitNumber<'d>> {
        let Self { amount, amounts, dom, .. } = self;
        let before = dom.text()[..amount.span.start].trim_end_matches(is_between_digits);
        let (at, last) = before.char_indices().next_back()?;
        let starts_with_sign = amount.text.starts_with(|c| !is_digit(c) && !is_between_digits(c));
        if !is_digit(last) || starts_with_sign || amounts.iter().any(|it| it.span.contains(&at)) {
            return None;
        }
        let (own, other) = (dom.element_at(amount.span.start), dom.element_at(at));
        let closeness = self.closeness(own, other, before.len()..amount.span.start)?;
        let start = dom.lines_at(&(at..at)).start;
        let line = &before[start..];
        let goes_on = match closeness {
            Closeness::NextBlock if self.has_cents() => {
                line.chars().count() == 1 && leading_digits(amount.text) == 1
            }
            Closeness::NextBlock => is_bare(line),
            _ => is_bare(line) || is_bare(other.visible_text()) || own.is_raised(),
        };
        goes_on.then(|| SplitNumber { text: &dom.text()[start..amount.span.end], closeness })
    }

    fn digits_after(&self) -> Option<SplitNumber<'d>> {
        let Self { amount, dom, .. } = self;
        let after = dom.text()[amount.span.end..].trim_start_matches(is_between_digits);
        if !after.starts_with(is_digit) {
            return None;
        }
        let at = dom.text().len() - after.len();
        let (own, other) = (dom.element_at(amount.span.end - 1), dom.element_at(at));
        let closeness = self.closeness(own, other, amount.span.end..at)?;
        let line = after.lines().next()?;
        let length = line.chars().count();
        let is_footnote = length == 1 && (other.is_raised() || other.tag() == Tag::A);
        let is_number = match closeness {
            Closeness::NextBlock => length <= MAX_LATER_DIGITS && leading_digits(line) == length,
            // The present price often follows a former one on its line.
            _ => is_bare(line) || other.is_struck(),
        };
        // Fuel is priced to nine tenths of a cent.
        let is_tenths = line == "9" && other.is_raised();
        let goes_on = is_tenths || is_number && !is_footnote && !self.has_cents();
        let text = &dom.text()[amount.span.start..at + line.len()];
        goes_on.then_some(SplitNumber { text, closeness })
    }

    fn has_cents(&self) -> bool {
        self.amount.figure.certain().is_some_and(|it| it.scale() >= 2)
    }

    /// None if the page tells the other element's digits apart from the amount's own.
    fn closeness(&self, own: Element, other: Element, gap: Range<usize>) -> Option<Closeness> {
        let shared = other.ancestors().find(|it| it.contains(own))?;
        let is_something_else = other.ancestors().take_while(|it| *it != shared).any(|it| {
            matches!(it.tag(), Tag::Button | Tag::Label | Tag::Select | Tag::Ul)
                || it.is_heading()
                || OTHER_NUMBERS.found_in(&Words::of_names(it.names()))
        });
        let is_same_block = own.line_owner() == other.line_owner();
        let mut borders = [self.regions.title, self.regions.buy_button].into_iter().flatten();
        let is_far = !is_same_block && borders.any(|it| shared.contains(it));
        // The mark may have been read as the start of the amount, as in ".900".
        let has_mark = self.dom.text()[gap.clone()].contains(DECIMAL_MARKS)
            || self.dom.text()[gap.end..].starts_with(DECIMAL_MARKS);
        if is_something_else || is_far || own.is_struck() != other.is_struck() {
            None
        } else if has_mark || other.is_drawn_by_css() {
            Some(Closeness::Joined)
        } else if is_same_block {
            Some(Closeness::SameBlock)
        } else {
            Some(Closeness::NextBlock)
        }
    }
}

fn is_between_digits(c: char) -> bool {
    c.is_whitespace() || DECIMAL_MARKS.contains(&c)
}

fn is_bare(text: &str) -> bool {
    text.chars().all(|c| is_digit(c) || is_between_digits(c))
}
