//! robots.txt, the user agent, rate limits, proxies and outages.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use serde_json::json;

use crate::support::{
    ClosedPort, Gate, Project, RUN_PRICES, Reply, Request, Server, cells, outcomes, product, rates,
};

fn shop_with_robots(robots: impl Fn() -> Reply + Send + Sync + 'static) -> Server {
    Server::with_own_robots(move |request| match request.path.as_str() {
        "/robots.txt" => robots(),
        "/p/4" => Reply::redirect("/p/2"),
        _ => product(request.number()),
    })
}

#[test]
fn a_page_that_robots_txt_forbids_is_never_fetched() {
    let rules = "User-agent: *\nDisallow: /\n\n\
        User-agent: Counterfoil\nDisallow: /p/\nAllow: /p/1$\nAllow: /p/4";
    let shop = shop_with_robots(move || Reply::text(rules));
    let project = Project::with_urls(&shop.products(4));
    project.run(RUN_PRICES).exits(3).prints("robots.txt");
    assert_eq!(outcomes(&project.rows()), ["VERIFIED", "blocked", "blocked", "blocked"]);
    assert_eq!(["/robots.txt", "/p/2", "/p/3"].map(|path| shop.count(path)), [1, 0, 0]);
}

#[test]
fn nothing_is_fetched_while_robots_txt_cannot_be_read() {
    let shop = shop_with_robots(|| Reply::status(500));
    let project = Project::with_urls(&shop.products(1));
    project.run(RUN_PRICES).exits(3).prints("robots.txt");
    assert_eq!(shop.count("/p/1"), 0);
}

#[test]
fn a_crawl_delay_is_kept() {
    let shop = shop_with_robots(|| Reply::text("User-agent: *\nCrawl-delay: 1"));
    Project::with_urls(&shop.products(3)).run(RUN_PRICES).exits(0);
    let requests = shop.requests();
    assert!(requests[3].at - requests[0].at >= Duration::from_secs(2));
}

#[test]
fn an_owner_can_waive_robots_txt_for_one_host_on_the_record() {
    let [mine, theirs] =
        [(); 2].map(|()| shop_with_robots(|| Reply::text("User-agent: *\nDisallow: /")));
    let project = Project::with_urls(&[mine.url("/p/1"), theirs.url("/p/1")]);
    project.run("init prices").exits(0);
    let waiver = format!("[constraints.hosts.'{}']\nrobots = false\n", mine.host());
    project.append("prices.toml", &waiver);
    project.run("run prices.toml --input urls.csv").exits(3);
    assert_eq!(outcomes(&project.rows()), ["VERIFIED", "blocked"]);
    assert_eq!(project.report()["robots_waived"], json!([mine.host()]));
}

#[test]
fn the_user_agent_names_the_program_and_its_user() {
    let shop = Server::start(|_| product(1));
    let project = Project::with_urls(&shop.products(1));
    project.run(&format!("{RUN_PRICES} --var contact=ana@firm.example")).exits(0);
    let agents: Vec<_> =
        shop.requests().iter().map(|r| r.header("user-agent").to_owned()).collect();
    assert_eq!(
        agents,
        [concat!("counterfoil/", env!("CARGO_PKG_VERSION"), " (ana@firm.example)"); 2]
    );
}

#[test]
fn retry_after_pauses_the_whole_host_and_costs_no_attempt() {
    let shop = Server::start(|request| match (request.number(), request.nth) {
        (1, 1) => Reply::status(429).header("retry-after", "2"),
        (number, _) => product(number),
    });
    let project = Project::with_urls(&shop.products(3));
    project.run(&format!("{RUN_PRICES} --per-host 1")).exits(0);
    let requests = shop.requests_under("/p/");
    let refused = requests.iter().position(|request| request.number() == 1).unwrap();
    assert!(requests[refused + 1].at - requests[refused].at >= Duration::from_secs(2));
    assert_eq!(rates(&project.report()), [3, 3, 0, 0]);
}

#[test]
fn a_host_that_asks_for_a_day_is_left_for_a_resume() {
    let shop = Server::start(|request| match request.nth {
        1 if request.number() == 1 => Reply::status(429).header("retry-after", "86400"),
        _ => product(request.number()),
    });
    let project = Project::with_urls(&shop.products(3));
    project.run(&format!("{RUN_PRICES} --concurrency 1")).exits(4).prints(&shop.host());
    assert_eq!(shop.requests_under("/p/").len(), 1);
    project.run("resume").exits(0);
    assert_eq!(rates(&project.report()), [3, 3, 0, 0]);
}

#[test]
fn too_many_requests_slows_the_pace() {
    let shop =
        Server::start(|request| if request.nth <= 2 { Reply::status(429) } else { product(1) });
    let project = Project::with_urls(&shop.products(1));
    project.run(RUN_PRICES).exits(0);
    let tries = shop.requests_under("/p/");
    assert!(tries[2].at - tries[0].at >= Duration::from_millis(500));
    assert_eq!(rates(&project.report()), [1, 1, 0, 0]);
}

