//! Reads the data that shop platforms embed for their own scripts.

use rust_decimal::Decimal;
use serde_json::{Deserializer, Value};
use url::form_urlencoded::Serializer;

use super::json::{self, each, field, text};
use super::{MAX_OFFERS, Offer, Product, Subject};
use crate::money::{self, Figure};
use crate::product::dom::{Dom, Element, Tag};
use crate::product::region::{Region, Regions};
use crate::product::title::Name;
use crate::product::{Availability, PriceSource};

const MAX_STATE_BYTES: usize = 512 * 1024;
const STATE_VARIABLES: [&str; 4] =
    ["__INITIAL_STATE__", "__PRELOADED_STATE__", "__NUXT__", "__APOLLO_STATE__"];
const SALE_PRICE_KEYS: [&str; 5] =
    ["salePrice", "sale_price", "currentPrice", "finalPrice", "price"];
const EVIDENCE_FIELDS: [&str; 8] =
    ["id", "variation_id", "sku", "price", "display_price", "salePrice", "currency", "available"];

/// The variants that Shopify and WooCommerce list for the page's product.
pub fn variants(dom: &Dom, regions: &Regions) -> Vec<Product> {
    let forms = dom.tagged(Tag::Form).filter(|form| regions.of(*form) == Region::Own);
    let woocommerce = forms.filter_map(woocommerce).take(1);
    woocommerce.chain(shopify(dom)).collect()
}

fn woocommerce(form: Element) -> Option<Product> {
    let json = form.attribute("data-product_variations")?;
    let variations: Vec<Value> = serde_json::from_str(&json).ok()?;
    let offers = variations.iter().take(MAX_OFFERS).filter_map(|variation| {
        let (figure, _) = json::amount(field(variation, "display_price")?)?;
        let attributes = field(variation, "attributes").and_then(Value::as_object);
        let pairs = attributes.into_iter().flatten();
        let pairs = pairs.filter_map(|(name, value)| Some((name, json::scalar(value)?)));
        let query = Serializer::new(String::new()).extend_pairs(pairs).finish();
        let offer = variant(variation, figure, "variation_id", "is_in_stock");
        Some(Offer { url: Some(format!("?{query}")), ..offer })
    });
    Some(Product { offers: offers.collect(), ..Product::default() })
}

fn shopify(dom: &Dom) -> Option<Product> {
    // Shopify writes this object on every product page, whatever the theme.
    let meta = small_scripts(dom).map(Element::source).find_map(|source| {
        let is_shopify = source[..source.floor_char_boundary(2000)].contains("ShopifyAnalytics");
        if is_shopify { value_after(source, "var meta =") } else { None }
    })?;
    let variants = each(field(&meta, "product")?, "variants");
    let offers = variants.iter().take(MAX_OFFERS).filter_map(|one| {
        // Always hundredths, even of a currency that has none.
        let hundredths = field(one, "price")?.as_i64().filter(|price| *price > 0)?;
        Some(variant(one, Figure::Certain(Decimal::new(hundredths, 2)), "id", "available"))
    });
    Some(Product { offers: offers.collect(), ..Product::default() })
}

fn variant(data: &Value, figure: Figure, id_key: &str, stock_key: &str) -> Offer {
    let in_stock = field(data, stock_key).and_then(Value::as_bool);
    Offer {
        availability: in_stock
            .map(|yes| if yes { Availability::InStock } else { Availability::OutOfStock }),
        sku: text(data, "sku"),
        keys: [text(data, id_key), text(data, "sku")].into_iter().flatten().collect(),
        ..Offer::new(PriceSource::ShopData, figure, json::excerpt(data, &EVIDENCE_FIELDS))
    }
}

fn small_scripts<'d>(dom: &'d Dom) -> impl Iterator<Item = Element<'d>> {
    dom.tagged(Tag::Script).filter(|script| script.source().len() < MAX_STATE_BYTES)
}

fn value_after(source: &str, marker: &str) -> Option<Value> {
    let value = source.split_once(marker)?.1.trim_start_matches([' ', '=']);
    Deserializer::from_str(value).into_iter().next()?.ok()
}

/// Objects in the state of a Next.js, Nuxt or Redux application that are named as the page is.
pub fn application_state(dom: &Dom, subject: &Subject) -> Vec<Product> {
    let states = small_scripts(dom).filter_map(|script| {
        if script.raw("type") == Some("application/json") {
            return serde_json::from_str(script.source()).ok();
        }
        let opening = script.source().trim_start().strip_prefix("window.")?;
        value_after(opening, STATE_VARIABLES.iter().find(|name| opening.starts_with(**name))?)
    });
    let mut products = Vec::new();
    states.for_each(|state| search(&state, subject, &mut products));
    products
}

fn search(value: &Value, subject: &Subject, products: &mut Vec<Product>) {
    match value {
        Value::Array(values) => values.iter().for_each(|inner| search(inner, subject, products)),
        Value::Object(fields) if products.len() < MAX_OFFERS => {
            products.extend(priced_product(value, subject));
            fields.values().for_each(|inner| search(inner, subject, products));
        }
        _ => {}
    }
}

fn priced_product(data: &Value, subject: &Subject) -> Option<Product> {
    let price =
        SALE_PRICE_KEYS.iter().find_map(|key| data.get(key).filter(|price| !price.is_null()))?;
    let name = text(data, "name").or_else(|| text(data, "title"))?;
    let words = Name::new(&name);
    let matches_title = subject.titles.iter().any(|title| title.covers(&words));
    if !matches_title || each(data, "variants").len() > 1 {
        return None;
    }
    let amount =
        ["amount", "value", "current"].iter().find_map(|key| price.get(key)).unwrap_or(price);
    let (figure, printed) = json::amount(amount)?;
    // A whole number could be in cents, and nothing says whether it is.
    figure.certain().filter(|amount| amount.scale() > 0)?;
    let code_in = |of| text(of, "currency").or_else(|| text(of, "currencyCode"));
    let code = code_in(price).or_else(|| code_in(data));
    let currency = code.and_then(|code| money::iso_code(&code)).or(printed);
    let offers = vec![Offer { currency, ..variant(data, figure, "id", "inStock") }];
    Some(Product { name: Some(name), sku: text(data, "sku"), offers, ..Product::default() })
}
