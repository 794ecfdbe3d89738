//! Compares names as a person would.

use icu_normalizer::ComposingNormalizerBorrowed;

use crate::text::shorten;

/// Longer text is not a name. The bound keeps comparisons with data cells cheap.
const MAX_NAME_BYTES: usize = 1024;

/// Removes the spaces and invisible marks that copying and padding leave around text.
pub fn trim(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || is_invisible(c))
}

fn is_invisible(c: char) -> bool {
    matches!(c, '\0' | '\u{200B}' | '\u{200E}' | '\u{200F}' | '\u{2060}' | '\u{FEFF}')
}

/// The form in which `Unit Price`, `unit_price` and `unitPrice` are equal.
pub fn fold(name: &str) -> String {
    if name.len() > MAX_NAME_BYTES {
        return name.to_owned();
    }
    (ComposingNormalizerBorrowed::new_nfkc().normalize(name).chars())
        .filter(|&c| !(c.is_whitespace() || is_invisible(c) || matches!(c, '_' | '-')))
        .flat_map(char::to_lowercase)
        .collect()
}

/// The name that was most likely meant, if any comes close.
pub fn nearest(name: &str, found: &[String]) -> Option<String> {
    let name = fold(name);
    let likeness = |other: &str| {
        let other = fold(&shorten(other, 100));
        let bonus = if other.contains(&name) { 1.0 } else { 0.0 };
        bonus + strsim::jaro_winkler(&name, &other)
    };
    (found.iter().map(|other| (likeness(other), other)))
        .filter(|(likeness, _)| *likeness >= 0.6)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, other)| shorten(other, 100))
}

/// Names in quotes, as many as fit in a message.
pub fn listed(names: &[String]) -> String {
    const MAX_NAMES: usize = 30;
    let quoted: Vec<_> =
        names.iter().take(MAX_NAMES).map(|name| format!("{:?}", shorten(name, 60))).collect();
    match names.len() - quoted.len() {
        _ if names.is_empty() => "none".to_owned(),
        0 => quoted.join(", "),
        more => format!("{} and {more} more", quoted.join(", ")),
    }
}
