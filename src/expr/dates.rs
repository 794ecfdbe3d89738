//! The functions on dates. A timestamp is a number of seconds since 1970.

use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;

use super::operators::exact;
use super::{EvalError, Result};
use crate::time::calendar::{self, DatePart, LocalTime, Zone};
use crate::value::Value;

pub fn seconds(nanos: i128) -> Option<Value> {
    Decimal::try_from_i128_with_scale(nanos, 9).ok().map(|seconds| seconds.normalize().into())
}

/// As in CEL, a duration may have a sign.
pub fn duration(text: &str) -> Option<Value> {
    let (sign, length) = text.strip_prefix('-').map_or((1, text), |rest| (-1, rest));
    seconds(sign * i128::try_from(humantime::parse_duration(length).ok()?.as_nanos()).ok()?)
}

pub fn parse(text: &str, format: &str, zone: Option<&Value>) -> Result<Option<Value>> {
    calendar::parse(text, format, zone_of(zone)?).map(seconds).map_err(|cause| {
        EvalError(format!("parseDate() cannot read {}: {cause}", Value::from(text).excerpt()))
    })
}

pub fn format(time: &Value, format: &str, zone: Option<&Value>) -> Result<Option<Value>> {
    let text = local(time, zone)?.map(|time| time.format(format)).transpose();
    Ok(text.map_err(EvalError)?.map(Value::from))
}

pub fn part(time: &Value, part: DatePart, zone: Option<&Value>) -> Result<Option<Value>> {
    Ok(local(time, zone)?.map(|time| time.part(part).into()))
}

fn local(time: &Value, zone: Option<&Value>) -> Result<Option<LocalTime>> {
    let zone = zone_of(zone)?;
    let nanos = exact(time).and_then(|time| time.checked_mul(1_000_000_000.into())?.to_i128());
    Ok(nanos.and_then(|nanos| LocalTime::new(nanos, zone)))
}

fn zone_of(zone: Option<&Value>) -> Result<Zone> {
    zone.map_or(Ok(Zone::UTC), |zone| Zone::parse(&zone.to_string()).map_err(EvalError))
}
