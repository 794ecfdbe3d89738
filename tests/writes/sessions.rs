//! Named sessions: one login, renewed when it must be.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use serde_json::json;

use super::fixtures::assert_kept_out;
use crate::support::service::{REPRICE, Service};
use crate::support::{Project, Reply, Server, column, page, rates, text};

const TOKEN: &str = "Hs5vB9qTn2Lc";
const PASSWORD: &str = "Pw8dJ3yGe6Xa";

const BY_HTTP: &str = r#"
    sessions.api.login.http = { url = "{{ vars.api }}/login", form.password = "{{ secrets.PASSWORD }}" }
    sessions.api.headers.authorization = "Bearer {{ login.json.token }}"
"#;
const BY_COOKIE: &str = r#"
    sessions.api.login.http = { url = "{{ vars.api }}/login", form.password = "{{ secrets.PASSWORD }}" }
"#;
const BY_BROWSER: &str = r##"
    sessions.api.login.timeout = "2m"
    sessions.api.login.browser.open = "{{ vars.api }}/form"
    sessions.api.login.browser.steps = [
      { fill = "input", value = "{{ secrets.PASSWORD }}" }, { click = "button" }, { wait = "#in" },
    ]
"##;

/// Only the latest token is good, and only for so many requests.
fn guarded(uses: usize) -> Service {
    let (logins, used) = (AtomicUsize::new(0), AtomicUsize::new(0));
    Service::start(move |request, records| match request.path.as_str() {
        "/form" => Reply::html(page(
            "Log in",
            "<form method=post action=/login><input name=password><button>Go</button></form>",
        )),
        "/login" if request.body != format!("password={PASSWORD}") => {
            Reply::text(&request.body).with_status(401)
        }
        "/login" => {
            let token = format!("{TOKEN}-{}", logins.fetch_add(1, SeqCst) + 1);
            used.store(0, SeqCst);
            let reply = match request.header("referer") {
                "" => Reply::json(json!({ "token": token })),
                _ => Reply::html("<p id=in>Welcome"),
            };
            reply.header("set-cookie", &format!("sid={token}; Path=/; HttpOnly"))
        }
        _ => {
            let shown = [request.header("authorization"), request.header("cookie")].concat();
            let latest = shown.contains(&format!("{TOKEN}-{}", logins.load(SeqCst)));
            if latest && used.fetch_add(1, SeqCst) < uses {
                records.answer(request).header("x-you-are", &shown)
            } else {
                Reply::text(&shown).with_status(401)
            }
        }
    })
}

fn logging_in(service: &Service, login: &str) -> Project {
    let session = "constraints.secrets = ['PASSWORD']\nsessions.api.hosts = ['{{ vars.api }}']";
    service.project(&format!("{session}{login}{REPRICE}")).env("PASSWORD", PASSWORD)
}

#[test]
fn one_login_serves_every_item_and_a_resume_logs_in_again() {
    for login in [BY_HTTP, BY_COOKIE, BY_BROWSER] {
        let service = guarded(usize::MAX);
        let project = logging_in(&service, login).items(4);
        let first = project.run("run task.toml --limit 3").exits(4);
        assert_eq!(service.server.count("/login"), 1, "{login}");
        project.run("resume").exits(0);
        assert_eq!((service.server.count("/login"), service.writes().len()), (2, 4), "{login}");
        assert_kept_out(&project, &first.stderr, TOKEN);
        assert_kept_out(&project, &first.stderr, PASSWORD);
    }
}

#[test]
fn an_expired_session_is_renewed_at_no_cost_even_for_a_once_write() {
    for effect in ["check-first", "once"] {
        let service = guarded(4);
        let project = logging_in(&service, BY_HTTP).items(12);
        project.edit("task.toml", "check-first", effect);
        project.run("run task.toml --concurrency 1").exits(0);
        assert_eq!(column(&project.rows(), "attempts"), ["1"; 12]);
        assert_eq!(rates(&project.report()), [12, 12, 0, 0]);
        assert_eq!(service.records.applied(), Vec::from_iter(1..=12));
        assert!(service.server.count("/login") >= 9 && service.writes().len() > 12);
    }
}

