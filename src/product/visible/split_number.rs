//! Amounts that may be only a part of a number, because its digits are in several elements.

use std::ops::Range;

use super::Shown;
use crate::money::{DECIMAL_MARKS, is_digit};
use crate::product::dom::{Dom, Element, Tag};
use crate::product::phrases::Phrases;
use crate::product::region::Regions;

/// Names of the numbers that stand near a price and are no part of it.
static OTHER_NUMBERS: Phrases =
    Phrases::anywhere("rating*|star|stars|score|review*|qty|quantity|stepper|stock|footnote*");

/// The amount with the digits beside it, if the page may draw them as one number. Markup that
/// gives the amount settles that, unless a separator joins them: markup may leave out the cents.
pub fn split_number<'d>(
    amount: &Shown,
    is_confirmed: bool,
    dom: &'d Dom,
    regions: &Regions,
) -> Option<&'d str> {
    let (own, text) = (&amount.span, dom.text());
    let before =
        digits_before(amount, dom, regions).map(|it| (it.start..own.end, it.end..own.start));
    let after = digits_after(amount, dom, regions).map(|it| (own.start..it.end, own.end..it.start));
    let mut splits = before.into_iter().chain(after);
    let (whole, _) =
        splits.find(|(_, gap)| !is_confirmed || text[gap.clone()].contains(DECIMAL_MARKS))?;
    Some(&text[whole])
}

/// The line that ends in digits just before the amount's own.
fn digits_before(amount: &Shown, dom: &Dom, regions: &Regions) -> Option<Range<usize>> {
    let before = dom.text()[..amount.span.start].trim_end_matches(is_between_digits);
    let (at, last) = before.char_indices().next_back()?;
    if !is_digit(last) || amount.text.starts_with(|c| !is_digit(c) && !is_between_digits(c)) {
        return None;
    }
    let (line, other) = (dom.lines_at(&(at..at)).start..before.len(), dom.element_at(at));
    let own = dom.element_at(amount.span.start);
    let is_number = is_bare(&dom.text()[line.clone()]) || other.line_owner() == own.line_owner();
    (is_number && may_be_one(own, other, regions)).then_some(line)
}

/// The line of digits just after the amount, if the amount could go on with them.
fn digits_after(amount: &Shown, dom: &Dom, regions: &Regions) -> Option<Range<usize>> {
    let after = dom.text()[amount.span.end..].trim_start_matches(is_between_digits);
    if !after.starts_with(is_digit) {
        return None;
    }
    let at = dom.text().len() - after.len();
    let (line, other) = (at..dom.lines_at(&(at..at)).end, dom.element_at(at));
    let digits = &dom.text()[line.clone()];
    let has_cents = amount.figure.certain().is_some_and(|it| it.scale() >= 2);
    let is_footnote = digits.chars().count() == 1 && (other.is_raised() || other.tag() == Tag::A);
    // Fuel is priced to nine tenths of a cent.
    let is_tenths = digits == "9" && other.is_raised();
    // The present price often follows a former one on its line.
    let is_number = is_bare(digits) || other.is_struck();
    let goes_on = is_tenths || is_number && !has_cents && !is_footnote;
    (goes_on && may_be_one(dom.element_at(amount.span.end - 1), other, regions)).then_some(line)
}

fn is_between_digits(c: char) -> bool {
    c.is_whitespace() || DECIMAL_MARKS.contains(&c)
}

fn is_bare(text: &str) -> bool {
    text.chars().all(|c| is_digit(c) || is_between_digits(c))
}

/// Whether two elements are on one line or in one small box, and nothing tells them apart.
fn may_be_one(own: Element, other: Element, regions: &Regions) -> bool {
    let Some(shared) = other.ancestors().find(|it| it.contains(own)) else { return false };
    let mut borders = [regions.title, regions.buy_button].into_iter().flatten();
    let is_near = own.line_owner() == other.line_owner() || !borders.any(|it| shared.contains(it));
    let is_something_else = other.ancestors().take_while(|it| *it != shared).any(|it| {
        matches!(it.tag(), Tag::Button | Tag::Label | Tag::Select)
            || it.is_heading()
            || it.names().any(|name| OTHER_NUMBERS.found_in_text(name))
    });
    is_near
        && !is_something_else
        && own.is_struck() == other.is_struck()
        && own.audience() == other.audience()
}
