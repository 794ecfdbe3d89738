//! Outputs that a person typed: each takes the type of its column, and all must fit the schema.

use indexmap::IndexMap;
use rust_decimal::Decimal;

use super::run_view::RunView;
use crate::engine::{ItemNo, ItemState, Status};
use crate::error::Error;
use crate::expr::Expr;
use crate::money;
use crate::report::Filter;
use crate::text::{hint, shorten};
use crate::value::{Fields, Value};

/// How many verified items are read to learn a column's type.
const MAX_EXAMPLES: usize = 50;

/// The outputs that a person typed. With none, a plain acceptance.
#[derive(Default)]
pub struct Correction {
    fields: Vec<TypedField>,
}

struct TypedField {
    name: String,
    text: String,
    /// A value of the column's type, or null if the type is not known.
    example: Value,
}

impl Correction {
    pub fn new(view: &RunView, values: &IndexMap<String, String>) -> Result<Self, Error> {
        if values.is_empty() {
            return Err(Error::usage("a correction needs a value, such as price=12.50"));
        }
        let verified = Filter::with_status(Status::Verified).apply(&view.snapshot, &view.run)?;
        let mut examples = Vec::new();
        for &number in verified.iter().take(MAX_EXAMPLES) {
            examples.push(view.proposed(number, &view.state(number)?)?);
        }
        let mut fields = Vec::new();
        for (name, text) in values {
            let Some((_, expr)) = view.task.done_when.output.iter().find(|it| it.0 == *name) else {
                let hint = hint(name, &view.run.outputs);
                return Err(Error::Usage(format!("the task has no output `{name}`; {hint}")));
            };
            let mut column = examples.iter().filter_map(|output| output.get(name));
            let example = column.find(|value| **value != Value::Null).cloned();
            let example = example.unwrap_or_else(|| example_of(expr));
            fields.push(TypedField { name: name.clone(), text: text.trim().to_owned(), example });
        }
        Ok(Self { fields })
    }

    /// The typed fields alone.
    pub fn values(&self) -> Result<Value, Error> {
        let fields = self.fields.iter().map(|field| {
            Ok((field.name.as_str(), field.like(&field.example).map_err(Error::Usage)?))
        });
        fields.collect::<Result<Vec<_>, Error>>().map(Value::map)
    }

    /// The item's output, and the names of the fields that this changed in it.
    pub fn apply(
        &self,
        view: &RunView,
        number: ItemNo,
        state: &ItemState,
    ) -> Result<(Value, Vec<String>), Error> {
        let proposed = view.proposed(number, state)?;
        let (Value::Map(before), [_, ..]) = (&proposed, self.fields.as_slice()) else {
            return Ok((proposed, Vec::new()));
        };
        let key = view.item(number)?.key;
        let refusal = |cause: String| Error::Usage(format!("{key}: {cause}; nothing was decided"));
        let (mut output, mut untyped) = (Fields::clone(before), Vec::new());
        for field @ TypedField { name, text, example } in &self.fields {
            let like = proposed.get(name).filter(|value| **value != Value::Null).unwrap_or(example);
            output.insert(name.as_str().into(), field.like(like).map_err(refusal)?);
            untyped.extend((*like == Value::Null).then_some((name, text)));
        }
        // Where only the schema knows the type, and it is not text.
        for (name, text) in untyped {
            if schema_errors(view, &output).iter().any(|(field, _)| field == name)
                && let Some(value) = json(text)
            {
                output.insert(name.as_str().into(), value);
            }
        }
        if let Some((field, cause)) = schema_errors(view, &output).into_iter().next() {
            let field = if field.is_empty() { "the output" } else { &field };
            return Err(refusal(format!("{field} does not fit the schema: {cause}")));
        }
        let names = self.fields.iter().map(|field| field.name.clone());
        let changed: Vec<String> =
            names.filter(|name| output.get(name.as_str()) != proposed.get(name)).collect();
        if changed.is_empty() && state.status.has_output() {
            return Err(refusal("it has those values already".to_owned()));
        }
        Ok((output.into(), changed))
    }
}

impl TypedField {
    fn like(&self, like: &Value) -> Result<Value, String> {
        typed_like(like, &self.text).map_err(|kind| {
            format!("{} must be {kind}, and {:?} is not", self.name, shorten(&self.text, 80))
        })
    }
}

/// Each place where the output breaks the schema, and how.
fn schema_errors(view: &RunView, output: &Fields) -> Vec<(String, String)> {
    let json = serde_json::to_value(output).unwrap_or_default();
    let errors = view.task.done_when.schema.iter().flat_map(|schema| schema.iter_errors(&json));
    let describe = |error: jsonschema::ValidationError| {
        let field = error.instance_path().to_string().trim_start_matches('/').to_owned();
        (field, shorten(&error.to_string(), 300))
    };
    errors.map(describe).collect()
}

/// With no item verified, the way in which an output is written may still show that it is an amount.
fn example_of(expr: &Expr) -> Value {
    let source = expr.source().trim();
    let is_amount = source.ends_with("product.price")
        || source.ends_with(").amount")
        || source.starts_with("decimal(") && source.ends_with(')');
    is_amount.then_some(Decimal::ZERO).into()
}

/// Reads text as a value of the same type as `like`, or says what it should have been.
/// No text is null.
fn typed_like(like: &Value, text: &str) -> Result<Value, &'static str> {
    const NUMBER: &str = "a number such as 1299.50";
    match like {
        _ if text.is_empty() => Ok(Value::Null),
        Value::Null | Value::Text(_) => Ok(text.into()),
        Value::Bool(_) => text.to_lowercase().parse().map(Value::Bool).map_err(|_| "true or false"),
        Value::Decimal(_) => number(text).map(Value::Decimal).ok_or(NUMBER),
        // JSON does not tell whole numbers from others, so one column may hold both.
        Value::Int(_) | Value::Float(_) => {
            number(text).and_then(|number| json(&number.to_string())).ok_or(NUMBER)
        }
        Value::List(_) => json(text).filter(|it| matches!(it, Value::List(_))).ok_or("a JSON list"),
        Value::Map(_) => json(text).filter(|it| matches!(it, Value::Map(_))).ok_or("a JSON object"),
    }
}

/// A plain number, or one with separators that can be read in only one way.
pub fn number(text: &str) -> Option<Decimal> {
    let bare = text.chars().all(|c| c.is_ascii_digit() || c.is_whitespace() || "+-.,'".contains(c));
    if !bare {
        return None;
    }
    Decimal::from_str_exact(text).ok().or_else(|| money::read(text).ok().map(|money| money.amount))
}

pub fn json(text: &str) -> Option<Value> {
    serde_json::from_str::<serde_json::Value>(text).ok().as_ref().map(Value::from)
}
