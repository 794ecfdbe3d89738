//! Character references in text and in attributes.

use std::borrow::Cow;

use html5ever::data::{C1_REPLACEMENTS, NAMED_ENTITIES};
use memchr::memchr;

const MAX_ENTITY_BYTES: usize = 32;

/// Replaces character references, such as `&euro;` and `&#163;`.
pub fn unescape(text: &str) -> Cow<'_, str> {
    if memchr(b'&', text.as_bytes()).is_none() {
        return text.into();
    }
    let mut pieces = text.split('&');
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (character, rest) = reference(piece).unwrap_or(('&', piece));
        plain.push(character);
        plain.push_str(rest);
    }
    plain.into()
}

fn reference(text: &str) -> Option<(char, &str)> {
    if let Some(number) = text.strip_prefix('#') {
        let (digits, radix) = number.strip_prefix(['x', 'X']).map_or((number, 10), |hex| (hex, 16));
        let (digits, rest) =
            digits.split_at(digits.find(|c: char| !c.is_digit(radix)).unwrap_or(digits.len()));
        // Old pages number the euro and the dashes as windows-1252 does, and browsers honour that.
        let code = u32::from_str_radix(digits, radix).ok()?;
        let legacy =
            code.checked_sub(0x80).and_then(|index| *C1_REPLACEMENTS.get(index as usize)?);
        let character = legacy.or(char::from_u32(code))?;
        return Some((character, rest.strip_prefix(';').unwrap_or(rest)));
    }
    let letters = text.bytes().take(MAX_ENTITY_BYTES).take_while(u8::is_ascii_alphanumeric).count();
    let lookup = |length| {
        // The table also lists every prefix of a name, as zero.
        let (code, _) = NAMED_ENTITIES.get(text.get(..length)?).filter(|(code, _)| *code != 0)?;
        Some((char::from_u32(*code)?, &text[length..]))
    };
    // A name may lack its semicolon, but `&copy=1` is part of a URL's query.
    let shortest = if text[letters..].starts_with(['=', '_']) { letters + 1 } else { 2 };
    (shortest..=letters + 1).rev().find_map(lookup)
}
