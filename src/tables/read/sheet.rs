//! Reads the rows of one sheet, with their links.

use std::collections::HashMap;
use std::fs::File;
use std::io::BufReader;
use std::ops::ControlFlow;

use calamine::{Data, DataRef, Dimensions, Reader, Sheets, Xls, Xlsx};

use super::cell_text::cell_text;
use super::error::{Result, bad_workbook};
use super::limits::Limit;
use super::line::{Cell, Line};
use super::links::{hyperlink_arguments, hyperlink_target};
use super::number_format::NumberFormat;
use super::record::Place;
use super::spread_links::SpreadLinks;

/// An open workbook of any format.
pub struct Book {
    pub sheets: Sheets<BufReader<File>>,
    /// Without this, formulas whose results are all 0 or empty have only placeholders.
    pub is_calculated: bool,
}

/// A row and a column, both from 0.
type Address = (u32, u32);

/// One sheet of a workbook, with its links and formulas.
pub struct Sheet {
    pub name: String,
    extras: Extras,
}

impl Sheet {
    pub fn open(book: &mut Book, name: &str) -> Result<Self> {
        let extras = match &mut book.sheets {
            Sheets::Xlsx(sheets) => Extras::read(sheets, name, book.is_calculated)?,
            Sheets::Xls(sheets) if !book.is_calculated => Extras::read_xls(sheets, name)?,
            _ => Extras::default(),
        };
        Ok(Self { name: name.to_owned(), extras })
    }

    /// Its merged cells. The reader of ods gives none.
    pub fn merges(&self, book: &mut Book) -> Result<Vec<Dimensions>> {
        match &mut book.sheets {
            Sheets::Xlsx(book) => book.merge_cells_by_sheet_name(&self.name).map_err(bad_workbook),
            Sheets::Xls(book) => book.merge_cells_by_sheet_name(&self.name).map_err(bad_workbook),
            _ => Ok(Vec::new()),
        }
    }

    /// Hands each row that is not empty to `visit`, until that breaks.
    pub fn read(&self, book: &mut Book, visit: impl FnMut(Line) -> ControlFlow<()>) -> Result<()> {
        let mut rows = Rows { current: None, formulas: Vec::new(), visit };
        let mut spread_links = SpreadLinks::new(&self.extras.spread_links);
        if let Sheets::Xlsx(book) = &mut book.sheets {
            let mut cells = book.worksheet_cells_reader(&self.name).map_err(bad_workbook)?;
            while let Some((cell, style)) = cells.next_cell_with_style_id().map_err(bad_workbook)? {
                let format =
                    cells.styles().get(style).and_then(|style| style.number_format.as_ref());
                let format = format.map_or("", |format| &format.format_code);
                let address = cell.get_position();
                let cell = typed_cell(&Data::from(cell.get_value().clone()), format);
                let (cell, formula) = self.extras.complete(address, cell, &mut spread_links);
                if rows.add(address, cell, formula)?.is_break() {
                    return Ok(());
                }
            }
        } else {
            let range = book.sheets.worksheet_range(&self.name).map_err(bad_workbook)?;
            let (top, left) = range.start().unwrap_or_default();
            for (row, column, value) in range.used_cells() {
                let address = (top + row as u32, left + column as u32);
                let (cell, formula) =
                    self.extras.complete(address, typed_cell(value, ""), &mut spread_links);
                if rows.add(address, cell, formula)?.is_break() {
                    return Ok(());
                }
            }
        }
        let _ = rows.finish_row();
        Ok(())
    }
}

fn typed_cell(value: &Data, format: &str) -> Cell {
    let is_number = matches!(value, Data::Int(_) | Data::Float(_));
    Cell { number: is_number.then(|| NumberFormat::of(format)), ..cell_text(value, format).into() }
}

/// What a sheet keeps apart from its values.
#[derive(Default)]
struct Extras {
    links: HashMap<Address, String>,
    /// Links that cover more than one cell.
    spread_links: Vec<(Dimensions, String)>,
    formulas: HashMap<Address, Formula>,
}

enum Formula {
    /// The arguments of `HYPERLINK()`.
    Hyperlink(String),
    Uncalculated,
}

