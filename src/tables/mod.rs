//! Reads the input files that people have, and writes exports.

mod encoding;
mod export;
mod formula_guard;
mod read;
#[cfg(test)]
mod tests;

pub use self::encoding::{Encoding, decode_text};
pub use self::export::{ExportRow, Format, export};
pub use self::read::{Input, InputSchema, Row, RowDoubt, Source};
