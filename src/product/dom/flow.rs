//! Lays the visible text out in one string, mending prices that markup splits into pieces.

use std::ops::Range;

use super::appearance::{StyleResolver, Visibility};
use super::tree::{Step, is_block};
use super::{Element, Outline, unescape};

const CENTS_NAMES: [&str; 6] = ["cent", "fraction", "decimal", "penny", "pence", "minor"];

/// Two digits and a currency sign.
const MAX_CENTS_BYTES: usize = 7;

#[derive(Default)]
pub struct Flow {
    pub text: String,
    /// Where each piece of text starts, and the element that owns it.
    pub runs: Vec<(usize, usize)>,
    /// For each element, its part of `text`.
    pub spans: Vec<Range<usize>>,
    pub looks: Vec<Visibility>,
    /// White space that is owed before the next piece.
    gap: Option<char>,
}

impl Flow {
    pub fn of(outline: &Outline, stylist: &StyleResolver) -> Self {
        let (steps, elements) = (outline.tree.steps.iter(), outline.tree.nodes.len());
        let bytes = steps.map(|step| if let Step::Text(text) = step { text.len() } else { 1 });
        let mut flow = Self {
            text: String::with_capacity(bytes.sum()),
            runs: Vec::with_capacity(elements),
            spans: Vec::with_capacity(elements),
            looks: Vec::with_capacity(elements),
            gap: None,
        };
        let mut owner = outline.root();
        for step in &outline.tree.steps {
            match *step {
                Step::Enter(index) => {
                    let inherited = flow.looks.get(owner.index).copied().unwrap_or_default();
                    owner = Element::new(outline, index);
                    let mut look =
                        if inherited.hidden { inherited } else { stylist.look_of(owner) };
                    look.struck |= inherited.struck;
                    flow.looks.push(look);
                    flow.spans.push(flow.text.len()..flow.text.len());
                    flow.break_at(owner);
                }
                Step::Text(text) if !flow.looks[owner.index].hidden => flow.write(text, owner),
                Step::Text(_) => {}
                Step::Leave(index) => {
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
        if !self.looks[element.index].hidden && (is_block(tag) || matches!(tag, "button" | "label"))
        {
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
        let joint = self.joint(first, text.trim().len(), owner);
        self.text.extend(joint);
        self.runs.push((self.text.len(), owner.index));
        if is_tidy(text.trim_ascii()) {
            self.text.push_str(text.trim_ascii());
        } else {
            self.text.push_str(first);
            self.text.extend(words.flat_map(|word| [" ", word]));
        }
        self.gap = text.ends_with(is_space).then_some(' ');
    }

    /// What goes between the text so far and `next`, the first word of a piece of `length` bytes.
    fn joint(&self, next: &str, length: usize, owner: Element) -> Option<char> {
        let Some(last) = self.text.chars().next_back() else { return Some('\n') };
        let previous = owner.at(self.runs.last().map_or(0, |(_, previous)| *previous));
        let digits = |text: &str| text.bytes().take_while(u8::is_ascii_digit).count();
        if last.is_ascii_digit()
            && next.strip_prefix(['.', ',']).is_some_and(|cents| digits(cents) == 2)
        {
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
        let is_struck = |element: Element| self.looks[element.index].struck;
        let mark = self.decimal_mark().filter(|_| is_struck(previous) == is_struck(owner));
        let are_one_thing =
            previous.contains(owner) || previous.is_named_price() == owner.is_named_price();
        let is_cents = || {
            let is_snug = self.gap.is_none() && length <= MAX_CENTS_BYTES && are_one_thing;
            !next[2..].starts_with(['.', ',', '%']) && (is_snug || holds_cents(owner))
        };
        match digits(next) {
            2 if mark.is_some() && is_cents() => mark,
            3 if mark.is_some() && are_one_thing && self.gap != Some('\n') => Some(' '),
            _ => Some('\n'),
        }
    }

    /// The mark that would give cents to the number that ends the text, if it has none yet.
    fn decimal_mark(&self) -> Option<char> {
        let digits = self.text.bytes().rev().take(30).take_while(u8::is_ascii_digit).count();
        let before = &self.text[..self.text.len() - digits];
        let mark =
            before.strip_suffix(['.', ',']).filter(|whole| whole.ends_with(char::is_numeric));
        match mark {
            None => Some('.'),
            Some(_) if digits != 3 => None,
            Some(_) => Some(if before.ends_with('.') { ',' } else { '.' }),
        }
    }
}

/// Whether the text is printable ASCII with single spaces. With no early exit, this is vectorised.
fn is_tidy(text: &str) -> bool {
    let bytes = text.as_bytes();
    let pairs = bytes.iter().zip(bytes.get(1..).unwrap_or_default());
    bytes.iter().fold(true, |tidy, byte| tidy & (b' '..=b'~').contains(byte))
        && pairs.fold(true, |tidy, (first, second)| tidy & ((*first != b' ') | (*second != b' ')))
}

fn holds_cents(element: Element) -> bool {
    let says_cents = |name: &str| {
        let name = name.to_ascii_lowercase().replace("center", "").replace("percent", "");
        CENTS_NAMES.iter().any(|cents| name.contains(cents))
    };
    element.lineage().take(2).any(|holder| holder.tag() == "sup") || element.names().any(says_cents)
}

/// Marks of writing direction and the like, which often surround a price.
fn is_invisible(c: char) -> bool {
    matches!(c, '\u{200B}'..='\u{200F}' | '\u{202A}'..='\u{202E}' | '\u{2060}'..='\u{2069}')
        || c == '\u{FEFF}'
}
