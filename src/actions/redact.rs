//! Keeping credentials out of evidence.

use serde::Serializer;

use crate::credentials::is_credential;

pub const NOT_STORED: &str = "[not stored]";

/// Serialises headers or environment variables, less the values of those that hold credentials.
/// A renewed token then also leaves a write's content the same.
pub fn credentials<S: Serializer>(pairs: &[(String, String)], to: S) -> Result<S::Ok, S::Error> {
    let pairs = pairs.iter();
    to.collect_map(
        pairs.map(|(name, value)| (name, if is_credential(name) { NOT_STORED } else { value })),
    )
}
