//! Rows with named cells, in the form that all formats share.

use std::fmt;
use std::sync::Arc;

use super::doubt::Suspicion;
use super::error::Result;
use super::limits::Limit;
use super::number_format::NumberFormat;
use crate::value::Value;

/// Rows that are read on demand.
pub type Stream<T> = Box<dyn Iterator<Item = Result<T>> + Send>;

/// What a row's number counts.
#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Unit {
    Line,
    Row,
    Item,
}

/// Where the user finds a row.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Place {
    pub unit: Unit,
    pub number: u64,
}

impl Place {
    pub fn line(number: u64) -> Self {
        Self { unit: Unit::Line, number }
    }

    pub fn row(number: u64) -> Self {
        Self { unit: Unit::Row, number }
    }

    pub fn item(number: u64) -> Self {
        Self { unit: Unit::Item, number }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.unit, self.number)
    }
}

/// A cell under the name that the input gives it.
pub struct Field {
    pub name: Arc<str>,
    pub value: Value,
    /// Where a click on the cell leads.
    pub link: Option<String>,
    /// Its format, if a workbook holds it as a number.
    pub number: Option<NumberFormat>,
}

/// A row whose cells have names.
pub struct NamedRow {
    pub place: Place,
    pub fields: Vec<Field>,
    pub suspicion: Option<Suspicion>,
}

impl NamedRow {
    pub fn size(&self) -> usize {
        let size = |field: &Field| size_of::<Field>() + field.value.to_string().len();
        self.fields.iter().map(size).sum()
    }
}

/// An opened input.
pub struct NamedRows {
    /// The named columns, where the format has a header.
    pub header: Vec<Arc<str>>,
    pub sheet: Option<String>,
    /// What parts the cells of a text file.
    pub separator: Option<char>,
    pub rows: Stream<NamedRow>,
}

impl NamedRows {
    pub fn without_header(rows: impl Iterator<Item = Result<NamedRow>> + Send + 'static) -> Self {
        Self { header: Vec::new(), sheet: None, separator: None, rows: Box::new(rows) }
    }
}

/// Takes the first rows, from which the shape of the rest is judged.
pub fn sample<T>(rows: &mut Stream<T>, size: impl Fn(&T) -> usize) -> Result<Vec<T>> {
    const SAMPLE_ROWS: usize = 1000;
    let (mut taken, mut bytes) = (Vec::new(), 0);
    while taken.len() < SAMPLE_ROWS
        && Limit::RowBytes.allows(bytes)
        && let Some(row) = rows.next().transpose()?
    {
        bytes += size(&row);
        taken.push(row);
    }
    Ok(taken)
}