fn proxy() -> Server {
    Server::start(|request| product(request.number()))
}

#[test]
fn requests_go_through_the_proxy_in_the_environment() {
    let (proxy, shop) = (proxy(), ClosedPort::reserve());
    let project = Project::with_urls(&[shop.url("/p/1")]).env("HTTP_PROXY", &proxy.url(""));
    project.run(RUN_PRICES).exits(0);
    assert_eq!(proxy.count(&shop.url("/p/1")), 1);
}

#[test]
fn requests_go_through_the_proxy_in_the_task() {
    let (proxy, shop) = (proxy(), ClosedPort::reserve());
    let project = Project::with_urls(&[shop.url("/p/1")]);
    project.run("init prices").exits(0);
    let setting = format!("[constraints]\nproxy = '{}'", proxy.url(""));
    project.edit("prices.toml", "[constraints]", &setting);
    project.run("run prices.toml --input urls.csv").exits(0);
    assert_eq!(proxy.count(&shop.url("/p/1")), 1);
}

/// A shop that goes down when product 3 is asked for, until the gate opens.
fn failing_shop(down: fn() -> Reply) -> (Server, Gate, Arc<OnceLock<Instant>>) {
    let ((gate, mended), fell) = (Gate::pair(), Arc::new(OnceLock::new()));
    let since = fell.clone();
    let shop = Server::start(move |request: &Request| {
        if request.number() == 3 {
            since.get_or_init(Instant::now);
        }
        if since.get().is_some() && !mended.is_open() { down() } else { product(request.number()) }
    });
    (shop, gate, fell)
}

#[test]
fn an_outage_pauses_a_host_and_costs_no_attempt() {
    for down in [Reply::dropped, || Reply::status(503)] {
        let (shop, gate, _) = failing_shop(down);
        let project = Project::with_urls(&shop.products(20));
        let mut run = project.spawn(RUN_PRICES);
        run.wait_for_log("is not answering");
        run.wait_until("it has probed three times", || shop.count("/") >= 3);
        gate.open();
        run.wait().exits(0);
        assert_eq!(rates(&project.report()), [20, 20, 0, 0]);
    }
}

#[test]
fn a_host_that_stays_down_stops_the_run_with_its_items_pending() {
    let (down, gate, fell) = failing_shop(Reply::dropped);
    let up = Server::start(|request| product(request.number()));
    let project = Project::with_urls(&[down.products(5), up.products(2)].concat());
    project.run(&format!("{RUN_PRICES} --concurrency 1 --outage 2s")).exits(4).prints(&down.host());
    assert!(fell.get().unwrap().elapsed() >= Duration::from_secs(2));
    let (done, left) = ("VERIFIED", "PENDING");
    assert_eq!(outcomes(&project.rows()), [done, done, left, left, left, done, done]);

    gate.open();
    project.run("resume --delay 0s").exits(0);
    assert_eq!(rates(&project.report()), [7, 7, 0, 0]);
}

#[test]
fn a_host_that_is_down_from_the_start_is_waited_for() {
    let port = ClosedPort::reserve();
    let urls: Vec<_> = (1..=6).map(|number| port.url(&format!("/p/{number}"))).collect();
    let project = Project::with_urls(&urls);
    let mut run = project.spawn(RUN_PRICES);
    run.wait_for_log("is not answering");
    let _shop = port.open(|request| product(request.number()));
    run.wait().exits(0);
    assert_eq!(rates(&project.report()), [6, 6, 0, 0]);
}

#[test]
fn a_network_that_is_down_sends_no_item_to_a_person() {
    let ports: Vec<_> = (0..12).map(|_| ClosedPort::reserve()).collect();
    let project =
        Project::with_urls(&ports.iter().map(|port| port.url("/p/1")).collect::<Vec<_>>());
    project.run(&format!("{RUN_PRICES} --outage 1s")).exits(4);
    assert_eq!(outcomes(&project.rows()), ["PENDING"; 12]);
}

#[test]
fn one_dead_address_or_broken_page_is_no_outage() {
    let dead = ClosedPort::reserve();
    let shop = Server::start(|request| match request.number() {
        2 => Reply::status(503),
        number => product(number),
    });
    let project = Project::with_urls(&[shop.products(3), vec![dead.url("/p/1")]].concat());
    project.run(RUN_PRICES).exits(3);
    let (done, failed) = ("null 1", "attempts_exhausted 3");
    assert_eq!(cells(&project.rows(), &["reason", "attempts"]), [done, failed, done, failed]);
}

#[test]
fn a_page_that_is_always_rate_limited_goes_to_a_person_in_the_end() {
    let shop = Server::start(|_| Reply::status(429).header("retry-after", "0"));
    let project = Project::calling(
        &shop,
        r#"
        escalation.attempts = 1

        [[stage]]
        name = "page"
        http.url = "{{ vars.api }}/p/1"
        checks.ok = "page.status == 200"
        "#,
    );
    project.run("run task.toml").exits(3).prints("HTTP 429");
    assert!(shop.count("/p/1") > 1, "the first refusals cost no attempt");
}
