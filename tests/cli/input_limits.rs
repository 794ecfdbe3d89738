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
