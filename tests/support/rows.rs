//! Exports, reports and histories, cut down to what a test compares.

use serde_json::Value;

/// Text without its quotes, and anything else as JSON.
pub fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

#[track_caller]
pub fn column(rows: &[Value], name: &str) -> Vec<String> {
    cells(rows, &[name])
}

/// Some columns of each row, with spaces between them.
#[track_caller]
pub fn cells(rows: &[Value], names: &[&str]) -> Vec<String> {
    let cell = |row: &Value, name| text(row.get(name).unwrap_or_else(|| panic!("{name} in {row}")));
    let line = |row| names.iter().map(|name| cell(row, *name)).collect::<Vec<_>>().join(" ");
    rows.iter().map(line).collect()
}

/// An export without what differs from one run to the next.
pub fn comparable(mut rows: Vec<Value>) -> Vec<Value> {
    for row in &mut rows {
        row.as_object_mut().unwrap().retain(|name, _| !name.ends_with("_at") && name != "run_id");
    }
    rows
}

/// For each row, the reason why it needs a person, or else its status.
pub fn outcomes(rows: &[Value]) -> Vec<String> {
    let outcome = |row: &Value| {
        assert_eq!(row["status"] == "NEEDS_HUMAN", row["reason"].is_string(), "{row}");
        text(&row[if row["reason"].is_null() { "status" } else { "reason" }])
    };
    rows.iter().map(outcome).collect()
}

/// A report's counts of `first_pass`, `verified`, `false_success` and `escalation`.
pub fn rates(report: &Value) -> [u64; 4] {
    ["first_pass", "verified", "false_success", "escalation"]
        .map(|rate| report["rates"][rate]["count"].as_u64().unwrap())
}

/// Everything of a kind that `show` lists, such as all its `decisions`.
pub fn listed(shown: &Value, kind: &str) -> Vec<Value> {
    let steps = shown["steps"].as_array().unwrap().iter();
    steps.flat_map(|step| step[kind].as_array().unwrap().clone()).collect()
}

/// Every finding that `show` lists, such as `http_200 pass assertion`.
pub fn findings(shown: &Value) -> Vec<String> {
    cells(&listed(shown, "findings"), &["check", "result", "rung"])
}
