use super::*;
use crate::value::{Fields, Value};

#[test]
fn without_a_key_rows_go_by_position_and_may_repeat() {
    assert_eq!(read("name\nTea\n\nTea\nMug\n", &needing(&["name"])).keys(), ["1", "2", "3"]);
}

#[test]
fn identical_rows_are_worked_once() {
    let read = read("sku,price\nA,1\nB,2\n\" A \",1\n", &keyed(&["sku"]));
    assert_eq!(read.keys(), ["A", "B"]);
    read.assert_note(r#"identical rows are worked once: line 4 repeats line 2 ("A")"#);
}

#[test]
fn the_order_of_json_fields_makes_no_difference() {
    let text = r#"[{"sku": "A", "n": 1, "note": null}, {"n": 1, "sku": "A"}]"#;
    assert_eq!(read(text, &keyed(&["sku"])).keys(), ["A"]);
}

#[test]
fn a_note_on_many_rows_stays_short() {
    read(format!("sku\n{}", "A\n".repeat(100)), &keyed(&["sku"])).assert_note("and 89 more");
}

#[test]
fn keys_that_identify_nothing_are_refused() {
    let wanted = keyed(&["sku"]);
    let conflict = r#"line 2 and line 4 have the same key "A" but differ"#;
    assert_refused("sku,price\nA,1\nB,2\nA,3\n", &wanted, conflict);
    assert_refused("sku,price\nA,1\n,2\n", &wanted, "line 3 has nothing in the key column");
    assert_refused("sku,price\n4.00638E+12,1\n", &wanted, "a spreadsheet has rounded");
    assert_refused(r#"[{"sku": [1]}]"#, &wanted, "item 1 has a list or an object in the key");
}

#[test]
fn inline_items_are_read_like_any_others() {
    let tags = Value::List([Value::Int(1)].into());
    let item = Fields::from([("SKU".into(), Value::Int(7)), ("tags".into(), tags.clone())]);
    let read = Read::from(&Source::Inline(vec![item.clone(), item]), &keyed(&["sku"])).unwrap();
    assert_eq!(read.keys(), ["7"]);
    assert_eq!(read.rows[0].cells["sku"], Value::Int(7));
    assert_eq!(read.rows[0].cells["tags"], tags);
    assert!(Read::from(&Source::Inline(Vec::new()), &InputSchema::default()).is_err());
}
