//! The comparison, the changes and the search, as a person uses them.

use super::browser::{Browser, ENTER, TAB};
use super::fixtures::prices;
use super::served::Served;
use crate::catalogue::fixtures::Market;
use crate::support::{ClosedPort, Project, RUN_PRICES, Reply, product_page, wait_until};

#[test]
fn the_link_opens_on_the_comparison_whose_figures_lead_to_their_evidence() {
    let market = Market::open();
    market.night("-r mon");
    market.south.answer(1, Reply::status(404));
    market.night("-r tue");
    let served = Served::start(&market.project, "");
    let browser = Browser::start();
    browser.open(served.process.output().split_whitespace().last().unwrap());
    browser.shows(&[
        "A rival is cheaper on 2 of 3 products",
        "−6.50 −32.5%",
        "South unread, last 11.50 on",
    ]);
    browser.click(".comparison td[data-label=Lowest] a");
    browser.comes_to_show("Teapot 3");
    browser.shows(&["13.50", "Verified"]);
}

#[test]
fn changes_after_an_unfinished_night_has_every_move_and_no_false_loss() {
    let market = Market::open();
    market.night("-r mon");
    market.night("-r tue --limit 1");
    market.south.show(3, product_page(3, "16.20"));
    market.north.show(2, product_page(2, "12.00"));
    market.night("-r wed");
    let served = Served::start(&market.project, "");
    let browser = Browser::at(&served, "/changes");
    browser.shows(&[
        "Changed 2",
        "Verified again 0",
        "Tray A-3 · South 13.50",
        "16.20 EUR +2.70 +20.0% Mug",
    ]);
    browser.open(&served.url("/changes?run=tue"));
    browser.shows(&["Nothing changed", "the 5 that the run has not reached"]);
    assert!(served.get("/api/export/changes?direction=down").is(200).text().contains("\"A-2\""));
}

#[test]
fn items_are_found_by_sku_and_by_their_last_name_and_back_leaves_a_search() {
    let market = Market::open();
    market.north.show(2, product_page(2, "12.50").replace("Teapot 2", "Crème Jug"));
    market.night("");
    market.north.answer(2, Reply::status(404));
    market.night("");
    let served = Served::start(&market.project, "");
    let browser = Browser::at(&served, "/items");
    browser.press("/").press("a-3").press(ENTER).shows(&["2 items of 6", "SKU", "A-3 Tray 20.00"]);
    browser.eval("history.back()");
    wait_until("the search is left", || !browser.text().contains("of 6 Export"));
    assert_eq!(browser.eval("document.getElementById('search').value"), "");
    browser
        .press("/")
        .press("CREME")
        .press(ENTER)
        .shows(&["1 item of 6", "Last known as Crème Jug"]);
    let of_shop = served.json(&format!("/api/items?shop={}", market.south.server.host()));
    assert_eq!(of_shop["total"], 3);
}

#[test]
fn a_typed_score_outlasts_the_saving_of_another() {
    let (_shop, project) = prices();
    let served = Served::start(&project, "");
    let browser = Browser::at(&served, "/failures");
    browser.click("li:first-child input");
    browser.press("4");
    browser.click("li:last-child input");
    browser.press("7").press(TAB).press("6").press(ENTER).shows(&["Priority 42"]);
    assert_eq!(
        browser.eval("[...document.querySelectorAll('[name=effect]')].some(it => it.value == '4')"),
        true
    );
}

#[test]
fn the_overview_says_which_shop_is_waited_for_and_the_empty_page_names_its_store() {
    let port = ClosedPort::reserve();
    let project = Project::with_urls(&[1, 2, 3].map(|number| port.url(&format!("/p/{number}"))));
    let served = Served::start(&project, "");
    let empty = served.words("/");
    assert!(
        empty.contains("run prices --input FILE --store /") && empty.contains(".counterfoil"),
        "{empty}"
    );

    let mut run = project.spawn(RUN_PRICES);
    run.wait_for_log("is not answering");
    wait_until("the page says so", || {
        served.words("/run").contains("is not answering. The run is waiting")
    });
    let _shop = port.open(|request| crate::support::product(request.number()));
    run.wait().exits(0);
    assert!(!served.words("/run").contains("not answering"));
}
