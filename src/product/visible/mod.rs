//! The amounts that a shopper sees, each with its role.

mod area;
mod block;
mod caption;
mod conditions;
mod context;
mod labelling;
mod labels;
mod phrase;
mod reduced;
mod split_number;
mod tax;
mod tiles;
mod wording;

use std::ops::Range;

use rust_decimal::Decimal;

pub use self::area::PriceArea;
pub use self::block::PriceBlock;
pub use self::caption::{names_package, rate_in};
pub use self::conditions::stated_elsewhere;
use self::context::{AmountPlace, Context, NameHint};
pub use self::labelling::{Wording, without_figures};
use self::labels::Label;
pub use self::phrase::Phrase;
pub use self::phrase::{ends_in_a_price_word, is_notice, may_be_a_condition};
pub use self::split_number::Closeness;
pub use self::tax::{TaxNotices, tax_basis_in};
pub use self::tiles::title_is_in_a_tile;
use super::dom::{Dom, Element, Tag};
use super::locale::Locale;
use super::phrases::Words;
use super::reading::TextPlace;
use super::region::{Region, Regions, is_buy_button};
use super::{Candidate, PriceSource, Role};
use crate::money::{self, Figure, Mention, Sign};
use crate::text::one_line;

/// No more amounts than this are considered, half of them on either side of the title.
const MAX_AMOUNTS: usize = 400;
const MAX_SWATCH_BYTES: usize = 60;
const MAX_BESIDE_BYTES: usize = 32;
/// Signs made of letters that mean nothing else beside a number.
const UNAMBIGUOUS_CODES: [&str; 12] =
    ["USD", "EUR", "GBP", "CHF", "CAD", "AUD", "NZD", "PLN", "CZK", "SEK", "JPY", "INR"];

/// An amount in the visible text.
#[derive(Clone)]
pub struct Shown<'d> {
    pub text: &'d str,
    pub figure: Figure,
    pub sign: Option<Sign<'d>>,
    pub role: Role,
    pub region: Region,
    pub element: Element<'d>,
    pub called_a_price: bool,
    pub span: Range<usize>,
    label: Option<Label>,
    label_is_loose: bool,
    caption: Option<Role>,
    name_hint: Option<NameHint>,
    in_prose: bool,
    is_displayed: bool,
}

impl Shown<'_> {
    /// Whether its class names call it a former price, though nothing shows that it is one.
    pub fn is_named_former(&self) -> bool {
        self.name_hint == Some(NameHint::Former)
    }

    /// Whether it is presented as a price, and is not just mentioned.
    pub fn is_presented(&self) -> bool {
        self.called_a_price && self.is_displayed && !self.in_prose
    }

    /// A link with no picture and none like it beside it is no tile. It may lead to an offer's terms.
    fn is_in_a_plain_link(&self) -> bool {
        let link = self.element.ancestors().take(4).find(|holder| holder.tag() == Tag::A);
        self.region == Region::Tile
            && link.is_some_and(|link| {
                let mut siblings = link.parent().into_iter().flat_map(Element::children).take(20);
                let is_twin = |it: Element| {
                    it != link && it.tag() == Tag::A && it.raw("class") == link.raw("class")
                };
                !link.ancestors().take(3).any(|holder| holder.tag() == Tag::Li)
                    && !link.descendants().any(|part| part.tag() == Tag::Img || part.is_heading())
                    && !siblings.any(is_twin)
            })
    }

    pub fn value(&self) -> Decimal {
        self.figure.largest()
    }

    /// Whether it is `percent` below `former`, as shops round that.
    fn is_reduced_by(&self, percent: Decimal, former: Decimal) -> bool {
        let share = self.value().checked_div(former).filter(|share| *share < Decimal::ONE);
        share.is_some_and(|share| {
            ((Decimal::ONE - share) * Decimal::ONE_HUNDRED - percent).abs() < Decimal::ONE
        })
    }

    fn shares_currency(&self, other: &Self) -> bool {
        let signs = self.sign.zip(other.sign);
        signs.is_none_or(|(one, other)| one.codes().any(|code| other.allows(code)))
    }

    pub fn is_same_money(&self, other: &Self) -> bool {
        self.value() == other.value() && self.shares_currency(other)
    }

    pub fn candidate(&self) -> Candidate {
        Candidate {
            price: self.figure.certain(),
            currency: self.sign.map(|sign| sign.printed.to_owned()),
            text: self.text.replace('\n', " "),
            source: PriceSource::VisibleText,
            role: self.role,
            code: None,
            place: None,
            basis: Default::default(),
        }
    }

    /// The words on its line, or where that has none, on the line above.
    pub fn place(&self, dom: &Dom) -> TextPlace {
        let (text, line) = (dom.text(), dom.lines_at(&self.span));
        let (mut before, after) =
            (&text[line.start..self.span.start], &text[self.span.end..line.end]);
        if !before.contains(char::is_alphabetic) && !after.contains(char::is_alphabetic) {
            let above = line.start.saturating_sub(1);
            before = &text[dom.lines_at(&(above..above)).start..self.span.start];
        }
        let start = before.ceil_char_boundary(before.len().saturating_sub(MAX_BESIDE_BYTES));
        let cut = |is_cut: bool| if is_cut { "…" } else { "" };
        let end = after.floor_char_boundary(MAX_BESIDE_BYTES);
        TextPlace {
            at: self.span.start,
            before: format!("{}{}", cut(start > 0), one_line(&before[start..])),
            after: format!("{}{}", one_line(&after[..end]), cut(end < after.len())),
        }
    }
}

