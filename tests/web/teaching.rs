//! The product's part of a page, and teaching a shop from it.

use super::browser::{Browser, ENTER};
use super::served::Served;
use crate::support::{Project, RUN_PRICES, Shop, cells, net_markup_page, product_page};

/// Menus and a banner that would fill the screen.
fn cluttered(html: &str) -> String {
    let menu = "<p><a href='/c'>A department</a></p>".repeat(200);
    let banner = "<div class='cookie-banner' style='position:fixed;inset:0'>We use cookies</div>";
    html.replace("<main>", &format!("<nav>{menu}</nav>{banner}<main>"))
}

#[test]
fn a_click_on_an_amount_teaches_the_shop_after_a_preview() {
    let shop = Shop::start();
    (1..=5).for_each(|number| shop.show(number, cluttered(&net_markup_page(number, 20 + number))));
    let project = Project::with_urls(&shop.server.products(5));
    project.run(RUN_PRICES).exits(3);
    let served = Served::start(&project, "");
    let browser = Browser::at(&served, "/review");
    browser.shows(&["Question 1 of 1, for 5 items", "Teapot 1", "Add to cart"]);
    assert!(browser.has_in_view(".excerpt .lines .amount") && !browser.text().contains("cookies"));

    browser.click(".excerpt .lines .amount");
    browser.comes_to_show("It settles 4 other waiting items");
    browser.shows(&["22.90 EUR · Teapot 2"]);
    assert_eq!(project.json("lessons").as_array().unwrap().len(), 0);
    browser.press(ENTER).shows(&["The lesson settled 4 more", "Nothing left to review"]);
    assert_eq!(
        cells(&project.rows(), &["status", "price"])[..2],
        ["ACCEPTED 21.90", "VERIFIED 22.90"]
    );

    browser.open(&served.url("/lessons"));
    browser.shows(&[&shop.server.host(), "the one amount in its block"]);
    browser.click("main button");
    browser.comes_to_show("No lessons");
}

#[test]
fn a_lesson_can_be_declined() {
    let shop = Shop::start();
    (1..=2).for_each(|number| shop.show(number, net_markup_page(number, 20 + number)));
    let project = Project::with_urls(&shop.server.products(2));
    project.run(RUN_PRICES).exits(3);
    let served = Served::start(&project, "");
    let browser = Browser::at(&served, "/review");
    browser.press("1").press("l").press(ENTER).shows(&["Corrected", "Item 1 of 1"]);
    assert_eq!(cells(&project.rows(), &["status"]), ["ACCEPTED", "NEEDS_HUMAN"]);
}

#[test]
fn a_spot_check_shows_the_page_and_keeps_a_typed_correction() {
    let shop = Shop::start();
    shop.show(1, cluttered(&product_page(1, "11.50")));
    let project = Project::with_urls(&shop.server.products(1));
    project.run(RUN_PRICES).exits(0);
    let served = Served::start(&project, "");
    let browser = Browser::at(&served, "/spot-check");
    browser.press("d").shows(&["Is this right?", "On the saved page"]);
    assert!(browser.has_in_view(".excerpt .is-price"));
    browser.press("c").press("12.00");
    browser.click(r#"[data-choice='"wrong"']"#);
    browser.comes_to_show("1 wrong of 1 checked");
    assert_eq!(cells(&project.rows(), &["status", "price"]), ["ACCEPTED 12.00"]);
}
