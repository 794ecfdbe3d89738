//! The price, read again from the screenshot by one who has not seen the claim.

use serde_json::json;

use super::api::{BOTH, say};
use crate::support::{Project, Reply, Server, outcomes, product_page, rates};

/// The second product's price is covered by a picture of another.
fn shop() -> Server {
    Server::start(|request| {
        let cover = r#"<style>.price { position: relative } .price::after { content: ''; position: absolute; inset: 0;
            background: white no-repeat url("data:image/svg+xml,<svg xmlns='http://www.w3.org/2000/svg' width='200' height='36'><text y='30' font-size='32' font-family='sans-serif'>%E2%82%AC99.00</text></svg>") }</style>"#;
        let style = if request.number() == 2 { cover } else { "" };
        Reply::html(format!(
            "{}<style>.price {{ font: 32px sans-serif }}</style>{style}",
            product_page(request.number(), "17.50")
        ))
    })
}

#[test]
fn tesseract_catches_a_price_that_the_screenshot_does_not_show() {
    let shop = shop();
    let project = Project::with_urls(&shop.products(2));
    project
        .run("run prices-browser --input urls.csv --delay 0s --var blind=tesseract")
        .exits(3)
        .prints("blind reading");
    assert_eq!(outcomes(&project.rows()), ["VERIFIED", "unclear"]);
    assert_eq!(rates(&project.report()), [1, 1, 0, 1]);
}

#[test]
fn a_model_gets_the_picture_and_no_claim() {
    let shop = shop();
    for api in BOTH {
        let model = api.serve(|_| say(json!({ "text": "17,50 €" })));
        let task = format!(
            r#"
constraints.domains = "{}"
[[stage]]
name = "page"
browser = {{ open = "{}", screenshot = true }}
[[stage]]
name = "blind"
judge = {{ model = "m", read = "the price", screenshot = "page" }}
checks.agrees = "decimal('17.50') in blind.amounts && page.status == 200"
"#,
            shop.host(),
            shop.url("/p/1")
        );
        api.project(&model, &task).run("run task.toml").exits(0);
        let body = &model.requests()[0].body;
        assert!(body.contains("image/jpeg") && !body.contains("17.50") && !body.contains("Teapot"));
    }
}