#[test]
fn a_session_that_expires_under_many_items_costs_none_of_them_an_attempt() {
    let service = guarded(25);
    let project = logging_in(&service, BY_HTTP).items(60);
    project.run("run task.toml").exits(0);
    for row in project.rows() {
        assert_eq!(
            row["attempts"],
            1,
            "{}",
            project.run(&format!("show {}", text(&row["key"]))).stdout
        );
    }
    assert_eq!(service.records.applied().len(), 60);
}

#[test]
fn a_login_that_fails_stops_the_run_and_blames_no_item() {
    let service = guarded(usize::MAX);
    let project = logging_in(&service, BY_HTTP).items(20).env("PASSWORD", "Wr0ngPa55word");
    let stopped = project.run("run task.toml").exits(4).prints("could not log in");
    assert_eq!(project.report()["items"]["pending"], 20);
    assert!(service.server.count("/login") <= 3 && !stopped.stdout.contains("Wr0ngPa55word"));

    let project = project.env("PASSWORD", PASSWORD);
    project.run("resume").exits(0);
    assert_eq!(rates(&project.report()), [20, 20, 0, 0]);
}

#[test]
fn a_token_that_is_always_refused_stops_the_run() {
    let service = guarded(0);
    let project = logging_in(&service, BY_HTTP).items(3);
    let stopped = project.run("run task.toml").exits(4).prints("logging in does not help");
    assert_eq!(project.report()["items"]["pending"], 3);
    assert_kept_out(&project, &stopped.stdout, TOKEN);
}

#[test]
fn a_command_can_log_in_and_its_token_goes_only_to_the_sessions_hosts() {
    let other = Server::start(|_| Reply::text("hello"));
    let (elsewhere, refusals) = (other.url("/moved"), AtomicUsize::new(0));
    let api = Server::start(move |request| match request.header("x-pass") {
        pass if pass == format!("{TOKEN}-2") => Reply::redirect(&elsewhere),
        _ => Reply::status([419, 500][refusals.fetch_add(1, SeqCst).min(1)]),
    });
    let project = Project::completing(&format!(
        r#"
        constraints.domains = ["{0}", "{1}"]
        sessions.api.hosts = ["{0}"]
        sessions.api.expired = [419]
        sessions.api.login.command.run = ["sh", "login.sh"]
        sessions.api.headers.x-pass = "{{{{ login.stdout }}}}"
        stage = [
          {{ name = "ours", http.url = "{0}/r" }},
          {{ name = "theirs", http.url = "{1}/r", checks.ok = "theirs.text == ours.text" }},
        ]"#,
        api.url(""),
        other.url("")
    ));
    let script = format!("echo >> logins; echo {TOKEN}-$(wc -l < logins)");
    let project = project.file("login.sh", script).items(3);
    let run = project.run("run task.toml --concurrency 1").exits(0);
    assert_eq!((project.read("logins").len(), rates(&project.report())), (2, [3, 3, 0, 0]));
    assert!(other.count("/moved") == 3 && !format!("{:?}", other.requests()).contains(TOKEN));
    assert_kept_out(&project, &run.stderr, TOKEN);
}

#[test]
fn expiries_with_good_replies_between_them_never_add_up_to_an_attempt() {
    let service = Service::start(|request, records| match request.method.as_str() {
        _ if request.path == "/login" => Reply::json(json!({ "token": TOKEN })),
        "POST" if request.nth <= 3 => Reply::status(401),
        "GET" if request.nth <= 6 && request.nth % 2 == 0 => Reply::status(401),
        _ => records.answer(request),
    });
    let project = logging_in(&service, BY_HTTP);
    project.run("run task.toml").exits(0);
    assert_eq!(rates(&project.report()), [1, 1, 0, 0]);
}
