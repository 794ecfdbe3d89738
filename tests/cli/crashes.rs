//! `kill -9`, and what a resume makes of it.

use serde_json::json;

use crate::support::{
    Gate, Project, Reply, Server, cells, column, outcomes, price_of, product, rates, wait_until,
};

#[test]
fn a_run_killed_at_the_nineteenth_item_does_not_fetch_the_first_eighteen_again() {
    let never = Gate::default();
    let shop = Server::start(move |request| {
        if request.number() == 19 && request.nth == 1 {
            never.wait();
        }
        product(request.number())
    });
    let project = Project::with_urls(&shop.products(25));
    let mut run = project.spawn("run prices --input urls.csv --concurrency 1 --delay 0s");
    run.wait_for_log("[18/25] VERIFIED");
    shop.wait_for("/p/19");
    run.kill();
    let report = project.report();
    assert_eq!(report["state"], "interrupted");
    assert_eq!([&report["items"]["verified"], &report["items"]["pending"]], [18, 7]);

    project.run("resume --delay 0s").exits(0);
    for number in 1..=25 {
        let expected = if number == 19 { 2 } else { 1 };
        assert_eq!(shop.count(&format!("/p/{number}")), expected, "product {number}");
    }
    let rows = project.rows();
    assert_eq!(column(&rows, "key"), shop.products(25));
    assert_eq!(column(&rows, "price"), (1..=25).map(price_of).collect::<Vec<_>>());
    assert_eq!(rates(&project.report()), [25, 25, 0, 0], "a crash costs no attempt");
}

#[test]
fn a_resume_goes_on_from_the_last_good_stage() {
    let never = Gate::default();
    let api = Server::start(move |request| {
        if request.path == "/second" && request.nth == 1 {
            never.wait();
        }
        Reply::json(json!({ "nth": request.nth }))
    });
    let project = Project::calling(
        &api,
        r#"
        stage = [
          { name = "first", http.url = "{{ vars.api }}/first", checks.ok = "first.status == 200" },
          { name = "second", http.url = "{{ vars.api }}/second" },
        ]
        done_when.output = { first = "first.json.nth", second = "second.json.nth" }
        "#,
    );
    let run = project.spawn("run task.toml");
    api.wait_for("/second");
    run.kill();
    std::fs::remove_file(project.path("task.toml")).unwrap();

    project.run("resume").exits(0);
    assert_eq!(cells(&project.rows(), &["first", "second", "attempts"]), ["1 2 1"]);
    assert_eq!(api.count("/first"), 1);
}

#[test]
fn a_resume_rebuilds_cookies_by_replaying_reads() {
    let never = Gate::default();
    let api = Server::start(move |request| match (request.path.as_str(), request.nth) {
        ("/door", nth) => Reply::status(200).header("set-cookie", &format!("visit={nth}")),
        (_, nth) => {
            if nth == 1 {
                never.wait();
            }
            Reply::text(request.header("cookie"))
        }
    });
    let project = Project::calling(
        &api,
        r#"
        stage = [
          { name = "door", http.url = "{{ vars.api }}/door" },
          { name = "room", http.url = "{{ vars.api }}/room", checks.ok = "room.text != ''" },
        ]
        done_when.output.cookie = "room.text"
        "#,
    );
    let run = project.spawn("run task.toml");
    api.wait_for("/room");
    run.kill();

    project.run("resume").exits(0);
    assert_eq!(cells(&project.rows(), &["cookie", "attempts"]), ["visit=2 1"]);
}

#[test]
fn a_session_that_only_a_write_could_rebuild_goes_to_a_person() {
    let never = Gate::default();
    let api = Server::start(move |request| {
        if request.path == "/room" {
            never.wait();
        }
        Reply::status(200).header("set-cookie", "member=yes")
    });
    let project = Project::calling(
        &api,
        r#"
        stage = [
          { name = "join", effect = "once", http = { method = "POST", url = "{{ vars.api }}/join" } },
          { name = "room", http.url = "{{ vars.api }}/room", checks.ok = "room.status == 200" },
        ]
        "#,
    );
    let run = project.spawn("run task.toml");
    api.wait_for("/room");
    run.kill();

    project.run("resume").exits(3);
    assert_eq!(outcomes(&project.rows()), ["session_lost"]);
    assert_eq!([api.count("/join"), api.count("/room")], [1, 1]);
}

#[test]
fn an_item_that_keeps_killing_the_runner_goes_to_a_person_and_the_others_finish() {
    let project = Project::completing(
        r#"
        inputs = { items = [{ id = "a" }, { id = "fatal" }, { id = "b" }, { id = "c" }], key = "id" }
        constraints.concurrency = 4

        [[stage]]
        name = "work"
        effect = "read"
        command.run = ["sh", "-c", 'if [ "$0" = fatal ]; then kill -9 $PPID; fi', "{{ item.id }}"]
        checks.ran = "work.exit == 0"
        "#,
    );
    let runs = (0..12).map(|_| project.run("run task.toml --run-id night"));
    let deaths = runs.take_while(|run| run.code.is_none()).count();
    assert!((5..=8).contains(&deaths), "the runner died {deaths} times");
    assert_eq!(outcomes(&project.rows()), ["VERIFIED", "crashed", "VERIFIED", "VERIFIED"]);
}

#[test]
fn a_command_and_its_children_die_with_the_runner() {
    let project = Project::completing(
        r#"
        constraints.timeout = "10m"
        done_when.checks.ran = "nap.exit == 0"

        [[stage]]
        name = "nap"
        effect = "read"
        command.run = ["sh", "-c", "sleep 401 & setsid sleep 402 & sleep 403"]
        "#,
    );
    let mut run = project.spawn("run task.toml");
    run.wait_until("all three children sleep", || {
        project.processes().iter().filter(|line| line.starts_with("sleep 40")).count() == 3
    });
    run.kill();
    wait_until("no process is left", || project.processes().is_empty());
}
