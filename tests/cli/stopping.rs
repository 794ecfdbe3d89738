//! Signals, limits, deadlines and a full disk: each stops a run so that it can go on.

use crate::support::{Gate, Project, Reply, Running, Server, column, outcomes, rates};

const FETCH: &str = r#"
    constraints.concurrency = 1
    constraints.timeout = "5m"
    done_when.output.size = "size(page.text)"

    [[stage]]
    name = "page"
    http.url = "{{ vars.api }}/p/{{ item.id }}"
    checks.ok = "page.status == 200"
"#;

/// A run of three items, which is waiting for the reply about the second.
fn held_at_the_second(flags: &str) -> (Project, Server, Gate, Running) {
    let (gate, held) = Gate::pair();
    let api = Server::start(move |request| {
        if request.number() == 2 && request.nth == 1 {
            held.wait();
        }
        Reply::text("fine")
    });
    let project = Project::calling(&api, FETCH).items(3);
    let run = project.spawn(&format!("run task.toml --run-id night {flags}"));
    api.wait_for("/p/2");
    (project, api, gate, run)
}

fn fetches(api: &Server) -> [usize; 3] {
    ["/p/1", "/p/2", "/p/3"].map(|path| api.count(path))
}

#[test]
fn one_signal_finishes_what_is_in_flight_and_begins_nothing_new() {
    for (signal, code) in [("INT", 130), ("TERM", 143)] {
        let (project, api, gate, mut run) = held_at_the_second("");
        run.signal(signal);
        run.wait_for_log("finishing what is in flight");
        gate.open();
        run.wait().exits(code).prints("counterfoil resume");
        assert_eq!(outcomes(&project.rows()), ["VERIFIED", "VERIFIED", "PENDING"]);

        project.run("resume").exits(0);
        assert_eq!(fetches(&api), [1, 1, 1]);
    }
}

#[test]
fn a_second_interrupt_stops_at_once_and_costs_no_attempt() {
    let (project, api, _gate, mut run) = held_at_the_second("");
    run.signal("INT");
    run.wait_for_log("finishing what is in flight");
    run.signal("INT");
    run.wait().exits(130);
    assert_eq!(outcomes(&project.rows()), ["VERIFIED", "PENDING", "PENDING"]);

    project.run("run task.toml --run-id night").exits(0);
    assert_eq!(fetches(&api), [1, 2, 1]);
    assert_eq!(rates(&project.report()), [3, 3, 0, 0]);
}

#[test]
fn an_interrupt_does_not_wait_out_a_backoff() {
    let api = Server::start(|_| Reply::status(500));
    let project = Project::calling(&api, &format!("escalation.backoff = '10m'\n{FETCH}"));
    let mut run = project.spawn("run task.toml");
    api.wait_for("/p/1");
    run.wait_until("the retry is recorded", || project.show("1")["attempts"] == 2);
    run.signal("INT");
    run.wait().exits(130);
    assert_eq!(outcomes(&project.rows()), ["PENDING"]);
    assert_eq!(api.count("/p/1"), 1);
}

#[test]
fn a_limit_leaves_the_rest_for_a_resume() {
    let api = Server::start(|_| Reply::text("fine"));
    let project = Project::calling(&api, FETCH).items(3);
    project.run("run task.toml --limit 2").exits(4).prints("counterfoil resume");
    assert_eq!(outcomes(&project.rows()), ["VERIFIED", "VERIFIED", "PENDING"]);
    assert_eq!(column(&project.rows(), "size"), ["4", "4", "null"]);

    project.run("resume --limit 2").exits(0);
    assert_eq!(fetches(&api), [1, 1, 1]);
}

#[test]
fn the_suggested_resume_keeps_the_pacing_that_was_given() {
    let api = Server::start(|_| Reply::text("fine"));
    let project = Project::calling(&api, FETCH).items(2);
    let flags = "--concurrency 1 --per-host 1 --delay 0 --outage 90s";
    project
        .run(&format!("run task.toml -r one --limit 1 {flags}"))
        .exits(4)
        .prints("counterfoil resume --concurrency 1 --per-host 1 --delay 0s --outage 1m30s -r one");
    project.run("resume --concurrency 1 --per-host 1 --delay 0s --outage 1m30s -r one").exits(0);
}

