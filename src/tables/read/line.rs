//! A row of delimited text or of a sheet, before its cells have names.

use super::links::looks_like_url;
use super::record::Place;

/// A cell as text, with what a workbook adds to it.
#[derive(Clone, Debug, Default)]
pub struct Cell {
    pub text: String,
    /// Where a click on the cell leads.
    pub link: Option<String>,
    /// The cell has a formula, and the workbook has no result for it.
    pub uncalculated: bool,
    /// Whether a workbook holds it as a number.
    pub is_number: bool,
}

impl Cell {
    pub fn is_empty(&self) -> bool {
        self.text.trim().is_empty() && self.link.is_none() && !self.uncalculated
    }

    pub fn has_url(&self) -> bool {
        looks_like_url(self.link.as_ref().unwrap_or(&self.text))
    }

    /// Numbers, dates and amounts of money have digits and no letters.
    pub fn is_numeric(&self) -> bool {
        self.text.chars().any(char::is_numeric) && !self.text.chars().any(char::is_alphabetic)
    }
}

impl From<String> for Cell {
    fn from(text: String) -> Self {
        Self { text, ..Self::default() }
    }
}

/// The cells of one row, and where the row is.
#[derive(Clone, Debug)]
pub struct Line {
    pub place: Place,
    pub cells: Vec<Cell>,
}

impl Line {
    pub fn filled(&self) -> impl Iterator<Item = &Cell> {
        self.cells.iter().filter(|cell| !cell.is_empty())
    }

    /// The number of cells that have something in them.
    pub fn width(&self) -> usize {
        self.filled().count()
    }

    /// The number of cells up to the last that has something in it.
    pub fn extent(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
    }

    pub fn has_url(&self) -> bool {
        self.cells.iter().any(Cell::has_url)
    }

    /// Whether every cell could be the name of a column.
    pub fn is_labels(&self) -> bool {
        !self.has_url() && !self.cells.iter().any(Cell::is_numeric)
    }

    pub fn size(&self) -> usize {
        self.cells.iter().map(|cell| size_of::<Cell>() + cell.text.len()).sum()
    }
}
