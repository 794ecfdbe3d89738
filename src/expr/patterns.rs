//! The functions that take a regular expression.

use std::borrow::Cow;

use regex::{Captures, Regex};

use super::{EvalError, Result, re2};
use crate::value::Value;

/// The pattern as it was compiled with the task, or else compiled now.
pub fn compiled<'a>(known: &'a Option<Regex>, source: &str) -> Result<Cow<'a, Regex>> {
    let compile = || {
        re2::compile(source).map(Cow::Owned).map_err(|cause| {
            let source = Value::from(source).excerpt();
            EvalError(format!("{source} is a bad regular expression: {cause}"))
        })
    };
    known.as_ref().map_or_else(compile, |known| Ok(Cow::Borrowed(known)))
}

pub fn capture(pattern: &Regex, text: &str) -> Result<Value> {
    pattern.captures(text).map(|found| groups(&found)).ok_or_else(|| {
        EvalError(format!("capture() found no match in {}", Value::from(text).excerpt()))
    })
}

pub fn capture_all(pattern: &Regex, text: &str) -> Value {
    Value::List(pattern.captures_iter(text).map(|found| groups(&found)).collect())
}

/// The whole match if the pattern has no group, its one group, or a list of its groups.
fn groups(found: &Captures) -> Value {
    let group = |number| found.get(number).map(|group| group.as_str()).into();
    match found.len() {
        count @ ..=2 => group(count.saturating_sub(1)),
        count => Value::List((1..count).map(group).collect()),
    }
}
