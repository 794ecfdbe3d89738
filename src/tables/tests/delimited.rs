use super::*;

#[test]
fn one_table_reads_the_same_however_it_was_saved() {
    for text in [
        "sku,price\n007,12.50\nB,3.20\n",
        "sku,price\r\n007,12.50\r\nB,3.20",
        "sku,price\r007,12.50\rB,3.20\r",
        "sku,price\r\r\n007,12.50\r\r\nB,3.20\r\r\n\u{1A}",
        "\u{FEFF}sku;price\n007;12.50\nB;3.20\n",
        "sku\tprice\n007\t12.50\nB\t3.20\n",
        "sku|price\n007|12.50\nB|3.20\n",
        "sep=^\nsku^price\n007^12.50\nB^3.20\n",
        "\"sep=;\"\nsku;price\n007;12.50\nB;3.20\n",
        "\"sku\", \"price\"\n\"007\", \"12.50\" \n\"B\", \"3.20\"\n",
        " SKU , Price\u{A0}\n 007 , 12.50\nB\0\0,3.20\n",
        "sku,price,\n007,12.50,\n,,\n   \nB,3.20,\n,,\n",
        "sku,price\n007,12.50,\nB,3.20,,\n",
        "price,sku\n12.50,007\n3.20,B\n",
        ",,\n,sku,price\n,007,12.50\n,B,3.20\n",
        "Prices, March; final\n\nsku;price\n007;12.50\nB;3.20\n",
        "SKU\nExported,2024-03-01\nsku,price\n007,12.50\nB,3.20\n",
        "[Report]\nDetails,Values\nsku,price\n007,12.50\nB,3.20\n",
        "```csv\nsku,price\n007,12.50\nB,3.20\n```\n",
        "sku,price\n007,12.50\n\u{FEFF}sku,price\nB,3.20\n",
        "sku,price\n=\"007\",12.50\nB,3.20\n",
    ] {
        let read = read(text, &keyed(&["sku", "price"]));
        assert_eq!(read.keys(), ["007", "B"], "{text:?}");
        assert_eq!(read.column("price"), ["12.50", "3.20"], "{text:?}");
        assert_eq!(read.columns.len(), 2, "{text:?}");
    }
}

#[test]
fn the_header_is_found_without_any_wanted_name() {
    for text in [
        "name,qty,note\nTea,1,a\nMug,2,b\n",
        "Stock\n\nname;qty;note\nTea;1;a\nMug;2;b\n",
        "Exported,2024-03-01\nBy,Ann\nname,qty,note\nTea,1,a\nMug,2,b\n",
        "Item,,Other\nname,qty,note\nTea,1,a\nMug,2,b\n",
        ",name,note\n0,Tea,a\n1,Mug,b\n",
        "name,2023,2024\nTea,1,2\nMug,3,4\n",
        "name,note\nTea,a\n\nMug,b\n",
        "name\nTea\nMug\n",
    ] {
        assert_eq!(read(text, &InputSchema::default()).column("name"), ["Tea", "Mug"], "{text:?}");
    }
}

#[test]
fn cells_are_data() {
    let text = "id,text\n1,$(x) {{ 1 }}\n2,\"a,\"\"b\"\"\r\nc\"\n3,\" kept \"\n4,12\" pipe\n\
        5,\"Classic\" mug\n6,'=1\n7,#7\n";
    let read = read(text, &needing(&["text"]));
    assert_eq!(
        read.column("text"),
        ["$(x) {{ 1 }}", "a,\"b\"\r\nc", " kept ", "12\" pipe", "\"Classic\" mug", "'=1", "#7"]
    );
    assert_eq!(read.numbers(), [2, 3, 5, 6, 7, 8, 9]);
}

#[test]
fn commas_stay_in_cells_when_they_are_not_the_separator() {
    let prices = read("sku;price\nA;1,5\nB;1.299,00\n", &needing(&["price"]));
    assert_eq!(prices.column("price"), ["1,5", "1.299,00"]);
    let names = read("name\nSmith, Ann\nJones, Bo\n", &needing(&["name"]));
    assert_eq!(names.column("name"), ["Smith, Ann", "Jones, Bo"]);
}

