//! Checks a zipped workbook against the limits before any of it is held in memory.

use std::fs::File;
use std::io::{self, BufRead, BufReader};

use zip::ZipArchive;

use super::error::{InputErrorKind, Result, bad_workbook};
use super::limits::Limit;
use super::ods_size;

/// The format of a zipped workbook.
#[derive(Clone, Copy)]
pub enum WorkbookFormat {
    Xlsx {
        /// False if it asks to be calculated when it is opened, as one that a script wrote does.
        is_calculated: bool,
    },
    Ods,
}

pub fn inspect(file: File) -> Result<WorkbookFormat> {
    let mut archive = ZipArchive::new(BufReader::new(file)).map_err(bad_workbook)?;
    let has = |name| archive.index_for_name(name).is_some();
    let is_ods = has("content.xml");
    if has("xl/workbook.bin") {
        return Err(InputErrorKind::Unsupported("a binary Excel workbook (xlsb)"));
    } else if !is_ods && !has("[Content_Types].xml") && !has("xl/workbook.xml") {
        let other = "a zip archive that is not an xlsx or ods workbook";
        return Err(InputErrorKind::Unsupported(other));
    }

    let mut declared = 0_u64;
    for index in 0..archive.len() {
        let size = archive.by_index_raw(index).map_err(bad_workbook)?.size();
        declared = declared.saturating_add(size);
    }
    if !Limit::FileBytes.allows(declared) {
        return Err(InputErrorKind::TooLarge(Limit::FileBytes));
    }
    for index in 0..archive.len() {
        let part = archive.by_index(index).map_err(bad_workbook)?;
        let size = part.size();
        if is_held_whole(part.name_raw()) && !Limit::SharedBytes.allows(size) {
            return Err(InputErrorKind::TooLarge(Limit::SharedBytes));
        }
        check_part(BufReader::new(part))?;
    }
    if is_ods {
        ods_size::check(BufReader::new(archive.by_name("content.xml").map_err(bad_workbook)?))?;
        return Ok(WorkbookFormat::Ods);
    }
    let settings = archive.by_name("xl/workbook.xml").ok();
    let settings = settings.and_then(|part| io::read_to_string(part).ok()).unwrap_or_default();
    let asks = [r#"fullCalcOnLoad="1""#, r#"fullCalcOnLoad="true""#];
    Ok(WorkbookFormat::Xlsx { is_calculated: !asks.iter().any(|it| settings.contains(it)) })
}

/// An xlsx file's sheets are streamed, and these are not.
fn is_held_whole(name: &[u8]) -> bool {
    let name = String::from_utf8_lossy(name).to_lowercase();
    ["sharedstrings", "styles", "workbook.xml"].iter().any(|part| name.contains(part))
}

/// Unpacks a part, since its declared size is only a claim. The reader stops at that size.
fn check_part(mut part: impl BufRead) -> Result<()> {
    let is_xml = part.fill_buf().map_err(bad_workbook)?.iter().take(4).any(|&b| b == b'<');
    let mut since_tag = 0;
    loop {
        let bytes = part.fill_buf().map_err(bad_workbook)?;
        let length = bytes.len();
        if length == 0 {
            return Ok(());
        }
        since_tag = if bytes.contains(&b'<') { 0 } else { since_tag + length };
        if is_xml && !Limit::RowBytes.allows(since_tag) {
            return Err(InputErrorKind::TooLarge(Limit::CellBytes));
        }
        part.consume(length);
    }
}
