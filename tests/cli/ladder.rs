//! How much a check proves.

use serde_json::json;

use crate::support::{Project, Reply, Server, column, findings, listed, outcomes};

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

/// The rung of each check, all of which must hold, after a write and a ground-truth read that
/// agree on `id` and `done`, and on little else. `stages` come after those two.
fn rungs(stages: &str, checks: &[&str]) -> Vec<String> {
    let api = Server::start(|request| {
        Reply::json(match request.method.as_str() {
            "PUT" => {
                json!({ "ok": true, "done": true, "id": 7, "n": 1, "ids": [7], "word": "made" })
            }
            _ => json!({
                "ok": false, "done": true, "deleted": false, "id": 7, "n": 0, "ids": [], "word": "",
                "errors": [], "state": "live", "rows": [{ "id": 7, "ok": false }],
            }),
        })
    });
    let lines = checks.iter().enumerate().map(|(place, check)| {
        let check = check.replace("back.", "back.json.").replace("send.", "send.json.");
        format!("checks.c{place} = \"{check}\"\n")
    });
    let task = format!(
        r#"
        [[stage]]
        name = "send"
        effect = "idempotent"
        http = {{ method = "PUT", url = "{{{{ vars.api }}}}/record" }}
        [[stage]]
        name = "back"
        ground_truth = true
        http.url = "{{{{ vars.api }}}}/record"
        {stages}
        [done_when]
        rung = "self-report"
        {}"#,
        String::from_iter(lines)
    );
    let project = Project::calling(&api, &task);
    project.run("run task.toml");
    let findings = listed(&project.show("1"), "findings");
    assert_eq!(column(&findings, "result"), vec!["pass"; checks.len()], "{}", project.show("1"));
    column(&findings, "rung")
}

/// The checks that have the rung of the read, or that lack it.
fn those_with_ground_truth<'a>(have: bool, checks: &[&'a str], rungs: &[String]) -> Vec<&'a str> {
    let picked = checks.iter().zip(rungs).filter(|(_, rung)| (*rung == "ground-truth") == have);
    picked.map(|(check, _)| *check).collect()
}

/// Each is true in spite of the read.
const UNPROVED: &[&str] = &[
    "back.ok || send.ok",
    "back.ok || item.id != ''",
    "back.ok ? true : send.ok",
    "back.ok ? true : item.id != ''",
    "back.ok ? send.ok : true",
    "back.ok ? back.n == 1 : true",
    "back.done ? true : true",
    "!back.ok ? send.ok : true",
    "has(back.absent) ? back.absent : send.ok",
    "(back.n > 0 ? back.n : send.n) > 0",
    "(back.ok ? back : send).json.ok",
    "!(!back.ok && !send.ok)",
    "!(!send.ok && !back.ok)",
    "!(back.ok ? false : !send.ok)",
    "back.ok || !back.ok && send.ok",
    "back.n == 0 && send.ok || back.ok",
    "back.ok ? true : !back.ok && send.ok",
    "(back.ok || send.ok) == true",
    "back.ok != send.ok",
    "!(back.ok == send.ok)",
    "back.ok < send.ok",
    "back.ok <= true",
    "true in [back.ok, send.ok]",
    "true in [back.ok, true]",
    "[back.ok, send.ok].contains(true)",
    "7 in back.ids + send.ids",
    "[back.ok, send.ok][1]",
    "[send.ok, true][back.n]",
    "[back.ok, send.ok] != [false, false]",
    "[back.ok, send.ok].exists(x, x)",
    "[back.ok, item.id != ''].exists(x, x)",
    "[back, send].exists(reply, reply.json.ok)",
    "[back.ok, send.ok].exists_one(x, x)",
    "![back.ok, send.ok].all(x, !x)",
    "[back.ok, send.ok].filter(x, x)[0]",
    "[back.ok, send.ok].map(x, !x)[1] == false",
    "back.rows.exists(row, row.ok || send.ok)",
    "back.rows.all(row, row.ok || send.ok)",
    "size([back.ok, send.ok].filter(x, x)) > 0",
    "size([back.ok, true].filter(x, x)) == 1",
    "size(back.rows.filter(row, row.ok || send.ok)) > 0",
    "size(back.ids + send.ids) > 0",
    "size([back.ok]) == 1",
    "max(back.ok, send.ok)",
    "max([back.n, send.n]) > 0",
    "max(back.n, 1) > 0",
    "back.n + send.n > 0",
    "back.n * 0 + send.n == 1",
    "(back.ok ? 1 : 0) + (send.ok ? 1 : 0) >= 1",
    "(back.word + send.word).contains('made')",
    "[back.word, send.word].join() != ''",
    "send.word.contains(back.word)",
    "{'read': back.ok, 'sent': send.ok}.sent",
    "{'read': back.ok, 'sent': send.ok}['se' + 'nt']",
    "{'true': true, 'false': send.ok}[string(back.ok)]",
    "'read' in {'read': back.ok}",
    "[back.ok] != null",
];

