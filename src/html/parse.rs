//! Parses HTML within limits on nesting, size and time.

use std::cell::Cell;
use std::time::{Duration, Instant};

use dom_query::{Document, Matcher, NodeId, NodeRef};
use html5ever::tendril::{StrTendril, TendrilSink};
use html5ever::tree_builder::{Tracer, TreeBuilderOpts};
use html5ever::{ParseOpts, parse_document};

pub const MAX_DEPTH: usize = 512;
/// Nested matches each repeat their content, so they can be far larger than their page.
pub const MAX_MATCHED_BYTES: usize = 64 << 20;
/// The parser's work for each tag grows with the depth, so it is checked this often.
const CHUNK_BYTES: usize = 4096;
/// The parser holds each open element, each again if it formats text, and a few more.
const MAX_HELD_NODES: usize = 2 * MAX_DEPTH + 8;

/// Each takes over a hundred bytes of memory, however short its tag is.
const MAX_ELEMENTS: usize = 1_000_000;
/// For a parse that no stage's `timeout` covers. The largest page takes about a tenth of this.
pub const USUAL_TIME: Duration = Duration::from_secs(30);

/// The limit that a page is beyond.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum OverLimit {
    #[error("the page nests its elements more than {MAX_DEPTH} deep")]
    Depth,
    #[error("the page has more than the limit of a million elements")]
    Elements,
    #[error("the page shows more than the limit of 2 MiB of text")]
    Text,
    #[error("the page took longer to read than the timeout allows")]
    Time,
}

/// Refuses a page by its start tags, before anything is built.
pub fn check_size(html: &str) -> Result<(), OverLimit> {
    let bytes = html.as_bytes();
    let is_start_tag = |at: &usize| bytes.get(at + 1).is_some_and(u8::is_ascii_alphabetic);
    let mut tags = memchr::memchr_iter(b'<', bytes).filter(is_start_tag);
    let is_too_large = bytes.len() > 2 * MAX_ELEMENTS && tags.nth(MAX_ELEMENTS).is_some();
    if is_too_large { Err(OverLimit::Elements) } else { Ok(()) }
}

/// Parses `html` as a browser without scripts does.
pub fn parse(html: &str) -> Result<Document, OverLimit> {
    parse_by(html, Instant::now() + USUAL_TIME)
}

/// The parser is quadratic in some markup, such as thousands of attributes on one element.
pub fn parse_by(html: &str, deadline: Instant) -> Result<Document, OverLimit> {
    check_size(html)?;
    let tree_builder = TreeBuilderOpts { scripting_enabled: false, ..Default::default() };
    let options = ParseOpts { tree_builder, ..Default::default() };
    let mut parser = parse_document(Document::default(), options);
    let mut fed = 0;
    while fed < html.len() {
        let end = html.ceil_char_boundary(fed + CHUNK_BYTES);
        parser.process(StrTendril::from_slice(&html[fed..end]));
        fed = end;

        let builder = &parser.tokenizer.sink;
        let held = Counter::default();
        builder.trace_handles(&held);
        // Unclosed formatting tags are reopened in every paragraph, which multiplies a small page.
        let multiplied = builder.sink.tree.len() > fed + CHUNK_BYTES;
        if held.0.get() > MAX_HELD_NODES || multiplied {
            return Err(OverLimit::Depth);
        } else if Instant::now() > deadline {
            return Err(OverLimit::Time);
        }
    }
    let document = parser.finish();
    if is_too_deep(document.root()) { Err(OverLimit::Depth) } else { Ok(document) }
}

/// The elements that match, in order. Selectors such as `:nth-child()` are quadratic too.
pub fn select_by<'a>(
    document: &'a Document,
    matcher: &Matcher,
    deadline: Instant,
) -> impl Iterator<Item = Result<NodeRef<'a>, OverLimit>> {
    let mut caches = Default::default();
    let elements = document.root().descendants().into_iter().filter(NodeRef::is_element);
    elements.filter_map(move |element| match Instant::now() > deadline {
        true => Some(Err(OverLimit::Time)),
        false => matcher.match_element_with_caches(&element, &mut caches).then_some(Ok(element)),
    })
}

#[derive(Default)]
struct Counter(Cell<usize>);

impl Tracer for Counter {
    type Handle = NodeId;

    fn trace_handle(&self, _: &NodeId) {
        self.0.set(self.0.get() + 1);
    }
}

fn is_too_deep(root: NodeRef) -> bool {
    let mut open = Vec::new();
    let mut next = root.first_element_child();
    loop {
        if let Some(element) = next {
            next = element.first_element_child();
            open.push(element);
            if open.len() > MAX_DEPTH {
                return true;
            }
        } else if let Some(finished) = open.pop() {
            next = finished.next_element_sibling();
        } else {
            return false;
        }
    }
}
