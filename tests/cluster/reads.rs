//! Runs that only read: their results, their starter, and their workers' comings and goings.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::servers::{Temporal, worker};
use crate::support::{
    Gate, Project, Reply, Server, cells, column, comparable, is_alive, outcomes, page, price_of,
    product, rates, scripted_page, wait_until,
};

pub const FETCH: &str = r#"
    constraints.timeout = "5m"
    done_when.output.said = "page.text"
    [[stage]]
    name = "page"
    http.url = "{{ vars.api }}/p/{{ item.id }}"
    checks.ok = "page.status == 200"
"#;

/// Holds its replies for the items after `free`.
fn holding(free: usize) -> (Server, Gate) {
    let (gate, held) = Gate::pair();
    let server = Server::start(move |request| {
        if request.number() > free {
            held.wait();
        }
        Reply::text(&request.path)
    });
    (server, gate)
}

#[test]
fn prices_come_out_as_they_do_locally_and_are_reviewed_the_same_way() {
    let mended = Arc::new(AtomicBool::new(false));
    let is_mended = mended.clone();
    let shop = Server::start(move |request| match request.number() {
        3 if !is_mended.load(SeqCst) => Reply::status(404),
        5 => Reply::html(page("Teapot 5", "Ask us.")),
        number => product(number),
    });
    let temporal = Temporal::start();
    let project = temporal.adopt(Project::with_urls(&shop.products(12)));
    project.run("run prices --input urls.csv --delay 0 --run-id here").exits(3);
    let mut run = project.spawn("run prices --input urls.csv --delay 0 --run-id away --temporal");
    run.wait_for_log("waiting for a worker");
    let _worker = worker(&project, "");
    run.wait().exits(3);

    assert_eq!(comparable(project.rows_of("away")), comparable(project.rows_of("here")));
    assert_eq!(rates(&project.report()), rates(&project.json("report --run-id here")));
    let saved = String::from_utf8(project.evidence(&shop.url("/p/1"), "response")).unwrap();
    assert!(saved.contains("Teapot 1"), "{saved}");

    mended.store(true, SeqCst);
    project.run(&format!("review reject {} --why unpriced", shop.url("/p/5"))).exits(0);
    project.run("retry").exits(3);
    let rows = cells(&project.rows(), &["status", "price"]);
    assert_eq!([&rows[2], &rows[4]], [&format!("VERIFIED {}", price_of(3)), "REJECTED null"]);
    project.run("fsck").exits(0);
}

#[test]
fn a_browser_keeps_its_page_between_stages() {
    let shop = Server::start(|request| {
        Reply::html(scripted_page(request.number(), "<button>Add to cart</button>"))
    });
    let temporal = Temporal::start();
    let project = temporal.adopt(Project::with_urls(&shop.products(3)));
    let _workers = [worker(&project, ""), worker(&project, "")];
    project.run("run prices-browser --input urls.csv --delay 0 --temporal").exits(0);
    assert_eq!(column(&project.rows(), "price"), [1, 2, 3].map(price_of));
    assert!(project.evidence(&shop.url("/p/2"), "screenshot").len() > 1000);
    assert_eq!(shop.count("/p/2"), 1);
}

#[test]
fn the_work_goes_on_without_its_starter() {
    let (temporal, (server, gate)) = (Temporal::start(), holding(5));
    let project = temporal.adopt(Project::calling(&server, FETCH).items(40));
    let _worker = worker(&project, "");
    let run = project.spawn("run task.toml --temporal");
    server.wait_for("/p/6");
    run.kill();
    let follower = project.spawn("resume");
    wait_until("results are copied", || project.report()["items"]["verified"] == 5);
    follower.signal("INT");
    follower.wait().prints("The workers keep running");
    gate.open();
    temporal.ended("counterfoil.shard");

    project.run("resume").exits(0);
    assert_eq!(rates(&project.report()), [40, 40, 0, 0]);
    assert_eq!(server.requests_under("/p/").len(), 40);
}

