//! Reads products and offers from schema.org data, whichever syntax it came in.

use std::cell::Cell;
use std::collections::HashMap;

use chrono::NaiveDate;
use rust_decimal::Decimal;
use serde_json::Value;

use super::json::{self, each, field, local_name, text};
use super::{MAX_OFFERS, MIN_LISTED, Offer, Product, Terms};
use crate::money;
use crate::product::unique::only;
use crate::product::{Availability, Condition, PriceSource, Role, identity};

const PRODUCT_TYPES: [&str; 11] = [
    "Product",
    "ProductGroup",
    "ProductModel",
    "IndividualProduct",
    "SomeProducts",
    "Book",
    "Vehicle",
    "Car",
    "SoftwareApplication",
    "VideoGame",
    "MusicAlbum",
];
const LIST_TYPES: [&str; 3] = ["CollectionPage", "SearchResultsPage", "OfferCatalog"];
const ARTICLE_TYPES: [&str; 7] = [
    "Article",
    "BlogPosting",
    "NewsArticle",
    "TechArticle",
    "ReviewNewsArticle",
    "DiscussionForumPosting",
    "JobPosting",
];
/// Properties that lead to the page's subject. Others, such as `isRelatedTo`, lead away from it.
const SUBJECT_PROPERTIES: [&str; 5] = ["@graph", "mainEntity", "about", "object", "itemReviewed"];
const IDENTIFIERS: [&str; 9] =
    ["size", "color", "sku", "mpn", "gtin", "gtin12", "gtin13", "gtin14", "productID"];
const EVIDENCE_FIELDS: [&str; 10] = [
    "@type",
    "name",
    "sku",
    "price",
    "lowPrice",
    "highPrice",
    "priceCurrency",
    "priceType",
    "priceValidUntil",
    "availability",
];
const MAX_PRODUCTS: usize = 500;

/// The schema.org nodes of one source, which may refer to one another by `@id`.
pub struct Graph<'v> {
    source: PriceSource,
    nodes: Vec<&'v Value>,
    by_id: HashMap<&'v str, &'v Value>,
    /// References let a small page name one long list of offers many times.
    offers_left: Cell<usize>,
}

impl<'v> Graph<'v> {
    pub fn new(source: PriceSource, documents: &'v [Value]) -> Self {
        let mut nodes = Vec::new();
        documents.iter().for_each(|document| gather(document, &mut nodes));
        let by_id =
            nodes.iter().filter_map(|node| Some((node.get("@id")?.as_str()?, *node))).collect();
        Self { source, nodes, by_id, offers_left: Cell::new(4 * MAX_OFFERS) }
    }

    pub fn describes_a_list(&self) -> bool {
        let lists_products = |node: &Value| {
            let items = each(node, "itemListElement").iter();
            let items = items.map(|entry| field(entry, "item").unwrap_or(entry));
            items.filter(|item| is_a(item, &PRODUCT_TYPES)).count() >= MIN_LISTED
        };
        self.nodes.iter().any(|node| is_a(node, &LIST_TYPES) || lists_products(node))
    }

    pub fn describes_an_article(&self) -> bool {
        // A page that is a review holds its product, where a product's page holds its reviews.
        let reviews = |node: &Value| {
            is_a(node, &["Review"])
                && field(node, "itemReviewed").is_some_and(|it| field(it, "offers").is_some())
        };
        self.nodes.iter().any(|node| is_a(node, &ARTICLE_TYPES) || reviews(node))
    }

    pub fn products(&self) -> Vec<Product> {
        let products = self.nodes.iter().take(MAX_PRODUCTS).filter_map(|node| {
            if is_a(node, &PRODUCT_TYPES) {
                return Some(self.product(node));
            }
            // An offer that a product refers to is read with that product.
            if !is_a(node, &["Offer", "AggregateOffer"]) || node.get("@id").is_some() {
                return None;
            }
            let item = field(node, "itemOffered").map(|item| self.resolve(item));
            let mut product =
                Product { name: item.and_then(|item| text(item, "name")), ..Product::default() };
            self.add_offer(node, item.unwrap_or(node), &mut product, true);
            Some(product)
        });
        products.collect()
    }

