use std::path::Path;
use std::{fs, io};

use calamine::{Data, Reader, Xlsx};

use super::*;
use crate::tables::export::ExportError;
use crate::tables::{ExportRow, Format, export};
use crate::value::Value;

fn decimal(text: &str) -> Value {
    Value::Decimal(text.parse().unwrap())
}

/// Exports keys from 1 and the given values. The second item needs a person.
fn export_to(path: &Path, format: Format, values: &[Value]) -> Result<u64, ExportError> {
    let rows = (1..).zip(values).map(|(key, value)| {
        let cells = vec![Value::Int(key), value.clone()];
        Ok::<_, io::Error>(ExportRow { cells, results: 2, needs_person: key == 2 })
    });
    export(format, &["key".to_owned(), "value".to_owned()], rows, None, Some(path))
}

fn exported(format: Format, values: &[Value]) -> Vec<u8> {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("export");
    assert_eq!(export_to(&path, format, values).unwrap(), values.len() as u64);
    fs::read(path).unwrap()
}

fn text(format: Format, values: &[Value]) -> String {
    String::from_utf8(exported(format, values)).unwrap()
}

fn column_of(book: &[u8], sheet: &str, column: usize) -> Vec<Data> {
    let range = Xlsx::new(io::Cursor::new(book)).unwrap().worksheet_range(sheet).unwrap();
    range.rows().skip(1).map(|row| row[column].clone()).collect()
}

#[test]
fn the_format_follows_the_extension() {
    assert_eq!(Format::from_path(Path::new("a.b/Prices.XLSX")), Some(Format::Xlsx));
    assert_eq!(Format::from_path(Path::new("prices.ndjson")), Some(Format::Jsonl));
    assert_eq!(Format::from_path(Path::new("csv")), None);
}

