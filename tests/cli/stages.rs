//! Checks, `when`, `optional`, `expect`, hand-over rules and the schema.

use std::time::Duration;

use serde_json::json;

use crate::support::{
    Project, Reply, Server, cells, column, comparable, findings, outcomes, rates, text,
};

const PAGE: &str = r#"
    [[stage]]
    name = "page"
    http.url = "{{ vars.api }}/p/{{ item.id }}"
"#;

#[test]
fn a_failed_check_names_itself_and_the_values_that_it_saw() {
    let api = Server::start(|_| Reply::json(json!({ "stock": -2 })));
    let task =
        format!("done_when.output.n = 'page.json.stock'{PAGE}checks.sane = 'page.json.stock >= 0'");
    let project = Project::calling(&api, &task);
    project.run("run task.toml").exits(3);
    assert_eq!(
        comparable(project.rows()),
        [json!({
            "key": "1", "status": "NEEDS_HUMAN", "reason": "attempts_exhausted", "attempts": 3,
            "detail": "The check sane failed: page.json.stock was -2, in `page.json.stock >= 0`. Tried 3 times.",
            "n": null, "id": "1", "decided_by": null, "decided_in": null,
        })]
    );
    assert_eq!(findings(&project.show("1")), ["sane fail assertion"; 3]);
}

#[test]
fn a_check_that_cannot_be_evaluated_goes_to_a_person_at_once() {
    let api = Server::start(|request| match request.number() {
        1 => Reply::json(json!({ "stock": 3 })),
        2 => Reply::json(json!({ "stock": "N/A" })),
        3 => Reply::json(json!({ "stock": null })),
        4 => Reply::json(json!({})),
        _ => Reply::text("not JSON"),
    });
    let project = Project::calling(&api, &format!("{PAGE}checks.some = 'page.json.stock != 0'"));
    let project = project.items(5);
    project.run("run task.toml").exits(3);
    assert_eq!(outcomes(&project.rows()), ["VERIFIED", "unclear", "unclear", "unclear", "unclear"]);
    assert_eq!(api.requests_under("/p/").len(), 5);
    assert_eq!(rates(&project.report()), [1, 1, 0, 4]);
}

#[test]
fn an_output_with_no_value_is_unclear() {
    let api = Server::start(|_| Reply::json(json!({})));
    let task = format!("done_when.output.n = 'page.json.n'{PAGE}checks.ok = 'page.status == 200'");
    let project = Project::calling(&api, &task);
    project.run("run task.toml").exits(3).prints("The output n has no value");
    assert_eq!(outcomes(&project.rows()), ["unclear"]);
}

#[test]
fn a_retry_starts_at_the_nearest_stage_that_can_bring_new_evidence() {
    let api = Server::start(|request| Reply::json(json!({ "n": request.nth })));
    let project = Project::calling(
        &api,
        r#"
        stage = [
          { name = "first", http.url = "{{ vars.api }}/first" },
          { name = "second", http.url = "{{ vars.api }}/second" },
          { name = "twice", set.n = "second.json.n * 2", checks.enough = "twice.n == 6" },
        ]
        done_when.output.n = "twice.n"
        "#,
    );
    project.run("run task.toml").exits(0);
    assert_eq!(cells(&project.rows(), &["n", "attempts"]), ["6 3"]);
    assert_eq!([api.count("/first"), api.count("/second")], [1, 3]);
}

#[test]
fn a_retry_checks_again_all_that_rests_on_the_new_evidence() {
    let api = Server::start(|request| {
        Reply::json(json!({ "genuine": request.nth == 1, "ready": request.nth > 1 }))
    });
    let task = format!(
        "done_when.checks.ready = 'page.json.ready'{PAGE}checks.genuine = 'page.json.genuine'"
    );
    let project = Project::calling(&api, &task);
    project.run("run task.toml").exits(3);
    assert_eq!(outcomes(&project.rows()), ["attempts_exhausted"]);
}

#[test]
fn the_wait_between_attempts_doubles() {
    let api = Server::start(|_| Reply::status(500));
    let task = format!("escalation.backoff = '300ms'{PAGE}checks.ok = 'page.status == 200'");
    Project::calling(&api, &task).run("run task.toml").exits(3);
    let tries = api.requests_under("/p/");
    assert!(tries[1].at - tries[0].at >= Duration::from_millis(295));
    assert!(tries[2].at - tries[1].at >= Duration::from_millis(595));
}

#[test]
fn a_skipped_stage_is_null_and_its_checks_prove_nothing() {
    let api = Server::start(|_| Reply::status(200));
    let task = format!("{PAGE}when = \"item.id == '1'\"\nchecks.ok = 'page.status == 200'");
    let project = Project::calling(&api, &task).items(2);
    project.run("run task.toml").exits(3);
    assert_eq!(outcomes(&project.rows()), ["VERIFIED", "unproven"]);
    assert_eq!(api.count("/p/2"), 0);
}

#[test]
fn a_when_that_cannot_be_evaluated_neither_runs_nor_skips_the_stage() {
    let api = Server::start(|_| Reply::status(200));
    let task = format!("done_when.checks.named = \"item.id != ''\"{PAGE}when = 'item.id > 0'");
    let project = Project::calling(&api, &task);
    project.run("run task.toml").exits(3);
    assert_eq!(outcomes(&project.rows()), ["unclear"]);
    assert_eq!(api.connections(), 0);
}

