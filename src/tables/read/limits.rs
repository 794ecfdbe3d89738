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
