//! The export as an Excel workbook.

use std::io::{self, Seek, Write};

use rust_decimal::Decimal;
use rust_xlsxwriter::{Format, Workbook, Worksheet, XlsxError};

use super::{ExportRow, Failure, RESULTS, Rows, Table};
use crate::text::shorten;
use crate::value::Value;

const MAX_COLUMNS: usize = 16_384;
const MAX_DATA_ROWS: u32 = 1_048_575;
/// In UTF-16 units, as Excel counts.
const MAX_CELL_UNITS: usize = 32_767;
/// A piece of a long text fits in a cell even if each character takes two units.
const MAX_PIECE_CHARS: usize = 16_000;
const LONG_TEXT_SHEET: &str = "Long text";
/// Excel rounds a number that has more digits.
const MAX_DIGITS: u32 = 15;

pub fn write(
    Table { name, columns, rows }: Table<Rows>,
    other: Option<Table<Vec<ExportRow>>>,
    out: &mut impl Write,
) -> Result<(), Failure> {
    if columns.len() > MAX_COLUMNS {
        return Err(Failure::TooManyColumns(columns.len()));
    }
    let mut book = Workbook::new();
    let mut results = Series::new(&mut book, name, &columns, MAX_DATA_ROWS)?;
    let for_people = || Series::new(&mut book, "Needs a person", &columns, MAX_DATA_ROWS);
    let mut for_people = (name == RESULTS).then(for_people).transpose()?;
    let mut long_texts = LongTexts::default();
    for row in rows {
        let mut row = row?;
        long_texts.shorten(&mut book, &mut row)?;
        results.append(&mut book, &row.cells)?;
        if let Some(for_people) = for_people.as_mut().filter(|_| row.needs_person) {
            for_people.append(&mut book, &row.cells)?;
        }
    }
    let mut all: Vec<Series> = [results].into_iter().chain(for_people).collect();
    if let Some(Table { name, columns, rows }) = other {
        let mut series = Series::new(&mut book, name, &columns, MAX_DATA_ROWS)?;
        for mut row in rows {
            long_texts.shorten(&mut book, &mut row)?;
            series.append(&mut book, &row.cells)?;
        }
        all.push(series);
    }

    let mut sheets = Vec::new();
    for series in all.into_iter().chain(long_texts.series) {
        sheets.extend(series.finish()?.into_iter().enumerate());
    }
    // The first sheet of each series comes before any continuation.
    sheets.sort_by_key(|(index, _)| *index > 0);
    let is_large = sheets.iter().any(|(_, sheet)| sheet.bytes > 1 << 29);
    for (_, sheet) in sheets {
        book.push_worksheet(sheet.cells);
    }
    // Going through a file keeps a failure to write `out`, such as a closed pipe, recognisable.
    let mut packed = tempfile::tempfile()?;
    book.use_zip_large_file(is_large).save_to_writer(&mut packed)?;
    packed.rewind()?;
    io::copy(&mut packed, out)?;
    Ok(())
}

/// A table that goes on in "Results 2" when "Results" is full.
struct Series {
    name: &'static str,
    columns: Vec<String>,
    capacity: u32,
    full: Vec<Sheet>,
    current: Sheet,
}

impl Series {
    fn new(
        book: &mut Workbook,
        name: &'static str,
        columns: &[String],
        capacity: u32,
    ) -> Result<Self, XlsxError> {
        let current = Sheet::new(book, name, columns)?;
        Ok(Self { name, columns: columns.to_vec(), capacity, full: Vec::new(), current })
    }

    fn append(&mut self, book: &mut Workbook, cells: &[Value]) -> Result<(), XlsxError> {
        if self.current.last_row == self.capacity {
            let name = format!("{} {}", self.name, self.full.len() + 2);
            let next = Sheet::new(book, &name, &self.columns)?;
            self.full.push(std::mem::replace(&mut self.current, next));
        }
        self.current.append(cells)
    }

    fn finish(mut self) -> Result<Vec<Sheet>, XlsxError> {
        self.full.push(self.current);
        self.full.iter_mut().try_for_each(Sheet::finish)?;
        Ok(self.full)
    }
}

struct Sheet {
    cells: Worksheet,
    last_row: u32,
    widths: Vec<usize>,
    /// A rough size, to know when the archive needs 64-bit offsets.
    bytes: u64,
}

