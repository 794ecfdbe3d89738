//! A write that got no answer, and may land at any time.

use std::collections::HashSet;
use std::sync::Mutex;

use serde_json::json;

use super::fixtures::{SEND_ONCE, interrupted};
use crate::support::service::{REPRICE, Service, assert_detail, impatient};
use crate::support::{Project, Reply, cells, outcomes};

/// The task, with a header on its write.
fn with_header(header: &str) -> String {
    impatient().replacen("json.price =", &format!("headers.{header}, json.price ="), 1)
}

const IF_MATCH: &str = "if-match = '{{ before.headers.etag }}'";

fn losing_the_first(count: usize) -> Service {
    Service::on_write(move |request, records| match request.nth <= count {
        true => Reply::dropped(),
        false => records.answer(request),
    })
}

#[test]
fn it_is_not_sent_again_by_a_retry_or_a_later_run_and_is_verified_when_it_lands() {
    let service = losing_the_first(1);
    let project = service.project(&impatient());
    for command in ["run task.toml --run-id monday", "retry", "run task.toml"] {
        project.run(command).exits(3);
        assert_eq!(outcomes(&project.rows()), ["effect_unknown"], "{command}");
        assert_detail(&project.rows()[0], &["may still land"]);
    }
    service.records.apply(1, json!({ "price": "20" }));
    project.run("retry").exits(0);
    project.run("retry --run-id monday").exits(0);
    assert_eq!(service.writes().len(), 1);
    project.run("fsck").exits(0);
}

#[test]
fn after_a_crash_it_is_sent_again_only_on_a_persons_word_and_with_its_key() {
    let (service, project) = interrupted(&impatient(), false);
    project.run("resume").exits(3);
    assert_eq!(
        (outcomes(&project.rows()), service.writes().len()),
        (vec!["effect_unknown".into()], 1)
    );
    project.run("review settle 1 --not-done").exits(0);
    project.run("resume").exits(0);
    assert_eq!(service.keys()[0], service.keys()[1]);
}

#[test]
fn rejecting_the_item_does_not_say_that_its_write_is_lost() {
    let service = losing_the_first(1);
    let project = service.project(&impatient());
    project.run("run task.toml").exits(3);
    project.run("review reject 1").exits(0);
    project.run("run task.toml").exits(3);
    assert_eq!(service.writes().len(), 1);
}

#[test]
fn only_a_precondition_that_one_write_uses_up_allows_a_resend() {
    std::thread::scope(|scope| {
        for (header, sends) in [(IF_MATCH, 2), ("if-none-match = '*'", 2), ("if-match = '*'", 1)] {
            scope.spawn(move || {
                let service = losing_the_first(1);
                let project = service.project(&with_header(header));
                project.run("run task.toml").exits(if sends == 2 { 0 } else { 3 });
                assert_eq!(service.writes().len(), sends, "{header}");
            });
        }
    });
}

#[test]
fn a_conditional_write_stays_in_doubt_when_its_resends_fail() {
    let service = Service::on_write(|request, _| match request.nth {
        1 => Reply::dropped(),
        _ => Reply::status(500),
    });
    let project = service.project(&with_header(IF_MATCH));
    project.run("run task.toml").exits(3);
    assert_eq!(
        (outcomes(&project.rows()), service.writes().len()),
        (vec!["effect_unknown".into()], 3)
    );
    project.edit("task.toml", &format!("headers.{IF_MATCH}, "), "");
    project.run("run task.toml").exits(3);
    assert_eq!(
        (outcomes(&project.rows()), service.writes().len()),
        (vec!["effect_unknown".into()], 3)
    );
}

#[test]
fn a_later_run_may_send_its_own_write_under_the_first_sends_validator() {
    let (service, project) = interrupted(&with_header(IF_MATCH), false);
    project.run("run task.toml --var price=30").exits(0);
    let writes = service.writes();
    assert_eq!(writes[0].header("if-match"), writes[1].header("if-match"));
    assert_eq!(cells(&project.rows(), &["was", "price"]), ["10 30"]);
    project.run("fsck").exits(0);
}

/// A credit by a command that ends with this code before its request lands.
fn giving_up_with(exit: i32) -> Project {
    let project = Project::completing(&format!(
        r#"
        [[stage]]
        name = "credit"
        effect = "check-first"
        command.run = ["sh", "-c", "echo 5 >> sent; exit {exit}"]
        read_back.command.run = ["cat", "balance"]
        applied = "after.json > before.json"
        timeout = "3s"
        settle = "10ms"
        "#
    ));
    project.file("balance", "0")
}

#[test]
fn a_command_that_gave_up_waiting_has_no_answer() {
    std::thread::scope(|scope| {
        for exit in [28, 124, 255] {
            scope.spawn(move || {
                let project = giving_up_with(exit);
                project.run("run task.toml").exits(3);
                assert_eq!(outcomes(&project.rows()), ["effect_unknown"], "{exit}");
                assert_eq!(project.read("sent"), "5\n");
            });
        }
    });
}

