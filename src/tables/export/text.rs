//! The exports that are text: JSON, JSON Lines and CSV.

use std::io::{self, Write};

use csv::{QuoteStyle, Terminator, WriterBuilder};
use serde::Serializer;
use serde::ser::SerializeMap;

use super::{ExportRow, Failure, Rows};
use crate::tables::formula_guard;
use crate::value::Numeric;

pub fn write_json(columns: &[String], rows: Rows, out: &mut impl Write) -> Result<(), Failure> {
    out.write_all(b"[")?;
    let mut is_empty = true;
    for row in rows {
        out.write_all(if is_empty { b"\n" } else { b",\n" })?;
        write_object(columns, &row?, out)?;
        is_empty = false;
    }
    Ok(out.write_all(if is_empty { b"]\n" } else { b"\n]\n" })?)
}

pub fn write_json_lines(
    columns: &[String],
    rows: Rows,
    out: &mut impl Write,
) -> Result<(), Failure> {
    for row in rows {
        write_object(columns, &row?, out)?;
        out.write_all(b"\n")?;
    }
    Ok(())
}

/// The input's numbers go back as the numbers that they were, and an output's decimals as strings.
fn write_object(columns: &[String], row: &ExportRow, out: &mut impl Write) -> io::Result<()> {
    let mut serializer = serde_json::Serializer::new(out);
    let mut object = serializer.serialize_map(None)?;
    for (index, (name, cell)) in columns.iter().zip(&row.cells).enumerate() {
        if index < row.results {
            object.serialize_entry(name, cell)?;
        } else {
            object.serialize_entry(name, &Numeric(cell))?;
        }
    }
    Ok(object.end()?)
}

pub fn write_csv(columns: &[String], rows: Rows, out: &mut impl Write) -> Result<(), Failure> {
    // Excel takes a file without this mark to be in a legacy encoding.
    out.write_all("\u{FEFF}".as_bytes())?;
    let mut csv = (WriterBuilder::new().terminator(Terminator::CRLF))
        .quote_style(QuoteStyle::NonNumeric)
        .from_writer(out);
    let guarded = |text: &str| formula_guard::add(text).into_owned();
    csv.write_record(columns.iter().map(|name| guarded(name))).map_err(io_error)?;
    for row in rows {
        csv.write_record(row?.cells.iter().map(|cell| guarded(&cell.to_string())))
            .map_err(io_error)?;
    }
    Ok(csv.flush()?)
}

/// The crate's own conversion hides the kind, which identifies a closed pipe.
fn io_error(error: csv::Error) -> io::Error {
    match error.kind() {
        csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
        _ => io::Error::other(error),
    }
}
