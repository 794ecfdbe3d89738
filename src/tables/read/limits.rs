//! How large an input may be.

use std::fmt;

use super::error::{InputErrorKind, Result};
use super::record::Place;

/// One limit on the size of an input.
#[derive(Clone, Copy, Debug)]
pub enum Limit {
    Rows,
    Columns,
    FileBytes,
    /// Of a part of a workbook that is held in memory.
    SharedBytes,
    RowBytes,
    CellBytes,
    JsonDepth,
}

impl Limit {
    pub const fn maximum(self) -> u64 {
        match self {
            Self::Rows => 10_000_000,
            Self::Columns => 16_384,
            Self::FileBytes => 2 << 30,
            Self::SharedBytes => 256 << 20,
            Self::RowBytes => 16 << 20,
            Self::CellBytes => 1 << 20,
            Self::JsonDepth => 128,
        }
    }

    pub fn allows(self, amount: impl TryInto<u64>) -> bool {
        amount.try_into().is_ok_and(|amount| amount <= self.maximum())
    }

    pub fn check(self, amount: impl TryInto<u64>, place: Place) -> Result<()> {
        if self.allows(amount) { Ok(()) } else { Err(InputErrorKind::OverLimit(place, self)) }
    }
}

/// An xls or ods workbook as it will be in memory, where each sheet is a full rectangle of cells.
pub struct WorkbookSize {
    pub content_bytes: u64,
    /// In all its rectangles, empty or not.
    pub cells: u64,
    /// How far the sheet that was measured last reaches.
    pub rows: u64,
    pub columns: u64,
}

impl WorkbookSize {
    /// Memory must follow the content, and not the distance to a stray cell.
    pub fn check(&self) -> Result<()> {
        const FREE_CELLS: u64 = 4 << 20;
        const CONTENT_BYTES_PER_CELL: u64 = 2;
        let Self { content_bytes, cells, rows, columns } = *self;
        let cell_bytes = cells.saturating_mul(size_of::<calamine::Data>() as u64);
        if cells > FREE_CELLS + content_bytes / CONTENT_BYTES_PER_CELL {
            Err(InputErrorKind::MostlyEmpty { rows, columns })
        } else if !Limit::FileBytes.allows(content_bytes.saturating_add(cell_bytes)) {
            Err(InputErrorKind::TooLargeInMemory)
        } else {
            Ok(())
        }
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let max = self.maximum();
        match self {
            Self::Rows => write!(f, "{} million rows", max / 1_000_000),
            Self::Columns => write!(f, "{max} columns"),
            Self::FileBytes => write!(f, "{} GiB unpacked", max >> 30),
            Self::SharedBytes => write!(f, "{} MiB for a workbook's text or styles", max >> 20),
            Self::RowBytes => write!(f, "{} MiB a row, and {}", max >> 20, Self::CellBytes),
            Self::CellBytes => write!(f, "{} MiB a cell", max >> 20),
            Self::JsonDepth => write!(f, "{max} levels of nesting"),
        }
    }
}
