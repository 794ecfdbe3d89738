//! What one run of a task owes to another's writes.

use serde_json::json;

use super::fixtures::{SEND_ONCE, interrupted};
use crate::support::service::{REPRICE, Service, assert_detail, hasty, impatient, reprice_with};
use crate::support::{Gate, cells, column, listed, outcomes};

#[test]
fn a_later_run_finds_that_an_open_write_landed_and_does_not_repeat_it() {
    let (service, project) = interrupted(REPRICE, true);
    project.run("run task.toml --run-id tuesday").exits(0);
    assert_eq!(cells(&project.rows(), &["price", "written"]), ["20 false"]);
    let decisions = column(&listed(&project.show("1"), "decisions"), "decision");
    assert_eq!(decisions[0], "took over the open intent of the run monday");

    project.run("resume --run-id monday").exits(0);
    assert_eq!(cells(&project.rows_of("monday"), &["was", "price"]), ["10 20"]);
    assert_eq!(service.writes().len(), 1);
}

#[test]
fn a_later_run_waits_out_an_open_write_before_it_makes_its_own() {
    for price in ["20", "30"] {
        let (service, project) = interrupted(&hasty(), false);
        let killed = std::time::Instant::now();
        project.run(&format!("run task.toml --var price={price}")).exits(0);
        assert!((service.writes()[1].at - killed).as_millis() >= 3200);
        assert_eq!((service.records.applied(), service.prices(1)), (vec![1], vec![json!(price)]));
    }
}

#[test]
fn an_older_run_does_not_overwrite_the_later_run_that_settled_its_write() {
    let (service, project) = interrupted(&hasty(), true);
    project.run("run task.toml --run-id tuesday --var price=30").exits(0);
    assert_eq!(cells(&project.rows(), &["was", "price"]), ["20 30"]);
    assert_ne!(service.keys()[0], service.keys()[1]);

    for command in ["resume", "retry"] {
        project.run(&format!("{command} --run-id monday")).exits(3);
        assert_detail(&project.rows_of("monday")[0], &["this write was made", "changed since"]);
    }
    project.run("review accept 1 --run-id monday").exits(0);
    assert_eq!((service.writes().len(), service.prices(1)), (2, vec![json!("30")]));
}

#[test]
fn a_later_run_judges_an_open_write_by_the_record_from_before_it() {
    let (service, project) = interrupted(REPRICE, true);
    service.records.change(1, json!({ "deadline": "1970-01-01" }));
    project.run("run task.toml --var price=30").exits(3);
    assert_eq!(outcomes(&project.rows()), ["side_effect"]);
    assert_detail(&project.rows()[0], &["2030-01-31", "1970-01-01"]);
    assert_eq!(service.writes().len(), 1);
}

#[test]
fn two_live_runs_make_each_write_once_between_them() {
    let service = Service::sound();
    let project = service.project(REPRICE).items(80);
    let runs = ["one", "two"].map(|id| project.spawn(&format!("run task.toml --run-id {id}")));
    runs.into_iter().for_each(|run| drop(run.wait().exits(0)));
    let mut applied = service.records.applied();
    applied.sort_unstable();
    assert_eq!(applied, Vec::from_iter(1..=80));
    let rows = [project.rows_of("one"), project.rows_of("two")].concat();
    assert_eq!(rows.iter().filter(|row| row["written"] == true).count(), 80);
}

#[test]
fn a_run_waits_for_the_write_that_a_live_run_is_making() {
    let (gate, held) = Gate::pair();
    let service = Service::on_write(move |request, records| {
        if request.number() == 1 {
            held.wait();
        }
        records.answer(request)
    });
    let project = service.project(REPRICE);
    let mut first = project.spawn("run task.toml --run-id one");
    first.wait_until("the write arrives", || service.writes().len() == 1);
    let project = project.items(2);
    let mut second = project.spawn("run task.toml --run-id two --concurrency 1");
    second.wait_until("it goes on to the next item", || service.records.applied() == [2]);
    gate.open();
    [first, second].into_iter().for_each(|run| drop(run.wait().exits(0)));
    assert_eq!(service.records.applied(), [2, 1]);
}

#[test]
fn a_once_write_that_was_reverted_is_made_again_only_with_repeat_once() {
    let service = Service::sound();
    let project = service.project(&reprice_with("check-first", "once"));
    project.run("run task.toml --run-id monday").exits(0);
    project.run("run task.toml").exits(0);
    service.records.change(1, json!({ "price": "10" }));
    for command in ["run task.toml", "retry"] {
        project.run(command).exits(3);
        assert_detail(&project.rows()[0], &["monday", "--repeat-once"]);
    }
    assert_eq!(service.writes().len(), 1);
    project.run("retry --repeat-once").exits(0);
    assert_eq!(service.records.applied(), [1, 1]);
}

#[test]
fn repeat_once_repeats_a_finished_write_with_a_new_key() {
    let service = Service::sound();
    let project = service.project(SEND_ONCE);
    for (flag, version) in [("", 2), ("", 2), ("--repeat-once", 3), ("", 3)] {
        project.run(&format!("run task.toml {flag}")).exits(0);
        assert_eq!(project.rows()[0]["version"], version);
    }
    assert_eq!(service.writes().len(), 2);
    assert_ne!(service.keys()[0], service.keys()[1]);
}

#[test]
fn repeat_once_does_not_repeat_a_write_whose_outcome_is_unknown() {
    let (service, project) = interrupted(SEND_ONCE, true);
    project.run("run task.toml --repeat-once").exits(3);
    assert_eq!(outcomes(&project.rows()), ["effect_unknown"]);
    assert_eq!(service.writes().len(), 1);
}

#[test]
fn a_once_write_that_reads_back_as_absent_is_still_not_repeated() {
    let (service, project) = interrupted(&impatient().replace("check-first", "once"), false);
    for command in ["resume", "run task.toml"] {
        project.run(command).exits(3);
        assert_eq!(outcomes(&project.rows()), ["effect_unknown"], "{command}");
    }
    assert_eq!(service.writes().len(), 1);
}

#[test]
fn a_once_write_that_did_harm_is_not_repeated_after_a_person_accepts_it() {
    let service = Service::on_write(|request, records| {
        records.change(1, json!({ "deadline": null }));
        records.answer(request)
    });
    let project = service.project(&reprice_with("check-first", "once"));
    project.run("run task.toml").exits(3);
    project.run("review accept 1").exits(0);
    service.records.change(1, json!({ "price": "10" }));
    project.run("run task.toml").exits(3);
    assert_eq!(service.writes().len(), 1);
}
