//! Services that say yes and do something else, and stopping before the mistake spreads.

use serde_json::json;

use crate::support::service::{REPRICE, Service, assert_detail, hasty, reprice_with};
use crate::support::{Reply, cells, column, outcomes, rates};

fn idle() -> Service {
    Service::on_write(|_, _| Reply::json(json!({ "price": "20", "deadline": "2030-01-31" })))
}

fn dropping_the_deadline() -> Service {
    Service::on_write(|request, records| {
        records.change(request.number(), json!({ "deadline": null }));
        records.answer(request)
    })
}

#[test]
fn a_service_that_answers_200_and_does_nothing_gets_nothing_verified() {
    let service = idle();
    let project = service.project(&hasty()).items(20);
    project.run("run task.toml").exits(3);
    let rows = project.rows();
    assert_eq!(cells(&rows, &["reason", "price"]), ["attempts_exhausted null"; 20]);
    assert_detail(&rows[0], &["accepted", "\"10\"", "\"20\""]);
    assert_eq!(rates(&project.report()), [0, 0, 20, 20]);
    assert_eq!(service.writes().len(), 20);

    for command in ["retry", "run task.toml"] {
        project.run(command).exits(3);
        assert_eq!(rates(&project.report()), [0, 0, 20, 20], "{command}");
    }
}

#[test]
fn a_dropped_deadline_is_a_false_success_that_no_retry_or_later_run_hides() {
    let service = dropping_the_deadline();
    let project = service.project(REPRICE).items(20);
    let later = ["retry", "run task.toml", "retry", "run task.toml --var price=30"];
    for command in ["run task.toml"].into_iter().chain(later) {
        project.run(command).exits(3);
        let rows = project.rows();
        assert_eq!(cells(&rows, &["reason", "price"]), ["side_effect null"; 20], "{command}");
        rows.iter().for_each(|row| assert_detail(row, &["json.deadline", "2030-01-31", "null"]));
        assert_eq!(rates(&project.report()), [0, 0, 20, 20], "{command}");
        assert_eq!(service.writes().len(), 20, "{command}");
    }
}

#[test]
fn a_deadline_that_a_person_puts_back_lets_a_retry_verify_without_writing() {
    let service = dropping_the_deadline();
    let project = service.project(REPRICE);
    project.run("run task.toml").exits(3);
    service.records.change(1, json!({ "deadline": "2030-01-31" }));
    project.run("retry").exits(0);
    assert_eq!((rates(&project.report()), service.writes().len()), ([0, 1, 1, 1], 1));
}

#[test]
fn a_deadline_dropped_by_a_write_whose_reply_was_lost_is_still_found() {
    let service = Service::on_write(|request, records| {
        records.change(1, json!({ "deadline": null }));
        records.answer_unheard(request)
    });
    let project = service.project(REPRICE);
    project.run("run task.toml").exits(3);
    assert_eq!(outcomes(&project.rows()), ["side_effect"]);
    assert_eq!(service.writes().len(), 1);
}

#[test]
fn harm_done_by_a_refused_write_is_not_hidden_by_a_retry() {
    for status in [500, 422, 404] {
        let service = Service::on_write(move |request, records| {
            if request.nth > 1 {
                return records.answer(request);
            }
            records.change(1, json!({ "deadline": null }));
            Reply::status(status)
        });
        let project = service.project(REPRICE);
        project.run("run task.toml").exits(3);
        project.run("retry");
        assert_eq!(column(&project.rows(), "status"), ["NEEDS_HUMAN"], "{status}");
    }
}

#[test]
fn a_misspelled_unchanged_field_is_unclear_and_never_a_pass() {
    let service = Service::sound();
    let project = service.project(&reprice_with("json.deadline", "json.dedline"));
    project.run("run task.toml").exits(3);
    assert_eq!(outcomes(&project.rows()), ["unclear"]);
    assert_detail(&project.rows()[0], &["json.dedline"]);
}

#[test]
fn a_failed_check_of_the_reply_is_not_hidden_by_a_later_run() {
    let service = Service::sound();
    let project = service.project(&format!("{REPRICE}checks.receipt = 'put.status == 201'"));
    for command in ["run task.toml", "retry", "run task.toml"] {
        project.run(command);
        assert_eq!(outcomes(&project.rows()), ["side_effect"], "{command}");
    }
    assert_eq!(service.writes().len(), 1);
}

#[test]
fn a_failed_canary_stops_the_run_after_one_write() {
    for service in [idle(), dropping_the_deadline()] {
        let project = service.project(&format!("escalation.canary = 3{REPRICE}")).items(50);
        project.run("run task.toml").exits(4).prints("canary");
        assert_eq!(service.writes().len(), 1);
        assert_eq!(project.report()["items"]["pending"], 49);
    }
}

#[test]
fn a_resume_after_failed_canaries_still_sends_one_write_at_a_time() {
    let service = dropping_the_deadline();
    let project = service.project(&format!("escalation.canary = 1{REPRICE}")).items(50);
    project.run("run task.toml").exits(4);
    project.run("resume");
    assert_eq!(service.writes().len(), 2);
}

#[test]
fn items_that_need_no_write_do_not_use_up_the_canaries() {
    let service = dropping_the_deadline();
    (1..=5).for_each(|number| service.records.change(number, json!({ "price": "20" })));
    let project = service.project(&format!("escalation.canary = 2{REPRICE}")).items(50);
    project.run("run task.toml").exits(4);
    assert_eq!(service.records.applied(), [6]);
}

#[test]
fn sound_canaries_go_first_and_in_order_and_then_the_rest_follow() {
    let service = Service::sound();
    let project = service.project(&format!("escalation.canary = 3{REPRICE}")).items(20);
    project.run("run task.toml").exits(0);
    let requests = service.server.requests_under("/r/");
    let first: Vec<usize> = requests[..9].iter().map(|request| request.number()).collect();
    assert_eq!(first, [1, 1, 1, 2, 2, 2, 3, 3, 3]);
    assert_eq!(service.writes().len(), 20);
}

#[test]
fn stop_after_bounds_the_failed_writes_by_itself_and_those_in_flight() {
    for (concurrency, most) in [(1, 3), (4, 6)] {
        for service in [idle(), dropping_the_deadline()] {
            let project = service.project(&format!("escalation.stop_after = 3{REPRICE}")).items(60);
            let command = format!("run task.toml --concurrency {concurrency}");
            project.run(&command).exits(4).prints("stop_after");
            let made = service.writes().len();
            assert!((3..=most).contains(&made), "{made} writes at concurrency {concurrency}");
        }
    }
}

#[test]
fn harm_that_undo_could_not_mend_is_not_hidden_by_a_later_run() {
    let service = dropping_the_deadline();
    let project = service.project(&hasty());
    project.run("run task.toml").exits(3);
    project.run("undo").exits(3);
    project.run("run task.toml").exits(3);
    assert_eq!(service.writes().len(), 2);
}
