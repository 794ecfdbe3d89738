//! Joins the visible text into one string, and rejoins prices that markup splits into pieces.

use std::ops::Range;

use super::appearance::{StyleResolver, Visibility};
use super::tree::{WalkStep, is_block};
use super::{Dom, Element, unescape};

const CENTS_NAMES: [&str; 6] = ["cent", "fraction", "decimal", "penny", "pence", "minor"];

/// Two digits and a currency sign.
const MAX_CENTS_BYTES: usize = 7;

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
        let (steps, elements) = (dom.tree.steps.iter(), dom.tree.nodes.len());
        let bytes = steps.map(|step| if let WalkStep::Text(text) = step { text.len() } else { 1 });
        let mut flow = Self {
            text: String::with_capacity(bytes.sum()),
            runs: Vec::with_capacity(elements),
            spans: Vec::with_capacity(elements),
            visibility: Vec::with_capacity(elements),
            gap: None,
        };
        let mut owner = dom.root();
        for step in &dom.tree.steps {
            match *step {
                WalkStep::Enter(index) => {
                    let inherited = flow.visibility.get(owner.index).copied().unwrap_or_default();
                    owner = Element::new(dom, index);
                    let mut own =
                        if inherited.hidden { inherited } else { styles.visibility_of(owner) };
                    own.struck |= inherited.struck;
                    flow.visibility.push(own);
                    flow.spans.push(flow.text.len()..flow.text.len());
                    flow.break_at(owner);
                }
                WalkStep::Text(text) if !flow.visibility[owner.index].hidden => {
                    flow.write(text, owner)
                }
                WalkStep::Text(_) => {}
                WalkStep::Leave(index) => {
                    flow.spans[index].end = flow.text.len();
                    flow.break_at(owner);
                    owner = owner.parent().unwrap_or(owner);
                }
            }
        }
        flow.text.push('\n');
        flow
    }

    fn break_at(&mut self, element: Element) {
        let tag = element.tag();
        let starts_line = || is_block(tag) || matches!(tag, "button" | "label");
        if !self.visibility[element.index].hidden && starts_line() {
            self.gap = Some('\n');
        }
    }

    fn write(&mut self, source: &str, owner: Element) {
        if source.trim_ascii().is_empty() {
            self.gap.get_or_insert(' ');
            return;
        }
        let text = unescape(source);
        let is_space = |c: char| c.is_whitespace() || is_invisible(c);
        if text.starts_with(is_space) {
            self.gap.get_or_insert(' ');
        }
        let mut words = text.split(is_space).filter(|word| !word.is_empty());
        let Some(first) = words.next() else { return };
        let separator = self.separator(first, text.trim().len(), owner);
        self.text.extend(separator);
        self.runs.push((self.text.len(), owner.index));
        if is_normalized(text.trim_ascii()) {
            self.text.push_str(text.trim_ascii());
        } else {
            self.text.push_str(first);
            self.text.extend(words.flat_map(|word| [" ", word]));
        }
        self.gap = text.ends_with(is_space).then_some(' ');
    }

    /// What goes between the text so far and `next`, the first word of a piece of `length` bytes.
    fn separator(&self, next: &str, length: usize, owner: Element) -> Option<char> {
        let Some(last) = self.text.chars().next_back() else { return Some('\n') };
        let previous = owner.at(self.runs.last().map_or(0, |(_, previous)| *previous));
        let digits = |text: &str| text.bytes().take_while(u8::is_ascii_digit).count();
        let has_cents = || next.strip_prefix(['.', ',']).is_some_and(|cents| digits(cents) == 2);
        if last.is_ascii_digit() && has_cents() {
            return None;
        }
        if previous == owner {
            return self.gap;
        }
        if !last.is_ascii_digit() || digits(next) == 0 {
            let words_touch = last.is_alphanumeric() && next.starts_with(char::is_alphabetic);
            return self.gap.or(words_touch.then_some(' '));
        }

        // Two numbers side by side stay apart, unless the second is the first one's continuation.
        let is_struck = |element: Element| self.visibility[element.index].struck;
        let mark = if is_struck(previous) == is_struck(owner) { self.decimal_mark() } else { None };
        let belong_together =
            previous.contains(owner) || previous.is_named_price() == owner.is_named_price();
        let is_cents = || {
            let touches = self.gap.is_none() && length <= MAX_CENTS_BYTES && belong_together;
            !next[2..].starts_with(['.', ',', '%']) && (touches || holds_cents(owner))
        };
        match digits(next) {
            2 if mark.is_some() && is_cents() => mark,
            3 if mark.is_some() && belong_together && self.gap != Some('\n') => Some(' '),
            _ => Some('\n'),
        }
    }

    /// The mark that would give cents to the number that ends the text, if it has none yet.
    fn decimal_mark(&self) -> Option<char> {
        let digits = self.text.bytes().rev().take(30).take_while(u8::is_ascii_digit).count();
        let before = &self.text[..self.text.len() - digits];
        match before.strip_suffix(['.', ',']).filter(|whole| whole.ends_with(char::is_numeric)) {
            None => Some('.'),
            Some(_) if digits != 3 => None,
            Some(_) => Some(if before.ends_with('.') { ',' } else { '.' }),
        }
    }
}

/// Whether the text is printable ASCII with single spaces. With no early exit, this is vectorised.
fn is_normalized(text: &str) -> bool {
    let bytes = text.as_bytes();
    let pairs = bytes.iter().zip(bytes.get(1..).unwrap_or_default());
    bytes.iter().fold(true, |all, byte| all & (b' '..=b'~').contains(byte))
        && pairs.fold(true, |all, (first, second)| all & ((*first != b' ') | (*second != b' ')))
}

fn holds_cents(element: Element) -> bool {
    let says_cents = |name: &str| {
        let name = name.to_ascii_lowercase().replace("center", "").replace("percent", "");
        CENTS_NAMES.iter().any(|cents| name.contains(cents))
    };
    element.ancestors().take(2).any(|it| it.tag() == "sup") || element.names().any(says_cents)
}

/// Marks of writing direction and the like, which often surround a price.
fn is_invisible(c: char) -> bool {
    matches!(c, '\u{200B}'..='\u{200F}' | '\u{202A}'..='\u{202E}' | '\u{2060}'..='\u{2069}')
        || c == '\u{FEFF}'
}
