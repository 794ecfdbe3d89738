//! Whether an element is hidden or struck through: computed by a browser, or else inferred.

use std::borrow::Cow;

use foldhash::HashSet;

use super::strike_rules::StrikeRules;
use super::tree::name_bits;
use super::{Dom, Element, Tag};

/// Tailwind, Bootstrap and Amazon define these classes as a line through the text.
const STRIKING_CLASSES: [&str; 3] =
    ["line-through", "text-decoration-line-through", "a-text-strike"];
#[rustfmt::skip]
const HIDING_CLASSES: [&str; 11] = [
    "hidden", "hide", "d-none", "is-hidden", "u-hidden", "invisible", "ng-hide", "no-display",
    "a-hidden", "aok-hidden", "a-popover-preload",
];
/// Larger style sheets belong to frameworks, whose rules for hiding cannot be read one at a time.
const MAX_CSS_BYTES: usize = 16 * 1024;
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

/// Whether an element is hidden, and whether it is struck through.
#[derive(Clone, Copy, Default)]
pub struct Visibility {
    pub hidden: bool,
    pub struck: bool,
}

/// Finds an element's [`Visibility`]. Of the rules that hide, it reads only `.class` and `#id`.
#[derive(Default)]
pub struct StyleResolver<'d> {
    rendered: bool,
    hiding: HashSet<(char, &'d str)>,
    showing: HashSet<(char, &'d str)>,
    striking: StrikeRules<'d>,
    /// The [`name_bits`] of all the classes that may hide or strike.
    class_bits: u64,
}

impl<'d> StyleResolver<'d> {
    pub fn of(dom: &'d Dom) -> Self {
        let mut resolver = Self { rendered: dom.rendered, ..Self::default() };
        let styles = dom.tagged(Tag::Style).filter(|style| {
            !dom.rendered
                && style.raw("media").is_none_or(|media| matches!(media, "all" | "screen"))
                && style.parent().is_none_or(|parent| parent.tag() != Tag::Noscript)
        });
        for css in styles.map(Element::source) {
            resolver.striking.add(css);
            if css.len() <= MAX_CSS_BYTES {
                resolver.add_hiding_rules(css);
            }
        }
        resolver.hiding.retain(|name| !resolver.showing.contains(name));
        let in_rules =
            resolver.hiding.iter().map(|(_, name)| *name).chain(resolver.striking.names());
        resolver.class_bits = name_bits(in_rules.chain(HIDING_CLASSES).chain(STRIKING_CLASSES));
        resolver
    }

    fn add_hiding_rules(&mut self, css: &'d str) {
        let mut depth = 0_usize;
        for rule in css.split('}') {
            depth += rule.matches('{').count();
            let mut parts = rule.rsplit('{');
            let declarations = lowercase(parts.next().unwrap_or_default());
            let own = declared(&declarations);
            let sets_display = declarations.contains("display");
            let matters = own.hidden || sets_display;
            let selectors = if matters { parts.next() } else { None };
            for selector in selectors.into_iter().flat_map(|list| list.split(',')) {
                let selector = selector.rsplit("*/").next().unwrap_or_default().trim();
                let subject = selector.rsplit([' ', '>']).next().unwrap_or_default();
                let unconditional = depth == 1 && subject == selector;
                let names: Vec<_> = names_in(subject).collect();
                match names[..] {
                    [name] if unconditional && own.hidden => _ = self.hiding.insert(name),
                    _ if sets_display && !own.hidden => self.showing.extend(names),
                    _ => {}
                }
            }
            depth = depth.saturating_sub(1);
        }
    }

    /// The element's own visibility, before it inherits its parent's.
    pub fn visibility_of(&self, element: Element) -> Visibility {
        let tag = element.tag();
        let is_inert = tag == Tag::Template && !element.has("shadowrootmode");
        if is_inert || matches!(tag, Tag::Svg | Tag::Noscript | Tag::Datalist) {
            return Visibility { hidden: true, struck: false };
        }
        if self.rendered {
            // The options of a closed list have no box, yet they are a click away.
            let hidden =
                element.has("data-cf-hidden") && !matches!(tag, Tag::Option | Tag::Optgroup);
            return Visibility { hidden, struck: element.has("data-cf-struck") };
        }
        // Pages hide themselves whole until their scripts have run.
        if matches!(tag, Tag::Html | Tag::Body | Tag::Main) {
            return Visibility::default();
        }
        // CSS ignores the case of properties and keywords, and old editors wrote `DISPLAY: none`.
        let style = element.raw("style").map(lowercase).unwrap_or_default();
        let mut own = if style.is_empty() { Visibility::default() } else { declared(&style) };
        own.hidden |= element.has("hidden") || (tag == Tag::Dialog && !element.has("open"));
        own.struck |=
            matches!(tag, Tag::S | Tag::Del | Tag::Strike) || element.has("data-a-strike");
        let mut apply = |kind: char, name: &str| {
            let hides = (kind == '.' && HIDING_CLASSES.contains(&name))
                || self.hiding.contains(&(kind, name));
            own.hidden |= hides && !style.contains("display") && !is_shown_on_wide_screens(element);
            own.struck |= STRIKING_CLASSES.contains(&name) || self.striking.strike(element, name);
        };
        if element.may_have_class(self.class_bits) {
            element.classes().for_each(|class| apply('.', class));
        }
        if let Some(id) = element.raw("id") {
            apply('#', id);
        }
        own
    }
}

impl Element<'_> {
    /// Whether it is marked as still loading, or its text is made transparent.
    pub fn is_placeholder(self) -> bool {
        let styles = || self.ancestors().filter_map(|it| it.raw("style").map(lowercase));
        let is_transparent = styles().find_map(|style| {
            let (_, colour) = properties(&style).find(|(name, _)| name.trim() == "color")?;
            Some(colour.trim_start().starts_with("transparent"))
        });
        let is_drawn =
            || styles().any(|it| it.contains("background-clip") || it.contains("text-shadow"));
        self.ancestors().any(|it| it.raw("aria-busy") == Some("true"))
            || is_transparent == Some(true) && !is_drawn()
    }
}

fn names_in(compound: &str) -> impl Iterator<Item = (char, &str)> {
    let markers = compound.chars().filter(|c| matches!(c, '.' | '#'));
    markers.zip(compound.split(['.', '#']).skip(1))
}

fn properties(declarations: &str) -> impl Iterator<Item = (&str, &str)> {
    declarations.split(';').filter_map(|one| one.split_once(':'))
}

fn declared(declarations: &str) -> Visibility {
    let mut own = Visibility::default();
    for (property, value) in properties(declarations) {
        match property.trim() {
            "display" => own.hidden |= value.trim_start().starts_with("none"),
            "visibility" => own.hidden |= value.trim_start().starts_with("hidden"),
            "left" => own.hidden |= value.trim_start().starts_with("-999"),
            "text-decoration" | "text-decoration-line" => {
                own.struck |= value.contains("line-through");
            }
            _ => {}
        }
    }
    own
}

/// ASCII lower case, copied only if that changes it.
fn lowercase(text: &str) -> Cow<'_, str> {
    let has_capitals = text.bytes().any(|byte| byte.is_ascii_uppercase());
    if has_capitals { text.to_ascii_lowercase().into() } else { text.into() }
}

fn is_shown_on_wide_screens(element: Element) -> bool {
    element.classes().any(|class| {
        SHOWN_ON_WIDE_SCREENS.iter().any(|prefix| class.starts_with(prefix))
            && ["block", "flex", "grid", "inline", "table"].iter().any(|how| class.contains(how))
    })
}
