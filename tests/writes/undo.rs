//! Taking writes back.

use serde_json::json;

use super::fixtures::interrupted;
use crate::support::service::{REPRICE, Service, assert_detail, hasty, impatient, reprice_with};
use crate::support::{Gate, Project, Reply, cells, column, listed, outcomes};

fn repriced(service: &Service, count: usize) -> Project {
    let project = service.project(REPRICE).items(count);
    project.run("run task.toml --concurrency 1").exits(0);
    project
}

#[test]
fn undo_takes_back_the_latest_write_first_and_only_what_the_run_wrote() {
    let service = Service::sound();
    service.records.change(3, json!({ "price": "20" }));
    let project = repriced(&service, 4);
    project.run("undo --by ada --why mistake").exits(0).prints("3 writes");
    assert_eq!(service.records.applied(), [1, 2, 4, 4, 2, 1]);
    assert_eq!(service.prices(4), ["10", "10", "20", "10"]);
    let rows = cells(&project.rows(), &["status", "price"]);
    assert_eq!(rows, ["REJECTED null", "REJECTED null", "VERIFIED 20", "REJECTED null"]);
    let decisions = cells(&listed(&project.show("1"), "decisions"), &["by", "why"]);
    assert_eq!(decisions.last().unwrap(), "ada mistake");
    assert_ne!(service.keys()[0], service.keys()[5]);

    project.run("undo").exits(0).prints("0 writes");
    project.run("retry").exits(3);
    assert_eq!(service.writes().len(), 6);
    project.run("fsck").exits(0);
}

#[test]
fn undo_takes_back_only_the_chosen_items() {
    let service = Service::sound();
    let project = repriced(&service, 3);
    project.run("undo 2 9").exits(2);
    project.run("undo 2").exits(0);
    assert_eq!(service.prices(3), ["20", "10", "20"]);
}

#[test]
fn undo_refuses_to_overwrite_somebody_elses_change() {
    let service = Service::sound();
    let project = repriced(&service, 2);
    service.records.change(1, json!({ "price": "25" }));
    service.records.change(2, json!({ "deadline": "2031-01-01" }));
    project.run("undo").exits(3).prints("somebody else");
    assert_eq!(service.prices(2), ["25", "10"]);
    assert_eq!(project.rows()[0]["reason"], "not_undone");
    assert_detail(&project.rows()[0], &["\"20\"", "\"25\""]);
}

#[test]
fn undo_leaves_a_change_that_somebody_else_made_while_the_runs_own_was_refused() {
    let service = Service::on_write(|request, records| {
        if request.nth > 1 {
            return records.answer(request);
        }
        records.change(1, json!({ "price": "20" }));
        Reply::status(412)
    });
    let project = service.project(REPRICE);
    project.run("run task.toml").exits(3);
    project.run("undo").exits(0);
    assert_eq!(service.prices(1), ["20"]);
}

#[test]
fn undo_deletes_a_created_record_unless_it_has_been_edited() {
    let service = Service::sound();
    (1..=2).for_each(|number| service.records.change(number, json!(null)));
    let task = reprice_with("put.before.json.price", "put.before.status");
    let (task, _) = task.split_once("undo.http").unwrap();
    let undo = "undo.http = { method = 'DELETE', url = '{{ vars.api }}/r/{{ item.id }}' }";
    let project = service.project(&format!("{task}{undo}\nread_back.absent = 404")).items(2);
    project.run("run task.toml").exits(0);
    service.records.change(2, json!({ "note": "mine now" }));
    project.run("undo").exits(3);
    assert_eq!(service.prices(2), [json!(null), json!("20")]);
}

#[test]
fn an_undo_that_is_killed_midway_goes_on_and_repeats_nothing() {
    for lands in [true, false] {
        let never = Gate::default();
        let (arrived, arrival) = Gate::pair();
        let service = Service::on_write(move |request, records| {
            if (request.number(), request.nth) != (2, 2) {
                return records.answer(request);
            } else if lands {
                records.answer(request);
            }
            arrival.open();
            never.wait();
            Reply::dropped()
        });
        let project = service.project(&hasty()).items(3);
        project.run("run task.toml --concurrency 1").exits(0);
        let mut undo = project.spawn("undo");
        undo.wait_until("the second undo arrives", || arrived.is_open());
        undo.kill();
        assert_eq!(column(&project.rows(), "status"), ["VERIFIED", "NEEDS_HUMAN", "REJECTED"]);
        project.run("undo").exits(0);
        assert_eq!(service.records.applied(), [1, 2, 3, 3, 2, 1]);
        assert_eq!(service.prices(3), ["10"; 3]);
    }
}

