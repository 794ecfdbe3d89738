use super::*;
use crate::value::Value;

#[test]
fn items_read_the_same_in_every_layout() {
    for template in [
        "[<a>,<b>]",
        "\u{FEFF}[\r\n  <a>,\r\n  <b>,\r\n]\r\n",
        "// stock\n[<a>, <b>]",
        "```json\n[<a>, <b>]\n```\n",
        "[<a>, /* one */ <b> /* two\n * / */\n]",
        "<a>\n\n<b>",
        "<a>\r<b>\r",
        r#"{"count": 2, "tags": ["x"], "meta": {"a": [1]}, "items": [<a>, <b>], "next": null}"#,
    ] {
        let text = (template.replace("<a>", r#"{"sku": "007", "price": 12.50}"#))
            .replace("<b>", r#"{"Price": "3]\"", "SKU": 8}"#);
        let read = read(text, &keyed(&["sku", "price"]));
        assert_eq!(read.keys(), ["007", "8"], "{template:?}");
        assert_eq!(read.column("price"), ["12.50", "3]\""], "{template:?}");
    }
}

#[test]
fn cells_keep_their_types_and_numbers_their_digits() {
    let decimal = |text: &str| Value::Decimal(text.parse().unwrap());
    let list = |value| Value::List([value].into());
    for (json, expected) in [
        ("null", Value::Null),
        ("false", Value::Bool(false)),
        ("-5", Value::Int(-5)),
        ("12.50", decimal("12.50")),
        ("18446744073709551616", decimal("18446744073709551616")),
        ("1.5e-40", Value::Float(1.5e-40)),
        (r#""5""#, "5".into()),
        (r#"" caf\u00e9 ""#, " café ".into()),
        ("[ 0.1 ]", list(Value::Float(0.1))),
        ("[0.12345678901234567891]", list(decimal("0.12345678901234567891"))),
        (r#"{"g": [null]}"#, Value::map([("g", list(Value::Null))])),
    ] {
        let read = read(format!(r#"[{{"a": {json}}}]"#), &InputSchema::default());
        assert_eq!(read.rows[0].cells["a"], expected, "{json}");
        assert_eq!(read.rows[0].doubt, None, "{json}");
    }
}

#[test]
fn a_key_is_the_text_that_was_written() {
    let wanted = keyed(&["id"]);
    let text = r#"{"id": 7} {"id": 7.0} {"ID": 1e3} {"id": -0} {"id": true}"#;
    assert_eq!(read(text, &wanted).keys(), ["7", "7.0", "1e3", "-0", "true"]);
    assert_refused(r#"[{"id": null}]"#, &wanted, "nothing in the key column");
    assert_refused(r#"[{"id": 1, "a": null}, {"id": 1, "a": ""}]"#, &wanted, "but differ");
}

#[test]
fn a_lone_item_with_a_list_is_not_a_wrapper() {
    assert_eq!(read(r#"{"sku": "A", "tags": ["x", "y"]}"#, &keyed(&["sku"])).keys(), ["A"]);
}

#[test]
fn bare_values_fill_the_wanted_column() {
    assert_eq!(read(r#"["A", 2]"#, &keyed(&["sku"])).keys(), ["A", "2"]);
    assert_eq!(read("[1, 2]", &InputSchema::default()).column("value"), ["1", "2"]);
}

#[test]
fn a_column_may_first_appear_late() {
    let text = format!("{}{{\"a\": 1, \"b\": 2}}", "{\"a\": 1}\n".repeat(1500));
    let read = read(text, &InputSchema::default());
    assert_eq!(read.columns, ["a", "b"]);
    assert_eq!(read.rows[1500].number, 1501);
}

#[test]
fn faults_are_named_with_their_place() {
    let deep = format!("[{{\"a\": {}{}}}]", "[".repeat(128), "]".repeat(128));
    let long = format!("[{{\"a\": \"{}\"}}]", "x".repeat((1 << 20) + 1));
    for (text, cause) in [
        (
            "[\n{\"a\": 1},\n{\"b\": 2,\n\"a\": NaN}]",
            "line 4 is not valid JSON: expected value near `\"a\": NaN}`",
        ),
        ("{\"a\": 1}\n{\"a\": 2\n{\"a\": 3}\n", "line 2 is not valid JSON"),
        ("[{\"a\": 1},\n{\"a\": 2}", "cut short"),
        ("{\"items\": [{\"a\": 1}", "cut short"),
        ("[{\"a\": 1}]\n[{\"a\": 2}]", "more text follows the list"),
        ("[{\"a\": 1}}", "expected a value"),
        (r#"[{"a": 1, "a": 2}]"#, r#"item 1 has the column "a" twice"#),
        (r#"{"old": [{"a": 1}], "new": [{"a": 2}]}"#, r#"several lists: "old", "new""#),
        (r#"[{"a": {"b": 1, "b": 2}}]"#, r#"has the name "b" twice"#),
        ("{\"a\": 1}\n/ {\"a\": 2}", "line 2 is not valid JSON"),
        ("{\"a\": 1}\n/* {\"a\": 2}", "a comment is never closed"),
        ("[[1, 2]]", "item 1 is a list"),
        ("[]", "is empty"),
        (r#"{"items": []}"#, "is empty"),
        (&deep, "128 levels"),
        (&long, "1 MiB a cell"),
    ] {
        assert_refused(text, &InputSchema::default(), cause);
    }
}
