//! Refreshes that send a browser to another page at once, and so are redirects.

use std::sync::LazyLock;

use regex::bytes::Regex;
use url::Url;

const MAX_DELAY_SECS: f32 = 1.0;

#[expect(clippy::expect_used, reason = "the pattern is a constant")]
static MAY_REFRESH: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i-u)equiv\s*=\s*.?refresh").expect("the pattern is valid"));

/// The target of the page's `<meta http-equiv="refresh">`.
pub fn meta_refresh(page: &[u8], content_type: Option<&str>, url: &Url) -> Option<Url> {
    if !MAY_REFRESH.is_match(page) {
        return None;
    }
    let document = super::parse(&super::decode(page, content_type).text).ok()?;
    // That one is for browsers without scripts, and leads away from the page that shoppers see.
    document.select("noscript").remove();
    let content = document.select("meta[http-equiv=refresh i]").attr("content")?;
    refresh_target(&content, url)
}

/// The address in a value such as `0; url=/next`, if the delay is too short to read the page in.
pub fn refresh_target(value: &str, url: &Url) -> Option<Url> {
    let (delay, rest) = value.split_once([';', ','])?;
    let address = match rest.split_once('=') {
        Some((name, address)) if name.trim().eq_ignore_ascii_case("url") => address,
        _ => rest,
    };
    let target = url.join(address.trim().trim_matches(['\'', '"'])).ok()?;
    let is_instant = delay.trim().parse().is_ok_and(|delay: f32| delay <= MAX_DELAY_SECS);
    (is_instant && matches!(target.scheme(), "http" | "https")).then_some(target)
}
