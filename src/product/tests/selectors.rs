use super::{Page, product};
use crate::product::DoubtKind::{NoPrice, NotAProduct};
use crate::product::{Availability, Selectors, TaxBasis};

fn priced_by(selector: &str, content: &str) -> Page {
    Page {
        selectors: Selectors { price: Some(selector.into()), ..Selectors::default() },
        ..product(content)
    }
}

#[test]
fn a_price_selector_chooses_the_amount() {
    priced_by("p.a", "<div><p class=a>$24</p><p>2</p></div>").costs("24 USD");
    priced_by("p.a", "<p class=a><i>$2</i><i>4</i></p>").conflicts();
    priced_by("b", "<p>$9.00</p><b>$24<sup>50</sup></b>").marked_up("9.00 USD").costs("24.50 USD");
    priced_by("b", "<p>€19.00</p><p>Zorvak <b class=old>€24.00</b></p>").costs("24.00 EUR");
    priced_by("#p", "<meta id=p content=24.00><p>€9.00<p>€24.00").costs("24.00 EUR");
    let net = priced_by("b", "<p><b>€20.00</b> ex VAT</p><p>€24.00 inc VAT</p>").costs("20.00 EUR");
    assert_eq!(net.details.tax, Some(TaxBasis::Excluded));
}

#[test]
fn a_selector_turns_no_other_guard_off() {
    for content in [
        "<div class=related><b>$24.00</b></div>",
        "<div><a href=/p/wick><img src=w.png>Spare wick</a><b>$24.00</b></div>",
        "<s><b>$24.00</b></s>",
        "<p><b>$24.00</b> a month</p>",
        "<p><b>$24.00</b> zorvak 12 plim</p>",
        "<p><b>€24.00</b> ex VAT</p>",
        "<p>From <b>$24.00</b></p>",
        "<b hidden>$24.00</b>",
    ] {
        priced_by("b", content).conflicts();
    }
    let search = "<h1>Search results for lantern</h1><b>$24.00</b>".into();
    Page { body: search, ..priced_by("b", "") }.doubted(NotAProduct);
    priced_by("b", "<b>$24.00</b>").at("https://shop.example/p/lantern#large").conflicts();
}

#[test]
fn a_selector_that_matches_nothing_is_named() {
    assert!(priced_by(".cost", "<p>$24.00</p>").doubted(NoPrice).contains("`.cost`"));
}

#[test]
fn a_selector_must_match_one_readable_price() {
    for content in
        ["<b>$9.00</b><b>$24.00</b>", "<b>$9.00 – $24.00</b>", "<b>Ask us</b>", "<b>$0.00</b>"]
    {
        priced_by("b", content).conflicts();
    }
    assert!(priced_by("b[", "<b>$24.00</b>").conflicts().contains("not valid CSS"));
}

#[test]
fn the_other_fields_have_selectors_too() {
    let selectors = Selectors {
        name: Some("i".into()),
        currency: Some("u".into()),
        availability: Some("q".into()),
        ..Selectors::default()
    };
    let content = "<i>Storm lamp</i><p>$24.00</p><p><u>NZD</u> <q>Sold out</q>";
    let reading = Page { selectors, ..product(content) }.costs("24.00 NZD");
    assert_eq!(reading.name.as_deref(), Some("Storm lamp"));
    assert_eq!(reading.availability, Some(Availability::OutOfStock));
}
