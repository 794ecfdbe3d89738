//! Names the cells of each row after the header, and leaves out the rows that are not items.

use std::collections::HashSet;
use std::iter::Peekable;
use std::sync::Arc;

use super::Wanted;
use super::error::Problem;
use super::header::{Start, locate};
use super::line::{Cell, Line};
use super::links::is_whole_url;
use super::names::{fold, trim};
use super::notes::Notes;
use super::record::{Field, Record, Records, Stream, Unit, sample};
use super::totals::{Sums, is_totals};
use super::units::is_units;

struct Column {
    name: Arc<str>,
    role: Role,
    required: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Text,
    /// The name says that a cell's link matters more than its label.
    Links,
    /// It has no name, and appears only in the rows that fill it.
    Unnamed,
}

struct Table {
    lines: Peekable<Stream<Line>>,
    header: Option<Line>,
    columns: Vec<Column>,
    taken_names: HashSet<Arc<str>>,
    sums: Sums,
    notes: Notes,
}

pub fn open(mut lines: Stream<Line>, wanted: &Wanted, notes: &Notes) -> Result<Records, Problem> {
    let head = sample(&mut lines, Line::size)?;
    let start = locate(&head, wanted);
    let (Start::Header(above) | Start::Data(above)) = start;
    let mut head = head.into_iter();
    for line in head.by_ref().take(above) {
        notes.say_of("skipped above the table", line.place);
    }
    let header = if start == Start::Header(above) { head.next() } else { None };
    if let (Some(_), [first, second, ..]) = (&header, head.as_slice())
        && is_units(first, second)
    {
        notes.say_of("skipped as a row of units", first.place);
        head.next();
    }
    let mut table = Table {
        lines: (Box::new(head.map(Ok).chain(lines)) as Stream<Line>).peekable(),
        header: None,
        columns: Vec::new(),
        taken_names: HashSet::new(),
        sums: Sums::default(),
        notes: notes.clone(),
    };
    if let Some(header) = header {
        table.name_columns(header, wanted)?;
    }
    let named = table.columns.iter().filter(|column| column.role != Role::Unnamed);
    let header = named.map(|column| column.name.clone()).collect();
    Ok(Records { header, sheet: None, rows: Box::new(table) })
}

impl Table {
    fn name_columns(&mut self, header: Line, wanted: &Wanted) -> Result<(), Problem> {
        let names: Vec<&str> = header.cells.iter().map(|cell| trim(&cell.text)).collect();
        // Made-up names must not take one that the header uses further right.
        self.taken_names = names.iter().map(|&name| name.into()).collect();
        let mut seen = HashSet::new();
        for name in names {
            let folded = fold(name);
            if name.is_empty() {
                self.add_unnamed();
                continue;
            }
            let is_repeat = !seen.insert(name);
            if is_repeat && let Some(used) = wanted.all().find(|used| fold(used) == folded) {
                let found = vec![name.to_owned(); 2];
                return Err(Problem::AmbiguousColumn { name: used.to_owned(), found });
            }
            let holds_links = folded.ends_with("url") || folded.ends_with("link");
            let name = if is_repeat { self.free_name(name) } else { name.into() };
            self.columns.push(Column {
                name,
                role: if holds_links { Role::Links } else { Role::Text },
                required: wanted.required().any(|required| fold(required) == folded),
            });
        }
        self.header = Some(header);
        Ok(())
    }

    fn add_unnamed(&mut self) {
        let name = self.free_name(&format!("column_{}", self.columns.len() + 1));
        self.columns.push(Column { name, role: Role::Unnamed, required: false });
    }

    fn free_name(&mut self, base: &str) -> Arc<str> {
        let mut name: Arc<str> = base.into();
        let mut count = 1;
        while !self.taken_names.insert(name.clone()) {
            count += 1;
            name = format!("{base}_{count}").into();
        }
        name
    }

    fn next_record(&mut self) -> Result<Option<Record>, Problem> {
        while let Some(line) = self.lines.next().transpose()? {
            if self.repeats_header(&line) {
                self.notes.say_of("skipped as a repeat of the header", line.place);
                continue;
            }
            if self.lines.peek().is_none() && is_totals(&line) {
                if self.sums.appear_in(&line) {
                    self.notes.say_of("skipped as a row of totals", line.place);
                    continue;
                }
                self.notes.say_of("read as an item, though it may be a row of totals", line.place);
            }
            self.sums.add(&line);
            return self.record(line).map(Some);
        }
        Ok(None)
    }

    /// Files that were joined end to end have the header more than once.
    fn repeats_header(&self, line: &Line) -> bool {
        self.header.as_ref().is_some_and(|header| {
            let is_unlike_data =
                self.columns.len() > 1 || self.columns.iter().any(|c| c.role == Role::Links);
            is_unlike_data
                && header.filled().map(|cell| &cell.text).eq(line.filled().map(|cell| &cell.text))
        })
    }

    fn record(&mut self, Line { place, mut cells }: Line) -> Result<Record, Problem> {
        let found = cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1);
        let expected = self.columns.len();
        // In text, a cell too many means that one was split and that those after it have moved.
        if found > expected && place.unit == Unit::Line && self.header.is_some() {
            return Err(Problem::SurplusCells { place, found, expected });
        }
        while self.columns.len() < found {
            self.add_unnamed();
        }
        cells.resize(self.columns.len(), Cell::default());

        let mut fields = Vec::with_capacity(cells.len());
        for (column, cell) in self.columns.iter().zip(cells) {
            if cell.uncalculated {
                if column.required {
                    return Err(Problem::Uncalculated { place, column: column.name.to_string() });
                }
                self.notes.say_of("formulas that were never calculated were read as empty", place);
            }
            if column.role == Role::Unnamed && cell.is_empty() {
                continue;
            }
            let (text, link) = match cell.link {
                Some(link) if is_whole_url(&cell.text) => {
                    if link.trim_end_matches('/') != cell.text.trim_end_matches('/') {
                        self.notes.say_of("took the URL shown, though its link differs", place);
                    }
                    (cell.text, None)
                }
                Some(link) if column.role == Role::Links || cell.text.is_empty() => (link, None),
                link => (cell.text, link),
            };
            fields.push(Field { name: column.name.clone(), value: text.into(), link });
        }
        Ok(Record { place, fields })
    }
}

impl Iterator for Table {
    type Item = Result<Record, Problem>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_record().transpose()
    }
}
