//! Reads the input files that people have, and writes exports.

mod encoding;
mod export;
mod formula_guard;
mod read;
#[cfg(test)]
mod tests;

pub use encoding::{Encoding, decode_text};
pub use export::{ExportRow, Format, export};
pub use read::{Doubt, Input, InputError, Row, Source, Wanted};
