//! Writes that runs share through `--from`.

use std::collections::BTreeSet;

use serde_json::json;

use super::fixtures::half_done;
use crate::support::service::{REPRICE, Service, assert_detail};
use crate::support::{Gate, column, outcomes};

/// It adds 5 to each price, so a second write shows.
const ADD: &str = r#"
    done_when.output.price = "add.after.json.price"

    [[stage]]
    name = "add"
    effect = "check-first"
    http = { url = "{{ vars.api }}/r/{{ item.id }}", json.price = "{{ string(int(before.json.price) + 5) }}" }
    read_back.http.url = "{{ vars.api }}/r/{{ item.id }}"
    applied = "int(after.json.price) == int(before.json.price) + 5"
    undo.http = { url = "{{ vars.api }}/r/{{ item.id }}", json.price = "{{ before.json.price }}" }
"#;

#[test]
fn the_earlier_run_leaves_a_write_to_the_later_one_whichever_comes_to_it_first() {
    for flags in ["", "--limit 1"] {
        let (service, project) = half_done(ADD);
        project.run(&format!("run task.toml --from monday -r tuesday {flags}"));
        for command in ["resume", "retry"] {
            project.run(&format!("{command} -r monday")).exits(3);
            let rows = project.rows_of("monday");
            assert_eq!(outcomes(&rows), ["VERIFIED", "conflict"]);
            assert_detail(&rows[1], &["has taken over the item"]);
        }
        project.run("resume -r tuesday").exits(0);
        assert_eq!(service.prices(2), ["15", "15"]);
    }
}

#[test]
fn the_earlier_run_finishes_a_row_that_the_later_one_lacks() {
    let (service, project) = half_done(ADD);
    let project = project.items(1);
    project.run("run task.toml --from monday").exits(0);
    project.run("resume -r monday").exits(0);
    assert_eq!(service.prices(2), ["15", "15"]);
}

#[test]
fn only_the_latest_run_of_the_items_can_be_gone_on_from() {
    for flags in ["--from monday", "--var price=30"] {
        let (_service, project) = half_done(REPRICE);
        project.run(&format!("run task.toml -r tuesday {flags}")).exits(0);
        project.run("run task.toml --from monday").exits(2).logs("Go on from tuesday");
        project.run("run task.toml --from tuesday").exits(0);
    }
    let (_service, project) = half_done(REPRICE);
    project.write("others.csv", "id\n3\n");
    project.run("run task.toml --input others.csv").exits(0);
    project.run("run task.toml --from monday").exits(0);
}

#[test]
fn a_later_run_counts_even_after_gc_has_removed_it() {
    // The side effect leaves an intent open, for which `gc` keeps `monday`.
    let service = Service::on_write(|request, records| {
        records.change(1, json!({ "deadline": null }));
        records.answer(request)
    });
    let project = service.project(REPRICE).items(2);
    project.run("run task.toml -r monday --limit 1").exits(4);
    project.write("second.csv", "id\n2\n");
    project.run("run task.toml -r tuesday --input second.csv --var price=30").exits(0);
    project.write("third.csv", "id\n3\n");
    project.run("run task.toml -r wednesday --input third.csv").exits(0);
    project.run("gc --keep 1").exits(0);
    assert_eq!(project.json("runs").as_array().unwrap().len(), 2);
    project.run("run task.toml --from monday").exits(2).logs("tuesday has dealt with");
    assert_eq!(service.prices(2), ["20", "30"]);
}

#[test]
fn an_item_that_waits_in_the_later_run_is_not_verified_on_a_write_that_is_gone() {
    let service = Service::sound();
    let gate = "[[stage]]\nname = 'open'\neffect = 'read'\ncommand.run = ['test', '-e', 'open']";
    let project = service.project(&format!("escalation.attempts = 1\n{REPRICE}{gate}"));
    project.run("run task.toml -r monday").exits(3);
    project.run("run task.toml --from monday -r tuesday").exits(3);
    project.run("undo -r monday").exits(0);
    project.write("open", "");
    project.run("retry -r tuesday").exits(3);
    assert_eq!(project.rows()[0]["reason"], "undone");
    assert_eq!(service.prices(1), ["10"]);
}

#[test]
fn a_write_that_either_run_took_back_is_not_carried() {
    for undone in ["monday", "tuesday"] {
        let (service, project) = half_done(REPRICE);
        project.run("run task.toml --from monday -r tuesday").exits(0);
        project.run(&format!("undo 1 -r {undone}")).exits(0);
        assert_eq!(service.prices(2), ["10", "20"]);
        assert_eq!(
            ["monday", "tuesday"].map(|id| project.rows_of(id)[0]["reason"].clone()),
            ["undone"; 2]
        );
        project.run("run task.toml --from tuesday -r wednesday").exits(0);
        assert_eq!(column(&project.rows(), "carried_from"), ["null", "tuesday"]);
        assert_eq!(service.prices(2), ["20", "20"]);
        project.run("run task.toml --from wednesday").exits(0);
        assert_eq!(column(&project.rows(), "carried_from"), ["wednesday", "tuesday"]);
        project.run("fsck").exits(0);
    }
}

