//! The four rates, against a shop whose faults are known.

use serde_json::json;

use crate::support::{
    Project, RUN_PRICES, Reply, Server, cells, column, outcomes, page, product, product_page,
    rates, text,
};

fn priceless() -> Reply {
    Reply::html(page("Teapot", "<p>A fine teapot.</p><button>Add to cart</button>"))
}

#[test]
fn a_shop_with_known_faults_gives_the_rates_worked_out_by_hand() {
    let shop = Server::start(|request| match (request.number(), request.nth) {
        (5, 1) | (6, 1 | 2) | (7, _) => Reply::status(500),
        (8, 1) | (9, _) => priceless(),
        (10, _) => Reply::status(404),
        (number, _) => product(number),
    });
    let project = Project::with_urls(&shop.products(10));
    let run = project.run(&format!("{RUN_PRICES} --run-id monday")).exits(3);

    let rows = project.rows();
    assert_eq!(
        cells(&rows, &["status", "reason", "attempts", "price"]),
        [
            "VERIFIED null 1 11.50",
            "VERIFIED null 1 12.50",
            "VERIFIED null 1 13.50",
            "VERIFIED null 1 14.50",
            "VERIFIED null 2 15.50",
            "VERIFIED null 3 16.50",
            "NEEDS_HUMAN attempts_exhausted 3 null",
            "VERIFIED null 2 18.50",
            "NEEDS_HUMAN attempts_exhausted 3 null",
            "NEEDS_HUMAN gone 1 null",
        ]
    );
    let fetches: Vec<_> = (1..=10).map(|n| shop.count(&format!("/p/{n}")).to_string()).collect();
    assert_eq!(fetches, column(&rows, "attempts"));
    assert!(text(&rows[6]["detail"]).contains("answered 500"), "{}", rows[6]);

    let report = project.report();
    assert_eq!(
        report["rates"],
        json!({
            "first_pass": { "count": 4, "of": 10, "rate": 0.4 },
            "verified": { "count": 7, "of": 10, "rate": 0.7 },
            "false_success": { "count": 2, "of": 10, "rate": 0.2 },
            "escalation": { "count": 3, "of": 10, "rate": 0.3 },
            "escaped": null,
        })
    );
    assert_eq!(
        report["items"],
        json!({ "total": 10, "pending": 0, "verified": 7, "needs_human": 3, "accepted": 0, "rejected": 0 })
    );
    assert_eq!(cells(&[report], &["run_id", "task", "state"]), ["monday prices finished"]);
    run.prints("HTTP 404").prints("HTTP 500").prints("counterfoil export");
}

#[test]
fn an_unclear_item_is_no_false_success_and_is_not_tried_again() {
    let shop = Server::start(|_| Reply::html(product_page(1, "11.50").replace("€11.50", "€94.00")));
    let project = Project::with_urls(&shop.products(1));
    project.run("run prices --input urls.csv").exits(3);
    assert_eq!(cells(&project.rows(), &["reason", "attempts", "price"]), ["unclear 1 null"]);
    assert_eq!(rates(&project.report()), [0, 0, 0, 1]);
}

#[test]
fn an_item_verified_by_a_retry_still_counts_as_having_gone_to_a_person() {
    let shop = Server::start(|request| match (request.number(), request.nth) {
        (2, 1) => Reply::status(404),
        (3, 1) => Reply::status(451),
        (number, _) => product(number),
    });
    let project = Project::with_urls(&shop.products(3));
    project.run(RUN_PRICES).exits(3);
    assert_eq!(outcomes(&project.rows()), ["VERIFIED", "gone", "blocked"]);

    project.run("retry --reason gone").exits(3);
    assert_eq!(outcomes(&project.rows()), ["VERIFIED", "VERIFIED", "blocked"]);
    project.run("retry").exits(0);
    assert_eq!(cells(&project.rows(), &["price", "attempts"]), ["11.50 1", "12.50 2", "13.50 2"]);
    assert_eq!(rates(&project.report()), [1, 3, 0, 2]);
    assert_eq!(shop.count("/p/1"), 1);
}
