//! Chooses a text encoding as a browser does.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8, WINDOWS_1252, X_USER_DEFINED};
use url::Url;

/// The standard asks for 1,024 bytes, but browsers also obey a later `meta` by starting again.
const META_WINDOW: usize = 16 * 1024;
/// Detection is slow, and has made up its mind long before this many bytes.
const DETECTION_WINDOW: usize = 64 * 1024;

/// Decodes by byte order mark, then `Content-Type`, then `meta`, then detection.
pub fn decode(bytes: &[u8], content_type: Option<&str>, url: Option<&Url>) -> String {
    let content_type = content_type.unwrap_or_default().to_ascii_lowercase();
    let media_type = content_type.split(';').next().unwrap_or_default().trim();
    let is_json = media_type.ends_with("/json") || media_type.ends_with("+json");
    let may_be_html = media_type.is_empty() || media_type.contains("html");
    let encoding = is_json
        .then_some(UTF_8)
        .or_else(|| charset_in(&content_type))
        .or_else(|| may_be_html.then(|| declared_by_meta(bytes)).flatten())
        .unwrap_or_else(|| detect(bytes, url));
    // `decode` lets a byte order mark overrule the choice.
    encoding.decode(bytes).0.into_owned()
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
    let head = String::from_utf8_lossy(&bytes[..bytes.len().min(META_WINDOW)]).to_ascii_lowercase();
    let mut rest = head.as_str();
    loop {
        rest = rest.split_once('<')?.1;
        if rest.starts_with("!--") {
            rest = rest.split_once("-->")?.1;
        } else if rest.starts_with("script") {
            rest = rest.split_once("</script")?.1;
        } else if let Some(tag) = rest.strip_prefix("meta") {
            let (attributes, after) = tag.split_once('>')?;
            let declares = attributes.contains("http-equiv") || !attributes.contains("content");
            match charset_in(attributes).filter(|_| declares) {
                Some(encoding) if encoding == X_USER_DEFINED => return Some(WINDOWS_1252),
                // A page whose `meta` could be read as ASCII is not UTF-16, whatever it says.
                Some(encoding) => return Some(encoding.output_encoding()),
                None => rest = after,
            }
        }
    }
}

fn detect(bytes: &[u8], url: Option<&Url>) -> &'static Encoding {
    if Encoding::utf8_valid_up_to(bytes) == bytes.len() {
        return UTF_8;
    }
    let start = Encoding::ascii_valid_up_to(bytes).saturating_sub(16);
    let end = bytes.len().min(start + DETECTION_WINDOW);
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&bytes[start..end], false);
    // The detector panics on anything but a lower-case ASCII label.
    let top_level = url
        .and_then(|url| url.domain()?.rsplit('.').next())
        .filter(|label| label.bytes().all(|byte| byte.is_ascii_lowercase()));
    detector.guess(top_level.map(str::as_bytes), Utf8Detection::Allow)
}