#[test]
fn what_is_skipped_is_noted() {
    let read = read("Title\n\nsku,price\nA,1\nsku,price\nB,2\n", &keyed(&["sku"]));
    assert_eq!(read.numbers(), [4, 6]);
    read.assert_note("skipped above the table: line 1");
    read.assert_note("skipped as a repeat of the header: line 5");
}

#[test]
fn no_cell_is_lost() {
    let read = read("sku,note,,note\nA\nB,x,y,z\n", &keyed(&["sku"]));
    assert_eq!(read.columns, ["sku", "note", "note_2", "column_3"]);
    assert_eq!(read.column("note_2"), ["", "z"]);
    assert_eq!(read.rows[1].cells["column_3"], "y".into());
    assert_refused("sku,price\nA,1\nB,1,299.00\n", &keyed(&["sku"]), "line 3 has 3 cells");
}

#[test]
fn an_unclosed_quote_names_its_line() {
    let wanted = keyed(&["sku"]);
    assert_refused("sku,name\nA,x\nB,\"Mug\nC,y\n", &wanted, "line 3 opens a quote");
    assert_refused("sku,name\nB,\"Mug\nC,\"Tea\"\n", &wanted, "line 2 opens a quote");
}

#[test]
fn columns_take_the_spelling_of_the_task() {
    let wanted = InputSchema {
        optional_columns: vec!["größe".into(), "absent".into()],
        ..keyed(&["unit_price"])
    };
    let read = read("Unit Price,GRO\u{308}ßE,Other Name\n1,2,3\n", &wanted);
    assert_eq!(read.columns, ["unit_price", "größe", "Other Name"]);
}

#[test]
fn of_two_like_columns_only_an_exact_one_is_taken() {
    let wanted = needing(&["price"]);
    assert_eq!(read("Price,price\n1,2\n", &wanted).column("price"), ["2"]);
    assert_refused("Price,PRICE\n1,2\n", &wanted, "more than one column that could be \"price\"");
    assert_refused("price,price\n1,2\n", &wanted, "more than one column that could be \"price\"");
}

#[test]
fn an_input_without_rows_or_columns_says_what_it_has() {
    let wanted = keyed(&["sku", "price"]);
    let missing = r#"no column "price"; its columns are "sku", "Prise" (the nearest is "Prise")"#;
    assert_refused("sku,Prise\nA,1\n", &wanted, missing);
    assert_refused("sku,price\n", &wanted, r#"no rows below its header; its columns are "sku""#);
    assert_refused("\n \n", &wanted, "is empty");
}

#[test]
fn other_kinds_of_file_are_named() {
    let wanted = InputSchema::default();
    assert_refused("<!DOCTYPE html><p>Sign in", &wanted, "HTML");
    assert_refused("%PDF-1.7", &wanted, "PDF");
    assert_refused([0x1F, 0x8B, 8, 0], &wanted, "gzip");
    assert_refused((0..=255).collect::<Vec<u8>>(), &wanted, "neither a workbook nor text");
    let on_a_sheet = InputSchema { sheet: Some("One".into()), ..wanted };
    assert_refused("a\n1\n", &on_a_sheet, "not a workbook");
}

#[test]
fn limits_are_named() {
    let (wanted, longest) = (needing(&["text"]), "x".repeat(1 << 20));
    assert_eq!(read(format!("text\n{longest}\n"), &wanted).rows.len(), 1);
    assert_refused(format!("text\n{longest}x\n"), &wanted, "line 2 is over the limit of 1 MiB");
    assert_refused(format!("text\n\"{longest}x\"\n"), &wanted, "limit of 1 MiB a cell");
    assert_refused(format!("text,b\n{}\n", "x,".repeat(20_000)), &wanted, "16384 columns");

    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len((2 << 30) + 1).unwrap();
    let error = Read::from(&Source::File(file.path().into()), &wanted).unwrap_err();
    assert!(error.to_string().contains("limit of 2 GiB"), "{error}");
}

#[test]
fn a_second_header_in_another_case_is_skipped_and_in_another_order_refused() {
    let wanted = keyed(&["sku"]);
    assert_eq!(read("sku,price\nA,1\nSKU,Price\nB,2\n", &wanted).keys(), ["A", "B"]);
    for second in ["price,sku,cost", "sku,cost", "sku,cost,rrp"] {
        let text = format!("sku,price,cost\nA,1,1\n{second}\nB,2\n");
        assert_refused(text, &wanted, "line 3 is a second header");
    }
}
