use super::{Page, product};
use crate::product::DoubtKind::NoPrice;
use crate::product::{Availability, Selectors};

fn priced_by(selector: &str, content: &str) -> Page {
    Page {
        selectors: Selectors { price: Some(selector.into()), ..Selectors::default() },
        ..product(content)
    }
}

#[test]
fn a_price_selector_is_decisive() {
    priced_by("b", "<p>$9.00</p><b>$24<sup>50</sup></b>").marked_up("9.00 USD").costs("24.50 USD");
    priced_by("#p", "<meta id=p content=24.00>").marked_up("9.00 EUR").costs("24.00 EUR");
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
        price: None,
        currency: Some("u".into()),
        availability: Some("q".into()),
    };
    let content = "<i>Storm lamp</i><p>$24.00</p><u>NZD</u><q>Sold out</q>";
    let reading = Page { selectors, ..product(content) }.costs("24.00 NZD");
    assert_eq!(reading.name.as_deref(), Some("Storm lamp"));
    assert_eq!(reading.availability, Some(Availability::OutOfStock));
}
