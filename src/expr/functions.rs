//! The functions that expressions can call. `x.f(y)` and `f(x, y)` are the same call.

use std::cmp::Ordering;
use std::ops::RangeInclusive;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use dom_query::Matcher;
use regex::Regex;
use rust_decimal::prelude::ToPrimitive;
use rust_decimal::{Decimal, RoundingStrategy};
use strum::VariantNames;
use url::Url;

use super::eval::weight;
use super::node::Node;
use super::operators::{Arithmetic, OperandRules, approximate, contains, exact, order};
use super::redirect::Landing;
use super::{EvalError, Names, Result, css, dates, link, patterns, re2};
use crate::domains::HostPattern;
use crate::product::Identity;
use crate::text::hint;
use crate::time::calendar::{self, DatePart, Zone};
use crate::value::{Value, json};
use crate::{money, time};

/// What it costs to compile a pattern that is not written out.
const COMPILE_STEPS: usize = 500;

/// A built-in function. `!_` and `-_` are the parser's names for the unary operators.
#[derive(Clone, Debug, strum::AsRefStr, strum::EnumString, VariantNames)]
#[strum(serialize_all = "camelCase")]
pub enum Function {
    #[strum(serialize = "!_")]
    Not,
    #[strum(serialize = "-_")]
    Negate,
    Size,
    Contains,
    StartsWith,
    EndsWith,
    /// With its pattern compiled, when that is written out.
    Matches(Option<Regex>),
    Capture(Option<Regex>),
    CaptureAll(Option<Regex>),
    Css(Option<Matcher>),
    Json,
    LowerAscii,
    UpperAscii,
    Trim,
    Split,
    Join,
    Replace,
    Substring,
    IndexOf,
    Int,
    Double,
    String,
    Bool,
    Decimal,
    Money,
    Abs,
    Round,
    Min,
    Max,
    Sum,
    Flatten,
    Timestamp,
    ParseDate,
    FormatDate,
    /// `getFullYear` and the like.
    Get(DatePart),
    Duration,
    Landing,
    SameProduct,
    SameCurrency,
    ForHost,
    Base64,
    Link,
    Resolve,
}

impl Function {
    /// Finds a function, or gives a message and a hint.
    pub fn resolve(
        name: &str,
        arguments: &[Node],
        names: &Names,
    ) -> Result<Self, (String, Option<String>)> {
        let part = name.strip_prefix("get").and_then(|part| part.parse().ok()).map(Self::Get);
        let Some(function) = part.or(name.parse().ok().filter(|_| name != "get")) else {
            let named = Self::VARIANTS.iter().filter(|name| !name.contains('_') && **name != "get");
            let parts = DatePart::VARIANTS.iter().map(|part| format!("get{part}"));
            let known: Vec<String> = named.map(ToString::to_string).chain(parts).collect();
            return Err((format!("there is no function `{name}`"), Some(hint(name, &known))));
        };
        let arity = function.arity();
        if !arity.contains(&arguments.len()) {
            let help = format!("it takes {}, counting a value before the dot", arity.start());
            let count = arguments.len();
            return Err((format!("`{name}` cannot take {count} arguments"), Some(help)));
        }
        match function.with_literals(arguments) {
            Err(_) if names.frozen => Ok(function),
            compiled => compiled.map_err(|(what, cause)| (format!("bad {what}"), Some(cause))),
        }
    }

    /// Compiles or checks the arguments that are written out. An error says which kind is bad.
    fn with_literals(&self, arguments: &[Node]) -> Result<Self, (&'static str, String)> {
        let literal = |place: usize| match arguments.get(place) {
            Some(Node::Literal(Value::Text(text))) => Some(&**text),
            _ => None,
        };
        let pattern = || {
            literal(1).map(re2::compile).transpose().map_err(|cause| ("regular expression", cause))
        };
        let zone = |place| literal(place).map(Zone::parse).transpose().map_err(|it| ("zone", it));
        let format = |check: fn(&str) -> Result<(), String>| {
            literal(1).map(check).transpose().map_err(|cause| ("format", cause))?;
            zone(2)
        };
        match self {
            Self::Matches(_) => pattern().map(Self::Matches),
            Self::Capture(_) => pattern().map(Self::Capture),
            Self::CaptureAll(_) => pattern().map(Self::CaptureAll),
            Self::Css(_) => literal(1)
                .map(css::compile)
                .transpose()
                .map(Self::Css)
                .map_err(|it| ("selector", it)),
            Self::ParseDate => format(calendar::check_parse_format).map(|_| self.clone()),
            Self::FormatDate => format(calendar::check_format).map(|_| self.clone()),
            Self::Get(_) => zone(1).map(|_| self.clone()),
            _ => Ok(self.clone()),
        }
    }

