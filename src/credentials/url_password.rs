//! Finds the password of `scheme://user:password@host`, or of `?password=`, in any text.

use std::borrow::Cow;
use std::ops::Range;

use percent_encoding::percent_decode;

use super::placeholder::{IN_URL, holds_placeholder, placeholder};

/// The passwords of the URLs in a text, decoded.
pub fn passwords(text: &str) -> Vec<String> {
    let bytes = text.as_bytes();
    find(bytes).into_iter().map(|range| decode(&bytes[range])).collect()
}

/// The password of a text that is one URL, where it holds a `/`, `?` or `#` that is not escaped.
pub fn unescaped(text: &str) -> Option<String> {
    if text.contains(char::is_whitespace) {
        return None;
    }
    let (_, rest) = text.split_once("://")?;
    let (user, password) = rest.rsplit_once('@')?.0.split_once(':')?;
    let (start, _) = password.split_once(['/', '?', '#'])?;
    let is_port = start.bytes().all(|byte| byte.is_ascii_digit());
    (!is_port && !user.contains(['/', '?', '#', '['])).then(|| password.to_owned())
}

/// Puts what `mask` makes of each decoded password in its place.
pub fn replace_passwords(bytes: Cow<'_, [u8]>, mask: impl Fn(&str) -> String) -> Cow<'_, [u8]> {
    let ranges = find(&bytes);
    if ranges.is_empty() {
        return bytes;
    }
    let mut replaced = Vec::with_capacity(bytes.len());
    let mut done = 0;
    for range in ranges {
        replaced.extend_from_slice(&bytes[done..range.start]);
        done = range.end;
        replaced.extend_from_slice(mask(&decode(&bytes[range])).as_bytes());
    }
    replaced.extend_from_slice(&bytes[done..]);
    Cow::Owned(replaced)
}

fn decode(password: &[u8]) -> String {
    percent_decode(password).decode_utf8_lossy().into_owned()
}

fn find(bytes: &[u8]) -> Vec<Range<usize>> {
    let mut ranges = in_authorities(bytes);
    for range in in_queries(bytes) {
        if ranges.iter().all(|known| known.end <= range.start || range.end <= known.start) {
            ranges.push(range);
        }
    }
    ranges.sort_by_key(|range| range.start);
    ranges
}

/// As in `postgresql://host/db?password=...`.
fn in_queries(bytes: &[u8]) -> Vec<Range<usize>> {
    const NAME: &[u8] = b"password=";
    let ends_value = |byte: &u8| *byte <= b' ' || b"&#\"'<>`\\".contains(byte);
    let mut ranges = Vec::new();
    for at in memchr::memmem::find_iter(bytes, NAME) {
        let start = at + NAME.len();
        let length = bytes[start..].iter().position(ends_value).unwrap_or(bytes.len() - start);
        let value = &bytes[start..start + length];
        let is_parameter = matches!(bytes[..at].last(), Some(b'?' | b'&'));
        // A placeholder has a space in it, and so is cut short here.
        if is_parameter && !is_masked(value) && !value.starts_with(b"[") {
            ranges.push(start..start + length);
        }
    }
    ranges
}

/// Every page goes through this, so it starts from `@`, which is rarer than `://`.
fn in_authorities(bytes: &[u8]) -> Vec<Range<usize>> {
    let mut ranges = Vec::new();
    let mut done = 0;
    for first_sign in memchr::memchr_iter(b'@', bytes) {
        if first_sign < done {
            continue;
        }
        let before = bytes[done..first_sign].iter().rposition(ends_authority);
        let start = before.map_or(done, |at| done + at + 1);
        let after = bytes[first_sign..].iter().position(ends_authority);
        done = after.map_or(bytes.len(), |at| first_sign + at);
        // JSON may escape a slash.
        if bytes[..start].ends_with(b"://") || bytes[..start].ends_with(br":\/\/") {
            let range = password_in(&bytes[start..done]);
            ranges.extend(range.map(|range| start + range.start..start + range.end));
        }
    }
    ranges
}

fn ends_authority(byte: &u8) -> bool {
    *byte <= b' ' || b"/?#\"<>`".contains(byte)
}

fn password_in(authority: &[u8]) -> Option<Range<usize>> {
    let end = memchr::memrchr(b'@', authority)?;
    let colon = memchr::memchr(b':', &authority[..end])?;
    let user = &authority[..colon];
    let password = &authority[colon + 1..end];
    let is_user =
        user.iter().all(|byte| byte.is_ascii_alphanumeric() || b"-._~%+@$".contains(byte));
    // As in `docker://alpine:3.20@sha256:...`.
    let is_image = authority[end..].starts_with(b"@sha256:");
    let is_password = is_user && !is_image && !is_port(password) && !is_masked(password);
    is_password.then_some(colon + 1..end)
}

/// Whether the URL ended at its port, as in the row `http://shop:8080,ann@example.com`.
fn is_port(text: &[u8]) -> bool {
    let digits = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let is_number = (2..=5).contains(&digits);
    is_number && text.get(digits).is_some_and(|next| b",;|'\\".contains(next))
}

/// Whether it only stands for a password, as `****` and `${PASSWORD}` do.
fn is_masked(text: &[u8]) -> bool {
    let text = String::from_utf8_lossy(text);
    let is_variable = text.trim_start_matches('$').starts_with('{') && text.ends_with('}');
    text.chars().all(|c| c == '*') || is_variable || holds_placeholder(&text)
}

/// Text without the passwords of its URLs, for a message that no run's secrets are at hand for.
pub fn without_url_passwords(text: &str) -> String {
    String::from_utf8_lossy(&redact_urls(text.as_bytes().into())).into_owned()
}

/// Takes the password out of every URL.
pub fn redact_urls(bytes: Cow<'_, [u8]>) -> Cow<'_, [u8]> {
    replace_passwords(bytes, |_| placeholder(IN_URL))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn replaced(text: &str) -> String {
        let bytes = replace_passwords(text.as_bytes().into(), |password| format!("<{password}>"));
        String::from_utf8(bytes.into_owned()).unwrap()
    }

    #[test]
    fn the_password_alone_is_replaced() {
        for (text, expected) in [
            ("postgres://u:pw@db/postgres", "postgres://u:<pw>@db/postgres"),
            ("redis://:p%2Fw@db:6379 a@b", "redis://:<p/w>@db:6379 a@b"),
            ("x://ann@corp:p@s:s@host", "x://ann@corp:<p@s:s>@host"),
            (r#"["http:\/\/u:1@a\/","ftp://u:2@b"]"#, r#"["http:\/\/u:<1>@a\/","ftp://u:<2>@b"]"#),
        ] {
            assert_eq!(replaced(text), expected);
        }
    }

    #[test]
    fn what_only_looks_like_one_is_left() {
        for text in [
            "ssh://git@host:22/repo",
            "https://shop.example:8443/@ann?mail=a:b@c",
            "http://shop:8080,ann@example.com",
            r"http://shop:8080\nann@example.com",
            "['https://shop.example',{mail:'ann@example.com'}]",
            "docker://alpine:3.20@sha256:00ff",
            "mailto:ann@example.com @ @@",
            "x://u:@h x://u:****@h x://u:${PASSWORD}@h",
            "x://u:[secret KEY]@h x://u:%5Bsecret%20KEY%5D@h",
        ] {
            assert_eq!(replaced(text), text);
        }
    }
}
