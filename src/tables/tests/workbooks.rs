use std::io::{Cursor, Write};

use rust_xlsxwriter::{ExcelDateTime, Format, Formula, Url, Workbook, Worksheet};
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use super::*;

fn sheet(name: &str, rows: &[&[&str]]) -> Worksheet {
    let mut sheet = Worksheet::new();
    sheet.set_name(name).unwrap();
    for (number, row) in (0..).zip(rows) {
        sheet.write_row(number, 0, row.iter().copied()).unwrap();
    }
    sheet
}

fn saved(sheets: impl IntoIterator<Item = Worksheet>) -> Vec<u8> {
    let mut book = Workbook::new();
    sheets.into_iter().for_each(|sheet| book.push_worksheet(sheet));
    book.save_to_buffer().unwrap()
}

fn zipped(parts: &[(&str, &str)]) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in parts {
        archive.start_file(*name, SimpleFileOptions::default()).unwrap();
        archive.write_all(content.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

/// A workbook whose column `value` has one cell, given as XML.
fn with_raw_cell(cell: &str) -> Vec<u8> {
    let text = |text| format!(r#"<c t="inlineStr"><is><t>{text}</t></is></c>"#);
    let (id, value) = (text("id"), text("value"));
    let rows = format!("<row>{id}{value}</row><row>{}{cell}</row>", text("A"));
    let relationship = |kind: &str, target: &str| {
        let kind =
            format!("http://schemas.openxmlformats.org/officeDocument/2006/relationships/{kind}");
        format!(
            r#"<Relationships><Relationship Id="r1" Type="{kind}" Target="{target}"/></Relationships>"#
        )
    };
    zipped(&[
        ("_rels/.rels", &relationship("officeDocument", "xl/workbook.xml")),
        ("xl/workbook.xml", r#"<workbook><sheets><sheet name="S" r:id="r1"/></sheets></workbook>"#),
        ("xl/_rels/workbook.xml.rels", &relationship("worksheet", "worksheets/s.xml")),
        ("xl/worksheets/s.xml", &format!("<worksheet><sheetData>{rows}</sheetData></worksheet>")),
    ])
}

#[test]
fn numbers_and_dates_become_plain_text() {
    let cases = [
        (0.1 + 0.2, "General", "0.3"),
        (4_006_381_333_931.0, "General", "4006381333931"),
        (0.000_000_12, "0.00E+00", "0.00000012"),
        (123.0, "00000", "00123"),
        (123_456.0, "0000", "123456"),
        (12_345.0, "000\\-0000", "001-2345"),
        (1299.0, "#,##0.00\\ [$€-407]", "1299.00"),
        (-12.5, "\"Rs.\" 0.00;[Red]-0.00", "-12.50"),
        (1.005, "0.00", "1.005"),
        (0.15, "0.000%", "0.15"),
        (45_352.0, "dd/mm/yyyy", "2024-03-01"),
        (45_352.75, "m/d/yy h:mm", "2024-03-01T18:00:00"),
        (0.5, "h:mm", "12:00:00"),
        (1.5, "[h]:mm", "36:00:00"),
    ];
    let mut values = sheet("Values", &[&["value"]]);
    for (row, (number, format, _)) in (1..).zip(cases) {
        values.write_with_format(row, 0, number, &Format::new().set_num_format(format)).unwrap();
    }
    assert_eq!(read(saved([values]), &needing(&["value"])).column("value"), cases.map(|c| c.2));
}

#[test]
fn a_table_is_found_anywhere_on_its_sheet() {
    let rows: [&[&str]; 5] =
        [&["Stock"], &[], &["", "SKU ", "Sold"], &[], &["", " 007", "", "", "ask"]];
    let mut stock = sheet("Stock", &rows);
    let date = ExcelDateTime::from_ymd(2024, 3, 1).unwrap();
    stock.write_with_format(4, 2, date, &Format::new().set_num_format("d mmm")).unwrap();
    let read = read(saved([stock]), &keyed(&["sku"]));
    assert_eq!((read.keys(), read.numbers()), (vec!["007"], vec![5]));
    assert_eq!(read.column("Sold"), ["2024-03-01"]);
    assert_eq!(read.column("column_5"), ["ask"]);
}

#[test]
fn the_sheet_is_the_first_that_suits_or_the_one_named() {
    let mut hidden = sheet("Old", &[&["sku", "n"], &["Z", "1"]]);
    hidden.set_hidden(true);
    let book = saved([
        sheet("Notes", &[&["Read me"], &["Ask Ann"]]),
        hidden,
        sheet("March", &[&["sku", "n"], &["A", "1"]]),
        sheet("April", &[&["sku", "n"], &["B", "1"]]),
    ]);
    let chosen = read(&book, &keyed(&["sku"]));
    assert_eq!(chosen.keys(), ["A"]);
    chosen.assert_note(r#"sheet "March": only this sheet was read, not "Notes", "April""#);
    assert_eq!(read(&book, &InputSchema::default()).column("sku"), ["A"]);

    let on = |name: &str| InputSchema { sheet: Some(name.to_owned()), ..keyed(&["sku"]) };
    assert_eq!(read(&book, &on("april")).keys(), ["B"]);
    assert_refused(&book, &on("Aprl"), r#"(the nearest is "April")"#);
    assert_refused(&book, &on("Notes"), r#"sheet "Notes": has no column "sku""#);
}

#[test]
fn links_are_followed() {
    let link = |url: &str, text: &str| Url::new(url).set_text(text);
    let mut links = sheet("Links", &[&["url", "id"]]);
    links.write(1, 0, link("https://a.example/1#blue", "open")).unwrap();
    links.write(2, 0, link("https://a.example/2/long", "https://a.example/2/…")).unwrap();
    links.write(3, 0, link("https://a.example/old", "https://a.example/3")).unwrap();
    links.write(4, 0, Formula::new(r#"=HYPERLINK("https://a.example/4?a=1,2","open")"#)).unwrap();
    links.write(5, 0, Formula::new(r#"=HYPERLINK("https://a.example/" & $B6, "open")"#)).unwrap();
    links.write(5, 1, 5).unwrap();
    let read = read(saved([links]), &keyed(&["url"]));
    let paths = ["1#blue", "2/long", "3", "4?a=1,2", "5"];
    assert_eq!(read.keys(), paths.map(|path| format!("https://a.example/{path}")));
    read.assert_note("took the URL shown, though its link differs: row 4");
}

#[test]
fn a_linked_name_keeps_its_text_and_supplies_its_link() {
    let mut products = sheet("Products", &[&["Product"]]);
    products.write(1, 0, Url::new("https://a.example/1").set_text("Blue mug")).unwrap();
    products.write(2, 0, "Tea").unwrap();
    let read = read(saved([sheet("Notes", &[&["Read me"]]), products]), &keyed(&["url"]));
    assert_eq!(read.keys(), ["https://a.example/1", "row 3"]);
    assert_eq!(read.column("Product"), ["Blue mug", "Tea"]);
    assert_eq!(read.columns, ["Product", "url"]);
}

#[test]
fn a_formula_gives_its_saved_result() {
    let wanted = needing(&["value"]);
    for (cell, text) in [
        ("<c><f>1+1</f><v>2</v></c>", "2"),
        (r#"<c t="str"><f>IF(1,"","x")</f><v></v></c>"#, ""),
        (r#"<c t="str"><f>IF(1,"","x")</f><v/></c>"#, ""),
        (r#"<c t="e"><f>NA()</f><v>#N/A</v></c>"#, "#N/A"),
    ] {
        assert_eq!(read(with_raw_cell(cell), &wanted).column("value"), [text], "{cell}");
    }
    let uncalculated = with_raw_cell("<c><f>1+1</f><v/></c>");
    assert_refused(&uncalculated, &wanted, r#"row 2 has a formula in column "value""#);
    read(&uncalculated, &needing(&["id"])).assert_note("never calculated");
}

#[test]
fn the_zero_that_a_script_writes_for_a_formula_is_no_result() {
    let wanted = needing(&["value"]);
    assert_eq!(read(with_raw_cell("<c><f>1-1</f><v>0</v></c>"), &wanted).column("value"), ["0"]);
    let written = |results: [&str; 2]| {
        let mut values = sheet("Values", &[&["id", "value"], &["A"], &["B"]]);
        for (row, result) in (1..).zip(results) {
            values.write(row, 1, Formula::new("=C1").set_result(result)).unwrap();
        }
        saved([values])
    };
    assert_refused(written(["0", "0"]), &wanted, "never calculated");
    assert_eq!(read(written(["0", "3"]), &wanted).column("value"), ["0", "3"]);
}

#[test]
fn a_number_with_more_digits_than_a_spreadsheet_keeps_is_doubted() {
    for (number, is_doubted) in [
        ("400638133393110", false),
        ("4006381333931123", false),
        ("4006381333931120", true),
        ("4006381333931124000", true),
    ] {
        let book = with_raw_cell(&format!("<c><v>{number}</v></c>"));
        let found = read(&book, &needing(&["value"]));
        assert_eq!(found.column("value"), [number]);
        assert_eq!(found.rows[0].doubt.is_some(), is_doubted, "{number}");
        assert!(read(&book, &needing(&["id"])).rows[0].doubt.is_none());
    }
}

/// An ods workbook of rows, each with its text, its number of cells and how often it repeats.
fn ods(rows: &[(&str, u32, u32)]) -> Vec<u8> {
    let row = |&(text, columns, rows): &(&str, u32, u32)| {
        let kind = if text.is_empty() { "" } else { r#"office:value-type="string""# };
        format!(
            r#"<table:table-row table:number-rows-repeated="{rows}"><table:table-cell {kind}
            table:number-columns-repeated="{columns}"><text:p>{text}</text:p></table:table-cell></table:table-row>"#
        )
    };
    let rows: String = rows.iter().map(row).collect();
    zipped(&[
        ("mimetype", "application/vnd.oasis.opendocument.spreadsheet"),
        ("META-INF/manifest.xml", "<manifest:manifest/>"),
        ("content.xml", &format!(r#"<table:table table:name="S">{rows}</table:table>"#)),
    ])
}

#[test]
fn an_ods_workbook_is_read_unless_its_repeats_are_over_the_limit() {
    let wanted = keyed(&["sku"]);
    let padded = ods(&[("SKU", 1, 1), ("007", 1, 1), ("", 16_384, 1_048_574)]);
    assert_eq!(read(padded, &wanted).keys(), ["007"]);
    assert_refused(ods(&[("SKU", 1, 1), ("007", 90, 1_000_000)]), &wanted, "2 GiB unpacked");
    let stray = |columns| ods(&[("SKU", 1, 1), ("007", 1, 1), ("", 1, 100_000), ("x", columns, 1)]);
    assert_refused(stray(500), &wanted, "row 100003 and column 500");
    assert_eq!(read(stray(1), &wanted).keys(), ["007", "x"]);
}

#[test]
fn damaged_and_oversized_workbooks_are_refused() {
    let wanted = InputSchema::default();
    let mut book = saved([sheet("S", &[&["sku"], &["A"]])]);
    assert_refused(&book[..book.len() / 2], &wanted, "not a workbook that can be read");
    assert_refused([0xD0, 0xCF, 0x11, 0xE0, 1, 2], &wanted, "not a workbook that can be read");
    assert_refused(zipped(&[("list.csv", "a\n1\n")]), &wanted, "a zip archive");
    assert_refused(with_raw_cell(r#"<c r="ZZZZ2"><v>1</v></c>"#), &wanted, "column");

    // The unpacked size is 24 bytes into an entry of the archive's directory.
    let entry = book.windows(4).position(|bytes| bytes == b"PK\x01\x02").unwrap();
    book[entry + 24..entry + 28].copy_from_slice(&(3_u32 << 30).to_le_bytes());
    assert_refused(&book, &wanted, "limit of 2 GiB unpacked");
    book[entry + 24..entry + 28].copy_from_slice(&1_u32.to_le_bytes());
    assert_refused(&book, &wanted, "not a workbook that can be read");
}

#[test]
fn a_stray_cell_far_to_the_right_belongs_to_its_row_alone() {
    let mut stock = sheet("Stock", &[&["sku", "name"], &["a", "Jug"], &["b"]]);
    stock.write_string(1, 16_383, "note").unwrap();
    let read = read(saved([stock]), &keyed(&["sku"]));
    assert_eq!(read.keys(), ["a", "b"]);
    assert_eq!(read.column("name"), ["Jug", ""]);
}

#[test]
fn a_shared_string_counts_in_full_for_each_cell() {
    let (mut stock, long) = (sheet("Stock", &[&["sku"]]), "x".repeat(32_000));
    for (row, column) in (1..=700).flat_map(|row| (0..100).map(move |column| (row, column))) {
        stock.write_string(row, column, &long).unwrap();
    }
    assert_refused(saved([stock]), &keyed(&["sku"]), "2 GiB");
}