    /// How many arguments it takes.
    fn arity(&self) -> RangeInclusive<usize> {
        match self {
            Self::Not | Self::Negate | Self::Size | Self::Abs | Self::Base64 => 1..=1,
            Self::LowerAscii | Self::UpperAscii | Self::Trim => 1..=1,
            Self::Int | Self::Double | Self::String | Self::Bool | Self::Decimal => 1..=1,
            Self::Timestamp | Self::Duration | Self::Json | Self::Sum | Self::Flatten => 1..=1,
            Self::Join | Self::Money | Self::Get(_) => 1..=2,
            Self::Capture(_) | Self::CaptureAll(_) => 2..=2,
            Self::Css(_) | Self::ParseDate | Self::FormatDate => 2..=3,
            Self::Min | Self::Max => 1..=64,
            Self::Contains | Self::StartsWith | Self::EndsWith | Self::Matches(_) => 2..=2,
            Self::Split | Self::IndexOf | Self::Round => 2..=2,
            Self::SameProduct | Self::SameCurrency | Self::Link | Self::Resolve => 2..=2,
            Self::Substring | Self::Landing => 2..=3,
            Self::Replace | Self::ForHost => 3..=3,
        }
    }

    pub fn cost(&self, arguments: &[Value]) -> usize {
        match (self, arguments) {
            // These can give far more than they were given.
            (Self::Replace, [Value::Text(text), Value::Text(old), Value::Text(new)]) => {
                (text.len() + text.matches(&**old).count().saturating_mul(new.len())) / 16
            }
            (Self::Split, [Value::Text(text), Value::Text(gap)]) => text.matches(&**gap).count(),
            (Self::Join, [Value::List(parts), gap @ ..]) => {
                let gap: usize = gap.iter().map(weight).sum();
                parts.iter().map(|part| 1 + 16 * (gap + weight(part))).sum()
            }
            // Parsing and compiling take far longer than a search does.
            (Self::Css(_) | Self::Json, [page, ..]) => css::html_of(page).map_or(0, str::len) / 16,
            (
                Self::Matches(None) | Self::Capture(None) | Self::CaptureAll(None),
                [text, pattern],
            ) => {
                let size = pattern.as_str().map_or(1, re2::size_class);
                size * (COMPILE_STEPS + weight(text))
            }
            (Self::Flatten, [Value::List(lists)]) => lists.iter().map(|it| 1 + weight(it)).sum(),
            (Self::CaptureAll(_), [text, _]) => 16 * weight(text),
            _ => arguments.iter().map(weight).sum(),
        }
    }

