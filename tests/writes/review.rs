//! A person's side: drafts, approvals, unknown outcomes and dry runs.

use serde_json::{Value, json};

use super::fixtures::{SEND_ONCE, interrupted};
use crate::support::service::{REPRICE, Service, assert_detail, reprice_with};
use crate::support::{Gate, Project, Reply, cells, column, listed, outcomes, rates};

fn draft() -> String {
    format!("{REPRICE}autonomy = 'draft'")
}

/// What people decided about an item, with who and why.
fn rulings(project: &Project, key: &str) -> Vec<String> {
    let mut decisions = listed(&project.show(key), "decisions");
    decisions.retain(|decision| decision["by"].is_string() && decision["at"].is_string());
    cells(&decisions, &["decision", "by", "why"])
}

#[test]
fn a_draft_shows_its_change_and_is_made_only_when_approved() {
    let service = Service::sound();
    let project = service.project(&draft()).items(4);
    for command in ["run task.toml", "resume", "retry"] {
        project.run(command).exits(3);
    }
    let waiting: Vec<Value> = serde_json::from_value(project.json("review list")).unwrap();
    assert_eq!(outcomes(&waiting), ["approval"; 4]);
    assert_detail(&waiting[1], &["POST", "/r/2", r#"{"price":"20"}"#, r#"json.price is "10""#]);
    assert_eq!(project.json("review list --reason gone"), json!([]));

    project.run("review approve 1 --by ada --why agreed").exits(0).prints("resume");
    project.run("review reject 2 --by bob --why dear").exits(0);
    project.run("review accept 3").exits(2).logs("is not made, so it cannot be accepted");
    assert_eq!(service.writes().len(), 0);
    project.run("resume").exits(3);
    assert_eq!(
        column(&project.rows(), "status"),
        ["VERIFIED", "REJECTED", "NEEDS_HUMAN", "NEEDS_HUMAN"]
    );
    assert_eq!(column(&project.rows(), "price"), ["20", "null", "null", "null"]);
    assert_eq!(service.records.applied(), [1]);
    let decided = ["1", "2", "3"].map(|key| rulings(&project, key).join(", "));
    assert_eq!(decided, ["approved ada agreed", "REJECTED bob dear", ""]);
    project.run("show 1").exits(0).prints("ada").prints("agreed");
    project.run("fsck").exits(0);
}

#[test]
fn a_decision_that_does_not_fit_one_item_is_made_for_none() {
    let service = Service::sound();
    service.records.change(2, json!({ "price": "20" }));
    let project = service.project(&draft()).items(2);
    project.run("run task.toml").exits(3);
    for refused in ["approve 1 2", "approve 1 9", "settle 1 --done", "accept 2", "settle 1"] {
        project.run(&format!("review {refused}")).exits(2);
    }
    assert_eq!(outcomes(&project.rows()), ["approval", "VERIFIED"]);
    project.run("review approve --all").exits(0).prints("1 item");
    project.run("resume").exits(0);
    assert_eq!(rates(&project.report()), [2, 2, 0, 1]);
}

#[test]
fn an_approval_lapses_when_the_record_changes() {
    let service = Service::sound();
    let project = service.project(&draft());
    project.run("run task.toml").exits(3);
    project.run("review approve 1").exits(0);
    service.records.change(1, json!({ "price": "15" }));
    project.run("resume").exits(3);
    assert_detail(&project.rows()[0], &["lapsed", r#"json.price is "15""#]);
    assert_eq!(service.writes().len(), 0);

    project.run("review approve 1").exits(0);
    project.run("resume").exits(0);
    assert_eq!(cells(&project.rows(), &["was", "price"]), ["15 20"]);
}

#[test]
fn an_approval_lapses_when_the_request_changes_and_never_passes_to_another_run() {
    let service = Service::sound();
    let quote = "[[stage]]\nname = 'quote'\nhttp.url = '{{ vars.api }}/r/99'\n[[stage]]";
    let task = draft().replace("[[stage]]", quote).replace("{{ vars.price", "{{ quote.json.price");
    let project = service.project(&task.replace("== vars.price", "== quote.json.price"));
    service.records.change(99, json!({ "price": "20" }));
    project.run("run task.toml --run-id monday").exits(3);
    project.run("review approve 1").exits(0);
    project.run("run task.toml --run-id tuesday").exits(3);

    service.records.change(99, json!({ "price": "2" }));
    project.run("resume --run-id monday").exits(3);
    assert_detail(&project.rows_of("monday")[0], &["lapsed", r#"{"price":"2"}"#]);
    assert_eq!(service.writes().len(), 0);
}

#[test]
fn one_approval_covers_the_attempts_of_its_write() {
    let service = Service::on_write(|request, records| match request.nth {
        1 => Reply::status(500),
        _ => records.answer(request),
    });
    let project = service.project(&draft());
    project.run("run task.toml").exits(3);
    project.run("review approve 1").exits(0);
    project.run("resume").exits(0);
    assert_eq!(service.writes().len(), 2);
}

#[test]
fn a_draft_can_be_approved_while_its_run_goes_on() {
    let (gate, held) = Gate::pair();
    let service = Service::start(move |request, records| {
        if request.number() == 2 {
            held.wait();
        }
        records.answer(request)
    });
    service.records.change(2, json!({ "price": "20" }));
    let project = service.project(&draft()).items(2);
    let mut run = project.spawn("run task.toml");
    service.server.wait_for("/r/2");
    run.wait_until("the draft is listed", || project.json("review list")[0]["key"] == "1");
    project.run("review approve 1 --by ada").exits(0);
    gate.open();
    run.wait().exits(0);
    assert_eq!(service.records.applied(), [1]);
    project.run("fsck").exits(0);
}

#[test]
fn a_write_settled_as_not_done_is_made_by_the_next_resume() {
    let (service, project) = interrupted(SEND_ONCE, false);
    project.run("resume").exits(3);
    project.run("review settle 1 --not-done --by ada --why looked").exits(0);
    project.run("resume").exits(0);
    assert_eq!(service.records.applied(), [1]);
    assert_eq!(rulings(&project, "1"), ["settled as not done ada looked"]);
}

#[test]
fn a_write_settled_as_done_is_repeated_by_no_run() {
    let task = SEND_ONCE.replace("put.json.version", "got.json.version");
    let (service, project) = interrupted(&task, true);
    project.run("resume").exits(3);
    project.run("review settle 1 --done --by ada --why looked").exits(0);
    for command in ["resume", "run task.toml"] {
        project.run(command).exits(0);
        assert_eq!(cells(&project.rows(), &["status", "version"]), ["VERIFIED 2"]);
    }
    assert_eq!(service.writes().len(), 1);
}

#[test]
fn a_persons_word_alone_makes_an_item_accepted_and_not_verified() {
    let service = Service::on_write(|_, records| {
        records.apply(1, json!({ "price": "20.00" }));
        Reply::status(500)
    });
    let project = service.project(REPRICE);
    project.run("run task.toml").exits(3);
    project.run("review settle 1 --done").exits(0);
    project.run("resume").exits(0);
    assert_eq!(outcomes(&project.rows()), ["ACCEPTED"]);
    assert_eq!((rates(&project.report())[1], service.writes().len()), (0, 1));
}

#[test]
fn settling_a_once_write_in_a_later_run_stops_the_first_from_making_it_again() {
    let (service, project) = interrupted(SEND_ONCE, false);
    project.run("resume").exits(3);
    project.run("run task.toml --run-id tuesday").exits(3);
    for run in ["tuesday", "monday"] {
        project.run(&format!("review settle 1 --not-done --run-id {run}")).exits(0);
        project.run(&format!("resume --run-id {run}")).exits(0);
    }
    assert_eq!(service.records.applied(), [1]);
}

#[test]
fn a_dry_run_shows_every_write_and_makes_none() {
    let service = Service::sound();
    service.records.change(2, json!({ "price": "20" }));
    let task = format!(
        "escalation.canary = 1{REPRICE}
        [[stage]]
        name = 'tell'
        effect = 'once'
        command.run = ['touch', 'told-{{{{ item.id }}}}']
        [[stage]]
        name = 'told'
        effect = 'read'
        ground_truth = true
        command.run = ['test', '-e', 'told-{{{{ item.id }}}}']"
    );
    let project = service.project(&task).items(3);
    let shown = project.run("run task.toml --dry-run").exits(0).prints("5 writes shown");
    let posts = [1, 2, 3].map(|id| shown.stdout.contains(&format!(r#"/r/{id} {{"price":"20"}}"#)));
    assert_eq!(posts, [true, false, true]);
    shown.prints("told-1").prints("told-2").prints("told-3");
    assert_eq!(service.writes().len(), 0);
    assert!(!project.has("told-2") && !project.has(".counterfoil"));
}

#[test]
fn a_dry_run_mentions_an_open_intent_and_leaves_it_open() {
    let (service, project) = interrupted(&reprice_with("check-first", "once"), false);
    project.run("run task.toml --dry-run").exits(0).prints("monday");
    assert_eq!((service.writes().len(), outcomes(&project.rows())), (1, vec!["PENDING".into()]));
}

#[test]
fn a_lapsed_approval_names_the_fields_that_changed_and_those_can_be_ignored() {
    for (ignore, exit) in [("", 3), ("read_back.ignore = ['json.version', 'json.images.*.url']", 0)]
    {
        let service = Service::sound();
        let project = service.project(&format!("{}\n{ignore}", draft()));
        service.records.change(1, json!({ "images": [{ "url": "/a?signed=1" }] }));
        project.run("run task.toml").exits(3);
        project.run("review approve 1").exits(0);
        service.records.change(1, json!({ "images": [{ "url": "/a?signed=2" }] }));
        let ended = project.run("resume").exits(exit);
        if exit == 3 {
            ended.prints("the record changed in json.version, json.images.0.url");
        }
    }
}

#[test]
fn an_approval_outlasts_a_new_token_but_not_a_new_amount() {
    for (key, second_price, says) in [
        ("token", "20", "1 of 1 verified"),
        ("token", "21", "because the request changed"),
        ("secret", "20", "such as a secret"),
    ] {
        let service = Service::start(move |request, records| match request.path.as_str() {
            "/form" => {
                let price = if request.nth == 1 { "20" } else { second_price };
                Reply::json(json!({ "csrf": format!("token-{}", request.nth), "price": price }))
            }
            _ => records.answer(request),
        });
        let form = "[[stage]]\nname = 'form'\nhttp.url = '{{ vars.api }}/form'\nKEY = 'json.csrf'\n[[stage]]".replace("KEY", key);
        let body = r#"json = { price = "{{ form.json.price }}" }, headers.x-csrf = "{{ form.json.csrf }}""#;
        let task =
            draft().replace("[[stage]]", &form).replace(r#"json.price = "{{ vars.price }}""#, body);
        let project = service.project(&task);
        project.run("run task.toml").exits(3);
        project.run("review approve 1").exits(0);
        project.run("resume").prints(says);
        assert_eq!(service.writes().len(), usize::from(says.contains("verified")));
        assert!(service.writes().iter().all(|write| write.header("x-csrf") == "token-2"));
    }
}

#[test]
fn a_function_of_a_whole_reading_does_not_make_its_headers_part_of_the_record() {
    let service = Service::start(|request, records| match request.method.as_str() {
        "GET" => Reply::html(format!("<p>{}</p>", records.get(1)["price"].as_str().unwrap()))
            .header("x-request-id", &request.nth.to_string()),
        _ => records.answer(request),
    });
    let task = draft()
        .replace("after.json.price == vars.price", "css(after, 'p')[0] == vars.price")
        .replace("{{ before.json.price }}", "{{ css(before, 'p')[0] }}")
        .replace(r#"was = "put.before.json.price", price = "put.after.json.price", "#, "")
        .replace(r#"unchanged = ["json.deadline"]"#, "");
    let project = service.project(&task);
    project.run("run task.toml").exits(3);
    project.run("review approve 1").exits(0);
    project.run("resume").exits(0);
    project.run("undo").exits(0);
    assert_eq!(service.prices(1), ["10"]);
}

#[test]
fn no_retry_gives_a_new_key_to_an_idempotent_write_that_may_have_been_made() {
    let service =
        Service::on_write(|request, _| Reply::status(if request.nth == 1 { 504 } else { 400 }));
    let project = service.project(
        r#"
        [[stage]]
        name = "order"
        http.url = "{{ vars.api }}/r/1"
        [[stage]]
        name = "refund"
        effect = "idempotent"
        http = { method = "POST", url = "{{ vars.api }}/r/1", json.refund = "{{ order.json.price }}" }
        [[stage]]
        name = "seen"
        http.url = "{{ vars.api }}/r/1"
        checks.refunded = "has(seen.json.refund)"
        "#,
    );
    for command in ["run task.toml", "retry", "retry --from order"] {
        project.run(command).exits(3);
    }
    let keys = service.keys();
    assert!(keys.len() > 6 && keys.iter().all(|key| *key == keys[0]), "{keys:?}");
}
