//! Inputs that are too large, under a cap on memory and processor time.

use std::io::{Cursor, Write};

use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use super::limits::{MIB, capped};
use crate::support::Project;

const TASK: &str = "done_when.checks.ok = 'item.id != \"\"'";

/// A sound workbook of one item, with empty tags after the end of one part to make it this large.
fn workbook(swollen: &str, size: usize) -> Vec<u8> {
    let mut workbook = rust_xlsxwriter::Workbook::new();
    workbook.add_worksheet().write_column(0, 0, ["id", "one"]).unwrap();
    let mut sound = ZipArchive::new(Cursor::new(workbook.save_to_buffer().unwrap())).unwrap();
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    let filler = format!("<a/>{}", " ".repeat(4092));
    for index in 0..sound.len() {
        let mut part = sound.by_index(index).unwrap();
        let name = String::from_utf8_lossy(part.name_raw()).into_owned();
        zip.start_file(&name, SimpleFileOptions::default().compression_level(Some(1))).unwrap();
        let mut length = std::io::copy(&mut part, &mut zip).unwrap() as usize;
        while name == swollen && length < size {
            length += zip.write(&filler.as_bytes()[..filler.len().min(size - length)]).unwrap();
        }
    }
    zip.finish().unwrap().into_inner()
}

#[test]
fn a_workbook_may_hold_256_mib_of_text() {
    let project = Project::completing(TASK);
    project.write("in.xlsx", workbook("xl/sharedStrings.xml", 256 * MIB));
    capped(&project, "run task.toml --input in.xlsx").exits(0);
    project.write("in.xlsx", workbook("xl/sharedStrings.xml", 256 * MIB + 1));
    capped(&project, "run task.toml --input in.xlsx").exits(2).logs("256 MiB");
}

#[test]
fn a_workbook_that_unpacks_to_more_than_2_gib_is_refused_whatever_it_declares() {
    const SHEET: &str = "xl/worksheets/sheet1.xml";
    let (project, honest) = (Project::completing(TASK), workbook(SHEET, 64 * MIB));
    let declaring = |size: usize| {
        let real = regex::bytes::Regex::new(r"(?-u)\x00\x00\x00\x04(..\x00\x00)").unwrap();
        let size = (size as u32).to_le_bytes();
        let changed = |found: &regex::bytes::Captures| [&size, &found[1]].concat();
        project.write("in.xlsx", real.replace_all(&honest, changed));
        capped(&project, "run task.toml --input in.xlsx")
    };
    declaring(64 * MIB).exits(0);
    declaring(2048 * MIB).exits(2).logs("2 GiB");
    declaring(MIB).exits(2).logs("larger than its declared");
}

#[test]
fn more_than_ten_million_rows_are_refused_before_any_is_stored() {
    let project = Project::completing(TASK);
    project.write("in.csv", format!("id\n{}", "a\n".repeat(10_000_001)));
    // Storing them would pass this cap on the size of a file, which is some megabytes.
    let ended = project.shell("ulimit -f 20000 && exec \"$0\" run task.toml --input in.csv");
    ended.exits(2).logs("line 10000002 is over the limit of 10 million rows");
}

fn record(kind: u16, parts: &[&[u8]]) -> Vec<u8> {
    let data = parts.concat();
    [&kind.to_le_bytes()[..], &(data.len() as u16).to_le_bytes(), &data].concat()
}

/// An xls workbook whose shared strings are "id", 30,000 letters over five records, and "last".
/// Each sheet lists its cells as a row, a column and the number of a string.
fn xls(sheets: &[Vec<(u16, u16, u32)>]) -> Vec<u8> {
    xls_with(sheets, &[], &[])
}

