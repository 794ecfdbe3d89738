//! Finds every number in a text, each with the currency printed beside it.

use std::ops::Range;

use super::numeral::{self, Figure, is_digit, leading_digits, starts_with_cents};
use super::sign::{MAX_SIGN_CHARS, Sign};
use crate::text::find_window;

pub(super) const DASHES: [char; 7] = ['-', '−', '–', '—', '‐', '‑', '－'];
const RANGE_WORDS: &str = "~ ～ 〜 … ... to bis à a al tot till til do až до and und et y e or";
const MULTIPLIERS: &str = "k m mm mn bn b thousand million millions billion mil millones milhões \
    mio mrd mln tys tis lakh lakhs lac lacs crore cr тыс млн juta jt rb ribu triệu tr bin \
    cent cents";

/// A number in a text, with the currency sign beside it.
#[derive(Clone, Debug)]
pub struct Mention<'t> {
    /// The number with its currency.
    pub span: Range<usize>,
    /// Where the first digit is.
    pub digits_at: usize,
    pub sign: Option<Sign<'t>>,
    pub(super) numeral: String,
    pub(super) signs_clash: bool,
}

impl Mention<'_> {
    pub fn figure(&self) -> Option<Figure> {
        if self.signs_clash { None } else { numeral::parse(&self.numeral, None) }
    }

    pub fn is_percentage(&self, text: &str) -> bool {
        text[self.span.end..].trim_start_matches(' ').starts_with(['%', '％', '٪', '‰'])
            || (self.sign.is_none() && text[..self.span.start].ends_with('%'))
    }

    /// Whether a minus touches the number or its currency.
    pub fn has_minus(&self, text: &str) -> bool {
        let before = text[..self.span.start].strip_suffix(DASHES);
        before.is_some_and(|before| {
            !before.ends_with(|c: char| c.is_alphanumeric() || DASHES.contains(&c))
        }) || text[self.span.start..self.digits_at].contains(DASHES)
    }

    /// Whether a word scales the number, as in "$5k" or "Rs 2 lakh".
    pub fn is_abbreviated(&self, text: &str) -> bool {
        let after = &text[self.span.end..];
        let spaced = after.starts_with(' ');
        let after = after.trim_start_matches(' ');
        let word: String = after.chars().take_while(|c| c.is_alphabetic()).take(12).collect();
        let word = word.to_lowercase();
        // After a space, a lone letter is more often a size: "$20 M".
        let is_size = spaced && word.len() == 1 && after.len() > 1;
        after.starts_with(['万', '萬', '千', '億', '만', '천', '¢'])
            || (!is_size && MULTIPLIERS.split(' ').any(|known| known == word))
    }

    /// Whether this and `next` are the two ends of a range.
    pub fn ranges_to(&self, next: &Self, text: &str) -> bool {
        text.get(self.span.end..next.span.start).is_some_and(joins_a_range)
    }
}

pub(super) fn joins_a_range(between: &str) -> bool {
    let between = between.trim();
    between.strip_prefix(DASHES) == Some("")
        || RANGE_WORDS.split(' ').any(|word| word.eq_ignore_ascii_case(between))
}

/// The numbers in `text`, in order. White space must already be single spaces and line breaks.
pub fn mentions(text: &str) -> Vec<Mention<'_>> {
    let mut found = Vec::new();
    let mut taken = 0;
    while let Some(offset) = first_digit(&text[taken..]) {
        let mention = mention_at(text, taken, taken + offset);
        taken = mention.span.end;
        found.push(mention);
    }
    found
}

fn first_digit(text: &str) -> Option<usize> {
    // The digits of other scripts all begin with one of the highest bytes.
    let is_likely = |&[byte]: &[u8; 1]| byte.is_ascii_digit() | (byte >= 0xD9);
    let mut at = 0;
    loop {
        at += find_window(&text.as_bytes()[at..], is_likely)?;
        if text[at..].starts_with(is_digit) {
            return Some(at);
        }
        at += 1;
    }
}

