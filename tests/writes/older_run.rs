//! A run that goes on after a newer one has dealt with its items.

use serde_json::json;

use super::fixtures::half_done;
use crate::support::service::{REPRICE, Service, assert_detail, hasty};
use crate::support::{Gate, Reply, listed, outcomes, wait_until};

const PUT: &str = r#"
    vars.price = "20"
    done_when.output.price = "got.json.price"
    stage = [
      { name = "put", effect = "idempotent", http = { url = "{{ vars.api }}/r/{{ item.id }}", json.price = "{{ vars.price }}" } },
      { name = "got", http.url = "{{ vars.api }}/r/{{ item.id }}", checks.set = "got.json.price == vars.price" },
    ]
"#;

#[test]
fn its_write_waits_until_a_person_approves_it() {
    for task in [REPRICE, PUT] {
        let (service, project) = half_done(task);
        project.run("run task.toml --run-id tuesday --var price=30").exits(0);
        for command in ["resume", "retry"] {
            project.run(&format!("{command} --run-id monday")).exits(3);
            let rows = project.rows_of("monday");
            assert_eq!(outcomes(&rows)[1], "approval");
            assert_detail(&rows[1], &["tuesday", "could replace a newer value"]);
            assert_eq!(service.prices(2), ["30", "30"]);
        }
        project.run("review approve 2 --run-id monday").exits(0);
        project.run("resume --run-id monday").exits(0);
        assert_eq!(service.prices(2), ["30", "20"]);
    }
}

#[test]
fn it_waits_too_if_the_newer_run_found_the_record_right() {
    let look = r#"stage = [
      { name = "look", http.url = "{{ vars.api }}/r/{{ item.id }}" },
      { name = "put", when = "look.json.price != vars.price","#;
    for task in [REPRICE, &PUT.replace("stage = [\n      { name = \"put\",", look)] {
        let (service, project) = half_done(task);
        project.run("run task.toml --run-id tuesday --var price=10").exits(0);
        assert_eq!(service.records.applied(), [1, 1]);
        project.run("resume --run-id monday").exits(3);
        assert_eq!(service.prices(2), ["10", "10"]);
    }
}

#[test]
fn a_write_that_waits_for_its_host_notices_a_newer_run_that_came_meanwhile() {
    let service = Service::sound();
    let project = service.project(REPRICE);
    let mut slow = project.spawn("run task.toml --run-id slow --delay 4s");
    slow.wait_until("it has read the record", || service.server.count("/r/1") == 1);
    slow.wait_until("that is recorded", || !listed(&project.show("1"), "evidence").is_empty());
    slow.signal("STOP");
    project.run("run task.toml --var price=10").exits(0);
    slow.signal("CONT");
    slow.wait().exits(3);
    assert_eq!(service.prices(1), ["10"]);
}

#[test]
fn an_approval_does_not_cover_a_run_that_came_after_it() {
    let (service, project) = half_done(PUT);
    project.run("run task.toml --run-id tuesday --var price=30").exits(0);
    project.run("resume --run-id monday").exits(3);
    project.run("review approve 2 --run-id monday").exits(0);
    project.run("run task.toml --run-id wednesday --var price=40").exits(0);
    project.run("resume --run-id monday").exits(3);
    assert_detail(&project.rows_of("monday")[1], &["wednesday", "The approval has lapsed"]);
    assert_eq!(service.prices(2), ["40", "40"]);
}

#[test]
fn the_same_idempotent_request_needs_no_approval_and_nor_does_an_item_that_the_newer_run_left() {
    for newer in ["", "--var price=30 --limit 1"] {
        let (service, project) = half_done(PUT);
        project.run(&format!("run task.toml --run-id tuesday {newer}"));
        project.run("resume --run-id monday").exits(0);
        assert_eq!(service.prices(2)[1], json!("20"));
    }
}

#[test]
fn a_slow_run_does_not_overwrite_one_that_overtook_it() {
    let (gate, held) = Gate::pair();
    let service = Service::on_write(move |request, records| {
        if request.number() == 1 {
            held.wait();
        }
        records.answer(request)
    });
    let project = service.project(REPRICE).items(2);
    let mut slow = project.spawn("run task.toml --run-id slow --concurrency 1");
    slow.wait_until("its first write arrives", || service.writes().len() == 1);
    project.write("second.csv", "id\n2\n");
    project.run("run task.toml --input second.csv --var price=30").exits(0);
    gate.open();
    slow.wait().exits(3);
    assert_eq!(service.prices(2), ["20", "30"]);
}

#[test]
fn its_finally_counts_as_older_though_it_begins_last() {
    let service = Service::sound();
    let task = r#"
        vars.price = "20"
        done_when.output.price = "got.json.price"
        stage = [{ name = "got", http.url = "{{ vars.api }}/r/{{ item.id }}", checks.set = "got.json.price == '10'" }]

        [[finally]]
        name = "total"
        effect = "check-first"
        http = { url = "{{ vars.api }}/r/9", json.price = "{{ vars.price }}" }
        read_back.http.url = "{{ vars.api }}/r/9"
        applied = "after.json.price == vars.price"
    "#;
    let project = service.project(task).items(2);
    project.run("run task.toml --run-id monday --limit 1").exits(4);
    project.run("run task.toml --run-id tuesday --var price=30").exits(0);
    project.run("resume --run-id monday").exits(3);
    assert_eq!(service.prices(9)[8], json!("30"));
    project.run("run task.toml --from monday").exits(2).logs("Go on from tuesday");
    project.run("run task.toml --from tuesday --var price=40").exits(0);
    assert_eq!(service.prices(9)[8], json!("40"));
}

#[test]
fn its_unfinished_write_keeps_its_key_past_a_newer_runs_request() {
    let service = Service::on_write(|request, records| match request.nth {
        1 => Reply::status(500),
        _ => records.answer(request),
    });
    let project = service.project(&format!("escalation.backoff = '10s'\n{}", hasty()));
    let monday = project.spawn("run task.toml --run-id monday");
    wait_until("the write arrives", || !service.writes().is_empty());
    monday.kill();
    project.run("run task.toml --run-id tuesday --var price=30").exits(0);
    project.run("resume --run-id monday").exits(3);
    project.run("review approve 1 --run-id monday").exits(0);
    project.run("resume --run-id monday").exits(0);
    let keys = service.keys();
    assert!(keys.len() == 3 && keys[0] == keys[2], "{keys:?}");
}
