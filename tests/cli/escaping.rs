//! A cell reaches its destination as the text that it is.

use percent_encoding::percent_decode_str;
use serde_json::json;

use crate::support::{Project, Reply, Server, column, outcomes};

const AWKWARD: [&str; 9] = [
    "$(touch x)",
    "`touch x`; touch x",
    r#"it's "quoted" \"#,
    "two\nlines",
    "../",
    "../../secret",
    "{{ 1 }}",
    "a&b=c#d?e %41+",
    "--größe ☕",
];

/// Runs the stage `send` on each of the cells.
fn send(cells: &[&str], stage: &str, output: &str, api: &Server) -> Project {
    let items: Vec<_> = cells.iter().map(|cell| json!({ "cell": cell })).collect();
    let task = format!(
        r#"
        goal = "Send a cell."
        vars.api = "{api}"
        inputs.file = "cells.json"
        constraints = {{ domains = "{api}", concurrency = 1 }}
        done_when = {{ checks.sent = "send != null", output.got = "{output}" }}
        escalation = {{}}

        [[stage]]
        name = "send"
        effect = "read"
        {stage}
        "#,
        api = api.url("")
    );
    let project = Project::with_task(&task).file("cells.json", json!(items).to_string());
    project.run("run task.toml");
    project
}

fn api() -> Server {
    Server::start(|_| Reply::status(200))
}

#[test]
fn a_cell_is_one_argument_one_variable_and_the_input_of_a_command() {
    let stage = r#"
        command.run = ["sh", "-c", 'printf "%s|%s|%s|" "$#" "$1" "$CELL"; cat', "sh", "{{ item.cell }}"]
        command.env.CELL = "{{ item.cell }}"
        command.stdin = "{{ item.cell }}"
    "#;
    let project = send(&AWKWARD, stage, "send.stdout", &api());
    assert_eq!(column(&project.rows(), "got"), AWKWARD.map(|c| format!("1|{c}|{c}|{c}")));
    assert!(!project.has("x"));
}

#[test]
fn a_cell_is_one_segment_and_one_parameter_of_a_url() {
    let api = api();
    let stage = r#"http.url = "{{ vars.api }}/find/{{ item.cell }}/end?q={{ item.cell }}&n=1""#;
    send(&AWKWARD, stage, "send.status", &api);
    let requests = api.requests_under("/find/");
    assert_eq!(requests.len(), AWKWARD.len());
    for (request, cell) in requests.iter().zip(AWKWARD) {
        let (path, query) = request.path.split_once('?').unwrap();
        let segments = path.split('/').map(|part| percent_decode_str(part).decode_utf8().unwrap());
        assert_eq!(segments.collect::<Vec<_>>(), ["", "find", cell, "end"]);
        let pairs: Vec<_> = url::form_urlencoded::parse(query.as_bytes()).collect();
        assert_eq!(pairs, [("q".into(), cell.into()), ("n".into(), "1".into())]);
    }
}

#[test]
fn a_cell_is_one_value_of_a_json_body() {
    let api = api();
    let stage = r#"
        http.url = "{{ vars.api }}/find"
        http.json = { whole = "{{ item.cell }}", part = ["<{{ item.cell }}>"], sum = "{{ 1 + 1 }}" }
    "#;
    send(&AWKWARD, stage, "send.status", &api);
    let bodies: Vec<_> = api.requests().iter().map(|request| request.json()).collect();
    assert_eq!(
        bodies,
        AWKWARD.map(|c| json!({ "whole": c, "part": [format!("<{c}>")], "sum": 2 }))
    );
}

#[test]
fn a_cell_is_one_field_of_a_form() {
    let api = api();
    let stage = r#"http = { url = "{{ vars.api }}/find", form.q = "{{ item.cell }}" }"#;
    send(&AWKWARD, stage, "send.status", &api);
    let forms = api.requests().into_iter().map(|request| request.body);
    let fields: Vec<Vec<_>> = forms
        .map(|form| url::form_urlencoded::parse(form.as_bytes()).into_owned().collect())
        .collect();
    assert_eq!(fields, AWKWARD.map(|cell| vec![("q".to_owned(), cell.to_owned())]));
}

#[test]
fn a_cell_that_would_add_a_header_is_not_sent() {
    let api = api();
    let stage = r#"http = { url = "{{ vars.api }}/find", headers.x-note = "{{ item.cell }}" }"#;
    let project = send(&["plain", "a\r\nx-admin: yes"], stage, "send.status", &api);
    assert_eq!(outcomes(&project.rows()), ["VERIFIED", "unclear"]);
    let requests = api.requests_under("/find");
    assert_eq!(requests.iter().map(|sent| sent.header("x-note")).collect::<Vec<_>>(), ["plain"]);
}

#[test]
fn a_cell_that_would_climb_out_of_its_path_is_not_sent() {
    let api = api();
    let stage = r#"http.url = "{{ vars.api }}/parts/{{ item.cell }}/price""#;
    let project = send(&["..", "."], stage, "send.status", &api);
    assert_eq!(outcomes(&project.rows()), ["unclear", "unclear"]);
    assert_eq!(api.connections(), 0);
}
