//! Names the cells of each row after the header, and marks the rows that may not be items.

use std::collections::{HashMap, HashSet, VecDeque};
use std::iter::{self, Peekable};
use std::sync::Arc;

use super::InputSchema;
use super::doubt::Suspicion;
use super::error::{InputErrorKind, Result};
use super::header::{Start, locate};
use super::line::{Cell, Line};
use super::links::is_whole_url;
use super::names::{fold, trim};
use super::notes::Notes;
use super::preamble::possible_rows;
use super::record::{Field, NamedRow, NamedRows, Stream, Unit, sample};
use super::totals::Totals;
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
    /// Doubtful rows from the top of the table, which come before `lines`.
    doubtful: VecDeque<(Line, Suspicion)>,
    lines: Peekable<Stream<Line>>,
    /// The filled cells of the header, if there is one.
    headings: Vec<String>,
    /// Whether its rows have numbers or URLs, and so can be told from a line of labels.
    has_values: bool,
    /// How many cells a whole line has. Some programs end each with a separator.
    usual_length: usize,
    columns: Vec<Column>,
    /// The places of those that have names.
    named: Vec<usize>,
    /// Each with the last number that was added to it, to tell a repeat from it.
    taken_names: HashMap<Arc<str>, usize>,
    totals: Totals,
    notes: Notes,
}

pub fn open(mut lines: Stream<Line>, wanted: &InputSchema, notes: &Notes) -> Result<NamedRows> {
    let head = sample(&mut lines, Line::size)?;
    let start = locate(&head, wanted);
    let (Start::Header(above) | Start::Data(above)) = start;
    let has_header = start == Start::Header(above);
    let are_possible_rows = possible_rows(&head[..above], &head[above..], has_header);
    let mut head = head.into_iter();
    let mut doubtful = VecDeque::new();
    for (is_possible_row, line) in are_possible_rows.into_iter().zip(head.by_ref()) {
        if is_possible_row {
            doubtful.push_back((line, Suspicion::AboveHeader));
        } else {
            notes.say_of("skipped above the table", line.place);
        }
    }
    let header = if has_header { head.next() } else { None };
    if let (Some(_), [first, second, ..]) = (&header, head.as_slice())
        && is_units(first, second)
    {
        doubtful.extend(head.next().map(|line| (line, Suspicion::Units)));
    }
    let header_length = header.as_ref().map(|line| line.cells.len());
    let whole_lines = head.as_slice().iter().filter(|line| !line.may_have_split_number());
    let shortest = whole_lines.map(|line| line.cells.len()).min();
    let usual_length = header_length.map_or(usize::MAX, |it| it.max(shortest.unwrap_or(0)));
    let mut table = Table {
        usual_length,
        has_values: head.as_slice().first().is_some_and(|line| !line.is_labels()),
        doubtful,
        lines: (Box::new(head.map(Ok).chain(lines)) as Stream<Line>).peekable(),
        headings: Vec::new(),
        columns: Vec::new(),
        named: Vec::new(),
        taken_names: HashMap::new(),
        totals: Totals::default(),
        notes: notes.clone(),
    };
    if let Some(header) = header {
        table.name_columns(header, wanted)?;
    }
    let named = table.columns.iter().filter(|column| column.role != Role::Unnamed);
    let header = named.map(|column| column.name.clone()).collect();
    let rows = Box::new(iter::from_fn(move || table.next_record().transpose()));
    Ok(NamedRows { header, sheet: None, separator: None, rows })
}

