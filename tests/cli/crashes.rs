//! `kill -9`, and what a resume makes of it.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use serde_json::{Value, json};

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

const ITEMS: usize = 1000;
const KILLS: usize = 32;
const CONCURRENCY: usize = 4;

const ORDERS: &str = r#"
    goal = "Order each part once."
    vars.api = ""
    inputs = { file = "parts.csv", key = "part" }
    constraints = { domains = "{{ vars.api }}", concurrency = 4, timeout = "5m" }
    escalation = {}

    [done_when.output]
    cost = "quote.json.cost"
    order = "placed.json.order"

    [[stage]]
    name = "quote"
    http.url = "{{ vars.api }}/quote/{{ item.part }}"

    [[stage]]
    name = "order"
    effect = "once"
    http = { url = "{{ vars.api }}/order/{{ item.part }}", json.cost = "{{ quote.json.cost }}" }

    [[stage]]
    name = "placed"
    http.url = "{{ vars.api }}/placed/{{ item.part }}"
    checks.at_the_quoted_cost = "placed.json.cost == quote.json.cost"
"#;

/// A supplier that answers only as many requests as it has been allowed.
struct Supplier {
    server: Server,
    allowed: Arc<(Mutex<usize>, Condvar)>,
    seen: Arc<AtomicUsize>,
}

impl Supplier {
    fn open() -> Self {
        let (allowed, seen) = (Arc::new((Mutex::new(0), Condvar::new())), Arc::default());
        let (limit, counter): (_, Arc<AtomicUsize>) = (allowed.clone(), Arc::clone(&seen));
        let orders = Mutex::new(HashMap::new());
        let server = Server::start(move |request| {
            let (part, place) = (request.number(), counter.fetch_add(1, SeqCst));
            drop(limit.1.wait_while(limit.0.lock().unwrap(), |allowed| place >= *allowed));
            let mut orders = orders.lock().unwrap();
            match request.path.split('/').nth(1) {
                Some("quote") => Reply::json(json!({ "cost": part * 3 })),
                Some("order") => {
                    orders.insert(part, request.json()["cost"].clone());
                    Reply::status(201)
                }
                _ => Reply::json(json!({ "order": format!("A{part}"), "cost": orders.get(&part) })),
            }
        });
        Self { server, allowed, seen }
    }

    fn allow(&self, requests: usize) {
        *self.allowed.0.lock().unwrap() = requests;
        self.allowed.1.notify_all();
    }

    fn command(&self) -> String {
        format!("run task.toml --run-id night --var api={}", self.server.url(""))
    }
}

fn orders() -> Project {
    let parts: String = (1..=ITEMS).map(|part| format!("{part}\n")).collect();
    Project::with_task(ORDERS).file("parts.csv", format!("part\n{parts}"))
}

fn undisturbed_export() -> Vec<Value> {
    let (project, supplier) = (orders(), Supplier::open());
    supplier.allow(usize::MAX);
    project.run(&supplier.command()).exits(0);
    project.rows()
}

#[test]
fn a_thousand_items_survive_thirty_two_kills_with_none_lost_and_no_write_doubled() {
    let seed = std::env::var("COUNTERFOIL_TEST_SEED").map_or(1, |seed| seed.parse().unwrap());
    println!("COUNTERFOIL_TEST_SEED={seed}");
    let mut random = fastrand::Rng::with_seed(seed);
    let (project, supplier) = (orders(), Supplier::open());
    let mut finished = 0;
    for _ in 0..KILLS {
        // The allowance runs out soon after the moment, so that no kill can come too late.
        let moment = supplier.seen.load(SeqCst) + random.usize(20..65);
        supplier.allow(moment + 12);
        let mut run = project.spawn(&supplier.command());
        run.wait_until("the moment for a kill", || supplier.seen.load(SeqCst) >= moment);
        std::thread::sleep(Duration::from_micros(random.u64(0..8000)));
        run.kill();
        let report = project.report();
        let now = ITEMS as u64 - report["items"]["pending"].as_u64().unwrap();
        assert_eq!(report["state"], "interrupted");
        assert!(now >= finished, "{finished} results had become {now}");
        finished = now;
    }
    assert!(finished > 100, "the kills were spread over only {finished} items");
    supplier.allow(usize::MAX);
    let last = project.run(&supplier.command());

    let (rows, expected) = (project.rows(), undisturbed_export());
    assert_eq!(column(&rows, "key"), (1..=ITEMS).map(|part| part.to_string()).collect::<Vec<_>>());
    assert_eq!(cells(&expected[6..7], &["status", "cost", "order"]), ["VERIFIED 21 A7"]);
    let (mut unknown, mut landed) = (0, 0);
    for (part, (row, expected)) in (1..).zip(rows.iter().zip(&expected)) {
        let writes = supplier.server.count(&format!("/order/{part}"));
        if row["reason"] == "effect_unknown" {
            assert!(writes <= 1, "part {part} was ordered {writes} times");
            assert_eq!([&row["cost"], &row["order"]], [&Value::Null; 2]);
            (unknown, landed) = (unknown + 1, landed + writes);
        } else {
            assert_eq!((row, writes), (expected, 1));
        }
    }
    println!("{KILLS} kills left {unknown} unknown outcomes, of which {landed} had been written");
    assert!((1..=CONCURRENCY * KILLS).contains(&unknown), "{unknown} unknown outcomes");
    last.exits(3);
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

#[test]
fn kills_while_a_store_is_made_filled_or_repaired_leave_it_usable() {
    let (gate, held) = Gate::pair();
    let api = Server::start(move |request| {
        held.wait();
        Reply::text(&request.path)
    });
    let task = r#"
        constraints.timeout = "5m"
        stage = [{ name = "page", http.url = "{{ vars.api }}/p/{{ item.id }}", checks.ok = "page.status == 200" }]
    "#;
    let (project, mut random) =
        (Project::calling(&api, task).items(2000), fastrand::Rng::with_seed(1));
    for kill in 0..24 {
        let run = project.spawn(&format!("run task.toml --run-id night-{}", kill / 3));
        std::thread::sleep(Duration::from_millis(random.u64(0..=kill * kill)));
        run.kill();
    }
    gate.open();
    project.run("run task.toml --run-id night-7 --limit 10").exits(4);
    assert_eq!(outcomes(&project.rows())[9..11], ["VERIFIED", "PENDING"]);
    for run in project.json("runs").as_array().unwrap() {
        assert_eq!(run["items"]["total"], 2000, "a run has all of its items, or does not exist");
    }
}
