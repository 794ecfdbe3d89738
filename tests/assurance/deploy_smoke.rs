//! `deploy-smoke`, against the sandbox and against sites that are broken in one way each.

use serde_json::json;

use crate::support::sandbox::{PASSWORD, Sandbox};
use crate::support::{Project, Reply, Request, Server, cells, text};

const TOKEN: &str = "token-4f9a61c07be2";
const KEY: &str = "key-7c20b9e4d1f6a3";
const RENEWAL: &str = "renew-81d3e5a90c47";

fn healthy(request: &Request) -> Reply {
    match request.path.as_str() {
        "/robots.txt" => Reply::text("User-agent: *\nDisallow: /"),
        "/" => Reply::html(
            "<base href='/static/'><script src='https://ads.example/a.js'></script>\
             <script src='main.js'></script><link rel=modulepreload href='../chunk.js'><h1>Hello</h1>",
        ),
        "/static/main.js" => Reply::of("text/javascript", "let started = true;"),
        "/chunk.js" => Reply::of("text/javascript", "let build = 'c0ffee';"),
        "/api/login" if request.json()["password"] == PASSWORD => {
            Reply::json(json!({ "access_token": TOKEN, "more": { "refreshToken": RENEWAL } }))
                .header("set-cookie", "session=yes; Path=/")
        }
        "/api/me" if request.header("authorization") == format!("Bearer {TOKEN}") => Reply::json(
            json!({ "email": "Smoke@example.com", "client_secret": KEY, "token": { "exp": 1_799_999_999 } }),
        ),
        _ => Reply::status(401),
    }
}

fn smoke(site: &str, more: &str, exit: i32) -> Project {
    let project = Project::new().env("SMOKE_PASSWORD", PASSWORD);
    project.run(&format!("run deploy-smoke --var site={site} {more}")).exits(exit);
    project
}

/// Why a site fails, if one path answers otherwise than on a healthy one.
fn with_broken(path: &'static str, reply: fn(&Request) -> Reply, more: &str) -> String {
    let site =
        Server::with_own_robots(move |it| if it.path == path { reply(it) } else { healthy(it) });
    text(&smoke(&site.url(""), &format!("--var change=c0ffee {more}"), 3).rows()[0]["detail"])
}

#[track_caller]
fn fails(path: &'static str, reply: fn(&Request) -> Reply, why: &str) {
    let detail = with_broken(path, reply, "");
    assert!(detail.contains(why), "{detail}");
}

#[test]
fn a_stale_build_that_answers_200_fails_until_the_new_one_is_deployed() {
    let sandbox = Sandbox::start("");
    let stale = smoke(&sandbox.api, "--var change=build-42", 3);
    let detail = text(&stale.rows()[0]["detail"]);
    assert!(detail.contains("it is not the new build"), "{detail}");
    assert_eq!(stale.report()["rates"]["false_success"]["count"], 1);
    sandbox.post("/deploy", r#"{"build": "build-42"}"#);
    let fresh = smoke(&sandbox.api, "--var change=build-42", 0);
    assert_eq!(fresh.rows()[0]["found_in"], format!("{}/assets/app.js", sandbox.api));
    smoke(&sandbox.api, "--var change=build-4", 3);
    for longer in ["build-42.1", "build-42-rc", "rebuild-42"] {
        sandbox.post("/deploy", &format!(r#"{{"build": "{longer}"}}"#));
        smoke(&sandbox.api, "--var change=build-42", 3);
    }
}

#[test]
fn a_healthy_site_passes_and_its_credentials_are_not_kept() {
    let site = Server::with_own_robots(healthy);
    let project = smoke(&site.url("/"), "--var change=c0ffee", 0);
    assert_eq!(cells(&project.rows(), &["found_in"]), [site.url("/chunk.js")]);
    for kept in project.all_evidence("/") {
        assert!([TOKEN, RENEWAL, KEY, PASSWORD].iter().all(|it| !kept.contains(it)), "{kept}");
    }
    smoke(&site.url(""), "--var change=Hello --var bundle=/", 0);
}

#[test]
fn a_run_that_names_no_change_cannot_pass() {
    let site = Server::with_own_robots(healthy);
    assert_eq!(smoke(&site.url(""), "", 3).rows()[0]["reason"], "handed_over");
}

#[test]
fn a_broken_page_or_bundle_fails() {
    fails("/", |_| Reply::status(500), "500");
    fails("/", |_| Reply::html("<h1>Application error: it crashed</h1>"), "has error text");
    fails("/", |_| Reply::html("<h1>c0ffee</h1>"), "not the new build");
    fails("/", |_| Reply::html("<meta http-equiv=Refresh content='0; url=/down'>"), "straight on");
    fails("/chunk.js", |_| Reply::of("text/javascript", "let gap = '\0';"), "not the new build");
    let no_scripts: [fn(&Request) -> Reply; 5] = [
        |_| Reply::html("<!doctype html>c0ffee"),
        |_| Reply::html("let started = true;"),
        |_| Reply::json(json!({ "error": "not found" })),
        |_| Reply::of("text/javascript", ""),
        |_| Reply::text("Not found (404)"),
    ];
    for reply in no_scripts {
        fails("/static/main.js", reply, "in place of one of its scripts");
    }
    let detail = with_broken("/static/main.js", |_| Reply::status(404), "--var bundle=/chunk.js");
    assert!(detail.contains("404"), "{detail}");
}

#[test]
fn a_broken_login_fails() {
    fails("/api/login", |_| Reply::json(json!({ "token": TOKEN })), "a wrong password got 200");
    fails("/api/login", |_| Reply::status(401), "401");
    let empty = |request: &Request| match request.json()["password"] == PASSWORD {
        true => Reply::json(json!({ "token": "" })),
        false => Reply::status(401),
    };
    fails("/api/login", empty, "gives no token");
    fails("/api/me", |_| Reply::json(json!({ "email": "admin@example.com" })), "same_user");
    let by_cookie = |request: &Request| match request.header("cookie") {
        "session=yes" => Reply::json(json!({ "email": "smoke@example.com" })),
        _ => Reply::status(401),
    };
    fails("/api/me", by_cookie, "a wrong token got 200");
}

#[test]
fn a_browser_sees_an_error_that_only_a_script_shows() {
    let crash = |_: &Request| {
        Reply::of("text/javascript", "onload = () => document.body.append('Something went wrong');")
    };
    let detail = with_broken("/static/main.js", crash, "--var browser=yes");
    assert!(detail.contains("the page shows error text"), "{detail}");
}

#[test]
fn a_page_that_redirects_to_another_fails() {
    fails("/", |_| Reply::redirect("/chunk.js"), "the site redirects to");
}