/// Reads the number at `digits_at`. Text before `taken` belongs to an earlier number.
fn mention_at(text: &str, taken: usize, digits_at: usize) -> Mention<'_> {
    let (mut numeral, length) = numeral::lex(&text[digits_at..]);
    let mut span = digits_at..digits_at + length;
    let mut before = &text[taken..digits_at];

    // ".75" is a fraction, but the dot in "Rs.75" or "only.75" is not a separator.
    if let Some(rest) = before.strip_suffix(['.', ','])
        && !rest.ends_with(char::is_alphabetic)
        && (taken == 0 || !rest.is_empty())
    {
        numeral.insert_str(0, if rest.ends_with(['.', ',']) { ".." } else { "0." });
        before = rest;
        span.start -= 1;
    }
    if let Some(length) = no_cents_mark(&text[span.end..]) {
        numeral = whole_number(numeral);
        span.end += length;
    }

    let mut sign = None;
    if let Some((first, start)) = sign_before(before.strip_suffix(DASHES).unwrap_or(before)) {
        (sign, span.start) = (Some(first), taken + start);
        if let Some((outer, start)) = sign_before(&before[..start])
            && outer != first
            && let Some(both) = first.narrowed_by(outer)
        {
            (sign, span.start) = (Some(both), taken + start);
        }
    }

    let mut signs_clash = false;
    if let Some((last, length)) = sign_after(&text[span.end..]) {
        let is_attached = sign.is_none() && length == last.printed.len();
        let rest = &text[span.end + length..];
        let cents = rest.strip_prefix(' ').unwrap_or(rest);
        if is_attached && last.printed == "€" && is_cents_after_sign(&numeral, cents) {
            numeral = format!("{}.{}", whole_number(numeral), &cents[..2]);
            (sign, span.end) = (Some(last), text.len() - cents.len() + 2);
        } else if !belongs_to_next_number(rest, is_attached) {
            let both = sign.map_or(Some(last), |first| first.narrowed_by(last));
            signs_clash = both.is_none();
            (sign, span.end) = (both.or(sign), span.end + length);
        }
    }
    Mention { span, digits_at, sign, numeral, signs_clash }
}

/// The length of a ",-" that stands for no cents.
fn no_cents_mark(text: &str) -> Option<usize> {
    let dashes = text.strip_prefix([',', '.', ':', '/'])?;
    let rest = dashes.trim_start_matches(DASHES);
    (rest.len() < dashes.len() && leading_digits(rest) == 0).then_some(text.len() - rest.len())
}

/// Marks the separator in "1.299" as grouping, once the cents are known to be elsewhere.
fn whole_number(numeral: String) -> String {
    match numeral::parse(&numeral, None) {
        Some(Figure::Either { grouped, .. }) => grouped.to_string(),
        _ => numeral,
    }
}

/// French shops print 19.99 as "19€99".
fn is_cents_after_sign(numeral: &str, cents: &str) -> bool {
    let amount = numeral::parse(numeral, None).and_then(Figure::certain);
    let has_cents = amount.is_some_and(|amount| amount.scale() > 0);
    if has_cents || !starts_with_cents(cents) {
        return false;
    }
    let rest = cents[2..].trim_start_matches(' ');
    let word_follows = rest.starts_with(char::is_alphabetic) && !rest.starts_with(['T', 'H']);
    sign_after(&cents[2..]).is_none() && !word_follows
}

/// Whether a sign belongs to the number at the start of `rest`, as in "pack of 3 € 20".
fn belongs_to_next_number(rest: &str, touches_previous: bool) -> bool {
    let next = rest.strip_prefix(' ').unwrap_or(rest);
    if leading_digits(next) == 0 || (touches_previous && next.len() < rest.len()) {
        return false;
    }
    let after = &next[numeral::lex(next).1..];
    let has_own_sign = sign_after(after)
        .is_some_and(|(_, length)| leading_digits(after[length..].trim_start_matches(' ')) == 0);
    let is_spaced_count = next.len() < rest.len()
        && after.trim_start_matches(' ').starts_with(|c: char| c == '%' || c.is_alphabetic())
        && !next[..next.len() - after.len()].contains(['.', ',']);
    !has_own_sign && !is_spaced_count
}

/// The sign that ends `before`, and where it starts. It may have the line above to itself.
fn sign_before(before: &str) -> Option<(Sign<'_>, usize)> {
    let body = before.strip_suffix([' ', '\n']).unwrap_or(before);
    if before.ends_with('\n') && !is_short_line(body.chars().rev()) {
        return None;
    }
    let sign = Sign::ending(body)?;
    let start = body.len() - sign.printed.len();
    (!before.ends_with('\n') || body[..start].ends_with('\n')).then_some((sign, start))
}

/// Whether a line ends soon enough to be only a sign.
fn is_short_line(chars: impl Iterator<Item = char>) -> bool {
    chars.take(MAX_SIGN_CHARS + 1).any(|c| c == '\n')
}

/// The sign that begins `rest`, and where it ends. It may have the line below to itself.
fn sign_after(rest: &str) -> Option<(Sign<'_>, usize)> {
    let body = rest.strip_prefix([' ', '\n']).unwrap_or(rest);
    if rest.starts_with('\n') && !is_short_line(body.chars()) {
        return None;
    }
    let sign = Sign::starting(body)?;
    let end = rest.len() - body.len() + sign.printed.len();
    (!rest.starts_with('\n') || rest[end..].starts_with('\n')).then_some((sign, end))
}
