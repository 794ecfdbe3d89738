//! JSON to and from services, in which a number keeps all of its digits.

use std::collections::HashSet;

use indexmap::IndexMap;
use rust_decimal::Decimal;
use serde::de::DeserializeSeed;
use serde_json::value::RawValue;

use super::seed::ValueSeed;
use super::{Numeric, Value};

/// A float holds any number of up to this many digits.
const SAFE_DIGITS: usize = 15;

/// The documented limit. serde_json's own is one level less, and cannot be set.
const MAX_JSON_DEPTH: usize = 128;

/// JSON that nests past the limit.
#[derive(Debug, thiserror::Error)]
#[error("The JSON nests deeper than the limit of {MAX_JSON_DEPTH} levels.")]
pub struct TooDeep;

/// The error, if the text begins as JSON and nests past the limit.
pub fn too_deep(text: &[u8]) -> Option<TooDeep> {
    text.trim_ascii_start().first().filter(|first| b"[{".contains(first))?;
    let (mut depth, mut quoted, mut bytes) = (0usize, false, text.iter());
    while depth <= MAX_JSON_DEPTH {
        match bytes.next()? {
            b'"' => quoted = !quoted,
            b'\\' if quoted => drop(bytes.next()),
            b'[' | b'{' if !quoted => depth += 1,
            b']' | b'}' if !quoted => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    Some(TooDeep)
}

/// The text as JSON, or null if it is not JSON or is too deep.
pub fn read(text: &str) -> Value {
    parse(text).ok().flatten().unwrap_or_default()
}

/// `None` if the text is not JSON.
pub fn parse(text: &str) -> Result<Option<Value>, TooDeep> {
    too_deep(text.as_bytes()).map_or_else(|| Ok(parse_shallow(text)), Err)
}

/// A program's output as JSON: all of it, or else an object or a list on its last line. Null if an
/// earlier line could be a part of the result too.
pub fn read_output(text: &str) -> Value {
    if let Ok(Some(whole)) = parse(text) {
        return whole;
    }
    let Some((earlier, last)) = text.trim_end().rsplit_once('\n') else { return Value::Null };
    let is_json = |line: &str| {
        let line = line.trim().trim_end_matches(',');
        matches!(line, "[" | "{") || line.starts_with(['[', '{']) && read(line) != Value::Null
    };
    if last.starts_with(['[', '{']) && !earlier.lines().any(is_json) {
        read(last)
    } else {
        Value::Null
    }
}

fn parse_shallow(text: &str) -> Option<Value> {
    let mut parser = serde_json::Deserializer::from_str(text);
    // `too_deep` has bounded the depth.
    parser.disable_recursion_limit();
    let value = ValueSeed(&mut HashSet::new()).deserialize(&mut parser);
    let (Ok(value), Ok(())) = (value, parser.end()) else { return None };
    let mut numbers = text.split(|c: char| !c.is_ascii_digit() && c != '.');
    let exact = numbers.any(|digits| digits.len() > SAFE_DIGITS).then(|| read_exactly(text.trim()));
    Some(exact.flatten().unwrap_or(value))
}

/// A number that a float would round becomes a decimal or, if too long even for that, text.
fn read_exactly(text: &str) -> Option<Value> {
    match text.as_bytes().first()? {
        b'[' => {
            let values: Vec<&RawValue> = serde_json::from_str(text).ok()?;
            let values = values.into_iter().map(|value| read_exactly(value.get()));
            values.collect::<Option<_>>().map(Value::List)
        }
        b'{' => {
            let fields: IndexMap<String, &RawValue> = serde_json::from_str(text).ok()?;
            let fields =
                fields.into_iter().map(|(name, value)| Some((name, read_exactly(value.get())?)));
            fields.collect::<Option<Vec<_>>>().map(Value::map)
        }
        _ => Some(match Value::from(&serde_json::from_str::<serde_json::Value>(text).ok()?) {
            Value::Float(float)
                if text.len() > SAFE_DIGITS
                    && !text.contains(['e', 'E'])
                    && float.to_string() != text =>
            {
                Decimal::from_str_exact(text).map_or_else(|_| text.into(), Value::Decimal)
            }
            value => value,
        }),
    }
}

pub fn write(value: &Value) -> String {
    serde_json::to_string(&Numeric(value)).unwrap_or_default()
}
