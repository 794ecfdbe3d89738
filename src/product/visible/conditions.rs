//! Conditions on a price that are stated apart from it: in a footnote, a picture or a chosen plan.

use super::Shown;
use super::wording::{CONDITIONS, PARTIAL_PRICE, REDUCTIONS};
use crate::product::Role;
use crate::product::dom::{Dom, Element, Tag};
use crate::product::phrases::Words;
use crate::product::region::{Region, Regions};

// Sizes are in bytes of visible text.
const NEAR_BYTES: usize = 400;
const MAX_LINE_BYTES: usize = 250;
const MAX_LABEL_BYTES: usize = 80;

/// The words that state such a condition, if the page has any.
pub fn stated_elsewhere<'d>(
    price: &Shown<'d>,
    amounts: &[Shown<'d>],
    dom: &'d Dom,
    regions: &Regions,
) -> Option<&'d str> {
    in_a_line(price, amounts, dom, regions)
        .or_else(|| in_a_picture(price))
        .or_else(|| in_the_chosen_plan(price, dom, regions))
        .or_else(|| monthly_fee(price, amounts, regions))
}

/// The lines from the title to a little below the price, and the price's footnote.
fn in_a_line<'d>(
    price: &Shown,
    amounts: &[Shown],
    dom: &'d Dom,
    regions: &Regions,
) -> Option<&'d str> {
    let text = dom.text();
    let title = regions.title.map(|title| dom.lines_at(&title.span()));
    let below = dom.lines_in(price.span.end..price.span.end + NEAR_BYTES);
    let own = below.filter(|(place, _)| regions.of(dom.element_at(place.start)) == Region::Own);
    let has_mark = text[price.span.end..].trim_start().starts_with('*');
    let notes = dom.lines_in(price.span.end..if has_mark { text.len() } else { 0 });
    let footnote = notes.filter(|(_, line)| line.starts_with('*') && line.len() > 1).take(2);
    let title = title.into_iter().flat_map(|span| dom.lines_in(span));
    let mut lines =
        own.chain(footnote).chain(title).filter(|(_, line)| line.len() <= MAX_LINE_BYTES);
    let found = lines.find(|(place, line)| {
        let inside = || amounts.iter().filter(|amount| place.contains(&amount.span.start));
        let bare = inside().fold((*line).to_owned(), |line, amount| line.replace(amount.text, " "));
        let words = Words::of(&bare);
        // The condition of an amount such as a member's price is not this price's.
        PARTIAL_PRICE.found_in(&words)
            || (REDUCTIONS.found_in(&words) && inside().all(|it| it.role != Role::Conditional))
    });
    found.map(|(_, line)| line.trim())
}

/// A badge such as "Members' price" on the price's line.
fn in_a_picture<'d>(price: &Shown<'d>) -> Option<&'d str> {
    let is_beside =
        |picture: &Element| picture.span().start.abs_diff(price.span.start) <= price.span.len() + 1;
    let parts = price.element.line_owner().descendants().take(200);
    let pictures =
        parts.filter(|part| part.tag() == Tag::Img && !part.is_hidden()).filter(is_beside);
    pictures
        .filter_map(|picture| picture.raw("alt"))
        .find(|alt| alt.len() <= MAX_LABEL_BYTES / 2 && CONDITIONS.found_in_text(alt))
}

/// A subscription or the like that is selected, for a price that is in no option of its own.
fn in_the_chosen_plan<'d>(price: &Shown<'d>, dom: &'d Dom, regions: &Regions) -> Option<&'d str> {
    if let Some(option) = price.option(regions) {
        return option.visible_text().lines().next().filter(|it| CONDITIONS.found_in_text(it));
    }
    let chosen = dom.tagged(Tag::Input).filter(|input| {
        input.raw("type") == Some("radio")
            && input.has("checked")
            && input.span().start.abs_diff(price.span.end) <= NEAR_BYTES
    });
    // A radio button's label is the text that follows it.
    let mut labels =
        chosen.filter_map(|input| dom.text()[input.span().start..].trim_start().lines().next());
    labels.find(|label| label.len() <= MAX_LABEL_BYTES && CONDITIONS.found_in_text(label))
}

/// An instalment above the price is no part of it, but a fee that comes with it.
fn monthly_fee<'d>(price: &Shown, amounts: &[Shown<'d>], regions: &Regions) -> Option<&'d str> {
    let button =
        regions.buy_button.map(|button| button.span().start).filter(|at| *at > price.span.end);
    let end = button.unwrap_or(usize::MAX).min(price.span.end + NEAR_BYTES);
    let mut fees = amounts.iter().filter(|it| (price.span.end..end).contains(&it.span.start));
    let fee = fees.find(|it| it.role == Role::Instalment && it.value() > price.value());
    fee.filter(|fee| !fee.label_is_loose).map(|fee| fee.text)
}