#[test]
fn nor_is_one_that_was_taken_back_while_the_later_run_was_stopped() {
    let (service, project) = half_done(REPRICE);
    project.run("run task.toml --from monday -r tuesday --deadline 0s").exits(4);
    project.run("undo -r monday").exits(0);
    project.run("gc --keep 1").exits(0).prints("has taken back writes");
    project.run("resume -r tuesday").exits(0);
    assert_eq!(service.prices(2), ["20", "20"]);
}

#[test]
fn a_shared_write_is_taken_back_once() {
    for (first, second) in [("monday", "tuesday"), ("tuesday", "monday")] {
        let (service, project) = half_done(ADD);
        project.run("run task.toml --from monday -r tuesday").exits(0);
        project.run(&format!("undo 1 -r {first}")).exits(0);
        project.run("run task.toml -r wednesday").exits(0);
        project.run(&format!("undo 1 -r {second}")).exits(0);
        assert_eq!(service.prices(1), ["15"]);
        assert_eq!(project.rows_of(second)[0]["reason"], "undone");
        project.run("fsck").exits(0);
    }
}

#[test]
fn a_write_and_its_undo_get_new_keys_after_an_undo() {
    let service = Service::sound();
    let project = service.project(REPRICE);
    for flags in ["-r monday", "-r tuesday --from monday", "--from tuesday"] {
        project.run(&format!("run task.toml {flags}")).exits(0);
        project.run("undo").exits(0);
    }
    assert_eq!(BTreeSet::from_iter(service.keys()).len(), 6);
}

#[test]
fn an_undo_reaches_another_run_that_goes_on_from_the_same_one() {
    let service = Service::sound();
    let project = service.project(&REPRICE.replace("check-first", "once"));
    for flags in ["-r monday", "-r tuesday --from monday", "-r wednesday --from monday"] {
        project.run(&format!("run task.toml {flags}")).exits(0);
    }
    project.run("undo -r tuesday").exits(0);
    assert_eq!(project.rows_of("wednesday")[0]["reason"], "undone");
}

#[test]
fn a_person_can_close_an_item_whose_undo_another_run_left_unfinished() {
    let service = Service::on_write(|request, records| {
        let reply = records.answer(request);
        if request.nth == 2 {
            records.change(1, json!({ "price": "99" }));
        }
        reply
    });
    let project = service.project(REPRICE);
    project.run("run task.toml -r monday").exits(0);
    project.run("run task.toml --from monday -r tuesday").exits(0);
    project.run("undo -r monday").exits(3);
    assert_eq!(project.rows()[0]["reason"], "not_undone");
    project.run("undo -r tuesday").exits(3).prints("Finish it there");
    project.run("review reject 1").exits(0);
    project.run("resume");
    assert_eq!(project.rows()[0]["status"], "REJECTED");
}

#[test]
fn an_undo_that_is_killed_still_shows_in_the_other_run() {
    let never = Gate::default();
    let (arrived, arrival) = Gate::pair();
    let service = Service::on_write(move |request, records| {
        if (request.number(), request.nth) == (1, 2) {
            arrival.open();
            never.wait();
        }
        records.answer(request)
    });
    let project = service.project(REPRICE).items(2);
    project.run("run task.toml -r monday --concurrency 1").exits(0);
    project.run("run task.toml --from monday -r tuesday").exits(0);
    let mut undo = project.spawn("undo -r monday");
    undo.wait_until("the second undo arrives", || arrived.is_open());
    undo.kill();
    assert_eq!(column(&project.rows_of("tuesday"), "status"), ["NEEDS_HUMAN", "REJECTED"]);
}

#[test]
fn a_write_whose_undo_failed_is_neither_carried_nor_made_again() {
    let service = Service::sound();
    let project = service.project(ADD);
    project.run("run task.toml -r monday").exits(0);
    project.run("run task.toml --from monday -r tuesday").exits(0);
    service.records.change(1, json!({ "price": "99" }));
    project.run("undo -r monday").exits(3);
    project.run("review accept 1 -r monday").exits(0);
    project.run("run task.toml --from tuesday").exits(3);
    assert_detail(&project.rows()[0], &["an `undo` of it has not succeeded"]);
    assert_eq!(service.prices(1), ["99"]);

    service.records.change(1, json!({ "price": "15" }));
    project.run("undo -r monday").exits(0);
    project.run("retry").exits(0);
    assert_eq!((service.records.applied().len(), service.prices(1)), (3, vec![json!("15")]));
}

#[test]
fn a_record_that_was_found_right_is_read_again_after_an_undo() {
    let service = Service::sound();
    let project = service.project(REPRICE);
    project.run("run task.toml -r monday").exits(0);
    project.run("run task.toml -r tuesday").exits(0);
    project.run("undo -r monday").exits(0);
    project.run("gc --keep 1").exits(0);
    project.run("run task.toml --from tuesday").exits(0);
    assert_eq!(service.prices(1), ["20"]);
    project.run("gc --keep 1").exits(0);
    assert_eq!(project.json("runs").as_array().unwrap().len(), 1);
}
