//! Parses HTML within a limit on nesting.

use std::cell::Cell;

use dom_query::{Document, NodeId, NodeRef};
use html5ever::tendril::{StrTendril, TendrilSink};
use html5ever::tree_builder::{Tracer, TreeBuilderOpts};
use html5ever::{ParseOpts, parse_document};

pub const MAX_DEPTH: usize = 512;
/// The parser's work for each tag grows with the depth, so it is checked this often.
const CHUNK_BYTES: usize = 4096;
/// The parser holds each open element, each again if it formats text, and a few more.
const MAX_HELD_NODES: usize = 2 * MAX_DEPTH + 8;

/// The page nests elements beyond the limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the page nests its elements more than {MAX_DEPTH} deep")]
pub struct TooDeep;

/// Parses `html` as a browser without scripts does.
pub fn parse(html: &str) -> Result<Document, TooDeep> {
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
            return Err(TooDeep);
        }
    }
    let document = parser.finish();
    if is_too_deep(document.root()) { Err(TooDeep) } else { Ok(document) }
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
