//! `kill -9` at seeded random moments. `COUNTERFOIL_TEST_SEED` chooses other ones.

use std::collections::HashMap;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::{Gate, Project, Reply, Server, cells, column, comparable, outcomes};

fn seeded() -> fastrand::Rng {
    let seed = std::env::var("COUNTERFOIL_TEST_SEED").map_or(1, |seed| seed.parse().unwrap());
    println!("COUNTERFOIL_TEST_SEED={seed}");
    fastrand::Rng::with_seed(seed)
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
    let mut random = seeded();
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

    let (rows, expected) = (comparable(project.rows()), comparable(undisturbed_export()));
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
fn kills_while_a_store_is_made_filled_or_repaired_leave_it_usable() {
    let (gate, held) = Gate::pair();
    let api = Server::start(move |request| {
        held.wait();
        Reply::text(&request.path)
    });
    let task = r#"
        constraints.timeout = "5m"

        [[stage]]
        name = "page"
        http.url = "{{ vars.api }}/p/{{ item.id }}"
        checks.ok = "page.status == 200"
    "#;
    let (project, mut random) = (Project::calling(&api, task).items(2000), seeded());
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
