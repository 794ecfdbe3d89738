//! Arithmetic and comparison. Numbers of any kind go together; other mixed types are unclear.

use std::cmp::Ordering;

use cel::common::ast::operators as op;
use rust_decimal::Decimal;

use super::Unclear;
use super::eval::weight;
use crate::value::Value;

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
        match (self, left) {
            (Self::Index, _) => 0,
            // `map` and `filter` grow their result by one element at a time, which is cheap.
            (Self::Arithmetic(_), Value::List(_)) => weight(left) / 32 + weight(right),
            _ => weight(left) + weight(right),
        }
    }

    pub fn apply(self, left: &Value, right: &Value) -> Result<Value, Unclear> {
        let truth = match self {
            Self::Equal => equal(left, right)?,
            Self::NotEqual => !equal(left, right)?,
            Self::Less => order(left, right)?.is_lt(),
            Self::LessOrEqual => order(left, right)?.is_le(),
            Self::Greater => order(left, right)?.is_gt(),
            Self::GreaterOrEqual => order(left, right)?.is_ge(),
            Self::In => holds(right, left)?,
            Self::Index => return index(left, right),
            Self::Arithmetic(arithmetic) => return arithmetic.apply(left, right),
        };
        Ok(truth.into())
    }
}

impl Arithmetic {
    pub fn apply(self, left: &Value, right: &Value) -> Result<Value, Unclear> {
        let result = match (self, left, right) {
            (Self::Add, Value::Text(a), Value::Text(b)) => Some(format!("{a}{b}").into()),
            (Self::Add, Value::List(a), Value::List(b)) => {
                Some(Value::List(a.iter().chain(b.iter()).cloned().collect()))
            }
            (_, Value::Int(a), Value::Int(b)) => self.whole(*a, *b).map(Value::Int),
            (_, Value::Decimal(_), _) | (_, _, Value::Decimal(_)) => {
                let numbers = exact(left).zip(exact(right));
                numbers.and_then(|(a, b)| self.exact(a, b)).map(Value::Decimal)
            }
            _ => approximate(left).zip(approximate(right)).and_then(|(a, b)| self.float(a, b)),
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

    fn whole(self, a: i64, b: i64) -> Option<i64> {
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
            Self::Divide => a.checked_div(b),
            Self::Remainder => a.checked_rem(b),
        }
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

pub fn order(left: &Value, right: &Value) -> Result<Ordering, Unclear> {
    let ordering = match (left, right) {
        (Value::Text(a), Value::Text(b)) => Some(a.cmp(b)),
        (Value::Bool(a), Value::Bool(b)) => Some(a.cmp(b)),
        _ => (exact(left).zip(exact(right)).map(|(a, b)| a.cmp(&b)))
            .or_else(|| approximate(left)?.partial_cmp(&approximate(right)?)),
    };
    ordering.ok_or_else(|| mismatch("compare", left, right))
}

fn equal(left: &Value, right: &Value) -> Result<bool, Unclear> {
    match (left, right) {
        (Value::Null, Value::Null) => Ok(true),
        (Value::List(a), Value::List(b)) => {
            Ok(a.len() == b.len() && all_equal(a.iter().zip(b.iter()))?)
        }
        (Value::Map(a), Value::Map(b)) => {
            let same_keys = a.len() == b.len() && a.keys().all(|key| b.contains_key(key));
            Ok(same_keys && all_equal(a.iter().filter_map(|(key, a)| Some((a, b.get(key)?))))?)
        }
        _ => order(left, right).map(Ordering::is_eq),
    }
}

fn all_equal<'a>(mut pairs: impl Iterator<Item = (&'a Value, &'a Value)>) -> Result<bool, Unclear> {
    pairs.try_fold(true, |same, (a, b)| Ok(equal(a, b)? && same))
}

pub fn holds(container: &Value, wanted: &Value) -> Result<bool, Unclear> {
    match (container, wanted) {
        (Value::Map(fields), Value::Text(key)) => Ok(fields.contains_key(key)),
        (Value::List(values), _) => {
            let mut answer = Ok(false);
            for value in values.iter() {
                match equal(wanted, value) {
                    Ok(true) => return Ok(true),
                    Ok(false) => {}
                    unclear => answer = unclear,
                }
            }
            answer
        }
        _ => Err(mismatch("search with", wanted, container)),
    }
}

fn index(container: &Value, key: &Value) -> Result<Value, Unclear> {
    let found = match (container, key) {
        (Value::Map(fields), Value::Text(key)) => fields.get(key),
        (Value::List(values), Value::Int(at)) => {
            usize::try_from(*at).ok().and_then(|at| values.get(at))
        }
        _ => None,
    };
    let absent = || Unclear(format!("{} has nothing at {}", container.excerpt(), key.excerpt()));
    found.cloned().ok_or_else(absent)
}

fn mismatch(verb: &str, left: &Value, right: &Value) -> Unclear {
    let describe = |value: &Value| format!("{} ({})", value.excerpt(), value.kind());
    Unclear(format!("cannot {verb} {} and {}", describe(left), describe(right)))
}
