//! Opens a source, and tells its format from its content.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek};
use std::path::Path;

use super::delimited::{Delimited, Dialect};
use super::error::Problem;
use super::limits::Limit;
use super::names::trim;
use super::notes::Notes;
use super::record::{Field, Place, Record, Records};
use super::workbook::Container;
use super::{Source, Wanted, dialect, json, row_count, table, workbook};
use crate::tables::Format;
use crate::tables::encoding::{self, Detected};
use crate::value::{Fields, Value};

/// How much of a file its format is judged by.
const HEAD_BYTES: u64 = 256 << 10;

pub fn open(source: &Source, wanted: &Wanted, notes: &Notes) -> Result<Records, Problem> {
    let (mut file, named_as) = match source {
        Source::File(path) => (open_file(path)?, Format::from_path(path)),
        Source::Stdin => (spool(io::stdin().lock())?, None),
        Source::Inline(items) => return refuse_sheet(wanted).map(|()| inline(items.clone())),
    };
    if !Limit::FileBytes.allows(file.metadata()?.len()) {
        return Err(Problem::TooLarge(Limit::FileBytes));
    }
    match head(&mut file)?.as_slice() {
        [b'P', b'K', 3, 4, ..] => workbook::open(file, Container::Zip, wanted, notes),
        [0xD0, 0xCF, 0x11, 0xE0, ..] => workbook::open(file, Container::Compound, wanted, notes),
        [0x1F, 0x8B, ..] => Err(Problem::Unsupported("compressed with gzip")),
        [b'%', b'P', b'D', b'F', b'-', ..] => Err(Problem::Unsupported("a PDF document")),
        bytes => {
            refuse_sheet(wanted)?;
            refuse_non_table(&encoding::decode_text(bytes))?;
            open_text(file, named_as, wanted, notes)
        }
    }
}

fn open_file(path: &Path) -> Result<File, Problem> {
    let file = File::open(path)?;
    if file.metadata()?.is_file() { Ok(file) } else { spool(file) }
}

/// A pipe can be read only once, and telling the encoding takes a pass of its own.
fn spool(pipe: impl Read) -> Result<File, Problem> {
    let mut file = tempfile::tempfile()?;
    io::copy(&mut pipe.take(Limit::FileBytes.most() + 1), &mut file)?;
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

fn refuse_sheet(wanted: &Wanted) -> Result<(), Problem> {
    wanted.sheet.clone().map_or(Ok(()), |sheet| Err(Problem::NotAWorkbook(sheet)))
}

fn refuse_non_table(head: &str) -> Result<(), Problem> {
    let start: String = trim(head).chars().take(16).flat_map(char::to_lowercase).collect();
    let is_noise = |c: &char| c.is_ascii_control() && !c.is_whitespace() && *c != '\u{1B}';
    // Zeros pad the cells of some exports, but never the first bytes.
    let noise = head.chars().filter(|c| is_noise(c) && *c != '\0').count();
    if ["<!doctype", "<html", "<table", "<?xml"].iter().any(|tag| start.starts_with(tag)) {
        Err(Problem::Unsupported("an HTML or XML document"))
    } else if start.starts_with("{\\rtf") {
        Err(Problem::Unsupported("a rich text document"))
    } else if (noise > 2 && noise * 20 > head.len()) || head.chars().take(2).any(|c| c == '\0') {
        Err(Problem::Unsupported("neither a workbook nor text in a usual encoding"))
    } else {
        Ok(())
    }
}

fn open_text(
    mut file: File,
    named_as: Option<Format>,
    wanted: &Wanted,
    notes: &Notes,
) -> Result<Records, Problem> {
    let detected = encoding::detect(BufReader::new(&file))?;
    if let Detected::Guessed(encoding) = detected {
        let name = encoding.name();
        notes.say(format!(
            "is not UTF-8 and was read as {name}; if letters are wrong, save as UTF-8"
        ));
    }
    if detected != Detected::Utf8 {
        let utf8 = tempfile::tempfile()?;
        file.rewind()?;
        encoding::transcode(detected.encoding(), BufReader::new(&file), &utf8)?;
        file = utf8;
    }
    let head = head(&mut file)?;
    let head = String::from_utf8_lossy(&head);
    if json::is_json(&head, named_as) {
        let open = |file, notes: &Notes| json::open(file, named_as, wanted, notes);
        return open_within_limit(file, b"\r\n,", notes, open);
    }
    let guarded = detected == Detected::Evident(encoding_rs::UTF_8);
    let dialect = Dialect { guarded, ..dialect::detect(&head, wanted, notes) };
    open_within_limit(file, b"\r\n", notes, |file, notes| {
        table::open(Box::new(Delimited::new(BufReader::new(file), dialect)), wanted, notes)
    })
}

fn open_within_limit(
    mut file: File,
    row_ends: &[u8],
    notes: &Notes,
    open: impl Fn(File, &Notes) -> Result<Records, Problem>,
) -> Result<Records, Problem> {
    row_count::refuse_more_than(Limit::Rows.most() as usize, &mut file, row_ends, &open)?;
    open(file, notes)
}

fn inline(items: Vec<Fields>) -> Records {
    let field = |(name, value)| match value {
        Value::Text(_) | Value::List(_) | Value::Map(_) => Field { name, value, link: None },
        scalar => Field { name, value: scalar.to_string().into(), link: None },
    };
    let record = move |(item, number): (Fields, u64)| {
        Ok(Record { place: Place::item(number), fields: item.into_iter().map(field).collect() })
    };
    Records::without_header(Box::new(items.into_iter().zip(1..).map(record)))
}
