//! Failed items as regression cases.

use serde_json::json;

use super::fixtures::{HEADINGS, list, pages, shop};
use crate::support::{Project, RUN_PRICES, Reply, Server, column, text};

/// The folder of the task's first case.
fn first_case(project: &Project, task: &str) -> String {
    text(&project.run(&format!("cases run {task} --format json")).json()[0]["case"])
}

#[test]
fn a_corrected_item_is_a_case_that_fails_until_its_task_is_mended_and_needs_no_store_or_server() {
    let server = pages();
    let project = Project::calling(&server, HEADINGS).items(3);
    project.run("run task.toml").exits(3);
    project.run("cases run task.toml").exits(2).logs("no case");
    project.run("review accept 1 --set title=Teapot").exits(0);
    project.run("cases add 1").exits(0).prints("expects VERIFIED, title \"Teapot\"");
    project.run("cases add 1").exits(2).logs("there already");
    project.run("cases add 2 --expect title=Kettle").exits(0);
    project.run("cases add 3").exits(2).logs("no evidence");
    let requests = server.requests().len();
    project.shell("rm -r .counterfoil").exits(0);

    project
        .run("cases run task.toml")
        .exits(3)
        .prints("title is \"Shop\", and should be Teapot")
        .prints("Found no title");
    project.edit("task.toml", "\"h1\"", "'h2'");
    project.run("cases run task.toml").exits(0).prints("2 of 2 cases passed");
    assert_eq!((server.requests().len(), project.has(".counterfoil")), (requests, false));
}

#[test]
fn a_page_that_must_go_to_a_person_is_a_plain_file_that_the_case_really_reads() {
    let shop = shop();
    let project = Project::with_urls(&shop.products(2));
    project.run(RUN_PRICES).exits(3);
    project.run(&format!("cases add {}", shop.url("/p/2"))).exits(0).prints("NEEDS_HUMAN");
    assert_eq!(column(&list(&project, "cases run prices"), "passed"), ["true"]);
    let case = first_case(&project, "prices");
    project.edit(&format!("{case}/2-page-response.txt"), "14.00", "12.50");
    project.run("cases run prices").exits(3).prints("It is verified, and should need a person");

    project.edit(&format!("{case}/case.json"), "2-page", "../2-page");
    project.run("cases run prices").exits(2).logs("case.json").logs("a file beside it");
    project.edit(&format!("{case}/case.json"), "\"expect\"", "\"expects\"");
    project.run("cases run prices").exits(2).logs("expects").logs("line 4");
}

#[test]
fn of_an_item_that_passed_in_the_end_the_attempt_that_failed_is_kept() {
    let server = Server::start(|request| {
        Reply::html(if request.nth == 1 { "<b>Busy</b>" } else { "<h1>Late</h1>" })
    });
    let project = Project::calling(&server, HEADINGS);
    project.run("run task.toml").exits(0);
    project.run("cases add 1").exits(0).prints("NEEDS_HUMAN");
    project.run("cases run task.toml").exits(0);
    project.edit("task.toml", "\"h1\"", "'h1, b'");
    project.run("cases run task.toml").exits(3);
}

#[test]
fn a_write_that_claimed_success_and_never_showed_is_a_case_too() {
    let server = Server::start(|_| Reply::json(json!({ "done": false })));
    let task = r#"
        escalation.attempts = 1
        [[stage]]
        name = "put"
        effect = "check-first"
        http = { method = "POST", url = "{{ vars.api }}/write" }
        read_back.http.url = "{{ vars.api }}/read"
        applied = "after.json.done"
        settle = "1ms"
    "#;
    let project = Project::calling(&server, task);
    project.run("run task.toml").exits(3);
    project.run("cases add 1").exits(0);
    project.run("cases run task.toml").exits(0);
    project.edit("task.toml", "after.json.done", "after.status == 200");
    project.run("cases run task.toml").exits(3);
    assert_eq!(server.count("/write"), 1);
}
