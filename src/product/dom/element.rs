//! One element of a page.

use std::borrow::Cow;
use std::iter::successors;
use std::ops::Range;

use super::tree::{self, Node, WalkStep};
use super::{Dom, unescape};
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
const MAX_CONTENT_STEPS: usize = 200;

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

    pub fn tag(self) -> &'d str {
        &self.node().tag
    }

    pub fn is_heading(self) -> bool {
        tree::is_heading(self.tag())
    }

    /// The nearest element, from this one upwards, that starts a line of its own.
    pub fn line_owner(self) -> Self {
        self.ancestors().find(|holder| tree::is_block(holder.tag())).unwrap_or(self)
    }

    /// The cell above this element's, in a table whose first row is all headings.
    pub fn column_heading(self) -> Option<Self> {
        let cell = self.ancestors().take(6).find(|holder| holder.tag() == "td")?;
        let row = cell.parent()?;
        let table = row.ancestors().take(3).find(|holder| holder.tag() == "table")?;
        let first = table.descendants().take(6).find(|part| part.tag() == "tr")?;
        let is_head = first.children().all(|heading| heading.tag() == "th")
            && first.children().count() == row.children().count();
        let column = row.children().position(|other| other == cell)?;
        if is_head { first.children().nth(column) } else { None }
    }

    /// An attribute as written, which is enough for comparing with a plain word.
    #[inline]
    pub fn raw(self, name: &str) -> Option<&'d str> {
        if self.node().name_bits & tree::name_bit(name) == 0 { None } else { self.lookup(name) }
    }

    fn lookup(self, name: &str) -> Option<&'d str> {
        let attributes = &self.dom.tree.attributes[self.node().attributes.clone()];
        attributes.iter().find(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, value)| *value)
    }

    pub fn attribute(self, name: &str) -> Option<Cow<'d, str>> {
        self.raw(name).map(|value| unescape(value.trim()))
    }

    #[inline]
    pub fn has(self, name: &str) -> bool {
        self.raw(name).is_some()
    }

    pub fn classes(self) -> impl Iterator<Item = &'d str> {
        self.raw("class").unwrap_or_default().split_ascii_whitespace()
    }

    /// The class, the id and the like, with a custom element's tag.
    pub fn names(self) -> impl Iterator<Item = &'d str> {
        let custom_tag = Some(self.tag()).filter(|tag| tag.contains('-'));
        let names = NAME_ATTRIBUTES.into_iter().filter_map(move |name| self.raw(name));
        names.chain(custom_tag).map(|name| &name[..name.floor_char_boundary(MAX_NAME_BYTES)])
    }

    /// Whether one of its [`Self::names`] has "price" or "Price" in it.
    pub fn is_named_price(self) -> bool {
        self.names().any(|name| name.contains("rice"))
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
        self.dom.text()[self.span()].trim()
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
        let steps = self.dom.tree.steps[self.node().steps.clone()].iter();
        let text: String = steps
            .take(MAX_CONTENT_STEPS)
            .filter_map(|step| if let WalkStep::Text(text) = step { Some(*text) } else { None })
            .flat_map(str::chars)
            .take(2000)
            .collect();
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
        let is_unique =
            |id: &str| self.dom.elements().filter(|other| other.raw("id") == Some(id)).count() == 1;
        let mut path = String::new();
        for element in self.ancestors() {
            let Some(parent) = element.parent() else { break };
            if let Some(id) = element.raw("id").filter(|id| is_plain(id) && is_unique(id)) {
                return format!("#{id}{path}");
            }
            let tag = element.tag();
            // A page may leave out its `body` tag, and a browser then adds it.
            if matches!(tag, "body" | "html") {
                break;
            }
            let earlier = parent.children().take_while(|sibling| *sibling != element);
            let position = earlier.filter(|sibling| sibling.tag() == tag).count() + 1;
            // A browser puts a `tbody` between a table and its rows.
            let combinator = if tag == "tr" && parent.tag() == "table" { " " } else { " > " };
            let tag = if is_plain(tag) { tag } else { "*" };
            path = format!("{combinator}{tag}:nth-of-type({position}){path}");
        }
        format!("body{path}")
    }
}
