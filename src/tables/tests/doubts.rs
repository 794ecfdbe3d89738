use super::*;

/// Each row's key, with the label of its doubt if it has one.
fn rows(text: &str, wanted: &InputSchema) -> Vec<String> {
    let describe = |row: Row| match row.doubt {
        Some(doubt) if doubt.has_key => format!("{}: {}", row.key, doubt.label),
        Some(doubt) => format!("{}: {}, no key", row.key, doubt.label),
        None => row.key,
    };
    read(text, wanted).rows.into_iter().map(describe).collect()
}

#[test]
fn a_row_that_may_be_no_item_is_kept_with_its_doubt() {
    for (text, expected) in [
        ("sku,n\nA,1\nB,2\nTotal,3\n", &["A", "B", "Total: row of totals"][..]),
        ("sku,n\nA,1\nB,2\nTotal,4.99\n", &["A", "B", "Total: row of totals"]),
        ("sku,n\nA,1\nB,2\nTotal,3\nC,1\n", &["A", "B", "Total: row of totals", "C"]),
        ("sku,n\nA,1\nB,2\nTotal,9\nC,1\n", &["A", "B", "Total", "C"]),
        ("sku,n,m\nA,1,EUR\nB,2,EUR\nTotal,3,EUR\n", &["A", "B", "Total: row of totals"]),
        ("sku,n,m\nA,1,EUR\nB,2,EUR\nTotal,9,EUR\n", &["A", "B", "Total"]),
        (
            " sku | n\n-----+---\n A   | 1\n(1 row)\n",
            &["-----+---: line of dashes", "A", "(1 row): row of totals"],
        ),
        ("sku\n(0 rows)\n", &["(0 rows): row of totals"]),
        ("sku,n,note\nA,1,299.00,\nB,20,x\n", &["A: cell too many", "B"]),
        ("sku,n,note\nA,12,50,\n", &["A: cell too many"]),
        ("sku,n,m\nA,1,299.00,\nB,2,300.00,\n", &["A: cell too many", "B: cell too many"]),
        ("sku,n,m\nA,1,299.00,\nB,2,3.00,\n", &["A", "B"]),
        ("sku,n,m\nA,1,2\nB,20,7,\n", &["A", "B"]),
        ("sku,type,required\nA,text,no\nsku,text,required\n", &["A", "sku"]),
        ("sku\nA\nB\nTotal\n", &["A", "B", "Total"]),
        ("sku,n\nkg,g\nA,1\n", &["kg: row of units", "A"]),
        ("sku,n,m\n-,$,-\nA,1,2\n", &["-: row of units", "A"]),
        ("sku,n\nkg,-\nA,1\n", &["kg", "A"]),
        ("sku\nA\nsku\nB\n", &["A", "sku: repeat of the header", "B"]),
        ("A,1\nsku,n\nZ,2\n", &["A: row above the table", "Z"]),
        ("A,\nB,1\nsku,n\nZ,2\n", &["A: row above the table", "B: row above the table", "Z"]),
        ("Stock\n\nA,1\n\nsku,n\nZ,2\n", &["A: row above the table", "Z"]),
        ("A,x\n\nsku,n\n\nZ,y\n", &["A: row above the table", "Z"]),
    ] {
        assert_eq!(rows(text, &keyed(&["sku"])), expected, "{text:?}");
    }
}

#[test]
fn a_url_above_the_header_is_not_taken_for_a_title() {
    let text = "https://a.example/\n\nurl\nhttps://b.example/\n";
    let expected = ["https://a.example/: row above the table", "https://b.example/"];
    assert_eq!(rows(text, &keyed(&["url"])), expected);
}

#[test]
fn an_empty_or_taken_key_does_not_refuse_the_input() {
    let wanted = keyed(&["sku"]);
    assert_eq!(rows("sku,n\n,(per box)\nA,1\n", &wanted), ["row 2: row of units, no key", "A"]);
    assert_eq!(
        rows("sku,n\nA,1\nB,2\nSubtotal,3\nC,4\nD,5\nSubtotal,9\nE,1\n", &wanted),
        ["A", "B", "Subtotal: row of totals", "C", "D", "row 7: row of totals, no key", "E"]
    );
    assert_refused("sku,n\nkg,g\nA,1\nkg,2\n", &wanted, "line 2 and line 4 have the same key");
}

#[test]
fn a_number_that_fits_no_type_is_not_passed_off_as_text() {
    let long = "123456789012345678901234567890";
    let text =
        format!(r#"[{{"sku": {long}}}, {{"sku": 1, "n": {long}}}, {{"sku": 2, "n": [1e-999]}}]"#);
    assert_eq!(rows(&text, &keyed(&["sku"])), [long, "1: number too long", "2: number too long"]);
}
