//! Tasks and servers that several of these tests use.

use serde_json::{Value, json};

use crate::support::{Project, Reply, Server, column, page, product};

/// Item 7 costs 7.50, and one that costs more than the ceiling needs a person.
pub const COSTS: &str = r#"
    vars.ceiling = "1000"
    done_when.output = { cost = "row.cost", count = "row.count", label = "row.label" }

    [[stage]]
    name = "row"
    set = { cost = "decimal(item.id + '.50')", count = "int(item.id)", label = "'No. ' + item.id" }
    checks.cheap = "row.cost < decimal(vars.ceiling)"
"#;

/// A write for each item that must not be repeated, and then a read that proves it.
pub const SEND: &str = r#"
    done_when.output.sent = "seen.json.sent"

    [[stage]]
    name = "send"
    effect = "once"
    http = { method = "POST", url = "{{ vars.api }}/send/{{ item.id }}" }

    [[stage]]
    name = "seen"
    http.url = "{{ vars.api }}/seen/{{ item.id }}"
    checks.sent = "seen.json.sent"
"#;

/// [`SEND`], with a write that waits for approval.
pub fn send_as_draft() -> String {
    SEND.replace("\"once\"", "'once'\nautonomy = 'draft'")
}

pub const HEADINGS: &str = r#"
    done_when.output.title = "found.title"

    [[stage]]
    name = "page"
    http.url = "{{ vars.api }}/p/{{ item.id }}"

    [[stage]]
    name = "found"
    extract = { from = "page", fields.title = "h1" }
    checks.filled = "found.title != ''"
"#;

/// Page 1 has both headings, page 2 only the lesser, and page 3 is gone.
pub fn pages() -> Server {
    Server::start(|request| match request.number() {
        1 => Reply::html("<h1>Shop</h1><h2>Teapot</h2>"),
        2 => Reply::html("<h2>Kettle</h2>"),
        _ => Reply::status(404),
    })
}

/// A finished run of [`COSTS`], in which the items up to `verified` passed.
pub fn costs(items: usize, verified: usize) -> Project {
    let project = Project::completing(COSTS).items(items);
    let run = project.run(&format!("run task.toml --run-id monday --var ceiling={}", verified + 1));
    run.exits(if verified < items { 3 } else { 0 });
    project
}

/// Product 2 shows two prices.
pub fn shop() -> Server {
    Server::start(|request| match request.number() {
        2 => Reply::html(page(
            "Teapot 2",
            r#"<script type="application/ld+json">{"@type": "Product", "name": "Teapot 2",
            "offers": {"@type": "Offer", "price": "12.50", "priceCurrency": "EUR"}}</script>
            <p class="price">€14.00</p><button>Add to cart</button>"#,
        )),
        number => product(number),
    })
}

pub fn sent() -> Reply {
    Reply::json(json!({ "sent": true }))
}

pub fn list(project: &Project, line: &str) -> Vec<Value> {
    serde_json::from_value(project.json(line)).unwrap()
}

pub fn statuses(project: &Project) -> Vec<String> {
    column(&project.rows(), "status")
}

/// The wrong items of `escaped`, and those that it is a share of.
pub fn escaped(project: &Project) -> (Value, Value) {
    let rate = &project.report()["rates"]["escaped"];
    (rate["count"].clone(), rate["of"].clone())
}
