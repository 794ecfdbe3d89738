//! Recognises a row that looks like totals.

use super::line::{Cell, Line};
use super::names::fold;

const LABELS: [&str; 15] = [
    "total",
    "totals",
    "grandtotal",
    "subtotal",
    "sum",
    "summe",
    "zwischensumme",
    "gesamt",
    "gesamtsumme",
    "totale",
    "totaal",
    "итого",
    "合计",
    "合計",
    "합계",
];

/// Follows a table's rows, to find those that add up others.
#[derive(Default)]
pub struct Totals {
    all: Sums,
    since_last_total: Sums,
}

impl Totals {
    /// Takes the next row, and says whether it looks like totals. A product can be named "Total",
    /// so a row in the middle of the table must also have a sum.
    pub fn check(&mut self, line: &Line, is_last: bool) -> bool {
        let has_sum = || self.all.appear_in(line) || self.since_last_total.appear_in(line);
        if is_labelled(line) && (is_last || has_sum()) {
            self.since_last_total = Sums::default();
            return true;
        }
        let amounts: Vec<f64> = line.cells.iter().map(|cell| amount(cell).unwrap_or(0.0)).collect();
        self.all.add(&amounts);
        self.since_last_total.add(&amounts);
        false
    }
}

/// Whether a row has only a word such as "Total" and numbers.
fn is_labelled(line: &Line) -> bool {
    let mut cells = line.filled();
    let is_label = |cell: &Cell| LABELS.contains(&fold(&cell.text).trim_end_matches(':'));
    line.width() > 1
        && cells.next().is_some_and(is_label)
        && cells.all(|cell| cell.is_numeric() || cell.uncalculated)
}

/// The running sum of each column.
#[derive(Default)]
struct Sums {
    columns: Vec<f64>,
    rows: u64,
}

impl Sums {
    fn add(&mut self, amounts: &[f64]) {
        self.rows += 1;
        self.columns.resize(self.columns.len().max(amounts.len()), 0.0);
        for (sum, amount) in self.columns.iter_mut().zip(amounts) {
            *sum += amount;
        }
    }

    /// Whether one of a row's numbers is the sum of its column.
    fn appear_in(&self, line: &Line) -> bool {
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
