//! Turns the JSON of a cell into a value of the same type, in which no number is rounded.

use std::fmt;

use rust_decimal::Decimal;
use serde::de::{Deserialize, Deserializer, Error, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::value::{Fields, Value};

/// A cell of a JSON item.
pub struct JsonCell {
    pub value: Value,
    /// Whether a number in it fits no type of number, and was kept as text.
    pub has_long_number: bool,
}

impl JsonCell {
    pub fn read(raw: &RawValue) -> serde_json::Result<Self> {
        let mut has_long_number = false;
        // A decimal keeps the zero of `12.50`.
        let value = match integer(raw.get()).or_else(|| decimal(raw.get())) {
            Some(number) => number,
            None => value(raw.get(), &mut has_long_number)?,
        };
        Ok(Self { value, has_long_number })
    }

    /// A number that would not be written the same again, such as `1e3`, is a key as it stands.
    pub fn read_key(raw: &RawValue) -> serde_json::Result<Self> {
        let mut value = Self::read(raw)?.value;
        if is_number(raw.get()) && value.to_string() != raw.get() {
            value = raw.get().into();
        }
        Ok(Self { value, has_long_number: false })
    }
}

fn value(text: &str, has_long_number: &mut bool) -> serde_json::Result<Value> {
    if text.starts_with('[') {
        let elements: Vec<&RawValue> = serde_json::from_str(text)?;
        let values = elements.into_iter().map(|raw| value(raw.get(), has_long_number));
        return values.collect::<Result<_, _>>().map(Value::List);
    }
    if text.starts_with('{') {
        let Entries(entries) = serde_json::from_str(text)?;
        let mut fields = Fields::with_capacity(entries.len());
        for (name, raw) in entries {
            if fields.insert(name.as_str().into(), value(raw.get(), has_long_number)?).is_some() {
                return Err(Error::custom(format!("an object has the name {name:?} twice")));
            }
        }
        return Ok(fields.into());
    }
    if !is_number(text) {
        return Ok(Value::from(&serde_json::from_str::<serde_json::Value>(text)?));
    }
    let number = integer(text).or_else(|| float(text)).or_else(|| decimal(text));
    *has_long_number |= number.is_none();
    Ok(number.unwrap_or_else(|| text.into()))
}

fn is_number(text: &str) -> bool {
    text.starts_with(|first: char| first == '-' || first.is_ascii_digit())
}

fn integer(text: &str) -> Option<Value> {
    if text.contains('.') {
        return None;
    }
    text.parse().ok().map(Value::Int).or_else(|| decimal(text))
}

fn decimal(text: &str) -> Option<Value> {
    if !is_number(text) || text.contains(['e', 'E']) {
        return None;
    }
    Decimal::from_str_exact(text).ok().map(Value::Decimal)
}

/// A float, if it gives the same digits back.
fn float(text: &str) -> Option<Value> {
    let number: f64 = text.parse().ok()?;
    let is_exact = significant_digits(text) == significant_digits(&format!("{number:e}"));
    (number.is_finite() && is_exact).then_some(Value::Float(number))
}

fn significant_digits(number: &str) -> String {
    let mantissa = number.split(['e', 'E']).next().unwrap_or(number);
    mantissa.replace(['-', '.'], "").trim_matches('0').to_owned()
}

/// An object's entries. A map would silently drop one of two that have the same name.
pub struct Entries<'a>(pub Vec<(String, &'a RawValue)>);

impl<'de> Deserialize<'de> for Entries<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Entries(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Entries<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(entry) = map.next_entry()? {
            self.0.push(entry);
        }
        Ok(self)
    }
}
