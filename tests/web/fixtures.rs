//! Runs to review.

use std::collections::HashMap;
use std::sync::Mutex;

use serde_json::json;

use crate::support::{Project, RUN_PRICES, Reply, Server, page, product};

/// A run of six products. 2 has rival prices, and 3 and 4 are gone. 5 is gone at first.
pub fn prices() -> (Server, Project) {
    let shop = Server::start(|request| match (request.number(), request.nth) {
        (2, _) => Reply::html(page("Teapot 2", RIVALS)),
        (3 | 4, _) => Reply::status(404),
        (5, 1) => Reply::html(page("Page not found", "<p>Sorry, this page does not exist.</p>")),
        (number, _) => product(number),
    });
    let project = Project::with_urls(&shop.products(6));
    project.run(RUN_PRICES).exits(3);
    (shop, project)
}

const RIVALS: &str = r#"<script type="application/ld+json">{"@context": "https://schema.org",
    "@type": "Product", "name": "Teapot 2",
    "offers": {"@type": "Offer", "price": "12.50", "priceCurrency": "EUR"}}</script>
    <p class="price">€14.90</p><button>Add to cart</button>"#;

/// A task that drafts two writes, which would set listings from 10.00 to 19.90.
pub fn drafts(more: &str) -> (Server, Project) {
    let prices = Mutex::new(HashMap::new());
    let service = Server::start(move |request| {
        let mut prices = prices.lock().unwrap();
        let price = prices.entry(request.number()).or_insert(json!("10.00"));
        if request.method == "POST" {
            *price = request.json()["price"].clone();
        }
        Reply::json(json!({ "title": "Teapot", "price": price }))
    });
    let task = format!(
        r#"{more}
        done_when.output.price = "decimal(reprice.after.json.price)"
        [[stage]]
        name = "reprice"
        effect = "check-first"
        autonomy = "draft"
        http = {{ method = "POST", url = "{url}", json.price = "19.90" }}
        read_back.http.url = "{url}"
        applied = "after.json.price == '19.90'""#,
        url = "{{ vars.api }}/listings/{{ item.id }}"
    );
    let project = Project::calling(&service, &task).items(2);
    (service, project)
}

pub fn posts(service: &Server) -> Vec<String> {
    let posts = service.requests().into_iter().filter(|request| request.method == "POST");
    posts.map(|request| request.path).collect()
}
