//! What one answer teaches, and where the lesson stops.

use super::{Page, page, product};
use crate::product::{Answer, Lesson, read_with, teach};

impl Page {
    fn taught(&self, price: &str) -> Result<Vec<Lesson>, String> {
        let (price, currency) = price.split_once(' ').unwrap();
        let answer = Answer { price: price.parse().unwrap(), currency, at: None };
        self.with_source(|source| teach(source, &[], &answer))
    }

    fn price_with(&self, lessons: &[Lesson]) -> Option<String> {
        let reading = self.with_source(|source| read_with(source, lessons));
        reading.price.zip(reading.currency).map(|(price, code)| format!("{price} {code}"))
    }
}

/// Two amounts with nothing to tell them apart.
fn pair(first: &str, second: &str) -> Page {
    product(&format!("<div class=a1><b>{first}</b> <b>{second}</b></div>"))
}

fn second_of_pair() -> Vec<Lesson> {
    let taught = pair("$30.00", "$24.00");
    assert_eq!(taught.price_with(&[]), None);
    taught.taught("24.00 USD").unwrap()
}

#[test]
fn a_lesson_survives_other_prices_classes_and_tokens() {
    let other =
        product("<input type=hidden value=9f><div class=z7><b>$1,100.00</b> <b>$95.50</b></div>");
    assert_eq!(other.price_with(&second_of_pair()).as_deref(), Some("95.50 USD"));
}

#[test]
fn a_lesson_stops_where_the_block_has_another_shape() {
    let lessons = second_of_pair();
    for (change, block) in [
        ("the order by size", "<b>$24.00</b> <b>$30.00</b>"),
        ("another amount", "<b>$30.00</b> <b>$24.00</b> <b>$21.00</b>"),
        ("a label", "<b>$30.00</b> <b>Harbour Crew $24.00</b>"),
        ("a label after it", "<b>$30.00</b> <b>$24.00</b> with Harbour Crew"),
        ("a strike", "<b>$30.00</b> <b style='text-decoration:line-through'>$24.00</b>"),
    ] {
        let changed = product(&format!("<div class=a1>{block}</div>"));
        assert_eq!(changed.price_with(&lessons), changed.price_with(&[]), "{change}");
    }
}

#[test]
fn a_lesson_overrules_no_other_guard() {
    let lessons = second_of_pair();
    let same = || pair("$30.00", "$24.00");
    let variants = r#"[{"price":"24.00","priceCurrency":"USD","sku":"S"},{"price":"28.00","priceCurrency":"USD","sku":"L"}]"#;
    let expired = product("<div><b>$30.00</b> <b>$24.00</b></div><p>This offer has expired</p>");
    let gone = page("<main><h1>Page not found</h1><div><b>$30.00</b> <b>$24.00</b></div></main>");
    for guarded in [same().offers(variants), expired, gone.titled("Page not found")] {
        assert_eq!(guarded.price_with(&lessons), None, "{}", guarded.html());
    }
    assert!(
        same().offers(variants).taught("24.00 USD").unwrap_err().contains("no lesson overrules")
    );
}

#[test]
fn a_lesson_about_markup_stops_at_a_shown_price_and_at_an_expired_offer() {
    let lessons = product("").marked_up("24.00 USD").taught("24.00 USD").unwrap();
    let next = product("").marked_up("19.00 USD");
    assert_eq!(next.price_with(&lessons).as_deref(), Some("19.00 USD"));
    assert_eq!(product("<p>$15.00</p>").marked_up("19.00 USD").price_with(&lessons), None);
    let expired = r#"{"price":"24.00","priceCurrency":"USD","priceValidUntil":"2020-01-01"}"#;
    assert_eq!(product("").offers(expired).price_with(&lessons), None);
}

#[test]
fn a_currency_is_taught_for_its_sign_alone() {
    let priced = |price: &str| product(&format!("<p class=price>{price}</p>")).language("en");
    let lessons = priced("240 kr").taught("240 NOK").unwrap();
    assert_eq!(priced("199 kr").price_with(&lessons).as_deref(), Some("199 NOK"));
    assert_eq!(priced("€19.00").price_with(&lessons).as_deref(), Some("19.00 EUR"));
}

#[test]
fn a_shop_is_taught_that_its_prices_are_wanted_before_tax() {
    let net = |price: &str| product(&format!("<p class=price>{price} excl. VAT</p>"));
    assert_eq!(net("£20.00").price_with(&[]), None);
    let lessons = net("£20.00").taught("20.00 GBP").unwrap();
    assert_eq!(net("£35.00").price_with(&lessons).as_deref(), Some("35.00 GBP"));
}

#[test]
fn another_products_price_teaches_nothing() {
    let tile = "<section class=related><a href=/p/wick>Wick</a> $4.00</section>";
    assert!(product(tile).taught("4.00 USD").unwrap_err().contains("with its own product"));
}

#[test]
fn a_lesson_stops_at_new_words_beside_the_block_that_it_does_not_know() {
    let (lessons, block) = (second_of_pair(), "<div><b>$30.00</b> <b>$24.00</b></div>");
    let notice = "<p>Nur mit unserer Zorbo-Karte</p>";
    for content in [format!("{notice}{block}"), format!("{block}{notice}")] {
        assert_eq!(product(&content).price_with(&lessons), None, "{content}");
    }
    let in_stock = product(&format!("{block}<p>In stock</p>"));
    assert_eq!(in_stock.price_with(&lessons).as_deref(), Some("24.00 USD"));
}

#[test]
fn a_lesson_stops_where_a_quantity_differs() {
    let sizes =
        |small: &str, large: &str| product(&format!("<div><p>{small}</p><p>{large}</p></div>"));
    let lessons = sizes("1 kg $20.00", "2 kg $30.00").taught("20.00 USD").unwrap();
    assert_eq!(
        sizes("1 kg $21.00", "2 kg $33.00").price_with(&lessons).as_deref(),
        Some("21.00 USD")
    );
    assert_eq!(sizes("0.5 kg $11.00", "1 kg $20.00").price_with(&lessons), None);
}

#[test]
fn a_lesson_about_markup_stops_at_an_unsigned_price_and_at_a_condition() {
    let lessons = product("<p>Hello</p>").marked_up("20.00 USD").taught("20.00 USD").unwrap();
    for line in ["Price: 25", "Ours: 15.00", "Log in to see your price", "Members only"] {
        let page = product(&format!("<p>{line}</p>")).marked_up("20.00 USD");
        assert_eq!(page.price_with(&lessons), None, "{line}");
    }
}

#[test]
fn a_shop_that_is_read_before_tax_never_gives_a_price_with_tax() {
    let both =
        || product("<div><p class=price>£100.00 excl. VAT</p><p>£120.00 incl. VAT</p></div>");
    let lessons = both().taught("100.00 GBP").unwrap();
    assert_ne!(both().marked_up("120.00 GBP").price_with(&lessons).as_deref(), Some("120.00 GBP"));
}
