//! Inputs that come page by page, and reads that take more than one request.

use serde_json::{Value, json};

use crate::support::service::{REPRICE, Service};
use crate::support::{Gate, Project, Reply, Request, Server, cells, column, outcomes};

const BY_NEXT: &str = r#"inputs = { key = "id", http.url = "{{ vars.api }}/list/1", rows = "reply.json.rows", next = "reply.json.next" }"#;

/// Three pages of two rows, each of which points to the next in three ways.
fn listing(request: &Request) -> Reply {
    let page = request.number().max(1);
    let cursor = (page < 3).then_some(page + 1);
    let next = cursor.map(|page| format!("/list/{page}"));
    let rows = json!([{ "id": 2 * page - 1 }, { "id": 2 * page }]);
    let link = next.iter().map(|next| format!(r#", <{next}>; rel="next""#)).collect::<String>();
    Reply::json(json!({ "rows": rows, "next": next, "cursor": cursor }))
        .header("link", &format!(r#"</list/1>; rel="first"{link}"#))
}

fn listing_service(list: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Service {
    Service::start(move |request, records| {
        if request.path.starts_with("/list/") { list(request) } else { records.answer(request) }
    })
}

fn pages_asked(service: &Service) -> Vec<usize> {
    service.server.requests_under("/list/").iter().map(|page| page.number().max(1)).collect()
}

#[test]
fn every_page_of_the_inputs_is_read_before_the_first_write() {
    let by_link = BY_NEXT.replace("reply.json.next", "link(reply, 'next')");
    let by_cursor = BY_NEXT.replace("list/1", "list/0{{ cursor }}").replace("next", "cursor");
    for inputs in [BY_NEXT, &by_link, &by_cursor] {
        let service = listing_service(listing);
        let project = service.project(&format!("{inputs}{REPRICE}"));
        project.run("run task.toml").exits(0);
        assert_eq!(column(&project.rows(), "key"), ["1", "2", "3", "4", "5", "6"], "{inputs}");
        assert_eq!(pages_asked(&service), [1, 2, 3]);
        assert!(service.server.requests_under("/list/")[2].at < service.writes()[0].at);
    }
}

#[test]
fn listing_goes_on_from_the_page_that_a_kill_interrupted_and_is_then_frozen() {
    let never = Gate::default();
    let service = listing_service(move |request| {
        if (request.number(), request.nth) == (3, 1) {
            never.wait();
        }
        listing(request)
    });
    let project = service.project(&format!("{BY_NEXT}{REPRICE}"));
    let run = project.spawn("run task.toml");
    service.server.wait_for("/list/3");
    run.kill();
    assert_eq!(
        (project.report()["state"].clone(), service.writes().len()),
        (json!("interrupted"), 0)
    );
    project.run("fsck").exits(0);
    project.run("resume --limit 2").exits(4);
    project.run("resume").exits(0);
    assert_eq!((pages_asked(&service), service.writes().len()), (vec![1, 2, 3, 2, 3], 6));
    let left = project.entries(".counterfoil");
    assert!(!format!("{left:?}").contains("listed-inputs"), "{left:?}");
}

#[test]
fn a_list_that_has_shifted_while_the_run_was_stopped_is_read_again() {
    let service = listing_service(|request| {
        // The first record is deleted once the second page has failed.
        let (page, is_first_time) = (request.number(), request.nth == 1);
        let ids = match (page, is_first_time) {
            (1, true) => [1, 2],
            (2, true) => return Reply::status(404),
            (1, false) => [2, 3],
            _ => [4, 5],
        };
        let next = (page == 1).then_some("/list/2");
        Reply::json(json!({ "rows": ids.map(|id| json!({ "id": id })), "next": next }))
    });
    let project = service.project(&format!("{BY_NEXT}{REPRICE}"));
    project.run("run task.toml").exits(4);
    project.run("resume").exits(0).logs("read again");
    assert_eq!(column(&project.rows(), "key"), ["2", "3", "4", "5"]);
}

#[test]
fn a_listing_goes_on_although_its_last_saved_page_cannot_be_read_twice() {
    let service = listing_service(|request| match (request.number(), request.nth) {
        (2, 2..) | (3, 1) => Reply::status(410),
        _ => listing(request),
    });
    let project = service.project(&format!("{BY_NEXT}{REPRICE}"));
    project.run("run task.toml").exits(4);
    project.run("resume").exits(0);
    assert_eq!(service.writes().len(), 6);
}

#[test]
fn a_page_that_repeats_or_is_a_login_stops_the_listing() {
    let login = "<title>Sign in</title><h1>Sign in</h1><form><input type=password></form>";
    let inputs = r#"inputs = { key = "id", http.url = "{{ vars.api }}/list/1", rows = "css(reply, 'b')", next = "css(reply, 'a', 'href')" }"#;
    let repeating = Reply::html("<b>2</b><a href=/list/2>More</a>");
    for (second, why) in [(repeating, "repeats"), (Reply::redirect("/list/9"), "page 2")] {
        let service = listing_service(move |request| match request.number() {
            1 => Reply::html("<b>1</b><a href=/list/2>More</a>"),
            2 => second.clone(),
            _ => Reply::html(login),
        });
        let project = service.project(&format!("{inputs}{REPRICE}"));
        project.run("run task.toml").exits(4).prints(why);
        assert!(pages_asked(&service).len() <= 3 && service.writes().is_empty());
    }
}

#[test]
fn a_list_that_is_refused_is_asked_for_again() {
    let service = listing_service(|request| {
        let rows = json!([{ "id": 1, "views": 1 }, { "id": request.nth, "views": 2 }]);
        Reply::json(json!({ "rows": rows, "next": null }))
    });
    let project = service.project(&format!("{BY_NEXT}{REPRICE}"));
    project.run("run task.toml").exits(2);
    project.run("resume").exits(0);
}

#[test]
fn a_page_that_cannot_be_listed_stops_the_run_before_any_write() {
    let service = listing_service(|request| match (request.number(), request.nth) {
        (2, ..=3) => Reply::status(500),
        (2, 4) => Reply::json(json!({ "error": "busy" })),
        _ => listing(request),
    });
    let project = service.project(&format!("{BY_NEXT}{REPRICE}"));
    project.run("run task.toml").exits(4).prints("page 2");
    project.run("resume").exits(4).prints("page 2");
    assert_eq!(service.writes().len(), 0);
    project.run("resume").exits(0);
    assert_eq!((service.server.count("/list/1"), service.writes().len()), (3, 6));
}

#[test]
fn more_pages_than_the_limit_is_a_stop_and_not_a_shorter_list() {
    let service = listing_service(listing);
    let inputs = BY_NEXT.replace("key =", "limit = 2, key =");
    service.project(&format!("{inputs}{REPRICE}")).run("run task.toml").exits(4).prints("limit");
    assert_eq!((pages_asked(&service), service.writes().len()), (vec![1, 2], 0));
}

#[test]
fn an_empty_list_is_a_finished_run_only_if_the_task_allows_it() {
    let service = listing_service(|_| Reply::json(json!({ "rows": [], "next": null })));
    let project = service.project(&format!("{BY_NEXT}{REPRICE}"));
    project.run("run task.toml").exits(2).logs("allow_empty");
    let allowed = BY_NEXT.replace("key =", "allow_empty = true, key =");
    let project = service.project(&format!("{allowed}{REPRICE}"));
    project.run("run task.toml").exits(0);
    assert_eq!(project.rows(), Vec::<Value>::new());
}

#[test]
fn a_row_that_two_pages_both_list_is_written_once() {
    let service = listing_service(|request| match request.number() {
        2 => Reply::json(json!({ "rows": [{ "id": 2 }, { "id": 3 }], "next": null })),
        _ => listing(request),
    });
    let project = service.project(&format!("{BY_NEXT}{REPRICE}"));
    project.run("run task.toml").exits(0);
    assert_eq!(column(&project.rows(), "key"), ["1", "2", "3"]);
    assert_eq!(service.writes().len(), 3);
}

#[test]
fn a_command_lists_the_inputs_as_a_table_or_by_cursor() {
    let table = r#"command.run = ["sh", "-c", 'echo >> calls; printf "id\n1\n2\n"']"#;
    let paged = r#"command.run = ["sh", "page.sh", "{{ cursor }}"], rows = "reply.json.rows", cursor = "reply.json.more""#;
    let script = r#"echo >> calls
        if [ -z "$1" ]; then echo '{"rows":[{"id":1}],"more":"b"}'; else echo '{"rows":[{"id":2}],"more":""}'; fi"#;
    for (source, calls) in [(table, 1), (paged, 2)] {
        let service = Service::sound();
        let project = service.project(&format!("inputs = {{ key = 'id', {source} }}{REPRICE}"));
        project.write("page.sh", script);
        project.run("run task.toml --limit 1").exits(4);
        project.run("resume").exits(0);
        assert_eq!((service.records.applied(), project.read("calls").len()), (vec![1, 2], calls));
    }
}

#[test]
fn a_read_follows_next_links_within_its_limit() {
    let api = Server::start(listing);
    let project = Project::calling(
        &api,
        r#"
        done_when.output.firsts = "all.results.map(page, page.json.rows[0].id)"
        [[stage]]
        name = "all"
        http.url = "{{ vars.api }}/list/{{ item.id }}"
        next = "reply.json.next"
        limit = 2
        checks.some = "size(all.results) > 0"
        "#,
    );
    let project = project.items(3);
    project.run("run task.toml").exits(3);
    let rows = cells(&project.rows(), &["reason", "firsts"]);
    assert_eq!(rows, ["constraint null", "null [3,5]", "null [5]"]);
}

#[test]
fn a_read_goes_over_each_of_a_list_and_fails_if_one_does() {
    let api = Server::start(|request| match request.number() {
        0 => Reply::status(500),
        number => Reply::json(json!(number * 10)),
    });
    let project = Project::calling(
        &api,
        r#"
        inputs.items = [{ parts = "2 1 2" }, { parts = "1 0" }, { parts = "4 5 6 7" }]
        done_when.output.tens = "all.results.map(part, part.json)"
        [[stage]]
        name = "all"
        each = "item.parts.split(' ')"
        limit = 3
        http.url = "{{ vars.api }}/part/{{ element }}"
        checks.found = "all.results.all(part, part.status == 200)"
        "#,
    );
    project.run("run task.toml").exits(3);
    assert_eq!(outcomes(&project.rows()), ["VERIFIED", "attempts_exhausted", "constraint"]);
    assert_eq!((project.rows()[0]["tens"].clone(), api.count("/part/4")), (json!([20, 10, 20]), 0));
}

#[test]
fn a_read_over_an_empty_list_is_no_proof_of_a_write() {
    let service = Service::on_write(|_, _| Reply::json(json!({ "made": [] })));
    let project = service.project(
        r#"
        done_when.rung = "ground-truth"
        [[stage]]
        name = "put"
        effect = "once"
        http = { url = "{{ vars.api }}/r/1", json.price = "20" }
        [[stage]]
        name = "all"
        each = "put.json.made"
        ground_truth = true
        http.url = "{{ vars.api }}/r/{{ element }}"
        checks.set = "all.results.all(record, record.json.price == '20')"
        "#,
    );
    project.run("run task.toml").exits(3);
    assert_eq!(outcomes(&project.rows()), ["unproven"]);
}
