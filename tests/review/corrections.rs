//! Values that a person types or picks.

use serde_json::json;

use super::fixtures::{COSTS, costs, list, shop, statuses};
use crate::support::{Project, RUN_PRICES, Reply, Server, cells, column, rates};

const ONLY_FIRST: &str = "row.count == 1 || row.cost > decimal(vars.ceiling)";

#[test]
fn a_corrected_value_has_its_columns_type_and_is_accepted_not_verified() {
    let project =
        Project::completing(&COSTS.replace("row.cost < decimal(vars.ceiling)", ONLY_FIRST));
    let project = project.items(3);
    project.run("run task.toml").exits(3);
    project.run("review accept 2 --set cost=1.299,50 --set count=4 --set label=007").exits(0);
    project.run("review correct 3 --set label=").exits(0);
    let rows = project.rows();
    let values = |row: usize| json!([rows[row]["cost"], rows[row]["count"], rows[row]["label"]]);
    assert_eq!([values(1), values(2)], [json!(["1299.50", 4, "007"]), json!(["3.50", 3, null])]);
    assert_eq!(statuses(&project), ["VERIFIED", "ACCEPTED", "ACCEPTED"]);
    assert_eq!(rates(&project.report())[1], 1);
    project.run("show 2").exits(0).prints("cost and count and label corrected");
    project.run("fsck").exits(0);
}

#[test]
fn a_value_that_does_not_fit_is_refused_by_name() {
    let project = costs(2, 0);
    for (flag, complaint) in [
        ("cost=dear", "cost must be a number"),
        ("cost=1.2.3", "cost must be a number"),
        ("count=many", "count must be a number"),
        ("cots=1", "did you mean `cost`?"),
    ] {
        project.run(&format!("review accept 1 2 --set {flag}")).exits(2).logs(complaint);
    }
    assert_eq!(statuses(&project), ["NEEDS_HUMAN"; 2]);
}

#[test]
fn a_correction_must_fit_the_schema_which_also_tells_a_type_that_nothing_else_does() {
    let schema = json!({ "properties": { "count": { "type": "integer", "maximum": 9 } } });
    let task =
        format!("done_when.schema = 'row.json'\n{}", COSTS.replace("int(item.id)", "int('x')"));
    let project = Project::completing(&task).file("row.json", schema.to_string());
    project.run("run task.toml").exits(3);
    project.run("review accept 1 --set count=10").exits(2).logs("count does not fit the schema");
    project.run("review accept 1 --set cost=1").exits(2).logs("count does not fit the schema");
    project.run("review accept 1 --set count=9").exits(0);
    assert_eq!(project.rows()[0]["count"], json!(9));
}

#[test]
fn a_verified_item_that_is_corrected_keeps_its_other_values_and_stops_being_verified() {
    let project = costs(1, 1);
    project.run("review accept 1 --set cost=1.5").exits(2).logs("those values already");
    project.run("review accept 1 --set cost=1.75").exits(0);
    assert_eq!(cells(&project.rows(), &["status", "cost", "label"]), ["ACCEPTED 1.75 No. 1"]);
}

#[test]
fn a_price_is_picked_from_those_that_the_reader_saw() {
    let shop = shop();
    let (project, url) = (Project::with_urls(&shop.products(2)[1..]), shop.url("/p/2"));
    project.run(RUN_PRICES).exits(3);
    project.run("review list").exits(0).prints("--pick 1: €14.00 (visible text)");
    let proposed = [list(&project, "review list")[0]["proposed"].clone()];
    assert_eq!(cells(&proposed, &["name", "price", "currency"]), ["Teapot 2 null EUR"]);
    let candidates = list(&project, "review list")[0]["candidates"].clone();
    assert_eq!(cells(&[candidates[1]["values"].clone()], &["price", "currency"]), ["12.50 EUR"]);

    project.run(&format!("review accept {url} --pick 3")).exits(2).logs("has 2 candidates");
    project.run(&format!("review accept {url} --set price=free")).exits(2).logs("a number");
    project.run(&format!("review accept {url} --pick 1")).exits(0);
    let row = cells(&project.rows(), &["status", "name", "price", "currency"]);
    assert_eq!(row, ["ACCEPTED Teapot 2 14.00 EUR"]);
}

#[test]
fn a_price_that_is_typed_with_the_pages_point_for_thousands_is_asked_about() {
    let page = "<title>Sofa</title><h1>Sofa</h1><p>Alpha <b>1.299 €</b><p>Beta <b>1.499 €</b><p><button>Add to cart</button>";
    let shop = Server::start(move |_| Reply::html(page));
    let project = Project::with_urls(&shop.products(1));
    project.run(RUN_PRICES).exits(3);
    let accept = format!("review accept {} --set currency=EUR --set", shop.url("/p/1"));
    project.run(&format!("{accept} price=1.299")).exits(2).logs("1.299 is 1299");
    project.run(&format!("{accept} price=1.2990")).exits(0);
}

#[test]
fn each_match_of_an_ambiguous_selector_is_a_candidate() {
    let server = Server::start(|_| Reply::html("<h1>One</h1><h1>Two</h1><h1>One</h1>"));
    let task = r#"
        done_when = { output.heading = "found.title", checks.any = "found.title != ''" }
        stage = [
          { name = "page", http.url = "{{ vars.api }}/" },
          { name = "found", extract = { from = "page", fields.title = "h1" } },
        ]
    "#;
    let project = Project::calling(&server, task);
    project.run("run task.toml").exits(3);
    let card = &list(&project, "review list")[0];
    assert_eq!(
        column(card["candidates"].as_array().unwrap(), "label"),
        ["title: One", "title: Two"]
    );
    project.run("review accept 1 --pick 2").exits(0);
    assert_eq!(column(&project.rows(), "heading"), ["Two"]);
}

#[test]
fn a_correction_passes_the_tasks_checks_and_is_echoed_as_it_is_saved() {
    let shop = shop();
    let (project, url) = (Project::with_urls(&shop.products(2)[1..]), shop.url("/p/2"));
    project.run(RUN_PRICES).exits(3);
    let accept = |flags: &str| project.run(&format!("review accept {url} --by ana {flags}"));
    accept("--set price=-5").exits(2).logs("price_is_positive fails");
    accept("--set price=5 --set currency=banana").exits(2).logs("a code such as EUR");
    accept("").exits(2).logs("it has no price");
    assert_eq!(statuses(&project), ["NEEDS_HUMAN"]);

    accept("--set price=€12,50").exits(0).prints(r#"price 12.50, currency "EUR""#);
    let row = cells(&project.rows(), &["price", "currency", "decided_by", "evidence_note"]);
    assert!(row[0].starts_with("12.50 EUR ana Corrected by ana"), "{row:?}");
}

#[test]
fn outputs_that_derive_from_a_corrected_one_are_computed_again() {
    let project =
        Project::completing(&COSTS.replace("output = {", "output = { twice = 'row.cost * 2',"));
    project.run("run task.toml").exits(0);
    project.run("review accept 1 --set cost=4.25").exits(0);
    assert_eq!(cells(&project.rows(), &["cost", "twice"]), ["4.25 8.50"]);
    project.run("fsck").exits(0);
}
