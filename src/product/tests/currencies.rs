use super::product;

#[test]
fn a_bare_dollar_follows_the_pages_country() {
    let lantern = || product("<p>$24.00</p>");
    lantern().language("en-AU").costs("24.00 AUD");
    lantern().at("https://harbour.co.nz/lantern").costs("24.00 NZD");
    lantern().at("https://harbour.example/en-ca/lantern").costs("24.00 CAD");
    lantern().language("en").at("https://harbour.com/lantern").costs("24.00 USD");
    lantern().marked_up("24.00 SGD").costs("24.00 SGD");
    lantern().head(r#"<script>Shopify.currency = {"active":"CAD"};</script>"#).costs("24.00 CAD");
}

#[test]
fn a_saved_page_keeps_its_country() {
    product("<p>$24.00</p>")
        .language("en")
        .at("http://127.0.0.1:8000/1.html")
        .head("<link rel=canonical href=https://harbour.com.au/lantern>")
        .costs("24.00 AUD");
}

#[test]
fn a_statement_outranks_the_language() {
    let lantern = product("<p>$24.00</p><footer>All prices are in CAD.</footer>");
    lantern.costs("24.00 CAD");
    lantern.marked_up("24.00 USD").conflicts();
}

#[test]
fn a_shared_sign_without_a_clue_goes_to_a_person() {
    for price in ["$24.00", "240 kr", "Rs 2,400", "¥2,400"] {
        product(price).language("en").conflicts();
    }
    product("<p>$24.00</p><p>Made in Canada</p>")
        .language("en")
        .at("https://harbour.com/lantern")
        .conflicts();
    product("").offers(r#"{"price":24}"#).conflicts();
}

#[test]
fn separators_follow_the_currency_and_the_language() {
    product("$24.990").language("es-CL").costs("24990 CLP");
    product("1.299 €").language("de").costs("1299 EUR");
    product("$1,299").costs("1299 USD");
    product("KD 1.250").language("en-KW").costs("1.250 KWD");
    product("1 299,- kr").language("nb").costs("1299 NOK");
    product("₹1,24,999").costs("124999 INR");
    product("$1.299").conflicts();
    product("1,299 €").language("de").conflicts();
    product("$24.990")
        .language("es-CL")
        .offers(r#"{"price":24.99,"priceCurrency":"CLP"}"#)
        .conflicts();
}

#[test]
fn the_currency_on_show_picks_among_offers() {
    let offers = r#"[{"price":24,"priceCurrency":"USD"},{"price":21,"priceCurrency":"EUR"}]"#;
    product("<p>€21.00</p>").offers(offers).costs("21.00 EUR");
    product("").offers(offers).conflicts();
    product("<p>$24.00 (about €21.00)</p>").marked_up("24.00 USD").costs("24.00 USD");
}
