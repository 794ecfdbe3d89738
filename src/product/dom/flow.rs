//! Joins the visible text into one string, and rejoins prices that markup splits into pieces.

use std::ops::Range;

use super::appearance::{StyleResolver, Visibility};
use super::{Dom, Element, Tag, unescape};
use crate::money::{DECIMAL_MARKS, is_digit, leading_digits};

const CENTS_NAMES: [&str; 6] = ["cent", "fraction", "decimal", "penny", "pence", "minor"];
/// Words in class names that have "cent" in them by chance.
const NOT_CENTS: [&str; 8] =
    ["center", "centr", "percent", "accent", "recent", "adjacent", "scent", "incentive"];

/// Room for a currency sign.
const MAX_BYTES_AFTER_CENTS: usize = 5;
const MAX_DIGITS: usize = 30;

/// A page's visible text, and how it maps to the elements.
#[derive(Default)]
pub struct Flow {
    pub text: String,
    /// Where each piece of text starts, and the element that owns it.
    pub runs: Vec<(usize, usize)>,
    /// For each element, its part of `text`.
    pub spans: Vec<Range<usize>>,
    pub visibility: Vec<Visibility>,
    /// White space to write before the next piece.
    gap: Option<char>,
}

impl Flow {
    pub fn of(dom: &Dom, styles: &StyleResolver) -> Self {
        let elements = dom.tree.nodes.len();
        let mut flow = Self {
            text: String::with_capacity(dom.tree.text_bytes + elements),
            runs: Vec::with_capacity(elements),
            spans: Vec::with_capacity(elements),
            visibility: Vec::with_capacity(elements),
            gap: None,
        };
        let mut current = dom.root();
        flow.enter(current, Visibility::default(), styles);
        let mut next = 1;
        // The last turn has no text, and enters the elements that follow all of it.
        for position in 0..=dom.tree.texts.len() {
            while let Some(node) = dom.tree.nodes.get(next)
                && node.texts.start == position
            {
                flow.leave_to(current, node.parent);
                current = Element::new(dom, next);
                flow.enter(current, flow.visibility[node.parent], styles);
                next += 1;
            }
            let Some(text) = dom.tree.texts.get(position) else { break };
            current = flow.leave_to(current, text.owner);
            if !flow.visibility[text.owner].hidden {
                flow.write(text.source, current);
            }
        }
        flow.leave_to(current, 0);
        flow.spans[0].end = flow.text.len();
        flow.text.push('\n');
        flow
    }

    fn enter(&mut self, element: Element, inherited: Visibility, styles: &StyleResolver) {
        let mut own = if inherited.hidden { inherited } else { styles.visibility_of(element) };
        own.struck |= inherited.struck;
        self.visibility.push(own);
        self.spans.push(self.text.len()..self.text.len());
        self.break_at(element);
    }

