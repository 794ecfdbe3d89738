//! The `extract` action, and the reply that it reads.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};

use crate::support::{Project, Reply, Server, cells, rates, text};

/// Runs one item, whose output `found` is what these fields make of the reply.
fn extract(fields: &str, reply: impl Fn() -> Reply + Send + Sync + 'static) -> Project {
    let api = Server::start(move |_| reply());
    let task = format!(
        r#"
        constraints.timeout = "2m"
        done_when = {{ output.found = "found", checks.ok = "page.status == 200" }}

        [[stage]]
        name = "page"
        http.url = "{{{{ vars.api }}}}/page"

        [[stage]]
        name = "found"
        extract.from = "page"
        [stage.extract.fields]
        {fields}
        "#
    );
    let project = Project::calling(&api, &task);
    project.run("run task.toml --outage 0s");
    project
}

fn list() -> Reply {
    Reply::html("<h1> Green\n tea &amp; cups </h1><a href='/next'>On</a><li>one<li>two")
}

fn gzipped(bytes: &[u8]) -> Reply {
    let mut packer = GzEncoder::new(Vec::new(), Compression::fast());
    packer.write_all(bytes).unwrap();
    Reply::of("text/html", packer.finish().unwrap()).header("content-encoding", "gzip")
}

#[test]
fn css_finds_text_attributes_and_lists_and_keeps_where() {
    let fields = r#"
        title = "h1"
        link = { css = "a", attr = "href" }
        first = { css = "li", pick = "first" }
        all = { css = "li", pick = "all" }
        note = { css = ".note", optional = true }
    "#;
    let project = extract(fields, list);
    assert_eq!(
        project.rows()[0]["found"],
        json!({ "title": "Green tea & cups", "link": "/next", "first": "one", "all": ["one", "two"], "note": null })
    );
    let fragment: Value = serde_json::from_slice(&project.evidence("1", "fragment")).unwrap();
    assert_eq!(
        fragment[1]["matches"],
        json!([{ "value": "/next", "at": "<a href=\"/next\">On</a>" }])
    );
}

#[test]
fn jsonpath_keeps_types_and_says_where() {
    let offers = json!({ "offers": [{ "size": "S", "cost": 4.5 }, { "size": "L", "cost": 7 }] });
    let fields = r#"
        large = "$.offers[?@.size == 'L'].cost"
        costs = { jsonpath = "$..cost", pick = "all" }
    "#;
    let project = extract(fields, move || Reply::json(offers.clone()));
    assert_eq!(project.rows()[0]["found"], json!({ "large": 7, "costs": [4.5, 7] }));
    let fragment: Value = serde_json::from_slice(&project.evidence("1", "fragment")).unwrap();
    assert_eq!(fragment[0]["matches"][0]["at"], "$['offers'][1]['cost']");
}

#[test]
fn matches_that_disagree_go_to_a_person() {
    let rows = extract("entry = 'li'", list).rows();
    assert_eq!(cells(&rows, &["reason", "attempts", "found"]), ["unclear 1 null"]);
    assert!(text(&rows[0]["detail"]).contains(r#""one" and "two""#));
}

#[test]
fn finding_nothing_costs_an_attempt_and_is_a_false_success() {
    let project = extract("price = '.price'", list);
    assert_eq!(cells(&project.rows(), &["reason", "attempts"]), ["attempts_exhausted 3"]);
    assert_eq!(rates(&project.report()), [0, 0, 1, 1]);
}

#[test]
fn a_reply_is_unpacked_and_decoded() {
    let project =
        extract("title = 'h1'", || gzipped(b"<meta charset=windows-1252><h1>Caf\xe9 \x805"));
    assert_eq!(project.rows()[0]["found"]["title"], "Café €5");
}

#[test]
fn a_reply_that_breaks_off_is_not_read() {
    let project = extract("price = 'b'", || Reply::html("<b>12").header("content-length", "99"));
    assert_eq!(cells(&project.rows(), &["reason", "found"]), ["attempts_exhausted null"]);
}
