//! Puts the parts of a page that React streamed in the places that its script would move them to.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::LazyLock;

use memchr::memmem;
use regex::Regex;

use crate::product::phrases::pattern;

const MAX_PARTS: usize = 200;
const MAX_NESTING: usize = 16;

/// `$RC(boundary, part)` replaces a fallback, and `$RS(part, placeholder)` fills a gap.
static MOVE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"\$R([CS])\("([^"]{1,40})","([^"]{1,40})"\)"#));
static PART: LazyLock<Regex> = LazyLock::new(|| pattern(r#"<div hidden(?:="")? id="([^"]+)">"#));
static PLACE: LazyLock<Regex> = LazyLock::new(|| pattern(r#"<template id="([^"]+)"></template>"#));
static DIVS: LazyLock<Regex> = LazyLock::new(|| pattern("<div[ >]|</div>"));
static BOUNDARIES: LazyLock<Regex> = LazyLock::new(|| pattern(r"<!--/?\$[?!~]?-->"));

/// The page as it is once React has revealed what it streamed.
pub fn with_streamed_parts(html: &str) -> Cow<'_, str> {
    if memmem::find(html.as_bytes(), b"<div hidden").is_none() {
        return html.into();
    }
    let moves = MOVE.captures_iter(html).take(MAX_PARTS).map(|call| match call.extract() {
        (_, ["C", place, part]) | (_, [_, part, place]) => (part, place),
    });
    let places: HashMap<&str, &str> = moves.collect();
    if places.is_empty() {
        return html.into();
    }
    let mut parts = HashMap::new();
    let mut page = String::new();
    let mut rest = html;
    while let Some(opening) = PART.captures(rest) {
        let (before, inside) = rest.split_at(opening.get_match().end());
        let Some((content, after)) = until_closed(inside, &DIVS) else { break };
        page.push_str(before);
        match places.get(&opening[1]) {
            Some(place) => _ = parts.insert(*place, content),
            None => page.push_str(content),
        }
        page.push_str("</div>");
        rest = after;
    }
    page.push_str(rest);
    let mut filled = String::with_capacity(html.len());
    fill(&page, &mut parts, 0, &mut filled);
    filled.into()
}

fn fill(mut html: &str, parts: &mut HashMap<&str, &str>, depth: usize, filled: &mut String) {
    while let Some(place) = PLACE.captures(html) {
        let (before, after) =
            (&html[..place.get_match().start()], &html[place.get_match().end()..]);
        filled.push_str(before);
        html = after;
        let Some(part) = parts.remove(&place[1]).filter(|_| depth < MAX_NESTING) else { continue };
        fill(part, parts, depth + 1, filled);
        if before.ends_with("<!--$?-->") {
            html = until_closed(after, &BOUNDARIES).map_or(after, |(_fallback, rest)| rest);
        }
    }
    filled.push_str(html);
}

/// Splits at the mark that closes what is open. Of the `marks`, the closing ones have a slash.
fn until_closed<'h>(html: &'h str, marks: &Regex) -> Option<(&'h str, &'h str)> {
    let mut open = 1_usize;
    let end = marks.find_iter(html).find(|mark| {
        open = if mark.as_str().contains('/') { open - 1 } else { open + 1 };
        open == 0
    })?;
    Some((&html[..end.start()], &html[end.end()..]))
}
