//! Matches lists of phrases against text, whatever its case and punctuation.

use std::cell::LazyCell;
use std::cmp::Reverse;
use std::ops::Range;
use std::sync::OnceLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use regex::Regex;

/// Stands for a phrase that has been recognised. No text gives this word.
const MASK: &str = "_";

/// Text as lower-case words, each with a space on either side.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Words(String);

impl Words {
    /// Every number becomes `0`, and `/`, `+` and `%` are words.
    pub fn of(text: &str) -> Self {
        let mut words = Self(String::with_capacity(text.len() + 16));
        words.0.push(' ');
        words.add(text, false);
        words
    }

    /// The words of class names and ids, in which a capital starts a word.
    pub fn of_names<'n>(names: impl IntoIterator<Item = &'n str>) -> Self {
        let mut words = Self::of("");
        // A separator between names keeps "old" and "price" from reading as "old price".
        for name in names.into_iter().flat_map(str::split_ascii_whitespace).take(40) {
            words.add(name, true);
            words.0.push_str("; ");
        }
        words
    }

    fn add(&mut self, text: &str, split_at_capitals: bool) {
        let mut previous = ' ';
        for c in text.chars() {
            if c.is_ascii_lowercase() {
                self.0.push(c);
            } else if c.is_numeric() {
                if !previous.is_numeric() {
                    self.add_word('0');
                }
            } else if c.is_alphabetic() {
                if split_at_capitals && c.is_uppercase() && previous.is_lowercase() {
                    self.end_word();
                }
                self.0.extend(c.to_lowercase());
            } else if matches!(c, '/' | '+' | '%') {
                self.add_word(c);
            } else {
                self.end_word();
            }
            previous = c;
        }
        self.end_word();
    }

    fn add_word(&mut self, word: char) {
        self.end_word();
        self.0.extend([word, ' ']);
    }

    fn end_word(&mut self) {
        if !self.0.ends_with(' ') {
            self.0.push(' ');
        }
    }

    pub fn count(&self) -> usize {
        self.0.split_whitespace().count()
    }

    /// The words that no [`Phrases::mask`] has covered.
    pub fn unmasked(&self) -> impl Iterator<Item = &str> {
        self.0.split_whitespace().filter(|word| *word != MASK)
    }

    pub fn without_masked(&self) -> Self {
        Self(self.unmasked().fold(" ".to_owned(), |words, word| words + word + " "))
    }

    pub fn ends_masked(&self) -> bool {
        self.0.split_whitespace().next_back() == Some(MASK)
    }

    /// The last `count` words.
    pub fn last(&self, count: usize) -> Self {
        let start = self.0.rmatch_indices(' ').nth(count).map_or(0, |(at, _)| at);
        Self(self.0[start..].to_owned())
    }
}

#[derive(Clone, Copy)]
enum Anchor {
    Anywhere,
    Start,
    End,
}

/// Phrases separated by `|`, spelled as [`Words`] spells them. A `*` at either end of a phrase
/// matches the rest of the word there.
pub struct Phrases {
    list: &'static str,
    anchor: Anchor,
    searcher: OnceLock<Searcher>,
}

/// The phrases, longest first, and an automaton that finds them. A regex would do, but threads
/// contend for its cache, and it is slow to compile.
struct Searcher {
    phrases: Vec<&'static str>,
    automaton: AhoCorasick,
    /// For each first byte of a phrase, a bit for each second byte. Both are taken modulo 32.
    beginnings: [u32; 32],
    /// Whether any phrase may begin inside a word, and whether one in ASCII may.
    has_open: bool,
    has_open_ascii: bool,
}

/// A phrase in some words. They are ordered by place, and then longest first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Occurrence {
    start: usize,
    rank: usize,
    end: usize,
    /// Whether the rest of the word at `end` belongs to it.
    takes_word: bool,
}

impl Occurrence {
    fn range(&self, words: &str) -> Range<usize> {
        let rest = if self.takes_word { words[self.end..].find(' ') } else { None };
        self.start..self.end + rest.unwrap_or(0)
    }
}

impl Phrases {
    pub const fn anywhere(list: &'static str) -> Self {
        Self { list, anchor: Anchor::Anywhere, searcher: OnceLock::new() }
    }

    pub const fn starting(list: &'static str) -> Self {
        Self { list, anchor: Anchor::Start, searcher: OnceLock::new() }
    }

    pub const fn ending(list: &'static str) -> Self {
        Self { list, anchor: Anchor::End, searcher: OnceLock::new() }
    }

    pub fn found_in(&self, words: &Words) -> bool {
        self.searcher().may_find(&words.0) && self.occurrences(&words.0).next().is_some()
    }

    pub fn found_in_text(&self, text: &str) -> bool {
        self.found_in(&Words::of(text))
    }

    /// What follows the last of these phrases, or all of `words` if they hold none.
    pub fn after_last(&self, words: &Words) -> Words {
        let mut end = 0;
        for found in self.sorted_occurrences(&words.0) {
            if found.start >= end {
                end = found.range(&words.0).end;
            }
        }
        Words::of(&words.0[end..])
    }

