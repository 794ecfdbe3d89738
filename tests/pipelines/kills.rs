//! A listing, its details, a job for each and one total, under real kills.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use serde_json::json;

use crate::support::{Gate, Project, Reply, Server, rates, wait_until};

const PAGES: &str = r#"
    goal = "Find the details on each page."
    vars.api = ""
    inputs = { key = "id", file = "items.csv" }
    constraints.domains = "{{ vars.api }}"
    escalation.backoff = "1ms"
    done_when.output.links = "css(page, 'li a', 'href').map(link, resolve(page.url, link))"
    [[stage]]
    name = "page"
    http.url = "{{ vars.api }}/pages/{{ item.id }}"
    checks.is_full = "size(css(page, 'li a')) == 20""#;
const DETAILS: &str = r#"
    inputs = { task = "pages.toml", vars.api = "{{ vars.api }}", rows = "output.links", key = "url" }
    done_when.output.amount = "job.json.amount"
    [[stage]]
    name = "detail"
    http.url = "{{ item.url }}"
    [[stage]]
    name = "submit"
    effect = "idempotent"
    http = { url = "{{ vars.api }}/submit", json.n = "{{ int(css(detail, 'h1')[0]) }}" }
    [[stage]]
    name = "job"
    http.url = "{{ vars.api }}/jobs/{{ submit.json.id }}"
    until = "job.json.state == 'done'"
    every = "20ms"
    checks.is_ours = "job.json.amount == int(css(detail, 'h1')[0])"
    [[finally]]
    name = "load"
    effect = "idempotent"
    http = { url = "{{ vars.api }}/total", json.total = "{{ sum(items.map(it, it.amount)) }}" }"#;

/// A service that makes one job for each idempotency key, and answers only as often as it is allowed.
#[derive(Default)]
struct Site {
    jobs: Mutex<HashMap<String, u64>>,
    asked: AtomicUsize,
    allowed: AtomicUsize,
    page_seven: Gate,
}

fn start(site: &Arc<Site>) -> (Server, Project) {
    let site = site.clone();
    let server = Server::start(move |request| {
        let (place, number) = (site.asked.fetch_add(1, SeqCst), request.number());
        wait_until("it may be answered", || place < site.allowed.load(SeqCst));
        match request.path.split('/').nth(1).unwrap() {
            "pages" if number == 7 && !site.page_seven.is_open() => Reply::status(404),
            "pages" => {
                let numbers = number * 20 - 19..=number * 20;
                Reply::html(
                    numbers
                        .map(|it| format!("<li><a href=/details/{it}>a</a>"))
                        .collect::<String>(),
                )
            }
            "details" => Reply::html(format!("<h1>{number}</h1>")),
            "submit" => {
                let n = request.json()["n"].as_u64().unwrap();
                site.jobs.lock().unwrap().insert(request.header("idempotency-key").to_owned(), n);
                Reply::json(json!({ "id": n }))
            }
            "jobs" if request.nth < 3 => Reply::json(json!({ "state": "busy" })),
            "jobs" => Reply::json(json!({ "state": "done", "amount": number })),
            _ => Reply::text("loaded"),
        }
    });
    let project = Project::calling(&server, DETAILS).file("pages.toml", PAGES).items(20);
    (server, project)
}

#[test]
fn four_hundred_jobs_are_each_made_once_and_add_up_under_twenty_kills() {
    let site = Arc::new(Site::default());
    site.page_seven.open();
    let (server, project) = start(&site);
    for kill in 0..20 {
        let goal =
            site.allowed.load(SeqCst).max(site.asked.load(SeqCst)) + if kill < 2 { 7 } else { 90 };
        site.allowed.store(goal, SeqCst);
        let mut run = project.spawn("run task.toml -r night");
        run.wait_until("it asks for more", || site.asked.load(SeqCst) > goal);
        run.kill();
    }
    assert_eq!(server.count("/total"), 0);
    site.allowed.store(usize::MAX, SeqCst);
    project.run("resume").exits(0);

    let mut jobs: Vec<u64> = site.jobs.lock().unwrap().values().copied().collect();
    jobs.sort_unstable();
    assert_eq!(jobs, Vec::from_iter(1..=400));
    let totals: Vec<_> = server.requests_under("/total").iter().map(|it| it.json()).collect();
    assert_eq!(totals, [json!({ "total": 80_200 })]);
    assert_eq!(rates(&project.report()), [400, 400, 0, 0]);
    project.run("fsck").exits(0);
}

#[test]
fn with_one_page_failing_no_total_is_loaded() {
    let site = Arc::new(Site { allowed: usize::MAX.into(), ..Site::default() });
    let (server, project) = start(&site);
    project.run("run task.toml").exits(3).prints("380 of 380 verified").prints("Finally: waiting");
    assert_eq!(server.count("/total"), 0);
    site.page_seven.open();
    project.run("retry").exits(0);
    assert_eq!(server.requests_under("/total")[0].json()["total"], 80_200);
    assert_eq!(server.count("/submit"), 400);
}
