//! Separates the product's own part of a page from menus, baskets and other products.

use std::cell::Cell;
use std::iter::once;
use std::ops::Range;

use super::dom::{Dom, Element, Tag};
use super::head::Head;
use super::phrases::{Phrases, Words};
use super::vocabulary::{
    ADD_TO_CART, BUY, CART_NAMES, NOTIFY_ME, OTHER_PRODUCTS_HEADING, SOLD_OUT,
};

/// A tile that advertises another product is no longer than this.
const MAX_TILE_BYTES: usize = 450;
const MAX_BUTTON_BYTES: usize = 80;
/// A longer link is no button, unless it is named as one.
const MAX_PLAIN_LINK_BYTES: usize = 24;
const MAX_BUTTONS: usize = 50;
const MAKER_PATHS: [&str; 6] =
    ["/brand", "/marke", "/marque", "/manufacturer", "/vendor", "/seller"];

static OTHER_PRODUCTS_NAMES: Phrases = Phrases::anywhere(
    "related*|recommend*|upsell*|up sell*|crosssell*|cross sell*|xsell*|similar*|recently*|\
    also bought|also like|also viewed|accessories|complementary|suggest*|sponsored|bestseller*|\
    bought together|carousel|other offers|other sellers|more sellers|product nav*",
);
static BOILERPLATE_NAMES: Phrases = Phrases::anywhere(
    "minicart|mini cart|minibasket|mini basket|cart drawer|cart total|basket total|cart summary|\
    header cart|cart contents|cart notification|site header|site footer|announcement*|topbar|\
    top bar|navbar|megamenu|newsletter|cookie*|review list|reviews list|comments",
);

/// The part of the page that an element is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Region {
    /// The part that is about the page's own product.
    Own,
    /// Headers, menus, baskets, reviews and footers.
    Boilerplate,
    /// A tile that links to another product.
    Tile,
    /// A section that calls itself recommendations or the like.
    Recommendations,
}

/// Finds each element's [`Region`], and caches it.
pub struct Regions<'d> {
    head: &'d Head<'d>,
    pub title: Option<Element<'d>>,
    /// The product's own "add to basket", or the nearest thing to it.
    pub buy_button: Option<Element<'d>>,
    cache: Vec<Cell<Option<Region>>>,
}

impl<'d> Regions<'d> {
    /// `buy_names` are the user's own names for the buy button.
    pub fn new(
        dom: &'d Dom,
        head: &'d Head,
        title: Option<Element<'d>>,
        buy_names: &[String],
    ) -> Self {
        let cache = vec![Cell::new(None); dom.element_count()];
        let mut regions = Self { head, title, buy_button: None, cache };
        regions.buy_button = regions.find_buy_button(dom, buy_names);
        regions
    }

