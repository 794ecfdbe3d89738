//! Why an input is refused.

use std::io;

use super::limits::Limit;
use super::names::listed;
use super::record::Place;
use crate::error::Error;
use crate::tables::encoding::DecodeError;

/// The result of a step in reading an input.
pub type Result<T, E = InputErrorKind> = std::result::Result<T, E>;

/// An input that cannot be used. The message names the file, the place and the cause.
#[derive(Debug, thiserror::Error)]
#[error("{origin}: {kind}")]
pub struct InputError {
    origin: String,
    kind: Box<InputErrorKind>,
}

impl InputError {
    pub fn is_empty_input(&self) -> bool {
        matches!(*self.kind, InputErrorKind::Empty | InputErrorKind::NoRows(_))
    }

    pub fn is_missing_column(&self) -> bool {
        matches!(*self.kind, InputErrorKind::NoColumn { .. })
    }
}

/// What is wrong with an input, without its name.
#[derive(Debug, thiserror::Error)]
pub enum InputErrorKind {
    #[error("cannot be read: {0}")]
    Io(#[from] io::Error),
    #[error(
        "{0}; save the file as UTF-8, which Excel calls \"CSV UTF-8\", or name its encoding, as in --encoding windows-1252"
    )]
    Encoding(DecodeError),
    #[error(
        "is neither a workbook nor text: line {0} has control characters; save the table as xlsx or as UTF-8, which Excel calls \"CSV UTF-8\", or name its encoding, as in --encoding utf-16le or --encoding windows-1252"
    )]
    NotText(usize),
    #[error("is {0}; save the table as CSV, xlsx or JSON")]
    Unsupported(&'static str),
    #[error("is not a workbook that can be read ({0}); save it again as xlsx or CSV")]
    Workbook(String),
    #[error("is over the limit of {0}")]
    TooLarge(Limit),
    #[error(
        "is over the limit of {}, as its repeated cells count each time; save it as CSV",
        Limit::FileBytes
    )]
    TooLargeInMemory,
    #[error(
        "is over the limit on empty cells: a sheet reaches to row {rows} and column {columns}, so delete any stray cells there, or save it as xlsx or CSV"
    )]
    MostlyEmpty { rows: u64, columns: u64 },
    #[error("{0} is over the limit of {1}")]
    OverLimit(Place, Limit),

    #[error("is empty: it has no rows")]
    Empty,
    #[error("has no rows below its header; its columns are {}", listed(.0))]
    NoRows(Vec<String>),
    #[error("has no sheet {name:?}; its sheets are {}{}", listed(.found), hint(.nearest))]
    NoSheet { name: String, found: Vec<String>, nearest: Option<String> },
    #[error("is not a workbook, so it has no sheet {0:?}")]
    NotAWorkbook(String),
    #[error("has no column {name:?}; its columns are {}{}", listed(.found), hint(.nearest))]
    NoColumn { name: String, found: Vec<String>, nearest: Option<String> },
    #[error("has more than one column that could be {name:?}: {}; rename or remove the others", listed(.found))]
    AmbiguousColumn { name: String, found: Vec<String> },
    #[error("has no column {name:?}, and several columns of URLs: {}; rename the one to use to {name:?}", listed(.found))]
    SeveralUrlColumns { name: String, found: Vec<String> },

    #[error(
        "{0} opens a quote that is never closed; close it, or write a quote inside a cell as \"\""
    )]
    UnclosedQuote(Place),
    #[error("{0} opens a quote that is not closed within the limit of {limit}", limit = Limit::CellBytes)]
    EndlessQuote(Place),
    #[error(
        "{place} has {found} cells, but the header has {expected}; put quotes around a cell that contains the separator"
    )]
    SurplusCells { place: Place, found: usize, expected: usize },
    #[error(
        "{0} is a second header with other columns or another order; put the rows below it in the order of the first"
    )]
    ReorderedHeader(Place),
    #[error(
        "{place} has a formula in column {column:?} that was never calculated; open the workbook in a spreadsheet and save it"
    )]
    Uncalculated { place: Place, column: String },

    #[error("line {line} is not valid JSON: {cause}")]
    Json { line: u64, cause: String },
    #[error("{0} is a list; each item must be an object or a single value")]
    NestedList(Place),
    #[error("holds several lists: {}; keep only the one with the items", listed(.0))]
    SeveralLists(Vec<String>),
    #[error("{place} has the column {name:?} twice")]
    RepeatedField { place: Place, name: String },

    #[error("{place} has nothing in the key column {column:?}")]
    EmptyKey { place: Place, column: String },
    #[error("{place} has a list or an object in the key column {column:?}")]
    NestedKey { place: Place, column: String },
    #[error(
        "{place} has the key {key:?}, a long number that a spreadsheet has rounded; format the column as text and enter it again"
    )]
    RoundedKey { place: Place, key: String },
    #[error(
        "{first} and {second} have the same key {key:?} but differ; remove one, or choose another key"
    )]
    ConflictingRows { key: String, first: Place, second: Place },
}

impl From<DecodeError> for InputErrorKind {
    fn from(error: DecodeError) -> Self {
        match error {
            DecodeError::Io(cause) => Self::Io(cause),
            malformed => Self::Encoding(malformed),
        }
    }
}

impl InputErrorKind {
    pub fn at(self, origin: &str) -> InputError {
        InputError { origin: origin.to_owned(), kind: Box::new(self) }
    }
}

pub fn bad_workbook(cause: impl ToString) -> InputErrorKind {
    InputErrorKind::Workbook(cause.to_string())
}

fn hint(nearest: &Option<String>) -> String {
    nearest.as_ref().map(|name| format!(" (the nearest is {name:?})")).unwrap_or_default()
}

impl From<InputError> for Error {
    fn from(error: InputError) -> Self {
        Self::usage(error)
    }
}
