//! Hints for misspelled names.

/// "did you mean `x`?" for the nearest known name, or a list of them when none is near.
pub fn hint<S: AsRef<str>>(word: &str, known: impl IntoIterator<Item = S>) -> String {
    let known: Vec<S> = known.into_iter().collect();
    let word = word.to_lowercase();
    let nearest = known
        .iter()
        .map(|name| (strsim::damerau_levenshtein(&word, &name.as_ref().to_lowercase()), name))
        .filter(|(distance, name)| *distance <= name.as_ref().len().div_ceil(3))
        .min_by_key(|(distance, _)| *distance);
    match nearest {
        Some((_, name)) => format!("did you mean `{}`?", name.as_ref()),
        None if known.is_empty() => "none is defined here".to_owned(),
        None => {
            let names: Vec<String> =
                known.iter().map(|name| format!("`{}`", name.as_ref())).collect();
            format!("the choices are {}", names.join(", "))
        }
    }
}
