//! The headers or variables of a request, which may hold credentials.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;
use serde_json::Value as Json;

use super::redact::NOT_STORED;
use crate::credentials::is_credential;

/// The stored form of a request, with the real values of its headers or variables under `field`.
pub fn with_values(request: &impl Serialize, field: &str, pairs: &[(String, String)]) -> Json {
    let mut json = serde_json::to_value(request).unwrap_or_default();
    let pairs: BTreeMap<_, _> = pairs.iter().map(|(name, value)| (name, value)).collect();
    if let Some(place) = json.get_mut(field) {
        *place = serde_json::to_value(pairs).unwrap_or_default();
    }
    json
}

/// Shows headers or variables after a label, if there are any.
pub fn show_pairs(f: &mut fmt::Formatter, label: &str, pairs: &[(String, String)]) -> fmt::Result {
    if pairs.is_empty() {
        return Ok(());
    }
    let shown = pairs.iter().map(|(name, value)| match is_credential(name) {
        true => format!("{name}: {NOT_STORED}"),
        false => format!("{name}: {value:?}"),
    });
    write!(f, ", with the {label} {{{}}}", shown.collect::<Vec<_>>().join(", "))
}