#[test]
fn an_optional_stage_gives_way_to_its_fallback_at_no_cost() {
    let api = Server::start(|request| match request.path.as_str() {
        "/p/1" => Reply::text("fresh"),
        "/p/2" => Reply::status(500),
        "/p/3" => Reply::text("stale"),
        "/p/4" => Reply::status(404),
        _ => Reply::text("spare"),
    });
    let task = format!(
        r#"
        done_when.output.text = "page != null ? page.text : spare.text"
        {PAGE}
        optional = true
        checks.fresh = "page.text == 'fresh'"

        [[stage]]
        name = "spare"
        when = "page == null"
        http.url = "{{{{ vars.api }}}}/spare"
        checks.ok = "spare.status == 200"
        "#
    );
    let project = Project::calling(&api, &task).items(4);
    project.run("run task.toml").exits(0);
    assert_eq!(column(&project.rows(), "text"), ["fresh", "spare", "spare", "spare"]);
    assert_eq!(rates(&project.report()), [4, 4, 0, 0]);
}

#[test]
fn the_checks_that_an_optional_stage_passed_before_it_failed_prove_nothing() {
    let api = Server::start(|_| Reply::text("stale"));
    let checks = r#"checks = { ok = "page.status == 200", fresh = "page.text == 'fresh'" }"#;
    let project = Project::calling(&api, &format!("{PAGE}optional = true\n{checks}"));
    project.run("run task.toml").exits(3);
    assert_eq!(outcomes(&project.rows()), ["unproven"]);
}

#[test]
fn an_expected_status_is_checked_and_any_other_is_an_error() {
    let api = Server::start(|request| match request.number() {
        1 => Reply::status(404),
        2 => Reply::redirect("/p/1"),
        3 => Reply::status(410),
        _ => Reply::status(400),
    });
    let task = format!(
        "done_when.output.code = 'page.status'{PAGE}expect = [302, 404]\nchecks.any = 'page.status > 0'"
    );
    let project = Project::calling(&api, &task).items(4);
    project.run("run task.toml").exits(3);
    let expected = ["null 404", "null 302", "gone null", "attempts_exhausted null"];
    assert_eq!(cells(&project.rows(), &["reason", "code"]), expected);
    assert_eq!(findings(&project.show("4")), [""; 0]);
}

#[test]
fn a_rule_hands_an_item_over_before_any_later_stage() {
    let api = Server::start(|request| Reply::json(json!({ "total": request.number() * 100 })));
    let task = format!(
        r#"
        escalation.when.barred = "item.id == '3'"
        escalation.when.large = {{ test = "page.json.total > 100", say = "it comes to {{{{ page.json.total }}}}" }}
        {PAGE}
        [[stage]]
        name = "later"
        http.url = "{{{{ vars.api }}}}/later/{{{{ item.id }}}}"
        checks.ok = "later.status == 200"
        "#
    );
    let project = Project::calling(&api, &task).items(3);
    project.run("run task.toml").exits(3);
    let rows = project.rows();
    assert_eq!(outcomes(&rows), ["VERIFIED", "handed_over", "handed_over"]);
    assert_eq!(rows[1]["detail"], "Handed over by the rule large: it comes to 200.");
    assert_eq!([api.count("/later/2"), api.count("/p/3")], [0, 0]);
    assert_eq!(rates(&project.report()), [1, 1, 0, 2]);
}

#[test]
fn a_rule_that_cannot_be_evaluated_lets_nothing_through() {
    let api = Server::start(|_| Reply::json(json!({ "total": "lots" })));
    let task = format!(
        "escalation.when.large = 'page.json.total > 100'{PAGE}checks.ok = 'page.status == 200'"
    );
    let project = Project::calling(&api, &task);
    project.run("run task.toml").exits(3);
    assert_eq!(outcomes(&project.rows()), ["unclear"]);
}

#[test]
fn an_output_must_fit_the_schema_that_the_run_began_with() {
    let api = Server::start(|request| Reply::json(json!({ "stock": 2 - request.number() as i64 })));
    let task =
        format!("done_when = {{ output.stock = 'page.json.stock', schema = 'row.json' }}{PAGE}");
    let schema = json!({ "properties": { "stock": { "type": "integer", "minimum": 0 } } });
    let project = Project::calling(&api, &task).items(3).file("row.json", schema.to_string());
    project.run("run task.toml --limit 1").exits(4);
    project.write("row.json", "{}");
    project.run("resume").exits(3);
    let rows = project.rows();
    assert_eq!(cells(&rows, &["reason", "stock"]), ["null 1", "null 0", "attempts_exhausted null"]);
    assert!(text(&rows[2]["detail"]).starts_with("The output stock does not fit the schema: -1"));
}

#[test]
fn decimals_and_large_values_come_through_a_crash_exactly() {
    let project = Project::completing(
        r#"
        inputs.items = [{ price = "1.299,10 €" }]
        done_when.output = { total = "sum.total + decimal('0.20')", long = "size(sum.pad) > 2048" }
        done_when.checks.exact = "sum.total == decimal('3897.3')"

        [[stage]]
        name = "sum"
        set.total = "money(item.price).amount * 3"
        set.pad = "'abcd'.replace('', run.started).replace('', run.started)"

        [[stage]]
        name = "crash"
        effect = "read"
        command.run = ["sh", "-c", "mkdir once && kill -9 $PPID; true"]
        "#,
    );
    assert_eq!(project.run("run task.toml").code, None);
    project.run("resume").exits(0);
    assert_eq!(cells(&project.rows(), &["total", "long"]), ["3897.50 true"]);
}