#[test]
fn a_write_in_doubt_is_not_lost_to_an_edit_or_repeated_once_it_has_landed() {
    let project = giving_up_with(124).file("cron/.keep", "");
    project.run("run task.toml --run-id monday").exits(3);
    project.shell("cd cron && \"$0\" run ../task.toml").exits(2).logs("--store");
    project.edit("task.toml", "\"credit\"", "\"grant\"");
    project.run("run task.toml").exits(2).logs("call it credit");
    project.edit("task.toml", "\"grant\"", "\"credit\"");

    project.write("balance", "5");
    project.run("run task.toml").exits(3);
    assert_eq!(outcomes(&project.rows()), ["conflict"]);
    project.run("retry --run-id monday").exits(0);
    assert_eq!(project.read("sent"), "5\n");
    project.run("fsck").exits(0);
}

/// It fails its first write, and gives the same answer to that key for ever.
fn storing_a_failure() -> Service {
    let failed = Mutex::new(HashSet::new());
    Service::on_write(move |request, records| {
        let key = request.header("idempotency-key").to_owned();
        let mut failed = failed.lock().unwrap();
        if request.nth == 1 {
            failed.insert(key.clone());
        }
        if failed.contains(&key) { Reply::status(500) } else { records.answer(request) }
    })
}

#[test]
fn a_persons_retry_gets_past_a_stored_error() {
    let service = storing_a_failure();
    let project = service.project(REPRICE);
    project.run("run task.toml").exits(3);
    project.run("retry").exits(0);
    let keys = service.keys();
    assert!(keys[0] == keys[2] && keys[2] != keys[3], "{keys:?}");

    let service = storing_a_failure();
    let project = service.project(SEND_ONCE);
    project.run("run task.toml").exits(3);
    project.run("review settle 1 --not-done").exits(0);
    project.run("resume").exits(0);
    assert_eq!(service.records.applied(), [1]);
}

#[test]
fn an_idempotent_write_that_cannot_be_read_back_keeps_its_key_through_a_retry() {
    let service = storing_a_failure();
    let project = service.project(&SEND_ONCE.replace("once", "idempotent"));
    project.run("run task.toml").exits(3);
    project.run("retry").exits(3);
    assert_eq!(service.keys().into_iter().collect::<HashSet<_>>().len(), 1);
}

#[test]
fn an_undo_with_no_answer_is_sent_again_only_on_a_persons_word() {
    let service = Service::on_write(|request, records| match request.nth {
        2 => Reply::dropped(),
        _ => records.answer(request),
    });
    let project = service.project(&impatient());
    project.run("run task.toml").exits(0);
    for command in ["undo", "undo --dry-run", "undo"] {
        project.run(command).exits(3).prints("--resend");
    }
    assert_eq!(service.writes().len(), 2);
    project.run("undo --resend").exits(0);
    assert_eq!(service.prices(1), ["10"]);
    project.run("fsck").exits(0);
}

#[test]
fn a_write_that_may_still_land_is_not_reported_as_undone() {
    let service = losing_the_first(1);
    let project = service.project(&impatient());
    project.run("run task.toml").exits(3);
    project.run("undo").exits(3).prints("may still land");
    assert_eq!(outcomes(&project.rows()), ["effect_unknown"]);
    service.records.apply(1, json!({ "price": "20" }));
    project.run("undo").exits(0);
    assert_eq!(service.prices(1), ["10"]);
}

#[test]
fn to_settle_an_earlier_runs_write_does_not_stand_for_another() {
    let (service, project) = interrupted(&impatient(), false);
    project.run("run task.toml -r tuesday --var price=22").exits(3);
    assert_eq!(outcomes(&project.rows()), ["effect_unknown"]);
    service.records.change(1, json!({ "price": "20" }));
    project.run("review settle 1 --done").exits(0);
    project.run("resume").exits(0);
    assert_eq!(service.prices(1), ["22"]);
    project.run("fsck").exits(0);
}

#[test]
fn an_earlier_runs_addition_that_is_settled_as_done_is_not_made_again_by_an_edited_task() {
    let task = r#"
        [[stage]]
        name = "add"
        effect = "check-first"
        command.run = ["sh", "-c", "echo 4 > balance; echo sent >> log; exit 124"]
        read_back.command.run = ["cat", "balance"]
        applied = "after.json == before.json + 5"
        timeout = "1s"
        settle = "0s"
    "#;
    let project = Project::completing(task).file("balance", "0");
    project.run("run task.toml").exits(3);
    project.append("task.toml", "\n# A comment\n");
    project.run("run task.toml").exits(3);
    project.run("review settle 1 --done").exits(0);
    project.run("resume").exits(0);
    assert_eq!(project.read("log"), "sent\n");
}