#[test]
fn a_deadline_leaves_the_rest_for_a_resume() {
    let api = Server::start(|_| Reply::text("fine"));
    let project = Project::calling(&api, FETCH).items(3);
    project.run("run task.toml --delay 1h --deadline 1s").exits(4).prints("deadline");
    assert_eq!(outcomes(&project.rows()), ["PENDING"; 3]);

    project.run("resume").exits(0);
    assert_eq!(rates(&project.report()), [3, 3, 0, 0]);
}

/// Runs with no file allowed past `bytes`, and checks that all that was reported is kept.
fn run_out_of_space(project: &Project, bytes: u64, items: u64) -> u64 {
    let script = format!("ulimit -f {}; exec \"$0\" run task.toml --run-id night", bytes / 512);
    let full = project.shell(&script).exits(1).logs("counterfoil resume");
    let rows = project.rows();
    for line in full.stderr.lines().filter(|line| line.contains("] VERIFIED ")) {
        let id: usize = line.rsplit(' ').next().unwrap().parse().unwrap();
        assert_eq!(rows[id - 1]["status"], "VERIFIED", "{line}");
    }
    let kept = project.report()["items"]["verified"].as_u64().unwrap();

    project.run("resume").exits(0);
    assert_eq!(rates(&project.report()), [items, items, 0, 0]);
    full.logs("File too large");
    kept
}

#[test]
fn a_disk_too_full_for_evidence_stops_the_run_and_loses_no_result() {
    let api = Server::start(|request| {
        let mut noise = vec![0; 1 << 20];
        fastrand::Rng::with_seed(request.number() as u64).fill(&mut noise);
        Reply::of("text/plain; charset=latin1", noise)
    });
    let project = Project::calling(&api, FETCH).items(9);
    assert_eq!(run_out_of_space(&project, 13 << 19, 9), 6);
    assert_eq!(column(&project.rows(), "size"), ["1048576"; 9]);
    assert_eq!([api.count("/p/6"), api.count("/p/7")], [1, 2]);
}

#[test]
fn a_disk_too_full_for_the_journal_stops_the_run_and_loses_no_result() {
    let task = format!(
        r#"
        stage = [{{ name = "pad", set.text = "item.id + '{}'", checks.ok = "pad.text != ''" }}]
        done_when.output.text = "pad.text"
        "#,
        "x".repeat(1800)
    );
    let project = Project::completing(&task).items(600);
    project.run("run task.toml --run-id night --limit 1").exits(4);
    let size = project.path(".counterfoil/journal.redb").metadata().unwrap().len();
    run_out_of_space(&project, size, 600);
}

#[test]
fn a_run_is_not_resumed_with_an_edited_task() {
    let api = Server::start(|_| Reply::text("fine"));
    let project = Project::calling(&api, FETCH).items(3);
    project.run("run task.toml --run-id night --limit 1").exits(4);
    project.edit("task.toml", "== 200", "== 201");

    let refused = project.run("run task.toml --run-id night").exits(2);
    refused.logs("the task has changed").logs("== 201").logs("resume --run-id night");
    assert_eq!(fetches(&api), [1, 0, 0]);
    project.run("resume --run-id night").exits(0);
}

#[test]
fn a_run_is_not_resumed_with_other_variables() {
    let api = Server::start(|_| Reply::text("fine"));
    let project = Project::calling(&api, &format!("vars.colour = 'red'\n{FETCH}")).items(2);
    project.run("run task.toml --run-id night --limit 1").exits(4);
    project.run("run task.toml --run-id night --var colour=blue").exits(2).logs("colour");
}

#[test]
fn an_input_on_standard_input_is_compared_with_the_runs_too() {
    let api = Server::start(|_| Reply::text("fine"));
    let project = Project::calling(&api, FETCH);
    let run =
        |rows: &str| project.spawn("run task.toml --run-id night --input -").feed(rows).wait();
    run("id\n1\n2\n").exits(0);
    run("id\n2\n1\n").exits(0);
    run("id\n1\n").exits(2).logs("the row \"2\" is gone");
    run("id\n1\n2\n3\n").exits(2).logs("the row \"3\" is new");
}

