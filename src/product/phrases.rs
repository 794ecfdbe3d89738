//! Matches lists of phrases against text, whatever its case and punctuation.

use std::cmp::Reverse;
use std::sync::OnceLock;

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
    pattern: OnceLock<Regex>,
}

impl Phrases {
    pub const fn anywhere(list: &'static str) -> Self {
        Self { list, anchor: Anchor::Anywhere, pattern: OnceLock::new() }
    }

    pub const fn starting(list: &'static str) -> Self {
        Self { list, anchor: Anchor::Start, pattern: OnceLock::new() }
    }

    pub const fn ending(list: &'static str) -> Self {
        Self { list, anchor: Anchor::End, pattern: OnceLock::new() }
    }

    pub fn found_in(&self, words: &Words) -> bool {
        words.0.len() > 1 && self.pattern.get_or_init(|| self.compile()).is_match(&words.0)
    }

    pub fn found_in_text(&self, text: &str) -> bool {
        self.found_in(&Words::of(text))
    }

    /// What follows the last of these phrases, or all of `words` if they hold none.
    pub fn after_last(&self, words: &Words) -> Words {
        let found = self.pattern.get_or_init(|| self.compile()).find_iter(&words.0).last();
        Words::of(&words.0[found.map_or(0, |found| found.end())..])
    }

    /// `words` with each of these phrases covered, so that only the unknown words are left.
    pub fn mask(&self, words: &Words) -> Words {
        let pattern = self.pattern.get_or_init(|| self.compile());
        let mut masked = String::new();
        let mut copied = 0;
        while let Some(found) = pattern.find_at(&words.0, copied) {
            masked.extend([&words.0[copied..found.start()], " ", MASK]);
            // The space after one phrase is also the space before the next.
            copied = found.start() + found.as_str().trim_end().len();
            if !words.0[copied..].starts_with(' ') {
                masked.push(' ');
            }
        }
        Words(masked + &words.0[copied..])
    }

    fn compile(&self) -> Regex {
        let mut phrases: Vec<&str> = self.list.split('|').collect();
        phrases.sort_by_key(|phrase| Reverse(phrase.len()));
        let alternatives = phrases.into_iter().map(|phrase| {
            let start = match (phrase.starts_with('*'), self.anchor) {
                (false, _) => " ",
                (true, Anchor::Start) => " [^ ]*",
                (true, _) => "",
            };
            let end = match (phrase.ends_with('*'), self.anchor) {
                (false, _) => " ",
                (true, Anchor::End) => "[^ ]* ",
                // Scripts without spaces have no words for a phrase to be the start of.
                (true, _) if phrase.starts_with('*') => "",
                (true, _) => "[^ ]*",
            };
            format!("{start}{}{end}", regex::escape(phrase.trim_matches('*')))
        });
        let any = alternatives.collect::<Vec<_>>().join("|");
        pattern(&match self.anchor {
            Anchor::Anywhere => any,
            Anchor::Start => format!("^(?:{any})"),
            Anchor::End => format!("(?:{any})$"),
        })
    }
}

#[expect(clippy::expect_used, reason = "every pattern is made of constants")]
pub fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is valid")
}
