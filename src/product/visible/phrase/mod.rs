//! The words that go with one price: the rest of its line, and the lines that label it.

mod place;

use self::place::Place;
use super::labels::{FOR_ANYBODY, PRICE_WORDS};
use super::wording::{CONDITION_NOTICES, CONDITIONS, HARMLESS, OTHER_TOPICS};
use super::{Shown, tax};
use crate::money;
use crate::product::dom::Dom;
use crate::product::phrases::Words;
use crate::product::region::Regions;

const MAX_BARE_LABEL_WORDS: usize = 3;

/// How surely some words belong to the price.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Bond {
    /// They are the line above or below.
    Adjacent,
    /// They are on another line, which shares an element or a sentence with the price.
    Attached,
    /// They are on the price's line, and may label another amount there.
    Shared,
    Own,
}

struct Piece<'d> {
    text: &'d str,
    bond: Bond,
    /// Its words, with the harmless ones masked.
    words: Words,
}

/// The words that go with one price.
pub struct Phrase<'d> {
    pieces: Vec<Piece<'d>>,
    added_fee: Option<&'d str>,
}

impl<'d> Phrase<'d> {
    pub fn of(price: &Shown<'d>, amounts: &[Shown<'d>], dom: &'d Dom, regions: &Regions) -> Self {
        let place = Place { price, amounts, dom, regions, line: dom.lines_at(&price.span) };
        let mut pieces = Vec::from(place.own_line());
        if let Some(heading) = price.element.column_heading() {
            let text = heading.visible_text();
            pieces.push(Piece { text, bond: Bond::Own, words: mask_harmless(&Words::of(text)) });
        } else if !regions.title_span().contains(&price.span.start) {
            pieces.extend(place.line_above());
            pieces.extend(place.line_below());
        }
        Self { pieces, added_fee: place.added_fee() }
    }

    /// Words that are known to put a condition on the price.
    pub fn condition(&self) -> Option<&'d str> {
        self.find(|piece| match piece.bond {
            // A condition may be made of harmless words, as "new customers" is in part.
            Bond::Own => {
                CONDITIONS.found_in(&FOR_ANYBODY.mask(&Words::of(piece.text)))
                    || is_notice(piece.text)
            }
            Bond::Shared => false,
            Bond::Attached | Bond::Adjacent => is_notice(piece.text),
        })
        .or(self.added_fee)
    }

    /// Words with a number or a "per" that nothing explains, as in "with 24-month contract".
    pub fn unexplained_number(&self) -> Option<&'d str> {
        self.find(|piece| {
            let has_words = unknown_words(&piece.words).next().is_some();
            let has = |mark| piece.words.unmasked().any(|word| word == mark);
            // On its own, a percentage is a discount or a rate of tax.
            let has_number = || has("0") && (has_words || !has("%"));
            match piece.bond {
                Bond::Own | Bond::Shared => has_number() || (has_words && has("/")),
                Bond::Attached => has_words && has_number() && !is_about_something_else(piece.text),
                Bond::Adjacent => false,
            }
        })
    }

    /// Words that are not known to be harmless, on the price's line or on one that may label it.
    pub fn unknown_label(&self) -> Option<&'d str> {
        self.unknown_words_from(Bond::Adjacent)
    }

    /// The same, without the lines that are only next to the price.
    pub fn unknown_own_label(&self) -> Option<&'d str> {
        self.unknown_words_from(Bond::Attached)
    }

    fn unknown_words_from(&self, weakest: Bond) -> Option<&'d str> {
        self.find(|piece| {
            piece.bond >= weakest
                && unknown_words(&piece.words).next().is_some()
                && (piece.bond >= Bond::Shared || !is_about_something_else(piece.text))
        })
    }

    /// The texts that say nothing of any other amount.
    pub fn own_texts(&self) -> impl Iterator<Item = &'d str> {
        self.pieces.iter().filter(|piece| piece.bond != Bond::Shared).map(|piece| piece.text)
    }

    /// The words before and after the price on its line.
    pub fn own_line(&self) -> [&'d str; 2] {
        [0, 1].map(|side| self.pieces.get(side).map_or("", |piece| piece.text))
    }

    /// The other lines that may say what the price is. A longer one beside it describes the product.
    pub fn labelling_lines(&self) -> impl Iterator<Item = &'d str> {
        let may_label = |piece: &&Piece| {
            let is_short = Words::of(piece.text).count() <= MAX_BARE_LABEL_WORDS;
            let is_unknown = is_short && unknown_words(&piece.words).next().is_some();
            CONDITIONS.found_in(&piece.words)
                || is_notice(piece.text)
                || (!is_about_something_else(piece.text)
                    && (piece.bond > Bond::Adjacent
                        || is_unknown
                        || PRICE_WORDS.found_in_text(piece.text)))
        };
        self.pieces.iter().skip(2).filter(may_label).map(|piece| piece.text)
    }

    fn find(&self, test: impl Fn(&Piece) -> bool) -> Option<&'d str> {
        self.pieces.iter().find(|piece| test(piece)).map(|piece| piece.text.trim())
    }
}

/// Whether a line says that a price has a condition.
pub fn is_notice(text: &str) -> bool {
    CONDITION_NOTICES.found_in_text(text)
}

pub fn ends_in_a_price_word(line: &str) -> bool {
    PRICE_WORDS.found_in_text(line)
}

/// Whether a line near a price has words that could be a condition which the reader does not know.
pub fn may_be_a_condition(line: &str) -> bool {
    !is_about_something_else(line)
        && unknown_words(&mask_harmless(&Words::of(line))).next().is_some()
}

fn unknown_words(words: &Words) -> impl Iterator<Item = &str> {
    let is_currency = |word: &str| money::iso_code(word).is_some();
    words.unmasked().filter(move |word| word.starts_with(char::is_alphabetic) && !is_currency(word))
}

/// Whether a line is on stock, delivery or the like, or is a whole entry such as "Colour: red".
fn is_about_something_else(line: &str) -> bool {
    let is_entry = line.split_once(": ").is_some_and(|(name, _)| Words::of(name).count() <= 2);
    (is_entry || OTHER_TOPICS.found_in_text(line)) && !line.ends_with(':')
}

fn mask_harmless(words: &Words) -> Words {
    HARMLESS.mask(&tax::mask(words))
}
