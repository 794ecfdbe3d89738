//! Reads JSON as shops write it: commented, badly escaped, and in any letter case.

use rust_decimal::Decimal;
use serde_json::{Deserializer, Value};

use crate::money::{self, Figure};
use crate::product::dom::unescape;
use crate::text::one_line;

/// Unlike serde_json, json5 has no depth limit of its own, and it has larger stack frames.
const MAX_LENIENT_DEPTH: usize = 32;
const MAX_TEXT_BYTES: usize = 600;
const MAX_FIELDS: usize = 200;

/// The JSON values in a script.
pub fn documents(source: &str) -> Vec<Value> {
    let (Some(start), Some(end)) = (source.find(['{', '[']), source.rfind(['}', ']'])) else {
        return Vec::new();
    };
    let source = source.get(start..=end).unwrap_or_default();
    if let Ok(values) = Deserializer::from_str(source).into_iter().collect() {
        return values;
    }
    let source = source.trim_start_matches("[CDATA[").trim_end_matches("]]");
    let source =
        source.trim_end_matches(['/', '*', ' ', '\n', '\r', '\t']).trim_start_matches(['*', '/']);
    let source = if source.contains('"') { source.into() } else { unescape(source) };
    // A list, so that several values with commas between them parse too.
    let repaired = repair(&source).map(|repaired| format!("[{repaired}\n]"));
    repaired.and_then(|repaired| json5::from_str(&repaired).ok()).unwrap_or_default()
}

/// Escapes line breaks and stray quotes within strings. `None` when nested too deeply.
fn repair(source: &str) -> Option<String> {
    let mut repaired = String::with_capacity(source.len());
    let mut in_string = false;
    let mut chars = source.chars();
    while let Some(c) = chars.next() {
        match c {
            '\\' if in_string => match chars.next()? {
                escaped @ ('"' | '\\' | 'u' | 'n') => repaired.extend(['\\', escaped]),
                other => repaired.push(if other.is_control() { ' ' } else { other }),
            },
            '"' if in_string && !may_follow_a_string(chars.as_str()) => repaired.push_str("\\\""),
            _ if in_string && c.is_control() => repaired.push(' '),
            _ => {
                in_string ^= c == '"';
                repaired.push(c);
            }
        }
    }
    (!may_nest_too_deeply(&repaired)).then_some(repaired)
}

fn may_follow_a_string(rest: &str) -> bool {
    let rest = rest.trim_start();
    match rest.strip_prefix(',') {
        Some(next) => {
            let next = next.trim_start();
            let key_end = next.trim_start_matches(|c: char| c.is_ascii_alphanumeric());
            next.starts_with(['"', '\'', '{', '[', '}', ']', '/']) || key_end.starts_with(':')
        }
        None => rest.is_empty() || rest.starts_with([':', '}', ']']) || rest.starts_with("//"),
    }
}

/// Follows JSON5's strings and comments, since a bracket within one closes nothing.
fn may_nest_too_deeply(source: &str) -> bool {
    let mut depth = 0_usize;
    let mut chars = source.chars();
    while let Some(c) = chars.next() {
        match c {
            '{' | '[' if depth == MAX_LENIENT_DEPTH => return true,
            '{' | '[' => depth += 1,
            '}' | ']' => depth = depth.saturating_sub(1),
            '"' | '\'' => {
                while let Some(inner) = chars.next().filter(|inner| *inner != c) {
                    if inner == '\\' {
                        chars.next();
                    }
                }
            }
            '/' => {
                let after = match chars.as_str().strip_prefix('*') {
                    Some(comment) => comment.split_once("*/"),
                    None => chars.as_str().split_once(['\n', '\r', '\u{2028}', '\u{2029}']),
                };
                chars = after.map_or("", |(_, after)| after).chars();
            }
            _ => {}
        }
    }
    false
}

/// A term without its vocabulary: `Offer` for `https://schema.org/Offer` or `schema:Offer`.
pub fn local_name(term: &str) -> &str {
    let term = term.trim().trim_end_matches('/');
    let separator = term.bytes().rposition(|byte| matches!(byte, b'/' | b':' | b'#'));
    &term[separator.map_or(0, |at| at + 1)..]
}

pub fn field<'v>(object: &'v Value, name: &str) -> Option<&'v Value> {
    let mut fields = object.as_object()?.iter().take(MAX_FIELDS);
    let found = fields
        .find(|(key, _)| key.len() >= name.len() && local_name(key).eq_ignore_ascii_case(name));
    found.map(|(_, value)| value).filter(|value| !value.is_null())
}

/// The values of a field that may hold one or a list.
pub fn each<'v>(object: &'v Value, name: &str) -> &'v [Value] {
    match field(object, name) {
        Some(Value::Array(values)) => values,
        Some(value) => std::slice::from_ref(value),
        None => &[],
    }
}

pub fn text(object: &Value, name: &str) -> Option<String> {
    scalar(each(object, name).first()?)
}

pub fn scalar(value: &Value) -> Option<String> {
    let text = match value {
        Value::String(text) => {
            one_line(&unescape(&text[..text.floor_char_boundary(MAX_TEXT_BYTES)]))
        }
        Value::Number(number) => number.to_string(),
        Value::Object(wrapper) => return scalar(wrapper.get("@value").or(wrapper.get("@id"))?),
        _ => return None,
    };
    (!text.is_empty()).then_some(text)
}

/// A price field's amount, with the currency printed in it. Zero stands for "no price".
pub fn amount(value: &Value) -> Option<(Figure, Option<&'static str>)> {
    let text = scalar(value)?;
    let (figure, currency) = if value.is_number() {
        (Figure::Certain(Decimal::from_str_exact(&text).ok()?), None)
    } else {
        let mentions = money::mentions(&text);
        let [mention] = mentions.as_slice() else { return None };
        if mention.has_minus(&text) || mention.is_abbreviated(&text) {
            return None;
        }
        (mention.figure()?, mention.sign.and_then(|sign| sign.usual_code()))
    };
    figure.certain().is_none_or(|amount| amount > Decimal::ZERO).then_some((figure, currency))
}

/// The named fields of `object`, shortened, to keep as evidence.
pub fn excerpt(object: &Value, names: &[&str]) -> Value {
    let fields = names.iter().filter_map(|name| {
        let value = each(object, name).first()?;
        let is_short = value.is_number() || value.is_boolean();
        Some(((*name).to_owned(), if is_short { value.clone() } else { scalar(value)?.into() }))
    });
    Value::Object(fields.collect())
}
