//! What is known and shown before a write is made.

use serde_json::json;

use crate::support::service::{REPRICE, Service, assert_detail, reprice_with};
use crate::support::{Project, cells, outcomes};

#[test]
fn a_dry_run_and_a_draft_show_all_of_a_command() {
    let project = Project::completing(
        r#"
        [[stage]]
        name = "put"
        effect = "check-first"
        autonomy = "draft"
        command.run = ["tee", "book"]
        command.cwd = "data"
        command.stdin = "DELETE FROM accounts"
        command.env = { DATABASE = "live", DB_PASSWORD = "hunter-two" }
        read_back = { command.run = ["cat", "data/book"], absent = 1 }
        applied = "after.stdout != ''"
        "#,
    );
    let shown = project.run("run task.toml --dry-run").exits(0).stdout;
    project.run("run task.toml").exits(3);
    for text in [shown, project.run("review list").exits(0).stdout] {
        for part in ["tee", "in data", "DATABASE: \"live\"", "DB_PASSWORD", "DELETE FROM accounts"]
        {
            assert!(text.contains(part), "no {part:?} in {text}");
        }
        assert!(!text.contains("hunter-two"), "{text}");
    }
}

#[test]
fn a_dry_run_and_a_draft_show_a_requests_headers_and_its_whole_body() {
    let service = Service::sound();
    let note = format!("{}THE END", "long ".repeat(2000));
    let more = format!("headers.x-tenant = 'acme', json.note = '{note}', json.price =");
    let project =
        service.project(&format!("{}autonomy = 'draft'", reprice_with("json.price =", &more)));
    project.run("run task.toml --dry-run").exits(0).prints("x-tenant: \"acme\"").prints("THE END");
    project.run("run task.toml").exits(3);
    assert_detail(&project.rows()[0], &["x-tenant: \"acme\"", "THE END"]);
}

#[test]
fn a_write_that_could_not_be_undone_waits_for_approval() {
    let service = Service::sound();
    service.records.change(2, json!({ "was": "9" }));
    // What the undo reads from `after` cannot be known yet, and is no obstacle.
    let undo =
        r#"headers.x-id = "{{ after.json.new_id }}", json.price = "{{ before.json.was }}" }"#;
    let project =
        service.project(&reprice_with(r#"json.price = "{{ before.json.price }}" }"#, undo));
    let project = project.items(2);
    project.run("run task.toml --dry-run").exits(0).prints("cannot be undone");
    project.run("run task.toml").exits(3);
    assert_eq!(outcomes(&project.rows()), ["approval", "VERIFIED"]);
    assert_detail(&project.rows()[0], &["cannot be undone", "before.json.was"]);
    assert_eq!(service.records.applied(), [2]);
    project.run("review approve 1").exits(0);
    project.run("resume").exits(0);
    assert_eq!(service.records.applied(), [2, 1]);
}

#[test]
fn a_dry_run_of_undo_shows_each_request_and_changes_nothing() {
    let service = Service::sound();
    let project = service.project(REPRICE).items(3);
    project.run("run task.toml").exits(0);
    service.records.change(2, json!({ "price": "10" }));
    service.records.change(3, json!({ "price": "25" }));
    let rows = project.rows();
    let ended = project.run("undo --dry-run").exits(3).prints("would undo 2 writes");
    ended.prints("/r/1 {\"price\":\"10\"}").prints("nothing to send").prints("somebody else");
    assert_eq!((service.writes().len(), project.rows()), (3, rows));
    project.run("undo --dry-run 1").exits(0);
}

#[test]
fn a_record_that_was_right_already_has_no_side_effect() {
    let service = Service::sound();
    service.records.change(1, json!({ "price": "20" }));
    service.records.change(2, json!({ "price": "20", "deadline": "never" }));
    let checks = "checks.bumped = 'after.json.version == before.json.version + 1'
        checks.due = \"after.json.version >= before.json.version && after.json.deadline != 'never'\"";
    let project = service.project(&format!("{REPRICE}{checks}")).items(3);
    project.run("run task.toml").exits(3);
    assert_eq!(outcomes(&project.rows()), ["VERIFIED", "conflict", "VERIFIED"]);
    assert_eq!(cells(&project.rows(), &["written"]), ["false", "null", "true"]);
    assert_detail(&project.rows()[1], &["Nothing was sent", "due"]);
    project.run("recheck");
    assert_eq!(outcomes(&project.rows()), ["VERIFIED", "conflict", "VERIFIED"]);
}
