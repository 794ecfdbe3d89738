//! The sandbox's rival shops, and a workbook that sets its listings against them.

use axum::extract::Path;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::Html;

use crate::demo::catalogue::{self, Offer, SHOPS};

const PRODUCTS: u32 = 150;

pub async fn page(Path((shop, product)): Path<(usize, u32)>) -> Result<Html<String>, StatusCode> {
    if shop >= SHOPS.len() || !(1..=PRODUCTS).contains(&product) {
        return Err(StatusCode::NOT_FOUND);
    }
    let offer = Offer::usual(shop, product);
    Ok(Html(offer.page(&offer.html())))
}

pub async fn workbook(headers: HeaderMap) -> Result<Vec<u8>, StatusCode> {
    let host = headers.get(header::HOST).and_then(|host| host.to_str().ok());
    let host = host.ok_or(StatusCode::BAD_REQUEST)?;
    let written = || {
        let folder = tempfile::tempdir().ok()?;
        let (path, url) = (folder.path().join("catalogue"), |shop, product| {
            format!("http://{host}/shops/{shop}/products/{product}")
        });
        catalogue::write(&path, PRODUCTS, SHOPS.len(), url).ok()?;
        std::fs::read(path).ok()
    };
    written().ok_or(StatusCode::INTERNAL_SERVER_ERROR)
}
