//! Text from which a secret was taken out. An answer that could depend on the missing part is
//! unclear.

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use regex::{Captures, Regex};

use super::functions::Function;
use super::names::{Reads, Scope};
use super::operators::OperandRules;
use super::{EvalError, Result};
use crate::credentials::{self, MIN_SECRET_BYTES};
use crate::value::Value;

/// How an evaluation takes the placeholder of a secret.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Placeholders {
    /// As standing for text that is not known.
    #[default]
    Unknown,
    /// As the text that it is.
    Text,
}

/// Gives the value of a secret by its name, in a process that has it.
#[derive(Clone)]
pub struct SecretLookup(Arc<Lookup>);

type Lookup = dyn Fn(&str) -> Option<String> + Send + Sync;

impl fmt::Debug for SecretLookup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("SecretLookup")
    }
}

impl SecretLookup {
    pub fn new(lookup: impl Fn(&str) -> Option<String> + Send + Sync + 'static) -> Self {
        Self(Arc::new(lookup))
    }

    /// The scope with the secrets put back in what is read. Only true or false may be kept of
    /// what is worked out in it.
    pub(super) fn restore(&self, scope: &Scope, reads: &Reads) -> Scope {
        let mut scope = scope.clone();
        let stages = scope.stages.iter_mut().enumerate();
        let stages = stages.filter(|(id, _)| reads.stages.contains(id)).map(|(_, value)| value);
        for value in stages.chain(scope.specials.values_mut()).chain(&mut scope.item) {
            *value = self.restore_value(value);
        }
        scope
    }

    fn restore_value(&self, value: &Value) -> Value {
        match value {
            Value::Text(text) => self.restore_text(text).into(),
            Value::List(values) => {
                Value::List(values.iter().map(|value| self.restore_value(value)).collect())
            }
            Value::Map(fields) => Value::map(
                fields
                    .iter()
                    .map(|(key, value)| (self.restore_text(key), self.restore_value(value))),
            ),
            other => other.clone(),
        }
    }

    fn restore_text(&self, text: &str) -> String {
        static PLAIN: LazyLock<Option<Regex>> =
            LazyLock::new(|| Regex::new(r"\[secret ([^\[\]]+)\]").ok());
        let restore = |found: &Captures| (self.0)(&found[1]).unwrap_or_else(|| found[0].to_owned());
        PLAIN.as_ref().map_or(text.into(), |plain| plain.replace_all(text, restore)).into_owned()
    }
}

pub fn is_redacted(text: &str) -> bool {
    // The first test spares a whole page the copying that the second does.
    text.contains("secret") && credentials::holds_placeholder(text)
}

/// Whether a value has a placeholder in it, at any depth.
pub fn holds_placeholder(value: &Value) -> bool {
    match value {
        Value::Text(text) => is_redacted(text),
        Value::List(values) => values.iter().any(holds_placeholder),
        Value::Map(fields) => {
            fields.iter().any(|(key, value)| is_redacted(key) || holds_placeholder(value))
        }
        _ => false,
    }
}

pub fn depends_on_a_secret(value: &Value) -> EvalError {
    EvalError(format!(
        "a secret was taken out of {}, and the answer depends on what stood there",
        value.excerpt()
    ))
}

/// Unclear if two texts differ, and might not have before a secret was taken out of one.
pub fn check_difference(a: &str, b: &str) -> Result<()> {
    let (redacted, plain) = match (is_redacted(a), is_redacted(b)) {
        (true, false) => (a, b),
        (false, true) => (b, a),
        _ => return Ok(()),
    };
    let pieces = known_pieces(redacted);
    let rest = pieces.first().and_then(|start| plain.strip_prefix(start));
    let middle = rest.zip(pieces.last()).and_then(|(rest, end)| rest.strip_suffix(end));
    if middle.is_some_and(|middle| middle.len() >= MIN_SECRET_BYTES) {
        return Err(depends_on_a_secret(&redacted.into()));
    }
    Ok(())
}

/// Unclear if the function's result could depend on a secret that was taken out of an argument.
pub fn check_call(function: &Function, arguments: &[Value], rules: OperandRules) -> Result<()> {
    let redacted = match (function, arguments) {
        (Function::Min | Function::Max, _) => arguments.iter().find(|it| holds_placeholder(it)),
        // It compares its elements, as `in` does.
        (Function::Contains, [Value::List(_) | Value::Map(_), _]) => None,
        _ => arguments.iter().find(|argument| argument.as_str().is_some_and(is_redacted)),
    };
    let Some(redacted) = redacted else { return Ok(()) };
    let is_certain = match (function, arguments) {
        // These leave the placeholder whole in their result.
        (Function::Trim | Function::String | Function::Join | Function::Resolve, _) => true,
        (Function::Css(Some(_)) | Function::Json, _) => true,
        (Function::Contains | Function::StartsWith | Function::EndsWith, _)
            if rules.placeholders == Placeholders::Text =>
        {
            true
        }
        (Function::Contains, [Value::Text(text), Value::Text(part)]) if is_redacted(part) => {
            text.contains(&**part)
        }
        (Function::Contains, [Value::Text(text), Value::Text(part)]) => {
            known_pieces(text).iter().any(|piece| piece.contains(&**part))
        }
        (Function::StartsWith, [Value::Text(text), Value::Text(part)]) if !is_redacted(part) => {
            let pieces = known_pieces(text);
            pieces.first().is_some_and(|start| start == &&**part || !part.starts_with(start))
        }
        (Function::EndsWith, [Value::Text(text), Value::Text(part)]) if !is_redacted(part) => {
            let pieces = known_pieces(text);
            pieces.last().is_some_and(|end| end == &&**part || !part.ends_with(end))
        }
        (Function::Matches(Some(pattern)), [Value::Text(text), _]) => {
            matches_elsewhere(pattern, text)
        }
        _ => false,
    };
    if is_certain { Ok(()) } else { Err(depends_on_a_secret(redacted)) }
}

/// Whether the pattern has a match that touches no placeholder.
fn matches_elsewhere(pattern: &Regex, text: &str) -> bool {
    let gaps = placeholders(text);
    pattern.find_iter(text).any(|found| {
        let next = gaps.partition_point(|gap| gap.end < found.start());
        gaps.get(next).is_none_or(|gap| gap.start > found.end())
    })
}

/// The text before, between and after the placeholders.
pub fn known_pieces(text: &str) -> Vec<&str> {
    let mut pieces = Vec::new();
    let mut start = 0;
    for gap in placeholders(text) {
        pieces.push(&text[start..gap.start]);
        start = gap.end;
    }
    pieces.push(&text[start..]);
    pieces
}

/// Where the placeholders are, plain or URL-encoded.
fn placeholders(text: &str) -> Vec<Range<usize>> {
    static ANY: LazyLock<Option<Regex>> = LazyLock::new(|| {
        Regex::new(r"(?s)(?:\[|%5[Bb])(?:secret|encoded|not)[ +%].*?(?:\]|%5[Dd]|$)").ok()
    });
    ANY.iter().flat_map(|any| any.find_iter(text)).map(|found| found.range()).collect()
}
