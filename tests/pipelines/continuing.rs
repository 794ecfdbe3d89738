//! `run --from`.

use std::collections::HashSet;
use std::sync::atomic::{AtomicI64, Ordering::SeqCst};

use serde_json::json;

use crate::support::service::{Service, hasty};
use crate::support::{Project, Reply, Server, cells, column, outcomes, rates};

const READ: &str = r#"
    vars.day = "monday"
    escalation.attempts = 1
    done_when.output.n = "page.json.n"
    [[stage]]
    name = "page"
    http.url = "{{ vars.api }}/{{ vars.day }}/{{ item.id }}"
    checks.small = "page.json.n < 3"
"#;

const SET_PRICE: &str = r#"
    vars.price = "1"
    [[stage]]
    name = "put"
    effect = "idempotent"
    http = { url = "{{ vars.api }}/r/1", json.price = "{{ vars.price }}" }
    [[stage]]
    name = "got"
    http.url = "{{ vars.api }}/r/1"
    checks.set = "got.json.price == vars.price"
"#;

fn numbers() -> Server {
    Server::start(|request| Reply::json(json!({ "n": request.number() })))
}

#[test]
fn verified_rows_are_carried_if_the_new_checks_pass_and_the_rest_is_worked() {
    let server = numbers();
    let project = Project::calling(&server, READ).items(3);
    project.run("run task.toml -r one").exits(3);
    let observed = project.rows()[1]["observed_at"].clone();
    project.edit("task.toml", "page.json.n < 3", "page.json.n > 1");
    project.run("run task.toml -r one").exits(2).logs("--from one").logs("recheck --task");
    let project = project.items(4);
    project.run("run task.toml --from one -r two").exits(3).prints("Carried over from one: 1.");
    let rows = project.rows();
    assert_eq!(cells(&rows, &["n", "carried_from"]), ["null null", "2 one", "3 null", "4 null"]);
    assert_eq!(rows[1]["observed_at"], observed);
    assert_eq!([1, 2, 3, 4].map(|id| server.count(&format!("/monday/{id}"))), [2, 1, 2, 1]);
    assert_eq!(rates(&project.report()), [3, 3, 1, 1]);
    assert_eq!(project.json("diff one two")["carried"], 1);

    project.run("run task.toml --from two -r three").exits(3);
    assert_eq!(column(&project.rows(), "carried_from"), ["null", "one", "two", "two"]);
    project.run("gc --keep 1").exits(0);
    project.run("recheck").prints("Checked 4 items again. No result differs.");
    project.run("fsck").exits(0);
}

#[test]
fn evidence_about_something_else_is_not_carried() {
    for (edit, flags, requests) in [
        (("", ""), "", 1),
        (("", ""), "--var day=friday", 2),
        (("{{ item.id }}", "v2/{{ item.id }}"), "", 2),
        (("http.url", "http.headers.accept = 'application/json'\nhttp.url"), "", 1),
        (("http.url", "http.headers.accept = 'application/json'\nhttp.url"), "--var day=friday", 2),
        (
            (
                "[[stage]]",
                "[[stage]]\nname = 'new'\neffect = 'read'\ncommand.run = ['true']\n[[stage]]",
            ),
            "",
            2,
        ),
    ] {
        let server = numbers();
        let project = Project::calling(&server, READ);
        project.run("run task.toml -r one --var day=sunday").exits(0);
        project.edit("task.toml", edit.0, edit.1);
        project.run(&format!("run task.toml --from one {flags}")).exits(0);
        let asked = server.requests().iter().filter(|it| it.path.contains("day/")).count();
        assert_eq!(asked, requests, "{edit:?} {flags}");
    }
}

