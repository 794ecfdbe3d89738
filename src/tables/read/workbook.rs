//! Opens a workbook and chooses its sheet.

use std::fs::File;
use std::io::{BufReader, Seek};
use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc;
use std::{mem, thread};

use calamine::{Ods, Reader, SheetType, SheetVisible, Sheets, Xls, Xlsx, XlsxError};

use super::archive::{self, WorkbookFormat};
use super::error::{InputErrorKind, Result, bad_workbook};
use super::header::by_names;
use super::line::Line;
use super::names::{fold, listed, nearest};
use super::notes::Notes;
use super::record::{NamedRows, Stream};
use super::sheet::{Book, Sheet};
use super::{InputSchema, merged_rows, table, xls_size};

/// The kind of file around a workbook.
#[derive(Clone, Copy)]
pub enum Container {
    Zip,
    /// Holds an xls workbook, or an xlsx one that has a password.
    Compound,
}

pub fn open(
    file: File,
    container: Container,
    wanted: &InputSchema,
    notes: &Notes,
) -> Result<NamedRows> {
    let mut book = without_panics(|| load(file, container))?;
    let sheet = without_panics(|| match &wanted.sheet {
        Some(name) => named_sheet(&mut book, name),
        None => likeliest_sheet(&mut book, wanted, notes),
    })?;
    let name = sheet.name.clone();
    // In another table, a merged quantity could be counted once for each row.
    let merges = match wanted.urls {
        Some(_) => without_panics(|| sheet.merges(&mut book))?,
        None => Vec::new(),
    };
    let records = table::open(merged_rows::filled(stream(book, sheet)?, merges), wanted, notes)?;
    Ok(NamedRows { sheet: Some(name), ..records })
}

/// calamine indexes with numbers from the file, and a damaged file can make it panic.
fn without_panics<T>(read: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(read)).unwrap_or_else(|_| Err(bad_workbook("it is damaged")))
}

/// Every reader gets a `File` of its own, since another type would compile it a second time.
fn load(mut file: File, container: Container) -> Result<Book> {
    let package = match container {
        Container::Zip => Some(archive::inspect(file.try_clone()?)?),
        Container::Compound => None,
    };
    file.rewind()?;
    let mut reader = BufReader::new(file);
    let mut is_calculated = !matches!(package, Some(WorkbookFormat::Xlsx { is_calculated: false }));
    let sheets = match package {
        Some(WorkbookFormat::Xlsx { .. }) => {
            Xlsx::new(reader).map(Sheets::Xlsx).map_err(bad_workbook)
        }
        Some(WorkbookFormat::Ods) => Ods::new(reader).map(Sheets::Ods).map_err(bad_workbook),
        None => {
            let copy = || reader.get_ref().try_clone();
            if let Err(locked @ XlsxError::Password) = Xlsx::new(BufReader::new(copy()?)) {
                return Err(bad_workbook(locked));
            }
            is_calculated = xls_size::inspect(copy()?)?;
            reader.rewind()?;
            Xls::new(reader).map(Sheets::Xls).map_err(bad_workbook)
        }
    };
    Ok(Book { sheets: sheets?, is_calculated })
}

fn named_sheet(book: &mut Book, name: &str) -> Result<Sheet> {
    let found = book.sheets.sheet_names();
    let exact = found.iter().find(|sheet| *sheet == name);
    match exact.or_else(|| found.iter().find(|sheet| fold(sheet) == fold(name))) {
        Some(sheet) => Sheet::open(book, sheet),
        None => {
            let nearest = nearest(name, &found);
            Err(InputErrorKind::NoSheet { name: name.to_owned(), found, nearest })
        }
    }
}

/// How well a sheet suits the task. Earlier fields weigh more.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Fit {
    /// The required names in its header, with a column of URLs counting as `url`.
    columns: usize,
    names: usize,
    /// A sheet of notes may have a link or two.
    urls: usize,
    /// Notes and covers have one column, or one row.
    is_table: bool,
    has_cells: bool,
}

/// The first of the visible sheets that suit the task best.
fn likeliest_sheet(book: &mut Book, wanted: &InputSchema, notes: &Notes) -> Result<Sheet> {
    let mut sheets: Vec<String> = (book.sheets.sheets_metadata().iter())
        .filter(|sheet| sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible)
        .map(|sheet| sheet.name.clone())
        .collect();
    if sheets.len() < 2 {
        return Sheet::open(book, sheets.first().ok_or(InputErrorKind::Empty)?);
    }
    let required = wanted.required().count();
    let mut best: Option<(Fit, Sheet)> = None;
    for name in &sheets {
        let sheet = Sheet::open(book, name)?;
        let fit = fit(book, &sheet, wanted)?;
        if best.as_ref().is_none_or(|(best, _)| fit > *best) {
            best = Some((fit, sheet));
        }
        if fit.names == required && (fit.is_table || required > 0) {
            break;
        }
    }
    let (_, chosen) = best.ok_or(InputErrorKind::Empty)?;
    sheets.retain(|name| *name != chosen.name);
    let others = listed(&sheets);
    notes.say(format!("only this sheet was read, not {others}; --sheet chooses another"));
    Ok(chosen)
}

fn fit(book: &mut Book, sheet: &Sheet, wanted: &InputSchema) -> Result<Fit> {
    const ROWS_TO_JUDGE: usize = 60;
    let mut head = Vec::new();
    sheet.read(book, |line| {
        head.push(line);
        if head.len() < ROWS_TO_JUDGE { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })?;
    let header = by_names(&head, wanted).filter(|(index, _)| index + 1 < head.len());
    let names = header.map_or(0, |(_, names)| names);
    let urls = head.iter().filter(|line| line.has_url()).count();
    let has_urls = urls > 0 && urls * 3 >= head.len();
    let supplies_url = wanted.url().is_some() && has_urls && names < wanted.required().count();
    Ok(Fit {
        columns: names + usize::from(supplies_url),
        names,
        urls: if supplies_url { urls } else { 0 },
        is_table: has_urls || head.iter().filter(|line| line.width() > 1).count() > 1,
        has_cells: !head.is_empty(),
    })
}

/// calamine's reader borrows the workbook, so a thread owns both. It ends when the rows are dropped.
fn stream(mut book: Book, sheet: Sheet) -> Result<Stream<Line>> {
    /// Waking the other thread for each row would cost more than reading it.
    const BATCH_BYTES: usize = 64 << 10;
    let (sender, receiver) = mpsc::sync_channel(1);
    thread::Builder::new().name("sheet".to_owned()).spawn(move || {
        let (mut batch, mut size) = (Vec::new(), 0);
        let outcome = without_panics(|| {
            sheet.read(&mut book, |line| {
                size += line.size();
                batch.push(Ok(line));
                if size >= BATCH_BYTES {
                    size = 0;
                    if sender.send(mem::take(&mut batch)).is_err() {
                        return ControlFlow::Break(());
                    }
                }
                ControlFlow::Continue(())
            })
        });
        batch.extend(outcome.err().map(Err));
        // If nobody is listening, nobody needs the rest.
        let _ = sender.send(batch);
    })?;
    Ok(Box::new(receiver.into_iter().flatten()))
}
