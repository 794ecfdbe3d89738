//! Where requests may go, how many at once, and how often.

use std::time::{Duration, Instant};

use crate::support::{Gate, Project, RUN_PRICES, Reply, Server, cells, outcomes, product, text};

const FETCH: &str = r#"
    [[stage]]
    name = "page"
    http.url = "{{ vars.api }}/p/{{ item.id }}"
    checks.ok = "page.status == 200"
"#;

#[test]
fn a_task_that_names_no_domain_makes_no_request() {
    let api = Server::start(|_| Reply::status(200));
    let project = Project::completing(&format!("vars.api = '{}'{FETCH}", api.url("")));
    project.run("run task.toml").exits(3);
    assert_eq!(outcomes(&project.rows()), ["constraint"]);
    assert_eq!(api.connections(), 0);
}

#[test]
fn no_redirect_leads_outside_the_domains() {
    let outside = Server::start(|_| product(1));
    let away = outside.url("/p/1");
    let shop = Server::start(move |request| match request.number() {
        1 => Reply::redirect("/hop"),
        status @ 300.. => Reply::redirect(&away).with_status(status as u16),
        _ => Reply::redirect(&away),
    });
    let urls = [1, 301, 303, 307, 308].map(|number| shop.url(&format!("/p/{number}")));
    let project = Project::with_urls(&urls);
    project.run(RUN_PRICES).exits(3);
    let rows = project.rows();
    assert_eq!(cells(&rows, &["reason", "attempts"]), ["constraint 1"; 5]);
    assert!(text(&rows[0]["detail"]).contains(&outside.host()));
    assert_eq!(outside.connections(), 0);
}

#[test]
fn a_url_in_a_column_that_the_task_does_not_read_allows_no_host() {
    let outside = Server::start(|_| product(1));
    let away = outside.url("/p/1");
    let input = |url| format!("url,supplier\n{url},{}\n", outside.url("/"));
    let shop = Server::start(move |_| Reply::redirect(&away));
    let project = Project::new().file("urls.csv", input(shop.url("/p/1")));
    project.run("run prices --input urls.csv").exits(3);
    assert_eq!(outside.connections(), 0);

    project.run(&format!("run prices --input urls.csv --var domains={}", outside.host())).exits(0);
}

#[test]
fn credentials_do_not_follow_a_redirect_to_another_origin() {
    let other = Server::start(|_| Reply::status(200));
    let away = other.url("/p/1");
    let api = Server::start(move |_| Reply::redirect(&away));
    let place = format!("vars.api = '{}'\nconstraints.domains = '127.0.0.1'", api.url(""));
    let project = Project::completing(&format!("{place}{FETCH}http.headers.x-api-key = 'hunter2'"));
    project.run("run task.toml").exits(0);
    let key = |server: &Server| server.requests_under("/p/")[0].header("x-api-key").to_owned();
    assert_eq!([key(&api), key(&other)], ["hunter2", ""]);
}

#[test]
fn ten_redirects_are_followed_and_no_more() {
    let api = Server::start(|request| match request.number() {
        12 => Reply::status(200),
        number => Reply::redirect(&format!("/p/{}", number + 1)),
    });
    let project = Project::calling(&api, FETCH).items(2);
    project.run("run task.toml").exits(3).prints("limit of 10 redirects");
    assert_eq!(outcomes(&project.rows()), ["constraint", "VERIFIED"]);
}

/// Holds replies until `expected` requests wait at once, and says how many ever did.
fn most_at_once(settings: &str, flags: &str, expected: usize) -> usize {
    let (gate, held) = Gate::pair();
    let api = Server::start(move |_| {
        held.wait();
        // Long enough for one request too many to show itself.
        std::thread::sleep(Duration::from_millis(40));
        Reply::status(200)
    });
    let task = format!("constraints.timeout = '5m'\n{settings}{FETCH}");
    let project = Project::calling(&api, &task).items(16);
    let mut run = project.spawn(&format!("run task.toml {flags}"));
    run.wait_until("the requests are in flight", || api.most_in_flight() >= expected);
    gate.open();
    run.wait().exits(0);
    api.most_in_flight()
}

