//! One element of a page.

use std::borrow::Cow;
use std::iter::successors;
use std::ops::Range;

use super::tree::{self, Node};
use super::{Dom, Tag, positions, unescape};
use crate::text::one_line;

/// Attributes in which shops say what an element is for.
const NAME_ATTRIBUTES: [&str; 9] = [
    "class",
    "id",
    "itemprop",
    "data-testid",
    "data-test",
    "data-qa",
    "data-auto",
    "data-price-type",
    "data-component",
];
const MAX_NAME_BYTES: usize = 400;
const MAX_CONTENT_TEXTS: usize = 200;

/// A cheap handle to one element of a page.
#[derive(Clone, Copy)]
pub struct Element<'d> {
    dom: &'d Dom<'d>,
    pub index: usize,
}

/// Where a browser drew an element, in pixels.
#[derive(Clone, Copy, Debug)]
pub struct RenderedBox {
    pub top: f32,
    pub font_size: f32,
}

impl PartialEq for Element<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.index == other.index
    }
}

impl<'d> Element<'d> {
    pub(super) fn new(dom: &'d Dom<'d>, index: usize) -> Self {
        Self { dom, index }
    }

    /// Another element of the same page.
    pub(super) fn at(self, index: usize) -> Self {
        Self { index, ..self }
    }

    fn node(self) -> &'d Node<'d> {
        &self.dom.tree.nodes[self.index]
    }

    pub fn tag(self) -> Tag {
        self.dom.tree.tags[self.index]
    }

