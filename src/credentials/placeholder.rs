//! The text that stands for a secret in evidence.

/// Anything shorter would turn up by chance in ordinary text.
pub const MIN_SECRET_BYTES: usize = 4;

/// The name of a password that is known by its place in a URL.
pub const IN_URL: &str = "in URL";

/// What stands for a secret in evidence, and is its value in checks, so that the two compare equal.
pub fn placeholder(name: &str) -> String {
    format!("[secret {name}]")
}

/// What stands for a secret that was escaped or encoded, and so is not equal to it.
pub fn encoded_placeholder(name: &str) -> String {
    format!("[encoded secret {name}]")
}

/// Whether text has a placeholder in it, plain or URL-encoded.
pub fn holds_placeholder(text: &str) -> bool {
    let text = text.replace('+', " ");
    let text = percent_encoding::percent_decode_str(&text).decode_utf8_lossy();
    ["[secret ", "[encoded secret ", "[not a secret "].iter().any(|start| text.contains(start))
}
