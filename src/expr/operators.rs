//! Arithmetic and comparison. Numbers of any kind go together; other mixed types are unclear.

use std::cmp::Ordering;

use cel::common::ast::operators as op;
use rust_decimal::Decimal;

use super::eval::weight;
use super::redaction::{self, Placeholders};
use super::{EvalError, Result};
use crate::value::{Fields, Value};

/// A float holds every whole number up to this one.
const MAX_WHOLE_FLOAT: u64 = 1 << 53;
/// A double with more is the result of a calculation, such as a third.
const MAX_WRITTEN_DECIMALS: u32 = 9;
/// Below this, a decimal has fewer digits than a float.
const MIN_DECIMAL_QUOTIENT: f64 = 1e-10;

/// What a comparison allows beyond the usual, because of how its operands are written.
#[derive(Clone, Copy, Debug, Default)]
pub struct OperandRules {
    /// A search of a list may then compare null with a value of any type.
    pub null_is_written: bool,
    /// Plain text if an operand is `secrets.NAME`, since that secret was replaced everywhere.
    pub placeholders: Placeholders,
}

/// An operator with two operands, both of which are always evaluated.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operator {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    In,
    Index,
    Arithmetic(Arithmetic),
}

/// An operator that computes with numbers. `Add` also joins text and lists.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

impl Operator {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            op::EQUALS => Self::Equal,
            op::NOT_EQUALS => Self::NotEqual,
            op::LESS => Self::Less,
            op::LESS_EQUALS => Self::LessOrEqual,
            op::GREATER => Self::Greater,
            op::GREATER_EQUALS => Self::GreaterOrEqual,
            op::IN => Self::In,
            op::INDEX => Self::Index,
            op::ADD => Self::Arithmetic(Arithmetic::Add),
            op::SUBSTRACT => Self::Arithmetic(Arithmetic::Subtract),
            op::MULTIPLY => Self::Arithmetic(Arithmetic::Multiply),
            op::DIVIDE => Self::Arithmetic(Arithmetic::Divide),
            op::MODULO => Self::Arithmetic(Arithmetic::Remainder),
            _ => return None,
        })
    }

    pub fn cost(self, left: &Value, right: &Value) -> usize {
        match self {
            Self::Index => 0,
            _ => weight(left) + weight(right),
        }
    }

    pub fn apply(self, left: &Value, right: &Value, rules: OperandRules) -> Result<Value> {
        let ordering = || {
            let is_unknown = |side: &&Value| {
                rules.placeholders == Placeholders::Unknown
                    && side.as_str().is_some_and(redaction::is_redacted)
            };
            match [left, right].into_iter().find(is_unknown) {
                Some(side) => Err(redaction::depends_on_a_secret(side)),
                None => order(left, right),
            }
        };
        let truth = match self {
            Self::Equal => equal(left, right, rules)?,
            Self::NotEqual => !equal(left, right, rules)?,
            Self::Less => ordering()?.is_lt(),
            Self::LessOrEqual => ordering()?.is_le(),
            Self::Greater => ordering()?.is_gt(),
            Self::GreaterOrEqual => ordering()?.is_ge(),
            Self::In => contains(right, left, rules)?,
            Self::Index => return index(left, right),
            Self::Arithmetic(arithmetic) => return arithmetic.apply(left, right),
        };
        Ok(truth.into())
    }
}

impl Arithmetic {
    pub fn apply(self, left: &Value, right: &Value) -> Result<Value> {
        let result = match (self, left, right) {
            (Self::Add, Value::Text(a), Value::Text(b)) => Some(format!("{a}{b}").into()),
            (Self::Add, Value::List(a), Value::List(b)) => {
                Some(Value::List(a.iter().chain(b.iter()).cloned().collect()))
            }
            (Self::Divide, Value::Int(a), Value::Int(b)) if a.checked_rem(*b) != Some(0) => {
                if a.unsigned_abs().max(b.unsigned_abs()) > MAX_WHOLE_FLOAT {
                    self.exact((*a).into(), (*b).into()).map(Value::Decimal)
                } else {
                    divide_floats(left, right)
                }
            }
            (_, Value::Int(a), Value::Int(b)) => self.integer(*a, *b).map(Value::Int),
            (_, Value::Decimal(_), _) | (_, _, Value::Decimal(_)) => {
                let numbers = exact(left).zip(exact(right));
                numbers.and_then(|(a, b)| self.exact(a, b)).map(Value::Decimal)
            }
            (Self::Divide, ..) => divide_floats(left, right),
            _ => self.as_written(left, right).or_else(|| {
                approximate(left).zip(approximate(right)).and_then(|(a, b)| self.float(a, b))
            }),
        };
        result.ok_or_else(|| {
            let verb = match self {
                Self::Add => "add",
                Self::Subtract => "subtract",
                Self::Multiply => "multiply",
                Self::Divide | Self::Remainder => "divide",
            };
            mismatch(verb, left, right)
        })
    }

    fn integer(self, a: i64, b: i64) -> Option<i64> {
        match self {
            Self::Add => a.checked_add(b),
            Self::Subtract => a.checked_sub(b),
            Self::Multiply => a.checked_mul(b),
            Self::Divide => a.checked_div(b),
            Self::Remainder => a.checked_rem(b),
        }
    }

    fn exact(self, a: Decimal, b: Decimal) -> Option<Decimal> {
        match self {
            Self::Add => a.checked_add(b),
            Self::Subtract => a.checked_sub(b),
            Self::Multiply => a.checked_mul(b),
            // A quotient that is too small to hold must not pass for zero.
            Self::Divide => a.checked_div(b).filter(|quotient| quotient.is_zero() == a.is_zero()),
            Self::Remainder => a.checked_rem(b),
        }
    }

