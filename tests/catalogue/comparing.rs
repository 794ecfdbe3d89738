//! Each product against its cheapest rival.

use super::fixtures::{Market, offered, sold_out};
use crate::support::{Project, Reply, Server, cells, column, page, product_page};

#[test]
fn each_product_has_its_lowest_rival_gap_rank_and_margin() {
    let market = Market::open();
    market.south.show(1, product_page(1, "10.80"));
    market.night("");
    let names = ["sku", "lowest", "lowest_at", "gap", "gap_percent", "rank", "margin_percent"];
    assert_eq!(
        cells(&market.list("compare"), &names),
        [
            "A-1 10.80 South -1.20 -10.0 3 25.0",
            "A-2 12.50 North 0.50 4.2 1 25.0",
            "A-3 13.50 North -6.50 -32.5 3 55.0",
        ]
    );
    let text = market.project.run("compare").exits(0).prints("2 undercut, 1 cheapest").stdout;
    assert!(text.find("A-3") < text.find("A-1"), "{text}");
    assert_eq!(column(&market.list("compare --only undercut --search THEIERE"), "sku"), ["A-1"]);
    market.project.run("compare --output c.csv").exits(0);
    assert!(market.project.read("c.csv").contains("\"South (price)\""));
}

#[test]
fn an_offer_on_other_terms_is_shown_and_does_not_set_the_lowest() {
    let cheap = || product_page(3, "5.00");
    let market = Market::open();
    for (standing, html) in [
        ("out_of_stock", sold_out(cheap())),
        ("used", offered(cheap(), r#""itemCondition":"UsedCondition""#)),
        ("used", cheap().replace("<button>", "<p>Condition: Used</p><button>")),
        ("other_currency", cheap().replace("EUR", "GBP").replace('€', "£")),
        ("other_tax", cheap().replace("€5.00", "€5.00 incl. VAT")),
    ] {
        market.north.show(3, html);
        let tax = if standing == "other_tax" { "excluded" } else { "included" };
        market.night(&format!("--var max_change=0 --var tax={tax}"));
        let product = &market.list("compare")[2];
        let rival = cells(product["rivals"].as_array().unwrap(), &["standing", "price"]);
        assert_eq!(rival[0], format!("{standing} 5.00"));
        assert_eq!(
            cells(std::slice::from_ref(product), &["lowest", "lowest_at", "unread"]),
            ["13.50 South 0"]
        );
    }
}

#[test]
fn a_price_per_unit_is_not_compared_with_another_quantity() {
    let page = product_page(1, "12.00").replace("€12.00", "€12.00 per kg");
    let shop = Server::start(move |_| Reply::html(page.clone()));
    let url = shop.url("/p/1");
    let names = [
        "Gouda wheel 4 kg (€11/kg)",
        "Gouda 1000 g",
        "Gouda 48+ 200 g slices per kg",
        "Gouda 14 cm",
        "Gouda 6 x 1 kilo",
    ];
    let rows: String = names.iter().map(|name| format!("{name},44.00,{url}\n")).collect();
    let project = Project::new().file("ours.csv", format!("Product,Our price,Rival\n{rows}"));
    project.run("run prices --input ours.csv").exits(0);
    let products = project.json("compare").as_array().unwrap().clone();
    assert_eq!(cells(&products, &["lowest"]), ["null", "12.00", "12.00", "12.00", "null"]);
    project
        .run("compare")
        .prints("12.00 EUR per kg, another quantity")
        .prints("Rival: 12.00 EUR per kg\n");
    project.run("fsck").exits(0);
}

#[test]
fn a_price_per_unit_that_is_picked_keeps_its_unit() {
    let gouda = page("Gouda", "<p>€12.00 / kg</p><button>Add to cart</button>");
    let shop = Server::start(move |_| Reply::html(gouda.clone()));
    let url = shop.url("/p/1");
    let project =
        Project::new().file("ours.csv", format!("Product,Our price,Rival\nGouda 4 kg,44,{url}\n"));
    project.run("run prices --input ours.csv").exits(3);
    project.run(&format!("review accept {url} --pick 1")).exits(0);
    project.run("run prices --input ours.csv").exits(0);
    project.run("compare").prints("12.00 EUR per kg, another quantity");
}

#[test]
fn a_price_that_is_picked_or_taught_keeps_the_terms_of_its_page() {
    let used = |html| offered(html, r#""itemCondition":"UsedCondition""#);
    let disputed = |number| product_page(number, "5.00").replace("€5.00", "€7.77");
    let market = Market::open();
    market.north.show(1, disputed(1));
    market.north.show(2, used(disputed(2)));
    market.north.show(3, product_page(3, "5.00").replace("€5.00", "€5.00 excl. VAT"));
    market.south.show(1, disputed(1).replace("<button>", "<p>Condition: Used</p><button>"));
    market.night("");
    for (url, teach) in
        [(market.north.url(1), "--teach"), (market.north.url(3), ""), (market.south.url(1), "")]
    {
        market.project.run(&format!("review accept {url} --pick 1 {teach}")).exits(0);
    }
    for _ in 0..2 {
        let products = market.list("compare");
        let rivals = products.iter().flat_map(|it| it["rivals"].as_array().unwrap().clone());
        let standings = cells(&rivals.collect::<Vec<_>>(), &["standing"]);
        assert_eq!(standings[..5], ["compared", "used", "used", "compared", "other_tax"]);
        market.night("");
    }
}

#[test]
fn a_rival_that_is_not_read_is_unread_with_its_last_price_and_date() {
    let market = Market::open();
    market.north.show(1, product_page(1, "8.00"));
    market.night("-r mon");
    let seen = market.project.rows()[0]["observed_at"].clone();
    market.north.answer(1, Reply::status(404));
    market.night("-r tue");
    market.project.run("gc --keep 1").exits(0);
    let product = &market.list("compare")[0];
    assert_eq!(
        cells(std::slice::from_ref(product), &["lowest", "offers", "unread"]),
        ["11.50 2 1"]
    );
    assert_eq!(
        cells(&[product["rivals"][0].clone()], &["standing", "price", "run_id"]),
        ["unread 8.00 mon"]
    );
    assert_eq!(product["rivals"][0]["observed_at"], seen);
    market.project.run("compare").prints("North: unread, last 8.00 EUR on 20");

    market.night("-r wed --limit 1");
    assert_eq!(market.list("compare")[2]["unread"], 2);
}

#[test]
fn a_price_older_than_max_age_is_unread() {
    let market = Market::open();
    market.night("--var max_age=1ms");
    assert_eq!(cells(&market.list("compare"), &["lowest", "unread"]), ["null 2"; 3]);
    assert_eq!(market.list("compare --max-age 1h")[0]["lowest"], "11.50");
}

#[test]
fn commands_find_a_tasks_latest_run_and_export_takes_several_statuses() {
    let market = Market::open();
    market.north.answer(1, Reply::status(404));
    market.south.answer(1, Reply::status(404));
    market.night("");
    market.project.run(&format!("review reject {}", market.north.url(1))).exits(0);
    let other = Project::completing("done_when.checks.any = \"item.id != ''\"");
    let task = other.path("task.toml");
    market.project.run(&format!("run {}", task.display())).exits(0);

    assert_eq!(market.list("compare").len(), 3);
    let rows = market.list("export --task prices --status rejected,needs_human");
    assert_eq!(column(&rows, "status"), ["REJECTED", "NEEDS_HUMAN"]);
    assert_eq!(market.list("review list --task prices").len(), 1);
    market.project.run("report --task prizes").exits(2).logs("did you mean `prices`");
    market.project.run("compare --task task").exits(2).logs("has no catalogue");
}

#[test]
fn a_cost_in_another_currency_is_left_out_and_does_not_change_that_of_our_price() {
    let market = Market::open();
    market.project.edit("list.csv", "Cost", "Cost (USD)");
    market.night("");
    assert_eq!(
        cells(&market.list("compare")[..1], &["currency", "rank", "margin_percent", "problem"]),
        ["EUR 3 null the cost is in USD, and the product in EUR"]
    );
}

#[test]
fn a_shop_that_is_unread_for_a_night_does_not_change_the_currency_of_our_prices() {
    let market = Market::open();
    market.south.show(1, product_page(1, "11.50").replace("EUR", "GBP").replace('€', "£"));
    for number in [2, 3] {
        market.south.answer(number, Reply::status(404));
    }
    market.night("");
    (1..=3).for_each(|number| market.north.answer(number, Reply::status(404)));
    market.night("");
    assert_eq!(cells(&market.list("compare")[..1], &["currency", "lowest"]), ["EUR null"]);
}

#[test]
fn a_term_that_a_person_types_is_understood_or_refused() {
    let market = Market::open();
    market.night("");
    let correct =
        |url: String, value| market.project.run_args(&["review", "correct", &url, "--set", value]);
    correct(market.north.url(1), "availability=gone").exits(2).logs("such as InStock");
    correct(market.north.url(1), "availability=Out of stock").exits(0);
    correct(market.south.url(1), "condition=New").exits(0);
    let rivals = &market.list("compare")[0]["rivals"];
    assert_eq!(cells(rivals.as_array().unwrap(), &["standing"]), ["out_of_stock", "compared"]);
}

#[test]
fn a_gtin_that_comes_with_a_new_price_after_a_night_with_none_goes_to_a_person() {
    let market = Market::open();
    let coded = |number, price, gtin: &str| {
        product_page(number, price).replace(r#""name":"#, &format!(r#""gtin":"{gtin}","name":"#))
    };
    market.north.show(1, coded(1, "11.50", "4006381333931"));
    market.night("").exits(0);
    market.north.show(1, product_page(1, "11.50"));
    market.night("").exits(0);
    market.north.show(1, coded(1, "8.00", "5901234123457"));
    market.north.show(2, coded(2, "12.50", "4006381333931"));
    market.night("").exits(3).prints("which it lacked last time");
    assert_eq!(market.list("compare")[1]["unread"], 0);
}

#[test]
fn the_heading_of_our_prices_says_whether_they_include_tax() {
    for heading in [
        "Our price (excl. VAT)",
        "Our price + VAT",
        "Net price",
        "Price (VAT not included)",
        "Our price w/o tax",
    ] {
        let market = Market::open();
        market.project.edit("list.csv", "Our price", heading);
        market.north.show(1, product_page(1, "9.00").replace("€9.00", "€9.00 incl. VAT"));
        market.night("");
        let figures = cells(&market.list("compare")[..1], &["our_price", "lowest_at"]);
        assert_eq!(figures, ["12.00 South"], "{heading}");
        market.project.run("run prices --input list.csv --var tax=included").exits(2).logs(heading);
    }
}

#[test]
fn an_offer_that_can_only_be_ordered_for_later_does_not_set_the_lowest() {
    let market = Market::open();
    market.north.show(1, product_page(1, "9.00").replace("InStock", "BackOrder"));
    market.night("");
    assert_eq!(market.list("compare")[0]["lowest_at"], "South");
}

#[test]
fn a_cell_may_hold_two_addresses_and_a_search_takes_words_from_any_cells() {
    let market = Market::open();
    let (one, other) = (market.north.url(2), market.north.url(1));
    market.project.edit("list.csv", &one, &format!("{one}; {other}"));
    market.night("");
    let search = market.project.run_args(&["compare", "--format", "json", "--search", "mug a-2"]);
    let found: Vec<serde_json::Value> = serde_json::from_str(&search.stdout).unwrap();
    assert_eq!(cells(&found, &["sku", "offers", "lowest"]), ["A-2 3 11.50"]);
}

#[test]
fn a_cost_before_tax_gives_a_margin_only_with_the_rate() {
    let market = Market::open();
    market.project.edit("list.csv", "Cost", "Cost ex VAT");
    let figures = || cells(&market.list("compare")[..1], &["cost", "margin_percent"]);
    market.night("").logs("tax_rate");
    assert_eq!(figures(), ["null null"]);
    market.night("--var tax_rate=20");
    assert_eq!(figures(), ["10.80 10.0"]);
}
