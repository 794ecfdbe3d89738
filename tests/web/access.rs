//! Who is let in, and what a request that is let in can change.

use std::fs;

use serde_json::json;

use super::fixtures::prices;
use super::served::Served;
use crate::support::{Project, outcomes, url_encoded};

const JSON: &str = "Content-Type: application/json";
const CHANGES: [&str; 4] = ["/api/decide", "/api/failures", "/api/resume", "/api/sample"];

/// Every route that reads, for a run that has this item.
pub fn views(project: &Project, key: &str) -> Vec<String> {
    let hash = project.show(key)["steps"][0]["evidence"][1]["hash"].clone();
    let query = format!("key={}&hash={}", url_encoded(key), hash.as_str().unwrap());
    let pages = "/ /run /review /spot-check /items /item /changes /failures /saved-page /metrics";
    let routes =
        "runs report causes items item card history sample failures evidence export report.html";
    let paths =
        pages.split(' ').map(String::from).chain(routes.split(' ').map(|it| format!("/api/{it}")));
    paths.map(|path| format!("{path}?{query}")).collect()
}

fn reject(served: &Served, key: &str) -> String {
    let seq = served.json(&format!("/api/card?key={}", url_encoded(key)))["seq"].clone();
    json!({ "items": [{ "key": key, "seq": seq }], "choice": "reject" }).to_string()
}

#[test]
fn nothing_is_shown_or_changed_without_the_token() {
    let (shop, project) = prices();
    let (served, key) = (Served::start(&project, ""), &shop.products(2)[1]);
    assert!(served.host.starts_with("127.0.0.1:"));
    let cookie = format!("Cookie: counterfoil-{}=", served.host.rsplit(':').next().unwrap());
    for headers in
        [&[][..], &["Authorization: Bearer wrong"], &["Authorization: Bearer "], &[&cookie]]
    {
        for view in views(&project, key) {
            let answer = served.send(&format!("GET {view}&token=wrong"), headers, "").is(401);
            assert!(!answer.text().contains("Teapot") && answer.header("set-cookie").is_empty());
        }
        for route in CHANGES {
            served
                .send(&format!("POST {route}"), &[headers, &[JSON]].concat(), &reject(&served, key))
                .is(401);
        }
    }
    assert_eq!(outcomes(&project.rows())[1], "unclear");
    assert_ne!(served.token, Served::start(&project, "").token);
}

#[test]
fn the_cookie_and_the_read_token_can_only_read() {
    let (shop, project) = prices();
    project.write("scraper", "\u{feff}a-token-for-the-scraper\r\n");
    let (served, key) =
        (Served::start(&project, "--read-token-file scraper"), &shop.products(2)[1]);
    let signed_in = served.send(&format!("GET /?token={}", served.token), &[], "").is(200);
    let (cookie, rules) = signed_in.header("set-cookie").split_once(';').unwrap();
    assert!(rules.contains("HttpOnly") && !cookie.contains(&served.token));
    assert!(!signed_in.text().contains(&served.token));

    let as_bearer = format!("Authorization: Bearer {}", cookie.split('=').nth(1).unwrap());
    served.send("POST /api/decide", &[&as_bearer, JSON], &reject(&served, key)).is(401);
    for reader in
        [&format!("Cookie: other=é; {cookie}"), "Authorization: Bearer a-token-for-the-scraper"]
    {
        served.send("GET /metrics", &[reader], "").is(200);
        served.send("POST /api/decide", &[reader, JSON], &reject(&served, key)).is(401);
    }
    assert_eq!(outcomes(&project.rows())[1], "unclear");

    project.write("scraper", "short\n");
    project.run("serve --port 0 --read-token-file scraper").exits(2).logs("16 or more");
}

#[test]
fn another_host_or_origin_is_refused_even_with_the_token() {
    let (shop, project) = prices();
    let served = Served::start(&project, "");
    let (bearer, body) = (served.bearer(), reject(&served, &shop.products(2)[1]));
    let other_port = format!("Origin: {}", shop.url(""));
    for header in [
        "Host: shop.example",
        "Host: localhost.shop.example:80",
        "Host: 127.0.0.1:80@shop.example",
        "Host: ",
        "Origin: http://shop.example",
        "Origin: null",
        &other_port,
    ] {
        served.send("GET /api/runs", &[&bearer, header], "").is(403);
        served.send("POST /api/decide", &[&bearer, JSON, header], &body).is(403);
    }
    served.send("POST /api/decide", &[&bearer, "Content-Type: text/plain"], &body).is(415);
    assert_eq!(outcomes(&project.rows())[1], "unclear");

    let tunnel = [&bearer, JSON, "Host: localhost:9000", "Origin: http://localhost:9000"];
    served.send("POST /api/decide", &tunnel, &body).is(200);
    assert_eq!(outcomes(&project.rows())[1], "REJECTED");
}

#[test]
fn a_get_changes_nothing_and_every_answer_has_the_policy() {
    let (shop, project) = prices();
    let (served, key) = (Served::start(&project, ""), &shop.products(2)[1]);
    let journal = || fs::read(project.path(".counterfoil/journal.redb")).unwrap();
    let (views, body, fetches) =
        (views(&project, key), reject(&served, key), shop.requests().len());
    let before = journal();
    for view in views {
        let answer = served.get(&view).is(200);
        assert!(answer.header("content-security-policy").contains("default-src 'none'"), "{view}");
        assert_eq!(answer.header("x-content-type-options"), "nosniff");
    }
    for route in ["/api/decide", "/api/resume"] {
        served.send(&format!("GET {route}"), &[&served.bearer(), JSON], &body).is(405);
    }
    assert!(before == journal() && shop.requests().len() == fetches);
}

#[test]
fn the_token_is_in_no_file_of_the_project_and_a_logged_link_is_warned_of() {
    let (_shop, project) = prices();
    let served = Served::start(&project, "");
    served.post("/api/sample", json!({})).is(200);
    for file in project.entries("").iter().filter(|path| path.is_file()) {
        let content = fs::read(file).unwrap();
        assert!(!String::from_utf8_lossy(&content).contains(&served.token), "{file:?}");
    }
    assert!(served.process.log().contains("whoever reads it can approve"));
    assert!(!served.process.log().contains(&served.token));
}

#[test]
fn an_agent_cannot_start_it() {
    let refused = Project::new().env("COUNTERFOIL_AGENT", "1").run("serve --port 0");
    assert_eq!(refused.exits(2).logs("an agent cannot start").stdout, "");
}

#[test]
fn serving_makes_no_store_and_ends_on_a_signal() {
    let project = Project::new();
    let served = Served::start(&project, "");
    assert_eq!(served.json("/api/runs"), json!([]));
    let port = served.host.rsplit(':').next().unwrap();
    project.run(&format!("serve --port {port}")).exits(2).logs("choose another with --port");
    served.process.signal("INT");
    served.process.wait().exits(130);
    assert!(!project.has(".counterfoil"));
}
