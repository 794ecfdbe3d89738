//! Short links and share links, which stand for another address and name no page themselves.

use url::Url;

use crate::domains::site;

/// On these hosts any path is a short link, even one made of words.
const SHORTENERS: [&str; 12] = [
    "bit.ly",
    "tinyurl.com",
    "t.co",
    "t.ly",
    "ow.ly",
    "is.gd",
    "cutt.ly",
    "rb.gy",
    "amzn.to",
    "amzn.eu",
    "a.co",
    "ebay.us",
];
/// Folders in which shops keep their own short links.
const SHARE_FOLDERS: [&str; 8] = ["s", "d", "l", "r", "go", "link", "share", "short"];

/// Whether `link`, which redirects to `next`, is only a code for it.
pub fn is_short(link: &Url, next: &Url) -> bool {
    let (Some(host), Some(next_host)) = (link.host_str(), next.host_str()) else { return false };
    if SHORTENERS.contains(&host) {
        return host != next_host;
    }
    let is_other_site = site(host) != site(next_host) || link.port() != next.port();
    let is_short_host = host.split('.').next().is_some_and(|label| SHARE_FOLDERS.contains(&label));
    match (&path_of(link)[..], path_of(next).first()) {
        ([code], _) => is_code(code) && (is_other_site || (is_short_host && host != next_host)),
        // A shop that keeps its products in such a folder is moving one product to another.
        ([folder, code], next_folder) => {
            is_code(code) && SHARE_FOLDERS.contains(folder) && next_folder != Some(folder)
        }
        _ => false,
    }
}

/// The address that another site's `link` carries in its query, if `next` is on that address's host.
pub fn wrapped_address(link: &Url, next: &Url) -> Option<Url> {
    let mut addresses = link.query_pairs().filter_map(|(_, value)| Url::parse(&value).ok());
    let wrapped = addresses.find(|address| address.host_str() == next.host_str())?;
    (link.origin() != next.origin()).then_some(wrapped)
}

/// Whether a redirect only changes the scheme or the host's spelling.
pub fn is_respelled(link: &Url, next: &Url) -> bool {
    link.path() == next.path() && link.query() == next.query()
}

fn path_of(url: &Url) -> Vec<&str> {
    url.path().split('/').filter(|step| !step.is_empty()).collect()
}

/// Letters and digits that are neither a word nor a number.
fn is_code(text: &str) -> bool {
    let has = |test: fn(&u8) -> bool| text.bytes().skip(1).any(|byte| test(&byte));
    let has_letter = text.bytes().any(|byte| byte.is_ascii_alphabetic());
    let has_digit = text.bytes().any(|byte| byte.is_ascii_digit());
    let has_mixed_case = has(u8::is_ascii_uppercase) && has(u8::is_ascii_lowercase);
    (4..=24).contains(&text.len())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        && ((has_letter && has_digit) || has_mixed_case)
}
