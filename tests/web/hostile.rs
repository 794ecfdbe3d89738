//! Text and pages that try to act. A server of the test's own sees whatever they reach for.

use serde_json::json;

use super::access::views;
use super::browser::Browser;
use super::served::Served;
use crate::support::{Project, Reply, Server, outcomes, url_encoded};

/// One item whose key, cell, page, output and failure all hold `text`.
fn run_with(text: &str, page: String) -> (Server, Project) {
    let site = Server::start(move |_| Reply::html(page.clone()));
    let task = r#"
        inputs = { file = "items.json", key = "id" }
        done_when.output = { name = "item.cell", title = "read.title" }
        escalation.when.always = { test = "read.title != ''", say = "{{ item.cell }}" }
        [[stage]]
        name = "page"
        http.url = "{{ vars.api }}/page"
        checks.ok = "page.status == 200"
        [[stage]]
        name = "read"
        extract = { from = "page", fields.title = "h1" }"#;
    let items = json!([{ "id": text, "cell": format!("{text}!"), text: "column" }]).to_string();
    let project = Project::calling(&site, task).file("items.json", items);
    project.run("run task.toml").exits(3);
    (site, project)
}

#[test]
fn text_stays_text_in_every_view_and_in_the_report() {
    let text =
        r#"javascript:x'"></textarea></title></pre><x-live onfocus=alert(1)>{{ 7*7 }}&amp;#?"#;
    let escaped = text.replace('&', "&amp;").replace('<', "&lt;");
    let (_site, project) = run_with(text, format!("<h1>{escaped}</h1>"));
    let served = Served::start(&project, "");
    let browser = Browser::at(&served, "/review");
    browser.shows(&[text]);
    assert_eq!(
        browser.eval("document.querySelector('[data-output=name]').value"),
        format!("{text}!")
    );
    browser.press("a").shows(&[&format!("Accepted: {text}")]);
    assert_eq!(browser.eval("document.querySelector('x-live')"), json!(null));
    assert_eq!(outcomes(&project.rows()), ["ACCEPTED"]);
    project.run_args(&["review", "reject", text, "--by", text, "--why", text]).exits(0);
    project.run("run task.toml").exits(3);

    let first = served.json("/api/runs")[0]["run_id"].as_str().unwrap().to_owned();
    let asked = url_encoded(text);
    let mut paths = views(&project, text);
    paths.extend(paths.clone().iter().map(|path| format!("{path}&run={first}")));
    paths.extend(["search", "host", "status", "run"].map(|name| format!("/items?{name}={asked}")));
    let mut shown = 0;
    for path in paths.iter().filter(|path| !path.starts_with("/saved-page")) {
        let answer = served.get(path);
        if answer.header("content-type").starts_with("text/html") {
            let page = dom_query::Document::from(answer.text());
            assert!(!page.select("x-live, [onfocus], [href^=javascript]").exists(), "{path}");
            shown += usize::from(page.select("body").text().contains(text));
        }
    }
    assert!(shown >= 8, "only {shown} views showed the text");
}

#[test]
fn a_saved_page_runs_nothing_and_reaches_nothing() {
    let outside = Server::start(|_| Reply::text(""));
    let away = outside.url("/reached");
    let page = format!(
        r#"<!doctype html><base href="{away}"><META http-equiv=refresh content="0;{away}">
        <link rel=preconnect href="{away}"><link/rel=stylesheet href="{away}">
        <style>@import "{away}"; body {{ background: url({away}) }}</style>
        <h1>Teapot</h1><a href="{away}" ping="{away}">Follow me</a>
        <form action="{away}"><button>Send</button></form>
        <script>document.title = "ran"; fetch("{away}")</script><script src="{away}"></script>
        <img src="{away}" onerror="document.title = 'ran'"><video src="{away}"></video>
        <iframe src="{away}"></iframe><object data="{away}"></object><embed src="{away}">
        <noscript><meta http-equiv=refresh content="0;{away}"></noscript>
        <div><template shadowrootmode=open><link rel=preconnect href="{away}"></template></div>
        <svg><image href="{away}"/><a xlink:href="{away}"><text y=20>Or me</text></a></svg>"#
    );
    let (_site, project) = run_with("one", page);
    let served = Served::start(&project, "");
    let browser = Browser::at(&served, "/review");
    assert_eq!(browser.eval("document.querySelector('iframe').getAttribute('sandbox')"), "");
    let address = browser.eval("document.querySelector('iframe').src");
    let saved = browser.eval("document.querySelector('[data-kind=response] footer a').href");

    // Out of its frame, the page has only its own headers to hold it.
    let address = address.as_str().unwrap();
    for address in [address, &address.replace("#", "&mark=h1#")] {
        browser.open(address);
        browser.shows(&["Teapot", "Follow me"]);
        browser.click("a");
        browser.click("button");
        assert_eq!(browser.eval("[document.title, origin]"), json!(["", "null"]));
    }
    browser.open(saved.as_str().unwrap());
    browser.shows(&["<h1>Teapot</h1>"]);
    assert_eq!(outside.connections(), 0);

    // The same browser does reach that server when it is let.
    browser.open(&away);
    assert_eq!(outside.count("/reached"), 1);
}