    /// Ends `element` and its ancestors, up to the one that stays open, and gives that one.
    fn leave_to<'d>(&mut self, mut element: Element<'d>, open: usize) -> Element<'d> {
        while element.index != open
            && let Some(parent) = element.parent()
        {
            self.spans[element.index].end = self.text.len();
            self.break_at(element);
            element = parent;
        }
        element
    }

    fn break_at(&mut self, element: Element) {
        let tag = element.tag();
        let starts_line = || tag.is_block() || matches!(tag, Tag::Button | Tag::Label);
        if !self.visibility[element.index].hidden && starts_line() {
            self.gap = Some('\n');
        }
    }

    fn write(&mut self, source: &str, owner: Element) {
        let words = source.trim_ascii();
        if words.is_empty() {
            self.gap.get_or_insert(' ');
        } else if is_plain(words) {
            self.begin_run(source, words, owner);
            self.text.push_str(words);
            self.gap = source.ends_with(|c: char| c.is_ascii_whitespace()).then_some(' ');
        } else {
            self.write_word_by_word(&unescape(source), owner);
        }
    }

    fn write_word_by_word(&mut self, text: &str, owner: Element) {
        let is_space = |c: char| c.is_whitespace() || is_invisible(c);
        let trimmed = text.trim_matches(is_space);
        if trimmed.is_empty() {
            self.gap.get_or_insert(' ');
            return;
        }
        self.begin_run(text, trimmed, owner);
        let words = trimmed.split(is_space).filter(|word| !word.is_empty());
        self.text.extend(words.flat_map(|word| [" ", word]).skip(1));
        self.gap = text.ends_with(is_space).then_some(' ');
    }

    /// Writes what comes before `piece`, which is `trimmed` with any white space around it.
    fn begin_run(&mut self, piece: &str, trimmed: &str, owner: Element) {
        if piece.chars().next() != trimmed.chars().next() {
            self.gap.get_or_insert(' ');
        }
        if let Some(separator) = self.separator(trimmed, owner) {
            self.text.push(separator);
        }
        self.runs.push((self.text.len(), owner.index));
    }

    /// What goes between the text so far and `next`.
    fn separator(&self, next: &str, owner: Element) -> Option<char> {
        let Some(last) = self.text.chars().next_back() else { return Some('\n') };
        let previous = owner.at(self.runs.last().map_or(0, |(_, previous)| *previous));
        let has_cents =
            || next.strip_prefix(DECIMAL_MARKS).is_some_and(|cents| leading_digits(cents) == 2);
        if is_digit(last) && has_cents() {
            return None;
        }
        if previous == owner {
            return self.gap;
        }
        if !is_digit(last) || !next.starts_with(is_digit) {
            let words_touch = last.is_alphanumeric() && next.starts_with(char::is_alphabetic);
            return self.gap.or(words_touch.then_some(' '));
        }

        // Two numbers side by side stay apart, unless the second is the first one's continuation.
        let is_struck = |element: Element| self.visibility[element.index].struck;
        // A price is often there twice, once for screen readers.
        let (before, digits) = self.last_digits();
        let is_copy = next.split(|c| !is_digit(c)).next() == Some(&self.text[before.len()..])
            && is_hidden_from_screen_readers(previous) != is_hidden_from_screen_readers(owner);
        let may_join = is_struck(previous) == is_struck(owner)
            && (!is_copy || holds_cents(owner))
            && !previous.is_drawn_by_css()
            && !owner.is_drawn_by_css();
        let mark = if may_join { decimal_mark(before, digits) } else { None };
        let belong_together =
            previous.contains(owner) || previous.is_named_price() == owner.is_named_price();
        let rest = next.trim_start_matches(is_digit);
        let is_short = rest.len() <= MAX_BYTES_AFTER_CENTS;
        let is_cents = || {
            let touches = self.gap.is_none() && is_short && belong_together;
            let continues = rest.starts_with(DECIMAL_MARKS) || rest.starts_with('%');
            !continues && (touches || holds_cents(owner))
        };
        let is_in_line = mark.is_some() && self.gap != Some('\n');
        match leading_digits(next) {
            2 if mark.is_some() && is_cents() => mark,
            // The currency decides whether these are decimals, as a dinar's are.
            3 if is_in_line && is_short && holds_cents(owner) => {
                Some(if before.ends_with(DECIMAL_MARKS) { '\n' } else { '.' })
            }
            3 if is_in_line && belong_together => Some(' '),
            _ => Some('\n'),
        }
    }

    /// The text before the digits that end it, and how many they are.
    fn last_digits(&self) -> (&str, usize) {
        let last = self.text.char_indices().rev().take(MAX_DIGITS);
        let starts = last.take_while(|(_, c)| is_digit(*c)).map(|(at, _)| at);
        starts.fold((&self.text, 0), |(_, count), at| (&self.text[..at], count + 1))
    }
}

/// The mark that would give cents to a number, if it has none yet. The number ends in so many
/// `digits`, which follow `before`.
fn decimal_mark(before: &str, digits: usize) -> Option<char> {
    match before.strip_suffix(DECIMAL_MARKS).filter(|whole| whole.ends_with(char::is_numeric)) {
        None => Some('.'),
        Some(_) if digits != 3 => None,
        Some(_) => Some(if before.ends_with(['.', '．']) { ',' } else { '.' }),
    }
}

/// Whether the text is printable ASCII with single spaces and no entities.
fn is_plain(text: &str) -> bool {
    let is_plain = |byte: &u8| (b' '..=b'~').contains(byte) & (*byte != b'&');
    // With no early exit, these are done by vector instructions.
    let (bytes, later) = (text.as_bytes(), text.as_bytes().get(1..).unwrap_or_default());
    let pairs = bytes.iter().zip(later);
    bytes.iter().fold(true, |all, byte| all & is_plain(byte))
        && pairs.fold(true, |all, (first, second)| all & ((*first != b' ') | (*second != b' ')))
}

fn holds_cents(element: Element) -> bool {
    let says_cents = |name: &str| {
        let name =
            NOT_CENTS.iter().fold(name.to_ascii_lowercase(), |name, it| name.replace(it, ""));
        CENTS_NAMES.iter().any(|cents| name.contains(cents))
    };
    element.is_raised() || element.names().any(says_cents)
}

fn is_hidden_from_screen_readers(element: Element) -> bool {
    element.ancestors().any(|it| it.raw("aria-hidden") == Some("true"))
}

/// Marks of writing direction and the like, which often surround a price.
fn is_invisible(c: char) -> bool {
    matches!(c, '\u{200B}'..='\u{200F}' | '\u{202A}'..='\u{202E}' | '\u{2060}'..='\u{2069}')
        || c == '\u{FEFF}'
}