#[test]
fn a_command_or_a_judges_program_that_only_checks_is_run_again_after_an_edit() {
    let answer = r#"echo "{\"findings\": [{\"criterion\": \"check\", \"answer\": \"$1\", \"quote\": \"1\"}]}""#;
    for action in [
        "effect = 'read'\ncommand.run = ['test', 'yes', '!=', 'no']\nchecks.ok = 'check.exit == 0'",
        "judge = { run = ['sh', 'answer.sh', 'yes'], question = 'Is it?', show.id = 'item.id' }",
    ] {
        let task = format!("done_when.rung = 'model'\n[[stage]]\nname = 'check'\n{action}");
        let project = Project::completing(&task).file("answer.sh", answer);
        project.run("run task.toml -r one").exits(0);
        project.edit("task.toml", "'yes'", "'no'");
        project.run("run task.toml --from one").exits(3);
    }
}

#[test]
fn a_changed_row_is_worked_and_one_found_wrong_is_not_verified_again() {
    let server = numbers();
    let task = READ.replace("page.json.n < 3", "page.json.n < int(item.most)");
    let project =
        Project::calling(&server, &task).file("items.csv", "id,most,note\n1,9,a\n2,9,a\n3,9,a\n");
    project.run("run task.toml -r one").exits(0);
    project.run("review wrong 3").exits(0);
    project.write("items.csv", "id,most,note\n1,8,a\n2,9,b\n3,9,a\n");
    project.run("run task.toml --from one").exits(3);
    assert_eq!(outcomes(&project.rows()), ["VERIFIED", "VERIFIED", "found_wrong"]);
    assert_eq!(column(&project.rows(), "carried_from"), ["null", "one", "null"]);
}

/// It takes one from the stock that it read, so a second read would lead to a second write.
fn taking_one(effect: &str) -> (Server, Project) {
    let stock = AtomicI64::new(5);
    let server = Server::start(move |request| {
        if request.method == "PUT" {
            stock.store(request.json()["stock"].as_i64().unwrap(), SeqCst);
        }
        Reply::json(json!({ "stock": stock.load(SeqCst) }))
    });
    let task = format!(
        r#"
        escalation.attempts = 1
        done_when.output = {{ stock = "then.json.stock", run = "run.id" }}
        [[stage]]
        name = "now"
        http.url = "{{{{ vars.api }}}}/stock"
        [[stage]]
        name = "take"
        effect = "{effect}"
        http = {{ method = "PUT", url = "{{{{ vars.api }}}}/put", json = {{ stock = "{{{{ now.json.stock - 1 }}}}", by = "{{{{ run.id }}}}" }} }}
        [[stage]]
        name = "then"
        http.url = "{{{{ vars.api }}}}/stock"
        checks.taken = "then.json.stock == now.json.stock - 2""#
    );
    let project = Project::calling(&server, &task);
    project.run("run task.toml -r one").exits(3);
    (server, project)
}

#[test]
fn a_finished_write_is_never_sent_again_however_many_runs_follow() {
    for effect in ["idempotent", "once"] {
        let (server, project) = taking_one(effect);
        project.run("run task.toml --from one -r two --deadline 0s").exits(4);
        project.run("run task.toml --from two -r three").exits(3);
        project.edit("task.toml", "stock - 2", "stock - 1");
        project.run("run task.toml --from three").exits(0);
        assert_eq!(cells(&project.rows(), &["stock", "run", "carried_from"]), ["4 one null"]);
        assert_eq!(server.count("/put"), 1);
        project.run("fsck").exits(0);
    }
}

#[test]
fn a_mended_once_write_is_a_conflict_and_a_renamed_one_is_refused() {
    let (server, project) = taking_one("once");
    project.edit("task.toml", "stock - 1", "stock - 2");
    project.run("run task.toml --from one").exits(3);
    assert_eq!((outcomes(&project.rows()), server.count("/put")), (vec!["conflict".to_owned()], 1));
    let (_server, project) = taking_one("idempotent");
    project.edit("task.toml", "\"take\"", "\"put\"");
    project.run("run task.toml --from one").exits(2).logs("has been renamed").logs("call it take");
}

