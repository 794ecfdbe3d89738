//! Helpers for text: hints for misspelled names, shortening, and searching.

use icu_normalizer::DecomposingNormalizerBorrowed;

/// Words to look for, whatever their case and accents: as they were typed, or each as a whole word.
pub struct Search(String);

impl Search {
    pub fn new(words: &str) -> Self {
        Self(plain(words.trim()))
    }

    pub fn matches(&self, text: &str) -> bool {
        let text = plain(text);
        text.contains(&self.0)
            || (self.is_all_in(&text) && self.words().all(|word| has_words(&text, word)))
    }

    /// False if no text among these bytes matches.
    pub fn may_match(&self, bytes: &[u8]) -> bool {
        let mut text = String::with_capacity(bytes.len());
        bytes.utf8_chunks().for_each(|chunk| text.push_str(chunk.valid()));
        self.is_all_in(&plain(&text))
    }

    fn words(&self) -> impl Iterator<Item = &str> {
        self.0.split_whitespace()
    }

    fn is_all_in(&self, text: &str) -> bool {
        self.words().all(|word| text.contains(word))
    }
}

fn plain(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    let mut plain = String::with_capacity(text.len());
    let decomposed = DecomposingNormalizerBorrowed::new_nfkd().normalize(text);
    for letter in decomposed.to_lowercase().chars() {
        match letter {
            '\u{300}'..='\u{36F}' => {}
            // These do not decompose.
            'ß' => plain.push_str("ss"),
            'ø' => plain.push('o'),
            'ł' => plain.push('l'),
            'đ' => plain.push('d'),
            'ı' => plain.push('i'),
            'ς' => plain.push('σ'),
            other => plain.push(other),
        }
    }
    plain
}

/// "did you mean `x`?" for the nearest known name, or a list of them when none is near.
pub fn hint<S: AsRef<str>>(word: &str, known: impl IntoIterator<Item = S>) -> String {
    let known: Vec<S> = known.into_iter().collect();
    let word = word.to_lowercase();
    let nearest = known
        .iter()
        .map(|name| (strsim::damerau_levenshtein(&word, &name.as_ref().to_lowercase()), name))
        .filter(|(distance, name)| *distance <= name.as_ref().len().div_ceil(3))
        .min_by_key(|(distance, _)| *distance);
    let quoted = |name: &S| format!("`{}`", name.as_ref());
    match nearest {
        Some((_, name)) => format!("did you mean {}?", quoted(name)),
        None if known.is_empty() => "none is defined here".to_owned(),
        None => format!("the choices are {}", Vec::from_iter(known.iter().map(quoted)).join(", ")),
    }
}

/// Whether the text has these whole words, in any case.
pub(crate) fn has_words(text: &str, wanted: &str) -> bool {
    let (text, wanted) = (one_line(text).to_lowercase(), one_line(wanted).to_lowercase());
    text.match_indices(&wanted).any(|(at, _)| {
        let is_plain = |c: char| c.is_ascii_alphanumeric();
        !text[..at].ends_with(is_plain) && !text[at + wanted.len()..].starts_with(is_plain)
    })
}

/// Cuts text to `max_chars` characters, and marks the cut.
pub(crate) fn shorten(text: &str, max_chars: usize) -> String {
    match text.char_indices().nth(max_chars) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// Trims text, and makes each run of white space in it one space.
pub(crate) fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The first `max` phrases, and how many more there are.
pub fn abridge(mut phrases: Vec<String>, max: usize, separator: &str) -> String {
    if let more @ 1.. = phrases.len().saturating_sub(max) {
        phrases.splice(max.., [format!("and {more} more")]);
    }
    phrases.join(separator)
}
/// Where the first `N` entries that are `wanted` begin. With no branch in `wanted`, whole blocks are
/// tested by vector instructions.
#[inline]
pub fn find_window<T, const N: usize>(
    entries: &[T],
    wanted: impl Fn(&[T; N]) -> bool,
) -> Option<usize> {
    const BLOCK: usize = 32;
    let has_one = |block: &[T]| block.array_windows().fold(false, |any, it| any | wanted(it));
    let mut start = 0;
    while entries.get(start..start + BLOCK + N - 1).is_some_and(|block| !has_one(block)) {
        start += BLOCK;
    }
    entries[start..].array_windows().position(wanted).map(|at| start + at)
}
