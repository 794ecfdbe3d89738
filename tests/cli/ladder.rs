//! How much a check proves.

use serde_json::json;

use crate::support::{Project, Reply, Server, findings, outcomes};

/// Reads, writes and reads back. The first item's read-back is skipped.
const STAGES: &str = r#"
    [[stage]]
    name = "earlier"
    http.url = "{{ vars.api }}/record"

    [[stage]]
    name = "write"
    effect = "idempotent"
    http = { method = "PUT", url = "{{ vars.api }}/record" }

    [[stage]]
    name = "listing"
    when = "item.id != '1'"
    http.url = "{{ vars.api }}/record"

    [[stage]]
    name = "ledger"
    when = "item.id != '1'"
    ground_truth = true
    http.url = "{{ vars.api }}/record"

    [[stage]]
    name = "mixed"
    when = "item.id != '1'"
    set = { claimed = "write.json.yes", seen = "ledger.json.yes" }
"#;

fn run(done_when: &str) -> Project {
    let api = Server::start(|_| Reply::json(json!({ "yes": true, "no": false })));
    let project = Project::calling(&api, &format!("{STAGES}\n[done_when]\n{done_when}")).items(2);
    project.run("run task.toml");
    project
}

#[test]
fn a_finding_has_the_rung_of_its_strongest_source() {
    let project = run(r#"
        checks.input = "item.id != ''"
        checks.stale = "earlier.json.yes"
        checks.claim = "write.json.yes"
        checks.read = "listing.json.yes && write.json.yes"
        checks.truth = "ledger.json.yes && listing.json.yes"
        checks.computed = "mixed.seen"
    "#);
    assert_eq!(
        findings(&project.show("2")),
        [
            "input pass none",
            "stale pass none",
            "claim pass self-report",
            "read pass assertion",
            "truth pass ground-truth",
            "computed pass self-report",
        ]
    );
}

#[test]
fn the_reply_of_a_write_does_not_verify_an_item_whose_read_back_was_skipped() {
    let project = run(r#"
        checks.claim = "write.json.yes && earlier.json.yes"
        checks.read = "listing == null || listing.json.yes"
    "#);
    assert_eq!(outcomes(&project.rows()), ["unproven", "VERIFIED"]);
}

#[test]
fn a_claim_does_not_borrow_the_rung_of_a_read_back_that_said_no() {
    for check in [
        "listing.json.no || write.json.yes",
        "listing.json.absent || write.json.yes",
        "write.json.yes || listing.json.yes",
    ] {
        let project = run(&format!("checks.either = '{check}'"));
        assert_eq!(outcomes(&project.rows()), ["unproven"; 2], "{check}");
    }
}

#[test]
fn a_task_can_ask_for_ground_truth() {
    let project = run(r#"
        rung = "ground-truth"
        checks.read = "item.id == '1' || listing.json.yes || ledger.json.yes"
    "#);
    assert_eq!(outcomes(&project.rows()), ["unproven"; 2]);
    let project = run("rung = 'ground-truth'\nchecks.read = 'ledger == null || ledger.json.yes'");
    assert_eq!(outcomes(&project.rows()), ["unproven", "VERIFIED"]);
}

#[test]
fn a_task_can_settle_for_a_self_report() {
    let project = run("rung = 'self-report'\nchecks.claim = 'write.json.yes'");
    assert_eq!(outcomes(&project.rows()), ["VERIFIED"; 2]);
}

#[test]
fn a_check_that_passed_before_a_write_does_not_count_after_it() {
    let api = Server::start(|_| Reply::status(200));
    let project = Project::calling(
        &api,
        r#"
        [[stage]]
        name = "look"
        http.url = "{{ vars.api }}/record"
        checks.ok = "look.status == 200"

        [[stage]]
        name = "write"
        when = "item.id == '2'"
        effect = "once"
        http = { method = "POST", url = "{{ vars.api }}/record" }
        "#,
    );
    let project = project.items(2);
    project.run("run task.toml").exits(3);
    assert_eq!(outcomes(&project.rows()), ["VERIFIED", "unproven"]);
}
