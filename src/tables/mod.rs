//! Reads the input files that people have, and writes exports.

mod encoding;
mod export;
mod formula_guard;
mod read;
#[cfg(test)]
mod tests;

pub use self::encoding::{Encoding, decode_text};
pub use self::export::{ExportError, ExportRow, Format, Table, export, export_table};
pub use self::read::{Input, InputSchema, Row, RowDoubt, Source, UrlCell, UrlChoice, fold};
