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
        let is_total = has_label(line) && (is_last && has_only_numbers(line) || has_sum());
        if is_total || is_row_count(line) {
            self.since_last_total = Sums::default();
            return true;
        }
        let amounts: Vec<f64> = line.cells.iter().map(|cell| amount(cell).unwrap_or(0.0)).collect();
        self.all.add(&amounts);
        self.since_last_total.add(&amounts);
        false
    }
}

/// Whether a row has several cells, and begins with a word such as "Total".
fn has_label(line: &Line) -> bool {
    let is_label = |cell: &Cell| LABELS.contains(&fold(&cell.text).trim_end_matches(':'));
    line.width() > 1 && line.filled().next().is_some_and(is_label)
}

fn has_only_numbers(line: &Line) -> bool {
    line.filled().skip(1).all(|cell| cell.is_numeric() || cell.uncalculated)
}

/// Database clients end a table with "(3 rows)" or "(3 rows affected)".
fn is_row_count(line: &Line) -> bool {
    let text = line.cells.first().and_then(|cell| cell.text.strip_prefix('('));
    text.and_then(|text| text.split_once(" row"))
        .is_some_and(|(count, _)| count.parse::<u64>().is_ok() && line.width() == 1)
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