    fn resolve(&self, value: &'v Value) -> &'v Value {
        let reference = value.as_object().filter(|object| object.len() <= 2);
        let id = reference.and_then(|object| object.get("@id")?.as_str());
        id.and_then(|id| self.by_id.get(id).copied()).unwrap_or(value)
    }

    fn product(&self, node: &'v Value) -> Product {
        let mut product = Product {
            name: text(node, "name"),
            url: text(node, "url"),
            sku: text(node, "sku"),
            gtin: gtin_of(node),
            brand: self.name_in(node, "brand"),
            ..Product::default()
        };
        let variants = each(node, "hasVariant").iter().take(MAX_OFFERS);
        for item in variants.map(|variant| self.resolve(variant)).chain([node]) {
            for offer in each(item, "offers").iter().take(self.offers_left.get()) {
                self.add_offer(self.resolve(offer), item, &mut product, true);
            }
        }
        if product.offers.is_empty() {
            // Sloppy markup puts the price on the product itself.
            self.add_offer(node, node, &mut product, false);
        }
        product
    }

    fn add_offer(&self, node: &'v Value, item: &Value, product: &mut Product, may_nest: bool) {
        self.offers_left.set(self.offers_left.get().saturating_sub(1));
        let availability =
            text(node, "availability").and_then(|name| Availability::from_markup(&name));
        let currency = currency_of(node);
        product.availability = product.availability.or(availability);
        product.currency = product.currency.or(currency);

        let count = product.offers.len();
        let nested = if may_nest { each(node, "offers") } else { &[] };
        for offer in nested.iter().take(self.offers_left.get()) {
            self.add_offer(self.resolve(offer), item, product, false);
        }
        let mut prices = if product.offers.len() > count { Vec::new() } else { self.prices(node) };
        let condition = text(node, "itemCondition").or_else(|| text(item, "itemCondition"));
        let condition = condition.and_then(|name| Condition::from_markup(&name));
        let is_second_hand = condition.is_some_and(|condition| condition != Condition::New);
        let offered = field(node, "itemOffered").unwrap_or(item);
        for offer in &mut prices {
            offer.currency = offer.currency.or(currency);
            offer.availability = availability;
            offer.sku = text(node, "sku").or_else(|| text(offered, "sku"));
            offer.url = text(node, "url").or_else(|| text(offered, "url"));
            let identifiers =
                [node, offered].into_iter().flat_map(|of| IDENTIFIERS.map(|name| text(of, name)));
            offer.keys = identifiers.flatten().collect();
            offer.valid_until = offer.valid_until.or_else(|| last_day(node));
            offer.terms = Terms {
                name: text(node, "name").or_else(|| text(offered, "name")),
                gtin: gtin_of(node).or_else(|| gtin_of(offered)),
                condition,
                seller: self.name_in(node, "seller"),
                shipping: self.shipping_cost(node, offer.currency),
                includes_tax: [node]
                    .into_iter()
                    .chain(each(node, "priceSpecification"))
                    .any(includes_tax),
            };
            if is_second_hand && offer.role == Role::Current && each(item, "offers").len() > 1 {
                offer.role = Role::Conditional;
            }
        }
        product.offers.append(&mut prices);
    }

    /// A field that is a name, or a thing that has one.
    fn name_in(&self, node: &'v Value, name: &str) -> Option<String> {
        let value = self.resolve(each(node, name).first()?);
        if value.is_object() { text(value, "name") } else { json::scalar(value) }
    }

    /// The cost of delivery, if it is the same wherever the offer is sent.
    fn shipping_cost(&self, offer: &'v Value, currency: Option<&str>) -> Option<Decimal> {
        let rates = each(offer, "shippingDetails").iter().take(8).map(|details| {
            let rate = each(self.resolve(details), "shippingRate").first()?;
            let own_currency = text(rate, "currency").and_then(|code| money::iso_code(&code));
            let cost: Decimal = text(rate, "value")?.parse().ok()?;
            (own_currency == currency && !cost.is_sign_negative()).then_some(cost)
        });
        only(rates).flatten()
    }

    fn prices(&self, node: &'v Value) -> Vec<Offer> {
        let read = |of: &Value, name: &str, role: Role| -> Vec<Offer> {
            let amounts = each(of, name).iter().take(8).filter_map(json::amount);
            let offers = amounts.map(|(figure, printed)| Offer {
                currency: currency_of(of).or(currency_of(node)).or(printed),
                role,
                valid_until: last_day(of),
                ..Offer::new(self.source, figure, json::excerpt(of, &EVIDENCE_FIELDS))
            });
            offers.collect()
        };
        let mut prices = read(node, "price", role_of(node));
        let is_direct = !prices.is_empty();
        for specification in each(node, "priceSpecification").iter().take(8) {
            let specification = self.resolve(specification);
            match role_of(specification) {
                Role::Current if is_direct => {}
                role => prices.extend(read(specification, "price", role)),
            }
        }

        let low = read(node, "lowPrice", Role::Range);
        let high = read(node, "highPrice", Role::Range);
        let is_one_offer = text(node, "offerCount").is_some_and(|count| count == "1");
        match (low.first(), high.first()) {
            (Some(low), Some(high)) if low.figure != high.figure => {
                prices.retain(|price| price.figure != low.figure);
                prices.extend([low.clone(), high.clone()]);
            }
            (Some(low), None) if !is_one_offer && prices.is_empty() => prices.push(low.clone()),
            (Some(low), _) if prices.is_empty() => {
                prices.push(Offer { role: Role::Current, ..low.clone() })
            }
            _ => {}
        }
        prices
    }
}

fn currency_of(node: &Value) -> Option<&'static str> {
    money::iso_code(&text(node, "priceCurrency")?)
}

