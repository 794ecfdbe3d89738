//! What counts as the record, and what a read-back needs from the stages before it.

use serde_json::json;

use crate::support::service::{REPRICE, Records, Service, assert_detail, impatient, reprice_with};
use crate::support::{Gate, Reply, cells, column, outcomes};

#[test]
fn a_lost_write_that_shows_only_in_a_header_is_not_taken_for_absent_when_it_differs() {
    let service = Service::start(|request, records| {
        if request.method == "POST" {
            records.apply(1, json!({ "price": "2000" }));
            return Reply::status(500);
        }
        Reply::text("a file").header("x-price", records.get(1)["price"].as_str().unwrap())
    });
    let task = reprice_with("after.json.price ==", "after.headers['x-price'] ==");
    let (task, _) = task.split_once("unchanged").unwrap();
    let project = service.project(&format!("{task}settle = '200ms'"));
    project.run("run task.toml").exits(3);
    assert_eq!(service.writes().len(), 1);
}

#[test]
fn a_field_that_changes_by_itself_makes_absence_unknown_unless_it_is_ignored() {
    for (ignore, outcome, writes) in
        [("", "effect_unknown", 1), ("read_back.ignore = 'json.version'", "VERIFIED", 2)]
    {
        let service = Service::on_write(|request, records| {
            records.change(1, json!({}));
            if request.nth == 1 { Reply::status(500) } else { records.answer(request) }
        });
        let project = service.project(&format!("{REPRICE}{ignore}"));
        project.run("run task.toml");
        assert_eq!(outcomes(&project.rows()), [outcome]);
        assert_eq!(service.writes().len(), writes);
    }
}

