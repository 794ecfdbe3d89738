//! Keeping credentials out of evidence.

use serde::Serializer;

pub const NOT_STORED: &str = "[not stored]";

/// Serialises headers or environment variables, less the values of those that hold credentials.
/// A renewed token then also leaves a write's content the same.
pub fn credentials<S: Serializer>(
    pairs: &[(String, String)],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    const WORDS: [&str; 7] =
        ["authorization", "cookie", "token", "secret", "password", "apikey", "api_key"];
    serializer.collect_map(pairs.iter().map(|(name, value)| {
        let plain = name.to_lowercase().replace('-', "_");
        (name, if WORDS.iter().any(|word| plain.ends_with(word)) { NOT_STORED } else { value })
    }))
}