/// The amounts in page order. `is_expected` picks numbers that are amounts without a currency sign.
pub fn amounts<'d>(
    dom: &'d Dom,
    regions: &Regions,
    locale: &Locale,
    is_expected: impl Fn(&Mention, Element) -> bool,
) -> Vec<Shown<'d>> {
    let text = dom.text();
    let numbers = money::mentions(text);
    let mut mentions: Vec<(usize, &Mention)> = numbers.iter().enumerate().collect();
    mentions.retain(|(_, number)| {
        let element = dom.element_at(number.digits_at);
        (is_money(number, element, text, locale) || is_expected(number, element))
            && !number.is_percentage(text)
            && !number.is_abbreviated(text)
    });
    let title = regions.title_span();
    let above_title = mentions.partition_point(|(_, mention)| mention.span.start < title.start);
    mentions.drain(..above_title.saturating_sub(MAX_AMOUNTS / 2));
    mentions.truncate(MAX_AMOUNTS);

    let mut shown = Vec::new();
    let mut preceding_words_taken = false;
    for (position, &(index, mention)) in mentions.iter().enumerate() {
        let Some(figure) = mention.figure() else { continue };
        let element = dom.element_at(mention.digits_at);
        let previous = position.checked_sub(1).map(|previous| mentions[previous].1);
        let next = mentions.get(position + 1).map(|(_, next)| *next);
        let region = regions.of(element);
        let mut amount = Shown {
            text: &text[mention.span.clone()],
            figure: locale.resolve(figure, mention.sign),
            sign: mention.sign,
            role: Role::OtherProduct,
            region,
            element,
            called_a_price: false,
            span: mention.span.clone(),
            label: None,
            label_is_loose: false,
            caption: None,
            name_hint: None,
            in_prose: false,
            is_displayed: false,
        };
        if region == Region::Own || amount.is_in_a_plain_link() {
            let bounds = previous.map_or(0, |previous| previous.span.end)
                ..next.map_or(text.len(), |next| next.span.start);
            let placement =
                AmountPlace { element, span: mention.span.clone(), bounds, preceding_words_taken };
            let context = Context::of(&placement, dom, regions);
            preceding_words_taken = context.took_following_words;
            amount.called_a_price = context.called_a_price;
            amount.label = context.label;
            amount.label_is_loose = context.label_is_loose;
            amount.caption = context.caption;
            amount.name_hint = context.name_hint;
            amount.in_prose = context.in_prose;
            amount.is_displayed = context.is_displayed;
            amount.role = match context.label {
                _ if element.is_struck() => Role::Former,
                _ if mention.has_minus(text) && !is_in_range(&numbers, index, dom) => {
                    Role::Incidental
                }
                Some(Label::Shipping) => Role::Incidental,
                Some(Label::Is(Role::Range)) if is_an_option(element, regions) => Role::Variant,
                Some(Label::Is(role)) if role != Role::BeforeTax => role,
                _ if is_in_range(&numbers, index, dom) => Role::Range,
                _ if is_an_option(element, regions) => Role::Variant,
                Some(Label::Is(role)) => role,
                _ => Role::Current,
            };
        }
        if region != Region::Boilerplate && !figure.may_be(0.into()) {
            shown.push(amount);
        }
    }
    tiles::set_aside(&mut shown, regions);
    area::compare_neighbours(&mut shown);
    reduced::share_captions(&mut shown, text);
    shown
}