impl Extras {
    fn read(book: &mut Xlsx<BufReader<File>>, sheet: &str, is_calculated: bool) -> Result<Self> {
        let mut extras = Self::default();
        for link in book.hyperlinks_by_sheet_name(sheet).map_err(bad_workbook)? {
            let Some(mut target) = link.target else { continue };
            // Excel stores a URL's fragment as a place within the target.
            if let Some(fragment) = link.location.filter(|fragment| !fragment.is_empty()) {
                target = format!("{target}#{fragment}");
            }
            if link.range.start == link.range.end {
                extras.links.insert(link.range.start, target);
            } else {
                extras.spread_links.push((link.range, target));
            }
        }
        let mut cells = book.worksheet_cells_reader(sheet).map_err(bad_workbook)?;
        let (mut shared_bytes, mut zeros, mut has_results) = (0, Vec::new(), is_calculated);
        while let Some(cell) = cells.next_cell_with_formula().map_err(bad_workbook)? {
            // Any number of cells can share one stored string, and each counts in full.
            if let DataRef::SharedString(text) = cell.value {
                shared_bytes += text.len();
                Limit::FileBytes.check(shared_bytes, Place::row(u64::from(cell.pos.0) + 1))?;
            }
            let Some(formula) = cell.formula else { continue };
            if let Some(arguments) = hyperlink_arguments(&formula) {
                extras.formulas.insert(cell.pos, Formula::Hyperlink(arguments.to_owned()));
            } else if cell.value == DataRef::Empty {
                extras.formulas.insert(cell.pos, Formula::Uncalculated);
            } else if !has_results && cell.value == DataRef::Float(0.0) {
                zeros.push(cell.pos);
            } else {
                has_results = true;
            }
        }
        if !has_results {
            extras.formulas.extend(zeros.into_iter().map(|at| (at, Formula::Uncalculated)));
        }
        Ok(extras)
    }

    /// In this format every formula has a result, so a script writes 0 or empty text.
    fn read_xls(book: &mut Xls<BufReader<File>>, sheet: &str) -> Result<Self> {
        let formulas = book.worksheet_formula(sheet).map_err(bad_workbook)?;
        let values = book.worksheet_range(sheet).map_err(bad_workbook)?;
        let (top, left) = formulas.start().unwrap_or_default();
        let addresses = || {
            formulas.used_cells().map(|(row, column, _)| (top + row as u32, left + column as u32))
        };
        let is_placeholder =
            |at| values.get_value(at).is_some_and(|value| *value == 0.0 || *value == "");
        let mut extras = Self::default();
        if addresses().all(is_placeholder) {
            extras.formulas.extend(addresses().map(|at| (at, Formula::Uncalculated)));
        }
        Ok(extras)
    }

    /// The cell at an address, and the arguments of its `HYPERLINK()` formula.
    fn complete(
        &self,
        address: Address,
        cell: Cell,
        spread_links: &mut SpreadLinks,
    ) -> (Cell, Option<String>) {
        let spread = || spread_links.at(address.0, address.1).map(str::to_owned);
        // A link outlives the text of a cell that was cleared.
        let link = if cell.text.is_empty() {
            None
        } else {
            self.links.get(&address).cloned().or_else(spread)
        };
        match self.formulas.get(&address) {
            Some(Formula::Hyperlink(arguments)) => {
                (Cell { uncalculated: cell.text.is_empty(), link, ..cell }, Some(arguments.clone()))
            }
            Some(Formula::Uncalculated) => (Cell { uncalculated: true, ..Cell::default() }, None),
            None => (Cell { link, ..cell }, None),
        }
    }
}

/// Gathers cells, which arrive in reading order, into rows.
struct Rows<F> {
    current: Option<Line>,
    /// The current row's `HYPERLINK()` formulas, which may refer to cells further right.
    formulas: Vec<(usize, String)>,
    visit: F,
}

impl<F: FnMut(Line) -> ControlFlow<()>> Rows<F> {
    fn add(
        &mut self,
        (row, column): Address,
        cell: Cell,
        formula: Option<String>,
    ) -> Result<ControlFlow<()>> {
        if cell.is_empty() {
            return Ok(ControlFlow::Continue(()));
        }
        let (place, column) = (Place::row(u64::from(row) + 1), column as usize);
        Limit::Columns.check(column.saturating_add(1), place)?;
        Limit::CellBytes.check(cell.text.len(), place)?;
        let is_new_row = self.current.as_ref().is_some_and(|line| line.place != place);
        let flow = if is_new_row { self.finish_row() } else { ControlFlow::Continue(()) };

        let line = self.current.get_or_insert_with(|| Line { place, cells: Vec::new() });
        line.cells.resize(line.cells.len().max(column + 1), Cell::default());
        line.cells[column] = cell;
        // Any number of cells can share one stored string. Measuring now and then is enough.
        if column % 16 == 0 {
            Limit::RowBytes.check(line.size(), place)?;
        }
        self.formulas.extend(formula.map(|arguments| (column, arguments)));
        Ok(flow)
    }

    fn finish_row(&mut self) -> ControlFlow<()> {
        let Some(mut line) = self.current.take() else { return ControlFlow::Continue(()) };
        for (column, arguments) in self.formulas.drain(..) {
            let text_in = |other: usize| {
                line.cells.get(other).filter(|cell| !cell.uncalculated).map(|cell| &*cell.text)
            };
            if let Some(target) = hyperlink_target(&arguments, line.place.number, text_in) {
                let cell = &mut line.cells[column];
                cell.link = Some(target);
                cell.uncalculated = false;
            }
        }
        (self.visit)(line)
    }
}
