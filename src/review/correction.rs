//! Outputs that a person typed. Each takes the type of its column.

use counterfoil_wrappers::json_schema::Violation;
use indexmap::IndexMap;
use rust_decimal::Decimal;

use super::run_view::RunView;
use crate::engine::Status;
use crate::error::Error;
use crate::expr::Expr;
use crate::memory::Proposal;
use crate::report::Filter;
use crate::text::{hint, shorten};
use crate::value::{Fields, Value};
use crate::{money, product};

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
            examples.extend(view.last_output(&view.state(number)?)?);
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

    pub fn is_empty(&self) -> bool {
        self.fields.is_empty()
    }

    /// The typed fields alone.
    pub fn values(&self) -> Result<Value, Error> {
        let fields = self.fields.iter().map(|field| {
            Ok((field.name.as_str(), field.like(&field.example).map_err(Error::Usage)?))
        });
        fields.collect::<Result<Vec<_>, Error>>().map(Value::map)
    }

    /// The values for an item whose outputs are `proposed`, or what is wrong with one.
    pub fn read(
        &self,
        view: &RunView,
        proposal: &Proposal,
        proposed: &Value,
    ) -> Result<Fields, String> {
        let mut typed = Fields::new();
        for field @ TypedField { name, text, example } in &self.fields {
            let like = proposed.get(name).filter(|value| **value != Value::Null).unwrap_or(example);
            let mut value = field.like(like)?;
            // Where only the schema knows the type, and it is not text.
            if *like == Value::Null {
                let alone = Fields::from([(name.as_str().into(), value.clone())]);
                let misfits = schema_errors(view, &alone).iter().any(|(field, _)| field == name);
                value = json(text).filter(|_| misfits).unwrap_or(value);
            }
            typed.insert(name.as_str().into(), value);
        }
        self.ensure_price_is_not_grouped(proposal)?;
        self.settle_currency(proposal, proposed, &mut typed)?;
        for (name, value) in typed.iter_mut().filter(|_| view.task.reads_products()) {
            if let Value::Text(text) = value {
                let term = product::typed_term(name, text).map_err(|usual| {
                    format!("{name} must be {usual}, and {:?} is not", shorten(text, 80))
                })?;
                *value = term.into();
            }
        }
        Ok(typed)
    }

    /// `1.299` is a little over one, but a person may have copied it from a page that means 1299.
    fn ensure_price_is_not_grouped(&self, proposal: &Proposal) -> Result<(), String> {
        let price = proposal.output_for("price");
        let Some(TypedField { name, text, .. }) =
            self.fields.iter().find(|it| Some(it.name.as_str()) == price)
        else {
            return Ok(());
        };
        if !Decimal::from_str_exact(text).is_ok_and(|number| number.scale() == 3) {
            return Ok(());
        }
        let whole = text.replace('.', "");
        let candidates = proposal.candidates();
        let is_offered = |text: &str| {
            let mut amounts = candidates.iter().filter_map(|it| number(it.values.get(name)?));
            amounts.any(|amount| Some(amount) == number(text))
        };
        if is_offered(&whole) && !is_offered(text) {
            return Err(format!(
                "the page's {text} is {whole}; give that, or {text}0 for a decimal point"
            ));
        }
        Ok(())
    }

    /// A price that was pasted with its sign names the currency too.
    fn settle_currency(
        &self,
        proposal: &Proposal,
        proposed: &Value,
        typed: &mut Fields,
    ) -> Result<(), String> {
        let Some((price, currency)) =
            proposal.output_for("price").zip(proposal.output_for("currency"))
        else {
            return Ok(());
        };
        if let Some(Value::Text(given)) = typed.get(currency) {
            let code = money::iso_code(given).ok_or_else(|| {
                format!("{currency} must be a code such as EUR, and {given:?} is not")
            })?;
            typed.insert(currency.into(), code.into());
        }
        let pasted = self.fields.iter().find(|field| field.name == price);
        let Some(sign) =
            pasted.and_then(|it| money::mentions(&it.text).iter().find_map(|it| it.sign))
        else {
            return Ok(());
        };
        let fits = |code: &&str| sign.allows(code);
        let code = match typed.get(currency).and_then(Value::as_str) {
            Some(given) => Some(given).filter(fits),
            None => {
                proposed.get(currency).and_then(Value::as_str).filter(fits).or(sign.usual_code())
            }
        };
        let unclear = || match typed.get(currency).and_then(Value::as_str) {
            Some(given) if !given.is_empty() => {
                format!("{} is not a sign of {given}", sign.printed)
            }
            _ => format!("{} does not settle the {currency}; give its code too", sign.printed),
        };
        let code = code.ok_or_else(unclear)?.into();
        typed.insert(currency.into(), code);
        Ok(())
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
pub fn schema_errors(view: &RunView, output: &Fields) -> Vec<(String, String)> {
    let json = serde_json::to_value(output).unwrap_or_default();
    let violations =
        view.task.done_when.schema.iter().flat_map(|schema| schema.validator.violations(&json));
    let describe = |Violation { path, message }| {
        (path.trim_start_matches('/').to_owned(), shorten(&message, 300))
    };
    violations.map(describe).collect()
}

/// With no item verified, the way in which an output is written may still show that it is an amount.
fn example_of(expr: &Expr) -> Value {
    let source = expr.source().trim();
    let field = source.rsplit_once("product.").map(|(_, field)| field);
    let is_amount = matches!(field, Some("price" | "was_price" | "unit_price" | "shipping"))
        || source.ends_with(").amount")
        || source.starts_with("decimal(") && source.ends_with(')');
    is_amount.then_some(Decimal::ZERO).into()
}

/// Reads text as a value of the same type as `like`, or says what it should have been.
/// No text is null.
pub fn typed_like(like: &Value, text: &str) -> Result<Value, &'static str> {
    const NUMBER: &str = "a number such as 1299.50";
    match like {
        _ if text.is_empty() => Ok(Value::Null),
        Value::Null | Value::Text(_) => Ok(text.into()),
        Value::Bool(_) => text.to_lowercase().parse().map(Value::Bool).map_err(|_| "true or false"),
        Value::Decimal(_) => {
            number(text).or_else(|| amount_with_sign(text)).map(Value::Decimal).ok_or(NUMBER)
        }
        // JSON does not tell whole numbers from others, so one column may hold both.
        Value::Int(_) | Value::Float(_) => {
            let number = number(text).or_else(|| amount_with_sign(text));
            number.and_then(|number| json(&number.to_string())).ok_or(NUMBER)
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

/// Money as it is pasted from a page, such as `€12.50`.
fn amount_with_sign(text: &str) -> Option<Decimal> {
    money::read(text).ok().filter(|money| money.currency.is_some()).map(|money| money.amount)
}

pub fn json(text: &str) -> Option<Value> {
    serde_json::from_str::<serde_json::Value>(text).ok().as_ref().map(Value::from)
}
