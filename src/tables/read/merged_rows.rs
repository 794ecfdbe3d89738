//! Gives a cell that is merged down a catalogue to each of the rows that it covers.

use std::collections::BTreeMap;

use calamine::Dimensions;

use super::error::Result;
use super::limits::Limit;
use super::line::{Cell, Line};
use super::record::Stream;

struct MergedRows {
    /// Those that begin below the last row, the lowest first.
    ahead: Vec<Dimensions>,
    /// By column: a merged cell, and the last row that it covers.
    covering: BTreeMap<usize, (Cell, u64)>,
    /// What the copies have added, since a small file can merge a large cell over many rows.
    copied_bytes: usize,
}

pub fn filled(lines: Stream<Line>, mut merges: Vec<Dimensions>) -> Stream<Line> {
    merges.retain(|merge| merge.end.0 > merge.start.0);
    merges.sort_by_key(|merge| std::cmp::Reverse(merge.start.0));
    let mut rows = MergedRows { ahead: merges, covering: BTreeMap::new(), copied_bytes: 0 };
    Box::new(lines.map(move |line| rows.fill(line?)))
}

impl MergedRows {
    fn fill(&mut self, mut line: Line) -> Result<Line> {
        let row = line.place.number - 1;
        self.covering.retain(|_, (_, last_row)| *last_row >= row);
        // A heading may be merged over two rows, and the second is no product's.
        if line.has_url() || self.covering.values().any(|(cell, _)| cell.has_url()) {
            for (column, (cell, _)) in &self.covering {
                self.copied_bytes += size_of::<Cell>() + cell.text.len();
                Limit::FileBytes.check(self.copied_bytes, line.place)?;
                line.cells.resize(line.cells.len().max(column + 1), Cell::default());
                line.cells[*column] = cell.clone();
            }
        }
        while let Some(merge) = self.ahead.pop_if(|merge| u64::from(merge.start.0) <= row) {
            let column = merge.start.1 as usize;
            let cell = line.cells.get(column).filter(|_| u64::from(merge.start.0) == row);
            self.covering.extend(cell.map(|cell| (column, (cell.clone(), merge.end.0.into()))));
        }
        Ok(line)
    }
}
