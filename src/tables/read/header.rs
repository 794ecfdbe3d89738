//! Finds the header among the first rows, below any titles and export details.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::InputSchema;
use super::line::Line;
use super::links::is_whole_url;
use super::names::fold;

/// The header is looked for among this many rows that are not empty.
const MAX_HEADER_ROWS: usize = 50;

/// Where a table begins.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Start {
    /// The index of the row that names the columns.
    Header(usize),
    /// The index of the first row of URLs that have no header.
    Data(usize),
}

pub fn locate(lines: &[Line], wanted: &InputSchema) -> Start {
    if let Some((index, _)) = by_names(lines, wanted) {
        return Start::Header(index);
    }
    let index = by_shape(lines);
    if lines.get(index).is_some_and(Line::has_url) {
        // A row with fewer cells than the rest is still a row.
        Start::Data(lines.iter().position(Line::has_url).unwrap_or(index))
    } else {
        Start::Header(index)
    }
}

/// The index of the row that has the most of the required names, and how many it has.
pub fn by_names(lines: &[Line], wanted: &InputSchema) -> Option<(usize, usize)> {
    let required: Vec<String> = wanted.required().map(fold).collect();
    let names_in = |line: &Line| {
        let cells: Vec<String> = line.filled().map(|cell| fold(&cell.text)).collect();
        required.iter().filter(|name| cells.contains(name)).count()
    };
    let could_be_header = |line: &Line| !line.cells.iter().any(|cell| is_whole_url(&cell.text));
    let candidates =
        lines.iter().take(MAX_HEADER_ROWS).enumerate().filter(|(_, line)| could_be_header(line));
    let mut candidates = candidates.map(|(index, line)| (index, names_in(line)));
    let first = candidates.find(|(_, names)| *names > 0)?;
    // A title such as "SKU", or a detail such as "SKU,all", can have a name too. A later row is
    // believed only if it is more like a header, because choosing it drops the rows above.
    let improves = |&(index, names): &(usize, usize)| {
        let (line, earlier) = (&lines[index], &lines[first.0]);
        let is_fuller = line.width() > earlier.width();
        names > first.1 || (names == first.1 && line.is_labels() && is_fuller)
    };
    let better = candidates.filter(improves).max_by_key(|&(index, names)| (names, Reverse(index)));
    Some(better.unwrap_or(first))
}

/// The first full row of labels that has only a preamble above it.
fn by_shape(lines: &[Line]) -> usize {
    let usual = commonest(lines.iter().map(Line::width));
    let follows_gap =
        |index: usize| index > 0 && lines[index].place.number > lines[index - 1].place.number + 1;
    let is_full_labels = |line: &Line| line.is_labels() && line.width() >= usual;
    let is_sparse = |line: &Line| line.width() < usual && line.width() <= usual.div_ceil(2).max(2);
    let is_title = |index: usize| {
        lines.get(index + 1).is_some_and(is_full_labels)
            && follows_gap(index + 1)
            && lines.get(index + 2).is_some_and(|line| !line.is_labels())
    };
    let is_header = |&index: &usize| {
        let above = &lines[..index];
        let has_data_above = above.iter().filter(|line| line.has_url()).count() > 1
            || above.first().is_some_and(Line::has_url) && usual == 1;
        is_full_labels(&lines[index])
            && !is_title(index)
            && !has_data_above
            && (follows_gap(index) || above.iter().all(is_sparse))
    };
    (0..lines.len().min(MAX_HEADER_ROWS))
        .find(is_header)
        .or_else(|| lines.iter().position(|line| line.width() >= usual.min(2)))
        .unwrap_or(0)
}

/// The number that occurs most often; of several, the largest.
pub fn commonest(numbers: impl Iterator<Item = usize>) -> usize {
    let mut counts = BTreeMap::<usize, usize>::new();
    for number in numbers {
        *counts.entry(number).or_default() += 1;
    }
    counts.into_iter().max_by_key(|&(_, count)| count).map_or(0, |(number, _)| number)
}