    /// Works on the digits of short numbers, so that 19.99 * 100 is 1999 and not 1998.999….
    fn as_written(self, left: &Value, right: &Value) -> Option<Value> {
        let short = |value| exact(value).filter(|it| it.scale() <= MAX_WRITTEN_DECIMALS);
        let result = self.exact(short(left)?, short(right)?)?;
        approximate(&result.into()).map(Value::Float)
    }

    fn float(self, a: f64, b: f64) -> Option<Value> {
        let result = match self {
            Self::Add => a + b,
            Self::Subtract => a - b,
            Self::Multiply => a * b,
            Self::Divide => a / b,
            Self::Remainder => a % b,
        };
        result.is_finite().then_some(Value::Float(result))
    }
}

/// Divides the digits as they were written, so that 0.3 / 0.1 is 3 and not 2.999….
fn divide_floats(left: &Value, right: &Value) -> Option<Value> {
    let exactly = exact(left).zip(exact(right)).and_then(|(a, b)| a.checked_div(b));
    match exactly.and_then(|quotient| approximate(&quotient.into())) {
        Some(quotient) if quotient.abs() >= MIN_DECIMAL_QUOTIENT => Some(Value::Float(quotient)),
        _ => Arithmetic::Divide.float(approximate(left)?, approximate(right)?),
    }
}

/// A number as a decimal. A float counts as the digits that JSON wrote: 19.9, not 19.899….
pub fn exact(value: &Value) -> Option<Decimal> {
    match value {
        Value::Int(number) => Some((*number).into()),
        Value::Float(number) => Decimal::from_str_exact(&number.to_string()).ok(),
        Value::Decimal(number) => Some(*number),
        _ => None,
    }
}

pub fn approximate(value: &Value) -> Option<f64> {
    match value {
        Value::Int(number) => Some(*number as f64),
        Value::Float(number) => Some(*number),
        Value::Decimal(number) => number.to_string().parse().ok(),
        _ => None,
    }
}

pub fn order(left: &Value, right: &Value) -> Result<Ordering> {
    let ordering = match (left, right) {
        (Value::Text(a), Value::Text(b)) => Some(a.cmp(b)),
        (Value::Bool(a), Value::Bool(b)) => Some(a.cmp(b)),
        _ => (exact(left).zip(exact(right)).map(|(a, b)| a.cmp(&b)))
            .or_else(|| approximate(left)?.partial_cmp(&approximate(right)?)),
    };
    ordering.ok_or_else(|| mismatch("compare", left, right))
}

fn equal(left: &Value, right: &Value, rules: OperandRules) -> Result<bool> {
    match (left, right) {
        (Value::Null, Value::Null) => Ok(true),
        (Value::Text(a), Value::Text(b)) => {
            if a != b && rules.placeholders == Placeholders::Unknown {
                redaction::check_difference(a, b)?;
            }
            Ok(a == b)
        }
        (Value::List(a), Value::List(b)) => {
            Ok(a.len() == b.len() && all_equal(a.iter().zip(b.iter()), rules)?)
        }
        (Value::Map(a), Value::Map(b)) => {
            if a.len() != b.len() {
                return Ok(false);
            }
            for key in a.keys() {
                if !has_key(b, key, rules)? {
                    return Ok(false);
                }
            }
            all_equal(a.iter().filter_map(|(key, a)| Some((a, b.get(key)?))), rules)
        }
        _ => order(left, right).map(Ordering::is_eq),
    }
}

fn all_equal<'a>(
    mut pairs: impl Iterator<Item = (&'a Value, &'a Value)>,
    rules: OperandRules,
) -> Result<bool> {
    pairs.try_fold(true, |same, (a, b)| Ok(equal(a, b, rules)? && same))
}

pub fn contains(container: &Value, wanted: &Value, rules: OperandRules) -> Result<bool> {
    match (container, wanted) {
        (Value::Map(fields), Value::Text(key)) => has_key(fields, key, rules),
        (Value::List(values), _) => Ok(position(values, wanted, rules)?.is_some()),
        _ => Err(mismatch("search with", wanted, container)),
    }
}

pub fn has_key(fields: &Fields, wanted: &str, rules: OperandRules) -> Result<bool> {
    if fields.contains_key(wanted) {
        return Ok(true);
    }
    if rules.placeholders == Placeholders::Unknown {
        fields.keys().try_for_each(|key| redaction::check_difference(key, wanted))?;
    }
    Ok(false)
}

/// Where a list first has a value. An element that cannot be compared matters only if none is equal.
pub fn position(values: &[Value], wanted: &Value, rules: OperandRules) -> Result<Option<usize>> {
    let mut answer = Ok(None);
    for (place, value) in values.iter().enumerate() {
        if rules.null_is_written && (*value == Value::Null) != (*wanted == Value::Null) {
            continue;
        }
        match equal(wanted, value, rules) {
            Ok(true) => return Ok(Some(place)),
            Ok(false) => {}
            Err(cause) => answer = Err(cause),
        }
    }
    answer
}

fn index(container: &Value, key: &Value) -> Result<Value> {
    let found = match (container, key) {
        (Value::Map(fields), Value::Text(key)) => fields.get(key),
        (Value::List(values), Value::Int(at)) => {
            usize::try_from(*at).ok().and_then(|at| values.get(at))
        }
        _ => None,
    };
    let absent = || EvalError(format!("{} has nothing at {}", container.excerpt(), key.excerpt()));
    found.cloned().ok_or_else(absent)
}

fn mismatch(verb: &str, left: &Value, right: &Value) -> EvalError {
    let describe = |value: &Value| format!("{} ({})", value.excerpt(), value.kind());
    EvalError(format!("cannot {verb} {} and {}", describe(left), describe(right)))
}