fn gtin_of(node: &Value) -> Option<String> {
    let names = ["gtin", "gtin13", "gtin14", "gtin12", "gtin8", "ean", "isbn"];
    names.into_iter().find_map(|name| identity::valid_gtin(&text(node, name)?))
}

fn last_day(node: &Value) -> Option<NaiveDate> {
    let end = text(node, "priceValidUntil").or_else(|| text(node, "validThrough"))?;
    end.get(..10)?.parse().ok()
}

/// Shop software also writes `false` where no tax is set up, so only `true` says anything.
fn includes_tax(node: &Value) -> bool {
    each(node, "valueAddedTaxIncluded").iter().any(|value| {
        value == true
            || value.as_str().is_some_and(|it| local_name(it).eq_ignore_ascii_case("true"))
    })
}

fn role_of(price: &Value) -> Role {
    let kind = [text(price, "priceType"), text(price, "priceComponentType")];
    let is = |names: &[&str]| kind.iter().flatten().any(|kind| names.contains(&local_name(kind)));
    let least = field(price, "eligibleQuantity").and_then(|quantity| text(quantity, "minValue"));
    if is(&["StrikethroughPrice", "ListPrice", "MSRP", "SRP", "RegularPrice"]) {
        Role::Former
    } else if is(&["Installment", "Subscription", "Downpayment"])
        || field(price, "billingDuration").is_some()
    {
        Role::Instalment
    } else if field(price, "validForMemberTier").is_some()
        || least.is_some_and(|least| !matches!(&*least, "0" | "1"))
    {
        Role::Conditional
    } else if field(price, "referenceQuantity").is_some() {
        Role::PerUnit
    } else if is_a(price, &["DeliveryChargeSpecification", "PaymentChargeSpecification"]) {
        Role::Incidental
    } else {
        Role::Current
    }
}

fn is_a(node: &Value, types: &[&str]) -> bool {
    let mut own = each(node, "@type").iter().filter_map(Value::as_str).map(local_name);
    own.any(|own| types.iter().any(|wanted| wanted.eq_ignore_ascii_case(own)))
}

fn gather<'v>(value: &'v Value, nodes: &mut Vec<&'v Value>) {
    match value {
        Value::Array(values) => values.iter().for_each(|value| gather(value, nodes)),
        Value::Object(_) => {
            nodes.push(value);
            for inner in SUBJECT_PROPERTIES.iter().filter_map(|name| field(value, name)) {
                gather(inner, nodes);
            }
        }
        _ => {}
    }
}
