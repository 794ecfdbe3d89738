//! Opens a source, and detects its format from its content.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek};
use std::path::Path;

use super::delimited::{Delimited, Dialect};
use super::error::{InputErrorKind, Result};
use super::limits::Limit;
use super::names::trim;
use super::notes::Notes;
use super::record::{Field, NamedRow, NamedRows, Place};
use super::workbook::{self, Container};
use super::{InputSchema, Source, dialect, json, row_count, table};
use crate::tables::{Encoding, Format};
use crate::value::Fields;

/// How much of a file its format is judged by.
const HEAD_BYTES: u64 = 256 << 10;

pub fn open(source: &Source, wanted: &InputSchema, notes: &Notes) -> Result<NamedRows> {
    let (mut file, named_as) = match source {
        Source::File(path) => (open_file(path)?, Format::from_path(path)),
        Source::Stdin => (spool(io::stdin().lock())?, None),
        Source::Inline(items) | Source::Given(_, items) => {
            return ensure_no_sheet(wanted).map(|()| inline(items.clone()));
        }
    };
    if !Limit::FileBytes.allows(file.metadata()?.len()) {
        return Err(InputErrorKind::TooLarge(Limit::FileBytes));
    }
    match head(&mut file)?.as_slice() {
        [b'P', b'K', 3, 4, ..] => workbook::open(file, Container::Zip, wanted, notes),
        [0xD0, 0xCF, 0x11, 0xE0, ..] => workbook::open(file, Container::Compound, wanted, notes),
        [0x1F, 0x8B, ..] => Err(InputErrorKind::Unsupported("compressed with gzip")),
        [b'%', b'P', b'D', b'F', b'-', ..] => Err(InputErrorKind::Unsupported("a PDF document")),
        bytes => {
            ensure_no_sheet(wanted)?;
            ensure_table_text(&wanted.encoding.preview(bytes))?;
            let mark = encoding_rs::Encoding::for_bom(bytes).map(|(encoding, _)| encoding);
            let file = as_utf8(file, wanted.encoding, mark.is_some())?;
            // Our own CSV exports begin with this mark.
            let guarded = mark == Some(encoding_rs::UTF_8);
            open_text(file, named_as, guarded, wanted, notes)
        }
    }
}

fn open_file(path: &Path) -> Result<File> {
    let file = File::open(path)?;
    if file.metadata()?.is_file() { Ok(file) } else { spool(file) }
}

/// A pipe can be read only once, and decoding takes a pass of its own.
fn spool(pipe: impl Read) -> Result<File> {
    let mut file = tempfile::tempfile()?;
    io::copy(&mut pipe.take(Limit::FileBytes.maximum() + 1), &mut file)?;
    Ok(file)
}

/// Reads the start of a file, and leaves it rewound.
fn head(file: &mut File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.by_ref().take(HEAD_BYTES).read_to_end(&mut bytes)?;
    file.rewind()?;
    Ok(bytes)
}

fn ensure_no_sheet(wanted: &InputSchema) -> Result<()> {
    wanted.sheet.clone().map_or(Ok(()), |sheet| Err(InputErrorKind::NotAWorkbook(sheet)))
}

fn ensure_table_text(head: &str) -> Result<()> {
    let start: String = trim(head).chars().take(16).flat_map(char::to_lowercase).collect();
    let is_noise = |c: &char| c.is_ascii_control() && !c.is_whitespace() && *c != '\u{1B}';
    // Zeros pad the cells of some exports, but never the first bytes.
    let noise = head.chars().filter(|c| is_noise(c) && *c != '\0').count();
    if ["<!doctype", "<html", "<table", "<?xml"].iter().any(|tag| start.starts_with(tag)) {
        Err(InputErrorKind::Unsupported("an HTML or XML document"))
    } else if start.starts_with("{\\rtf") {
        Err(InputErrorKind::Unsupported("a rich text document"))
    } else if (noise > 2 && noise * 20 > head.len()) || head.chars().take(2).any(|c| c == '\0') {
        let line = head.lines().position(|line| line.chars().any(|c| is_noise(&c)));
        Err(InputErrorKind::NotText(line.unwrap_or(0) + 1))
    } else {
        Ok(())
    }
}

/// Decodes all of the file before any row is read. Plain UTF-8 is only checked, and not copied.
fn as_utf8(file: File, encoding: Encoding, has_mark: bool) -> Result<File> {
    if encoding == Encoding::default() && !has_mark {
        encoding.transcode(BufReader::new(&file), io::sink())?;
        return Ok(file);
    }
    let copy = tempfile::tempfile()?;
    encoding.transcode(BufReader::new(&file), &copy)?;
    Ok(copy)
}

fn open_text(
    mut file: File,
    named_as: Option<Format>,
    guarded: bool,
    wanted: &InputSchema,
    notes: &Notes,
) -> Result<NamedRows> {
    let head = head(&mut file)?;
    let head = String::from_utf8_lossy(&head);
    let max = Limit::Rows.maximum();
    if json::is_json(&head, named_as) {
        let open = |file, notes: &Notes| json::open(file, named_as, wanted, notes);
        return row_count::open_at_most(max, file, b"\r\n,", notes, open);
    }
    let dialect = Dialect { guarded, ..dialect::detect(&head, wanted, notes) };
    let rows = row_count::open_at_most(max, file, b"\r\n", notes, |file, notes| {
        table::open(Box::new(Delimited::new(BufReader::new(file), dialect)), wanted, notes)
    })?;
    Ok(NamedRows { separator: dialect.separator, ..rows })
}

fn inline(items: Vec<Fields>) -> NamedRows {
    let record = |(item, number): (Fields, u64)| {
        let fields =
            item.into_iter().map(|(name, value)| Field { name, value, link: None, number: None });
        Ok(NamedRow { place: Place::item(number), fields: fields.collect(), suspicion: None })
    };
    NamedRows::without_header(items.into_iter().zip(1..).map(record))
}
