//! The pages of a made-up shop.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use serde_json::json;

use super::{Reply, Server};

/// The bundled task on the addresses of `Project::with_urls`, with no pause between requests.
pub const RUN_PRICES: &str = "run prices --input urls.csv --delay 0s";

/// A shop whose pages a test changes between runs. Each begins as [`product`].
pub struct Shop {
    pub server: Server,
    changed: Arc<Mutex<HashMap<usize, Reply>>>,
}

impl Shop {
    pub fn start() -> Self {
        let changed = Arc::new(Mutex::new(HashMap::new()));
        let pages = Arc::clone(&changed);
        let server = Server::start(move |request| {
            let page = pages.lock().unwrap().get(&request.number()).cloned();
            page.unwrap_or_else(|| product(request.number()))
        });
        Self { server, changed }
    }

    pub fn url(&self, number: usize) -> String {
        self.server.url(&format!("/p/{number}"))
    }

    pub fn answer(&self, number: usize, reply: Reply) {
        self.changed.lock().unwrap().insert(number, reply);
    }

    pub fn show(&self, number: usize, html: String) {
        self.answer(number, Reply::html(html));
    }
}

/// Product 7 costs 17.50.
pub fn price_of(number: usize) -> String {
    format!("{}.50", number + 10)
}

/// The ordinary page of a product, at its usual price.
pub fn product(number: usize) -> Reply {
    Reply::html(product_page(number, &price_of(number)))
}

/// A page whose markup and visible text agree on a price in euros.
pub fn product_page(number: usize, price: &str) -> String {
    let name = format!("Teapot {number}");
    let markup = json!({
        "@context": "https://schema.org",
        "@type": "Product",
        "name": name,
        "offers": {
            "@type": "Offer",
            "price": price,
            "priceCurrency": "EUR",
            "availability": "https://schema.org/InStock",
        },
    });
    let offer = format!(
        r#"<script type="application/ld+json">{markup}</script>
        <p class="price">€{price}</p><button>Add to cart</button>"#
    );
    page(&name, &offer)
}

/// A page that the reader hands over, since its markup has a lower price than the one that it shows.
pub fn net_markup_page(number: usize, euros: usize) -> String {
    product_page(number, &format!("{euros}.90"))
        .replace(&format!(r#""price":"{euros}.90""#), &format!(r#""price":"{}.10""#, euros - 2))
}

/// A page that shows a price, and `controls` after it, only when its script has run.
pub fn scripted_page(number: usize, controls: &str) -> String {
    let (euros, controls) = (number + 10, json!(controls));
    let offer = format!(
        r#"<div id="offer"></div>
        <script>
          const price = document.createElement("p");
          price.className = "price";
          price.textContent = String.fromCharCode(8364) + ({euros} + 1 / 2).toFixed(2);
          document.getElementById("offer").append(price);
          price.insertAdjacentHTML("afterend", {controls});
        </script>"#
    );
    page(&format!("Teapot {number}"), &offer)
}

pub fn page(title: &str, body: &str) -> String {
    format!(
        r#"<!doctype html><html lang="en-IE"><title>{title}</title><link rel="icon" href="data:,">
        <main><h1>{title}</h1>{body}</main></html>"#
    )
}
