//! A row of delimited text or of a sheet, before its cells have names.

use super::links::looks_like_url;
use super::number_format::NumberFormat;
use super::record::{Place, Unit};

/// A cell as text, with what a workbook adds to it.
#[derive(Clone, Debug, Default)]
pub struct Cell {
    pub text: String,
    /// Where a click on the cell leads.
    pub link: Option<String>,
    /// The cell has a formula, and the workbook has no result for it.
    pub uncalculated: bool,
    /// Its format, if a workbook holds it as a number.
    pub number: Option<NumberFormat>,
}

impl Cell {
    pub fn is_empty(&self) -> bool {
        self.text.trim().is_empty() && self.link.is_none() && !self.uncalculated
    }

    pub fn has_url(&self) -> bool {
        looks_like_url(self.link.as_ref().unwrap_or(&self.text))
    }

    /// A spreadsheet keeps 15 digits of a longer identifier, and puts zeros for the rest.
    pub fn may_be_rounded(&self) -> bool {
        let is_long = self.text.len() > 15 && self.text.bytes().all(|byte| byte.is_ascii_digit());
        self.number.is_some() && is_long && (self.text.ends_with('0') || self.text.len() > 16)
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

    /// Whether it is the line of dashes that `psql` or Markdown puts below a header.
    pub fn is_rule(&self) -> bool {
        let is_dashes = |cell: &Cell| {
            cell.text.contains("---") && cell.text.chars().all(|c| "-+:| ".contains(c))
        };
        self.place.unit == Unit::Line && self.filled().all(is_dashes)
    }

    /// Whether two neighbouring cells could be the parts of `1,299.00` or of `12,50`.
    pub fn may_have_split_number(&self) -> bool {
        let is_split = |left: &Cell, right: &Cell| {
            let digits = right.text.bytes().take_while(u8::is_ascii_digit).count();
            let has_fraction = right.text[digits..].starts_with('.');
            left.is_numeric()
                && left.text.ends_with(|c: char| c.is_ascii_digit())
                && (digits == 3 || digits == 2 && !has_fraction)
        };
        self.place.unit == Unit::Line
            && self.cells.windows(2).any(|pair| is_split(&pair[0], &pair[1]))
    }

    pub fn size(&self) -> usize {
        self.cells.iter().map(|cell| size_of::<Cell>() + cell.text.len()).sum()
    }
}
