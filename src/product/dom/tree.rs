//! Nests tags into elements, supplying the end tags that HTML lets a page leave out.

use std::borrow::Cow;
use std::ops::Range;

use super::Tag;
use super::tokens::{Attribute, Token, Tokens};
use crate::html::{MAX_DEPTH, OverLimit, check_size};

/// These only size the first allocation.
const USUAL_ELEMENT_BYTES: usize = 50;
const MAX_ELEMENTS_EXPECTED: usize = 4000;

/// An element. They are stored in document order, so its descendants directly follow it.
pub struct Node<'h> {
    /// Its tag's name, in lower case.
    pub name: Cow<'h, str>,
    pub attributes: Range<usize>,
    /// The root is its own parent.
    pub parent: usize,
    /// The index after the last descendant.
    pub end: usize,
    /// The texts between its start tag and its end tag.
    pub texts: Range<usize>,
    pub raw_text: &'h str,
}

/// What stands between two tags, with entities still encoded.
pub struct Text<'h> {
    pub source: &'h str,
    /// The innermost element that it is in.
    pub owner: usize,
}

/// The elements of a page, and the text between their tags.
pub struct Tree<'h> {
    pub nodes: Vec<Node<'h>>,
    /// Each node's kind. This and the bits stand apart, so that a search reads little memory.
    pub tags: Vec<Tag>,
    /// The [`name_bit`]s of each node's attributes, which rule out most lookups without a search.
    pub name_bits: Vec<u64>,
    /// The same for its classes.
    pub class_bits: Vec<u64>,
    /// The length of all the text between tags.
    pub text_bytes: usize,
    pub attributes: Vec<Attribute<'h>>,
    pub texts: Vec<Text<'h>>,
    open: Vec<usize>,
}

impl<'h> Tree<'h> {
    pub fn parse(html: &'h str) -> Result<Self, OverLimit> {
        check_size(html)?;
        let expected = (html.len() / USUAL_ELEMENT_BYTES).min(MAX_ELEMENTS_EXPECTED);
        let mut tree = Self {
            nodes: Vec::with_capacity(expected),
            tags: Vec::with_capacity(expected),
            name_bits: Vec::with_capacity(expected),
            class_bits: Vec::with_capacity(expected),
            text_bytes: 0,
            attributes: Vec::with_capacity(expected),
            texts: Vec::with_capacity(expected),
            open: Vec::new(),
        };
        tree.enter(Tag::Other, "#document".into(), 0, "");
        let mut tokens = Tokens::new(html);
        let mut attributes_start = 0;
        while let Some(token) = tokens.next(&mut tree.attributes) {
            match token {
                Token::Text(source) => {
                    tree.text_bytes += source.len();
                    tree.texts.push(Text { source, owner: tree.current() });
                }
                Token::Close(name) => tree.close(&name),
                Token::Open { tag, name, self_closing, raw_text } => {
                    tree.close_implied_by(tag);
                    let in_svg =
                        || tag == Tag::Svg || tree.innermost(Tag::Svg, |_| false).is_some();
                    let is_empty =
                        raw_text.is_some() || tag.is_void() || (self_closing && in_svg());
                    tree.enter(tag, name, attributes_start, raw_text.unwrap_or_default());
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

    fn enter(&mut self, tag: Tag, name: Cow<'h, str>, attributes_start: usize, raw_text: &'h str) {
        let index = self.nodes.len();
        let (mut names, mut classes) = (0, 0);
        for (name, value) in &self.attributes[attributes_start..] {
            names |= name_bit(name);
            if name == "class" {
                classes |= name_bits(value.split_ascii_whitespace());
            }
        }
        self.name_bits.push(names);
        self.class_bits.push(classes);
        self.tags.push(tag);
        self.nodes.push(Node {
            name,
            attributes: attributes_start..self.attributes.len(),
            parent: self.current(),
            end: index + 1,
            texts: self.texts.len()..self.texts.len(),
            raw_text,
        });
        self.open.push(index);
    }

    /// The innermost open element.
    fn current(&self) -> usize {
        self.open.last().copied().unwrap_or_default()
    }

    fn leave_to(&mut self, depth: usize) {
        let end = self.nodes.len();
        for index in &self.open[depth..] {
            let node = &mut self.nodes[*index];
            node.end = end;
            node.texts.end = self.texts.len();
        }
        self.open.truncate(depth);
    }

    fn close(&mut self, name: &str) {
        use Tag::*;
        let current = self.current();
        if self.nodes[current].name == name && !matches!(self.tags[current], Body | Html) {
            return self.leave_to(self.open.len() - 1);
        }
        let tag = Tag::named(name);
        let ends_scope = |open: Tag| open == Table || (open.is_cell() && !tag.is_cell());
        let depth = match tag {
            Body | Html => None,
            Table | Template | Noscript | Svg => self.innermost(tag, |_| false),
            Tr | Tbody | Thead | Tfoot => self.innermost(tag, |open| open == Table),
            Span => self.innermost(tag, Tag::is_block),
            Form => self.innermost(tag, |open| open == Div || open.is_cell()),
            Other => self.innermost_of(|open| self.nodes[open].name == name, ends_scope),
            _ if tag.is_heading() => {
                self.innermost_of(|open| self.tags[open].is_heading(), Tag::is_cell)
            }
            _ => self.innermost(tag, ends_scope),
        };
        if let Some(depth) = depth {
            self.leave_to(depth);
        }
    }

    fn close_implied_by(&mut self, tag: Tag) {
        use Tag::*;
        let holds_items = |open| matches!(open, Ul | Ol | Dl | Menu | Table);
        let depth = match tag {
            Li => self.innermost(tag, holds_items),
            Dt | Dd => self.innermost_of(|open| matches!(self.tags[open], Dt | Dd), holds_items),
            Td | Th => self.innermost_of(|open| self.tags[open].is_cell(), |open| open == Table),
            Tr => self.innermost(tag, |open| open == Table),
            Option | Optgroup => self.innermost(Option, |open| open == Select),
            A | Button => self.innermost(tag, Tag::is_block),
            Body => self.innermost(Head, |_| false),
            Br | Select => None,
            _ if tag.is_block() => self.innermost(P, |open| open.is_block() || open == Button),
            _ => None,
        };
        if let Some(depth) = depth {
            self.leave_to(depth);
        }
    }

    fn innermost(&self, tag: Tag, stops: impl Fn(Tag) -> bool) -> Option<usize> {
        self.innermost_of(|open| self.tags[open] == tag, stops)
    }

    /// The depth of the innermost open element whose index is `wanted`, looking no further than
    /// a tag that `stops`.
    fn innermost_of(
        &self,
        wanted: impl Fn(usize) -> bool,
        stops: impl Fn(Tag) -> bool,
    ) -> Option<usize> {
        let depth = self.open.iter().rposition(|open| wanted(*open) || stops(self.tags[*open]))?;
        wanted(self.open[depth]).then_some(depth)
    }
}

#[inline]
pub fn name_bits<'n>(names: impl IntoIterator<Item = &'n str>) -> u64 {
    names.into_iter().fold(0, |bits, name| bits | name_bit(name))
}

/// A one-bit hash of an attribute's name or a class. It is a constant for a constant name.
#[inline]
pub fn name_bit(name: &str) -> u64 {
    let last = name.bytes().next_back().unwrap_or_default();
    1 << ((usize::from(last) + 11 * name.len()) % 64)
}
