//! Three small shops on loopback, with the faults that real ones have, over two nights.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use axum::Router;
use axum::extract::Path;
use axum::http::StatusCode;
use axum::response::Html;
use axum::routing::get;
use rust_decimal::Decimal;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::sync::Notify;

use super::catalogue::Offer;

pub const PRODUCTS: u32 = 8;
pub const SHOPS: usize = 3;

/// A shop and a product.
type Page = (usize, u32);

const KILLED_AT: Page = (0, 7);
const BUSY_AT_FIRST: Page = (1, 7);
const NO_PRICE_AT_FIRST: Page = (2, 8);
// These are for the second night.
const NO_PRICE: Page = (1, 4);
const GONE: Page = (2, 6);
const PERCENT_MOVES: [(Page, i64); 4] = [((0, 2), -22), ((1, 5), -14), ((2, 3), 9), ((0, 8), -4)];

/// The running shops, which count the requests for each page.
pub struct Shops {
    addresses: Vec<String>,
    state: Arc<State>,
}

#[derive(Default)]
struct State {
    /// Whether a script puts the offer on the page.
    scripted: bool,
    is_second_night: AtomicBool,
    fetches: Mutex<HashMap<Page, u32>>,
    kill_point: Notify,
}

impl Shops {
    pub async fn open(scripted: bool) -> std::io::Result<Self> {
        let state = Arc::new(State { scripted, ..State::default() });
        let mut addresses = Vec::new();
        for shop in 0..SHOPS {
            let (listener, state) = (TcpListener::bind("127.0.0.1:0").await?, state.clone());
            addresses.push(format!("http://{}", listener.local_addr()?));
            let page = move |Path(product)| answer(state.clone(), (shop, product));
            let routes = Router::new().route("/products/{number}", get(page));
            tokio::spawn(axum::serve(listener, routes).into_future());
        }
        Ok(Self { addresses, state })
    }

    pub fn url(&self, shop: usize, product: u32) -> String {
        format!("{}/products/{product}", self.addresses.get(shop).map_or("", String::as_str))
    }

    /// Waits for the one request that is never answered.
    pub async fn kill_point_reached(&self) {
        self.state.kill_point.notified().await;
    }

    /// How often these addresses have been fetched.
    pub fn fetches_of(&self, urls: &[String]) -> u32 {
        let fetches = self.state.fetches.lock().unwrap_or_else(PoisonError::into_inner);
        let counted =
            fetches.iter().filter(|((shop, product), _)| urls.contains(&self.url(*shop, *product)));
        counted.map(|(_, count)| count).sum()
    }

    pub fn begin_second_night(&self) {
        self.state.is_second_night.store(true, Ordering::Relaxed);
        self.state.fetches.lock().unwrap_or_else(PoisonError::into_inner).clear();
    }
}

async fn answer(state: Arc<State>, page: Page) -> Result<Html<String>, StatusCode> {
    let fetch = {
        let mut fetches = state.fetches.lock().unwrap_or_else(PoisonError::into_inner);
        *fetches.entry(page).and_modify(|count| *count += 1).or_insert(1)
    };
    let is_second_night = state.is_second_night.load(Ordering::Relaxed);
    let mut offer = Offer::usual(page.0, page.1);
    if let Some((_, percent)) = PERCENT_MOVES.iter().find(|it| it.0 == page && is_second_night) {
        offer.price = (offer.price * Decimal::new(100 + percent, 2)).round_dp(1);
    }
    match (page, fetch, is_second_night) {
        (KILLED_AT, 1, false) => {
            state.kill_point.notify_one();
            std::future::pending().await
        }
        (BUSY_AT_FIRST, 1, true) => Err(StatusCode::SERVICE_UNAVAILABLE),
        (NO_PRICE_AT_FIRST, 1, true) | (NO_PRICE, _, true) => {
            Ok(Html(offer.page("<p>Our prices are being updated.</p>")))
        }
        (GONE, _, true) => Err(StatusCode::NOT_FOUND),
        ((_, 1..=PRODUCTS), ..) if state.scripted => {
            Ok(Html(offer.page(&by_script(&offer.html()))))
        }
        ((_, 1..=PRODUCTS), ..) => Ok(Html(offer.page(&offer.html()))),
        _ => Err(StatusCode::NOT_FOUND),
    }
}

fn by_script(offer: &str) -> String {
    let literal = json!(offer).to_string().replace('<', r"\u003c");
    format!(
        "<script>onload = () => document.getElementById('offer').innerHTML = {literal}</script>"
    )
}
