//! The apostrophe that stops a spreadsheet from running a CSV cell as a formula.

use std::borrow::Cow;

/// Puts an apostrophe before text that a spreadsheet would run.
pub fn add(text: &str) -> Cow<'_, str> {
    if is_needed(text) { format!("'{text}").into() } else { text.into() }
}

/// The inverse of [`add`].
pub fn remove(text: &str) -> &str {
    text.strip_prefix('\'').filter(|rest| is_needed(rest)).unwrap_or(text)
}

fn is_needed(text: &str) -> bool {
    const SIGNS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];
    // Text that only looks guarded is guarded again, so that `remove` never takes a user's own mark.
    let text = text.trim_start_matches('\'');
    text.starts_with(['\t', '\r', '\n'])
        || (text.trim_start().starts_with(SIGNS) && !is_negative_number(text))
}

fn is_negative_number(text: &str) -> bool {
    text.strip_prefix('-').is_some_and(|digits| {
        digits.starts_with(|first: char| first.is_ascii_digit())
            && digits.replacen(',', ".", 1).parse::<f64>().is_ok()
    })
}
