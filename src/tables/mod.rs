//! Reads the input files that people have, and writes exports.

mod encoding;
mod export;
mod formula_guard;
mod read;
#[cfg(test)]
mod tests;

pub use encoding::decode_text;
pub use export::{ExportRow, Format, export};
pub use read::{Input, InputError, Row, Source, Wanted};
