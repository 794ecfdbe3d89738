//! What passes between a model and a tool: checked arguments one way, and text the other.

use std::sync::Arc;

use serde_json::Value as Json;

use crate::expr::{ContextVar, Scope};
use crate::task::{ActionSpec, Tool};
use crate::value::{Value, json};

const MAX_RESULT_CHARS: usize = 20_000;

/// A model's arguments, or what to tell it of them.
pub fn arguments(tool: &Tool, written: &str, scope: &Scope) -> Result<Value, String> {
    let written = if written.trim().is_empty() { "{}" } else { written };
    let parsed: Json = serde_json::from_str(written)
        .map_err(|cause| format!("The arguments are not JSON: {cause}"))?;
    let fits = tool.validator.validate(&parsed);
    fits.map_err(|violation| format!("The arguments do not fit: {}", violation.message))?;
    let mut arguments = json::read(written);
    // A model writes 5 or 5.0 for the same call.
    if let Value::Map(fields) = &mut arguments {
        for value in Arc::make_mut(fields).values_mut() {
            if let Value::Float(number) = value
                && let Ok(whole) = number.to_string().parse()
            {
                *value = Value::Int(whole);
            }
        }
    }
    match becomes_an_option(tool, &arguments, scope) {
        Some(name) => Err(format!("`{name}` may not begin with a dash.")),
        None => Ok(arguments),
    }
}

/// The parameter, if any, whose free text a command would take for one of its options.
fn becomes_an_option(tool: &Tool, arguments: &Value, scope: &Scope) -> Option<String> {
    let (ActionSpec::Command(command), Value::Map(fields)) = (&tool.stage().action, arguments)
    else {
        return None;
    };
    let scope = scope.with(ContextVar::Args, arguments.clone());
    let words = command.run.iter().filter(|word| word.reads().specials.contains(&ContextVar::Args));
    let words: Vec<String> = words.filter_map(|word| word.text(&scope).ok()).collect();
    let mut free =
        fields.iter().filter(|(name, _)| !tool.restricted.iter().any(|it| **it == ***name));
    let (name, _) = free.find(|(_, value)| {
        value.as_str().is_some_and(|text| {
            text.starts_with('-') && words.iter().any(|word| word.starts_with(text))
        })
    })?;
    Some(name.to_string())
}

/// An action's result, less the fields that would only use up the model's context.
pub fn describe_result(result: &Value) -> String {
    let Value::Map(fields) = result else { return excerpt(&result.to_string(), MAX_RESULT_CHARS) };
    let shown = fields.iter().filter(|(name, value)| {
        !["via", "headers", "html", "json", "before"].contains(&&***name)
            && **value != Value::Null
            && value.as_str() != Some("")
    });
    let lines = shown.map(|(name, value)| match value {
        Value::Map(_) => format!("{name}:\n{}", describe_result(value)),
        _ => format!("{name}: {}", excerpt(&value.to_string(), MAX_RESULT_CHARS)),
    });
    let text = lines.collect::<Vec<_>>().join("\n");
    if text.is_empty() { "Done.".to_owned() } else { text }
}

/// The start and the end of a long text, since a program's verdict comes last.
pub fn excerpt(text: &str, max_bytes: usize) -> String {
    if text.len() <= max_bytes {
        return text.to_owned();
    }
    let head = text.floor_char_boundary(max_bytes / 2);
    let tail = text.ceil_char_boundary(text.len() - max_bytes / 2);
    format!("{}\n[{} bytes left out]\n{}", &text[..head], tail - head, &text[tail..])
}