impl Sheet {
    fn new(book: &mut Workbook, name: &str, columns: &[String]) -> Result<Self, XlsxError> {
        const FILTER_BUTTON: usize = 2;
        let mut cells = book.new_worksheet_with_constant_memory()?;
        cells.set_name(name)?.set_freeze_panes(1, 0)?;
        cells.write_row_with_format(0, 0, columns, &Format::new().set_bold())?;
        let widths = columns.iter().map(|name| name.chars().count() + FILTER_BUTTON).collect();
        Ok(Self { cells, last_row: 0, widths, bytes: 0 })
    }

    fn append(&mut self, cells: &[Value]) -> Result<(), XlsxError> {
        const MARKUP_OF_A_CELL: u64 = 50;
        self.last_row += 1;
        let row = self.last_row;
        for ((column, cell), width) in (0..).zip(cells).zip(&mut self.widths) {
            let text = cell.to_string();
            *width = text.chars().count().max(*width);
            self.bytes += text.len() as u64 + MARKUP_OF_A_CELL;
            match (cell, exact_number(cell, &text)) {
                (Value::Bool(truth), _) => self.cells.write_boolean(row, column, *truth)?,
                (Value::Float(number), _) if number.is_finite() => {
                    self.cells.write_number(row, column, *number)?
                }
                (_, Some((number, format))) => {
                    self.cells.write_number_with_format(row, column, number, &format)?
                }
                _ => self.cells.write_string(row, column, text)?,
            };
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<(), XlsxError> {
        for (column, width) in (0..).zip(&self.widths) {
            self.cells.set_column_width(column, (width + 2).clamp(8, 60) as f64)?;
        }
        if let Some(last_column) = self.widths.len().checked_sub(1) {
            self.cells.autofilter(0, 0, self.last_row, last_column as u16)?;
        }
        Ok(())
    }
}

/// A whole or decimal number that Excel can hold exactly, and a format that shows all its digits.
fn exact_number(cell: &Value, text: &str) -> Option<(f64, Format)> {
    let number = match cell {
        Value::Int(number) => Decimal::from(*number),
        Value::Decimal(number) => *number,
        _ => return None,
    };
    if number.normalize().mantissa().unsigned_abs() >= 10_u128.pow(MAX_DIGITS) {
        return None;
    }
    let format = format!("{:.*}", number.scale() as usize, 0.0);
    Some((text.parse().ok()?, Format::new().set_num_format(format)))
}

/// The sheet that holds, in pieces, the texts that are too long for a cell.
#[derive(Default)]
struct LongTexts {
    series: Option<Series>,
    count: i64,
}

impl LongTexts {
    fn shorten(&mut self, book: &mut Workbook, row: &mut ExportRow) -> Result<(), XlsxError> {
        row.cells.iter_mut().try_for_each(|cell| self.move_out(book, cell))
    }

    /// Leaves the start of a long text in its cell, with a pointer to the whole.
    fn move_out(&mut self, book: &mut Workbook, cell: &mut Value) -> Result<(), XlsxError> {
        let text = cell.to_string();
        if text.len() <= MAX_CELL_UNITS || text.encode_utf16().count() <= MAX_CELL_UNITS {
            return Ok(());
        }
        let series = match &mut self.series {
            Some(series) => series,
            none => {
                let columns = ["number", "part", "text"].map(String::from);
                none.insert(Series::new(book, LONG_TEXT_SHEET, &columns, MAX_DATA_ROWS)?)
            }
        };
        self.count += 1;
        let characters: Vec<char> = text.chars().collect();
        for (part, piece) in (1_i64..).zip(characters.chunks(MAX_PIECE_CHARS)) {
            let piece = String::from_iter(piece);
            series.append(book, &[self.count.into(), part.into(), piece.into()])?;
        }
        let (start, number) = (shorten(&text, 1000), self.count);
        *cell =
            format!("{start} [cut: see number {number} on the sheet \"{LONG_TEXT_SHEET}\"]").into();
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_sheet_goes_on_in_the_next() {
        let mut book = Workbook::new();
        let mut series = Series::new(&mut book, "Results", &["n".to_owned()], 2).unwrap();
        for number in 0..5 {
            series.append(&mut book, &[Value::Int(number)]).unwrap();
        }
        let sheets = series.finish().unwrap();
        let sheets: Vec<_> = sheets.iter().map(|s| (s.cells.name(), s.last_row)).collect();
        assert_eq!(
            sheets,
            [("Results".into(), 2), ("Results 2".into(), 2), ("Results 3".into(), 1)]
        );
    }
}
