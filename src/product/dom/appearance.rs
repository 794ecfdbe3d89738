//! Whether an element is hidden or struck through: computed by a browser, or else inferred.

use std::borrow::Cow;
use std::collections::HashSet;

use super::{Element, Outline};

/// Larger sheets belong to frameworks, whose rules depend on one another too much to read singly.
const MAX_SHEET_BYTES: usize = 16 * 1024;
const SHOWN_ON_WIDE_SCREENS: [&str; 11] = [
    "sm:",
    "md:",
    "lg:",
    "xl:",
    "d-sm-",
    "d-md-",
    "d-lg-",
    "d-xl-",
    "visible-",
    "show-for-",
    "desktop:",
];

#[derive(Clone, Copy, Default)]
pub struct Visibility {
    pub hidden: bool,
    pub struck: bool,
}

/// Knows the page's own rules of the forms `.class` and `#id`.
#[derive(Default)]
pub struct StyleResolver<'o> {
    rendered: bool,
    hiding: HashSet<(char, &'o str)>,
    showing: HashSet<(char, &'o str)>,
    striking: HashSet<(char, &'o str)>,
}

impl<'o> StyleResolver<'o> {
    pub fn of(outline: &'o Outline) -> Self {
        let mut stylist = Self { rendered: outline.rendered, ..Self::default() };
        let sheets = outline.tagged("style").filter(|style| {
            !outline.rendered
                && style.source().len() <= MAX_SHEET_BYTES
                && style.raw("media").is_none_or(|media| matches!(media, "all" | "screen"))
                && style.parent().is_none_or(|parent| parent.tag() != "noscript")
        });
        sheets.for_each(|style| stylist.learn(style.source()));
        stylist.hiding.retain(|name| !stylist.showing.contains(name));
        stylist
    }

    fn learn(&mut self, sheet: &'o str) {
        let mut depth = 0_usize;
        for rule in sheet.split('}') {
            depth += rule.matches('{').count();
            let mut parts = rule.rsplit('{');
            let (declarations, selectors) = (parts.next().unwrap_or_default(), parts.next());
            let declarations = lowered(declarations);
            let (look, displays) = (declared(&declarations), declarations.contains("display"));
            let selectors = selectors.filter(|_| look.hidden || look.struck || displays);
            for selector in selectors.into_iter().flat_map(|list| list.split(',')) {
                let selector = selector.rsplit("*/").next().unwrap_or_default().trim();
                let subject = selector.rsplit([' ', '>']).next().unwrap_or_default();
                let unconditional = depth == 1 && subject == selector;
                let names: Vec<_> = names_in(subject).collect();
                match names[..] {
                    [name] if unconditional && look.hidden => _ = self.hiding.insert(name),
                    [name] if unconditional && look.struck => _ = self.striking.insert(name),
                    _ if displays && !look.hidden => self.showing.extend(names),
                    _ => {}
                }
            }
            depth = depth.saturating_sub(1);
        }
    }

    /// The element's own look, before it inherits its parent's.
    pub fn look_of(&self, element: Element) -> Visibility {
        let tag = element.tag();
        if matches!(tag, "template" | "svg" | "noscript" | "datalist") {
            return Visibility { hidden: true, struck: false };
        }
        if self.rendered {
            // The options of a closed list have no box, yet they are a click away.
            let hidden = element.has("data-cf-hidden") && !matches!(tag, "option" | "optgroup");
            return Visibility { hidden, struck: element.has("data-cf-struck") };
        }
        // Pages hide themselves whole until their scripts have run.
        if matches!(tag, "html" | "body" | "main") {
            return Visibility::default();
        }
        let style = lowered(element.raw("style").unwrap_or_default());
        let mut look = if style.is_empty() { Visibility::default() } else { declared(&style) };
        look.hidden |= element.has("hidden") || (tag == "dialog" && !element.has("open"));
        look.struck |= matches!(tag, "s" | "del" | "strike");
        let id = element.raw("id").map(|id| ('#', id));
        for name in element.classes().map(|class| ('.', class)).chain(id) {
            let hides = (name.0 == '.' && is_hiding_class(name.1)) || self.hiding.contains(&name);
            look.hidden |= hides && !style.contains("display") && !reappears(element);
            look.struck |= name.1 == "line-through" || self.striking.contains(&name);
        }
        look
    }
}

fn names_in(compound: &str) -> impl Iterator<Item = (char, &str)> {
    let markers = compound.chars().filter(|c| matches!(c, '.' | '#'));
    markers.zip(compound.split(['.', '#']).skip(1))
}

/// The case of a property or a keyword means nothing, and old editors wrote `DISPLAY: none`.
fn lowered(declarations: &str) -> Cow<'_, str> {
    match declarations.bytes().any(|byte| byte.is_ascii_uppercase()) {
        true => declarations.to_ascii_lowercase().into(),
        false => declarations.into(),
    }
}

fn declared(declarations: &str) -> Visibility {
    let mut look = Visibility::default();
    for (property, value) in declarations.split(';').filter_map(|one| one.split_once(':')) {
        match property.trim() {
            "display" => look.hidden |= value.trim_start().starts_with("none"),
            "visibility" => look.hidden |= value.trim_start().starts_with("hidden"),
            "left" => look.hidden |= value.trim_start().starts_with("-999"),
            "text-decoration" | "text-decoration-line" => {
                look.struck |= value.contains("line-through");
            }
            _ => {}
        }
    }
    look
}

#[rustfmt::skip]
fn is_hiding_class(class: &str) -> bool {
    matches!(
        class,
        "hidden" | "hide" | "d-none" | "is-hidden" | "u-hidden" | "invisible" | "ng-hide"
            | "no-display" | "a-hidden" | "aok-hidden" | "a-popover-preload"
    )
}

fn reappears(element: Element) -> bool {
    element.classes().any(|class| {
        SHOWN_ON_WIDE_SCREENS.iter().any(|prefix| class.starts_with(prefix))
            && ["block", "flex", "grid", "inline", "table"].iter().any(|how| class.contains(how))
    })
}