#[test]
fn writes_that_were_read_back_are_carried_with_the_record_as_it_was() {
    let service = Service::on_write(|request, records| records.answer(request));
    let project = service.project(&hasty()).items(2);
    project.run("run task.toml -r one --limit 1").exits(4);
    project.run("run task.toml --from one -r two").exits(0);
    assert_eq!(
        cells(&project.rows(), &["was", "price", "carried_from"]),
        ["10 20 one", "10 20 null"]
    );
    assert_eq!(service.records.applied(), [1, 2]);
    project.run("recheck").exits(0);
    project.run("fsck").exits(0);
}

#[test]
fn only_the_host_whose_cookies_or_headers_changed_is_read_again() {
    let [changed, other] = [(); 2].map(|()| numbers());
    let task = format!(
        r#"vars.region = "de"
        inputs = {{ key = "url", items = [{{ url = "{0}/1" }}, {{ url = "{1}/2" }}] }}
        done_when.output.n = "page.json.n"
        escalation.attempts = 1
        constraints.domains = ["from-inputs"]
        constraints.hosts."{0}".cookies.region = "{{{{ vars.region }}}}"
        [[stage]]
        name = "page"
        http.url = "{{{{ item.url }}}}"
        checks.small = "page.json.n < 3""#,
        changed.url(""),
        other.url("")
    );
    let project = Project::new();
    project.write("task.toml", format!("goal = 'g'\n{task}"));
    project.run("run task.toml -r one").exits(0);
    project.run("run task.toml --from one -r two --var region=ie").exits(0);
    assert_eq!(column(&project.rows(), "carried_from"), ["null", "one"]);
    project.edit("task.toml", "cookies.region", "headers.region");
    project.run("run task.toml --from two -r three").exits(0);
    assert_eq!([changed.count("/1"), other.count("/2")], [3, 1]);
}

