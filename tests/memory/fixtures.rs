//! A list of one shop's pages, night after night.

use serde_json::Value;

use crate::support::{Project, RUN_PRICES, Shop, cells, net_markup_page};

pub fn listing(count: usize) -> (Shop, Project) {
    let shop = Shop::start();
    let project = Project::with_urls(&shop.server.products(count));
    (shop, project)
}

/// The run `mon` has handed every page over. Product 1 shows €21.90.
pub fn unreadable(count: usize) -> (Shop, Project) {
    let (shop, project) = listing(count);
    (1..=count).for_each(|number| shop.show(number, net_markup_page(number, 20 + number)));
    assert_eq!(night(&project, "mon"), vec!["NEEDS_HUMAN null"; count]);
    (shop, project)
}

/// Runs `prices`, and gives each item's status and price.
#[track_caller]
pub fn night(project: &Project, id: &str) -> Vec<String> {
    let run = project.run(&format!("{RUN_PRICES} --run-id {id}"));
    assert!(matches!(run.code, Some(0 | 3)), "{}", run.stderr);
    project.run("fsck").exits(0);
    prices(project, id)
}

pub fn prices(project: &Project, id: &str) -> Vec<String> {
    cells(&project.rows_of(id), &["status", "price"])
}

pub fn queue(project: &Project, flags: &str) -> Vec<Value> {
    serde_json::from_value(project.json(&format!("review list {flags}"))).unwrap()
}
