//! Nests tags into elements, supplying the end tags that HTML lets a page leave out.

use std::borrow::Cow;
use std::ops::Range;

use super::tokens::{Attribute, Token, Tokens};
use crate::html::{MAX_DEPTH, OverLimit, check_size};

const MAX_TAGS_EXPECTED: usize = 50_000;

/// An element. They are stored in document order, so its descendants directly follow it.
pub struct Node<'h> {
    pub tag: Cow<'h, str>,
    pub attributes: Range<usize>,
    /// The [`name_bit`]s of its attributes, which rule out most lookups without a search.
    pub name_bits: u64,
    /// The root is its own parent.
    pub parent: usize,
    /// The index after the last descendant.
    pub end: usize,
    /// The steps from this element's start tag to its end tag.
    pub steps: Range<usize>,
    pub raw_text: &'h str,
}

/// One step of a walk through the page in document order.
pub enum WalkStep<'h> {
    Enter(usize),
    Text(&'h str),
    Leave(usize),
}

/// The elements of a page, and the text between their tags.
pub struct Tree<'h> {
    pub nodes: Vec<Node<'h>>,
    pub attributes: Vec<Attribute<'h>>,
    pub steps: Vec<WalkStep<'h>>,
    open: Vec<usize>,
}

impl<'h> Tree<'h> {
    pub fn parse(html: &'h str) -> Result<Self, OverLimit> {
        check_size(html)?;
        let tags = memchr::memchr_iter(b'<', html.as_bytes()).count().min(MAX_TAGS_EXPECTED);
        let mut tree = Self {
            nodes: Vec::with_capacity(tags * 2 / 3),
            attributes: Vec::with_capacity(tags),
            steps: Vec::with_capacity(2 * tags),
            open: Vec::new(),
        };
        tree.enter("#document".into(), 0, "");
        let mut tokens = Tokens::new(html);
        let mut attributes_start = 0;
        while let Some(token) = tokens.next(&mut tree.attributes) {
            match token {
                Token::Text(text) => tree.steps.push(WalkStep::Text(text)),
                Token::Close(tag) => tree.close(&tag),
                Token::Open { tag, self_closing, raw_text } => {
                    tree.close_implied_by(&tag);
                    let in_svg = || tag == "svg" || tree.innermost("svg", |_| false).is_some();
                    let is_empty =
                        raw_text.is_some() || is_void(&tag) || (self_closing && in_svg());
                    tree.enter(tag, attributes_start, raw_text.unwrap_or_default());
                    attributes_start = tree.attributes.len();
                    if is_empty {
                        tree.leave_to(tree.open.len() - 1);
                    }
                }
            }
            if tree.open.len() > MAX_DEPTH + 1 {
                return Err(OverLimit::Depth);
            }
        }
        tree.leave_to(0);
        Ok(tree)
    }

    fn enter(&mut self, tag: Cow<'h, str>, attributes_start: usize, raw_text: &'h str) {
        let index = self.nodes.len();
        let names = self.attributes[attributes_start..].iter().map(|(name, _)| name);
        self.nodes.push(Node {
            tag,
            attributes: attributes_start..self.attributes.len(),
            name_bits: names.fold(0, |bits, name| bits | name_bit(name)),
            parent: self.open.last().copied().unwrap_or_default(),
            end: index + 1,
            steps: self.steps.len()..self.steps.len(),
            raw_text,
        });
        self.steps.push(WalkStep::Enter(index));
        self.open.push(index);
    }

    fn leave_to(&mut self, depth: usize) {
        for index in self.open.drain(depth..).rev() {
            self.steps.push(WalkStep::Leave(index));
            self.nodes[index].end = self.nodes.len();
            self.nodes[index].steps.end = self.steps.len();
        }
    }

    fn close(&mut self, tag: &str) {
        let depth = match tag {
            "body" | "html" => None,
            "table" | "template" | "noscript" | "svg" => self.innermost(tag, |_| false),
            "tr" | "tbody" | "thead" | "tfoot" => self.innermost(tag, |open| open == "table"),
            "span" => self.innermost(tag, is_block),
            "form" => self.innermost(tag, |open| open == "div" || is_cell(open)),
            _ if is_heading(tag) => self.innermost_of(is_heading, is_cell),
            _ => self.innermost(tag, |open| open == "table" || (is_cell(open) && !is_cell(tag))),
        };
        if let Some(depth) = depth {
            self.leave_to(depth);
        }
    }

    fn close_implied_by(&mut self, tag: &str) {
        let holds_items = |open: &str| matches!(open, "ul" | "ol" | "dl" | "menu" | "table");
        let depth = match tag {
            "li" => self.innermost(tag, holds_items),
            "dt" | "dd" => self.innermost_of(|open| matches!(open, "dt" | "dd"), holds_items),
            "td" | "th" => self.innermost_of(is_cell, |open| open == "table"),
            "tr" => self.innermost(tag, |open| open == "table"),
            "option" | "optgroup" => self.innermost("option", |open| open == "select"),
            "a" | "button" => self.innermost(tag, is_block),
            "body" => self.innermost("head", |_| false),
            "br" | "select" => None,
            _ if is_block(tag) => self.innermost("p", |open| is_block(open) || open == "button"),
            _ => None,
        };
        if let Some(depth) = depth {
            self.leave_to(depth);
        }
    }

    fn innermost(&self, tag: &str, stops: impl Fn(&str) -> bool) -> Option<usize> {
        self.innermost_of(|open| open == tag, stops)
    }

    /// The depth of the innermost open element that is `wanted`, looking no further than `stops`.
    fn innermost_of(
        &self,
        wanted: impl Fn(&str) -> bool,
        stops: impl Fn(&str) -> bool,
    ) -> Option<usize> {
        let tag = |index: usize| &*self.nodes[index].tag;
        let depth = self.open.iter().rposition(|open| wanted(tag(*open)) || stops(tag(*open)))?;
        wanted(tag(self.open[depth])).then_some(depth)
    }
}

/// A one-bit hash of an attribute's name. It ignores case, and is a constant for a constant name.
#[inline]
pub fn name_bit(name: &str) -> u64 {
    let last = name.bytes().next_back().unwrap_or_default().to_ascii_lowercase();
    1 << ((usize::from(last) + 11 * name.len()) % 64)
}

pub fn is_heading(tag: &str) -> bool {
    matches!(tag, "h1" | "h2" | "h3" | "h4" | "h5" | "h6")
}

fn is_cell(tag: &str) -> bool {
    matches!(tag, "td" | "th")
}

#[rustfmt::skip]
fn is_void(tag: &str) -> bool {
    matches!(
        tag,
        "area" | "base" | "br" | "col" | "embed" | "frame" | "hr" | "img" | "input" | "link"
            | "meta" | "param" | "source" | "track" | "wbr"
    )
}

/// Whether the element starts a line of its own.
#[rustfmt::skip]
pub fn is_block(tag: &str) -> bool {
    is_heading(tag) || matches!(
        tag,
        "address" | "article" | "aside" | "blockquote" | "body" | "br" | "center" | "dd"
            | "details" | "dialog" | "div" | "dl" | "dt" | "fieldset" | "figcaption" | "figure"
            | "footer" | "form" | "header" | "hr" | "li" | "main" | "nav" | "ol" | "option" | "p"
            | "pre" | "section" | "select" | "summary" | "table" | "td" | "th" | "tr" | "ul"
    )
}
