//! `publish`, against the sandbox.

use serde_json::json;

use crate::support::sandbox::{API_KEY, Sandbox};
use crate::support::{Project, Reply, Server, cells, column, outcomes, text};

fn posts(rows: &str) -> Project {
    let table = format!("slug,title,body,sources\n{rows}");
    Project::new().env("PUBLISH_TOKEN", API_KEY).file("posts.csv", table)
}

#[test]
fn a_post_goes_out_once_and_only_with_a_free_slug_and_live_sources() {
    let sandbox = Sandbox::start("");
    let elsewhere =
        Server::start(|it| if it.path == "/a" { Reply::text("A") } else { Reply::status(404) });
    let (site, live, dead) = (&sandbox.api, elsewhere.url("/a"), elsewhere.url("/b"));
    let project = posts(&format!(
        "news,Fish & <chips>,Some news.,\"{site}/sources/1\n{live}\"\n\
         welcome,Mine now,Text.,\n\
         rumour,Rumour,Text.,{site}/sources/2 {dead}\n\
         blank,Blank,,\n"
    ));
    let command = format!("run publish --input posts.csv --var site={site}");
    project.run(&format!("{command} --run-id first")).exits(3);
    let rows = project.rows();
    assert_eq!(outcomes(&rows), ["VERIFIED", "handed_over", "gone", "handed_over"]);
    assert_eq!(cells(&rows[..1], &["url", "written"]), [format!("{site}/blog/news true")]);
    assert_eq!(elsewhere.requests_under("/a")[0].header("authorization"), "");
    assert!(sandbox.get("/blog/welcome").contains("The first post."));
    assert!(sandbox.get("/blog/rumour").contains("No such post"));

    project.run(&command).exits(3);
    assert_eq!(column(&project.rows(), "written")[0], "false");
    project.run("undo --run-id first").exits(0);
    assert!(sandbox.get("/blog/news").contains("No such post"));
}

#[test]
fn a_post_that_the_public_cannot_read_is_not_verified() {
    let front = Server::start(|request| match request.path.as_str() {
        "/missing/news" => Reply::status(404),
        "/moved/news" => Reply::redirect("/login"),
        "/login" => Reply::html("<h1>News</h1><input type=password>"),
        "/other/news" => Reply::html("<h1>News: last year</h1>"),
        "/empty/news" => Reply::html("<title>Not found | News</title><h1>News</h1><p>No such page"),
        "/lost/news" => Reply::html("<title>Page not found | Acme News</title>"),
        _ => Reply::html("<title>Sign in</title><p>to read News</p>"),
    });
    for (path, why) in [
        ("/missing", "answers 404"),
        ("/walled", "not with its title"),
        ("/lost", "not with its title"),
        ("/other", "not with its title"),
        ("/moved", "redirects to"),
        ("/empty", "lacks most of its words"),
    ] {
        let project = posts("news,News,<5 left! This <b>page</b> moves. 新しい店が開きました。,\n");
        let sandbox = Sandbox::start("");
        project.run("init publish").exits(0);
        project.edit("publish.toml", "backoff = \"1s\"", "backoff = \"1ms\"");
        let vars = format!("--var site={} --var public={}", sandbox.api, front.url(path));
        project.run(&format!("run publish.toml --input posts.csv {vars}")).exits(3);
        let detail = text(&project.rows()[0]["detail"]);
        assert!(detail.contains(why), "{detail}");
    }
    assert!(front.requests().iter().all(|request| request.header("authorization").is_empty()));
}

#[test]
fn a_host_that_a_post_only_mentions_is_not_allowed() {
    let mentioned = Server::start(|_| Reply::text("A"));
    let away = mentioned.url("/a");
    let target = away.clone();
    let (sandbox, source) = (Sandbox::start(""), Server::start(move |_| Reply::redirect(&target)));
    let project = posts(&format!("news,News,See: {away},{}\n", source.url("/moved")));
    project.run(&format!("run publish --input posts.csv --var site={}", sandbox.api)).exits(3);
    assert_eq!(outcomes(&project.rows()), ["constraint"]);
    assert_eq!(mentioned.count("/a"), 0);
}