    pub fn call(&self, arguments: &[Value], rules: OperandRules) -> Result<Value> {
        use Value::{Bool, Int, List, Map, Text};
        let value = match (self, arguments) {
            (Self::Not, [Bool(truth)]) => Some(Bool(!truth)),
            (Self::Negate, [number]) => Some(Arithmetic::Subtract.apply(&Int(0), number)?),
            (Self::Size, [Text(text)]) => count(text.chars().count()),
            (Self::Size, [List(values)]) => count(values.len()),
            (Self::Size, [Map(fields)]) => count(fields.len()),
            (Self::Contains, [Text(text), Text(part)]) => Some(text.contains(&**part).into()),
            (Self::Contains, [container, wanted]) => {
                Some(contains(container, wanted, rules)?.into())
            }
            (Self::StartsWith, [Text(text), Text(part)]) => Some(text.starts_with(&**part).into()),
            (Self::EndsWith, [Text(text), Text(part)]) => Some(text.ends_with(&**part).into()),
            (Self::Matches(known), [Text(text), Text(pattern)]) => {
                Some(patterns::compiled(known, pattern)?.is_match(text).into())
            }
            (Self::Capture(known), [Text(text), Text(pattern)]) => {
                Some(patterns::capture(&*patterns::compiled(known, pattern)?, text)?)
            }
            (Self::CaptureAll(known), [Text(text), Text(pattern)]) => {
                Some(patterns::capture_all(&*patterns::compiled(known, pattern)?, text))
            }
            (Self::Css(known), [page, Text(selector), attribute @ ..])
                if matches!(attribute, [] | [Text(_)]) =>
            {
                let matcher = known.clone().map_or_else(|| css::compile(selector), Ok);
                let attribute = attribute.first().and_then(Value::as_str);
                Some(css::select(page, &matcher.map_err(EvalError)?, attribute)?)
            }
            (Self::Json, [Text(text)]) => {
                json::parse(text).map_err(|cause| EvalError(cause.to_string()))?
            }
            (Self::LowerAscii, [Text(text)]) => Some(text.to_ascii_lowercase().into()),
            (Self::UpperAscii, [Text(text)]) => Some(text.to_ascii_uppercase().into()),
            (Self::Trim, [Text(text)]) => Some(text.trim().into()),
            (Self::Split, [Text(text), Text(gap)]) => Some(split(text, gap)),
            (Self::Join, [List(parts)]) => join(parts, ""),
            (Self::Join, [List(parts), Text(gap)]) => join(parts, gap),
            (Self::Replace, [Text(text), Text(old), Text(new)]) => {
                Some(text.replace(&**old, new).into())
            }
            (Self::Substring, [Text(text), Int(start)]) => substring(text, *start, None),
            (Self::Substring, [Text(text), Int(start), Int(end)]) => {
                substring(text, *start, Some(*end))
            }
            (Self::IndexOf, [Text(text), Text(part)]) => {
                text.find(&**part).map_or(Some(Int(-1)), |at| count(text[..at].chars().count()))
            }
            // A cell such as 12.5 is more likely a mistake than a 12.
            (Self::Int, [text @ Text(_)]) => {
                decimal(text).filter(Decimal::is_integer).and_then(int)
            }
            (Self::Int, [number]) => decimal(number).and_then(int),
            (Self::Double, [Text(text)]) => {
                text.trim().parse().ok().filter(|number: &f64| number.is_finite()).map(Value::Float)
            }
            (Self::Double, [number]) => approximate(number).map(Value::Float),
            (Self::String, [Value::Null | List(_) | Map(_)]) => None,
            (Self::String, [value]) => Some(value.to_string().into()),
            (Self::Bool, [Bool(truth)]) => Some(Bool(*truth)),
            (Self::Bool, [Text(text)]) => text.trim().to_lowercase().parse().ok().map(Bool),
            (Self::Decimal, [number]) => decimal(number).map(Value::Decimal),
            (Self::Money, [Text(text)]) => Some(money_value(text, money::read(text))?),
            (Self::Money, [Text(text), Text(separator)]) => match separator.parse() {
                Ok(separator @ ('.' | ',')) => {
                    Some(money_value(text, money::read_with_separator(text, separator))?)
                }
                _ => None,
            },
            // A number has no separators to be in doubt about.
            (Self::Money, [number]) => exact(number).map(|amount| money_fields(amount, None)),
            (Self::Money, [number, Text(separator)]) if matches!(&**separator, "." | ",") => {
                exact(number).map(|amount| money_fields(amount, None))
            }
            (Self::Abs, [number]) if order(number, &Int(0))?.is_lt() => {
                Some(Self::Negate.call(arguments, rules)?)
            }
            (Self::Abs, [number]) => Some(number.clone()),
            (Self::Round, [number, Int(places)]) => round(number, *places),
            (Self::Min, _) => extreme(arguments, Ordering::Less)?,
            (Self::Max, _) => extreme(arguments, Ordering::Greater)?,
            (Self::Flatten, [List(lists)]) => flatten(lists),
            (Self::Sum, [List(numbers)]) => Some(sum(numbers)?),
            (Self::Timestamp, [Text(text)]) => time::rfc3339_nanos(text).and_then(dates::seconds),
            (Self::Timestamp, [Int(seconds)]) => Some(Decimal::from(*seconds).into()),
            (Self::Duration, [Text(text)]) => dates::duration(text),
            (Self::ParseDate, [Text(text), Text(format), zone @ ..]) => {
                dates::parse(text, format, zone.first())?
            }
            (Self::FormatDate, [time, Text(format), zone @ ..]) => {
                dates::format(time, format, zone.first())?
            }
            (Self::Get(part), [time, zone @ ..]) => dates::part(time, *part, zone.first())?,
            (Self::Base64, [Text(text)]) => Some(BASE64_STANDARD.encode(&**text).into()),
            (Self::Link, [reply, Text(relation)]) => Some(link::find(reply, relation)?),
            (Self::Resolve, [Text(base), Text(link)]) => Url::parse(base)
                .and_then(|base| base.join(link))
                .ok()
                .map(|url| url.as_str().into()),
            (Self::Landing, [Text(asked), Text(reached)]) => landing(asked, reached, &[]),
            (Self::Landing, [Text(asked), Text(reached), List(via)]) => {
                landing(asked, reached, via)
            }
            (Self::ForHost, [Text(url), hosts @ Map(_), otherwise]) => {
                let patterns = Url::parse(url).map(|url| HostPattern::matching(&url));
                let found = patterns.iter().flatten().find_map(|it| hosts.get(&it.to_string()));
                Some(found.unwrap_or(otherwise).clone())
            }
            (Self::SameProduct, [one @ Map(_), other @ Map(_)]) => {
                Some(identity(one).matches(&identity(other)).into())
            }
            (Self::SameCurrency, [Text(one), Text(other)]) => {
                Some(money::may_be_one_currency(one, other).into())
            }
            _ => None,
        };
        value.ok_or_else(|| {
            let part = if let Self::Get(part) = self { part.into() } else { "" };
            let name = format!("{}{part}", self.as_ref().trim_matches('_'));
            let arguments: Vec<String> = arguments.iter().map(Value::excerpt).collect();
            EvalError(format!("{name}() cannot take {}", arguments.join(" and ")))
        })
    }
}

