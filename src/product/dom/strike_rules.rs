//! The rules in a page's own style sheets that strike text through.

use foldhash::HashMap;
use memchr::memmem;

use super::Element;

const MAX_RULES: usize = 200;
const MAX_RULE_BYTES: usize = 2000;

/// Selectors made of tags, classes and ids, by the last class or id in each.
#[derive(Default)]
pub struct StrikeRules<'d>(HashMap<&'d str, Vec<&'d str>>);

impl<'d> StrikeRules<'d> {
    pub fn add(&mut self, css: &'d str) {
        for at in memmem::find_iter(css.as_bytes(), "line-through").take(MAX_RULES) {
            let before = &css[css.ceil_char_boundary(at.saturating_sub(MAX_RULE_BYTES))..at];
            let rule = before.rsplit('}').next().unwrap_or_default();
            let Some((selectors, declarations)) = rule.rsplit_once('{') else { continue };
            let property = declarations.rsplit(';').next().unwrap_or_default();
            if !property.contains("text-decoration") || selectors.contains("@media") {
                continue;
            }
            for selector in selectors.rsplit("*/").next().unwrap_or_default().split(',') {
                let subject = selector.trim().rsplit([' ', '>']).next().unwrap_or_default();
                if let Some((_, name)) = subject.rsplit_once(['.', '#']) {
                    let known = self.0.entry(name).or_default();
                    if known.len() < MAX_RULES {
                        known.push(selector.trim());
                    }
                }
            }
        }
    }

    /// The classes and ids that a rule is for.
    pub fn names(&self) -> impl Iterator<Item = &'d str> {
        self.0.keys().copied()
    }

    /// Whether a rule for `name`, which is a class or the id of `element`, strikes it through.
    pub fn strike(&self, element: Element, name: &str) -> bool {
        let mut selectors = self.0.get(name).into_iter().flatten();
        selectors.any(|selector| {
            let mut steps = selector.rsplit([' ', '>']).filter(|step| !step.is_empty());
            let mut holders = element.ancestors().skip(1);
            steps.next().is_some_and(|subject| fits(element, subject))
                && steps.all(|step| holders.any(|holder| fits(holder, step)))
        })
    }
}

/// A step with an attribute or a state in it fits nothing.
fn fits(element: Element, step: &str) -> bool {
    let mut names = step.split(['.', '#']);
    let tag = names.next().unwrap_or_default();
    let has = |name| element.raw("id") == Some(name) || element.has_class(name);
    (tag.is_empty() || tag == element.tag_name()) && names.all(has)
}