#[test]
fn an_undo_that_may_be_queued_is_not_repeated_and_holds_back_other_runs() {
    let service = Service::on_write(|request, records| match request.nth {
        2 => Reply::status(202),
        _ => records.answer(request),
    });
    let project = service.project(&impatient());
    project.run("run task.toml -r monday").exits(0);
    for _ in 0..2 {
        project.run("undo").exits(3).prints("--resend");
    }
    project.run("run task.toml -r tuesday").exits(3).prints("undo -r monday");
    project.run("gc --keep 1").exits(0).prints("may still land");
    assert_eq!(service.writes().len(), 2);
    service.records.change(1, json!({ "price": "10" }));
    project.run("undo -r monday").exits(0);
    project.run("retry -r tuesday").exits(0);
    assert_eq!(service.prices(1), ["20"]);
}

#[test]
fn an_undo_that_is_accepted_and_does_nothing_is_not_reported_as_done() {
    let service = Service::on_write(|request, records| match request.nth {
        1 => records.answer(request),
        _ => Reply::status(200),
    });
    let project = repriced(&service, 1);
    project.run("undo").exits(3).prints("does not show it");
    assert_eq!((outcomes(&project.rows()), service.writes().len()), (vec!["not_undone".into()], 2));
}

#[test]
fn undo_takes_back_a_write_whose_run_was_killed_before_the_answer() {
    let (service, project) = interrupted(REPRICE, true);
    project.run("undo").exits(0);
    project.run("resume").exits(3);
    assert_eq!((service.writes().len(), service.prices(1)), (2, vec![json!("10")]));
}

#[test]
fn a_killed_run_can_undo_a_write_that_a_later_run_found_made() {
    for later_prices in [&[20][..], &[20, 30, 20]] {
        let (service, project) = interrupted(REPRICE, true);
        for price in later_prices {
            project.run(&format!("run task.toml --var price={price}")).exits(0);
        }
        let (exit, left) = if later_prices.len() == 1 { (0, "10") } else { (3, "20") };
        project.run("undo --run-id monday").exits(exit);
        assert_eq!(service.prices(1), [left]);
    }
}

#[test]
fn undo_blames_nobody_else_for_harm_that_it_cannot_mend() {
    let service = Service::on_write(|request, records| {
        records.change(1, json!({ "deadline": null }));
        records.answer(request)
    });
    let project = service.project(REPRICE);
    project.run("run task.toml").exits(3);
    let said = project.run("undo").exits(3).prints("json.deadline").stdout;
    assert!(!said.contains("somebody else"), "{said}");
    assert_eq!(service.prices(1), ["10"]);
}

#[test]
fn a_write_that_shows_only_in_a_header_is_really_taken_back() {
    let service = Service::start(|request, records| {
        records.answer(request);
        Reply::text("a file").header("x-price", records.get(1)["price"].as_str().unwrap())
    });
    let project = service.project(
        r#"
        [[stage]]
        name = "put"
        effect = "check-first"
        http = { url = "{{ vars.api }}/r/1", json.price = "20" }
        read_back.http.url = "{{ vars.api }}/r/1"
        applied = "after.headers['x-price'] == '20'"
        undo.http = { url = "{{ vars.api }}/r/1", json.price = "{{ before.headers['x-price'] }}" }
        "#,
    );
    project.run("run task.toml").exits(0);
    project.run("undo").exits(0);
    assert_eq!(service.prices(1), ["10"]);
}

#[test]
fn undoing_a_write_that_never_landed_leaves_a_later_runs_write_alone() {
    let (service, project) = interrupted(&hasty(), false);
    project.run("run task.toml --run-id tuesday").exits(0);
    project.run("undo --run-id monday").exits(3);
    assert_eq!(service.prices(1), ["20"]);
}

#[test]
fn undo_leaves_the_same_value_that_a_later_run_has_written_again() {
    let service = Service::sound();
    let project = service.project(REPRICE);
    let runs = [("monday", 20), ("tuesday", 30), ("wednesday", 20)];
    for (id, price) in runs {
        project.run(&format!("run task.toml -r {id} --var price={price}")).exits(0);
    }
    for flag in ["--dry-run", ""] {
        project.run(&format!("undo -r monday {flag}")).prints("wednesday has written it again");
    }
    assert_eq!(service.prices(1), ["20"]);
    for (id, _) in runs.into_iter().rev() {
        project.run(&format!("undo -r {id}")).exits(0);
    }
    assert_eq!(service.prices(1), ["10"]);
}

#[test]
fn undo_leaves_the_write_of_a_later_run_that_gc_has_removed() {
    let service = Service::on_write(|request, records| match request.number() {
        2 => Reply::status(504),
        _ => records.answer(request),
    });
    // The second item's open intent keeps this run.
    let project = service.project(&impatient()).items(2);
    project.run("run task.toml -r monday").exits(3);
    for (rows, price) in [("1", 30), ("1", 20), ("3", 20)] {
        project.write("items.csv", format!("id\n{rows}\n"));
        project.run(&format!("run task.toml --var price={price}")).exits(0);
    }
    project.run("gc --keep 1").exits(0);
    project.run("undo 1 -r monday").exits(3).prints("a later write");
    assert_eq!(service.prices(1), ["20"]);
}
