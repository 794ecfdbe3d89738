//! The words of a product's name, in a form in which two names can be compared.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use rust_decimal::Decimal;

use crate::money;

/// One of these added to a name, or taken from it, makes another product.
const EDITION_WORDS: &str = "pro max plus mini ultra lite air se xl mark mk ii iii gen \
    sample tester \
    bare refill replacement refurbished renewed used x twin pair set bundle kit \
    case cover sleeve protector charger strap stand holder mount adapter";
/// One of these in place of another makes another product. Under one SKU, one may be added.
const SIZE_WORDS: &str = "small medium large single double queen king";
/// Words of a promotion or of grammar, which come and go.
const FILLER_WORDS: &str = "an and the by of new now sale offer deal price cheap buy clearance \
    und der die neu angebot kaufen günstig et";
/// Other words that end in "pack" count the pieces in one.
const BAGS: &str = "backpack daypack";
const NUMBER_WORDS: &str = "one two three four five six seven eight nine ten eleven twelve";
const FOR_WORDS: [&str; 5] = ["for", "für", "pour", "para", "voor"];
/// Each unit, with the one that it is counted in and how many of those it is.
const UNITS: [(&str, &str, i64); 15] = [
    ("kg", "g", 1000),
    ("g", "g", 1),
    ("lbs", "oz", 16),
    ("lb", "oz", 16),
    ("oz", "oz", 1),
    ("l", "ml", 1000),
    ("cl", "ml", 10),
    ("ml", "ml", 1),
    ("m", "mm", 1000),
    ("cm", "mm", 10),
    ("mm", "mm", 1),
    ("ft", "ft", 1),
    ("tb", "mb", 1_000_000),
    ("gb", "mb", 1000),
    ("mb", "mb", 1),
];
const MAX_NAME_BYTES: usize = 600;

static QUANTITY: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let units = UNITS.map(|(unit, ..)| unit).join("|");
    Regex::new(&format!(r"([0-9]{{1,9}}(?:[.,][0-9]{{1,3}})?) ?({units})(?-u:\b)")).ok()
});

static PROMOTION: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let phrases = "(?:plus )?free (?:delivery|shipping)|black friday|best price|\
        [0-9]+ ?% (?:off|rabatt)|save [0-9]+ ?%|only [0-9]+ left|\
        large (?:selection|range|choice)";
    Regex::new(phrases).ok()
});

/// A name's words, without those that say nothing of the product.
#[derive(Default)]
pub(super) struct NameWords {
    /// Letters and digits are kept apart, except in a quantity such as "500ml".
    words: BTreeSet<String>,
    /// The words such as "K200" that begin with letters and go on with digits.
    models: BTreeSet<String>,
    /// Those such as "500ml".
    quantities: BTreeSet<String>,
    after_for: BTreeSet<String>,
}

impl NameWords {
    pub fn of(name: &str) -> Self {
        let mut found = Self::default();
        let name = plain(&name[..name.floor_char_boundary(MAX_NAME_BYTES)]);
        let name = found.take_quantities(&name);
        found.words.clone_from(&found.quantities);
        for word in name.split(|c: char| !c.is_alphanumeric()) {
            if word.starts_with(char::is_alphabetic) && word.contains(char::is_numeric) {
                found.models.insert(word.to_owned());
            }
            let letters: Vec<char> = word.chars().collect();
            // Scripts without spaces are compared character by character.
            let is_spaced = |c: &char| !('\u{2E80}'..'\u{AC00}').contains(c);
            let parts = letters
                .chunk_by(|a, b| a.is_numeric() == b.is_numeric() && is_spaced(a) && is_spaced(b));
            let parts = parts.map(|part| as_figure(singular(part.iter().collect())));
            for part in parts.filter(|part| !is_among(part, FILLER_WORDS)) {
                if FOR_WORDS.iter().any(|word| found.words.contains(*word)) {
                    found.after_for.insert(part.clone());
                }
                found.words.insert(part);
            }
        }
        found
    }

