//! Reads the price in a page's Open Graph tags.

use serde_json::{Value, json};

use super::json::amount as read_amount;
use super::{Offer, Product, Terms};
use crate::money;
use crate::product::head::Head;
use crate::product::{Availability, Condition, PriceSource, Role, identity};

pub fn product(head: &Head) -> Option<Product> {
    let first = |keys: [&str; 2]| keys.into_iter().find_map(|key| head.meta(key));
    let availability =
        first(["product:availability", "og:availability"]).and_then(Availability::from_markup);
    let currency = first(["product:price:currency", "og:price:currency"]).and_then(money::iso_code);

    let condition = first(["product:condition", "og:condition"]).and_then(Condition::from_markup);
    let gtin = first(["product:ean", "product:gtin"]).and_then(identity::valid_gtin);
    let terms = Terms { condition, gtin, ..Terms::default() };

    let mut offers: Vec<Offer> = Vec::new();
    for prefix in ["product:sale_price", "product:price", "og:price"] {
        let is_sale = |offer: &Offer| offer.evidence.get("product:sale_price:amount").is_some();
        let role = if offers.iter().any(is_sale) { Role::Former } else { Role::Current };
        let (amount_key, currency_key) = (format!("{prefix}:amount"), format!("{prefix}:currency"));
        let mut currencies = head.metas(&currency_key).map(money::iso_code);
        for amount in head.metas(&amount_key).take(8) {
            let own_currency = currencies.next().flatten();
            let Some((figure, printed)) = read_amount(&Value::from(amount)) else { continue };
            let currency = own_currency.or(currency).or(printed);
            let amount: String = amount.chars().take(80).collect();
            let evidence = json!({ &amount_key: amount, &currency_key: currency });
            let offer = Offer::new(PriceSource::OpenGraph, figure, evidence);
            offers.push(Offer { currency, role, availability, terms: terms.clone(), ..offer });
        }
    }
    let sku = head.meta("product:retailer_item_id").map(str::to_owned);
    let brand = first(["product:brand", "og:brand"]).map(str::to_owned);
    let has_data = !offers.is_empty() || availability.is_some() || currency.is_some();
    has_data.then(|| Product { sku, brand, availability, currency, offers, ..Product::default() })
}
