//! Separates the titles above a table from rows that may belong to it.

use std::collections::HashSet;

use super::line::{Cell, Line};

/// What a cell holds, as far as its text shows.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Content {
    Url,
    Date,
    Number,
    Text,
}

impl Content {
    fn of(cell: &Cell) -> Self {
        let digit_groups = cell.text.split(['-', '/', '.', ':']).filter(|group| !group.is_empty());
        if cell.has_url() {
            Self::Url
        } else if !cell.is_numeric() {
            Self::Text
        } else if digit_groups.count() > 2 {
            Self::Date
        } else {
            Self::Number
        }
    }
}

/// For each line above a table, whether it may be a row. `table` begins with the header, if the
/// table has one.
pub fn possible_rows(above: &[Line], table: &[Line], has_header: bool) -> Vec<bool> {
    let Some(top) = table.first() else { return vec![false; above.len()] };
    let rows = &table[usize::from(has_header)..];
    let seen: HashSet<(usize, Content)> = rows.iter().flat_map(contents).collect();
    let fits = |line: &Line| contents(line).all(|content| seen.contains(&content));

    // Some files have an empty line after every row.
    let spacing = table.get(1).map_or(1, |next| next.place.number.saturating_sub(top.place.number));
    let mut adjoining = above.len();
    let mut below = top.place.number;
    while adjoining > 0 && below.saturating_sub(above[adjoining - 1].place.number) <= spacing {
        adjoining -= 1;
        below = above[adjoining].place.number;
    }

    // A heading over groups of columns has only words, and gaps where no row has one.
    let is_heading = |line: &Line| {
        let is_always_filled = |column: usize| rows.iter().all(|row| is_filled(row, column));
        line.is_labels()
            && (0..top.extent()).any(|column| !is_filled(line, column) && is_always_filled(column))
    };
    let is_like_a_row =
        |line: &Line| fits(line) && line.width() * 2 > top.width() && !is_heading(line);
    let adjoins_rows = above[adjoining..].iter().any(is_like_a_row);
    let is_possible = |(index, line): (usize, &Line)| {
        let is_full_of_data = fits(line) && line.width() >= top.width() && !line.is_labels();
        is_full_of_data || (index >= adjoining && adjoins_rows && line.extent() <= top.cells.len())
    };
    above.iter().enumerate().map(is_possible).collect()
}

fn is_filled(line: &Line, column: usize) -> bool {
    line.cells.get(column).is_some_and(|cell| !cell.is_empty())
}

/// The column and the content of each cell that is filled.
fn contents(line: &Line) -> impl Iterator<Item = (usize, Content)> {
    let filled = line.cells.iter().enumerate().filter(|(_, cell)| !cell.is_empty());
    filled.map(|(column, cell)| (column, Content::of(cell)))
}
