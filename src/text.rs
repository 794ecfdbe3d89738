//! Helpers for messages: hints for misspelled names, and shortening text.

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
