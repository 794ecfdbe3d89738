//! What every kind of request can say of itself.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use serde::Serialize;
use serde_json::Value as Json;

use super::redact::NOT_STORED;
use crate::credentials::is_credential;

/// An action with its templates filled. It serialises as it is stored and displays as it is shown,
/// both without the values of fields that hold credentials.
pub trait FilledRequest: Serialize + Display + Send + Sync {
    /// All that is sent, with those values.
    fn whole(&self) -> Json;

    /// What makes a service carry out only one of the requests that have it.
    fn precondition(&self) -> Option<String> {
        None
    }
}

/// The stored form of a request, with the real values of its headers or variables under `field`.
pub fn with_values(request: &impl Serialize, field: &str, pairs: &[(String, String)]) -> Json {
    let mut json = serde_json::to_value(request).unwrap_or_default();
    let pairs: BTreeMap<&String, &String> =
        pairs.iter().map(|(name, value)| (name, value)).collect();
    if let Some(place) = json.get_mut(field) {
        *place = serde_json::to_value(pairs).unwrap_or_default();
    }
    json
}

/// Shows headers or variables after a label, if there are any.
pub fn show_pairs(
    f: &mut fmt::Formatter<'_>,
    label: &str,
    pairs: &[(String, String)],
) -> fmt::Result {
    if pairs.is_empty() {
        return Ok(());
    }
    let shown = pairs.iter().map(|(name, value)| match is_credential(name) {
        true => format!("{name}: {NOT_STORED}"),
        false => format!("{name}: {value:?}"),
    });
    write!(f, ", with the {label} {{{}}}", shown.collect::<Vec<_>>().join(", "))
}
