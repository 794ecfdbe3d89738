use super::{TODAY, page, product};
use crate::product::DoubtKind::NoPrice;

/// A price that is verified only if markup agrees with it.
const LABELLED: &str = "<p>Zorvak: $24.00</p>";

#[test]
fn markup_alone_is_a_claim() {
    let blank = page("").titled("Harbour Goods");
    for lantern in [product(""), product("").rendered(), blank] {
        assert!(lantern.marked_up("24.00 USD").conflicts().contains("the page shows none"));
    }
}

#[test]
fn each_source_can_confirm_a_price() {
    const UNLABELLED: &str = "<p>Zorvak: <b>24.00</b></p>";
    product(UNLABELLED).marked_up("24.00 USD").costs("24.00 USD");
    product(UNLABELLED)
        .head("<meta property=product:price:amount content=24.00>")
        .head("<meta property=product:price:currency content=EUR>")
        .costs("24.00 EUR");
    page(&format!(
        "<div itemscope itemtype=//schema.org/Product><h1 itemprop=name>Tern Lantern</h1>\
        {UNLABELLED}<p itemprop=offers itemscope><meta itemprop=price content=24.00>\
        <meta itemprop=priceCurrency content=GBP></div>",
    ))
    .costs("24.00 GBP");
    page(&format!(
        "<div typeof=schema:Product><h1>Tern Lantern</h1>{UNLABELLED}\
        <p rel=schema:offers typeof=Offer><i property=schema:price content=24.00></i>\
        <i property=priceCurrency content=CHF></i></div>",
    ))
    .costs("24.00 CHF");
}

#[test]
fn an_expired_offer_is_no_offer() {
    let until = |content, day: &str| {
        product(content)
            .offers(&format!(r#"{{"price":24,"priceCurrency":"USD","priceValidUntil":"{day}"}}"#))
    };
    until(LABELLED, TODAY).costs("24.00 USD");
    until(LABELLED, "2026-06-14T23:00:00Z").conflicts();
    until("<p>$30.00</p>", TODAY).conflicts();
    until("<p>$30.00</p>", "2026-06-14").costs("30.00 USD");
    until("", "2026-06-14").doubted(NoPrice);
}

#[test]
fn two_spellings_are_one_price() {
    let lantern = product("<p>$24.50</p>");
    lantern.clone().offers(r#"{"price":24.5,"priceCurrency":"usd"}"#).costs("24.50 USD");
    lantern.marked_up("24.499999 USD").costs("24.50 USD");
}

#[test]
fn markup_that_the_page_contradicts_is_never_taken() {
    for content in [
        "<p>$19.00</p>",
        "<p>$29.00</p>",
        "<p>$24.00</p><p>$19.00</p>",
        "<s>$24.00</s>",
        "<p>$24.00 a month</p>",
        "<p>Members $24.00</p><p>$30.00</p>",
        "<p>$24.00/kg</p><p>$6.00</p>",
        "<p>€24.00</p>",
        "<table><tr><td>1-9<td>$30.00<tr><td>10-49<td>$24.00</table>",
        "<p>$24.00 Plus member price</p><p>$30.00</p>",
        "<p>$24.00</p><p>Everyone else pays $30.00</p>",
        "<p class=price>19.00</p>",
    ] {
        product(content).marked_up("24.00 USD").conflicts();
    }
}

#[test]
fn markup_with_an_evident_fault_yields_to_the_page() {
    product("<s>$30.00</s> $24.00").marked_up("30.00 USD").costs("24.00 USD");
    product("<p>$24.95</p>").marked_up("2495 USD").costs("24.95 USD");
    product("<p class=price>24,95 €</p>").marked_up("20.97 EUR").costs("24.95 EUR");
    product("<p class=price>24,95 €</p>").marked_up("20.95 EUR").conflicts();
}

#[test]
fn markup_may_be_rounded_or_have_another_countrys_tax() {
    product("<p>24,95 €</p>").marked_up("25 EUR").costs("24.95 EUR");
    product("<p>24,95 €</p>").marked_up("26 EUR").conflicts();
    product("<p class=price>120,00 € inkl. MwSt.</p>").marked_up("119.00 EUR").costs("120.00 EUR");
    product("<p class=price>120,00 €</p>").marked_up("119.00 EUR").conflicts();
    product("<p class=price>100,00 €</p>").marked_up("119.00 EUR").conflicts();
}

#[test]
fn sources_that_disagree_need_the_page_to_decide() {
    let stale = "<meta property=og:price:amount content=30.00>";
    product("").marked_up("24.00 USD").head(stale).conflicts();
    product("<p>$24.00</p>").marked_up("24.00 USD").head(stale).costs("24.00 USD");
}

#[test]
fn an_offer_at_this_address_does_not_silence_other_sources() {
    product("<p>$19.00</p>")
        .offers(r#"{"price":24,"priceCurrency":"USD","sku":"T1","url":"/p/lantern"}"#)
        .head("<meta property=og:price:amount content=19.00>")
        .conflicts();
}

#[test]
fn a_sale_price_replaces_the_open_graph_price() {
    product(LABELLED)
        .head("<meta property=product:price:amount content=30.00>")
        .head("<meta property=product:price:currency content=USD>")
        .head("<meta property=product:sale_price:amount content=24.00>")
        .costs("24.00 USD");
}

#[test]
fn broken_json_is_repaired() {
    let offer = r#""offers":{"price":"24.00","priceCurrency":"USD"}"#;
    let name = r#""@type":"Product","name":"Tern Lantern""#;
    for json in [
        format!("{{{name},{offer},}};"),
        format!("{{{name},\"description\":\"A 9\" lamp,\nin brass\",{offer}}}"),
        format!("//<![CDATA[\n{{{name},{offer}}}\n//]]>"),
        format!("{{\"@type\":\"WebSite\"}},{{{name},{offer}}}"),
        format!("{{{name},{offer}}}").replace('"', "&quot;"),
    ] {
        product(LABELLED).json_ld(&json).costs("24.00 USD");
    }
}

#[test]
fn references_in_a_graph_are_followed() {
    let graph = r##"{"@graph":[
        {"@type":["Product"],"name":"Tern Lantern","offers":{"@id":"#offer"}},
        {"@type":"Offer","@id":"#offer","price":"24.00","priceCurrency":"USD"}]}"##;
    product(LABELLED).json_ld(graph).costs("24.00 USD");
}

#[test]
fn only_the_active_price_specification_counts() {
    let offer = r#"{"priceCurrency":"USD","priceSpecification":[
        {"price":30,"priceType":"https://schema.org/StrikethroughPrice"},
        {"price":19,"validForMemberTier":{"name":"Gold"}},
        {"price":24}]}"#;
    product(LABELLED).offers(offer).costs("24.00 USD");
}

