//! The tasks `reprice` and `intake`, against a sandbox with a tight rate and short-lived tokens.

use serde_json::json;

use super::fixtures::assert_kept_out;
use crate::support::sandbox::{API_KEY, Sandbox};
use crate::support::{Project, Reply, Server, cells, column, outcomes};

const TIGHT: &str = "--token-life 1s --rate 50";

impl Sandbox {
    /// Some fields of each item's record, read by a task that is no part of the one under test.
    fn records(&self, collection: &str, keys: &[String], fields: &[&str]) -> Vec<String> {
        let outputs: Vec<String> =
            fields.iter().map(|it| format!("{it} = 'got.json.{it}'")).collect();
        let project = Project::completing(&format!(
            r#"
            constraints.domains = "{api}"
            done_when.output = {{ {outputs} }}
            sessions.api.hosts = ["{api}"]
            sessions.api.login.http = {{ url = "{api}/token", json.api_key = "{API_KEY}" }}
            sessions.api.headers.authorization = "Bearer {{{{ login.json.access_token }}}}"
            [[stage]]
            name = "got"
            http.url = "{api}/{collection}/{{{{ item.id }}}}"
            checks.ok = "got.status == 200""#,
            api = self.api,
            outputs = outputs.join(", ")
        ));
        project.write("items.csv", format!("id\n{}\n", keys.join("\n")));
        project.run("run task.toml --delay 25ms").exits(0);
        cells(&project.rows(), fields)
    }
}

#[test]
fn reprice_sets_each_price_once_hands_over_odd_ones_and_can_be_undone() {
    let sandbox = Sandbox::start(TIGHT);
    let keys: Vec<String> = (1..=30).map(|number| format!("SKU-{number:03}")).collect();
    let rows: String = keys.iter().map(|sku| format!("{sku},19.90\n")).collect();
    let odd = "SKU-031,26.00\nSKU-032,1990\nSKU-033,soon\nSKU-999,20\nSKU-034,£26\n\
        SKU-035,$26\nSKU-036,26 kr\nSKU-037,29.900000000000002\nSKU-038,+30\nSKU-039,2 for €30\n\
        SKU-040,€30 excl. VAT\nSKU-041,30 net\nSKU-042,EUR 37.00\nSKU-043,38\u{a0}€\n";
    let project = Project::new().file("new.csv", format!("sku,price\n{rows}{odd}"));
    let project = project.env("API_KEY", API_KEY);
    let command = format!("run reprice --input new.csv --var api={}", sandbox.api);
    project.run(&format!("{command} --run-id first")).exits(3);
    let rows = project.rows();
    assert_eq!(cells(&rows[..30], &["price", "written", "attempts"]), ["19.90 true 1"; 30]);
    assert_eq!(
        outcomes(&rows[30..]),
        [
            &["VERIFIED", "handed_over", "unclear", "gone"][..],
            &["handed_over"; 8],
            &["VERIFIED"; 2]
        ]
        .concat()
    );
    assert_eq!(rows[30]["written"], false);

    project.run(&command).exits(3);
    assert_eq!(sandbox.records("listings", &keys, &["price", "writes"]), ["19.90 1"; 30]);
    project.run("undo --run-id first SKU-001 SKU-002").exits(0);
    let undone = sandbox.records("listings", &keys[..3], &["price", "writes"]);
    assert_eq!(undone, ["16.00 2", "17.00 2", "19.90 1"]);
}

#[test]
fn intake_routes_every_page_of_requests_links_duplicates_and_leaves_regulatory_and_urgent_ones_alone()
 {
    let sandbox = Sandbox::start(TIGHT);
    let project = Project::new().env("API_KEY", API_KEY);
    project.run(&format!("run intake --var api={}", sandbox.api)).exits(3);
    let rows = project.rows();
    let six = ["VERIFIED", "VERIFIED", "VERIFIED", "VERIFIED", "handed_over", "VERIFIED"];
    let mut expected = six.repeat(10);
    let six = ["logistics 1", "support 1", "finance 1", "support 1", "inbox 0", "finance 1"];
    let mut stored = six.repeat(10);
    for due_soon in [19, 39, 59] {
        (expected[due_soon], stored[due_soon]) = ("handed_over", "inbox 0");
        assert!(rows[due_soon]["detail"].as_str().unwrap().contains("within 90 days"));
    }
    (stored[6], stored[12]) = ("logistics 2", "logistics 2");
    assert_eq!(outcomes(&rows), expected);
    assert_eq!(column(&rows, "attempts"), ["1"; 60]);
    assert_eq!(rows[0]["deadline"], rows[0]["input_deadline"]);
    let linked: Vec<_> =
        rows.iter().filter(|row| !row["duplicate_of"].is_null()).cloned().collect();
    assert_eq!(cells(&linked, &["key", "duplicate_of"]), ["REQ-007 REQ-001", "REQ-013 REQ-001"]);
    assert_eq!(sandbox.records("requests", &column(&rows, "key"), &["queue", "writes"]), stored);

    project.run(&format!("run intake --var api={}", sandbox.api)).exits(3);
    assert_eq!(sandbox.records("requests", &column(&rows, "key"), &["queue", "writes"]), stored);
}

#[test]
fn intake_with_a_wrong_key_stops_and_does_not_show_it() {
    let sandbox = Sandbox::start(TIGHT);
    let project = Project::new().env("API_KEY", "Nt6cV1mRk8Ey");
    let run = project.run(&format!("run intake --var api={}", sandbox.api)).exits(4);
    let run = run.prints("could not log in");
    assert_kept_out(&project, &(run.stdout + run.stderr.as_str()), "Nt6cV1mRk8Ey");
}

#[test]
fn intake_goes_by_each_request_and_not_by_its_row_in_an_old_list() {
    let api = Server::start(|request| {
        let record = |id, category| json!({ "id": id, "category": category, "subject": "Hello", "queue": "inbox" });
        Reply::json(match (request.path.as_str(), request.nth) {
            ("/token", _) => json!({ "access_token": "token-0000-0000" }),
            ("/requests", _) => {
                json!({ "items": [record("a", "billing"), record("b", "billing")], "next": null })
            }
            ("/requests/a", _) => record("a", "regulatory"),
            (_, 1) => record("b", "billing"),
            _ => record("b", "regulatory"),
        })
    });
    let project = Project::new().env("API_KEY", API_KEY);
    project.run(&format!("run intake --var api={}", api.url(""))).exits(3);
    assert_eq!(outcomes(&project.rows()), ["handed_over", "conflict"]);
    project.run("retry").exits(3);
    assert_eq!(outcomes(&project.rows()), ["handed_over", "handed_over"]);
    assert!(api.requests().iter().all(|request| request.method != "PATCH"));
}
