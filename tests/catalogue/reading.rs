//! The table as people keep it.

use calamine::{Data, Reader, Xlsx, open_workbook};
use rust_xlsxwriter::{Format, Url, Workbook};

use super::fixtures::Market;
use crate::support::{Project, Shop, cells, column, product_page};
use crate::web::served::Served;

const RUN: &str = "run prices --input list.csv --delay 0s";

#[test]
fn a_workbook_with_a_column_for_each_competitor_comes_back_with_its_headings_and_numbers() {
    let shop = Shop::start();
    let project = Project::new();
    let mut book = Workbook::new();
    let sheet = book.add_worksheet();
    let headings =
        ["Article no.", "Our price (€)", "Stock", "Image", "Our shop", "North", "B&H Photo"];
    sheet.write_row(0, 0, headings).unwrap();
    for (row, sku) in [(1, "007"), (2, "008")] {
        sheet.write(row, 0, sku).unwrap().write(row, 1, 1.299).unwrap().write(row, 2, 4).unwrap();
        sheet.write(row, 3, shop.server.url("/a.jpg")).unwrap().write(row, 4, shop.url(9)).unwrap();
        sheet.write(row, 5, Url::new(shop.url(1)).set_text("view")).unwrap();
    }
    sheet.write(1, 6, "n/a").unwrap().write(2, 6, shop.url(2)).unwrap();
    book.save(project.path("list.xlsx")).unwrap();

    project.run("run prices --input list.xlsx --delay 0s").exits(0).logs("\"B&H Photo\" in row 2");
    let rows = cells(&project.rows(), &["Article no.", "competitor", "price"]);
    assert_eq!(rows, ["007 North 11.50", "008 North 11.50", "008 B&H Photo 12.50"]);
    assert_eq!(["/p/1", "/p/9", "/a.jpg"].map(|path| shop.server.count(path)), [1, 0, 0]);
    assert_eq!(project.json("compare")[0]["our_price"], "1.299");

    project.run("export --output out.xlsx").exits(0);
    let mut book: Xlsx<_> = open_workbook(project.path("out.xlsx")).unwrap();
    let results = book.worksheet_range("Results").unwrap();
    let start = results.headers().unwrap().iter().position(|it| it == headings[0]).unwrap();
    assert_eq!(results.headers().unwrap()[start..start + 5], headings[..5]);
    let own = [0, 1, 2].map(|column| results[(1, start + column)].clone());
    assert_eq!(own, [Data::String("007".into()), Data::Float(1.299), Data::Float(4.0)]);
    assert_eq!(book.worksheet_range("Comparison").unwrap()[(1, 4)], Data::Float(11.5));
}

#[test]
fn a_workbooks_formats_and_merged_cells_mean_what_they_show() {
    let (shop, project, mut book) = (Shop::start(), Project::new(), Workbook::new());
    let sheet = book.add_worksheet();
    let (plain, pounds) = (Format::new(), Format::new().set_num_format("\"£\"#,##0.00"));
    sheet.write_row(0, 0, ["SKU", "Our price", "URL"]).unwrap();
    sheet
        .merge_range(1, 0, 2, 0, "merged", &plain)
        .unwrap()
        .merge_range(1, 1, 2, 1, "", &plain)
        .unwrap();
    sheet.write(1, 1, 12).unwrap();
    sheet.write(3, 0, "pounds").unwrap().write_with_format(3, 1, 20, &pounds).unwrap();
    sheet.write(4, 0, "computed").unwrap();
    sheet.write_with_format(4, 1, 11.502, &Format::new().set_num_format("0.00")).unwrap();
    sheet.write_column(1, 2, [3, 1, 1, 1, 2].map(|number| shop.url(number))).unwrap();
    book.save(project.path("list.xlsx")).unwrap();

    project.run("run prices --input list.xlsx --delay 0s").exits(0).logs("name no product");
    assert_eq!(
        cells(
            project.json("compare").as_array().unwrap(),
            &["sku", "our_price", "currency", "rank"]
        ),
        ["merged 12 EUR 2", "pounds 20.00 GBP null", "computed 11.50 EUR 1", "null null EUR null"]
    );
}

