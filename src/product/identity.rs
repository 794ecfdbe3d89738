//! Whether two descriptions are of the same product.

use std::collections::BTreeSet;

/// Of the shorter name's words, this share must be in the longer one.
const MIN_SHARED_PERCENT: usize = 80;
/// The same, where a model number is the same too.
const MIN_SHARED_PERCENT_WITH_CODE: usize = 50;
/// One of these added to a name, or taken from it, makes another product.
const EDITION_WORDS: &str = "pro max plus mini ultra lite air se xl mark mk ii iii gen \
    refill replacement refurbished renewed used \
    pack multipack pk x twin pair bundle kit \
    case cover sleeve protector charger strap stand holder mount adapter";
const NUMBER_WORDS: &str = "one two three four five six seven eight nine ten eleven twelve";
const FOR_WORDS: [&str; 5] = ["for", "für", "pour", "para", "voor"];
const MAX_NAME_BYTES: usize = 600;

/// What identifies a product. Any part may be unknown.
#[derive(Clone, Debug, Default)]
pub struct Identity {
    pub gtin: Option<String>,
    pub sku: Option<String>,
    pub name: Option<String>,
}

impl Identity {
    /// Whether nothing that both know shows them to be different products.
    pub fn matches(&self, other: &Self) -> bool {
        let (own_gtins, other_gtins) = (self.gtins(), other.gtins());
        if !own_gtins.is_empty() && !other_gtins.is_empty() {
            return !own_gtins.is_disjoint(&other_gtins);
        }
        let same_sku =
            both(&self.sku, &other.sku).map(|(one, other)| compact(one) == compact(other));
        let Some((one, other)) = both(&self.name, &other.name) else {
            return same_sku != Some(false);
        };
        let (one, other) = (NameWords::of(one), NameWords::of(other));
        let shared = one.shared_percent(&other);
        match same_sku {
            Some(false) => false,
            // Shops keep a SKU for another size, or use it again for another product.
            _ if one.has_other_numbers(&other) || one.is_other_edition(&other) => false,
            Some(true) => shared > 0,
            None if one.shares_model(&other) => shared >= MIN_SHARED_PERCENT_WITH_CODE,
            None => shared >= MIN_SHARED_PERCENT,
        }
    }

    /// A cell may list several. A spreadsheet drops leading zeros, and a UPC is an EAN without one.
    fn gtins(&self) -> BTreeSet<String> {
        let listed = self.gtin.iter().flat_map(|cell| cell.split([',', ';', '|', '/']));
        let codes = listed.map(|code| compact(code).trim_start_matches('0').to_owned());
        codes.filter(|code| code.contains(char::is_numeric)).collect()
    }
}

fn both<'t>(one: &'t Option<String>, other: &'t Option<String>) -> Option<(&'t str, &'t str)> {
    let known = |text: &'t Option<String>| text.as_deref().filter(|text| !text.trim().is_empty());
    known(one).zip(known(other))
}

fn compact(code: &str) -> String {
    code.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// The digits of a GTIN, if it has a GTIN's length and its check digit is right.
pub fn valid_gtin(text: &str) -> Option<String> {
    let code = compact(text);
    let digits: Vec<u32> = code.chars().rev().map(|c| c.to_digit(10)).collect::<Option<_>>()?;
    let weighted = digits.iter().zip([1, 3].into_iter().cycle()).map(|(digit, by)| digit * by);
    let sum: u32 = weighted.sum();
    (matches!(digits.len(), 8 | 12 | 13 | 14) && sum > 0 && sum.is_multiple_of(10)).then_some(code)
}

#[derive(Default)]
struct NameWords {
    /// Letters and digits are kept apart, so that "500ml" and "500 ml" are the same.
    words: BTreeSet<String>,
    /// The words such as "K200" that begin with letters and go on with digits.
    models: BTreeSet<String>,
    after_for: BTreeSet<String>,
}

impl NameWords {
    fn of(name: &str) -> Self {
        let name = name[..name.floor_char_boundary(MAX_NAME_BYTES)].to_lowercase();
        // In "S24+" the sign is part of the model's name, and in "cup + saucer" it is not.
        let name = name.replace(" +", " ").replace("+ ", " plus ").replace('×', " x ");
        let name = name.strip_suffix('+').map_or(name.clone(), |start| format!("{start} plus"));
        let mut found = Self::default();
        for word in name.split(|c: char| !c.is_alphanumeric()) {
            if word.starts_with(char::is_alphabetic) && word.contains(char::is_numeric) {
                found.models.insert(word.to_owned());
            }
            let letters: Vec<char> = word.chars().collect();
            // Scripts without spaces are compared character by character.
            let is_spaced = |c: &char| !('\u{2E80}'..'\u{AC00}').contains(c);
            let parts = letters
                .chunk_by(|a, b| a.is_numeric() == b.is_numeric() && is_spaced(a) && is_spaced(b));
            for part in parts.map(|part| as_figure(singular(part.iter().collect()))) {
                if FOR_WORDS.iter().any(|word| found.words.contains(*word)) {
                    found.after_for.insert(part.clone());
                }
                found.words.insert(part);
            }
        }
        found
    }

    fn shared_percent(&self, other: &Self) -> usize {
        let shorter = self.words.len().min(other.words.len());
        (100 * self.words.intersection(&other.words).count()).checked_div(shorter).unwrap_or(100)
    }

    /// Whether each has a number that the other lacks, as with another model or size.
    fn has_other_numbers(&self, other: &Self) -> bool {
        let has_own = |one: &Self, other: &Self| {
            one.words.difference(&other.words).any(|word| word.starts_with(char::is_numeric))
        };
        let has_other_model =
            !self.models.is_subset(&other.models) && !other.models.is_subset(&self.models);
        has_other_model || (has_own(self, other) && has_own(other, self))
    }

    fn is_other_edition(&self, other: &Self) -> bool {
        let mut unshared = self.words.symmetric_difference(&other.words);
        // "Filter for Aero kettle" has all of "Aero kettle" after its "for".
        let is_accessory = |one: &Self, other: &Self| {
            !other.words.is_empty() && other.words.is_subset(&one.after_for)
        };
        unshared.any(|word| EDITION_WORDS.split_whitespace().any(|known| known == word))
            || is_accessory(self, other)
            || is_accessory(other, self)
    }

    fn shares_model(&self, other: &Self) -> bool {
        !self.models.is_disjoint(&other.models)
    }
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