impl Table {
    fn name_columns(&mut self, header: Line, wanted: &InputSchema) -> Result<()> {
        let names: Vec<&str> = header.cells.iter().map(|cell| trim(&cell.text)).collect();
        // Made-up names must not take one that the header uses further right.
        self.taken_names = names.iter().map(|&name| (name.into(), 1)).collect();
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
                return Err(InputErrorKind::AmbiguousColumn { name: used.to_owned(), found });
            }
            let holds_links = folded.ends_with("url") || folded.ends_with("link");
            let name = if is_repeat { self.free_name(name) } else { name.into() };
            self.named.push(self.columns.len());
            self.columns.push(Column {
                name,
                role: if holds_links { Role::Links } else { Role::Text },
                required: wanted.required().any(|required| fold(required) == folded),
            });
        }
        self.headings = header.filled().map(|cell| cell.text.clone()).collect();
        Ok(())
    }

    fn add_unnamed(&mut self) {
        let name = self.free_name(&format!("column_{}", self.columns.len() + 1));
        self.columns.push(Column { name, role: Role::Unnamed, required: false });
    }

    fn free_name(&mut self, base: &str) -> Arc<str> {
        let mut name: Arc<str> = base.into();
        let mut count = self.taken_names.get(base).copied().unwrap_or(1);
        while self.taken_names.contains_key(&name) {
            count += 1;
            name = format!("{base}_{count}").into();
        }
        self.taken_names.insert(name.clone(), 1);
        self.taken_names.insert(base.into(), count);
        name
    }

    fn next_record(&mut self) -> Result<Option<NamedRow>> {
        if let Some((line, suspicion)) = self.doubtful.pop_front() {
            return self.record(line, Some(suspicion)).map(Some);
        }
        while let Some(line) = self.lines.next().transpose()? {
            let suspicion = if self.repeats_header(&line) {
                // In one column of words, an item can be spelled like the header.
                let is_certain =
                    self.columns.len() > 1 || self.columns.iter().any(|c| c.role == Role::Links);
                if is_certain {
                    self.notes.say_of("skipped as a repeat of the header", line.place);
                    continue;
                }
                Some(Suspicion::Header)
            } else if self.is_another_header(&line) {
                return Err(InputErrorKind::ReorderedHeader(line.place));
            } else if line.is_rule() {
                Some(Suspicion::Rule)
            } else if line.cells.len() > self.usual_length && line.may_have_split_number() {
                Some(Suspicion::SplitNumber)
            } else {
                let is_last = self.lines.peek().is_none();
                self.totals.check(&line, is_last).then_some(Suspicion::Totals)
            };
            return self.record(line, suspicion).map(Some);
        }
        Ok(None)
    }

    /// Files that were joined end to end have the header more than once.
    fn repeats_header(&self, line: &Line) -> bool {
        let mut cells = line.filled();
        let is_next =
            |heading: &String| cells.next().is_some_and(|it| it.text.eq_ignore_ascii_case(heading));
        !self.headings.is_empty() && self.headings.iter().all(is_next) && cells.next().is_none()
    }

    /// Whether a line has all of the headings, or is a line of labels that are mostly headings.
    fn is_another_header(&self, line: &Line) -> bool {
        let is_in_line =
            |heading: &&String| line.filled().any(|it| it.text.eq_ignore_ascii_case(heading));
        if self.has_values && line.is_labels() {
            let shared = self.headings.iter().filter(is_in_line).count();
            shared > 1 && (shared == self.headings.len() || 2 * shared >= line.width())
        } else {
            self.headings.len() > 1 && self.headings.iter().all(|it| is_in_line(&it))
        }
    }

    fn record(&mut self, line: Line, mut suspicion: Option<Suspicion>) -> Result<NamedRow> {
        let found = line.extent();
        let Line { place, cells } = line;
        let expected = self.columns.len();
        // In text, a cell too many means that one was split and that those after it have moved.
        if found > expected && place.unit == Unit::Line && !self.headings.is_empty() {
            return Err(InputErrorKind::SurplusCells { place, found, expected });
        }
        while self.columns.len() < found {
            self.add_unnamed();
        }
        // A stray cell far to the right must not make every row as wide.
        let left_out =
            self.named[self.named.partition_point(|place| *place < cells.len())..].iter();
        let left_out = left_out.map(|place| (&self.columns[*place], Cell::default()));

        let mut fields = Vec::with_capacity(self.named.len());
        for (column, cell) in self.columns.iter().zip(cells).chain(left_out) {
            if cell.uncalculated {
                if column.required && suspicion.is_none() {
                    let column = column.name.to_string();
                    return Err(InputErrorKind::Uncalculated { place, column });
                }
                self.notes.say_of("formulas that were never calculated were read as empty", place);
            }
            if column.required && cell.may_be_rounded() {
                suspicion.get_or_insert(Suspicion::RoundedNumber);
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
            fields.push(Field {
                name: column.name.clone(),
                value: text.into(),
                link,
                number: cell.number,
            });
        }
        Ok(NamedRow { place, fields, suspicion })
    }
}