    /// In lower case.
    pub fn tag_name(self) -> &'d str {
        &self.node().name
    }

    pub fn is_heading(self) -> bool {
        self.tag().is_heading()
    }

    /// The nearest element, from this one upwards, that starts a line of its own.
    pub fn line_owner(self) -> Self {
        self.ancestors().find(|holder| holder.tag().is_block()).unwrap_or(self)
    }

    /// The cell above this element's, in a table whose first row is all headings.
    pub fn column_heading(self) -> Option<Self> {
        let cell = self.ancestors().take(6).find(|holder| holder.tag() == Tag::Td)?;
        let row = cell.parent()?;
        let table = row.ancestors().take(3).find(|holder| holder.tag() == Tag::Table)?;
        let first = table.descendants().take(6).find(|part| part.tag() == Tag::Tr)?;
        let is_head = first.children().all(|heading| heading.tag() == Tag::Th)
            && first.children().count() == row.children().count();
        let column = row.children().position(|other| other == cell)?;
        if is_head { first.children().nth(column) } else { None }
    }

    /// An attribute as written, which is enough for comparing with a plain word. `name` is in
    /// lower case.
    #[inline(always)]
    pub fn raw(self, name: &str) -> Option<&'d str> {
        let may_have = self.dom.tree.name_bits[self.index] & tree::name_bit(name) != 0;
        if may_have { self.lookup(name) } else { None }
    }

    #[inline(always)]
    fn lookup(self, name: &str) -> Option<&'d str> {
        let attributes = &self.dom.tree.attributes[self.node().attributes.clone()];
        // Inlined, this compares with a constant and calls nothing.
        for (own, value) in attributes {
            if own.as_bytes() == name.as_bytes() {
                return Some(value);
            }
        }
        None
    }

    pub fn attribute(self, name: &str) -> Option<Cow<'d, str>> {
        self.raw(name).map(|value| unescape(value.trim()))
    }

    #[inline(always)]
    pub fn has(self, name: &str) -> bool {
        self.raw(name).is_some()
    }

    pub fn classes(self) -> impl Iterator<Item = &'d str> {
        self.raw("class").unwrap_or_default().split_ascii_whitespace()
    }

    #[inline(always)]
    pub fn has_class(self, name: &str) -> bool {
        self.may_have_class(tree::name_bit(name)) && self.classes().any(|own| own == name)
    }

    /// False if it has none of the classes that have these [`tree::name_bits`].
    pub(super) fn may_have_class(self, bits: u64) -> bool {
        self.dom.tree.class_bits[self.index] & bits != 0
    }

    /// The class, the id and the like, with a custom element's tag.
    pub fn names(self) -> impl Iterator<Item = &'d str> {
        let custom_tag = Some(self.tag_name()).filter(|tag| tag.contains('-'));
        let names = NAME_ATTRIBUTES.into_iter().filter_map(move |name| self.raw(name));
        names.chain(custom_tag).map(|name| &name[..name.floor_char_boundary(MAX_NAME_BYTES)])
    }

    /// Whether one of its [`Self::names`] has "price" or "Price" in it.
    pub fn is_named_price(self) -> bool {
        self.names().any(|name| name.contains("rice"))
    }

    pub fn is_raised(self) -> bool {
        self.ancestors().take(2).any(|it| it.tag() == Tag::Sup)
    }

    /// Whether it holds digits that a style sheet draws, in a place that the browser could not tell.
    pub fn is_drawn_by_css(self) -> bool {
        self.has("data-cf-drawn")
    }

    pub fn parent(self) -> Option<Self> {
        (self.index > 0).then(|| self.at(self.node().parent))
    }

    /// This element and then its ancestors, innermost first.
    pub fn ancestors(self) -> impl Iterator<Item = Self> {
        successors(Some(self), |element| element.parent())
    }

    pub fn descendants(self) -> impl Iterator<Item = Self> {
        (self.index + 1..self.node().end).map(move |index| self.at(index))
    }

    /// The descendants that have one of these attributes.
    pub fn descendants_with<const N: usize>(self, names: [&str; N]) -> impl Iterator<Item = Self> {
        self.descendants_matching(&self.dom.tree.name_bits, tree::name_bits(names))
            .filter(move |element| names.iter().any(|name| element.has(name)))
    }

    pub fn descendants_with_id(self, id: &str) -> impl Iterator<Item = Self> {
        self.descendants_matching(&self.dom.tree.name_bits, tree::name_bit("id"))
            .filter(move |element| element.raw("id") == Some(id))
    }

    pub fn descendants_of_class(self, name: &str) -> impl Iterator<Item = Self> {
        self.descendants_matching(&self.dom.tree.class_bits, tree::name_bit(name))
            .filter(move |element| element.has_class(name))
    }

    /// The descendants whose entry in `bits` has one of those that are `wanted`.
    fn descendants_matching(self, bits: &[u64], wanted: u64) -> impl Iterator<Item = Self> {
        let first = self.index + 1;
        let found = positions(&bits[first..self.node().end], move |own| own & wanted != 0);
        found.map(move |offset| self.at(first + offset))
    }

    pub fn children(self) -> impl Iterator<Item = Self> {
        let at = move |index| (index < self.node().end).then(|| self.at(index));
        successors(at(self.index + 1), move |child| at(child.node().end))
    }

    pub fn contains(self, other: Self) -> bool {
        (self.index..self.node().end).contains(&other.index)
    }

    /// Where this element's text is in [`Dom::text`].
    pub fn span(self) -> Range<usize> {
        self.dom.flow.spans[self.index].clone()
    }

    pub fn visible_text(self) -> &'d str {
        self.dom.text()[self.span()].trim_ascii()
    }

    /// The source of a script, a style sheet or a title.
    pub fn source(self) -> &'d str {
        self.node().raw_text
    }

    /// The text of a small element, even a hidden one.
    pub fn content(self) -> String {
        if !self.is_hidden() {
            return self.visible_text().chars().take(500).collect::<String>().replace('\n', " ");
        }
        let texts = self.dom.tree.texts[self.node().texts.clone()].iter().take(MAX_CONTENT_TEXTS);
        let text: String = texts.flat_map(|text| text.source.chars()).take(2000).collect();
        one_line(&unescape(&text))
    }

    pub fn is_hidden(self) -> bool {
        self.dom.flow.visibility[self.index].hidden
    }

    pub fn is_struck(self) -> bool {
        self.dom.flow.visibility[self.index].struck
    }

    pub fn rendered_box(self) -> Option<RenderedBox> {
        let mut numbers = self.raw("data-cf-box")?.split(',').map(|number| number.trim().parse());
        Some(RenderedBox { top: numbers.nth(1)?.ok()?, font_size: numbers.nth(2)?.ok()? })
    }

    /// A CSS selector for this element, from the nearest ancestor with an id of its own.
    pub fn css_path(self) -> String {
        let is_plain = |name: &str| {
            name.starts_with(|c: char| c.is_ascii_alphabetic())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_'))
        };
        let is_unique = |id: &str| self.dom.root().descendants_with_id(id).count() == 1;
        let mut path = String::new();
        for element in self.ancestors() {
            let Some(parent) = element.parent() else { break };
            if let Some(id) = element.raw("id").filter(|id| is_plain(id) && is_unique(id)) {
                return format!("#{id}{path}");
            }
            let (tag, name) = (element.tag(), element.tag_name());
            // A page may leave out its `body` tag, and a browser then adds it.
            if matches!(tag, Tag::Body | Tag::Html) {
                break;
            }
            let earlier = parent.children().take_while(|sibling| *sibling != element);
            let position = earlier.filter(|sibling| sibling.tag_name() == name).count() + 1;
            // A browser puts a `tbody` between a table and its rows.
            let combinator = if tag == Tag::Tr && parent.tag() == Tag::Table { " " } else { " > " };
            let name = if is_plain(name) { name } else { "*" };
            path = format!("{combinator}{name}:nth-of-type({position}){path}");
        }
        format!("body{path}")
    }
}