fn is_money(number: &Mention, element: Element, text: &str, locale: &Locale) -> bool {
    let has_cents =
        || matches!(number.figure(), Some(Figure::Certain(amount)) if amount.scale() == 2);
    match number.sign {
        // "R15", "AMD 5600" and "TOP 10" are no prices.
        Some(sign) if sign.printed.chars().all(|c| c.is_ascii_alphabetic()) => {
            sign.codes().any(|code| UNAMBIGUOUS_CODES.contains(&code) || locale.expects(code))
                || has_cents()
                || is_within_a_price(element)
        }
        Some(_) => true,
        // The currency may be drawn by a style sheet or an icon.
        None => {
            let begins_line = text[..number.span.start].ends_with('\n');
            element.visible_text().len() == number.span.len()
                && element.is_named_price()
                && ((begins_line && number.span.len() > 2) || has_cents())
        }
    }
}

/// Whether the element, its parent or its grandparent is named as a price.
fn is_within_a_price(element: Element) -> bool {
    let names = element.ancestors().take(3).flat_map(Element::names);
    labels::PRICE_NAMES.found_in(&Words::of_names(names))
}

/// Whether the number is an end of "$10 – $20" or "10–20 €".
fn is_in_range(numbers: &[Mention], index: usize, dom: &Dom) -> bool {
    let text = dom.text();
    let neighbours = &numbers[index.saturating_sub(1)..numbers.len().min(index + 2)];
    neighbours.array_windows().any(|[low, high]| {
        let value = |end: &Mention| end.figure().map(Figure::largest);
        let ends_line = text[high.span.end..].starts_with('\n');
        let is_money = match (low.sign, high.sign) {
            (Some(_), None) => ends_line,
            (None, Some(_)) => {
                text[..low.span.start].ends_with('\n') && high.digits_at == high.span.start
            }
            (signed, _) => signed.is_some(),
        };
        is_money
            && low.ranges_to(high, text)
            && value(low) < value(high)
            && !dom.element_at(high.digits_at).is_struck()
    })
}

/// Whether the element is, or labels, one choice among several.
fn is_an_option(element: Element, regions: &Regions) -> bool {
    let is_choice = |input: Element| matches!(input.raw("type"), Some("radio" | "checkbox"));
    let has_choices = |group: Element| group.descendants().take(40).any(is_choice);
    let mut holders = element.ancestors().take(8).take_while(|it| !regions.holds_title(*it));
    holders.any(|holder| match holder.tag() {
        Tag::Option => true,
        Tag::Button => !is_buy_button(holder),
        Tag::Label => holder.parent().is_some_and(has_choices),
        _ => {
            matches!(holder.raw("role"), Some("radio" | "option"))
                || (holder.span().len() <= MAX_SWATCH_BYTES
                    && holder.classes().any(|it| it.starts_with("swatch")))
        }
    })
}
