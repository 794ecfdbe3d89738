use super::product;

const SIZES: &str = r#"[
    {"sku":"TL-S","url":"/p/lantern?variant=11","price":"24.00","priceCurrency":"USD"},
    {"sku":"TL-L","url":"/p/lantern?variant=12","price":"48.00","priceCurrency":"USD"}]"#;
const PICKER: &str = "<select><option value=s>Small<option value=l>Large</select>";

#[test]
fn unchosen_variants_go_to_a_person() {
    for content in [
        "",
        "<p>$24.00</p>",
        "<p>$24.00</p><select><option>Choose a size<option>Small<option>Large</select>",
        "<p>$24.00</p><select name=quantity><option>1<option>2</select>",
    ] {
        product(content).offers(SIZES).conflicts();
    }
    product("<p>$24.00</p><select><option value=''>Size<option>S<option>L +$5</select>")
        .marked_up("24.00 USD")
        .conflicts();
    product("<p>$24.00</p><button>Small $24.00</button><button>Large $48.00</button>").conflicts();
}

#[test]
fn the_page_can_choose() {
    let mismatch = "<select><option>Small $24.00<option selected>Large $48.00</select>";
    product(&format!("<p>$24.00</p>{mismatch}")).conflicts();
    product(&format!("<p>$24.00</p>{PICKER}")).offers(SIZES).costs("24.00 USD");
}

#[test]
fn the_address_can_choose() {
    for query in ["variant=12", "sku=TL-L&utm_source=mail"] {
        let url = format!("https://shop.example/p/lantern?{query}");
        let lantern = |content| product(content).offers(SIZES).at(&url);
        let reading = lantern("<p>$48.00</p>").costs("48.00 USD");
        assert_eq!(reading.details.sku.as_deref(), Some("TL-L"));
        for content in ["", "<p>From $24.00</p>", "<p>$24.00</p>"] {
            assert!(lantern(content).conflicts().contains("only a script"), "{content}");
        }
    }
}

#[test]
fn only_a_script_can_follow_a_fragment() {
    let reviews = format!("<div id=opinioni>{}</div>", "Molto bella. ".repeat(9));
    let at = |fragment: &str| {
        super::page(&format!(
            "<h1>Tern Lantern</h1><p>$24.00</p>{}<a id=large>L</a>{reviews}",
            super::BUY
        ))
        .marked_up("24.00 USD")
        .at(&format!("https://shop.example/p/lantern#{fragment}"))
    };
    for fragment in ["large", "/2-size-l", "sku=TL-L"] {
        assert!(at(fragment).conflicts().contains("only a script"));
        at(fragment).rendered().costs("24.00 USD");
    }
    let ignored = product(&format!("<p>$24.00</p>{PICKER}")).marked_up("24.00 USD").rendered();
    ignored.at("https://shop.example/p/lantern#/2-size-large").conflicts();
    for fragment in ["", "opinioni", "reviews", "utm_source=mail"] {
        at(fragment).costs("24.00 USD");
    }
}

#[test]
fn a_selected_default_is_read_unless_the_address_names_another() {
    for picker in [
        PICKER,
        "<div class=sizes><i data-value=small class=selected>S</i><i data-value=large>L</i></div>",
        "<input type=radio name=size value=small checked><input type=radio name=size value=large>",
    ] {
        let lantern = product(&format!("<p>$24.00</p>{picker}"));
        let url = "https://shop.example/p/lantern?size=large";
        lantern.clone().offers(SIZES).costs("24.00 USD");
        lantern.clone().offers(SIZES).at(url).conflicts();
        lantern.clone().at("https://shop.example/p/lantern?variant=222").conflicts();
        lantern.marked_up("24.00 USD").at(url).conflicts();
    }
}

#[test]
fn a_browser_must_show_the_variant_that_was_asked_for() {
    product("<p>$24.00</p>")
        .offers(SIZES)
        .at("https://shop.example/p/lantern?variant=12")
        .rendered()
        .conflicts();
}

#[test]
fn the_default_does_not_stand_in_for_another_variant() {
    for query in ["variant=99", "size=large"] {
        product(&format!("<p>$24.00</p>{PICKER}"))
            .offers(SIZES)
            .at(&format!("https://shop.example/p/lantern?{query}"))
            .conflicts();
    }
}

#[test]
fn variants_at_one_price_need_no_choice() {
    product("<p>$24.00</p>").offers(&SIZES.replace("48.00", "24.00")).costs("24.00 USD");
}

#[test]
fn a_product_group_lists_variants() {
    let group = r#"{"@type":"ProductGroup","name":"Tern Lantern","hasVariant":[
        {"size":"S","offers":{"price":24,"priceCurrency":"USD"}},
        {"size":"L","offers":{"price":48,"priceCurrency":"USD"}}]}"#;
    let lantern = product("<p>$48</p>").json_ld(group);
    lantern.conflicts();
    lantern.at("https://shop.example/p/lantern?size=l").costs("48 USD");
}

#[test]
fn shopify_lists_variants_in_hundredths() {
    let script = r#"<script>window.ShopifyAnalytics = {currency: "EUR"};
        var meta = {"product":{"variants":[
            {"id":11,"price":2400},{"id":12,"price":4800}]}};</script>"#;
    let lantern = product("<p>€48.00</p>").head(script);
    lantern.conflicts();
    lantern.at("https://shop.example/p/lantern?variant=12").costs("48.00 EUR");
}

#[test]
fn woocommerce_lists_variants_by_attribute() {
    let lantern = product(
        r#"<p>£48</p><form data-product_variations='[
            {"attributes":{"attribute_size":"s"},"display_price":24},
            {"attributes":{"attribute_size":"l"},"display_price":48}]'></form>"#,
    );
    lantern.conflicts();
    lantern.at("https://shop.example/p/lantern?attribute_size=l").costs("48 GBP");
}