fn landing(asked: &str, reached: &str, via: &[Value]) -> Option<Value> {
    let via: Vec<&str> = via.iter().map(Value::as_str).collect::<Option<_>>()?;
    Landing::of(asked, reached, &via).map(|landing| landing.as_ref().into())
}

fn identity(product: &Value) -> Identity {
    let field = |name| product.get(name).filter(|it| **it != Value::Null).map(Value::to_string);
    Identity { gtin: field("gtin"), sku: field("sku"), name: field("name") }
}

fn count(number: usize) -> Option<Value> {
    number.try_into().ok().map(Value::Int)
}

fn int(number: Decimal) -> Option<Value> {
    number.trunc().to_i64().map(Value::Int)
}

/// Fractions are added as decimals, so that the order of the list makes no difference.
fn sum(numbers: &[Value]) -> Result<Value> {
    numbers.iter().try_fold(Value::Int(0), |total, number| match (number, exact(number)) {
        (Value::Int(_), _) => Arithmetic::Add.apply(&total, number),
        (_, Some(fraction)) => Arithmetic::Add.apply(&total, &fraction.into()),
        (Value::Float(_), None) => {
            Err(EvalError(format!("{} is out of the range of sum()", number.excerpt())))
        }
        (_, None) => Err(EvalError(format!(
            "sum() cannot add {}, which is {}",
            number.excerpt(),
            number.kind()
        ))),
    })
}

fn flatten(lists: &[Value]) -> Option<Value> {
    let lists =
        lists.iter().map(|list| if let Value::List(list) = list { Some(&**list) } else { None });
    Some(Value::List(lists.collect::<Option<Vec<_>>>()?.concat().into()))
}

fn split(text: &str, gap: &str) -> Value {
    let parts = text.split(gap).filter(|part| !(gap.is_empty() && part.is_empty()));
    Value::List(parts.map(Value::from).collect())
}

fn join(parts: &[Value], gap: &str) -> Option<Value> {
    let parts: Option<Vec<&str>> = parts.iter().map(Value::as_str).collect();
    Some(parts?.join(gap).into())
}

fn substring(text: &str, start: i64, end: Option<i64>) -> Option<Value> {
    let offset = |place: i64| {
        text.char_indices().map(|(at, _)| at).chain([text.len()]).nth(place.try_into().ok()?)
    };
    text.get(offset(start)?..end.map_or(Some(text.len()), offset)?).map(Value::from)
}

/// A number, or its text as JSON could have written it.
fn decimal(number: &Value) -> Option<Decimal> {
    let Value::Text(text) = number else { return exact(number) };
    let text = text.trim();
    // The decimal crate would also take `1_000`.
    if !text.chars().all(|c| c.is_ascii_digit() || ".-+eE".contains(c)) {
        return None;
    }
    if text.contains(['e', 'E']) {
        Decimal::from_scientific(text).ok()
    } else {
        Decimal::from_str_exact(text).ok()
    }
}

fn round(number: &Value, places: i64) -> Option<Value> {
    let places = u32::try_from(places).ok().filter(|places| *places <= Decimal::MAX_SCALE)?;
    let mut rounded =
        exact(number)?.round_dp_with_strategy(places, RoundingStrategy::MidpointAwayFromZero);
    rounded.rescale(places);
    Some(rounded.into())
}

fn extreme(arguments: &[Value], wanted: Ordering) -> Result<Option<Value>> {
    let values = if let [Value::List(values)] = arguments { values } else { arguments };
    let Some(mut best) = values.first() else { return Ok(None) };
    for value in values {
        if order(value, best)? == wanted {
            best = value;
        }
    }
    Ok(Some(best.clone()))
}

fn money_value(text: &str, read: Result<money::Money, money::MoneyError>) -> Result<Value> {
    let money = read.map_err(|error| {
        EvalError(format!("money() cannot read {}: {error}", Value::from(text).excerpt()))
    })?;
    Ok(money_fields(money.amount, money.currency))
}

fn money_fields(amount: Decimal, currency: Option<String>) -> Value {
    Value::map([("amount", amount.into()), ("currency", currency.into())])
}
