//! JSON for a request's body, in which a decimal is a number with all of its digits.

use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

use crate::value::Value;

pub fn write(value: &Value) -> String {
    serde_json::to_string(&Numeric(value)).unwrap_or_default()
}

struct Numeric<'a>(&'a Value);

impl Serialize for Numeric<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Decimal(number) => RawValue::from_string(number.to_string())
                .map_err(serde::ser::Error::custom)?
                .serialize(serializer),
            Value::List(values) => serializer.collect_seq(values.iter().map(Numeric)),
            Value::Map(fields) => {
                serializer.collect_map(fields.iter().map(|(name, value)| (name, Numeric(value))))
            }
            plain => plain.serialize(serializer),
        }
    }
}
