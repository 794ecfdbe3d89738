//! A small shop on loopback, with the faults that real ones have.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use axum::Router;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::Html;
use axum::routing::get;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::sync::Notify;

pub const PRODUCTS: u32 = 25;
pub const KILLED_AT: u32 = 19;
const BUSY_AT_FIRST: u32 = 20;
const NO_PRICE_AT_FIRST: u32 = 22;
const NO_PRICE: u32 = 23;
const GONE: u32 = 24;
const SOLD_OUT: u32 = 7;

/// A running shop, which counts the requests for each product.
pub struct Shop {
    pub address: String,
    state: Arc<ShopState>,
}

#[derive(Default)]
struct ShopState {
    /// Whether a script puts the offer on the page.
    scripted: bool,
    fetches: Mutex<HashMap<u32, u32>>,
    kill_point: Notify,
}

impl Shop {
    pub async fn open(scripted: bool) -> std::io::Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let state = Arc::new(ShopState { scripted, ..ShopState::default() });
        let address = format!("http://{}", listener.local_addr()?);
        let routes =
            Router::new().route("/products/{number}", get(product)).with_state(state.clone());
        tokio::spawn(axum::serve(listener, routes).into_future());
        Ok(Self { address, state })
    }

    pub fn url(&self, product: u32) -> String {
        format!("{}/products/{product}", self.address)
    }

    /// Waits for the first request for product [`KILLED_AT`], which is never answered.
    pub async fn kill_point_reached(&self) {
        self.state.kill_point.notified().await;
    }

    pub fn fetches_before(&self, product: u32) -> u32 {
        let fetches = self.state.fetches.lock().unwrap_or_else(PoisonError::into_inner);
        (1..product).filter_map(|earlier| fetches.get(&earlier)).sum()
    }
}

async fn product(
    State(state): State<Arc<ShopState>>,
    Path(number): Path<u32>,
) -> Result<Html<String>, StatusCode> {
    let fetch = {
        let mut fetches = state.fetches.lock().unwrap_or_else(PoisonError::into_inner);
        *fetches.entry(number).and_modify(|count| *count += 1).or_insert(1)
    };
    match (number, fetch) {
        (KILLED_AT, 1) => {
            state.kill_point.notify_one();
            std::future::pending().await
        }
        (BUSY_AT_FIRST, 1) => Err(StatusCode::SERVICE_UNAVAILABLE),
        (NO_PRICE_AT_FIRST, 1) | (NO_PRICE, _) => {
            Ok(page(number, "<p>Our prices are being updated.</p>"))
        }
        (GONE, _) => Err(StatusCode::NOT_FOUND),
        (1..=PRODUCTS, _) if state.scripted => Ok(page(number, &by_script(&offer(number)))),
        (1..=PRODUCTS, _) => Ok(page(number, &offer(number))),
        _ => Err(StatusCode::NOT_FOUND),
    }
}

fn name(number: u32) -> String {
    const MATERIALS: [&str; 5] = ["Copper", "Enamel", "Walnut", "Steel", "Stoneware"];
    const THINGS: [&str; 5] = ["Kettle", "Bowl", "Tray", "Ladle", "Jug"];
    format!("{} {}", MATERIALS[number as usize % 5], THINGS[number as usize / 5 % 5])
}

fn offer(number: u32) -> String {
    let price = format!("{}.{}", 12 + number * 7 % 60, ["00", "50", "95"][number as usize % 3]);
    let (availability, button) =
        if number == SOLD_OUT { ("OutOfStock", " disabled") } else { ("InStock", "") };
    let markup = json!({
        "@context": "https://schema.org", "@type": "Product", "name": name(number), "sku": format!("KT-{number:03}"),
        "offers": { "@type": "Offer", "price": price, "priceCurrency": "EUR", "availability": availability },
    });
    format!(
        r#"<p class="price">€{price}</p><button{button}>Add to cart</button><script type="application/ld+json">{markup}</script>"#
    )
}

fn by_script(offer: &str) -> String {
    let literal = json!(offer).to_string().replace('<', r"\u003c");
    format!(
        "<script>onload = () => document.getElementById('offer').innerHTML = {literal}</script>"
    )
}

fn page(number: u32, offer: &str) -> Html<String> {
    Html(format!(include_str!("page.html"), name = name(number), offer = offer))
}
