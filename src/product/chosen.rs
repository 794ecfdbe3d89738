//! A page's text without the choices that it only offers, such as the other regions in a list.

use std::collections::HashSet;
use std::ops::Range;

use super::dom::{Dom, Element, Tag};

/// The visible text, without unchosen options and the contents of closed panels.
pub fn text_as_set(html: &str) -> Option<String> {
    let dom = Dom::parse(html).ok()?;
    let unchecked: HashSet<&str> =
        dom.tagged(Tag::Input).filter(is_unchecked).filter_map(|input| input.raw("id")).collect();
    let mut spans: Vec<_> = dom.elements().flat_map(|it| not_chosen(it, &unchecked)).collect();
    spans.sort_by_key(|span| span.start);
    let (mut text, mut copied) = (String::new(), 0);
    for span in spans {
        text += dom.text().get(copied..span.start).unwrap_or_default();
        text.push(' ');
        copied = copied.max(span.end);
    }
    Some(text + dom.text().get(copied..)?)
}

fn is_unchecked(input: &Element) -> bool {
    input.tag() == Tag::Input
        && input.raw("type").is_some_and(|kind| kind.eq_ignore_ascii_case("radio"))
        && !input.has("checked")
}

/// The parts of an element's text that are offered and not chosen.
fn not_chosen(element: Element, unchecked: &HashSet<&str>) -> Vec<Range<usize>> {
    let whole = element.span();
    let around = |kept: Option<Element>| match kept.map(Element::span) {
        Some(kept) if !kept.is_empty() => vec![whole.start..kept.start, kept.end..whole.end],
        _ => vec![whole.clone()],
    };
    let is_on = ["aria-selected", "aria-checked"].iter().any(|it| element.raw(it) == Some("true"));
    match (element.tag(), element.raw("role")) {
        (Tag::Select, _) => around(chosen_option(element)),
        (Tag::Details, _) if !element.has("open") => {
            around(element.children().find(|child| child.tag() == Tag::Summary))
        }
        (Tag::Label, _)
            if element.raw("for").is_some_and(|id| unchecked.contains(id))
                || element.descendants().any(|it| is_unchecked(&it)) =>
        {
            around(None)
        }
        (_, Some("option" | "radio" | "menuitem" | "menuitemradio")) if !is_on => around(None),
        _ => Vec::new(),
    }
}

/// With none marked, a list of one line shows its first option that is not disabled.
fn chosen_option(list: Element) -> Option<Element> {
    let options = || list.descendants().filter(|it| it.tag() == Tag::Option);
    let is_one_line = !list.has("multiple") && list.raw("size").is_none_or(|size| size == "1");
    let first = options().find(|option| is_one_line && !option.has("disabled"));
    options().filter(|option| option.has("selected")).last().or(first)
}

#[cfg(test)]
mod tests {
    use super::text_as_set;

    #[test]
    fn only_what_is_chosen_is_left() {
        for html in [
            "<select><option disabled>Ireland<option>France</select>",
            "<select><option>Ireland<option selected>France</select>",
            "France<select size=3><option>Ireland</select>",
            "<li role=option aria-selected=false>Ireland<li role=option aria-selected=true>France",
            "<details><summary>France</summary>Ireland</details>",
            "<label><input type=radio>Ireland</label><label><input type=radio checked>France</label>",
            "<input type=radio id=ie><label for=ie>Ireland</label> France",
        ] {
            assert_eq!(text_as_set(html).unwrap().trim(), "France", "{html}");
        }
    }
}
