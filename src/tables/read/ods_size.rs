//! Measures an ods workbook as it will be in memory, where its repeated cells are written out.

use std::io::BufRead;

use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};

use super::error::{Result, bad_workbook};
use super::limits::WorkbookSize;

/// Sizes are floats because products of repeat counts overflow integers.
#[derive(Default)]
struct Extent {
    row: f64,
    row_repeats: f64,
    column: f64,
    cell_repeats: f64,
    /// The rectangle of the current sheet that has values. Empty cells beyond it cost nothing.
    height: f64,
    width: f64,
    /// The cells of the earlier sheets' rectangles.
    earlier_cells: f64,
    bytes: f64,
}

impl Extent {
    fn add_text(&mut self, length: f64) {
        self.bytes += length * self.row_repeats * self.cell_repeats;
    }

    fn cells(&self) -> f64 {
        self.earlier_cells + self.height * self.width
    }

    fn size(&self) -> WorkbookSize {
        WorkbookSize {
            content_bytes: self.bytes as u64,
            cells: self.cells() as u64,
            rows: self.height as u64,
            columns: self.width as u64,
        }
    }

    fn enter(&mut self, tag: &BytesStart) {
        match tag.name().as_ref() {
            "table:table" => {
                *self = Self { bytes: self.bytes, earlier_cells: self.cells(), ..Self::default() }
            }
            "table:table-row" => {
                self.row_repeats = count(tag, "table:number-rows-repeated");
                self.row += self.row_repeats;
                self.column = 0.0;
            }
            "table:table-cell" | "table:covered-table-cell" => {
                self.cell_repeats = count(tag, "table:number-columns-repeated");
                self.column += self.cell_repeats;
                let is_content =
                    |name: &str| name.starts_with("office:") || name == "table:formula";
                if tag.attributes().flatten().any(|attribute| is_content(attribute.key.as_ref())) {
                    self.height = self.row;
                    self.width = self.width.max(self.column);
                    self.add_text(tag.len() as f64);
                }
            }
            "text:s" => self.add_text(count(tag, "text:c")),
            _ => {}
        }
    }
}

pub fn check(content: impl BufRead) -> Result<()> {
    let mut xml = Reader::from_reader(content);
    let (mut extent, mut buffer) = (Extent::default(), Vec::new());
    loop {
        extent.size().check()?;
        buffer.clear();
        match xml.read_event_into(&mut buffer).map_err(bad_workbook)? {
            Event::Start(tag) | Event::Empty(tag) => extent.enter(&tag),
            Event::Text(text) if !text.trim().is_empty() => extent.add_text(text.len() as f64),
            Event::GeneralRef(_) => extent.add_text(1.0),
            Event::Eof => return Ok(()),
            _ => {}
        }
    }
}

fn count(tag: &BytesStart, name: &str) -> f64 {
    let attribute = tag.try_get_attribute(name).ok().flatten();
    attribute.and_then(|attribute| attribute.value.parse::<u64>().ok()).unwrap_or(1) as f64
}
