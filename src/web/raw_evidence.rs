//! Saved evidence, served so that it can do nothing: it came from a page or an agent.

use std::sync::LazyLock;

use axum::http::header;
use axum::response::{Html, IntoResponse, Response};
use regex::{Captures, Regex};

use crate::html;
use crate::image::ImageFormat;

const POLICY: &str = "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:; \
    form-action 'none'; base-uri 'none'; frame-ancestors 'self'";

/// Makes a page readable without its own style sheets and pictures. No banner floats over it.
const STYLE: &str = "<style>:where(html){font-family:system-ui,sans-serif;background:#fff}\
    *{position:static!important}html,body{overflow:visible!important;height:auto!important}\
    :where(svg){max-width:2em;max-height:2em}img:not([src^='data:']){display:none}\
    [data-counterfoil]{outline:3px solid #e8a400!important;outline-offset:3px}\
    #counterfoil{scroll-margin-top:40vh}</style>";

/// The tags that can make requests in ways that a content security policy does not cover: by a
/// refresh, an early connection or a followed link.
static ACTIVE_TAGS: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"(?i-u)<(/?)(a|area|animate|base|embed|i?frame|link|meta|object|set)([\s/>])").ok()
});

/// These take no focus, so that Tab leads straight out of the frame.
static CONTROLS: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"(?i-u)<(button|input|select|summary|textarea)([\s/>])").ok());

/// The exact bytes that were saved, as a picture, as plain text or as a download.
pub fn as_saved(bytes: Vec<u8>) -> Response {
    let is_text = || !bytes.contains(&0) && str::from_utf8(&bytes).is_ok();
    let (kind, disposition) = match ImageFormat::of(&bytes).map(ImageFormat::media_type) {
        Some(kind) => (kind, "inline"),
        None if is_text() => ("text/plain; charset=utf-8", "inline"),
        None => ("application/octet-stream", "attachment"),
    };
    let headers = [
        (header::CONTENT_TYPE, kind),
        (header::CONTENT_DISPOSITION, disposition),
        (header::CONTENT_SECURITY_POLICY, POLICY),
    ];
    (headers, bytes).into_response()
}

/// A saved page to look at, with the element that `selector` finds outlined.
pub fn as_page(bytes: &[u8], content_type: Option<&str>, selector: Option<&str>) -> Response {
    let html = html::decode(bytes, content_type).text.into_owned();
    let html = selector.and_then(|selector| marked(&html, selector)).unwrap_or(html);
    let html = without_active_tags(&html);
    let html =
        CONTROLS.as_ref().map_or(html.as_str().into(), |it| it.replace_all(&html, "<$1 inert$2"));
    ([(header::CONTENT_SECURITY_POLICY, POLICY)], Html(format!("{html}{STYLE}"))).into_response()
}

fn marked(html: &str, selector: &str) -> Option<String> {
    let document = html::parse(html).ok()?;
    let element = document.try_select(selector)?.first();
    element.set_attr("data-counterfoil", "");
    // A price that only a script would reveal must still be found.
    for holder in element.ancestors(None).add_selection(&element).iter() {
        holder.remove_attrs(&["hidden", "style"]);
    }
    element.prepend_html("<span id=counterfoil></span>");
    Some(document.html().to_string())
}

/// Works on the text and not on a tree, since a browser might build another tree than ours.
fn without_active_tags(html: &str) -> String {
    let Some(active_tags) = &*ACTIVE_TAGS else { return String::new() };
    let harmless = |tag: &Captures| {
        let (slash, name, after) = (&tag[1], tag[2].to_ascii_lowercase(), &tag[3]);
        let opening = match name.as_str() {
            // Of two attributes with one name, the first counts.
            "a" => "a href=\"#\" inert",
            "iframe" => "noembed",
            "object" => "span",
            // It shows nothing, has no end tag and may stand in the head.
            _ => "basefont",
        };
        format!("<{slash}{opening}{after}")
    };
    active_tags.replace_all(html, harmless).into_owned()
}
