//! Tests through the interface, on files that they write themselves.

mod delimited;
mod doubts;
mod encodings;
mod exports;
mod json;
mod keys;
mod urls;
mod workbooks;

use super::read::InputError;
use super::{Input, InputSchema, Row, Source};

/// The first name is the key.
fn keyed(names: &[&str]) -> InputSchema {
    InputSchema { key: Some(names[0].to_owned()), ..needing(names) }
}

fn needing(names: &[&str]) -> InputSchema {
    let columns = names.iter().map(|&name| name.to_owned()).collect();
    InputSchema { columns, ..InputSchema::default() }
}

#[derive(Debug)]
struct Read {
    rows: Vec<Row>,
    columns: Vec<String>,
    notes: String,
}

impl Read {
    fn from(source: &Source, wanted: &InputSchema) -> Result<Self, InputError> {
        let mut input = Input::open(source, wanted)?;
        let rows = input.by_ref().collect::<Result<_, _>>()?;
        Ok(Self { rows, columns: input.columns().to_vec(), notes: input.notes().join("\n") })
    }

    fn keys(&self) -> Vec<&str> {
        self.rows.iter().map(|row| &*row.key).collect()
    }

    fn numbers(&self) -> Vec<u64> {
        self.rows.iter().map(|row| row.number).collect()
    }

    fn column(&self, name: &str) -> Vec<String> {
        self.rows.iter().map(|row| row.cells[name].to_string()).collect()
    }

    #[track_caller]
    fn assert_note(&self, note: &str) {
        assert!(self.notes.contains(note), "{note:?} is not in {:?}", self.notes);
    }
}

/// Reads a file whose name says nothing about its format.
fn try_read(content: impl AsRef<[u8]>, wanted: &InputSchema) -> Result<Read, InputError> {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("input");
    std::fs::write(&path, content).unwrap();
    Read::from(&Source::File(path), wanted)
}

#[track_caller]
fn read(content: impl AsRef<[u8]>, wanted: &InputSchema) -> Read {
    try_read(content, wanted).unwrap()
}

#[track_caller]
fn assert_refused(content: impl AsRef<[u8]>, wanted: &InputSchema, cause: &str) {
    let message = try_read(content, wanted).map(|read| read.columns).unwrap_err();
    let message = message.to_string();
    assert!(message.contains("input") && message.contains(cause), "{cause:?} in {message:?}");
}