#[test]
fn a_write_that_was_edited_out_of_the_input_is_not_made_on_resuming() {
    let api = Server::start(|_| Reply::text("fine"));
    let write = r#"
        done_when.rung = "self-report"

        [[stage]]
        name = "put"
        effect = "idempotent"
        http = { method = "PUT", url = "{{ vars.api }}/{{ item.id }}/{{ item.price }}" }
        checks.ok = "put.status == 200"
    "#;
    let project = Project::calling(&api, write);
    let run = |rows: &str, flags: &str| {
        project.write("in.csv", format!("id,price\n{rows}"));
        project.run(&format!("run task.toml --input in.csv {flags}"))
    };
    run("1,10\n2,2000\n", "--run-id night --limit 1").exits(4);
    run("1,10\n2,20\n", "--run-id night").exits(2).logs("the row \"2\" has other values");
    run("1,10\n2,20\n3,30\n", "--run-id night --add-rows").exits(2).logs("has other values");
    run("1,10\n3,30\n", "--run-id night").exits(2).logs("the row \"2\" is gone");
    run("1,10\n2,20\n", "--from night").exits(0);
    assert_eq!(["/1/10", "/2/2000", "/2/20"].map(|path| api.count(path)), [1, 0, 1]);

    run("1,11\n2,21\n", "--run-id next --limit 1").exits(4);
    run("3,31\n2,21\n1,11\n", "--run-id next").exits(0).logs("--add-rows");
    let piped = project.spawn("run task.toml --run-id next --add-rows --input -");
    piped.feed("id,price\n3,31\n").wait().exits(2).logs("in a file");
    run("3,31\n", "--run-id next --add-rows").exits(0);
    assert_eq!(api.count("/3/31"), 1);
}

#[test]
fn a_resumed_run_keeps_the_items_that_it_began_with() {
    let api = Server::start(|_| Reply::text("fine"));
    let project = Project::calling(&api, FETCH).items(2);
    project.run("run task.toml --run-id night --limit 1").exits(4);
    let project = project.items(3);
    project.run("run task.toml --run-id night").exits(0).logs("the input has changed");
    assert_eq!(column(&project.rows(), "key"), ["1", "2"]);
}

#[test]
fn a_run_with_no_id_starts_afresh_and_mentions_the_unfinished_one() {
    let api = Server::start(|_| Reply::text("fine"));
    let project = Project::calling(&api, FETCH).items(3);
    project.run("run task.toml --run-id monday --limit 1").exits(4);
    project.run("run task.toml").exits(0).logs("resume --run-id monday");
    assert_eq!(fetches(&api), [2, 1, 1]);
    assert_eq!(outcomes(&project.rows_of("monday")), ["VERIFIED", "PENDING", "PENDING"]);
}

#[test]
fn a_hang_up_stops_the_run_cleanly() {
    // If the tests run under `nohup`, a handler here keeps the child from ignoring the signal too.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build().unwrap();
    let _inside = runtime.enter();
    let _handler = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::hangup()).unwrap();
    let (project, _api, gate, mut running) = held_at_the_second("--on-end true");
    running.signal("HUP");
    running.wait_for_log("finishing what is in flight");
    gate.open();
    running.wait().exits(129);
    assert_eq!(outcomes(&project.rows()), ["VERIFIED", "VERIFIED", "PENDING"]);
}

#[test]
fn a_wait_for_the_store_is_announced_and_ends_at_the_deadline_or_a_second_signal() {
    let (project, _api, gate, mut running) = held_at_the_second("");
    // A run that is suspended while it loads its items holds the store's lock.
    project.write(
        "many.csv",
        format!("id\n{}", (1..500_000).map(|id| format!("{id}\n")).collect::<String>()),
    );
    let mut held = project.spawn("run task.toml -r many --input many.csv");
    let size = || project.path(".counterfoil/journal.redb").metadata().unwrap().len();
    held.wait_until("it loads", || size() > 3_000_000);
    held.signal("STOP");
    gate.open();
    running.wait_for_log("waiting for another process");
    project
        .run("run task.toml -r other --deadline 1s")
        .exits(4)
        .logs("while waiting for the store");
    running.signal("INT");
    running.wait_for_log("finishing what is in flight");
    running.signal("TERM");
    running.wait().exits(130);
    held.kill();
    project.run("resume").exits(0);
}