#[test]
fn an_aggregate_is_a_range_unless_its_ends_meet() {
    product(LABELLED).offers(r#"{"lowPrice":24,"highPrice":48,"priceCurrency":"USD"}"#).conflicts();
    product(LABELLED).offers(r#"{"lowPrice":24,"priceCurrency":"USD"}"#).conflicts();
    product(LABELLED)
        .offers(r#"{"lowPrice":24,"highPrice":24,"priceCurrency":"USD"}"#)
        .costs("24.00 USD");
}

#[test]
fn another_products_markup_is_not_taken() {
    for name in ["Spare Wick", "Tern Lantern Wick"] {
        let wick = format!(
            r#"{{"@type":"Product","name":"{name}","offers":{{"price":9,"priceCurrency":"USD"}}}}"#
        );
        product("").json_ld(&wick).doubted(NoPrice);
        product("<p>$24.00</p>").json_ld(&wick).costs("24.00 USD");
        product(LABELLED).json_ld(&wick).marked_up("24.00 USD").costs("24.00 USD");
    }
}

#[test]
fn impossible_amounts_are_not_taken() {
    product("").marked_up("-24.00 USD").doubted(NoPrice);
    product("").marked_up("1.299 EUR").conflicts();
    product("").marked_up("24.99 JPY").conflicts();
}

#[test]
fn application_state_counts_when_it_cannot_be_cents() {
    let state = |price: &str| {
        let data =
            format!(r#"{{"props":{{"name":"Tern Lantern","price":{price},"currency":"EUR"}}}}"#);
        product("<p>Zorvak: €24.95</p>")
            .head(&format!("<script id=__NEXT_DATA__ type=application/json>{data}</script>"))
    };
    state("24.95").costs("24.95 EUR");
    state("2495").conflicts();
}
