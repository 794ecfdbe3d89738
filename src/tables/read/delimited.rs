//! Splits CSV and its relatives into cells.
//!
//! The `csv` crate cannot do this. It does not say whether a cell was quoted, which decides what is
//! trimmed. It lets an unclosed quote swallow rows, drops the quotes of `"Classic" mug`, does not
//! see a quote after a space, and has no limit on the size of a row.

use std::io::{self, BufRead};

use super::error::{InputErrorKind, Result};
use super::limits::Limit;
use super::line::{Cell, Line};
use super::names::trim;
use super::record::Place;
use crate::tables::formula_guard;

/// How a text file writes its cells.
#[derive(Clone, Copy, Debug, Default)]
pub struct Dialect {
    /// With none, each line is one cell.
    pub separator: Option<char>,
    /// `#` begins a comment. In a table, only a line with no separator can be one.
    pub comments: bool,
    /// The file may be an export of ours, with apostrophes before formulas.
    pub guarded: bool,
}

/// The rows of UTF-8 text, without those that are empty.
pub struct Delimited<R> {
    reader: R,
    dialect: Dialect,
    /// The current line with its line end, and how much of it has been used.
    text: String,
    used: usize,
    number: u64,
    fenced: bool,
}

impl<R: BufRead> Delimited<R> {
    pub fn new(reader: R, dialect: Dialect) -> Self {
        Self { reader, dialect, text: String::new(), used: 0, number: 0, fenced: false }
    }

    fn next_line(&mut self) -> Result<Option<Line>> {
        while self.advance()? {
            if self.is_outside_table() {
                continue;
            }
            let mut line = Line { place: Place::line(self.number), cells: Vec::new() };
            let mut size = 0;
            loop {
                let text = self.cell(line.place)?;
                size += text.len();
                line.cells.push(Cell::from(text));
                Limit::RowBytes.check(size, line.place)?;
                Limit::Columns.check(line.cells.len(), line.place)?;
                match self.dialect.separator {
                    Some(separator) if self.rest().starts_with(separator) => {
                        self.used += separator.len_utf8();
                    }
                    _ => break,
                }
            }
            if line.width() > 0 {
                return Ok(Some(line));
            }
        }
        Ok(None)
    }

    /// Moves to the next line, which may end in LF, CRLF or CR.
    fn advance(&mut self) -> Result<bool> {
        let mut bytes = std::mem::take(&mut self.text).into_bytes();
        bytes.clear();
        self.used = 0;
        self.number += 1;
        while !matches!(bytes.last(), Some(b'\n' | b'\r')) {
            let buffer = self.reader.fill_buf()?;
            let end = buffer.iter().position(|byte| matches!(byte, b'\n' | b'\r'));
            let length = end.map_or(buffer.len(), |end| end + 1);
            if length == 0 {
                break;
            }
            bytes.extend_from_slice(&buffer[..length]);
            self.reader.consume(length);
            Limit::RowBytes.check(bytes.len(), Place::line(self.number))?;
        }
        if bytes.ends_with(b"\r") && self.reader.fill_buf()?.starts_with(b"\n") {
            bytes.push(b'\n');
            self.reader.consume(1);
        }
        self.text = String::from_utf8(bytes).map_err(io::Error::other)?;
        Ok(!self.text.is_empty())
    }

    fn is_outside_table(&mut self) -> bool {
        let text = trim(&self.text);
        let is_fence = text.starts_with("```") && (self.fenced || self.number == 1);
        self.fenced |= is_fence;
        let is_comment = self.dialect.comments
            && is_comment(text)
            && !self.dialect.separator.is_some_and(|separator| self.text.contains(separator));
        let is_dos_end_mark = text == "\u{1A}";
        is_fence
            || is_comment
            || is_dos_end_mark
            || (self.number == 1 && declared_separator(&self.text).is_some())
    }

    fn rest(&self) -> &str {
        &self.text[self.used..]
    }

    /// The length of what lies before the next separator or the line's end.
    fn until_separator(&self) -> usize {
        let end = self.dialect.separator.and_then(|separator| self.rest().find(separator));
        end.unwrap_or(self.rest().len())
    }

    fn cell(&mut self, row: Place) -> Result<String> {
        let (start, opened_on) = (self.used, self.number);
        let plain = &self.text[start..start + self.until_separator()];
        if trim(plain).starts_with('"')
            && let Some(quote) = plain.find('"')
        {
            self.used += quote + 1;
            let text = self.quoted()?;
            let after = self.until_separator();
            let is_closed = trim(&self.rest()[..after]).is_empty();
            if is_closed {
                self.used += after;
                let text = without_text_formula(&text);
                let text = if self.dialect.guarded { formula_guard::remove(text) } else { text };
                return Ok(text.to_owned());
            }
            if self.number != opened_on {
                // What seemed to close the quote opens a cell of a later row.
                return Err(InputErrorKind::UnclosedQuote(Place::line(opened_on)));
            }
            // As in `"Classic" mug`, the quotes are part of the text.
        }
        self.used += self.until_separator();
        let mut text = &self.text[start..self.used];
        if self.dialect.comments && self.dialect.separator.is_none() {
            text = without_comment(text);
        }
        Limit::CellBytes.check(trim(text).len(), row)?;
        Ok(without_text_formula(trim(text)).to_owned())
    }

    /// Reads past the closing quote, over as many lines as it takes.
    fn quoted(&mut self) -> Result<String> {
        let opened = Place::line(self.number);
        let mut text = String::new();
        loop {
            let quote = self.rest().find('"');
            text.push_str(&self.rest()[..quote.unwrap_or(self.rest().len())]);
            if !Limit::CellBytes.allows(text.len()) {
                return Err(InputErrorKind::EndlessQuote(opened));
            }
            match quote {
                Some(quote) => {
                    self.used += quote + 1;
                    if !self.rest().starts_with('"') {
                        return Ok(text);
                    }
                    text.push('"');
                    self.used += 1;
                }
                None if self.advance()? => {}
                None => return Err(InputErrorKind::UnclosedQuote(opened)),
            }
        }
    }
}

impl<R: BufRead> Iterator for Delimited<R> {
    type Item = Result<Line>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_line().transpose()
    }
}

/// The separator that a first line such as `sep=;` names for Excel.
pub fn declared_separator(text: &str) -> Option<char> {
    let line = text.split(['\r', '\n']).next()?.trim_matches('"');
    let (word, rest) = line.split_at_checked(4)?;
    let separator = rest.chars().next()?;
    let is_alone = rest.trim_matches([separator, ' ']).is_empty();
    (word.eq_ignore_ascii_case("sep=") && is_alone).then_some(separator)
}

/// A spreadsheet's error value, such as `#N/A`, is a row that a person should see.
fn is_comment(line: &str) -> bool {
    const ERRORS: [&str; 7] = ["#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!"];
    line.starts_with('#') && !ERRORS.contains(&line)
}

/// A `#` with no space before it belongs to the URL.
fn without_comment(line: &str) -> &str {
    line.find(" # ").or_else(|| line.find("\t#")).map_or(line, |end| &line[..end])
}

/// Some programs write `="00123"`, so that Excel keeps the zeros.
fn without_text_formula(text: &str) -> &str {
    (text.strip_prefix("=\"").and_then(|rest| rest.strip_suffix('"')))
        .filter(|digits| !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()))
        .unwrap_or(text)
}
