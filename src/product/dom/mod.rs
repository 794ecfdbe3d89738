//! A page as a list of elements and one string of the text that a shopper sees.
//!
//! This parser borrows from the HTML, because building a document with `html::parse` alone takes
//! several times as long as the whole reader. The two may nest invalid markup differently, which
//! changes only how near elements are to one another.

mod appearance;
mod element;
mod entities;
mod flow;
mod streamed;
mod strike_rules;
mod tag;
mod tokens;
mod tree;

use std::ops::Range;

use self::appearance::StyleResolver;
pub use self::element::Element;
pub use self::entities::unescape;
use self::flow::Flow;
pub use self::streamed::with_streamed_parts;
pub use self::tag::Tag;
use self::tree::Tree;
use crate::html::OverLimit;
use crate::text::find_window;

/// A parsed page: its elements and its visible text.
pub struct Dom<'h> {
    tree: Tree<'h>,
    flow: Flow,
    /// Whether a browser annotated the page with computed styles.
    pub rendered: bool,
}

impl<'h> Dom<'h> {
    pub fn parse(html: &'h str) -> Result<Self, OverLimit> {
        let mut dom = Self { tree: Tree::parse(html)?, flow: Flow::default(), rendered: false };
        let rendered = dom.tagged(Tag::Html).any(|root| root.has("data-cf-rendered"));
        dom.rendered = rendered;
        dom.flow = Flow::of(&dom, &StyleResolver::of(&dom));
        Ok(dom)
    }

    /// The visible text, with one line break between blocks and no other runs of white space.
    pub fn text(&self) -> &str {
        &self.flow.text
    }

    /// The whole lines of [`Self::text`] that `span` is on, without their line breaks.
    pub fn lines_at(&self, span: &Range<usize>) -> Range<usize> {
        let text = self.text();
        let start = text[..span.start].rfind('\n').map_or(0, |at| at + 1);
        start..text[span.end..].find('\n').map_or(text.len(), |at| span.end + at)
    }

    /// The lines that begin within `span`, each with its place.
    pub fn lines_in(&self, span: Range<usize>) -> impl Iterator<Item = (Range<usize>, &str)> {
        let mut next = span.start;
        let lines = self.text()[span.start..].split('\n').map(move |line| {
            let start = next;
            next += line.len() + 1;
            (start..start + line.len(), line)
        });
        lines.take_while(move |(place, _)| place.start < span.end).filter(|(_, it)| !it.is_empty())
    }

    pub fn elements(&self) -> impl Iterator<Item = Element<'_>> {
        self.root().descendants()
    }

    /// With the root.
    pub fn element_count(&self) -> usize {
        self.tree.nodes.len()
    }

    pub fn tagged(&self, tag: Tag) -> impl Iterator<Item = Element<'_>> {
        positions(&self.tree.tags, move |own| own == tag).map(|index| Element::new(self, index))
    }

    pub fn root(&self) -> Element<'_> {
        Element::new(self, 0)
    }

    /// The element whose own text is at `position` in [`Self::text`].
    pub fn element_at(&self, position: usize) -> Element<'_> {
        let runs = &self.flow.runs;
        let started = &runs[..runs.partition_point(|(start, _)| *start <= position)];
        Element::new(self, started.last().map_or(0, |(_, owner)| *owner))
    }
}

/// The index of each entry that is `wanted`. Quick where few are.
fn positions<T: Copy>(entries: &[T], wanted: impl Fn(T) -> bool) -> impl Iterator<Item = usize> {
    let mut next = 0;
    std::iter::from_fn(move || {
        let found = next + find_window(&entries[next..], |&[entry]| wanted(entry))?;
        next = found + 1;
        Some(found)
    })
}
