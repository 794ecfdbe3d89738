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
mod merged_rows;
mod names;
mod notes;
mod number_format;
mod ods_size;
mod preamble;
mod record;
mod row_count;
mod sheet;
mod source;
mod spread_links;
mod table;
mod totals;
mod units;
mod url_columns;
mod workbook;
mod xls_size;

use std::fmt::Display;
use std::path::PathBuf;
use std::sync::Arc;

use self::columns::Columns;
pub use self::doubt::RowDoubt;
pub use self::error::InputError;
use self::error::Result;
use self::keys::{Keys, RowKey};
use self::limits::Limit;
pub use self::names::fold;
use self::notes::Notes;
use self::number_format::NumberFormat;
use self::record::{NamedRows, Place};
pub use self::url_columns::{UrlCell, UrlChoice};
use super::Encoding;
use crate::value::Fields;

/// Where the rows come from.
#[derive(Clone, Debug)]
pub enum Source {
    File(PathBuf),
    Stdin,
    /// Items written in the task file.
    Inline(Vec<Fields>),
    /// Items that the runner has made, with the words for where they come from.
    Given(String, Vec<Fields>),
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
    /// For a catalogue, whose rows have any number of addresses and no key.
    pub urls: Option<UrlChoice>,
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
    /// The cells that a workbook holds as numbers.
    numbers: Vec<(Arc<str>, NumberFormat)>,
    /// The addresses in a row of a catalogue.
    pub urls: Vec<UrlCell>,
    place: Place,
}

impl Row {
    /// Where the user finds it, such as `line 7`.
    pub fn place(&self) -> impl Display + use<> {
        self.place
    }

    /// The format of a cell that a workbook holds as a number.
    pub fn number_format(&self, heading: &str) -> Option<&NumberFormat> {
        self.numbers.iter().find(|(name, _)| **name == *heading).map(|(_, format)| format)
    }

    /// An item that is made from this row.
    pub fn as_item(&self, key: String, cells: Fields) -> Self {
        Self {
            key,
            cells,
            doubt: self.doubt.clone(),
            numbers: Vec::new(),
            urls: Vec::new(),
            ..*self
        }
    }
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
            Source::Given(origin, _) => origin.clone(),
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

    /// The columns of a catalogue that hold its addresses.
    pub fn url_columns(&self) -> Vec<String> {
        self.columns.url_columns()
    }

    pub fn is_workbook(&self) -> bool {
        self.records.sheet.is_some()
    }

    pub fn separator(&self) -> Option<char> {
        self.records.separator
    }

    /// The file and its sheet, for messages.
    pub fn origin(&self) -> &str {
        &self.origin
    }

    /// Adds one more case to a note.
    pub fn note(&self, sentence: &str, example: impl ToString) {
        self.notes.say_of(sentence, example);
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
            let urls = self.columns.urls(&record, &self.notes);
            let fields = record.fields.iter();
            let numbers =
                fields.filter_map(|it| Some((it.name.clone(), it.number.clone()?))).collect();
            let cells = self.columns.rename(record)?;
            let key = self.keys.assign(&cells, place, self.count, suspicion.is_some())?;
            let (key, has_key) = match key {
                RowKey::Own(key) => (key, urls.as_ref().is_none_or(|urls| !urls.is_empty())),
                RowKey::Fallback(key) => (key, false),
                RowKey::Repeat => continue,
            };
            let doubt = suspicion.map(|suspicion| RowDoubt::new(suspicion, place, has_key));
            let urls = urls.unwrap_or_default();
            return Ok(Some(Row { number: place.number, key, cells, doubt, numbers, urls, place }));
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