#[test]
fn a_lost_worker_costs_no_attempt() {
    let (temporal, (server, gate)) = (Temporal::start(), holding(1));
    let task = format!("escalation.attempts = 1{FETCH}");
    let project = temporal.adopt(Project::calling(&server, &task).items(4));
    let first = worker(&project, "");
    let run = project.spawn("run task.toml --temporal");
    server.wait_for("/p/2");
    first.kill();
    gate.open();
    let _second = worker(&project, "");
    run.wait().exits(0);
    assert_eq!(rates(&project.report()), [4, 4, 0, 0]);
    assert_eq!((server.count("/p/1"), server.count("/p/2")), (1, 2));
}

#[test]
fn a_worker_that_is_told_to_leave_hands_over_and_repeats_nothing() {
    let (temporal, (server, gate)) = (Temporal::start(), holding(3));
    let project = temporal.adopt(Project::calling(&server, FETCH).items(30));
    let mut old = worker(&project, "");
    let run = project.spawn("run task.toml --temporal");
    server.wait_for("/p/4");
    old.signal("TERM");
    old.wait_for_log("handing over");
    gate.open();
    old.wait().exits(0);
    let _new = worker(&project, "");
    run.wait().exits(0);
    assert_eq!(server.requests_under("/p/").len(), 30);
}

#[test]
fn a_long_stage_outlasts_the_silence_limit_and_is_cancelled_by_a_stop() {
    let task = r#"
        [[stage]]
        name = "job"
        effect = "read"
        timeout = "10m"
        command.run = ["sh", "-c", "echo $$ >> began; [ -e quick ] || { sleep 25; touch late; exec sleep 600; }"]
        checks.ok = "job.exit == 0"
    "#;
    let temporal = Temporal::start();
    let project = temporal.adopt(Project::completing(task));
    let _worker = worker(&project, "");
    let mut run = project.spawn("run task.toml --temporal");
    run.wait_until("the command has run for long", || project.has("late"));
    project.run("stop").exits(0).prints("resume");
    run.wait().exits(4);
    let command = project.read("began").trim().parse().expect("it began once");
    wait_until("the command is ended", || !is_alive(command));
    assert_eq!(outcomes(&project.rows()), ["PENDING"]);

    project.write("quick", "");
    project.run("resume").exits(0);
    assert_eq!(rates(&project.report()), [1, 1, 0, 0]);
}

/// Every payload of a history, decoded.
fn payloads(history: &Value) -> String {
    match history {
        Value::Object(fields) if fields.contains_key("metadata") && history["data"].is_string() => {
            let data = BASE64_STANDARD.decode(history["data"].as_str().unwrap()).unwrap();
            String::from_utf8_lossy(&data).into_owned()
        }
        Value::Object(fields) => fields.values().map(payloads).collect(),
        Value::Array(values) => values.iter().map(payloads).collect(),
        other => other.to_string(),
    }
}

#[test]
fn histories_hold_no_page_and_no_secret_and_only_workers_need_the_secret() {
    let server = Server::start(|request| Reply::text(&format!("marrow {}", request.header("key"))));
    let task = format!("constraints.secrets = ['KEY']{FETCH}")
        .replace("page.text", "page.text.contains('marrow')")
        .replace("checks.ok", "http.headers.key = '{{ secrets.KEY }}'\nchecks.ok");
    let temporal = Temporal::start();
    let project = temporal.adopt(Project::calling(&server, &task).items(3));
    let lacking = worker(&project, "");
    project.run("run task.toml --temporal").exits(4).prints("a worker says").prints("KEY");
    lacking.kill();

    let elsewhere = temporal.adopt(Project::new()).env("KEY", "Zq7xKp2m9Wv");
    let _worker = worker(&elsewhere, "");
    project.run("resume").exits(0);
    assert_eq!(server.requests_under("/p/1")[0].header("key"), "Zq7xKp2m9Wv");
    assert!(!project.run("export").stdout.contains("Zq7x"));
    let shards = temporal.ended("counterfoil.shard");
    let all: String = shards.iter().map(|shard| payloads(&temporal.history(shard))).collect();
    assert!(all.contains(r#""bundle""#) && !all.contains("marrow") && !all.contains("Zq7x"));
}