/// The same, with more records for the workbook and for each sheet.
fn xls_with(sheets: &[Vec<(u16, u16, u32)>], globals: &[u8], more_cells: &[u8]) -> Vec<u8> {
    let begin = |kind: u8| record(0x809, &[&[0, 6, kind, 0], &[0; 12]]);
    let end = record(0xA, &[]);
    let (narrow, wide) = (b"x".repeat(8000), b"x\0".repeat(3000));
    let strings = [
        globals.to_vec(),
        // The first string has one run of formatting.
        record(
            0xFC,
            &[&[0; 8], b"\x02\0\x08\x01\0id\0\0\0\0", &30_000_u16.to_le_bytes(), &[0], &narrow],
        ),
        record(0x3C, &[&[1], &wide]),
        record(0x3C, &[&[0], &narrow]),
        record(0x3C, &[&[0], &narrow]),
        record(0x3C, &[&[1], &wide, b"\x04\0\0last"]),
    ]
    .concat();
    let entry = |start: usize, name: u8| {
        record(0x85, &[&(start as u32).to_le_bytes(), &[0, 0, 1, 0, name]])
    };
    let first = begin(5).len() + sheets.len() * entry(0, 0).len() + strings.len() + end.len();
    let (mut entries, mut contents) = (Vec::new(), Vec::new());
    for (cells, name) in sheets.iter().zip(b'a'..) {
        entries.extend(entry(first + contents.len(), name));
        contents.extend(begin(0x10));
        for (row, column, string) in cells {
            contents.extend(record(
                0xFD,
                &[&row.to_le_bytes(), &column.to_le_bytes(), &[0, 0], &string.to_le_bytes()],
            ));
        }
        contents.extend([more_cells, &end].concat());
    }
    let mut file = cfb::CompoundFile::create(Cursor::new(Vec::new())).unwrap();
    let stream = [begin(5), entries, strings, end, contents].concat();
    file.create_stream("Workbook").unwrap().write_all(&stream).unwrap();
    file.into_inner().into_inner()
}

#[test]
fn an_xls_workbook_is_measured_before_it_is_held_in_memory() {
    let project = Project::completing(TASK);
    let check = |sheets: &[Vec<(u16, u16, u32)>]| {
        project.write("in.xls", xls(sheets));
        capped(&project, "check task.toml --input in.xls")
    };
    let filled_with = |string| {
        let cells = (1..40_000).flat_map(|row| [(row, 0, string), (row, 1, string)]);
        vec![[(0, 0, 0)].into_iter().chain(cells).collect()]
    };
    check(&[vec![(0, 0, 0), (1, 0, 1), (2, 0, 2)]]).exits(0);
    check(&filled_with(1)).exits(2).logs("2 GiB");
    check(&[vec![(0, 0, 0), (65_535, 255, 2)]]).exits(2).logs("row 65536 and column 256");
    assert!(!check(&filled_with(2)).stderr.contains("2 GiB"));
}

#[test]
fn an_xls_formula_that_a_script_left_without_a_result_is_refused() {
    let project = Project::completing(TASK);
    let check = |result: [u8; 8], globals: &[u8]| {
        // The formula `=7`, in the second row.
        let formula = record(6, &[&[1, 0, 0, 0, 0, 0], &result, &[0; 6], &[3, 0, 0x1E, 7, 0]]);
        project.write("in.xls", xls_with(&[vec![(0, 0, 0)]], globals, &formula));
        project.run("check task.toml --input in.xls")
    };
    check([3, 0, 0, 0, 0, 0, 0xFF, 0xFF], &[]).exits(2).logs("never calculated");
    check([0; 8], &[]).exits(2).logs("never calculated");
    check(7_f64.to_le_bytes(), &[]).exits(0);
    check([0; 8], &record(0x1C1, &[&[0xC1, 1, 0, 0, 0x80, 0x38, 1, 0]])).exits(0);
}

#[test]
fn an_xls_text_that_would_lose_a_character_is_refused() {
    let project = Project::completing(TASK);
    let mut file = xls(&[vec![(0, 0, 0), (1, 0, 1)]]);
    // The last character before a record ends becomes the first half of an emoji.
    let at = file.windows(4).position(|bytes| bytes == b"x\0\x3C\0").unwrap();
    file[at..at + 2].copy_from_slice(&0xD83D_u16.to_le_bytes());
    project.write("in.xls", file);
    project.run("check task.toml --input in.xls").exits(2).logs("save it again as xlsx");
}