    /// `words` with each of these phrases covered, so that only the unknown words are left.
    pub fn mask(&self, words: &Words) -> Words {
        let mut masked = String::new();
        let mut copied = 0;
        for found in self.sorted_occurrences(&words.0) {
            if found.start < copied {
                continue;
            }
            masked.extend([&words.0[copied..found.start], " ", MASK]);
            // The space after one phrase is also the space before the next.
            copied = found.start + words.0[found.range(&words.0)].trim_end().len();
            if !words.0[copied..].starts_with(' ') {
                masked.push(' ');
            }
        }
        Words(masked + &words.0[copied..])
    }

    fn sorted_occurrences(&self, words: &str) -> Vec<Occurrence> {
        if !self.searcher().may_find(words) {
            return Vec::new();
        }
        let mut all: Vec<_> = self.occurrences(words).collect();
        all.sort_unstable();
        all
    }

    fn searcher(&self) -> &Searcher {
        self.searcher.get_or_init(|| Searcher::new(self.list))
    }

    /// Every place where a phrase stands and the anchor holds, even if they overlap.
    fn occurrences(&self, words: &str) -> impl Iterator<Item = Occurrence> {
        let Searcher { phrases, automaton, .. } = self.searcher();
        let spaces =
            move || words.bytes().enumerate().filter(|(_, byte)| *byte == b' ').map(|(at, _)| at);
        let first_word = LazyCell::new(move || 1..spaces().nth(1).unwrap_or(words.len()));
        let last_word = LazyCell::new(move || spaces().nth_back(1).unwrap_or(0)..words.len() - 1);
        automaton.find_overlapping_iter(words).filter_map(move |found| {
            let rank = found.pattern().as_usize();
            let (open_start, open_end) =
                (phrases[rank].starts_with('*'), phrases[rank].ends_with('*'));
            let (start, end) = (found.start(), found.end());
            let (start, end) = match self.anchor {
                Anchor::Anywhere => (start, end),
                Anchor::Start if start == 0 => (start, end),
                Anchor::Start if open_start && first_word.contains(&start) => (0, end),
                Anchor::End if end == words.len() => (start, end),
                Anchor::End if open_end && last_word.contains(&(end - 1)) => (start, words.len()),
                Anchor::Start | Anchor::End => return None,
            };
            // Scripts without spaces have no words for a phrase to be the start of.
            let takes_word = open_end && !open_start;
            Some(Occurrence { start, rank, end, takes_word })
        })
    }
}

impl Searcher {
    #[expect(clippy::expect_used, reason = "every list is a constant, far below the limits")]
    fn new(list: &'static str) -> Self {
        let mut phrases: Vec<&str> = list.split('|').collect();
        phrases.sort_by_key(|phrase| Reverse(phrase.len()));
        let spaced = phrases.iter().map(|phrase| {
            let start = if phrase.starts_with('*') { "" } else { " " };
            let end = if phrase.ends_with('*') { "" } else { " " };
            [start, phrase.trim_matches('*'), end].concat()
        });
        let mut builder = AhoCorasick::builder();
        // The texts are a few words long, too short for a prefilter to pay.
        builder.kind(Some(AhoCorasickKind::ContiguousNFA)).prefilter(false);
        let automaton = builder.build(spaced).expect("the list is small");
        let mut beginnings = [0; 32];
        for phrase in &phrases {
            match phrase.as_bytes() {
                [] | [b'*', ..] => {}
                [first] => beginnings[usize::from(first % 32)] |= 1 << (b' ' % 32),
                [first, b'*'] => beginnings[usize::from(first % 32)] = u32::MAX,
                [first, second, ..] => beginnings[usize::from(first % 32)] |= 1 << (second % 32),
            }
        }
        let open = || phrases.iter().filter(|phrase| phrase.starts_with('*'));
        let (has_open, has_open_ascii) = (open().count() > 0, open().any(|it| it.is_ascii()));
        Self { phrases, automaton, beginnings, has_open, has_open_ascii }
    }

    /// False for most texts that hold none of the phrases, at far less cost than a search.
    fn may_find(&self, words: &str) -> bool {
        let begins_one = |&[before, first, second]: &[u8; 3]| {
            before == b' ' && self.beginnings[usize::from(first % 32)] & (1 << (second % 32)) != 0
        };
        words.as_bytes().array_windows().any(begins_one)
            || (self.has_open_ascii && words.len() > 1)
            || (self.has_open && !words.is_ascii())
    }
}

#[expect(clippy::expect_used, reason = "every pattern is made of constants")]
pub fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is valid")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_quick_test_passes_every_text_that_holds_a_phrase() {
        for list in ["g", "+", "l*", "add to", "ár", "起*", "*versand*", "*送料*", "0 x"] {
            let (phrases, phrase) = (Phrases::anywhere(list), list.replace('*', "ab"));
            for text in [phrase.clone(), format!("a {phrase}"), format!("{phrase}, z")] {
                assert!(phrases.found_in_text(&text), "{list} in {text}");
            }
            assert!(!phrases.found_in_text("other words"), "{list}");
        }
    }
}