#[test]
fn json_has_one_object_a_line() {
    let values = [decimal("1299.00"), Value::Null];
    let (first, second) = (r#"{"key":1,"value":"1299.00"}"#, r#"{"key":2,"value":null}"#);
    assert_eq!(text(Format::Json, &values), format!("[\n{first},\n{second}\n]\n"));
    assert_eq!(text(Format::Jsonl, &values), format!("{first}\n{second}\n"));
    assert_eq!(text(Format::Json, &[]), "[]\n");
}

#[test]
fn csv_guards_formulas_but_not_negative_numbers() {
    let values = ["=1+1".into(), "-2+3".into(), "-1.5".into(), decimal("-12.50"), "＠a".into()];
    assert_eq!(
        text(Format::Csv, &values),
        "\u{FEFF}\"key\",\"value\"\r\n1,\"'=1+1\"\r\n2,\"'-2+3\"\r\n3,-1.5\r\n4,-12.50\r\n5,\"'＠a\"\r\n"
    );
}

#[test]
fn exports_read_back_as_the_same_text() {
    let texts = [
        "007",
        "=1+1",
        "'=1",
        "''@a",
        "'plain",
        "-",
        "-inf",
        "+44 20",
        "a,\"b\";\nc",
        "",
        "茶",
        "=\"1\"",
        "_x000D_",
    ];
    let mut values = texts.map(Value::from).to_vec();
    values.extend([decimal("1299.00"), decimal("-0.50"), Value::Int(i64::MAX), true.into()]);
    for format in [Format::Json, Format::Jsonl, Format::Csv, Format::Xlsx] {
        let mut values = values.clone();
        if format != Format::Xlsx {
            values.extend([" padded ".into(), "\t=1".into()]);
        }
        let texts: Vec<String> = values.iter().map(Value::to_string).collect();
        let read = read(exported(format, &values), &keyed(&["key"]));
        assert_eq!(read.column("value"), texts, "{format:?}");
    }
}

#[test]
fn xlsx_has_real_numbers_and_a_sheet_for_people() {
    let too_precise = "1234567890.1234567";
    let values = [decimal("12.50"), "007".into(), true.into(), "=1+1".into(), decimal(too_precise)];
    let book = exported(Format::Xlsx, &values);
    let string = |text: &str| Data::String(text.to_owned());
    assert_eq!(
        column_of(&book, "Results", 1),
        [Data::Float(12.5), string("007"), Data::Bool(true), string("=1+1"), string(too_precise)]
    );
    assert_eq!(column_of(&book, "Needs a person", 1), [string("007")]);
    let sheets = Xlsx::new(io::Cursor::new(&book)).unwrap().sheet_names();
    assert_eq!(sheets, ["Results", "Needs a person"]);

    let mut archive = zip::ZipArchive::new(io::Cursor::new(&book)).unwrap();
    let xml = io::read_to_string(archive.by_name("xl/worksheets/sheet1.xml").unwrap()).unwrap();
    for markup in [r#"state="frozen""#, r#"<autoFilter ref="A1:B6""#, "customWidth"] {
        assert!(xml.contains(markup), "{markup}");
    }
}

#[test]
fn text_too_long_for_a_cell_is_kept_on_a_sheet_of_its_own() {
    let long = "😀".repeat(20_000);
    let book = exported(Format::Xlsx, &[long.as_str().into()]);
    let pointer = column_of(&book, "Results", 1)[0].to_string();
    assert!(pointer.ends_with(r#"[cut: see number 1 on the sheet "Long text"]"#));
    assert_eq!(
        column_of(&book, "Long text", 2).iter().map(Data::to_string).collect::<String>(),
        long
    );
}

#[test]
fn a_failed_export_leaves_the_old_file_whole() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("export");
    fs::write(&path, "old").unwrap();
    for format in [Format::Json, Format::Jsonl, Format::Csv, Format::Xlsx] {
        let good =
            ExportRow { cells: vec!["x".repeat(20_000).into()], results: 1, needs_person: false };
        let rows = [Ok(good), Err(io::Error::other("the store is damaged"))];
        let error =
            export(format, &["a".to_owned()], rows.into_iter(), None, Some(&path)).unwrap_err();
        assert!(error.to_string().ends_with("export: the store is damaged"), "{error}");
        assert_eq!(fs::read_to_string(&path).unwrap(), "old");
        assert_eq!(fs::read_dir(&directory).unwrap().count(), 1);
    }
}

#[cfg(unix)]
#[test]
fn links_and_permissions_survive() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let directory = tempfile::tempdir().unwrap();
    let [link, target, plain] = ["link", "target", "plain"].map(|name| directory.path().join(name));
    let mode = |path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    symlink("target", &link).unwrap();
    fs::write(&plain, "").unwrap();
    export_to(&link, Format::Jsonl, &[]).unwrap();
    assert_eq!(mode(&target), mode(&plain));

    fs::set_permissions(&target, fs::Permissions::from_mode(0o640)).unwrap();
    export_to(&link, Format::Json, &[]).unwrap();
    assert!(link.is_symlink());
    assert_eq!((mode(&target), &*fs::read_to_string(&target).unwrap()), (0o640, "[]\n"));
}

#[cfg(target_os = "linux")]
#[test]
fn a_closed_pipe_is_recognised() {
    use std::os::fd::AsRawFd;

    // More than a pipe holds, even when it is compressed.
    let values: Vec<Value> =
        (0_u32..5000).map(|n| blake3::hash(&n.to_le_bytes()).to_string().into()).collect();
    for format in [Format::Json, Format::Jsonl, Format::Csv, Format::Xlsx] {
        let (mut reader, writer) = io::pipe().unwrap();
        let head = std::thread::spawn(move || io::Read::read_exact(&mut reader, &mut [0]));
        let path = format!("/dev/fd/{}", writer.as_raw_fd());
        assert!(export_to(Path::new(&path), format, &values).unwrap_err().is_broken_pipe());
        head.join().unwrap().unwrap();
    }
}
