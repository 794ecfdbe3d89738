//! Writes rows as JSON, JSON Lines, CSV or xlsx.

mod destination;
mod text;
mod xlsx;

use std::error::Error;
use std::io;
use std::path::Path;

use self::destination::Destination;
use crate::value::Value;

/// The kind of file that an export is.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    strum::Display,
    strum::EnumMessage,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Format {
    /// One list of objects
    Json,
    /// One object a line
    Jsonl,
    /// Comma-separated text that Excel opens correctly
    Csv,
    /// An Excel workbook, with a sheet of the items that need a person
    Xlsx,
}

impl Format {
    /// The format that a file's extension stands for.
    pub fn from_path(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "json" => Some(Self::Json),
            "jsonl" | "ndjson" => Some(Self::Jsonl),
            "csv" => Some(Self::Csv),
            "xlsx" => Some(Self::Xlsx),
            _ => None,
        }
    }
}

/// One item's cells, in the order of the columns. Missing ones at the end are null.
#[derive(Clone, Debug)]
pub struct ExportRow {
    pub cells: Vec<Value>,
    /// How many of the cells come before those of the input.
    pub results: usize,
    pub needs_person: bool,
}

impl ExportRow {
    /// A row of a view, which has no cells of the input.
    pub fn plain(cells: Vec<Value>) -> Self {
        Self { results: cells.len(), cells, needs_person: false }
    }
}

/// A sheet's name, its columns and its rows.
pub struct Table<R> {
    pub name: &'static str,
    pub columns: Vec<String>,
    pub rows: R,
}

const RESULTS: &str = "Results";

/// An export that was not completed. A file that it was to replace is still whole.
#[derive(Debug, thiserror::Error)]
#[error("cannot export to {destination}: {failure}")]
pub struct ExportError {
    destination: String,
    failure: Failure,
}

impl ExportError {
    /// Whether the reader of a pipe stopped early, as `head` does.
    pub fn is_broken_pipe(&self) -> bool {
        matches!(&self.failure, Failure::Io(error) if error.kind() == io::ErrorKind::BrokenPipe)
    }
}

#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Xlsx(#[from] rust_xlsxwriter::XlsxError),
    #[error(transparent)]
    Rows(Box<dyn Error + Send + Sync>),
    #[error("a row has {cells} cells for {columns} columns")]
    SurplusCells { cells: usize, columns: usize },
    #[error("{0} columns are more than a sheet can have; export as CSV or JSON")]
    TooManyColumns(usize),
    #[error("a workbook cannot be shown on a terminal; name a file with --output")]
    WorkbookOnTerminal,
}

/// Writes a run's results to a file or to standard output, and returns how many rows there were.
/// Only a workbook has the `other` table.
pub fn export<E: Error + Send + Sync + 'static>(
    format: Format,
    columns: &[String],
    rows: impl Iterator<Item = Result<ExportRow, E>>,
    other: Option<Table<Vec<ExportRow>>>,
    to: Option<&Path>,
) -> Result<u64, ExportError> {
    export_named(format, Table { name: RESULTS, columns: columns.to_vec(), rows }, other, to)
}

/// Writes a view of results, such as a comparison.
pub fn export_table(
    format: Format,
    Table { name, columns, rows }: Table<Vec<ExportRow>>,
    to: Option<&Path>,
) -> Result<u64, ExportError> {
    let rows = rows.into_iter().map(Ok::<_, io::Error>);
    export_named(format, Table { name, columns, rows }, None, to)
}

fn export_named<E: Error + Send + Sync + 'static>(
    format: Format,
    Table { name, columns, rows }: Table<impl Iterator<Item = Result<ExportRow, E>>>,
    other: Option<Table<Vec<ExportRow>>>,
    to: Option<&Path>,
) -> Result<u64, ExportError> {
    let mut count = 0;
    let mut rows = rows.map(|row| {
        let mut row = row.map_err(|error| Failure::Rows(error.into()))?;
        if row.cells.len() > columns.len() {
            return Err(Failure::SurplusCells { cells: row.cells.len(), columns: columns.len() });
        }
        row.cells.resize(columns.len(), Value::Null);
        count += 1;
        Ok(row)
    });
    let table = Table { name, columns: columns.clone(), rows: &mut rows as Rows };
    write(format, table, other, to).map_err(|failure| ExportError {
        destination: to.map_or("standard output".to_owned(), |path| path.display().to_string()),
        failure,
    })?;
    Ok(count)
}

/// Rows that have one cell for each column.
type Rows<'a> = &'a mut dyn Iterator<Item = Result<ExportRow, Failure>>;

fn write(
    format: Format,
    table: Table<Rows>,
    other: Option<Table<Vec<ExportRow>>>,
    to: Option<&Path>,
) -> Result<(), Failure> {
    let mut destination = Destination::open(to)?;
    if format == Format::Xlsx && destination.is_terminal() {
        return Err(Failure::WorkbookOnTerminal);
    }
    let mut out = io::BufWriter::new(destination.writer());
    match format {
        Format::Json => text::write_json(&table.columns, table.rows, &mut out)?,
        Format::Jsonl => text::write_json_lines(&table.columns, table.rows, &mut out)?,
        Format::Csv => text::write_csv(&table.columns, table.rows, &mut out)?,
        Format::Xlsx => xlsx::write(table, other, &mut out)?,
    }
    io::Write::flush(&mut out)?;
    drop(out);
    Ok(destination.commit()?)
}
