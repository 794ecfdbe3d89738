//! An invented catalogue, and the pages on which invented shops offer its products.

use std::path::Path;

use rust_decimal::Decimal;
use serde_json::json;

use crate::tables::{self, ExportError, ExportRow, Format, Table};

pub const SHOPS: [&str; 4] = ["Harbour Goods", "Cooks Row", "Hearth", "Pantry Direct"];

/// What one shop asks for one product.
#[derive(Clone, Copy)]
pub struct Offer {
    pub shop: usize,
    pub product: u32,
    pub price: Decimal,
    pub is_in_stock: bool,
}

pub fn sku(product: u32) -> String {
    format!("SKU-{product:03}")
}

pub fn name(product: u32) -> String {
    const MATERIALS: [&str; 5] = ["Copper", "Enamel", "Walnut", "Steel", "Stoneware"];
    const THINGS: [&str; 7] = ["Kettle", "Bowl", "Tray", "Ladle", "Jug", "Colander", "Café Press"];
    const RANGES: [&str; 5] = ["", "Farmhouse ", "Studio ", "Coastal ", "Heritage "];
    let place = product as usize;
    format!("{}{} {}", RANGES[place / 35 % 5], MATERIALS[place % 5], THINGS[place % 7])
}

pub fn our_price(product: u32) -> Decimal {
    Decimal::new(i64::from(15 + product % 20) * 100, 2)
}

/// Writes a workbook with a column for each shop. `url` gives a shop's address for a product.
pub fn write(
    path: &Path,
    products: u32,
    shops: usize,
    url: impl Fn(usize, u32) -> String,
) -> Result<u64, ExportError> {
    let columns =
        ["SKU", "Product", "Our price", "Cost"].into_iter().chain(SHOPS.into_iter().take(shops));
    let row = |product| {
        let price = our_price(product);
        let cost = (price * Decimal::new(55 + i64::from(product * 7 % 30), 2)).round_dp(2);
        let own =
            [sku(product).into(), name(product).into(), Some(price).into(), Some(cost).into()];
        ExportRow::plain(
            own.into_iter().chain((0..shops).map(|shop| url(shop, product).into())).collect(),
        )
    };
    let (columns, rows) = (columns.map(String::from).collect(), (1..=products).map(row).collect());
    tables::export_table(Format::Xlsx, Table { name: "Catalogue", columns, rows }, Some(path))
}

impl Offer {
    /// Most are a little dearer than the catalogue's price, and some are cheaper.
    pub fn usual(shop: usize, product: u32) -> Self {
        let percent = 94 + (i64::from(product) * 13 + shop as i64 * 17) * (shop as i64 + 2) % 37;
        let euros = (our_price(product) * Decimal::new(percent, 2)).floor();
        let price = euros + Decimal::new([95, 50, 0][(product as usize + shop) % 3], 2);
        Self { shop, product, price, is_in_stock: (product as usize + shop * 5) % 23 != 7 }
    }

    /// Its price block.
    pub fn html(self) -> String {
        let price = format!("{:.2}", self.price);
        let (availability, button) =
            if self.is_in_stock { ("InStock", "") } else { ("OutOfStock", " disabled") };
        let markup = json!({
            "@context": "https://schema.org", "@type": "Product", "name": name(self.product),
            "offers": { "@type": "Offer", "price": price, "priceCurrency": "EUR", "availability": availability },
        });
        format!(
            r#"<p class="price">€{price}</p><button{button}>Add to cart</button><script type="application/ld+json">{markup}</script>"#
        )
    }

    /// Its page, around this price block.
    pub fn page(self, offer: &str) -> String {
        let shop = SHOPS.get(self.shop).unwrap_or(&"");
        format!(include_str!("page.html"), shop = shop, name = name(self.product), offer = offer)
    }
}
