//! A person's morning, by keyboard alone.

use super::browser::{Browser, ENTER, ESCAPE, TAB};
use super::fixtures::{drafts, posts, prices};
use super::served::Served;
use crate::support::{Gate, Project, RUN_PRICES, Server, cells, column, outcomes, product};

#[test]
fn the_queue_is_cleared_by_keyboard_and_the_export_shows_it() {
    let (_shop, project) = prices();
    let served = Served::start(&project, "--by ana");
    let browser = Browser::at(&served, "/review");
    assert_eq!(browser.eval("location.search + document.cookie"), "");

    browser.shows(&["Item 1 of 4", "The answer is not clear", "€14.90", "12.50"]);
    browser.press("j").shows(&["Item 2 of 4", "It is no longer there"]).press("k");
    let shown = browser.eval("[...document.querySelectorAll('[data-values]')].findIndex(it => it.innerText.includes('14.90')) + 1");
    browser.press(&shown.to_string()).press(ENTER).shows(&["Corrected", "Item 1 of 3"]);

    browser.shows(&["For all 2 with this cause"]).press("s").press("x");
    browser.shows(&["Rejected: 2 items", "Item 1 of 1"]);
    browser.press("u").shows(&["Taken back: 2 items"]);
    assert_eq!(outcomes(&project.rows())[2..4], ["gone", "gone"]);
    browser.press("x").press("x").press("r").shows(&["Nothing left to review", "1 item waits"]);
    browser.press("g").comes_to_show("3 verified, 1 accepted and 2 rejected");

    assert_eq!(
        cells(&project.rows(), &["status", "name", "price", "currency"]),
        [
            "VERIFIED Teapot 1 11.50 EUR",
            "ACCEPTED Teapot 2 14.90 EUR",
            "REJECTED null null null",
            "REJECTED null null null",
            "VERIFIED Teapot 5 15.50 EUR",
            "VERIFIED Teapot 6 16.50 EUR",
        ]
    );
}

#[test]
fn a_typed_price_is_checked_and_then_exported_as_accepted() {
    let (shop, project) = prices();
    let served = Served::start(&project, "");
    let browser = Browser::at(&served, "/review");
    browser.press("?").press("Bo").press(ENTER);

    // Letters that are keys elsewhere are only text in a field.
    browser.press("c").press("tax").press(ENTER).shows(&["Item 1 of 4"]);
    assert!(
        browser
            .eval("document.querySelector('[role=alert]').innerText")
            .as_str()
            .unwrap()
            .contains("rice")
    );
    assert_eq!(outcomes(&project.rows())[1], "unclear");

    browser.press(ESCAPE).press("c").press("13.75").press(TAB).press("EUR").press(ENTER);
    browser.shows(&["Corrected", "Item 1 of 3"]);
    assert_eq!(cells(&project.rows(), &["status", "price", "currency"])[1], "ACCEPTED 13.75 EUR");
    let steps = project.show(&shop.products(2)[1])["steps"].clone();
    assert_eq!(steps.as_array().unwrap().last().unwrap()["decisions"][0]["by"], "Bo");
}

#[test]
fn an_approved_draft_is_carried_out_with_no_terminal() {
    let (service, project) = drafts("");
    project.run("run task.toml").exits(3);
    let served = Served::start(&project, "");
    let browser = Browser::at(&served, "/review");
    browser.shows(&["A change waits for your approval", "Now To be sent", "10.00 19.90"]);
    browser.press("p").press("x").shows(&["Nothing left to review"]);
    assert_eq!(posts(&service), [""; 0]);

    browser.press("g").comes_to_show("1 verified, 0 accepted and 1 rejected");
    assert_eq!(posts(&service), ["/listings/1"]);
    assert_eq!(cells(&project.rows(), &["status", "price"]), ["VERIFIED 19.90", "REJECTED null"]);
    browser.open(&served.url("/item?key=1"));
    browser.shows(&["Before Sent After", "10.00 19.90 19.90"]);
}

#[test]
fn a_spot_check_ends_in_a_figure_and_a_wrong_item_leaves_the_export() {
    let shop = Server::start(|request| product(request.number()));
    let project = Project::with_urls(&shop.products(30));
    project.run(RUN_PRICES).exits(0);
    let served = Served::start(&project, "");
    let browser = Browser::at(&served, "/spot-check");
    browser.press("d").shows(&[
        "Is this right?",
        "0 checked, 3 to go",
        "Where the values came from",
    ]);
    browser.press("y").shows(&["1 checked, 2 to go"]);
    let wrong = browser.eval("document.querySelector('#case a[target]').href");
    browser.press("n").press("y").shows(&["The spot-check is done", "1 wrong of 3 checked"]);

    let rows = project.rows();
    let unverified: Vec<_> =
        rows.iter().filter(|row| row["status"] != "VERIFIED").cloned().collect();
    assert_eq!(column(&unverified, "key"), [wrong.as_str().unwrap()]);
    assert_eq!(cells(&unverified, &["reason", "price"]), ["found_wrong null"]);
    assert_eq!(cells(&[project.report()["rates"]["escaped"].clone()], &["count", "of"]), ["1 3"]);
}

#[test]
fn the_second_of_two_people_is_told_and_overwrites_nothing() {
    let (shop, project) = prices();
    let served = Served::start(&project, "--by ana");
    let browser = Browser::at(&served, "/review");
    project.run(&format!("review reject {} --by bo", shop.products(2)[1])).exits(0);
    browser.press("x").shows(&[
        "has changed since you saw it",
        "bo rejected it",
        "Take the decision back",
    ]);
    assert_eq!(outcomes(&project.rows())[1], "REJECTED");
}

#[test]
fn a_run_appears_and_goes_on_without_a_reload() {
    let (gate, held) = Gate::pair();
    let shop = Server::start(move |request| {
        if request.number() == 3 {
            held.wait();
        }
        product(request.number())
    });
    let project = Project::with_urls(&shop.products(3));
    let served = Served::start(&project, "");
    let browser = Browser::at(&served, "/");
    browser.shows(&["No runs yet"]);
    let run = project.spawn(RUN_PRICES);
    browser.comes_to_show("2 of 3 items");
    browser.shows(&["Running"]);
    gate.open();
    run.wait().exits(0);
    browser.comes_to_show(" 3 items 100%");

    browser.open(&served.url("/items"));
    browser.press("/").press("teapot 2").press(ENTER).shows(&["1 item of 3", "12.50"]);
}

#[test]
fn a_scored_cause_rises_to_the_top_of_the_failure_log() {
    let (_shop, project) = prices();
    let served = Served::start(&project, "");
    let last = served.json("/api/failures").as_array().unwrap().last().unwrap()["id"].clone();
    let browser = Browser::at(&served, "/failures");
    browser.shows(&["It is no longer there: HTTP 404", "2 items in 1 run of prices"]);
    browser.click("li:last-child input");
    browser.press("7").press(TAB).press("6").press(ENTER).shows(&["Priority 42"]);
    assert_eq!(served.json("/api/failures")[0]["id"], last);
}
