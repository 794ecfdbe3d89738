//! Recognises URLs, and finds the target of a `HYPERLINK()` formula.

use super::limits::Limit;

/// Whether text begins as a URL does. It is lenient, since a mistyped URL is still data.
pub fn looks_like_url(text: &str) -> bool {
    let Some((start, rest)) = text.trim_start().split_once('/') else {
        return text.starts_with("www.");
    };
    let is_word = |word: &str| word.len() > 1 && word.chars().all(|c| c.is_ascii_alphabetic());
    let is_scheme = start.strip_suffix(':').is_some_and(is_word)
        || (start.starts_with("http") && is_word(start) && rest.starts_with('/'));
    let is_host = start.rsplit_once('.').is_some_and(|(_, ending)| is_word(ending))
        && start.chars().all(|c| c.is_alphanumeric() || matches!(c, '.' | '-'));
    is_scheme || is_host
}

/// Whether a cell shows a whole URL, rather than a label or a shortened form of its link.
pub fn is_whole_url(text: &str) -> bool {
    text.contains("://") && looks_like_url(text) && !text.contains('…') && !text.ends_with("...")
}

/// The arguments of a formula that is a call of `HYPERLINK`.
pub fn hyperlink_arguments(formula: &str) -> Option<&str> {
    let (function, arguments) = formula.split_once('(')?;
    let function = function.trim_start_matches(['=', '+']).trim();
    function.eq_ignore_ascii_case("HYPERLINK").then_some(arguments)
}

/// Works out the first argument, where it joins only quoted text and cells of its own row.
pub fn hyperlink_target<'a>(
    arguments: &str,
    row: u64,
    cell_in_column: impl Fn(usize) -> Option<&'a str>,
) -> Option<String> {
    let mut target = String::new();
    let mut rest = arguments.trim_start();
    while Limit::CellBytes.allows(target.len()) {
        if rest.starts_with('"') {
            while let Some(quoted) = rest.strip_prefix('"') {
                let (text, after) = quoted.split_once('"')?;
                target.push_str(text);
                target.extend(after.starts_with('"').then_some('"'));
                rest = after;
            }
        } else {
            let (reference, after) = rest.split_at(rest.find(['&', ',', ';', ')'])?);
            target.push_str(cell_in_column(column_of(reference.trim(), row)?)?);
            rest = after;
        }
        rest = rest.trim_start();
        match rest.strip_prefix('&') {
            Some(next) => rest = next.trim_start(),
            None => return rest.starts_with([',', ';', ')']).then_some(target),
        }
    }
    None
}

/// The column, from 0, of a reference such as `$B7`, if it is in the given row.
fn column_of(reference: &str, row: u64) -> Option<usize> {
    let reference = reference.replace('$', "");
    let letters = reference.strip_suffix(&row.to_string())?;
    let is_column = letters.len() <= 3 && letters.bytes().all(|b| b.is_ascii_uppercase());
    let number = || letters.bytes().fold(0, |sum, b| sum * 26 + usize::from(b - b'A') + 1);
    is_column.then(number)?.checked_sub(1)
}