#[test]
fn a_post_from_json_may_have_numbers_and_nulls() {
    let sandbox = Sandbox::start("");
    let rows = r#"[{"slug": 1984, "title": 1984, "body": "A review.", "sources": null},
        {"slug": "blank", "title": "Blank", "body": null, "sources": null}]"#;
    let project = posts("").file("posts.json", rows);
    project.run(&format!("run publish --input posts.json --var site={}", sandbox.api)).exits(3);
    assert_eq!(outcomes(&project.rows()), ["VERIFIED", "handed_over"]);
    assert!(sandbox.get("/blog/1984").contains("A review."));
}

#[test]
fn a_site_may_curl_a_titles_quotes_add_its_own_name_and_render_markup() {
    let page = "<title>What&rsquo;s new | Acme</title>\
        <p>Our <b>caf&eacute;</b> opens <a href=/hours>every day</a> this summer.";
    let front = Server::start(move |_| Reply::html(page));
    let project = posts(
        "news,What's new,<style>p { background-attachment: fixed; text-transform: uppercase }</style><!-- wp:paragraph alignment backgroundColor fontSize -->Our **café** opens [every day](/hours) this summer.,\n",
    );
    let sandbox = Sandbox::start("");
    let vars = format!("--var site={} --var public={}", sandbox.api, front.url("/blog"));
    project.run(&format!("run publish --input posts.csv {vars}")).exits(0);
}

#[test]
fn a_post_that_only_its_editor_can_see_is_not_verified() {
    let site = Server::start(|request| match (request.path.as_str(), request.header("cookie")) {
        ("/api/posts", _) => Reply::status(201).header("set-cookie", "editor=yes; Path=/"),
        ("/api/posts/news", "editor=yes") => {
            Reply::json(json!({ "title": "News", "body": "Text." }))
        }
        ("/blog/news", "editor=yes") => Reply::html("<h1>News</h1>"),
        _ => Reply::status(404),
    });
    let project = posts("news,News,Text.,\n");
    project.run("init publish").exits(0);
    project.edit("publish.toml", "backoff = \"1s\"", "backoff = \"1ms\"");
    project
        .run(&format!("run publish.toml --input posts.csv --var site={}", site.url("")))
        .exits(3);
    assert!(text(&project.rows()[0]["detail"]).contains("answers 404"));
}

#[test]
fn a_slug_that_is_taken_just_before_the_write_is_left_alone() {
    let site = Server::start(|request| match request.nth {
        1 => Reply::status(404),
        _ => Reply::json(json!({ "title": "Theirs", "body": "Precious." })),
    });
    let project = posts("news,News,Text.,\n");
    project.run(&format!("run publish --input posts.csv --var site={}", site.url(""))).exits(3);
    assert_eq!(outcomes(&project.rows()), ["conflict"]);
    assert!(site.requests().iter().all(|request| request.path != "/api/posts"));
    project.run("review accept news").exits(2);
}

#[test]
fn a_post_that_was_taken_down_goes_out_again_only_if_a_person_says_so() {
    let (sandbox, project) = (Sandbox::start(""), posts("news,News,Text.,\n"));
    let command = format!("run publish --input posts.csv --var site={}", sandbox.api);
    project.run(&format!("{command} -r first")).exits(0);
    project.run(&command).exits(0);
    project.run("undo -r first").exits(0);
    project.run(&format!("{command} -r third")).exits(3);
    assert!(sandbox.get("/blog/news").contains("No such post"));
    project.run("review overrule news").exits(0);
    project.run("resume").exits(0);
    assert!(sandbox.get("/blog/news").contains("Text."));
}

#[test]
fn a_post_that_was_found_wrong_and_taken_down_waits_for_approval() {
    let (sandbox, project) = (Sandbox::start(""), posts("news,News,Text.,\n"));
    let command = format!("run publish --input posts.csv --var site={}", sandbox.api);
    project.run(&command).exits(0);
    project.run("review wrong news").exits(0);
    project.run("undo").exits(0);
    project.run(&command).exits(3);
    assert_eq!(outcomes(&project.rows()), ["approval"]);
    assert!(sandbox.get("/blog/news").contains("No such post"));
}