    /// Keeps each as one word, so that "1 kg" is "1000 g" and is not "1 lb". Gives the rest.
    fn take_quantities(&mut self, name: &str) -> String {
        let Some(quantity) = QUANTITY.as_ref() else { return name.to_owned() };
        let take = |found: &Captures| {
            let unit = UNITS.iter().find(|(unit, ..)| *unit == &found[2]);
            // "1.000 g" is a thousand, and "1.000 kg" is one.
            let has_three = found[1].split([',', '.']).nth(1).is_some_and(|part| part.len() == 3);
            let is_grouped = has_three && matches!(&found[2], "g" | "ml" | "mm" | "mb");
            let mark = if is_grouped { "" } else { "." };
            let number = found[1].replace([',', '.'], mark).parse::<Decimal>().ok();
            self.quantities.extend(number.zip(unit).map(|(number, (_, base, factor))| {
                format!("{}{base}", (number * Decimal::from(*factor)).normalize())
            }));
            " "
        };
        quantity.replace_all(name, take).into_owned()
    }

    pub fn shared_percent(&self, other: &Self) -> usize {
        let shorter = self.words.len().min(other.words.len());
        (100 * self.words.intersection(&other.words).count()).checked_div(shorter).unwrap_or(100)
    }

    /// Whether each has a number, a model or a size that the other lacks.
    pub fn has_other_numbers(&self, other: &Self) -> bool {
        let has_own = |one: &Self, other: &Self| {
            let mut own = one.words.difference(&other.words);
            own.any(|word| word.starts_with(char::is_numeric) || is_among(word, SIZE_WORDS))
        };
        let has_other_model =
            !self.models.is_subset(&other.models) && !other.models.is_subset(&self.models);
        has_other_model || (has_own(self, other) && has_own(other, self))
    }

    /// Whether it has more or less of what `measure` measures, or several of that, as "6 x 1 l" has.
    pub fn has_other_quantity(&self, measure: &Self) -> bool {
        let unit = |it: &str| it.trim_start_matches(|c: char| !c.is_alphabetic()).to_owned();
        measure.quantities.iter().any(|one| {
            self.quantities.iter().any(|own| unit(own) == unit(one))
                && (!self.quantities.contains(one) || self.words.contains("x"))
        })
    }

    pub fn has_unshared_size(&self, other: &Self) -> bool {
        self.words.symmetric_difference(&other.words).any(|word| is_among(word, SIZE_WORDS))
    }

    pub fn is_other_pack(&self, other: &Self) -> bool {
        let counts =
            |word: &String| word == "pk" || word.ends_with("pack") && !is_among(word, BAGS);
        let is_pack = |name: &Self| name.words.iter().any(counts);
        is_pack(self) != is_pack(other) || is_pack(self) && self.has_other_numbers(other)
    }

    pub fn is_other_edition(&self, other: &Self) -> bool {
        let mut unshared = self.words.symmetric_difference(&other.words);
        // "Filter for Aero kettle" has all of "Aero kettle" after its "for".
        let is_accessory = |one: &Self, other: &Self| {
            !other.words.is_empty() && other.words.is_subset(&one.after_for)
        };
        unshared.any(|word| is_among(word, EDITION_WORDS))
            || self.is_other_pack(other)
            || is_accessory(self, other)
            || is_accessory(other, self)
    }

    pub fn shares_model(&self, other: &Self) -> bool {
        !self.models.is_disjoint(&other.models)
    }
}

/// In lower case, without prices or promotions, and with signs spelled out.
fn plain(name: &str) -> String {
    let mut text = format!("{name} ");
    for price in money::mentions(name).iter().rev().filter(|it| it.sign.is_some()) {
        text.replace_range(price.span.clone(), &" ".repeat(price.span.len()));
    }
    let mut text = text.to_lowercase();
    if let Some(promotion) = PROMOTION.as_ref() {
        text = promotion.replace_all(&text, " ").into_owned();
    }
    // In "S24+" the sign is part of the model's name, and in "cup + saucer" it is not.
    let spellings =
        [(" +", " "), ("+ ", " plus "), ("×", " x "), ("generation", "gen"), ("body only", "bare")];
    spellings.iter().fold(text, |text, (from, to)| text.replace(from, to))
}

fn is_among(word: &str, words: &str) -> bool {
    words.split_whitespace().any(|known| known == word)
}

fn as_figure(word: String) -> String {
    let place = NUMBER_WORDS.split(' ').position(|known| known == word);
    place.map_or(word, |place| (place + 1).to_string())
}

fn singular(mut word: String) -> String {
    if word.len() > 3 && word.ends_with('s') && !word.ends_with("us") {
        word.pop();
    }
    word
}