/// Each is true because of the read.
const PROVED: &[&str] = &[
    "back.id == send.id",
    "send.id == back.id",
    "back.done == send.done",
    "back.done == !back.deleted",
    "!back.deleted",
    "back.deleted == false",
    "back.deleted != true",
    "!has(back.absent)",
    "size(back.errors) == 0",
    "back.errors == []",
    "back.done && send.ok",
    "back.done || send.ok",
    "!send.ok || back.done",
    "!(!back.done && !send.ok)",
    "back.done ? true : send.ok",
    "back.done ? send.ok : false",
    "back.deleted ? false : true",
    "send.ok ? back.done : false",
    "back.ok ? back.n == 1 : back.done",
    "back == null || back.done && send.ok",
    "back.ok || item.id == '1' && back.id == send.id",
    "back.state == 'new' || back.state == 'live'",
    "back.state in ['new', 'live', null]",
    "{'new': false, 'live': true}[back.state]",
    "back.id in send.ids",
    "!(send.id in back.ids)",
    "true in [back.done, send.ok]",
    "[back.done, send.ok].all(x, x)",
    "[back.done, send.ok].exists(x, x)",
    "[back.id, back.n] == [send.id, 0]",
    "back.rows.exists(row, row.id == send.id)",
    "back.rows.exists_one(row, row.id == send.id)",
    "back.rows.map(row, row.id) == send.ids",
    "back.rows.filter(row, row.id == send.id)[0].id == 7",
    "!back.errors.exists(error, error.fatal)",
    "send.ids.all(id, back.rows.exists(row, row.id == id))",
    "size(back.rows.filter(row, row.ok)) == 0",
    "max(back.id, send.n) == 7",
    "back.id == send.n + 6",
    "back.id * 2 + 1 == 15",
    "abs(back.id - send.id) < 0.01",
    "back.n / send.id < 0.01",
    "back.state.upperAscii().startsWith('LI')",
    "'#' + string(back.id) == '#7'",
];

#[test]
fn a_read_that_said_no_lends_its_rung_through_no_form() {
    assert_eq!(those_with_ground_truth(true, UNPROVED, &rungs("", UNPROVED)), [""; 0]);
}

#[test]
fn a_read_that_made_a_check_true_lends_its_rung_through_every_form() {
    assert_eq!(those_with_ground_truth(false, PROVED, &rungs("", PROVED)), [""; 0]);
}

#[test]
fn a_set_stage_passes_on_no_more_than_each_value_owes_to_the_read() {
    let stages = r#"
        [[stage]]
        name = "first"
        set.read = "back.json.done"
        set.refused = "back.json.ok"
        set.input = "item.id != ''"
        set.chosen = "back.json.ok ? true : item.id != ''"
        set.both = "[back.json.ok, true]"
        [[stage]]
        name = "second"
        set.all = "first"
    "#;
    let unproved = [
        "first.refused || first.input",
        "first.chosen",
        "first.both.exists(x, x)",
        "first != null",
        "second.all.chosen",
        "true in second.all.both",
    ];
    let proved = ["first.read", "!first.refused", "second.all.read"];
    let checks = [&unproved[..], &proved].concat();
    assert_eq!(those_with_ground_truth(true, &checks, &rungs(stages, &checks)), proved);
}

#[test]
fn a_schema_takes_no_rung_from_a_read_that_gave_no_output() {
    let api = Server::start(|_| Reply::json(json!({ "yes": true, "no": false })));
    for (field, outcome) in [("no", "unproven"), ("yes", "VERIFIED")] {
        let output = format!("ledger != null && ledger.json.{field} ? true : item.id != ''");
        let task = format!("{STAGES}\n[done_when]\nschema = 's.json'\noutput.ok = \"{output}\"");
        let project = Project::calling(&api, &task).items(2).file("s.json", "{}");
        project.run("run task.toml");
        assert_eq!(outcomes(&project.rows()), ["unproven", outcome]);
    }
}

#[test]
fn a_failed_check_is_retried_from_a_read_that_lent_it_nothing() {
    let api = Server::start(|request| Reply::json(json!({ "ready": request.nth > 1 })));
    let task = r#"
        done_when.checks.ready = "job.json.ready ? job.status == 200 : item.id == ''"
        [[stage]]
        name = "job"
        http.url = "{{ vars.api }}/job"
    "#;
    Project::calling(&api, task).run("run task.toml").exits(0);
    assert_eq!(api.count("/job"), 2);
}