    /// Looks in ever larger elements around the title, and takes the nearest in the first with any.
    fn find_buy_button(&self, dom: &'d Dom, buy_names: &[String]) -> Option<Element<'d>> {
        let is_named =
            |button| buy_names.iter().any(|name| button_label(button) == Some(Words::of(name)));
        let start = self.title_span().start;
        let mut searched: Option<Element> = None;
        for holder in self.title.unwrap_or(dom.root()).ancestors() {
            let inner = searched.replace(holder);
            let new = holder.children().filter(|child| Some(*child) != inner);
            let new = new.flat_map(|child| once(child).chain(child.descendants()));
            let buttons = once(holder).chain(new).filter(|it| is_buy_button(*it) || is_named(*it));
            let own = buttons.take(MAX_BUTTONS).filter(|button| self.of(*button) == Region::Own);
            if let Some(nearest) = own.min_by_key(|button| button.span().start.abs_diff(start)) {
                return Some(nearest);
            }
        }
        None
    }

    pub fn of(&self, element: Element) -> Region {
        if let Some(region) = self.cache[element.index].get() {
            return region;
        }
        let region = match element.parent() {
            Some(parent) if !self.holds_title(element) => match self.of(parent) {
                Region::Own => self.classify(element, parent),
                inherited => inherited,
            },
            _ => Region::Own,
        };
        self.cache[element.index].set(Some(region));
        region
    }

    /// Where the title is in the visible text. With no title, an empty range at the start.
    pub fn title_span(&self) -> Range<usize> {
        self.title.map_or(0..0, Element::span)
    }

    pub fn links_elsewhere(&self, element: Element) -> bool {
        self.head.links_elsewhere(element)
    }

    pub fn may_link_to_a_product(&self, link: Element) -> bool {
        let is_maker = |href: &str| MAKER_PATHS.iter().any(|path| href.contains(path));
        !is_buy_button(link)
            && !link.raw("href").is_some_and(is_maker)
            && self.links_elsewhere(link)
    }

    pub fn holds_title(&self, element: Element) -> bool {
        self.title.is_some_and(|title| element.contains(title))
    }

    /// How many levels above the title its first common ancestor with `element` is.
    pub fn levels_from_title(&self, element: Element) -> usize {
        let mut ancestors = self.title.into_iter().flat_map(Element::ancestors);
        ancestors.position(|above| above.contains(element)).unwrap_or_default()
    }

    fn classify(&self, element: Element, parent: Element) -> Region {
        if matches!(element.tag(), Tag::Html | Tag::Body | Tag::Main) {
            return Region::Own;
        }
        let names = Words::of_names(element.names());
        if OTHER_PRODUCTS_NAMES.found_in(&names) || self.is_under_related_heading(element, parent) {
            Region::Recommendations
        } else if BOILERPLATE_NAMES.found_in(&names) || is_landmark(element) {
            Region::Boilerplate
        } else if self.is_tile(element) {
            Region::Tile
        } else {
            Region::Own
        }
    }

    fn is_under_related_heading(&self, element: Element, parent: Element) -> bool {
        let earlier = parent.children().take(60).take_while(|sibling| *sibling != element);
        let headings = earlier.filter_map(|sibling| {
            let is_all_of_sibling = |inner: &Element| inner.span() == sibling.span();
            let mut itself = [sibling].into_iter().chain(sibling.descendants().take(3));
            let heading = itself.find(|inner| inner.is_heading() && is_all_of_sibling(inner));
            heading.or(self.holds_title(sibling).then_some(sibling))
        });
        headings.last().is_some_and(|heading| {
            !self.holds_title(heading)
                && !element.is_heading()
                && heading.span().len() < 200
                && OTHER_PRODUCTS_HEADING.found_in_text(heading.visible_text())
        })
    }

    fn is_tile(&self, element: Element) -> bool {
        if !(1..MAX_TILE_BYTES).contains(&element.span().len()) {
            return false;
        }
        if element.tag() == Tag::A {
            return !is_buy_button(element) && self.head.links_elsewhere(element);
        }
        let presents_a_product = |link: Element| {
            let is_titled = |part: Element| {
                part.is_heading()
                    || part.names().any(|name| name.contains("title") || name.contains("name"))
            };
            link.ancestors().take(2).any(is_titled)
                || link.descendants().take(12).any(|part| part.tag() == Tag::Img || is_titled(part))
        };
        // A buy box may link a brand's logo, but it does not open with that link.
        let opens = |link: &Element| link.span().start <= element.span().start + 30;
        let repeats =
            || matches!(element.tag(), Tag::Li | Tag::Article) || has_similar_sibling(element);
        let links = element.descendants().take(80).filter(|link| link.tag() == Tag::A);
        links.filter(opens).any(|link| {
            let is_named = link.span().len() > 3;
            let (presents, repeats) = (presents_a_product(link), repeats());
            ((presents && is_named) || (repeats && (presents || is_named)))
                && self.may_link_to_a_product(link)
        })
    }
}

/// Whether a sibling has the same tag and class, and a link and a number of its own.
fn has_similar_sibling(element: Element) -> bool {
    let is_similar = |sibling: Element| {
        sibling != element
            && sibling.tag_name() == element.tag_name()
            && sibling.classes().next() == element.classes().next()
            && sibling.descendants().take(12).any(|link| link.tag() == Tag::A)
            && sibling.visible_text().contains(char::is_numeric)
    };
    let is_layout =
        element.classes().next().is_some_and(|class| class == "row" || class.starts_with("col"));
    !is_layout && element.parent().is_some_and(|parent| parent.children().take(8).any(is_similar))
}

fn is_landmark(element: Element) -> bool {
    let is_content =
        |above: Element| matches!(above.tag(), Tag::Main | Tag::Article | Tag::Section | Tag::Form);
    let role = element.raw("role");
    match element.tag() {
        Tag::Nav => true,
        Tag::Header | Tag::Footer => !element.ancestors().skip(1).any(is_content),
        _ => matches!(role, Some("navigation" | "banner" | "contentinfo" | "dialog")),
    }
}

pub fn button_label(element: Element) -> Option<Words> {
    let names_a_button = |class: &str| class.contains("btn") || class.contains("utton");
    let label = match element.tag() {
        _ if element.is_hidden() || element.span().len() > MAX_BUTTON_BYTES => return None,
        Tag::Input if matches!(element.raw("type"), Some("submit" | "button")) => {
            element.attribute("value")?
        }
        Tag::Input if element.raw("type") == Some("image") => {
            element.attribute("alt").unwrap_or_default()
        }
        Tag::Button if element.span().is_empty() => {
            element.attribute("aria-label").unwrap_or_default()
        }
        Tag::Button => element.visible_text().into(),
        Tag::A if element.raw("class").is_some_and(names_a_button) => element.visible_text().into(),
        _ if element.raw("role") == Some("button") => element.visible_text().into(),
        Tag::A if element.span().len() <= MAX_PLAIN_LINK_BYTES && !element.span().is_empty() => {
            return Some(Words::of(element.visible_text())).filter(|it| ADD_TO_CART.found_in(it));
        }
        _ => return None,
    };
    Some(Words::of(&label))
}

pub fn is_buy_button(element: Element) -> bool {
    button_label(element).is_some_and(|label| BUY.found_in(&label) || adds_to_cart(element, &label))
}

/// Whether the button puts something in this shop's cart, where "Buy" may only lead to a shop.
pub fn is_cart_button(element: Element) -> bool {
    button_label(element).is_some_and(|label| adds_to_cart(element, &label))
}

fn adds_to_cart(button: Element, label: &Words) -> bool {
    let is_named_so = || {
        let form = button.ancestors().take(8).find(|holder| holder.tag() == Tag::Form);
        let submits = button.tag() != Tag::A && button.raw("type") != Some("button");
        let action = form.filter(|_| submits).and_then(|form| form.raw("action"));
        let names = button.names().chain(button.raw("name")).chain(button.raw("src")).chain(action);
        CART_NAMES.found_in(&Words::of_names(names))
    };
    ADD_TO_CART.found_in(label)
        || (is_named_so() && !SOLD_OUT.found_in(label) && !NOTIFY_ME.found_in(label))
}
