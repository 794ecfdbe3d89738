//! An item's last value, and when it was seen.

use std::time::Duration;

use super::fixtures::{listing, night};
use crate::support::service::{Service, assert_detail};
use crate::support::{RUN_PRICES, column, product_page};

#[test]
fn gc_does_not_release_a_held_price() {
    let (shop, project) = listing(1);
    night(&project, "mon");
    shop.show(1, product_page(1, "1150.00"));
    for id in ["tue", "wed", "thu"] {
        assert_eq!(night(&project, id), ["NEEDS_HUMAN null"]);
        assert_detail(&project.rows()[0], &["the price was 11.50 EUR"]);
        project.run("gc --keep 1").exits(0);
    }
    project.run(&format!("review accept {}", shop.url(1))).exits(0);
    assert_eq!(night(&project, "fri"), ["VERIFIED 1150.00"]);
}

#[test]
fn a_value_that_was_found_wrong_leaves_previous() {
    let (shop, project) = listing(1);
    night(&project, "mon");
    shop.show(1, product_page(1, "30.00"));
    night(&project, "tue");
    project.run(&format!("review wrong {}", shop.url(1))).exits(0);
    shop.show(1, product_page(1, "60.00"));
    night(&project, "wed");
    assert_detail(&project.rows()[0], &["the price was 11.50 EUR"]);
}

#[test]
fn an_old_run_that_is_resumed_files_its_prices_under_today() {
    let (shop, project) = listing(2);
    project.run(&format!("{RUN_PRICES} --run-id old --limit 1"));
    night(&project, "new");
    // `observed_at` is exported to the second.
    std::thread::sleep(Duration::from_millis(1100));
    shop.show(2, product_page(2, "30.00"));
    project.run("resume --run-id old").exits(0);
    let [old, new] = ["old", "new"].map(|id| column(&project.rows_of(id), "observed_at"));
    assert!(old[0] <= new[0] && old[1] > new[1], "{old:?} {new:?}");
    let history = project.json(&format!("history {}", shop.url(2)));
    assert_eq!(column(history.as_array().unwrap(), "run_id"), ["new", "old"]);

    shop.show(2, product_page(2, "80.00"));
    assert_eq!(night(&project, "next")[1], "VERIFIED 80.00");
}

#[test]
fn a_reply_that_is_reused_keeps_its_own_time() {
    let service = Service::sound();
    let project = service.project(
        r#"
        done_when.output.version = "put.json.version"
        stage = [
          { name = "put", effect = "once", http = { url = "{{ vars.api }}/r/1", json.price = "20" } },
          { name = "got", http.url = "{{ vars.api }}/r/1", checks.set = "got.json.price == '20'" },
        ]
        "#,
    );
    project.run("run task.toml").exits(0);
    let first = column(&project.rows(), "observed_at");
    std::thread::sleep(Duration::from_millis(1100));
    project.run("run task.toml").exits(0);
    assert_eq!(column(&project.rows(), "observed_at"), first);
}
