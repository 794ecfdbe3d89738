//! Finds the product's title, and decides whether another name means the same product.

use std::ops::Range;

use super::dom::{Dom, Element, Tag};
use super::head::Head;

const MIN_TITLE_BYTES: usize = 5;
const MAX_TITLE_BYTES: usize = 600;
const MAX_HEADINGS: usize = 200;

/// The distinct words of a name, sorted.
pub struct Name {
    text: String,
    words: Vec<Range<usize>>,
}

impl Name {
    pub fn new(name: &str) -> Self {
        let text = name[..name.floor_char_boundary(MAX_TITLE_BYTES)].to_lowercase();
        let mut words = Vec::with_capacity(8);
        for word in text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()) {
            let start = word.as_ptr().addr() - text.as_ptr().addr();
            // Scripts without spaces are compared character by character.
            if !word.is_ascii() && word.chars().any(|c| ('\u{2E80}'..'\u{AC00}').contains(&c)) {
                let characters = word.char_indices();
                words.extend(characters.map(|(at, c)| start + at..start + at + c.len_utf8()));
            } else {
                words.push(start..start + word.len());
            }
        }
        words.sort_unstable_by_key(|word| &text[word.clone()]);
        words.dedup_by_key(|word| &text[word.clone()]);
        Self { text, words }
    }

    fn shared_with(&self, other: &Self) -> usize {
        let has = |word: &&Range<usize>| {
            let word = &other.text[(*word).clone()];
            self.words.binary_search_by_key(&word, |own| &self.text[own.clone()]).is_ok()
        };
        other.words.iter().filter(has).count()
    }

    /// False if none of its words is in `text`, where that is plain without making a name of it.
    fn may_share_a_word(&self, text: &str) -> bool {
        let is_own = |word: &[u8]| {
            self.words
                .iter()
                .any(|own| self.text.as_bytes()[own.clone()].eq_ignore_ascii_case(word))
        };
        !text.is_ascii() || text.as_bytes().split(|byte| !byte.is_ascii_alphanumeric()).any(is_own)
    }

    /// The words in common, as a percentage of all the words in either name.
    pub fn similarity(&self, other: &Self) -> usize {
        let shared = self.shared_with(other);
        100 * shared / (self.words.len() + other.words.len() - shared).max(1)
    }

    pub fn includes(&self, other: &Self) -> bool {
        self.shared_with(other) == other.words.len()
    }

    /// Whether `other` is nearly all within this name, as when a title adds the brand or the shop.
    pub fn covers(&self, other: &Self) -> bool {
        let shared = self.shared_with(other);
        shared > 0 && 5 * shared >= 4 * other.words.len()
    }
}

/// The visible heading that best matches the names in the page's head.
pub fn find<'d>(dom: &'d Dom, head: &Head) -> Option<Element<'d>> {
    let page_names = [head.meta("og:title"), Some(&head.title)];
    let page_names: Vec<Name> = page_names.into_iter().flatten().map(Name::new).collect();
    let headings = dom.elements().filter(|element| {
        (1..MAX_TITLE_BYTES).contains(&element.span().len())
            && (element.is_heading() || is_named_as_title(*element))
    });
    let scored = headings.take(MAX_HEADINGS).filter_map(|heading| {
        let text = heading.visible_text();
        if heading.tag() != Tag::H1 && !page_names.iter().any(|page| page.may_share_a_word(text)) {
            return None;
        }
        let name = Name::new(text);
        let similarity = page_names.iter().map(|page| page.similarity(&name)).max().unwrap_or(0);
        let in_site_header = || {
            heading.ancestors().take(4).any(is_site_header)
                || heading.children().any(|link| link.raw("href") == Some("/"))
        };
        let nearby = || heading.ancestors().take(3).chain(heading.children());
        let is_link = || nearby().any(|link| head.links_elsewhere(link));
        let score = match heading.tag() {
            Tag::H1 if in_site_header() => 1 + similarity / 4,
            Tag::H1 => 45 + similarity,
            _ if similarity >= 30 && !is_link() && !in_site_header() => similarity,
            _ => return None,
        };
        Some((score, heading))
    });
    let best = scored.min_by_key(|(score, _)| std::cmp::Reverse(*score));
    best.map(|(_, heading)| heading).or_else(|| find_without_heading(dom, head, &page_names))
}

/// Pages that are laid out with tables put the name in a cell or in bold type.
fn find_without_heading<'d>(dom: &'d Dom, head: &Head, page_names: &[Name]) -> Option<Element<'d>> {
    let candidates = dom.elements().filter(|element| {
        (MIN_TITLE_BYTES..MAX_TITLE_BYTES).contains(&element.span().len())
            && matches!(
                element.tag(),
                Tag::B | Tag::Strong | Tag::Font | Tag::Td | Tag::Th | Tag::Caption
            )
            && !element.visible_text().contains('\n')
    });
    candidates.take(MAX_HEADINGS).find(|element| {
        let name = Name::new(element.visible_text());
        let mut around = element.ancestors().take(3).chain(element.descendants());
        page_names.iter().any(|page| page.covers(&name) && page.similarity(&name) >= 40)
            && !around.any(|link| head.links_elsewhere(link))
    })
}

fn is_named_as_title(element: Element) -> bool {
    let says_title = |name: &str| {
        name.contains("roduct")
            && ["title", "Title", "name", "Name"].iter().any(|word| name.contains(word))
    };
    let attributes = ["class", "data-test", "data-testid"];
    attributes.into_iter().filter_map(|name| element.raw(name)).any(says_title)
}

fn is_site_header(element: Element) -> bool {
    let is_page_header = element.tag() == Tag::Header
        && element.parent().is_some_and(|parent| parent.tag() == Tag::Body);
    is_page_header
        || element.names().any(|name| name.contains("logo") || name.contains("site-title"))
}
