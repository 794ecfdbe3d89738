//! `css()`: the texts or attributes of the elements that a selector matches.

use std::time::Instant;

use dom_query::{Matcher, NodeRef};

use super::{EvalError, Result, UNDECODABLE};
use crate::text::one_line;
use crate::value::Value;
use crate::{html, product};

/// A parser drops these tags outside a table.
const TABLE_PARTS: [&str; 6] = ["tr", "td", "th", "thead", "tbody", "tfoot"];

pub fn compile(selector: &str) -> Result<Matcher, String> {
    Matcher::new(selector).map_err(|_| format!("{selector:?} is not a CSS selector"))
}

/// Where a result may have its page.
pub const PAGE_FIELDS: [&str; 3] = ["html", "text", "stdout"];

/// The HTML of a value that is text, or the result of a request, a page or a command.
pub fn html_of(page: &Value) -> Option<&str> {
    let field = |name| page.get(name)?.as_str();
    page.as_str().or_else(|| PAGE_FIELDS.into_iter().find_map(field))
}

/// An element that lacks the attribute is left out.
pub fn select(page: &Value, matcher: &Matcher, attribute: Option<&str>) -> Result<Value> {
    let html = html_of(page).ok_or_else(|| match page.get(UNDECODABLE) {
        Some(cause) => EvalError(format!("css() cannot read the page, because {cause}")),
        None => EvalError(format!("css() takes HTML or a reply, not {}", page.excerpt())),
    })?;
    let deadline = Instant::now() + html::USUAL_TIME;
    let document = match begins_inside_a_table(html) {
        true => html::parse_by(&format!("<table>{html}"), deadline),
        false => html::parse_by(html, deadline),
    };
    let document = document.map_err(|cause| EvalError(cause.to_string()))?;
    let (mut values, mut bytes) = (Vec::new(), 0);
    for node in html::select_by(&document, matcher, deadline) {
        let node = node.map_err(|cause| EvalError(cause.to_string()))?;
        let Some(text) = read(&node, attribute) else { continue };
        bytes += text.len();
        if bytes > html::MAX_MATCHED_BYTES {
            return Err(EvalError("the result of css() passed the limit of 64 MiB".to_owned()));
        }
        values.push(Value::from(text));
    }
    Ok(Value::List(values.into()))
}

fn read(node: &NodeRef, attribute: Option<&str>) -> Option<String> {
    match attribute {
        // White space within a script's strings is part of its data.
        None if node.has_name("script") => Some(node.text().trim().to_owned()),
        None => Some(one_line(&text_within(node))),
        Some("outerHTML") => Some(node.html().to_string()),
        Some(name) => node
            .attr(name)
            .or_else(|| node.attr(&name.to_ascii_lowercase()))
            .map(|value| value.to_string()),
    }
}

/// Without scripts and styles, and with a space wherever a browser starts a new line or cell.
/// Raised or lowered digits are kept apart too, so that 12<sup>99</sup> is not 1299.
pub fn text_within(node: &NodeRef) -> String {
    let mut text = String::new();
    // `None` stands for the end of a block.
    let mut pending: Vec<Option<NodeRef>> = node.children_it(true).map(Some).collect();
    while let Some(next) = pending.pop() {
        match next.map(|node| (node.node_name(), node)) {
            None => text.push(' '),
            Some((None, node)) if node.is_text() => text.push_str(&node.text()),
            Some((Some(tag), node)) if !matches!(&*tag, "script" | "style") => {
                if product::Tag::named(&tag).is_block() {
                    text.push(' ');
                    pending.push(None);
                } else if matches!(&*tag, "sup" | "sub" | "small")
                    && text.ends_with(char::is_numeric)
                    && node.text().starts_with(char::is_numeric)
                {
                    text.push(' ');
                }
                pending.extend(node.children_it(true).map(Some));
            }
            Some(_) => {}
        }
    }
    text
}

fn begins_inside_a_table(html: &str) -> bool {
    let tag = html.trim_start().strip_prefix('<').and_then(|rest| rest.split([' ', '>']).next());
    tag.is_some_and(|tag| TABLE_PARTS.contains(&tag))
}