#[test]
fn a_write_under_another_login_is_neither_carried_nor_sent_again() {
    let server = Server::start(|request| match request.path.strip_prefix("/login/") {
        Some(account) => Reply::json(json!({ "token": format!("token-of-{account}") })),
        None => Reply::json(json!({})),
    });
    let task = r#"
        vars.account = "staging"
        [sessions.api]
        hosts = ["{{ vars.api }}"]
        login.http.url = "{{ vars.api }}/login/{{ vars.account }}"
        headers.authorization = "Bearer {{ login.json.token }}"
        [[stage]]
        name = "put"
        effect = "idempotent"
        http = { method = "PUT", url = "{{ vars.api }}/put" }
        [[stage]]
        name = "got"
        http.url = "{{ vars.api }}/got"
        checks.ok = "got.status == 200"
    "#;
    let project = Project::calling(&server, task);
    project.run("run task.toml -r one").exits(0);
    project.edit("task.toml", "[sessions.api]", "[sessions.shop]\nlogin.timeout = '9s'");
    project.run("run task.toml --from one -r two").exits(0);
    project.run("run task.toml --from two -r three --var account=production").exits(3);
    assert_eq!(outcomes(&project.rows()), ["conflict"]);
    project.run("run task.toml --from three -r four --var account=staging").exits(0);
    project.edit("task.toml", r#"hosts = ["{{ vars.api }}"]"#, r#"hosts = ["localhost"]"#);
    project.run("run task.toml --from four").exits(3);
    assert_eq!(server.count("/put"), 1);
}

#[test]
fn a_stage_that_failed_is_tried_again_with_other_cookies() {
    let server = Server::start(|request| match request.header("cookie") {
        "region=de" if request.path == "/local" => Reply::status(404),
        _ => Reply::text("page"),
    });
    let task = format!(
        r#"vars.region = "de"
        constraints.hosts."{}".cookies.region = "{{{{ vars.region }}}}"
        done_when.output.is_local = "local != null"
        [[stage]]
        name = "local"
        optional = true
        http.url = "{{{{ vars.api }}}}/local"
        [[stage]]
        name = "other"
        effect = "read"
        command.run = ["echo", "1"]
        checks.ok = "other.json == 1""#,
        server.host()
    );
    let project = Project::calling(&server, &task);
    project.run("run task.toml -r one").exits(0);
    let unrelated = "\n[constraints.hosts.localhost]\nheaders.x-trace = 'on'";
    project.write("task.toml", project.read("task.toml") + unrelated);
    project.run("run task.toml --from one -r two").exits(0).prints("Carried over from one: 1.");
    project.run("run task.toml --from two --var region=ie").exits(0);
    assert_eq!(column(&project.rows(), "is_local"), ["true"]);
}

#[test]
fn an_edited_header_does_not_hide_a_longer_list() {
    let task = r#"
        done_when.output.sum = "sum(pages.results.map(page, page.json.n))"
        [[stage]]
        name = "pages"
        each = "[1]"
        http = { url = "{{ vars.api }}/{{ element }}", headers.x-list = "[1]" }
        checks.some = "size(pages.results) > 0"
    "#;
    let server = numbers();
    let project = Project::calling(&server, task);
    project.run("run task.toml -r one").exits(0);
    project.write("task.toml", project.read("task.toml").replace("\"[1]\"", "\"[1, 2]\""));
    project.run("run task.toml --from one").exits(0);
    assert_eq!(column(&project.rows(), "sum"), ["3"]);
}

#[test]
fn a_reply_that_is_no_longer_expected_is_not_carried() {
    let server = Server::start(|request| Reply::status([200, 404][request.number() - 1]));
    let task = r#"
        [[stage]]
        name = "page"
        http.url = "{{ vars.api }}/{{ item.id }}"
        expect = [404]
        checks.answers = "page.status < 500"
    "#;
    let project = Project::calling(&server, task).items(2);
    project.run("run task.toml -r one").exits(0);
    project.edit("task.toml", "expect = [404]", "");
    project.run("run task.toml --from one").exits(3);
    assert_eq!(cells(&project.rows(), &["reason", "carried_from"]), ["null one", "gone null"]);
}

#[test]
fn a_write_that_sets_a_value_back_has_a_new_key() {
    let read = "[[stage]]\nname = 'seen'\nhttp.url = '{{ vars.api }}/r/2'\nchecks.ok = 'seen.status == 200'";
    let finally = format!("{}{read}", SET_PRICE.replace("[[stage]]", "[[finally]]"));
    for task in [SET_PRICE, &finally] {
        let service = Service::sound();
        let project = service.project(task);
        project.run("run task.toml -r 0").exits(0);
        for (run, price) in [2, 1, 1].into_iter().enumerate() {
            let flags = format!("--from {run} -r {} --var price={price}", run + 1);
            project.run(&format!("run task.toml {flags}")).exits(0);
        }
        let keys = service.keys();
        assert_eq!(HashSet::<&String>::from_iter(&keys).len(), 3);
        assert_eq!(keys.last(), keys.get(2), "the same request keeps its key");
    }
}

#[test]
fn what_a_finished_write_rests_on_is_not_read_again_for_a_new_header() {
    let task = r#"
        [[stage]]
        name = "old"
        http.url = "{{ vars.api }}/{{ item.id }}"
        [[stage]]
        name = "put"
        effect = "idempotent"
        command.run = ["sh", "-c", "echo $0 >> written", "{{ old.json.n }}"]
        [[stage]]
        name = "seen"
        effect = "read"
        command.run = ["test", "-s", "written"]
    "#;
    let server = Server::start(|request| Reply::json(json!({ "n": request.nth })));
    let project = Project::calling(&server, task);
    project.run("run task.toml -r one").exits(0);
    let header = format!("\n[constraints.hosts.'{}']\nheaders.x-trace = 'on'", server.host());
    project.write("task.toml", project.read("task.toml") + header.as_str());
    project.run("run task.toml --from one").exits(3);
    assert_eq!(
        (outcomes(&project.rows()), project.read("written")),
        (vec!["conflict".into()], "1\n".into())
    );
}