#[test]
fn a_single_competitor_need_not_sell_every_product() {
    let shop = Shop::start();
    let rows = format!("A,12,{}\nB,5,\nC,6,n/a\n", shop.url(1));
    let project = Project::new().file("list.csv", format!("SKU,Our price,Harbour\n{rows}"));
    project.run(RUN).exits(0).logs("hold no address");
    assert_eq!(column(project.json("compare").as_array().unwrap(), "offers"), ["1", "0", "0"]);
    project.edit("list.csv", "Harbour", "Link");
    project.run(RUN).exits(3);
}

#[test]
fn rows_for_each_pair_make_one_product_and_the_gtin_is_checked_for_each_row() {
    let shop = Shop::start();
    shop.show(
        1,
        product_page(1, "11.50").replace(r#""name":"#, r#""gtin13":"4006381333931","name":"#),
    );
    let (one, two) = (shop.url(1), shop.url(2));
    let table = format!(
        "sku;EAN;Price;Shop;Link\nA;4006381333931;12,00;North;{one}\nA;;;South;{two}\n\
        B;5901234123457;15,00;West;{one}\n"
    );
    let project = Project::new().file("list.csv", table);
    project.run(RUN).exits(0);
    let rows = cells(&project.rows(), &["input_sku", "competitor", "status", "price"]);
    assert_eq!(
        rows,
        ["A North VERIFIED 11.50", "A South VERIFIED 12.50", "B West NEEDS_HUMAN null"]
    );
    assert_eq!(column(&project.rows(), "EAN")[0], "4006381333931");
    let products = project.json("compare");
    let products =
        cells(products.as_array().unwrap(), &["sku", "our_price", "lowest", "offers", "unread"]);
    assert_eq!(products, ["A 12.00 11.50 2 0", "B 15.00 null 1 1"]);
    assert_eq!(shop.server.count("/p/1"), 1);
    let waiting = Served::start(&project, "").json("/api/export?format=json&status=NEEDS_HUMAN");
    assert_eq!(column(waiting.as_array().unwrap(), "input_sku"), ["B"]);
}

#[test]
fn a_change_names_each_competitor_that_has_its_address() {
    let shop = Shop::start();
    let url = shop.url(1);
    let table = format!("SKU,Our price,Alpha,Beta\nA,9.00,{url},\nB,9.00,,{url}\n");
    let project = Project::new().file("list.csv", table);
    for price in ["8.00", "7.00"] {
        shop.show(1, product_page(1, price));
        project.run(RUN).exits(0);
    }
    project.run("diff --format csv").prints("Alpha, Beta");
}

#[test]
fn an_amount_that_is_unclear_is_named_and_left_out() {
    let shop = Shop::start();
    let url = shop.url(1);
    let table = format!("sku,price,url\nA,1.299,{url}\nB,12,{url}\nB,13,{}\n", shop.url(2));
    let project = Project::new().file("list.csv", table);
    project.run(RUN).exits(0).logs("line 2").logs("could mean").logs("its rows differ in price");
    assert_eq!(column(project.json("compare").as_array().unwrap(), "our_price"), ["null"; 2]);
}

fn compared(header: &str, rows: [&str; 2], columns: &[&str]) -> Vec<String> {
    let shop = Shop::start();
    let gap = if header.contains(';') { ';' } else { ',' };
    let rows = (1..).zip(rows).map(|(number, row)| format!("{row}{gap}{}\n", shop.url(number)));
    let table = format!("{header}{gap}Rival\n{}", String::from_iter(rows));
    let project = Project::new().file("list.csv", table);
    project.run(RUN).exits(0);
    cells(project.json("compare").as_array().unwrap(), columns)
}

#[test]
fn a_placeholder_or_a_shortened_code_joins_no_rows() {
    for (heading, code) in
        [("SKU", "n/a"), ("SKU", "-"), ("SKU", "#REF!"), ("SKU", "4.00638E+12"), ("EAN", "N/A")]
    {
        let rows = ["Kettle", "Filter"].map(|name| format!("{code},{name},19.00"));
        let header = format!("{heading},Product,Our price");
        let products = compared(&header, [&rows[0], &rows[1]], &["name", "lowest"]);
        assert_eq!(products, ["Kettle 11.50", "Filter 12.50"], "{code}");
    }
}

#[test]
fn an_amount_on_other_terms_than_its_columns_is_left_out() {
    for (header, rows, expected) in [
        ("SKU,Price,Cost", ["A,21,€10.00 + VAT", "B,€21 excl. VAT,9"], ["21 null", "null 9"]),
        ("SKU,Price,Cost,Cost currency", ["A,€21,10,GBP", "B,€21,9,EUR"], ["21 null", "21 9"]),
        ("SKU,Price,Cost,Cost currency", ["A,€21,€10,GBP", "B,€21,€9,EUR"], ["21 null", "21 9"]),
        ("SKU;Price;Cost", ["A;17,00;5,125", "B;12,495;2,50"], ["17.00 null", "null 2.50"]),
        ("SKU;Price;Cost", ["A;1.299,00;5", "B;1,299.00;2.50"], ["1299.00 5", "1299.00 2.50"]),
    ] {
        assert_eq!(compared(header, rows, &["our_price", "cost"]), expected, "{header}");
    }
}

#[test]
fn an_export_as_the_input_gives_the_same_comparison() {
    for header in ["SKU,Product,Our price", "sku,name,price"] {
        let shop = Shop::start();
        let table = format!("{header},H,K\nA,Tray,17.00,{},{}\n", shop.url(1), shop.url(2));
        let project = Project::new().file("list.csv", table);
        for input in ["list.csv", "out.csv", "out.csv"] {
            project.run(&format!("run prices --input {input} --delay 0s")).exits(0);
            let columns = ["sku", "name", "our_price", "lowest", "lowest_at", "offers"];
            let products = cells(project.json("compare").as_array().unwrap(), &columns);
            assert_eq!(products, ["A Tray 17.00 11.50 H 2"], "{header} in {input}");
            project.write("out.csv", &project.run("export --format csv").stdout);
        }
    }
}

#[test]
fn variables_name_other_columns_and_a_missing_one_is_refused() {
    let market = Market::open();
    market.project.edit("list.csv", "Our price", "VK");
    let wrong = format!("{RUN} --var our_price_column=VKK");
    market.project.run(&wrong).exits(2).logs("list.csv").logs("did you mean `VK`");
    market.night("--var our_price_column=vk --var own_shop=South");
    let first = cells(&market.list("compare"), &["our_price", "lowest_at", "offers"]);
    assert_eq!(first[0], "12.00 North 1");
    assert_eq!(market.south.server.count("/p/1"), 0);
}

#[test]
fn rows_that_are_added_join_the_run_and_nothing_is_fetched_twice() {
    let market = Market::open();
    market.night("-r mon --limit 3");
    let other = Shop::start();
    let row = format!("A-4,Jug,30,9,{},{}\n", market.north.url(1), other.url(4));
    market.project.edit("list.csv", "A-1,", &format!("{row}A-1,"));
    market.night("-r mon --limit 1").logs("--add-rows");
    for _ in 0..2 {
        market.night("-r mon --add-rows").exits(0);
    }
    assert_eq!(cells(&market.project.rows(), &["SKU", "price"])[6..], ["A-4 11.50", "A-4 14.50"]);
    assert_eq!(market.list("compare").len(), 4);
    assert_eq!([market.north.server.count("/p/1"), other.server.count("/p/4")], [1, 1]);
    market.project.run("fsck").exits(0);
}

#[test]
fn a_task_that_writes_cannot_have_a_catalogue() {
    let project = Project::new();
    project.run("init reprice").exits(0);
    project.append("reprice.toml", "\n[catalogue]\n");
    project.run("check reprice.toml").exits(2).logs("a task that only reads");
}

#[test]
fn no_export_replaces_the_runs_own_input() {
    let market = Market::open();
    let before = market.project.read("list.csv");
    market.night("");
    for command in ["export", "compare", "diff"] {
        market.project.run(&format!("{command} --output list.csv")).exits(2).logs("is the input");
    }
    assert_eq!(market.project.read("list.csv"), before);
}
