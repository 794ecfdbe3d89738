//! What the pages and the report say.

use dom_query::Document;

use super::fixtures::prices;
use super::served::{Served, assert_says, words};
use crate::support::{Project, RUN_PRICES, Reply, Server, product_page, url_encoded};

#[test]
fn a_run_shows_its_rates_its_causes_and_each_items_history() {
    let (shop, project) = prices();
    let (served, urls) = (Served::start(&project, ""), shop.products(6));
    assert_says(
        &served.words("/run"),
        &[
            "2 of 6 items verified",
            "Escalation 66.7% 4 of 6 Went to a person",
            &format!("It is no longer there HTTP 404 page {} 2", shop.host()),
        ],
    );
    assert_says(
        &served.words(&format!("/item?key={}", url_encoded(&urls[0]))),
        &[
            "Teapot 1",
            "Claimed success",
            "Saved page",
            "Passed http_200",
            "Visible text €11.50",
            "VERIFIED",
        ],
    );
    let cause = served.json("/api/causes")[0]["id"].clone();
    assert_says(
        &served.words(&format!("/review?cause={}", cause.as_str().unwrap())),
        &["Item 1 of 2", "Show all 4"],
    );
    assert_says(&served.words("/items?search=nothing+like+it"), &["No item matches"]);
    assert_says(&served.words("/changes"), &["Nothing to compare with"]);
}

#[test]
fn a_price_has_a_history_and_its_change_is_listed() {
    let shop = Server::start(|request| match request.nth {
        3 => Reply::status(404),
        nth => Reply::html(product_page(1, ["20.00", "25.00", "", "22.00", "30.00"][nth - 1])),
    });
    let project = Project::with_urls(&shop.products(1));
    for day in 1..=5 {
        project.run(&format!("{RUN_PRICES} -r day{day}"));
    }
    let served = Served::start(&project, "");
    let item = Document::from(
        served.get(&format!("/item?key={}", url_encoded(&shop.products(1)[0]))).text(),
    );
    let points = item.select(".chart circle");
    let labels: Vec<String> = points.iter().map(|point| point.text().to_string()).collect();
    let day = &project.rows()[0]["observed_at"].as_str().unwrap()[..10].to_owned();
    assert_eq!(labels[3], format!("{day}, day5: 30.00 EUR"));
    assert_eq!(
        labels.iter().map(|label| label.split_once(", ").unwrap().1).collect::<Vec<_>>(),
        ["day1: 20.00 EUR", "day2: 25.00 EUR", "day4: 22.00 EUR", "day5: 30.00 EUR"]
    );
    assert_eq!(item.select(".chart g line").length(), 2, "the day with no price is a gap");
    assert_says(&served.words("/changes"), &["22.00", "30.00 EUR +8.00 +36.4%"]);
    assert_says(&served.words("/changes?from=day1"), &["20.00", "30.00 EUR +10.00 +50.0%"]);
    assert_says(&served.words("/"), &["Rates of the last 5 runs of prices", "day3: 0.0%"]);
}

#[test]
fn the_report_is_one_file_with_the_evidence_in_it() {
    let shop = Server::start(|request| match request.number() {
        1 => Reply::html(product_page(1, "11.50")),
        _ => Reply::status(404),
    });
    let project = Project::with_urls(&shop.products(2));
    project.run("run prices-browser --input urls.csv --delay 0s").exits(3);
    let html = Served::start(&project, "").get("/api/report.html").is(200).text();
    assert_says(
        &words(&html),
        &["1 of 2 items verified", "no claim of accuracy", "It is no longer there", "€11.50"],
    );
    let report = Document::from(html);
    assert!(report.select("img[src^='data:image/']").exists());
    assert!(
        !report
            .select("script, iframe, [src]:not([src^='data:']), [href]:not([href^='data:'])")
            .exists()
    );
}

#[test]
fn the_report_of_a_large_run_is_small_and_says_what_it_leaves_out() {
    let service =
        Server::start(|request| Reply::text(&format!("{} {}", request.path, "<".repeat(30_000))));
    let stages: String = (0..4)
        .map(|n| format!("[[stage]]\nname = 's{n}'\nwhen = 'int(item.id) < 30'\nhttp.url = '{{{{ vars.api }}}}/{n}/{{{{ item.id }}}}'\n"))
        .collect();
    let task = format!("done_when.checks.even = 'int(item.id) % 2 == 0'\n{stages}");
    let project = Project::calling(&service, &task).items(600);
    project.run("run task.toml").exits(3);
    let html = Served::start(&project, "").get("/api/report.html").is(200).text();
    assert!(html.len() < 5 << 20, "{} bytes", html.len());
    assert_says(
        &words(&html),
        &["The first 500 of 600 items", "the first 12 of 300", "Only the beginning"],
    );
}

#[test]
fn an_agents_item_shows_its_diff_its_word_and_what_the_checks_made_of_it() {
    let task = r#"
        escalation.attempts = 1
        [[stage]]
        name = "fix"
        effect = "idempotent"
        agent = { run = ["sh", "-c", """
            echo '<b>new' > notes.txt; echo '{"claim": "done", "summary": "All tests pass."}'"""
        ], workspace = "repo", worktree = true }
        [[stage]]
        name = "tests"
        effect = "read"
        command.run = ["sh", "-c", "echo 1 test failed; exit 1"]"#;
    let project = Project::completing(task).file("repo/notes.txt", "old\n");
    let commit = "git -c user.name=Test -c user.email=test@example.com commit -qm Begin";
    project.shell(&format!("cd repo && git init -q && git add . && {commit}")).exits(0);
    project.run("run task.toml").exits(3);
    let served = Served::start(&project, "");
    for path in ["/review", "/item?key=1", "/api/report.html"] {
        let html = served.get(path).is(200).text();
        assert_says(&words(&html), &["says, unchecked: All tests pass.", "1 test failed"]);
        let page = Document::from(html);
        assert_eq!(
            [".removed", ".added"].map(|line| page.select(line).first().text().to_string()),
            ["-old", "+<b>new"]
        );
    }
}

#[test]
fn the_page_follows_a_store_that_is_tidied_or_made_afresh() {
    let (_shop, project) = prices();
    let served = Served::start(&project, "");
    project.run(&format!("{RUN_PRICES} -r kept")).exits(3);
    project.run("gc --keep 1").exits(0);
    assert_eq!(served.json("/api/runs"), project.json("runs"));
    assert_says(&served.words("/review"), &["Where the values came from", "€14.90"]);

    std::fs::remove_dir_all(project.path(".counterfoil")).unwrap();
    project.run(&format!("{RUN_PRICES} -r afresh")).exits(3);
    assert_eq!(served.json("/api/report")["run_id"], "afresh");
}

#[test]
fn the_price_is_outlined_on_its_saved_page() {
    let (shop, project) = prices();
    let served = Served::start(&project, "");
    let case = served.get(&format!("/review?key={}", url_encoded(&shop.products(1)[0]))).text();
    let address = Document::from(case).select("iframe").attr("src").unwrap();
    let saved = served.get(address.split('#').next().unwrap()).is(200).text();
    assert_eq!(&*Document::from(saved).select("[data-counterfoil]").text(), "€11.50");
}
