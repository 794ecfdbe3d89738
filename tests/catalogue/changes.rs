//! Each item against its own last known value.

use serde_json::{Value, json};

use super::fixtures::Market;
use crate::support::{Reply, cells, column, product_page};

fn moves(diff: &Value) -> Vec<String> {
    let moves = diff["changed"].as_array().unwrap().iter().map(|item| {
        let change = cells(&[item["move"].clone()], &["from", "to", "amount", "percent"]).remove(0);
        format!(
            "{} {change}",
            cells(std::slice::from_ref(item), &["sku", "competitor", "status"])[0]
        )
    });
    moves.collect()
}

#[test]
fn moves_are_found_past_another_list_an_unfinished_night_and_gc_the_largest_first() {
    let market = Market::open();
    market.night("-r mon");
    market.night("-r tue --limit 1");
    let unfinished = market.project.json("diff");
    assert_eq!([&unfinished["pending"], &unfinished["unverified"]], [&json!(5), &json!([])]);
    market.project.write("theirs.txt", market.north.url(77));
    market.project.run("run prices --input theirs.txt -r other").exits(0);
    market.project.run("gc --keep 1").exits(0);

    market.north.show(2, product_page(2, "12.00"));
    market.south.show(3, product_page(3, "16.20"));
    market.south.show(1, product_page(1, "1.15"));
    market.night("-r wed");
    let diff = market.project.json("diff");
    assert_eq!(
        moves(&diff),
        [
            "A-1 South NEEDS_HUMAN 11.50 1.15 -10.35 -90.0",
            "A-3 South VERIFIED 13.50 16.20 2.70 20.0",
            "A-2 North VERIFIED 12.50 12.00 -0.50 -4.0",
        ]
    );
    assert_eq!(
        [&diff["unchanged"], &diff["new"], &diff["gone"]],
        [&json!(3), &json!([]), &json!([])]
    );
    market.project.run("diff").prints("Théière").prints("NOT VERIFIED").prints("+20.0%");
    assert_eq!(moves(&market.project.json("diff --direction down --min-percent 5")).len(), 1);
    assert_eq!(
        moves(&market.project.json(&format!("diff --shop {}", market.north.server.host()))).len(),
        1
    );
    assert!(
        market
            .project
            .run("diff --search tray --format csv")
            .stdout
            .contains("13.50,16.20,2.70,20.0")
    );
    assert!(!market.project.run("report --format html").stdout.contains("/p/77"));

    let between = market.project.json("diff other wed");
    assert_eq!([&between["totals"]["new"], &between["totals"]["gone"]], [6, 1]);
}

#[test]
fn a_page_is_gone_once_and_then_recovered() {
    let market = Market::open();
    market.night("");
    market.north.answer(1, Reply::status(404));
    let totals = || {
        market.night("");
        cells(&[market.project.json("diff")["totals"].clone()], &["gone", "recovered"]).remove(0)
    };
    assert_eq!([totals(), totals()], ["1 0", "0 0"]);
    market.north.show(1, product_page(1, "11.50"));
    assert_eq!([totals(), totals()], ["0 1", "0 0"]);
}

#[test]
fn a_price_that_is_found_wrong_afterwards_is_no_baseline() {
    let market = Market::open();
    market.night("-r mon");
    market.north.show(1, product_page(1, "5.00"));
    market.night("-r tue");
    market.north.show(1, product_page(1, "11.00"));
    market.night("-r wed");
    market
        .project
        .run(&format!("review accept {} --set price=11.20 -r tue", market.north.url(1)))
        .exits(0);
    assert_eq!(moves(&market.project.json("diff")), ["A-1 North VERIFIED 11.20 11.00 -0.20 -1.8"]);
}

#[test]
fn the_report_opens_with_the_comparison_and_has_no_costs_or_notes_of_other_runs() {
    let market = Market::open();
    market.night("-r mon");
    market
        .project
        .run(&format!("review wrong {} --why confidential", market.north.url(1)))
        .exits(0);
    market.south.show(3, product_page(3, "16.20"));
    market.night("-r tue");
    let html = market.project.run("report --format html").exits(0).stdout;
    let places = [
        "A competitor is cheaper on 2 of 3",
        "largest price moves",
        "+20.0%",
        "How it was checked",
    ];
    let places = places.map(|text| html.find(text).unwrap_or_else(|| panic!("no {text}")));
    assert!(places.is_sorted());
    assert!(!html.contains("confidential") && !html.contains("Margin"));
}

#[test]
fn a_monitor_does_not_learn_from_a_run_that_raised_an_alert() {
    let market = Market::open();
    market.project.write("list.csv", market.north.server.products(20).join("\n"));
    (0..2).for_each(|_| drop(market.night("")));
    (1..=7).for_each(|number| market.north.answer(number, Reply::status(404)));
    for _ in 0..4 {
        market.night("");
        let monitors = market.project.report()["monitors"].clone();
        assert_eq!(column(monitors.as_array().unwrap(), "alert"), ["true"]);
        market.project.run("gc --keep 1").exits(0);
    }
}

#[test]
fn an_item_that_still_has_no_price_is_not_unchanged_and_each_product_has_its_row() {
    let market = Market::open();
    market.project.edit("list.csv", &market.north.url(2), &market.north.url(1));
    market.night("");
    market.south.answer(3, Reply::status(403));
    market.night("");
    market.north.show(1, product_page(1, "10.00"));
    market.night("");
    assert_eq!(market.project.json("diff")["totals"]["unverified"], 1);
    market.project.run("diff --output d.csv").exits(0);
    let table = market.project.read("d.csv");
    assert!(table.contains(r#""A-1","Théière""#) && table.contains(r#""A-2","Mug""#), "{table}");
}
