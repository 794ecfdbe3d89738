//! Measures an xls workbook as it will be in memory, where each sheet is a full rectangle and each
//! cell has its own copy of a shared string. The record layouts are those of MS-XLS.

use std::fs::File;
use std::io::{BufReader, Read};

use bytes::Buf;
use cfb::CompoundFile;

use super::error::{Result, bad_workbook};
use super::limits::WorkbookSize;

const END: u16 = 0x000A;
const BEGIN: u16 = 0x0809;
const CONTINUE: u16 = 0x003C;
const SHEET: u16 = 0x0085;
const LAST_CALCULATION: u16 = 0x01C1;
const SHARED_STRINGS: u16 = 0x00FC;
const SHARED_STRING_CELL: u16 = 0x00FD;
const NUMBER_CELLS: u16 = 0x00BD;
/// A formula, a number in two forms, text in two forms, and a boolean or error.
const OTHER_CELLS: [u16; 6] = [0x0006, 0x0203, 0x027E, 0x0204, 0x00D6, 0x0205];

// The flags of a shared string.
const IS_WIDE: u8 = 1;
const HAS_PHONETICS: u8 = 4;
const HAS_FORMATS: u8 = 8;

/// Says whether a spreadsheet program has calculated it. Damage is left for the reader to report.
pub fn inspect(file: File) -> Result<bool> {
    let Ok(mut parts) = CompoundFile::open(BufReader::new(file)) else { return Ok(false) };
    let Ok(mut part) = parts.open_stream("Workbook").or_else(|_| parts.open_stream("Book")) else {
        return Ok(false);
    };
    let mut stream = Vec::new();
    part.read_to_end(&mut stream).map_err(bad_workbook)?;

    let globals = || records(&stream).take_while(|(kind, _)| *kind != END);
    let mut table = globals().skip_while(|(kind, _)| *kind != SHARED_STRINGS);
    let first = table.next().and_then(|(_, data)| data.get(8..)).unwrap_or_default();
    let rest = table.map_while(|(kind, data)| (kind == CONTINUE).then_some(data));
    let mut strings = SharedStrings { data: first, rest, splits_a_character: false };
    let lengths: Vec<u16> = std::iter::from_fn(|| strings.next_length()).collect();
    // calamine decodes each record alone, and would put U+FFFD in place of both halves.
    if strings.splits_a_character {
        return Err(bad_workbook("an emoji or another rare character in it would be changed"));
    }

    let (mut content_bytes, mut cells) = (0, 0);
    for (_, mut sheet) in globals().filter(|(kind, _)| *kind == SHEET) {
        let start = sheet.try_get_u32_le().ok().and_then(|start| stream.get(start as usize..));
        let SheetSize { rows, columns, bytes } = measure(start.unwrap_or_default(), &lengths);
        content_bytes += bytes;
        cells += rows * columns;
        WorkbookSize { content_bytes, cells, rows, columns }.check()?;
    }
    Ok(globals().any(|(kind, _)| kind == LAST_CALCULATION))
}

/// Each record's type and data.
fn records(mut stream: &[u8]) -> impl Iterator<Item = (u16, &[u8])> {
    std::iter::from_fn(move || {
        let kind = stream.try_get_u16_le().ok()?;
        let length = usize::from(stream.try_get_u16_le().ok()?);
        Some((kind, stream.split_off(..length)?))
    })
}

/// The rectangle that has a sheet's cells, and the bytes of their content.
struct SheetSize {
    rows: u64,
    columns: u64,
    bytes: u64,
}

fn measure(stream: &[u8], string_lengths: &[u16]) -> SheetSize {
    let (mut height, mut width, mut bytes) = (0, 0, 0);
    // A chart in the sheet begins and ends within it.
    let mut depth = 0;
    for (kind, data) in records(stream) {
        let number_at = |at: usize| data.get(at..)?.try_get_u16_le().ok().map(u64::from);
        bytes += 4 + data.len() as u64;
        let last_column = match kind {
            BEGIN => {
                depth += 1;
                None
            }
            END if depth <= 1 => break,
            END => {
                depth -= 1;
                None
            }
            SHARED_STRING_CELL => {
                let index = data.get(6..).and_then(|mut rest| rest.try_get_u32_le().ok());
                let length = index.and_then(|index| string_lengths.get(index as usize));
                bytes += length.map_or(0, |length| u64::from(*length));
                number_at(2)
            }
            NUMBER_CELLS => number_at(data.len().saturating_sub(2)),
            _ if OTHER_CELLS.contains(&kind) => number_at(2),
            _ => None,
        };
        if let Some((row, column)) = number_at(0).zip(last_column) {
            height = height.max(row + 1);
            width = width.max(column + 1);
        }
    }
    SheetSize { rows: height, columns: width, bytes }
}

/// The table of shared strings, which goes on from one record to the next.
struct SharedStrings<'s, R> {
    data: &'s [u8],
    rest: R,
    /// Whether a record has ended between the halves of a UTF-16 surrogate pair.
    splits_a_character: bool,
}

impl<'s, R: Iterator<Item = &'s [u8]>> SharedStrings<'s, R> {
    /// Passes over a string, and gives its length in characters.
    fn next_length(&mut self) -> Option<u16> {
        while self.data.is_empty() {
            self.data = self.rest.next()?;
        }
        let length = self.data.try_get_u16_le().ok()?;
        let flags = self.data.try_get_u8().ok()?;
        let mut trailing_bytes = 0;
        if flags & HAS_FORMATS != 0 {
            trailing_bytes += 4 * usize::from(self.data.try_get_u16_le().ok()?);
        }
        if flags & HAS_PHONETICS != 0 {
            trailing_bytes += self.data.try_get_u32_le().ok()? as usize;
        }
        self.skip_characters(length.into(), flags)?;
        while trailing_bytes > self.data.len() {
            trailing_bytes -= self.data.len();
            self.data = self.rest.next()?;
        }
        self.data.advance(trailing_bytes);
        Some(length)
    }

    /// Characters that go on in another record begin there with new flags.
    fn skip_characters(&mut self, mut count: usize, mut flags: u8) -> Option<()> {
        loop {
            let size = if flags & IS_WIDE == 0 { 1 } else { 2 };
            let here = count.min(self.data.len() / size);
            let characters = self.data.split_off(..here * size)?;
            count -= here;
            if count == 0 {
                return Some(());
            }
            self.splits_a_character |= size == 2 && matches!(characters.last(), Some(0xD8..=0xDB));
            self.data = self.rest.next()?;
            flags = self.data.try_get_u8().ok()?;
        }
    }
}
