//! Turns an input into rows with keys.
//!
//! `source` detects the format. Delimited text and workbooks give a `Line` of cells for each row;
//! `table` names those cells after the header; JSON has names of its own. From there on, all
//! formats are `NamedRow`s: `columns` renames them for the task, and `keys` finds the duplicates.

mod archive;
mod cell_text;
mod columns;
mod delimited;
mod dialect;
mod doubt;
mod error;
mod header;
mod json;
mod json_cell;
mod json_scanner;
mod keys;
mod limits;
mod line;
mod links;
mod names;
mod notes;
mod ods_size;
mod preamble;
mod record;
mod row_count;
mod sheet;
mod source;
mod table;
mod totals;
mod units;
mod workbook;

use std::path::PathBuf;

use self::columns::Columns;
pub use self::doubt::RowDoubt;
pub use self::error::InputError;
use self::error::Result;
use self::keys::{Keys, RowKey};
use self::limits::Limit;
use self::notes::Notes;
use self::record::NamedRows;
use super::Encoding;
use crate::value::Fields;

/// Where the rows come from.
#[derive(Clone, Debug)]
pub enum Source {
    File(PathBuf),
    Stdin,
    /// Items written in the task file.
    Inline(Vec<Fields>),
}

/// What the task needs of its input.
#[derive(Clone, Debug, Default)]
pub struct InputSchema {
    /// The column that identifies an item.
    pub key: Option<String>,
    /// Columns that must be there.
    pub columns: Vec<String>,
    /// Columns that take the task's spelling if they are there.
    pub optional_columns: Vec<String>,
    /// The sheet of a workbook.
    pub sheet: Option<String>,
    /// The encoding of text that has no byte order mark.
    pub encoding: Encoding,
}

impl InputSchema {
    fn required(&self) -> impl Iterator<Item = &str> {
        let others = self.columns.iter().filter(|name| Some(*name) != self.key.as_ref());
        self.key.iter().chain(others).map(String::as_str)
    }

    fn all(&self) -> impl Iterator<Item = &str> {
        self.required().chain(self.optional_columns.iter().map(String::as_str))
    }

    /// The task's spelling of `url`, if it needs that column.
    fn url(&self) -> Option<&str> {
        self.required().find(|name| name.eq_ignore_ascii_case("url"))
    }
}

/// One item of work.
#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    /// The line of a text file, the row of a sheet, or the position in a list, from 1.
    pub number: u64,
    pub key: String,
    pub cells: Fields,
    /// Why it may not be a real item.
    pub doubt: Option<RowDoubt>,
}

/// The rows of an input, read as they are asked for. An error ends them.
pub struct Input {
    origin: String,
    records: NamedRows,
    columns: Columns,
    keys: Keys,
    notes: Notes,
    count: u64,
    failed: bool,
}

impl Input {
    /// Opens an input, and checks on its first rows that it has the wanted columns.
    pub fn open(source: &Source, wanted: &InputSchema) -> Result<Self, InputError> {
        let mut origin = match source {
            Source::File(path) => path.display().to_string(),
            Source::Stdin => "standard input".to_owned(),
            Source::Inline(_) => "inputs.items".to_owned(),
        };
        let notes = Notes::default();
        let mut records =
            source::open(source, wanted, &notes).map_err(|error| error.at(&origin))?;
        if let Some(sheet) = &records.sheet {
            origin = format!("{origin}, sheet {sheet:?}");
        }
        let columns =
            Columns::choose(&mut records, wanted, &notes).map_err(|error| error.at(&origin))?;
        let keys = Keys::new(wanted, columns.key_is_url(), &notes);
        Ok(Self { origin, records, columns, keys, notes, count: 0, failed: false })
    }

    /// The names of all columns seen so far, in order.
    pub fn columns(&self) -> &[String] {
        self.columns.names()
    }

    /// The choices made and the rows left out so far, as sentences for the user.
    pub fn notes(&self) -> Vec<String> {
        self.notes.sentences().iter().map(|note| format!("{}: {note}", self.origin)).collect()
    }

    fn next_row(&mut self) -> Result<Option<Row>> {
        while let Some(record) = self.records.rows.next().transpose()? {
            let (place, suspicion) = (record.place, record.suspicion);
            self.count += 1;
            Limit::Rows.check(self.count, place)?;
            let cells = self.columns.rename(record)?;
            let key = self.keys.assign(&cells, place, self.count, suspicion.is_some())?;
            let (key, has_key) = match key {
                RowKey::Own(key) => (key, true),
                RowKey::Fallback(key) => (key, false),
                RowKey::Repeat => continue,
            };
            let doubt = suspicion.map(|suspicion| RowDoubt::new(suspicion, place, has_key));
            return Ok(Some(Row { number: place.number, key, cells, doubt }));
        }
        Ok(None)
    }
}

impl Iterator for Input {
    type Item = Result<Row, InputError>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.failed {
            return None;
        }
        let row = self.next_row().map_err(|error| error.at(&self.origin));
        self.failed = row.is_err();
        row.transpose()
    }
}
