//! One row for each item, in every format.

use calamine::{Data, Reader, Xlsx, open_workbook};
use serde_json::{Value, json};

use crate::support::{Project, column, comparable};

/// Three items: one ordinary, one with a formula for a name, and one that fails its check.
fn finished() -> Project {
    let project = Project::completing(
        r#"
        inputs = { file = "parts.csv", key = "sku" }
        stage = [{ name = "read", set.cost = "decimal(item.cost)", checks.positive = "read.cost > 0" }]
        done_when.output = { cost = "read.cost", label = "item.name" }
        "#,
    );
    let parts = "sku,name,cost,status\n007,\"Café, \"\"best\"\"\",12.50,new\n\
        010,=1+1,3,old\n011,Refund,-1,old\n";
    project.write("parts.csv", parts);
    project.run("run task.toml").exits(3);
    project
}

const HEADER: [&str; 14] = [
    "key",
    "status",
    "reason",
    "detail",
    "attempts",
    "cost",
    "label",
    "sku",
    "name",
    "input_cost",
    "input_status",
    "observed_at",
    "decided_by",
    "decided_in",
];

#[test]
fn json_has_exact_decimals_the_input_columns_and_no_unverified_output() {
    let project = finished();
    let rows = project.rows();
    assert_eq!(
        comparable(rows.clone())[0],
        json!({
            "key": "007", "status": "VERIFIED", "reason": null, "detail": null, "attempts": 1,
            "cost": "12.50", "label": "Café, \"best\"",
            "sku": "007", "name": "Café, \"best\"", "input_cost": "12.50", "input_status": "new",
            "decided_by": null, "decided_in": null,
        })
    );
    assert_eq!(column(&rows, "label")[1..], ["=1+1", "null"]);
    assert_eq!(column(&rows, "cost")[1..], ["3", "null"]);

    let lines = project.run("export --format jsonl").exits(0).stdout;
    let lines: Vec<Value> = lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(lines, rows);
    assert_eq!(project.json("export --status needs_human"), json!([rows[2]]));
}

#[test]
fn csv_opens_in_a_spreadsheet_with_its_formulas_disarmed() {
    let project = finished();
    project.run("export --output out.csv").exits(0);
    let written = project.read("out.csv");
    assert_eq!(written, project.run("export").stdout);
    assert!(written.starts_with('\u{feff}') && written.ends_with("\r\n"));
    let mut reader = csv::Reader::from_reader(written.as_bytes());
    assert_eq!(reader.headers().unwrap(), &HEADER[..]);
    let rows: Vec<_> = reader.records().map(|row| row.unwrap()).collect();
    let outputs: Vec<_> = rows.iter().map(|row| [&row[0], &row[5], &row[6]]).collect();
    assert_eq!(
        outputs,
        [["007", "12.50", "Café, \"best\""], ["010", "3", "'=1+1"], ["011", "", ""]]
    );
}

#[test]
fn xlsx_has_real_numbers_no_formulas_and_a_sheet_for_a_person() {
    let project = finished();
    project.run("export --output out.xlsx").exits(0);
    let mut book: Xlsx<_> = open_workbook(project.path("out.xlsx")).unwrap();
    let results = book.worksheet_range("Results").unwrap();
    assert_eq!(results.headers().unwrap(), HEADER);
    assert_eq!(results[(1, 0)], Data::String("007".into()));
    assert_eq!(results[(1, 5)], Data::Float(12.5));
    assert_eq!(results[(2, 6)], Data::String("=1+1".into()));
    assert_eq!(results[(3, 5)], Data::Empty);
    assert!(book.worksheet_formula("Results").unwrap().is_empty());
    let waiting = book.worksheet_range("Needs a person").unwrap();
    assert_eq!(waiting.rows().map(|row| row[0].to_string()).collect::<Vec<_>>(), ["key", "011"]);
}

#[test]
fn a_name_that_promises_another_format_is_refused() {
    let project = finished();
    project.run("export --output out.xls").exits(2).logs(".xlsx");
    assert!(!project.has("out.xls"));
    project.run("export --output out.xls --format csv").exits(0);
}

#[test]
fn a_failed_export_leaves_the_old_file_whole() {
    let project = finished().file("out.xlsx", "yesterday");
    project
        .shell(r#"trap '' XFSZ; ulimit -f 2; exec "$0" export --output out.xlsx"#)
        .exits(1)
        .logs("too large");
    assert_eq!(project.read("out.xlsx"), "yesterday");
}
