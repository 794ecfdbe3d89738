//! Decodes a reply by the charset that it declares.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, WINDOWS_1252, X_USER_DEFINED};

/// Nearly every `meta` is this near the start. As in browsers, a later one counts too.
const META_WINDOW_BYTES: usize = 16 * 1024;

/// The text of a reply.
pub struct Decoded<'b> {
    /// It has U+FFFD in place of invalid bytes.
    pub text: Cow<'b, str>,
    /// The name of its encoding, if some bytes are invalid in that.
    pub malformed: Option<&'static str>,
}

/// Decodes by byte order mark, then `Content-Type`, then `meta`, then XML declaration, and
/// otherwise as UTF-8.
pub fn decode<'b>(bytes: &'b [u8], content_type: Option<&str>) -> Decoded<'b> {
    let content_type = content_type.unwrap_or_default().to_ascii_lowercase();
    let media_type = content_type.split(';').next().unwrap_or_default().trim();
    let is_json = media_type.ends_with("/json") || media_type.ends_with("+json");
    let may_be_html = media_type.is_empty() || media_type.contains("html");
    // RFC 8259 gives JSON no charset, and servers add a wrong one by default.
    let encoding = (is_json && str::from_utf8(bytes).is_ok())
        .then_some(UTF_8)
        .or_else(|| charset_in(&content_type))
        .or_else(|| may_be_html.then(|| declared_by_meta(bytes)).flatten())
        .or_else(|| declared_by_xml(bytes))
        .unwrap_or(UTF_8);
    // `decode` lets a byte order mark overrule the choice.
    let (text, encoding, has_errors) = encoding.decode(bytes);
    Decoded { text, malformed: has_errors.then(|| encoding.name()) }
}

fn charset_in(text: &str) -> Option<&'static Encoding> {
    text.split("charset").skip(1).find_map(|rest| {
        let value = rest.trim_start().strip_prefix('=')?.trim_start();
        let mut parts =
            value.trim_start_matches(['"', '\'']).split(['"', '\'', ';', ',', ' ', '/']);
        Encoding::for_label(parts.next()?.as_bytes())
    })
}

fn declared_by_meta(bytes: &[u8]) -> Option<&'static Encoding> {
    let near_start = bytes.get(..META_WINDOW_BYTES).and_then(first_meta_charset);
    near_start.or_else(|| first_meta_charset(bytes))
}

fn first_meta_charset(bytes: &[u8]) -> Option<&'static Encoding> {
    let html = String::from_utf8_lossy(bytes).to_ascii_lowercase();
    let mut rest = html.as_str();
    loop {
        rest = rest.split_once('<')?.1;
        if rest.starts_with("!--") {
            rest = rest.split_once("-->")?.1;
        } else if rest.starts_with("script") {
            rest = rest.split_once("</script")?.1;
        } else if let Some(tag) = rest.strip_prefix("meta") {
            let (attributes, after) = tag.split_once('>')?;
            let declares = attributes.contains("http-equiv") || !attributes.contains("content");
            if declares && let Some(encoding) = charset_in(attributes) {
                // A page whose `meta` could be read as ASCII is not UTF-16, whatever it says.
                let encoding = encoding.output_encoding();
                return Some(if encoding == X_USER_DEFINED { WINDOWS_1252 } else { encoding });
            }
            rest = after;
        }
    }
}

fn declared_by_xml(bytes: &[u8]) -> Option<&'static Encoding> {
    let declaration = bytes.strip_prefix(b"<?xml")?.split(|&byte| byte == b'>').next()?;
    let (_, rest) = str::from_utf8(declaration).ok()?.split_once("encoding")?;
    let value = rest.trim_start().strip_prefix('=')?.trim_start().strip_prefix(['"', '\''])?;
    let (label, _) = value.split_once(['"', '\''])?;
    Encoding::for_label(label.as_bytes()).map(Encoding::output_encoding)
}
