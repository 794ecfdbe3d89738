//! From a price run to approved writes, against the sandbox.

use serde_json::{Value, json};

use crate::support::sandbox::Sandbox;
use crate::support::service::assert_detail;
use crate::support::{Gate, Project, Reply, Server, Shop, cells, outcomes, product_page};

/// The sandbox lists SKU-001 at 16.00, SKU-002 at 17.00, and so on.
fn priced(shop: &Shop, flags: &str) -> Project {
    let offers = [("14.00", "10"), ("9.00", "10"), ("25.00", "10"), ("12.00", ""), ("12.00", "19")];
    let mut table = "sku,our_price,cost,url\n".to_owned();
    for (number, (rival, cost)) in (1..).zip(offers) {
        shop.show(number, product_page(number, rival));
        table += &format!("SKU-00{number},{},{cost},{}\n", 15 + number, shop.url(number));
    }
    let project = Project::new().file("list.csv", table).env("API_KEY", "practice-key-0000");
    project.run(&format!("run prices --input list.csv --delay 0s {flags}")).exits(0);
    project
}

#[test]
fn undercut_listings_get_drafts_above_their_floor_which_are_made_and_undone() {
    let (shop, sandbox) = (Shop::start(), Sandbox::start(""));
    let (project, run) =
        (priced(&shop, ""), format!("run match-cheapest --var api={}", sandbox.api));
    project.run(&format!("{run} --dry-run")).exits(0).prints("2 writes shown");
    project.run(&run).exits(3);
    let rows: Vec<Value> = project.rows();
    assert_eq!(outcomes(&rows), ["approval", "approval", "VERIFIED", "handed_over", "VERIFIED"]);
    assert_detail(
        &rows[0],
        &["Our price is 16.00", "asks 14.00 EUR", "The cost is 10", "margin of 28.6%"],
    );
    assert_detail(&rows[1], &["so 11.12 leaves a margin of 10.1%, the least allowed"]);

    project.run("review approve SKU-002 --set plan.price=9").exits(2).logs("not_below_floor");
    project.run("review approve --all").exits(0);
    project.run("resume").exits(3);
    let prices = cells(&project.rows(), &["old_price", "price"]);
    assert_eq!(prices, ["16.00 14.00", "17.00 11.12", "18.00 18.00", "null null", "20.00 20.00"]);
    project.run(&run).exits(3);
    assert_eq!(outcomes(&project.rows())[..2], ["VERIFIED"; 2]);

    let first = project.json("runs")[1]["run_id"].clone();
    project.run(&format!("undo -r {}", first.as_str().unwrap())).exits(0);
    project.run(&format!("{run} --dry-run")).exits(0).prints(r#"json.price is "16.00""#);
}

#[test]
fn a_price_that_is_not_fresh_makes_no_draft() {
    let (shop, sandbox) = (Shop::start(), Sandbox::start(""));
    let run = format!("run match-cheapest --var api={}", sandbox.api);
    priced(&shop, "--var max_age=1ms").run(&run).exits(0);

    let project = priced(&shop, "");
    project.run("compare --output compared.xlsx").exits(0);
    std::thread::sleep(std::time::Duration::from_secs(2));
    project.run(&format!("{run} --input compared.xlsx --var max_age=1s")).exits(3);
    assert_detail(&project.rows()[0], &["too long ago"]);
}

#[test]
fn an_approved_draft_is_not_written_once_its_rivals_price_is_found_wrong() {
    let (shop, sandbox) = (Shop::start(), Sandbox::start(""));
    let project = priced(&shop, "-r night");
    project.run(&format!("run match-cheapest --var api={}", sandbox.api)).exits(3);
    project.run(&format!("review wrong {} -r night --why misread", shop.url(1))).exits(0);
    project.run("review approve --all").exits(0);
    project.run("resume").exits(3);
    assert_eq!(outcomes(&project.rows())[..2], ["constraint", "VERIFIED"]);
    assert_detail(&project.rows()[0], &["found wrong", "Nothing was written"]);

    // A write is taken back whatever has become of its price.
    project.run(&format!("review wrong {} -r night --why misread", shop.url(2))).exits(0);
    project.run("undo").exits(0);
    assert_eq!(project.rows()[1]["reason"], "undone");
}

#[test]
fn a_rivals_price_in_another_currency_than_the_listings_makes_no_draft() {
    let (shop, sandbox) = (Shop::start(), Sandbox::start(""));
    shop.show(1, product_page(1, "12.00").replace("EUR", "GBP").replace('€', "£"));
    let table = format!("sku,our_price,cost,url\nSKU-001,£16.00,2,{}\n", shop.url(1));
    let project = Project::new().file("list.csv", table).env("API_KEY", "practice-key-0000");
    project.run("run prices --input list.csv").exits(0);
    project.run(&format!("run match-cheapest --var api={}", sandbox.api)).exits(3);
    assert_detail(&project.rows()[0], &["is in GBP, and the listing's in EUR"]);
}

#[test]
fn a_sku_that_two_products_share_by_mistake_makes_no_draft() {
    let (shop, sandbox) = (Shop::start(), Sandbox::start(""));
    let rows = format!("SKU-001,16,5,{}\nSKU-001,7,,{}\n", shop.url(9), shop.url(1));
    let project = Project::new().file("list.csv", format!("sku,our_price,cost,url\n{rows}"));
    let project = project.env("API_KEY", "practice-key-0000");
    project.run("run prices --input list.csv --delay 0s").exits(0);
    project.run(&format!("run match-cheapest --var api={}", sandbox.api)).exits(3);
    assert_detail(&project.rows()[0], &["may be different products"]);
}

#[test]
fn a_later_price_run_that_contradicts_an_approved_draft_holds_it() {
    let (shop, sandbox) = (Shop::start(), Sandbox::start(""));
    let project = priced(&shop, "");
    project.run(&format!("run match-cheapest -r drafts --var api={}", sandbox.api)).exits(3);
    project.run("review approve --all").exits(0);
    shop.show(1, product_page(1, "15.00"));
    project.run("run prices --input list.csv --delay 0s").exits(0);
    project.run("resume -r drafts").exits(3);
    assert_eq!(outcomes(&project.rows_of("drafts"))[..2], ["constraint", "VERIFIED"]);
}

#[test]
fn an_approved_draft_is_not_written_once_a_later_catalogue_has_another_cost_or_rival() {
    let (cost, rival) = (("SKU-001,16,10,", "SKU-001,16,15,"), ("/p/1\n", "/p/7\n"));
    let currency = ("SKU-001,16,10,", "SKU-001,£16,£10,");
    for ((from, to), is_collected) in
        [(cost, false), (currency, false), (rival, false), (cost, true)]
    {
        let (shop, sandbox) = (Shop::start(), Sandbox::start(""));
        let project = priced(&shop, "");
        project.run(&format!("run match-cheapest --var api={} -r match", sandbox.api)).exits(3);
        project.run("review approve --all").exits(0);
        project.edit("list.csv", from, to);
        project.run("run prices --input list.csv --delay 0s").exits(0);
        if is_collected {
            project.write("other.csv", format!("url\n{}\n", shop.url(2)));
            project.run("run prices --input other.csv --delay 0s").exits(0);
            project.run("gc --keep 1").exits(0);
        }
        project.run("resume -r match").exits(3);
        let second = if is_collected { "constraint" } else { "VERIFIED" };
        assert_eq!(outcomes(&project.rows_of("match"))[..2], ["constraint", second]);
    }
}

#[test]
fn an_amendment_cannot_raise_a_price() {
    let (shop, sandbox) = (Shop::start(), Sandbox::start(""));
    let project = priced(&shop, "");
    project.run(&format!("run match-cheapest --var api={}", sandbox.api)).exits(3);
    project.run("review approve SKU-001 --set plan.price=1550").exits(2).logs("is_lower");
    let amended = project.run("review approve SKU-001 --set plan.price=15.50").exits(0);
    amended.prints(r#""price":"15.50""#);
    project.run("review approve SKU-002 --set lowest=30").exits(2).logs("the stage limits runs");
    project.run("resume").exits(3);
    assert_eq!(cells(&project.rows()[..1], &["price", "outcome"]), ["15.50 lowered"]);
    assert_eq!(outcomes(&project.rows())[1], "approval");
}

#[test]
fn a_write_that_may_still_land_is_not_sent_again_once_its_price_is_out_of_date() {
    let (shop, sent) = (Shop::start(), Gate::default());
    let tell = sent.clone();
    let api =
        Server::start(move |request| match (request.method.as_str(), request.path.as_str()) {
            (_, "/token") => Reply::json(json!({ "access_token": "token-0000-0000" })),
            ("POST", _) => {
                tell.open();
                Reply::status(504)
            }
            _ => Reply::json(json!({ "price": "16.00", "currency": "EUR", "title": "Teapot" }))
                .header("etag", "\"1\""),
        });
    let project = priced(&shop, "");
    project.run("init match-cheapest").exits(0);
    project.edit("match-cheapest.toml", "timeout = \"10s\"", "timeout = \"2s\"");
    project.run(&format!("run match-cheapest.toml --var api={} -r match", api.url(""))).exits(3);
    project.run("review approve SKU-001").exits(0);
    let mut run = project.spawn("resume");
    run.wait_until("the write is sent", || sent.is_open());
    run.kill();
    let writes = || api.requests_under("/listings").iter().filter(|it| it.method == "POST").count();
    let sent_before = writes();
    project.edit("list.csv", "SKU-001,16,10,", "SKU-001,16,15,");
    project.run("run prices --input list.csv --delay 0s").exits(0);
    project.run("resume -r match");
    assert_eq!(outcomes(&project.rows_of("match"))[0], "effect_unknown");
    assert_eq!(writes(), sent_before);
}
