//! Recognises a row of totals, which is not an item.

use super::line::{Cell, Line};
use super::names::fold;

const LABELS: [&str; 12] = [
    "total",
    "totals",
    "grandtotal",
    "sum",
    "summe",
    "gesamt",
    "totale",
    "totaal",
    "итого",
    "合计",
    "合計",
    "합계",
];

/// Whether a row has only a word such as "Total" and numbers.
pub fn is_totals(line: &Line) -> bool {
    let mut cells = line.filled();
    let is_label = |cell: &Cell| LABELS.contains(&fold(&cell.text).trim_end_matches(':'));
    cells.next().is_some_and(is_label) && cells.all(|cell| cell.is_numeric() || cell.uncalculated)
}

/// The running sum of each column.
#[derive(Default)]
pub struct Sums {
    columns: Vec<f64>,
    rows: u64,
}

impl Sums {
    pub fn add(&mut self, line: &Line) {
        self.rows += 1;
        self.columns.resize(self.columns.len().max(line.cells.len()), 0.0);
        for (sum, cell) in self.columns.iter_mut().zip(&line.cells) {
            *sum += amount(cell).unwrap_or(0.0);
        }
    }

    /// Whether one of a row's numbers is the sum of its column. A product can be named "Total".
    pub fn appear_in(&self, line: &Line) -> bool {
        let is_sum = |(sum, cell): (&f64, &Cell)| {
            cell.uncalculated
                || amount(cell).is_some_and(|total| total != 0.0 && (total - sum).abs() < 0.011)
        };
        self.rows > 1 && self.columns.iter().zip(&line.cells).any(is_sum)
    }
}

/// A rough reading, good only for comparing with a sum: three last digits are thousands.
fn amount(cell: &Cell) -> Option<f64> {
    if !cell.is_numeric() {
        return None;
    }
    cell.text.parse().ok().or_else(|| {
        let digits = |text: &str| text.replace(|c: char| !c.is_ascii_digit() && c != '-', "");
        match cell.text.rsplit_once(['.', ',']) {
            Some((whole, fraction)) if digits(fraction).len() != 3 => {
                format!("{}.{}", digits(whole), digits(fraction)).parse().ok()
            }
            _ => digits(&cell.text).parse().ok(),
        }
    })
}
