//! A decision on the page is for the items that the person saw, and can be undone.

use super::browser::{Browser, ENTER};
use super::fixtures::{drafts, posts};
use super::served::Served;
use crate::support::{Project, RUN_PRICES, Reply, Server, cells, outcomes};

#[test]
fn a_double_click_approves_one_draft() {
    let (_service, project) = drafts("");
    project.run("run task.toml").exits(3);
    let served = Served::start(&project, "");
    let browser = Browser::at(&served, "/review");
    browser.eval(
        r#"(it => [1, 2].forEach(detail => it.dispatchEvent(new MouseEvent("click", { detail, bubbles: true }))))
        (document.querySelector(`[data-choice='"approve"']`))"#,
    );
    browser.comes_to_show("Item 1 of 1");
    browser.press("");
    // The second click of a slow double click, and a held key, reach the next draft.
    browser.eval(
        r#"[document.querySelector(`[data-choice='"approve"']`).dispatchEvent(new MouseEvent("click", { detail: 2, bubbles: true })),
        document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "p", repeat: true, bubbles: true }))]"#,
    );
    browser.press("");
    assert_eq!(outcomes(&project.rows()), ["PENDING", "approval"]);
}

#[test]
fn a_draft_is_amended_on_the_page() {
    let (service, project) = drafts("");
    project.edit("task.toml", r#"json.price = "19.90""#, r#"json.price = "{{ item.to }}""#);
    project.edit("task.toml", "'19.90'", "item.to");
    project.write("items.csv", "id,to\n1,19.90\n");
    project.run("run task.toml").exits(3);
    let served = Served::start(&project, "");
    let browser = Browser::at(&served, "/review");
    browser.press("c").press("18.00").press(ENTER).shows(&["To be sent: POST", "18.00"]);
    assert_eq!(outcomes(&project.rows()), ["approval"]);
    browser.press(ENTER).shows(&["Amended and approved"]);
    browser.press("g").comes_to_show("1 verified");
    assert_eq!(
        (cells(&project.rows(), &["price"]), posts(&service).len()),
        (vec!["18.00".into()], 1)
    );
}

#[test]
fn a_decision_does_not_reach_items_or_a_run_that_came_after_the_page_was_shown() {
    let shop = Server::start(|_| Reply::status(404));
    let project = Project::with_urls(&shop.products(4));
    project.run(&format!("{RUN_PRICES} -r night --limit 2")).exits(4);
    let served = Served::start(&project, "");
    let browser = Browser::at(&served, "/review");
    browser.shows(&["For all 2 with this cause"]);
    project.run("resume --delay 0s").exits(3);
    browser.press("s").press("o").press("x").shows(&["Rejected: 2 items", "2 others have changed"]);
    assert_eq!(outcomes(&project.rows()), ["REJECTED", "REJECTED", "gone", "gone"]);

    project.run("gc --keep 0").exits(0);
    project.run(&format!("{RUN_PRICES} -r night")).exits(3);
    browser.press("x").shows(&["has been replaced"]);
    assert_eq!(outcomes(&project.rows()), ["gone"; 4]);
}

#[test]
fn all_with_this_cause_keeps_to_the_filter_and_is_undone_after_a_reload() {
    let shops = [(); 2].map(|()| Server::start(|_| Reply::status(404)));
    let project = Project::with_urls(&[shops[0].products(3), shops[1].products(2)].concat());
    project.run(RUN_PRICES).exits(3);
    let served = Served::start(&project, "");
    let path = format!("/review?host={}", shops[0].host());
    let browser = Browser::at(&served, &path);
    browser
        .shows(&["For all 3 with this cause"])
        .press("s")
        .press("x")
        .shows(&["Rejected: 3 items"]);
    assert_eq!(outcomes(&project.rows()), ["REJECTED", "REJECTED", "REJECTED", "gone", "gone"]);

    let second = &shops[0].products(2)[1];
    project.run(&format!("review accept {second} --set price=5 --set currency=EUR")).exits(0);
    browser.open(&served.url(&path));
    browser.press("u").shows(&["Taken back: 2 items", "1 had changed since"]);
    assert_eq!(outcomes(&project.rows()), ["gone", "ACCEPTED", "gone", "gone", "gone"]);
}
