use serde_json::{Value, json};

use super::{Page, product};

fn details(page: &Page) -> Value {
    let mut details = serde_json::to_value(page.costs("24.00 EUR").details).unwrap();
    details.as_object_mut().unwrap().retain(|_, value| !value.is_null());
    details
}

#[test]
fn a_page_that_says_nothing_gives_nothing() {
    assert_eq!(details(&product("<p>€24.00</p>")), json!({}));
}

#[test]
fn markup_gives_identifiers_and_terms() {
    let lantern = product("<p>€24.00</p>").json_ld(
        r#"{"@type":"Product","name":"Tern Lantern","sku":"TL-1","gtin13":"2000000000015",
        "brand":{"@type":"Brand","name":"Tern"},"offers":{"price":24,"priceCurrency":"EUR",
        "itemCondition":"https://schema.org/RefurbishedCondition","seller":{"name":"Harbour"},
        "priceSpecification":{"valueAddedTaxIncluded":true},
        "shippingDetails":{"shippingRate":{"value":"4.95","currency":"EUR"}}}}"#,
    );
    let expected = json!({
        "sku": "TL-1", "gtin": "2000000000015", "brand": "Tern", "condition": "refurbished",
        "seller": "Harbour", "tax": "included", "shipping": "4.95",
    });
    assert_eq!(details(&lantern), expected);
}

#[test]
fn the_block_gives_the_former_price_tax_unit_price_and_shipping() {
    let content =
        "<p><s>€30.00</s> €24.00 incl. VAT</p><p>(€4.80 / 100 ml)</p><p>Shipping: €4.95</p>";
    let expected = json!({
        "was_price": "30.00", "tax": "included", "unit_price": "4.80", "unit": "100 ml",
        "shipping": "4.95",
    });
    assert_eq!(details(&product(content)), expected);
    assert_eq!(details(&product("<p>€24.00</p><p>Free delivery</p>")), json!({ "shipping": "0" }));
}

#[test]
fn the_price_of_goods_sold_loose_has_its_unit() {
    for content in [
        "<p>€24.00 per kg</p>",
        "<p>€24.00</p><p>Per kg</p>",
        "<p>Per kg</p><p>€24.00</p>",
        "<p>Price per kg</p><p>€24.00</p>",
        "<p>Price per kg: €24.00</p>",
        "<p>Prix au kg</p><p>€24.00</p>",
    ] {
        let loose = product(content).marked_up("24.00 EUR");
        assert_eq!(details(&loose), json!({ "unit_price": "24.00", "unit": "kg" }), "{content}");
    }
    let taxed = product("<p>€24.00 per kg, incl. VAT</p>").marked_up("24.00 EUR");
    assert_eq!(details(&taxed)["unit"], "kg");
}

#[test]
fn the_price_of_a_package_has_it_as_its_unit() {
    let unit = |content| details(&product(content).marked_up("24.00 EUR"))["unit"].clone();
    for content in [
        "<p>€24.00 per box</p>",
        "<p>€24.00 incl. VAT per box</p>",
        "<p>€24.00 <small>per box</small></p>",
        "<p>Price per box: €24.00</p>",
        "<p>€24.00</p><p>per box</p>",
        "<p>€24.00</p><p>incl. VAT</p><p>(per box)</p>",
        "<p>Price per box:</p><p>€24.00</p>",
    ] {
        assert_eq!(unit(content), "box", "{content}");
    }
    for content in [
        "<p>€24.00 each</p>",
        "<p>€24.00</p><p>12 per box</p>",
        "<p>€24.00</p><p>Pieces per box: 12</p>",
        "<p>€24.00</p><p>Per box: 12</p>",
        "<p>Per box: 12</p><p>€24.00</p>",
        "<p>€24.00</p><p>Per box</p><p>12</p>",
        "<p>12</p><p>per box</p><p>€24.00</p>",
        "<p>Each</p><p>€24.00</p><p>Per box</p>",
        "<p>Each €24.00</p><p>per box</p>",
        "<div role=radio>Per box</div><p>€24.00</p>",
        "<p>€24.00 each</p><p>Sold per box</p>",
        "<p>Price per piece</p><p>€24.00</p><p>Per box</p>",
        "<p>€24.00</p><div>Per box</div><div>12 tiles</div>",
        "<p>€24.00</p><select><option>Per box<option selected>Each</select>",
        "<ul><li class=active>Each<li>Per box</ul><p>€24.00</p>",
        "<p>€24.00</p><dl><dt>Per box</dt><dd>twelve</dd></dl>",
    ] {
        assert_eq!(unit(content), json!(null), "{content}");
    }
}

#[test]
fn a_unit_is_found_past_a_note_on_tax() {
    for content in [
        "<p>€24.00</p><p>incl. VAT</p><p>per kg</p>",
        "<p>€24.00 incl. VAT, per kg</p>",
        "<p>Price per kg</p><p>incl. VAT</p><p>€24.00</p>",
    ] {
        let loose = product(content).marked_up("24.00 EUR");
        assert_eq!(details(&loose)["unit"], "kg", "{content}");
    }
}

#[test]
fn loose_goods_have_their_unit_in_every_layout() {
    for layout in super::visible::CAPTION_AFTER {
        for unit in ["kg", "sq m", "100 g", "m²"] {
            let content = layout.replace("CAPTION", &format!("per {unit}"));
            let reading = product(&content).marked_up("24.00 GBP").read();
            assert_eq!(reading.details.unit.as_deref(), reading.price.and(Some(unit)), "{content}");
            // Another number that is not struck may send the page to a person.
            let is_plain = !unit.contains(char::is_numeric)
                && layout.contains("£30.00") == layout.contains("<del>");
            assert!(reading.price.is_some() || !is_plain, "{content}");
        }
    }
}

#[test]
fn what_is_in_doubt_is_left_empty() {
    for content in [
        "<p>Free delivery over €50</p>",
        "<p>Free delivery €50</p>",
        "<p>Free delivery*</p>",
        "<p>Free delivery<br>On orders over €100</p>",
        "<p>Return shipping €3.95</p>",
        "<p>Free delivery for members of staff</p>",
        "<p>Delivery from €3.00</p>",
        "<p>Shipping: €3.00</p><p>Delivery: €5.00</p>",
        "<p><s>€30.00</s> <s>€35.00</s></p>",
    ] {
        let lantern = product(&format!("<p>€24.00</p>{content}")).marked_up("24.00 EUR");
        assert_eq!(details(&lantern), json!({}), "{content}");
    }
    let offer = |gtin| format!(r#"{{"price":24,"priceCurrency":"EUR","gtin":"{gtin}"}}"#);
    let variants = format!("[{},{}]", offer("2000000000015"), offer("2000000000022"));
    for offers in [offer("2000000000016"), offer("0000000000000"), variants] {
        assert_eq!(details(&product("<p>€24.00</p>").offers(&offers)), json!({}), "{offers}");
    }
}

#[test]
fn a_name_gives_the_condition_only_where_it_can_mean_nothing_else() {
    for (name, condition) in [
        ("Tern Lantern (Used)", json!("used")),
        ("Tern Lantern - Open Box", json!("used")),
        ("Tern Lantern B-Ware", json!("used")),
        ("Refurbished Tern Lantern", json!("refurbished")),
        ("Used: Tern Lantern", json!("used")),
        ("Used Oil Drum", Value::Null),
        ("Tern Lantern, Not Refurbished", Value::Null),
    ] {
        let page = super::page(&format!("<h1>{name}</h1><p>€24.00</p>{}", super::BUY));
        assert_eq!(details(&page)["condition"], condition, "{name}");
    }
}