#[test]
fn unchanged_sees_the_smallest_change() {
    const CHANGES: [(&str, &str); 6] = [
        ("9007199254740993", "9007199254740992"),
        ("89014103211118510720", "89014103211118510721"),
        ("0.123456789012345678", "0.123456789012345679"),
        ("1", "\"1\""),
        ("[1,2]", "[2,1]"),
        ("{\"day\":null}", "{}"),
    ];
    let service = Service::start(|request, _| {
        let (old, new) = CHANGES[request.number() - 1];
        let (price, deadline) = if request.nth == 1 { (10, old) } else { (20, new) };
        Reply::of("application/json", format!(r#"{{"price":"{price}","deadline":{deadline}}}"#))
    });
    let project = service.project(REPRICE).items(CHANGES.len());
    project.run("run task.toml").exits(3);
    assert_eq!(outcomes(&project.rows()), ["side_effect"; 6]);
}

#[test]
fn a_write_that_is_told_to_slow_down_costs_no_attempt() {
    let service = Service::on_write(|request, records| match request.nth {
        1 => Reply::status(429).header("retry-after", "0"),
        _ => records.answer(request),
    });
    let project = service.project(REPRICE);
    project.run("run task.toml").exits(0);
    assert_eq!(column(&project.rows(), "attempts"), ["1"]);
    let keys = service.keys();
    assert!(keys[0] == keys[1] && !keys[0].is_empty(), "{keys:?}");
}

#[test]
fn a_later_write_without_a_read_back_leaves_the_item_unproven() {
    let service = Service::sound();
    let later = r#"
        [[stage]]
        name = "again"
        when = "item.id == '2'"
        effect = "idempotent"
        http = { url = "{{ vars.api }}/r/{{ item.id }}", json.price = "99" }"#;
    let project = service.project(&format!("{REPRICE}{later}")).items(2);
    project.run("run task.toml").exits(3);
    assert_eq!(cells(&project.rows(), &["reason", "price"]), ["null 20", "unproven null"]);
}

/// Every request about a record needs the cookie and the ticket that `/desk` gives out.
fn ticketed(first_reply: Gate) -> (Service, String) {
    let service = Service::start(move |request, records| {
        if request.path == "/desk" {
            return Reply::json(json!({ "ticket": "Tk4nR8sL" })).header("set-cookie", "seat=7");
        } else if request.header("cookie") != "seat=7" || request.header("x-pass") != "Tk4nR8sL" {
            return Reply::status(403);
        }
        let reply = records.answer(request);
        if request.method == "POST" {
            first_reply.wait();
        }
        reply
    });
    let desk = "[[stage]]\nname = 'desk'\nhttp.url = '{{ vars.api }}/desk'\nsecret = 'json.ticket'";
    let pass = "headers.x-pass = '{{ desk.json.ticket }}'";
    let task = reprice_with("[[stage]]", &format!("{desk}\n[[stage]]"));
    let task = task.replace("method =", &format!("{pass}, method ="));
    (service, format!("{task}read_back.http.{pass}"))
}

#[test]
fn a_resume_rebuilds_the_session_that_its_read_back_needs() {
    let (service, task) = ticketed(Gate::default());
    let project = service.project(&task);
    let mut run = project.spawn("run task.toml");
    run.wait_until("the write lands", || service.records.applied() == [1]);
    run.kill();
    project.run("resume").exits(0);
    assert_eq!(cells(&project.rows(), &["was", "price"]), ["10 20"]);
    assert_eq!((service.server.count("/desk"), service.writes().len()), (2, 1));
}

#[test]
fn a_later_run_reads_an_open_write_back_with_its_own_session() {
    let (service, task) = ticketed(Gate::default());
    let project = service.project(&task);
    let mut run = project.spawn("run task.toml");
    run.wait_until("the write lands", || service.records.applied() == [1]);
    run.kill();
    project.run("run task.toml").exits(0);
    assert_eq!(service.writes().len(), 1);
}

#[test]
fn undo_rebuilds_the_session_that_it_needs() {
    let (gate, held) = Gate::pair();
    gate.open();
    let (service, task) = ticketed(held);
    let project = service.project(&task);
    project.run("run task.toml").exits(0);
    project.run("undo").exits(0);
    assert_eq!(service.prices(1), ["10"]);
}

#[test]
fn a_field_that_is_copied_into_a_write_does_not_lose_the_secret_in_it() {
    let service = Service::sound();
    let hook = "https://hooks.example/Zq7xKp2m";
    service.records.change(1, json!({ "deadline": hook }));
    let copy = "json.deadline = '{{ before.json.deadline }}', json.price =";
    let task = format!("constraints.secrets = ['KEY']{}", reprice_with("json.price =", copy));
    service.project(&task).env("KEY", "Zq7xKp2m").run("run task.toml").exits(3);
    assert_eq!(service.records.get(1)["deadline"], hook);
}

#[test]
fn a_signal_lets_the_write_in_flight_finish_and_begins_no_other() {
    let (gate, held) = Gate::pair();
    let service = Service::on_write(move |request, records| {
        held.wait();
        records.answer(request)
    });
    let project = service.project(REPRICE).items(3);
    let mut run = project.spawn("run task.toml --concurrency 1");
    run.wait_until("the write arrives", || service.writes().len() == 1);
    run.signal("INT");
    run.wait_for_log("finishing what is in flight");
    gate.open();
    run.wait().exits(130);
    assert_eq!(service.records.applied(), [1]);
    project.run("resume --concurrency 1").exits(0);
    assert_eq!(service.records.applied(), [1, 2, 3]);
}

#[test]
fn a_form_that_would_send_a_placeholder_is_not_sent() {
    let service = Service::on_write(|_, _| Reply::status(200));
    service.records.change(1, json!({ "deadline": "https://hooks.example/Zq7xKp2m" }));
    let copy = "form.deadline = '{{ before.json.deadline }}', form.price =";
    let task = format!("constraints.secrets = ['KEY']{}", reprice_with("json.price =", copy));
    let project = service.project(&task).env("KEY", "Zq7xKp2m");
    project.run("run task.toml").exits(3);
    assert_eq!((outcomes(&project.rows()), service.writes().len()), (vec!["unclear".into()], 0));
}

#[test]
fn a_write_that_may_be_queued_stays_in_doubt_after_a_rejection_or_an_undo() {
    for (command, exit) in [("review reject 1", 0), ("undo", 3)] {
        let service = Service::on_write(|_, _| Reply::status(202));
        let project = service.project(&impatient());
        project.run("run task.toml").exits(3);
        project.run(command).exits(exit);
        project.run("run task.toml --var price=10").exits(3);
        assert_eq!(
            (outcomes(&project.rows()), service.writes().len()),
            (vec!["effect_unknown".into()], 1)
        );
    }
}

/// The first reading after a write's own read-back comes from a replica that lacks the write.
fn lagging() -> Service {
    Service::start(|request, records| match (request.method.as_str(), request.nth) {
        ("GET", 3) => Records::default().answer(request),
        _ => records.answer(request),
    })
}

#[test]
fn a_reading_within_settle_of_the_last_write_is_not_taken_for_the_record() {
    for command in ["run task.toml --var price=10", "undo"] {
        let service = lagging();
        let project = service.project(&reprice_with("200ms", "6s"));
        project.run("run task.toml").exits(0);
        project.run(command).exits(0);
        assert_eq!(service.prices(1), ["10"], "{command}");
    }
}

#[test]
fn a_reading_within_settle_of_an_undo_is_not_taken_for_the_record() {
    let replica = Records::default();
    let service = Service::start(move |request, records| {
        match (request.method.as_str(), request.nth) {
            // The replica gets the write, and has yet to get the undo.
            ("GET", 5) => replica.answer(request),
            ("GET", _) | (_, 2..) => records.answer(request),
            _ => {
                replica.answer(request);
                records.answer(request)
            }
        }
    });
    let project = service.project(&reprice_with("200ms", "6s"));
    project.run("run task.toml").exits(0);
    let written = service.prices(1);
    project.run("undo").exits(0);
    project.run("run task.toml").exits(0);
    assert_eq!(service.prices(1), written);
}

#[test]
fn a_read_back_asks_past_a_cache_and_takes_no_old_copy() {
    let service = Service::start(|request, records| {
        assert_eq!(request.header("cache-control"), "no-cache");
        records.answer(request).header("age", "600")
    });
    let project = service.project(REPRICE);
    project.run("run task.toml --var price=10").exits(3);
    assert_detail(&project.rows()[0], &["cache", "600 seconds"]);
}

#[test]
fn a_token_in_a_replys_header_is_stored_only_if_the_task_reads_it() {
    let service = Service::start(|request, records| {
        let reply = records.answer(request).header("x-auth-token", "renewed-7c41e09ab2");
        reply.header("x-next-token", "place-5d20f7c8e113")
    });
    let reads = "done_when.checks.more = \"put.after.headers['x-next-token'] != ''\"";
    let project = service.project(&format!("{reads}{REPRICE}"));
    project.run("run task.toml").exits(0);
    let evidence = project.all_evidence("1").concat();
    assert!(evidence.contains("place-5d20") && !evidence.contains("renewed-7c41"), "{evidence}");
}