#[test]
fn concurrency_is_reached_and_not_passed() {
    let settings = "constraints.concurrency = 3\nconstraints.per_host = 16";
    assert_eq!(most_at_once(settings, "", 3), 3);
    assert_eq!(most_at_once(settings, "--concurrency 6", 6), 6);
}

#[test]
fn per_host_is_reached_and_not_passed() {
    assert_eq!(most_at_once("constraints.per_host = 2", "", 2), 2);
    assert_eq!(most_at_once("constraints.per_host = 2", "--per-host 5", 5), 5);
    assert_eq!(most_at_once("constraints.hosts.'{{ vars.api }}'.per_host = 1", "", 1), 1);
}

#[test]
fn requests_to_one_host_keep_their_distance() {
    for (settings, flags) in [
        ("constraints.delay = '300ms'", ""),
        ("", "--delay 300ms"),
        ("constraints.hosts.'{{ vars.api }}'.delay = '300ms'", "--delay 0s"),
        ("constraints.hosts.'{{ vars.api }}'.rate = '200/m'", ""),
    ] {
        let api = Server::start(|_| Reply::status(200));
        let project = Project::calling(&api, &format!("{settings}{FETCH}")).items(4);
        let began = Instant::now();
        project.run(&format!("run task.toml {flags}")).exits(0);
        for (gaps, request) in (0..).zip(api.requests()) {
            assert!(request.at - began >= Duration::from_millis(300) * gaps, "{settings}{flags}");
        }
    }
}

#[test]
fn a_reply_that_never_comes_costs_an_attempt_at_the_timeout() {
    let never = Gate::default();
    let api = Server::start(move |request| {
        if request.number() == 1 {
            never.wait();
        }
        Reply::status(200)
    });
    let settings = "escalation.attempts = 2\nconstraints.hosts.'{{ vars.api }}'.robots = false";
    let project = Project::calling(&api, &format!("{settings}{FETCH}timeout = '500ms'"));
    project.run("run task.toml").exits(3).prints("timeout of 500ms");
    assert_eq!(cells(&project.rows(), &["reason", "attempts"]), ["attempts_exhausted 2"]);
}

#[test]
fn a_slow_host_does_not_hold_up_the_others() {
    let (gate, held) = Gate::pair();
    let slow = Server::start(move |request| {
        held.wait();
        product(request.number())
    });
    let quick = Server::start(|request| product(request.number()));
    let project = Project::with_urls(&[slow.products(30), quick.products(5)].concat());
    let mut run = project.spawn("run prices --input urls.csv --concurrency 4 --delay 0s");
    run.wait_for_log("[5/35] VERIFIED");
    assert_eq!(quick.requests_under("/p/").len(), 5);
    gate.open();
    run.wait().exits(0);
}

#[test]
fn a_host_with_a_long_delay_does_not_hold_up_the_others() {
    let (slow, quick) = (Server::start(|_| product(1)), Server::start(|_| product(1)));
    let project = Project::with_urls(&[slow.products(30), quick.products(5)].concat());
    project.run("init prices").exits(0);
    let rule = format!("[constraints.hosts.'{}']\ndelay = '1h'\n", slow.host());
    project.append("prices.toml", &rule);
    let mut run = project.spawn("run prices.toml --input urls.csv --concurrency 2 --delay 0s");
    run.wait_for_log("[5/35] VERIFIED");
    assert_eq!(slow.requests_under("/p/").len(), 0);
}

#[test]
fn each_item_has_cookies_of_its_own() {
    let api = Server::start(|request| match request.path.as_str() {
        "/back" => Reply::text(request.header("cookie")),
        _ => Reply::redirect("/back")
            .header("set-cookie", &format!("n{}=1; Path=/", request.number())),
    });
    let task = format!("done_when.output.cookies = 'page.text'{FETCH}");
    let project = Project::calling(&api, &task).items(2);
    project.run("run task.toml --concurrency 1").exits(0);
    assert_eq!(cells(&project.rows(), &["cookies"]), ["n1=1", "n2=1"]);
}
