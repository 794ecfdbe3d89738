//! `until`, `every` and `within`.

use serde_json::json;

use crate::support::{Gate, Project, Reply, Server, cells, listed, outcomes, rates};

const POLL: &str = r#"
    done_when.output.state = "job.json.state"
    [[stage]]
    name = "job"
    http.url = "{{ vars.api }}/jobs/{{ item.id }}"
    until = "job.json.state == 'done'"
    every = "5ms"
    checks.done = "job.json.state == 'done'"
"#;

fn state(is_done: bool, nth: usize) -> Reply {
    Reply::json(json!({ "state": if is_done { "done" } else { "busy" }, "progress": nth }))
}

#[test]
fn waiting_costs_no_attempt_and_keeps_two_readings() {
    let server = Server::start(|request| state(request.nth == 30, request.nth));
    let project = Project::calling(&server, POLL);
    project.run("run task.toml").exits(0);
    assert_eq!(cells(&project.rows(), &["state", "attempts"]), ["done 1"]);
    assert_eq!(rates(&project.report()), [1, 1, 0, 0]);
    assert_eq!(listed(&project.show("1"), "evidence").len(), 4);
    project.run("fsck").exits(0);
    project.run("recheck").exits(0);
}

#[test]
fn only_failures_in_a_row_use_up_the_attempts() {
    let server = Server::start(|request| match (request.number(), request.nth) {
        (1, nth) if nth % 3 == 0 => Reply::status(400),
        (2, 3..) => Reply::status(400),
        (_, nth) => state(nth == 20, nth),
    });
    let project = Project::calling(&server, POLL).items(2);
    project.run("run task.toml").exits(3);
    assert_eq!(outcomes(&project.rows()), ["VERIFIED", "attempts_exhausted"]);
    project.run("fsck").exits(0);
}

#[test]
fn the_time_allowed_runs_on_across_a_kill_and_begins_again_with_a_retry() {
    let server = Server::start(|request| state(request.nth >= 4, request.nth));
    let project = Project::calling(&server, &POLL.replace("\"5ms\"", "'1h'\nwithin = '2s'"));
    let mut run = project.spawn("run task.toml");
    run.wait_until("it waits", || project.run("show 1").stdout.contains("waiting for its `until`"));
    run.kill();
    std::thread::sleep(std::time::Duration::from_secs(2));
    project.run("resume").exits(3).prints("did not come true within 2s").prints("was \"busy\"");
    assert_eq!((server.count("/jobs/1"), rates(&project.report())), (2, [0, 0, 0, 1]));
    assert_eq!(outcomes(&project.rows()), ["timed_out"]);
    project.run("retry").exits(0);
}

#[test]
fn a_sleeping_item_holds_no_place_and_keeps_its_cookies() {
    let (gate, inside) = Gate::pair();
    let server = Server::start(move |request| match request.path.starts_with("/login") {
        true => Reply::text("").header("set-cookie", &format!("id={}; Path=/", request.number())),
        false if request.header("cookie") != format!("id={}", request.number()) => {
            Reply::status(404)
        }
        false => state(inside.is_open(), request.nth),
    });
    let login = "constraints.concurrency = 1\ndone_when.output.state = 'job.json.state'
        [[stage]]\nname = 'login'\nhttp.url = '{{ vars.api }}/login/{{ item.id }}'";
    let task = POLL.replace("done_when.output.state = \"job.json.state\"", login);
    let project = Project::calling(&server, &task).items(5);
    let mut run = project.spawn("run task.toml");
    run.wait_until("all poll", || (1..=5).all(|id| server.count(&format!("/jobs/{id}")) > 2));
    gate.open();
    run.wait().exits(0);
    assert_eq!(server.requests_under("/login").len(), 5);
}

#[test]
fn a_deadline_ends_the_sleep_and_an_unclear_until_goes_to_a_person() {
    let server = Server::start(|request| match request.number() {
        1 => state(false, 0),
        _ => Reply::text("maintenance"),
    });
    let project = Project::calling(&server, &POLL.replace("5ms", "1h")).items(2);
    project.run("run task.toml --deadline 3s").exits(4);
    assert_eq!(outcomes(&project.rows()), ["PENDING", "unclear"]);
}

#[test]
fn keys_that_cannot_work_are_refused() {
    for (from, to, message) in [
        ("until = \"job.json.state == 'done'\"", "", "`every` goes with `until`"),
        ("until = \"job.json.state", "until = \"item.id", "must read this stage's result"),
        ("5ms", "0s", "longer than zero"),
        ("every =", "effect = 'once'\nevery =", "`until` is for a request"),
        ("checks.done = \"job.json.state == 'done'\"", "", "nothing to check"),
    ] {
        let project =
            Project::completing(&format!("vars.api = ''\n{}", POLL.replacen(from, to, 1)));
        project.run("check task.toml").exits(2).logs(message);
    }
}
